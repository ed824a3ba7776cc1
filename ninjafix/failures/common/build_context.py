"""What is examined of a build: its commands under the policy, the machine, and any errors."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Container, Iterator, NamedTuple, Sequence

from ninjafix.command.call import Call, Command, with_nvcc_variables
from ninjafix.command.flags import GCC, NVCC
from ninjafix.command.gencode import target_flags, targets_of
from ninjafix.command.response_files import inlined
from ninjafix.command.words import apply_edits
from ninjafix.edit.editor import Editor
from ninjafix.edit.toolkit_move import toolkit_move
from ninjafix.failures.common.directory_state import DirectoryState
from ninjafix.machine.compilers import Compiler
from ninjafix.machine.machine import Machine, nvcc_path
from ninjafix.machine.msvc import Msvc
from ninjafix.machine.toolkits import Toolkit
from ninjafix.machine.torch import Torch
from ninjafix.model.findings import Symptom
from ninjafix.model.gpus import Gpu
from ninjafix.model.host import Host
from ninjafix.model.policy import Policy
from ninjafix.model.targets import (
    Target,
    files_without_code,
    picked_by_driver,
    sorted_targets,
)
from ninjafix.sources.conditions import feature_test
from ninjafix.sources.emulation import emulation
from ninjafix.sources.includes import SYSTEM_INCLUDE_DIRS, Include, Unit, unit_of
from ninjafix.sources.source_flags import flags_and_headers
from ninjafix.system.files import read_text
from ninjafix.system.platform import ninja_path
from ninjafix.toolchain.choose import ToolchainRequirements


class Step(NamedTuple):
    call: Call
    output: str


class Source(NamedTuple):
    call: Call
    name: str
    unit: Unit


class Error(NamedTuple):
    output: str  # the output file of the step that failed; empty if unknown
    symptom: Symptom


@dataclass(frozen=True, eq=False)
class BuildContext:
    machine: Machine
    directory: Path
    commands: Sequence[tuple[str, str]]  # (command, output), as the generator wrote them
    torch: Torch | None  # the one that the commands build against
    requested: Policy = field(default_factory=Policy)  # in this run; rules cannot override it
    user_policy: Policy = field(default_factory=Policy)  # requested now or in an earlier run
    automatic_policy: Policy = field(default_factory=Policy)  # chosen by rules
    errors: Sequence[Error] = ()  # of the last attempt
    state: DirectoryState = field(default_factory=DirectoryState)
    windows: bool = False
    generated: Container[str] = ()  # files that ninja writes, which cannot be read in advance
    jobs: int = 1
    clean: bool = False  # old outputs are deleted before building

    @cached_property
    def policy(self) -> Policy:
        return self.user_policy.then(self.automatic_policy)

    @cached_property
    def original(self) -> BuildContext:
        """The same build with no edits."""
        if not self.policy.edits:
            return self
        now = Policy(gpu=self.requested.gpu)
        saved = Policy(gpu=self.user_policy.gpu)
        return replace(self, requested=now, user_policy=saved, automatic_policy=Policy())

    def _read_response_file(self, name: str) -> str | None:
        is_there = name not in self.generated and os.path.isfile(self.path(name))
        return read_text(self.path(name)) if is_there else None

    def editor(self, compat_flags: dict[str, list[str]] | None = None) -> Editor:
        nvcc = self.policy.nvcc
        move = (
            toolkit_move(nvcc, self._with_response_files, self.windows, self.machine)
            if nvcc
            else None
        )
        return Editor(self.policy, move, compat_flags, self._read_response_file)

    def compat_headers(self, folder: str) -> tuple[dict[str, list[str]], dict[str, bytes]]:
        """Return each source's own flags, and the headers to write into `folder`."""
        flags, headers = flags_and_headers(self.sources(), self.policy, folder, self.windows)
        for source, name in dict(self.policy.emulated_targets).items():
            virtual = Target.from_code(name)
            if virtual and self.toolkit and self.toolkit.base_targets:
                first, header = emulation(virtual, self.toolkit.base_targets, folder)
                flags[source] = first + flags.get(source, [])
                headers.update(header)
        return flags, headers

    def sources(self) -> Iterator[Source]:
        for step in self.compile_steps:
            for source in step.call.sources:
                yield Source(step.call, source, self.unit(step.call, source))

    @cached_property
    def _with_response_files(self) -> list[str]:
        read = self._read_response_file
        return [apply_edits(text, inlined(text, self.windows, read)) for text, _ in self.commands]

    @cached_property
    def texts(self) -> list[str]:
        """The edited commands, without compatibility headers, so rules can see what is missing."""
        if not self.policy.edits:
            return self._with_response_files
        editor = self.editor()
        return [
            apply_edits(text, editor.edits(text, self.windows))
            for text in self._with_response_files
        ]

    @cached_property
    def steps(self) -> list[Step]:
        return [
            Step(call, output)
            for text, (_, output) in zip(self.texts, self.commands)
            for call in Command(text, self.windows).calls()
        ]

    @cached_property
    def nvcc_calls(self) -> list[Call]:
        calls = (step.call for step in self.steps if step.call.family == NVCC)
        return [call for call in calls if call.is_tool("nvcc") or target_flags(call)]

    @property
    def compile_steps(self) -> list[Step]:
        return [step for step in self.steps if step.call.compiles]

    @cached_property
    def toolkit(self) -> Toolkit | None:
        """The toolkit of the nvcc in the commands."""
        calls = self.nvcc_calls
        return self.machine.toolkit(calls[0].program, self.directory) if calls else None

    @property
    def cuda_major(self) -> int | None:
        """The toolkit's CUDA major version if the user chose it, and otherwise torch's."""
        named = self.user_policy.nvcc and self.machine.toolkit(nvcc_path(self.user_policy.nvcc))
        toolkit = self.toolkit or named or None  # a link command has no nvcc of its own
        of_torch = self.torch and self.torch.cuda
        of_nvcc = toolkit and toolkit.version
        version = (of_nvcc or of_torch) if self.user_chose_toolkit else (of_torch or of_nvcc)
        return version[0] if version else None

    @property
    def user_chose_toolkit(self) -> bool:
        """Whether the user named the toolkit, now or in an earlier run with the same torch."""
        is_replaced = self.automatic_policy.nvcc or self.state.torch_changed
        return bool(self.requested.nvcc or (self.user_policy.nvcc and not is_replaced))

    @property
    def cuda_version(self) -> tuple[int, ...] | None:
        return (self.toolkit and self.toolkit.version) or (self.torch.cuda if self.torch else None)

    @cached_property
    def host(self) -> Host:
        return self.machine.host(self.torch, self.all_gpus)

    @cached_property
    def requirements(self) -> ToolchainRequirements:
        """What a toolkit and host compiler must support for this build."""
        calls = self.nvcc_calls
        std = max((call.std or 0 for call in calls), default=0)
        # The standard may be lowered, but not below what the user, torch or a source needs.
        floors = [floor for s, floor in self.policy.min_std if any(s in c.sources for c in calls)]
        floors.append(self.requested.std or min(std, self.torch.min_std if self.torch else 0))
        return ToolchainRequirements(
            self.machine,
            self.torch,
            self.gpus,
            min_std=max(floors),
            std=std,
            targets=self.requested.targets,
            current_targets=tuple({target for call in calls for target in targets_of(call)}),
            host=self.host_compiler(calls[0]) if calls else None,
        )

    @cached_property
    def all_gpus(self) -> tuple[Gpu, ...]:
        return self.machine.gpus(self.requested, self.user_policy)

    @cached_property
    def gpus(self) -> tuple[Gpu, ...]:
        """The GPUs to build for: those that torch can use, or all if it can use none."""
        torch = self.torch
        usable = tuple(g for g in self.all_gpus if not torch or torch.runs_on(g.capability))
        return usable or self.all_gpus

    def targets(self, call: Call) -> tuple[Target, ...]:
        """Return the targets of an nvcc call, with `native`, `all` and nvcc's default expanded."""
        keywords = {flag.keyword for flag in target_flags(call)}
        targets = list(targets_of(call))
        if self.toolkit and keywords & {"all", "all-major"}:
            plain = self.toolkit.base_targets
            targets += plain + [target.ptx for target in plain[-1:]]
        if "native" in keywords:
            targets += [Target(gpu.capability) for gpu in self.machine.driver.gpus]
        return sorted_targets(targets or (self.toolkit.default_targets if self.toolkit else ()))

    @cached_property
    def unused_targets(self) -> tuple[Target, ...]:
        """The targets whose code no known GPU would run. None if the user chose the targets."""
        capabilities = [gpu.capability for gpu in self.gpus]
        if self.user_policy.arch or not capabilities:
            return ()
        every: set[Target] = set()
        used: set[Target] = set()
        for call in self.nvcc_calls:
            targets = targets_of(call)
            picked = {picked_by_driver(targets, capability) for capability in capabilities}
            every.update(target for target in targets if target.kind != "lto")
            # A file with no code for the GPU stays as it is. Machine code needs its PTX anyway.
            for flag in target_flags(call):
                if None in picked or picked.intersection(flag.targets):
                    used.update(t for t in flag.targets if None in picked or t in picked)
                    used.update(flag.virtual)
        return sorted_targets(every - used)

    def files_without_code(
        self, files: Sequence[tuple[Target, ...]], gpu: Gpu
    ) -> list[tuple[Target, ...]]:
        """Given each compiled file's targets, return those of the files that a GPU cannot run."""
        loads_ptx = self.machine.loads_ptx(gpu, self.toolkit)
        cuda = self.toolkit.version if self.toolkit else None
        return files_without_code(files, gpu.capability, cuda, loads_ptx)

    def host_program(self, call: Call) -> str:
        """Return the C++ compiler of a call. For nvcc, that is its host compiler."""
        if call.family != NVCC:
            return call.program
        named = [each.value("ccbin") for each in with_nvcc_variables(call)]
        ccbin = next(filter(None, reversed(named)), None) or os.environ.get("NVCC_CCBIN")
        if not ccbin:  # nvcc first looks in its own folder, where Debian and conda put a gcc
            beside = self.toolkit and os.path.join(os.path.dirname(self.toolkit.real_nvcc), "gcc")
            return beside if beside and os.path.isfile(beside) else "gcc"
        return os.path.join(ccbin, "gcc") if os.path.isdir(self.path(ccbin)) else ccbin

    def helpers(self, call: Call) -> list[str]:
        """Return the programs that a compiler starts, and that can change apart from it."""
        if call.family != NVCC or not self.toolkit:
            return ["as"]
        parts = ("bin/nvcc", "bin/ptxas", "nvvm/bin/cicc")
        return ["as", self.host_program(call), *(f"{self.toolkit.root}/{part}" for part in parts)]

    def host_compiler(self, call: Call) -> Compiler | None:
        if self.windows and call.family != GCC:
            return self.msvc
        known = call.family in (GCC, NVCC)
        return self.machine.compiler(self.host_program(call), self.directory) if known else None

    @property
    def msvc(self) -> Msvc | None:
        """The cl that ninja will find."""
        found = self.machine.compiler(self.policy.msvc or "cl") or self.machine.compiler("cl")
        return found if isinstance(found, Msvc) else None

    @property
    def variables(self) -> dict[str, str]:
        """The environment variables to change for ninja."""
        return self.msvc.variables if self.policy.msvc and self.msvc else {}

    @property
    def prefix(self) -> str:
        """The environment that the build is for."""
        return (self.torch and self.torch.prefix) or self.machine.python.prefix

    def path(self, name: str) -> str:
        return os.path.join(self.directory, name)

    def unit(self, call: Call, source: str) -> Unit:
        """Return a translation unit: a source, and the call's include directories."""
        implicit = self.toolkit.include_dirs if call.family == NVCC and self.toolkit else ()
        return unit_of(call, source, self.directory, implicit)

    def units(self, call: Call) -> list[Unit]:
        return [self.unit(call, source) for source in call.sources]

    def std(self, call: Call) -> int:
        """Return the C++ standard that a call compiles with, or 0 if unknown."""
        host = None if call.std else self.host_compiler(call)
        return call.std or (host and host.default_std) or 0

    @cached_property
    def arch_specific_sources(self) -> dict[str, str]:
        """The sources that need a target like sm_90a, each with the line that tests for it.

        For any other target they would compile, but to empty kernels.
        """
        calls = (c for c in self.original.nvcc_calls if any(t.suffix for t in targets_of(c)))
        lines = {
            source: feature_test(self.unit(call, source))
            for call in calls
            if all(target.suffix for target in targets_of(call) if not target.is_ptx)
            for source in call.sources
        }
        return {source: line for source, line in lines.items() if line}

    def is_arch_specific(self, call: Call) -> bool:
        return any(source in self.arch_specific_sources for source in call.sources)

    def includes(self, call: Call) -> Iterator[Include]:
        """Yield unconditional includes. Skips system, toolkit and non-CUDA torch headers."""
        skipped = [*SYSTEM_INCLUDE_DIRS, *(self.toolkit.include_dirs if self.toolkit else ())]
        torch = os.path.normpath(self.torch.include_dir) if self.torch else None

        def follow(path: str) -> bool:
            if torch and path.startswith(torch):
                return "/cuda/" in path[len(torch) :].replace(os.sep, "/")
            return not path.startswith(tuple(skipped)) and "/include/python" not in path

        for unit in self.units(call):
            yield from (i for i in unit.includes(follow) if not i.conditional)

    def evidence(self, code: str) -> str:
        """Return the line of the last attempt's first error with this code, or ""."""
        return next((symptom.line for symptom in self.symptoms(code)), "")

    def symptoms(self, *codes: str, of: Step | None = None) -> list[Symptom]:
        """Return the last attempt's errors with these codes; with `of`, not other steps' errors."""
        return [
            error.symptom
            for error in self.errors
            if error.symptom.code in codes
            and (of is None or error.output in ("", ninja_path(of.output)))
        ]
