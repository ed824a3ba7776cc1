"""The environment in which builds are repaired as they start."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Sequence

from ninjafix.builds.build import Build
from ninjafix.builds.ninja import choose_ninja
from ninjafix.failures import torch_cannot_run
from ninjafix.intercept.install_kind import MAKE, PACKAGE
from ninjafix.intercept.reporting import Events
from ninjafix.intercept.settings import RunOptions, WrapperSettings
from ninjafix.intercept.target_variables import ARCH_LIST, target_variables
from ninjafix.intercept.torch_placeholder import placeholder_variables
from ninjafix.intercept.variables import Variable, VariableChooser, absent_gpus, described
from ninjafix.intercept.wrapper_folder import WrapperFolder
from ninjafix.machine.machine import Invocation, Machine
from ninjafix.machine.msvc import Msvc
from ninjafix.model.advice import render, shell_line
from ninjafix.model.errors import NinjafixError
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import SetVariable
from ninjafix.model.targets import cuda_targets, parse_arch
from ninjafix.repair.plan import resolve_native
from ninjafix.system.platform import CMD, WINDOWS
from ninjafix.system.text import decode
from ninjafix.system.wrappers import INDEX_OPTIONS, WHEEL_OPTIONS, real_program
from ninjafix.toolchain.provide import provide_toolchain

_REPLACED = "NINJAFIX_REPLACED"  # for each variable of a session, its value and the old one


def users_values() -> dict[str, str | None]:
    """Return what the user had in each variable that is still as a session has set it."""
    replaced = json.loads(os.environ.get(_REPLACED, "{}"))
    return {name: old for name, (ours, old) in replaced.items() if os.environ.get(name) == ours}


def users_value(name: str) -> str | None:
    return users_values().get(name, os.environ.get(name))


class Session:
    def __init__(
        self,
        policy: Policy,
        python: str | None,
        options: RunOptions,
        exact: bool = False,
        invocation: Invocation | None = None,
        fetch: Sequence[str] = (),
    ) -> None:
        """Choose variables and write the wrappers.

        `exact` is as for `choose_toolchain`. `fetch` names what to download now, if it is missing
        and that is allowed: "toolkit", "compiler".
        """
        self.machine = machine = Machine(python, policy, True, invocation)
        missing = provide_toolchain(machine, resolve_native(policy, machine), exact, fetch)
        self.policy = policy
        self.options = options
        self.install = install = options.install
        chooser = VariableChooser(machine, resolve_native(policy, machine), options, exact)
        self.chosen = [*chooser.variables(), *target_variables(chooser)]
        self._tells_all = options.verbose or not install
        self.messages = [] if self._tells_all else _headline(chooser, self.chosen)
        told = (each for each in self.chosen if each.why and (self._tells_all or each.is_news))
        self.messages += map(str, told)
        self.variables = {variable.name: variable.value for variable in self.chosen}
        self._tell_of_gpus(chooser)
        compiler_dirs = self.variables.pop("PATH", "").split(os.pathsep)
        self.messages += [str(render(each, machine.host(machine.torch))) for each in missing]
        if machine.torch and policy.gpus and install != MAKE:
            host = machine.host(machine.torch, policy.gpus)
            unsupported = torch_cannot_run.on_gpus(machine.torch, host, are_named=True)
            self.messages += [f"{finding.message} {finding.fix}" for finding in unsupported]

        self.path_has_ninja = bool(real_program("ninja"))
        self.ninja = real_program("ninja") or choose_ninja(None, machine.torch, None).path
        if not self.path_has_ninja:
            self._detail(f"ninja is {self.ninja} (there is none on PATH)")

        self._write_wrappers(chooser)
        # The compiler's own folder must come first, even if it is later on PATH already.
        own = os.path.dirname(chooser.host.path) if chooser.host else ""
        self.path += [d for d in compiler_dirs if d and (d == own or d not in os.get_exec_path())]
        self._host = chooser.host

    def _detail(self, message: str) -> None:
        if self._tells_all:
            self.messages.append(message)

    def _tell_of_gpus(self, chooser: VariableChooser) -> None:
        machine = self.machine
        names = ", ".join(map(str, self.policy.gpus))
        if chooser.pretended:
            self.variables["NINJAFIX_PREBUILD"] = json.dumps([*map(described, chooser.pretended)])
            self.messages.append(f"the command is told that it has {names}")
        elif self.install == PACKAGE and absent_gpus(machine, self.policy):
            self._detail(f"setup.py is told that it has {names}")
        if self.options.watches and not machine.driver.visible_gpus:
            self.variables["NINJAFIX_NO_GPU"] = "1"

    def _write_wrappers(self, chooser: VariableChooser) -> None:
        machine = self.machine
        toolkit = chooser.toolkit or chooser.default_toolkit
        wrappers = WrapperFolder(self.ninja)
        # On Windows, setuptools calls cl by its full path, and links need a privilege.
        if self.install and not WINDOWS:
            wrappers.add_compilers(machine, self.variables)
            if toolkit and machine.torch:
                wrappers.add_wheel_libraries(toolkit, machine.torch)
            # Under make, its shell wrapper catches nvcc, so a complete CUDA_HOME can stay.
            is_kept = "CUDA_HOME" not in self.variables and os.path.isdir(f"{chooser.home}/lib64")
            wrappers.add_toolkits(machine, toolkit, as_home=not (self.install == MAKE and is_kept))
        elif self.options.watches and not WINDOWS:
            wrappers.add_make_tools()
        torch = machine.torch and machine.torch.directory
        moves = wrappers.moves if self.install else ()
        settings = WrapperSettings(
            self.policy,
            machine.python.executable,
            torch or None,
            self.options,
            moves,
            not (chooser.toolkit and chooser.host),
        )
        self.folder, self.path, named = wrappers.write(settings)
        if toolkit and "CUDA_HOME" in named and "CUDA_HOME" not in self.variables:
            self._detail(f"CUDA_HOME is a folder of links to {toolkit.root}, to repair nvcc calls")
        if chooser.host and not (WINDOWS or real_program("g++") or real_program("gcc")):
            self.path.append(os.path.dirname(chooser.host.path))  # for nvcc and Makefiles
        if (self.install == PACKAGE or self.options.watches) and machine.torch:
            named.update(placeholder_variables(self.folder, machine.torch))
        self.variables.update(named)

    @property
    def environment(self) -> dict[str, str]:
        path = os.pathsep.join([*self.path, os.environ.get("PATH", os.defpath)])
        replaced = {name: (ours, os.environ.get(name)) for name, ours in self.variables.items()}
        variables = {**self.variables, "PATH": path, _REPLACED: json.dumps(replaced)}
        if self.options.index_options:
            variables[INDEX_OPTIONS] = json.dumps(self.options.index_options)
        if any(self.options.wheels):
            variables[WHEEL_OPTIONS] = json.dumps(self.options.wheels)
        return variables

    def exports_for_plain_use(self, events: Events) -> list[str]:
        """Return the exports that make torch write the same manifest without ninjafix."""
        if self.install or not events.manifests:
            return []
        texts = [_original_manifest(manifest) for manifest in events.manifests]
        used = [(name, value) for name, value, *_ in self.chosen]
        needed = [SetVariable("", *pair) for pair in used if self._is_in_manifests(*pair, texts)]
        if not self.path_has_ninja:
            needed.append(SetVariable("", "PATH", os.path.dirname(self.ninja), append=True))
        if WINDOWS and any(decode(text) != text.decode(errors="replace") for text in texts):
            needed.append(SetVariable("", "PYTHONUTF8", "1"))
        commands = [render(remedy).command for remedy in needed]
        if isinstance(self._host, Msvc) and not self._host.is_set_up:
            commands.insert(0, shell_line(self._host.set_up_command, CMD))
        return commands

    def _is_in_manifests(self, name: str, value: str, manifests: list[bytes]) -> bool:
        """Whether the value of CUDA_HOME, CXX or the target list shows in a manifest."""
        if name == ARCH_LIST:
            flags = [target.gencode.encode() for target in cuda_targets(parse_arch(value))]
            return any(all(flag in text for flag in flags) for text in manifests)
        return name in ("CUDA_HOME", "CXX") and any(
            os.fsencode(value) in text for text in manifests
        )


def _headline(chooser: VariableChooser, chosen: list[Variable]) -> list[str]:
    """Say in one line what an install builds with, if ninjafix had a part in choosing it."""
    names = {variable.name for variable in chosen if variable.why}
    parts = []
    if chooser.policy.gpus:
        parts.append(f"for {', '.join(map(str, chooser.policy.gpus))}")
    if chooser.toolkit and "CUDA_HOME" in names:
        parts.append(f"with {chooser.toolkit} from {chooser.toolkit.root}")
    if chooser.host and names & {"CXX", "VCTOOLSVERSION"}:
        parts.append(f"with {chooser.host}")
    return [f"building {', '.join(parts)}"] if parts else []


def _original_manifest(manifest: Path) -> bytes:
    try:
        return Build(manifest, Machine()).original.manifest.files[manifest]
    except (NinjafixError, OSError):
        return b""
