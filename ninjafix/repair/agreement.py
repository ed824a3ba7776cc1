"""Making the objects of one link agree, in a build that has no manifest.

Each call is repaired alone, so one file may have got another toolkit or standard than the rest.
"""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from ninjafix.builds.compiled import Compiled, Ledger
from ninjafix.command.call import Call
from ninjafix.command.flags import NVCC
from ninjafix.failures.common.build_context import BuildContext
from ninjafix.machine.machine import Machine
from ninjafix.machine.toolkits import Toolkit, cuda_version_in
from ninjafix.model.findings import Finding
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from ninjafix.sources.includes import Unit
from ninjafix.sources.standard_tests import standard_test

_CUDA_HEADERS = ("cuda.h", "cuda_runtime.h", "cuda_runtime_api.h", "driver_types.h")
_SUFFIXES = (".cpp", ".cc", ".cxx", ".cu")


class Compile(NamedTuple):
    """One compiler call, and what of it another object can disagree with."""

    context: BuildContext
    call: Call

    @classmethod
    def of(cls, text: str, directory: str, machine: Machine) -> Compile | None:
        context = BuildContext(machine, Path(directory), [(text, "")], None)
        return next((cls(context, step.call) for step in context.compile_steps), None)

    @property
    def std(self) -> int:
        return self.context.std(self.call)

    @property
    def tests_standard(self) -> bool:
        return any(map(standard_test, self.context.units(self.call)))

    @property
    def cuda(self) -> tuple[int, ...] | None:
        """The version of the CUDA headers that it reads, if any."""
        if self.call.family == NVCC:
            return (self.context.toolkit and self.context.toolkit.version) or None
        return next(filter(None, map(_cuda_of, self.context.units(self.call))), None)


class Change(NamedTuple):
    before: Compile
    after: Compile


class Agreement:
    """The toolkit and standard that repairs gave to some of a link's objects."""

    def __init__(self, argv: Sequence[str], ledger: Ledger, machine: Machine) -> None:
        self.argv = argv
        self.machine = machine
        self.archives = ledger.objects_of(argv)
        self.objects = {name: ledger.find(name) for name in self.archives}
        self.changes = list(self._changes())

    def _changes(self) -> Iterator[Change]:
        for entry in filter(None, self.objects.values()):
            before = Compile.of(shlex.join(entry.asked), entry.directory, self.machine)
            after = Compile.of(entry.repaired, entry.directory, self.machine)
            if before and after:
                yield Change(before, after)

    @property
    def toolkit(self) -> Toolkit | None:
        moved = (new for old, new in self.changes if old.call.program != new.call.program)
        toolkits = filter(None, (each.context.toolkit for each in moved))
        return max(toolkits, key=lambda toolkit: toolkit.version, default=None)

    @property
    def std(self) -> int | None:
        """The new standard of the files whose code depends on it. nvcc's limit comes first."""
        pairs = [(o.std, n.std) for o, n in self.changes if o.std != n.std and n.tests_standard]
        lowered = [new for old, new in pairs if new < old]
        return min(lowered) if lowered else max((new for _, new in pairs), default=None)

    def policy_for(self, compile: Compile | None) -> Policy:
        """Return what a call must change to agree with the others."""
        policy = Policy()
        toolkit = self.toolkit
        std = self.std
        if compile and toolkit and compile.cuda not in (None, toolkit.version):
            headers = filter(None, [toolkit.include_dir])
            policy = Policy(nvcc=toolkit.nvcc, include_dirs=tuple(headers))
        if compile and std and compile.std != std and compile.tests_standard:
            policy = policy._replace(std=std)
        return policy

    def link_policy(self) -> Policy:
        """The link takes the toolkit's libraries, and may compile a source itself."""
        policy = self.policy_for(Compile.of(shlex.join(self.argv), os.getcwd(), self.machine))
        return policy._replace(nvcc=self.toolkit.nvcc) if self.toolkit else policy

    def to_compile_again(self) -> Iterator[tuple[Compiled, Policy, str]]:
        """Yield each object that differs, what to change, and the archive that holds it."""
        for name, entry in self.objects.items():
            if not entry:
                continue
            text = entry.repaired or shlex.join(entry.asked)
            if self.policy_for(Compile.of(text, entry.directory, self.machine)).edits:
                # It starts from the build's own command, so an earlier change is made again.
                asked = Compile.of(shlex.join(entry.asked), entry.directory, self.machine)
                yield entry, self.policy_for(asked), self.archives[name]

    def left_over(self) -> list[Finding]:
        """Return a finding for objects of an earlier build that differ. Their command is lost."""
        unknown = [name for name, entry in self.objects.items() if not entry]
        needs = {name: self._unrepaired_need(name) for name in unknown}
        names = [name for name, need in needs.items() if need.edits]
        if not names:
            return []
        is_toolkit = any(need.nvcc for need in needs.values())
        code = "toolkit-mismatch" if is_toolkit else "std-mixed"
        what = self.toolkit if is_toolkit else f"C++{self.std}"
        message = f"Other files now get {what}, but an earlier build left {', '.join(names)}."
        remedy = Manual(f"Remove that in {os.getcwd()}, then run this again:", ("rm", *names))
        return [Finding(code, message, remedy)]

    def _unrepaired_need(self, name: str) -> Policy:
        """Judge an object by the source of its name, under a repaired file's original flags."""
        stem = os.path.splitext(os.path.abspath(name))[0]
        for old, _ in self.changes:
            model = old.context.units(old.call)[0]
            beside = os.path.join(os.path.dirname(model.source), os.path.basename(stem))
            paths = (start + suffix for start in (stem, beside) for suffix in ("", *_SUFFIXES))
            source = next((p for p in paths if p.endswith(_SUFFIXES) and os.path.isfile(p)), None)
            if not source:
                continue
            unit = model._replace(source=source)
            toolkit = self.toolkit
            cuda = old.cuda if source.endswith(".cu") else _cuda_of(unit)
            if toolkit and toolkit.version and cuda and cuda[0] != toolkit.version[0]:
                return Policy(nvcc=toolkit.nvcc)
            if self.std and old.std != self.std and standard_test(unit):
                return Policy(std=self.std)
        return Policy()


def _cuda_of(unit: Unit) -> tuple[int, ...] | None:
    for include in unit.includes(lambda path: not path.startswith("/usr/include")):
        if include.found and include.header in _CUDA_HEADERS:
            return cuda_version_in(os.path.dirname(include.found))
    return None
