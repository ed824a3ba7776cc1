"""Asks nvcc what one source becomes for a virtual target. It writes only to a temporary folder."""

from __future__ import annotations

import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from ninjafix.command.call import NVCC_VARIABLES, Call
from ninjafix.command.flags import INPUT
from ninjafix.command.gencode import target_flags
from ninjafix.failures.common import BuildContext
from ninjafix.machine.toolkits import Toolkit
from ninjafix.model.targets import Target
from ninjafix.sources.branches import Lines, Place, own_lines
from ninjafix.sources.emulation import carrier, emulation
from ninjafix.sources.ptx import Effects, kernel_effects, kernel_lines
from ninjafix.sources.source_flags import flags_and_headers
from ninjafix.system.cache import cached_on_disk, memoize
from ninjafix.system.files import make_dirs, read_or_empty
from ninjafix.system.process import run_program
from ninjafix.system.text import decode
from ninjafix.system.wrappers import BYPASS

_FOLDER = "<temporary>"
_LEFT_OUT = (INPUT, "output", "no_link", "deps", "depfile")
# These write files elsewhere, or hide what a kernel does.
_UNWANTED = re.compile(r"--?(G|device-debug|dlto|dlink-time-opt|keep.*|odir|output-directory)(=|$)")


class Compiled(NamedTuple):
    kernels: Effects | None  # None if nvcc wrote no PTX
    succeeded: bool


class _Question(NamedTuple):
    argv: tuple[str, ...]
    headers: tuple[tuple[str, bytes], ...]
    directory: str
    variables: tuple[tuple[str, str], ...]
    own_files: tuple[str, ...]
    tools: tuple[str, ...]  # files that change with nvcc and with torch


class DeviceProbe:
    def __init__(self, context: BuildContext, toolkit: Toolkit, call: Call, source: str) -> None:
        self.context = context
        self.toolkit = toolkit
        self.call = call
        self.source = source
        self.unit = context.unit(call, source)

    def preprocessed(self, virtual: Target) -> Lines | None:
        """Return the project's own code, or None if it cannot be preprocessed."""
        return _preprocess(self._question(virtual, "-E"))

    def compiled(self, virtual: Target) -> Compiled:
        return _compile(self._question(virtual, "-cubin", "--keep", "--keep-dir", _FOLDER))

    def kernels_using(self, virtual: Target, places: tuple[Place, ...]) -> list[str]:
        """Return the kernels that still have code from one of these lines once it is optimised."""
        return _kernels_using(self._question(virtual, "-ptx", "-lineinfo"), places)

    def _question(self, virtual: Target, *mode: str) -> _Question:
        context = self.context
        known = self.toolkit.base_targets
        sources = [(self.call, self.source, self.unit)]
        by_source, headers = flags_and_headers(sources, context.policy, _FOLDER, context.windows)
        flags = by_source.get(self.source, [])
        if not self.toolkit.accepts(virtual):
            first, header = emulation(virtual, known, _FOLDER)
            flags = first + flags
            headers = {**header, **headers}
            virtual = carrier(virtual, known)
        argv = [self.call.program]
        argv += [flag for flag in flags if flag.startswith("-I")]  # they must hide torch's headers
        argv += _kept_arguments(self.call)
        argv += [flag for flag in flags if not flag.startswith("-I")]
        argv += [virtual._replace(kind="sm").gencode, *mode, self.source]
        variables = {name: os.environ[name] for name in NVCC_VARIABLES if name in os.environ}
        variables.update(context.variables)
        if context.policy.nvcc_tool_dir:
            variables["PATH"] = context.policy.nvcc_tool_dir + os.pathsep + os.environ["PATH"]
        tools = [self.toolkit.real_nvcc]
        if context.torch:
            tools.append(context.torch.version_file)
        return _Question(
            tuple(argv),
            tuple(headers.items()),
            str(context.directory),
            tuple(variables.items()),
            tuple(sorted(map(os.path.normpath, self.unit.possible_inputs()))),
            tuple(tools),
        )


def _kept_arguments(call: Call) -> list[str]:
    """Return a call's arguments without its files, its targets and its kind of output."""
    of_targets = [option for flag in target_flags(call) for option in flag.options]
    skipped = {i for option in of_targets for i in range(option.first, option.last + 1)}
    words = []
    for option in call.all_options():
        given = call.words(option)
        if given[0] in ("-dc", "--device-c"):
            words.append("-rdc=true")
        elif not (option.first in skipped or option.name in _LEFT_OUT or _UNWANTED.match(given[0])):
            words += given
    return words


@memoize
def _preprocess(question: _Question) -> Lines | None:
    succeeded, text = _ask(question, "output")
    return own_lines(text, question.directory, set(question.own_files)) if succeeded else None


@memoize
def _compile(question: _Question) -> Compiled:
    def compute() -> Compiled:
        succeeded, ptx = _ask(question, "*.ptx")
        return Compiled(kernel_effects(ptx) if ptx else None, succeeded)

    watched = question.tools + question.own_files
    return Compiled(
        *cached_on_disk(repr(question), watched, compute, lambda answer: answer.succeeded)
    )


@memoize
def _kernels_using(question: _Question, places: tuple[Place, ...]) -> list[str]:
    def real(place: Place) -> Place:
        return os.path.realpath(os.path.join(question.directory, place[0])), place[1]

    def compute() -> list[str]:
        wanted = set(map(real, places))
        kernels = kernel_lines(_ask(question, "output")[1])
        return [name for name, lines in kernels.items() if wanted & set(map(real, lines))]

    watched = question.tools + question.own_files
    return list(cached_on_disk(repr((question, places)), watched, compute, bool))


def _ask(question: _Question, wanted: str) -> tuple[bool, str]:
    """Run nvcc. Return whether it succeeded, and the text of the file that matches `wanted`."""
    with tempfile.TemporaryDirectory(prefix="ninjafix-") as folder:
        for name, data in question.headers:
            make_dirs(Path(folder, name).parent)
            Path(folder, name).write_bytes(data)
        argv = [word.replace(_FOLDER, folder) for word in question.argv]
        argv += ["-o", os.path.join(folder, "output")]
        env = {**os.environ, **dict(question.variables), BYPASS: "1", "TMPDIR": folder}
        status = run_program(argv, None, question.directory, env).status
        return status == 0, "".join(decode(read_or_empty(f)) for f in Path(folder).glob(wanted))
