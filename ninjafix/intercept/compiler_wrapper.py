"""The compiler wrapper, for builds that do not use ninja."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple, Sequence

from ninjafix.builds.compiled import Ledger, object_of
from ninjafix.edit.paths import path_mover
from ninjafix.intercept.cmake import correct_install_scripts
from ninjafix.intercept.install_kind import MAKE
from ninjafix.intercept.reporting import send_report, wrapper_machine
from ninjafix.intercept.settings import WrapperSettings
from ninjafix.intercept.wrapper_folder import COMPILER_DIR
from ninjafix.machine.machine import Machine
from ninjafix.model.policy import Policy
from ninjafix.repair.agreement import Agreement
from ninjafix.repair.compiler_job import Repaired, refuse, repair_call
from ninjafix.system.files import read_text

# CMake's test builds are repaired but not reported, since some are meant to fail.
_CMAKES_OWN = re.compile(r"/CMakeFiles/(CMakeTmp|CMakeScratch|[\d.]+/CompilerId)")


def run_compiler(folder: str, argv: list[str]) -> int | None:
    """Return the exit status, or None for a query or for input from stdin."""
    if "-" in argv:
        return None
    settings = WrapperSettings.load(folder)
    settings.use_real_programs()
    if settings.moves:
        words = [word for each in argv for word in _inlined(each, folder)]
        if any("-rpath" in word and folder in word for word in words):
            correct_install_scripts(Path.cwd(), settings.moves)
        argv = list(map(path_mover(settings.moves), words))
    machine = wrapper_machine(settings)
    policy = settings.policy._replace(no_rpath=settings.options.builds_wheel)
    calls = _Calls(Ledger(folder), machine, settings, policy)
    is_mixed = not object_of(argv) and calls.ledger.has_repaired(argv)
    result = calls.link(argv) if is_mixed else calls.run(argv, Policy())
    if result is None:
        return None
    process, report, _ = result
    sys.stdout.buffer.write(process.stdout)
    is_probe = _CMAKES_OWN.search(str(report.path))
    # CMake links CUDA code with the g++ on the PATH that `nvcc -v` prints. It must be ours.
    path = b"#$ PATH=" + (
        os.fsencode(os.path.join(folder, COMPILER_DIR)) + b":" if is_probe else b""
    )
    sys.stderr.buffer.write(process.stderr.replace(b"#$ PATH=", path))
    sys.stderr.flush()
    if not is_probe:
        send_report(report, machine, settings)
    return process.returncode if process.returncode >= 0 else 128 - process.returncode


class _Calls(NamedTuple):
    ledger: Ledger
    machine: Machine
    settings: WrapperSettings
    policy: Policy

    def run(self, argv: Sequence[str], agreed: Policy) -> Repaired | None:
        for_torch = self.settings.options.install != MAKE
        result = repair_call(argv, self.machine, self.policy.then(agreed), for_torch)
        output = object_of(argv)
        if result and output and not result.process.returncode:
            self.ledger.add(output, argv, result.command)
        return result

    def link(self, argv: Sequence[str]) -> Repaired | None:
        """First compile again each object that disagrees with the repaired ones."""
        agreement = Agreement(argv, self.ledger, self.machine)
        here = os.getcwd()
        left_over = agreement.left_over()
        if left_over:
            return refuse(argv, next(iter(agreement.objects)), left_over)
        for entry, agreed, archive in agreement.to_compile_again():
            os.chdir(entry.directory)
            try:
                result = self.run(entry.asked, agreed)
            finally:
                os.chdir(here)
            if not result or result.process.returncode:
                return result
            send_report(result.report, self.machine, self.settings)
            if archive and subprocess.call(["ar", "rs", archive, entry.path]):
                return Repaired(subprocess.CompletedProcess(argv, 1, b"", b""), result.report)
        return self.run(argv, agreement.link_policy())


def _inlined(word: str, folder: str) -> list[str]:
    """Expand a response file that names our wrapper folder, which no binary may depend on."""
    text = read_text(word[1:]) if word.startswith("@") else ""
    return shlex.split(text) if folder in text else [word]
