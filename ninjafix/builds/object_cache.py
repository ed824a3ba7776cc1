"""Reuses an object whose compiler, flags and input files are all the same.

The compiler itself lists the files that it would read now, so a header that has come to hide
another is noticed.
"""

from __future__ import annotations

import contextlib
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Sequence

from ninjafix.builds.store import FOLDER as STORE_FOLDER
from ninjafix.command.call import Command
from ninjafix.command.flags import GCC, NVCC
from ninjafix.command.words import OPERATORS, apply_edits
from ninjafix.sources.includes import unit_of
from ninjafix.system import result_cache
from ninjafix.system.digest import digest
from ninjafix.system.files import make_dirs, read_or_empty, stamp, write_file
from ninjafix.system.platform import WINDOWS
from ninjafix.system.process import run_program, which
from ninjafix.system.text import encode
from ninjafix.system.wrappers import BYPASS

WORTH_KEEPING = 1.0  # seconds of compiling

# These read or write files that no list names, or depend on the machine.
_UNKNOWABLE = re.compile(
    r"=native|\s@|[`$]|-optf|-options-file|-keep|-save-temps|-gsplit|-coverage|-fprofile|-fplugin"
    r"|-fauto-profile|-fsanitize-\w+list|-fmodule|-include-pch|-specs|-Wa,|-Xassembler"
    r"|-Wp,(?!-[DU])|\s-B(?! ?\S*/(python_)?compiler_compat\s)"  # conda's has only a linker
)
_READS_A_FILE = re.compile(rb"\.incbin|\.include\s*\\")
_ASKS_FOR = re.compile(rb'__has_include(?:_next)?\s*\(\s*["<]([^">\0\n]+)')
# Compilers, and the scripts that some systems put around them, read these.
_VARIABLE = re.compile(r"(?<!MAKE)(?<!^M)FLAGS|^(NVCC|GCC|CCC|NIX|SPACK|COMPILER|SOURCE_DATE)_")
# The folders that pip, uv and ninjafix name anew for each install, and then delete.
_TEMPORARY = re.compile(
    r"/(pip-[a-z-]+-\w{8}(/[\w.-]+_[0-9a-f]{32})?|\.tmp\w{6}|ninjafix-\w{8}(/\w{8})?)(?![\w.-])"
)
_PATH_IN_RULE = re.compile(r"(?:\\.|\S)+")


class Compile:
    """One command. `programs` are those that its compiler starts."""

    def __init__(self, text: str, directory: Path, programs: Sequence[str]) -> None:
        self.text = text
        self.directory = directory
        self.programs = programs
        self.call = Command(text, WINDOWS).calls()[0]
        self.output = directory / (self.call.value("output") or "")

    @property
    def is_cacheable(self) -> bool:
        call = self.call
        is_alone = not any(word in OPERATORS or ">" in word for word in call.command.words.raw)
        is_plain = is_alone and not _UNKNOWABLE.search(self.text) and len(call.sources) == 1
        makes_object = self.output.suffix == ".o" and not call.links
        return not WINDOWS and call.family in (GCC, NVCC) and is_plain and makes_object

    def restore(self) -> bool:
        """Write the object and its depfile, if the cache has it."""
        if not result_cache.names(self._key):
            return False
        rules = self._list_inputs()
        name = self._name_for(self._files_in(rules))
        make_dirs(self.output.parent)
        if not (name and result_cache.fetch(self._key, name, self.output)):
            return False
        if self.call.options("deps"):
            write_file(self._depfile, encode(rules), durable=False)
        return True

    def keep(self, started: int, listed: Sequence[str] = ()) -> None:
        """Keep the new object, unless an input has changed since `started`, in nanoseconds.

        `listed` are the files in its depfile. Only with -MD are those all that it read.
        """
        is_whole = listed and "-MD" in self.call.arguments
        files = listed if is_whole else self._files_in(self._list_inputs())
        name = self._name_for(files)
        with contextlib.suppress(OSError):
            if name and all(os.stat(self.directory / f).st_ctime_ns < started for f in files):
                result_cache.keep(self._key, self.output, name)

    @property
    def _depfile(self) -> Path:
        options = self.call.options("depfile")
        named = [each.value for each in options if not self._names_target(each.first)]
        return self.directory / named[-1] if named else self.output.with_suffix(".d")

    def _names_target(self, index: int) -> bool:
        return self.call.command.values[index].startswith(("-MT", "-MQ", "--dependency-target"))

    def _without_outputs(self, for_listing: bool) -> str:
        call = Command(self.text).calls()[0]
        for option in [o for name in ("output", "deps", "depfile") for o in call.options(name)]:
            shapes_rule = self._names_target(option.first) or call.words(option) == ["-MP"]
            if not (for_listing and shapes_rule):
                call.remove(option)
        if for_listing:
            has_target = any(self._names_target(each.first) for each in call.options("depfile"))
            call.add(["-M"] if has_target else ["-M", "-MT", call.value("output") or ""])
            for option in call.options("no_link"):
                if call.words(option) in (["-c"], ["--compile"], ["-dc"], ["--device-c"]):
                    is_relocatable = call.words(option) in (["-dc"], ["--device-c"])
                    new = ["-rdc=true"] if is_relocatable else []
                    call.command.replace(option.first, option.last, new)
        return apply_edits(self.text, call.command.edits())

    @cached_property
    def _key(self) -> str:
        named = (which(each, self.directory) for each in (self.call.program, *self.programs))
        programs = [(os.path.realpath(path), stamp(path)) for path in filter(None, named)]
        # A script or a ccache link stays the same when the compiler behind it changes.
        version = run_program([self.call.program, "--version"], cwd=self.directory, env=_env())
        variables = sorted(each for each in os.environ.items() if _VARIABLE.search(each[0]))
        facts = repr([self._without_outputs(for_listing=False), programs, version, variables])
        return digest(encode(self._lasting(facts)))

    def _lasting(self, text: str) -> str:
        """Other paths stay, since code can find its data by `__FILE__`."""
        return _TEMPORARY.sub("/", text.replace(str(self.directory / STORE_FOLDER), ""))

    def _list_inputs(self) -> str:
        """Return make's rules for the object, or "" if the compiler fails."""
        command = f"{self._without_outputs(for_listing=True)} 2>/dev/null"
        answer = run_program(["/bin/sh", "-c", command], None, self.directory, _env())
        return "" if answer.status else answer.text

    @staticmethod
    def _files_in(rules: str) -> list[str]:
        first = rules.replace("\\\n", " ").partition("\n")[0]
        paths = _PATH_IN_RULE.findall(first.partition(": ")[2])
        return [re.sub(r"\\([ #])", r"\1", path) for path in paths]

    def _name_for(self, files: Sequence[str]) -> str:
        """Return a hash of the files, or "" if it would not settle the object."""
        parts = set()
        unit = unit_of(self.call, self.call.sources[0], self.directory)
        for file in files:
            data = read_or_empty(self.directory / file)
            if not os.path.isfile(self.directory / file) or _READS_A_FILE.search(data):
                return ""
            parts.add((self._lasting(os.path.normpath(file)), digest(data)))
            # The compiler does not list a header that is only asked for.
            for name in map(os.fsdecode, _ASKS_FOR.findall(data)):
                is_there = unit.find(name) or os.path.isfile((self.directory / file).parent / name)
                parts.add((name, "there" if is_there else "absent"))
        return digest(encode(repr(sorted(parts)))) if parts else ""


def _env() -> dict[str, str]:
    return {**os.environ, BYPASS: "1", "LC_ALL": "C"}
