"""Looks at the package, build or wheel that a log is about, as `check` would."""

from __future__ import annotations

import glob
import os
import platform
import re
import tempfile
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path

from ninjafix.logs import Reading
from ninjafix.logs.cases.packages import AFRESH
from ninjafix.logs.findings import BUILD_AGAIN
from ninjafix.logs.imports import INSTALLED, module_of
from ninjafix.logs.known_packages import known_package
from ninjafix.logs.tracebacks import Frame
from ninjafix.machine.machine import Machine
from ninjafix.machine.python import Python
from ninjafix.model.advice import render
from ninjafix.model.catalogue import break_lock
from ninjafix.model.findings import Finding
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Argv, Manual, PipInstall, Raw, RunNinjafix, SetVariable
from ninjafix.model.versions import format_version
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.origin import source_arguments
from ninjafix.packages.wheel import why_tags_unfit
from ninjafix.repair.examine_package import Environment
from ninjafix.repair.request import Request
from ninjafix.system.files import is_within, read_text
from ninjafix.system.platform import WINDOWS
from ninjafix.toolchain import install
from ninjafix.workflows.check import check
from ninjafix.workflows.check_packages import check_package
from ninjafix.workflows.selection import each, manifests

_LOADER_ERROR = re.compile(r"\b(?:Import|OS|Attribute|Name|Runtime)Error:")
_FIX_DOWNLOAD = ("ninjafix", "fix", "--download")
_MOST_FOLDERS = 2000  # searched for a setup.py


class Look:
    def __init__(self, reading: Reading) -> None:
        self._first, self._facts, self._log = reading.findings[0], reading.facts, reading.context
        self._site = self._facts.get("site", "")

    def findings(self) -> list[Finding]:
        """Return what replaces the log's first finding; nothing if the machine adds nothing."""
        if self._machine is None:
            return []
        environment = Environment(self._machine, Policy())
        return (
            self._torch(self._machine)
            or self._wheel(environment)
            or self._package(environment)
            or self._build(self._machine)
        )

    def versions(self) -> dict[str, str]:
        if not (self._machine and self._site and self._machine.torch):
            return {}
        gpus = ", ".join(map(str, self._machine.driver.gpus)) or "none visible"
        python, torch = self._machine.python.version, self._machine.torch
        return {"python": python, "torch": str(torch), "gpu": gpus}

    @cached_property
    def _machine(self) -> Machine | None:
        """The log's environment, or None if that is not on this machine."""
        machine = Machine()
        paths = map(os.path.realpath, machine.python.paths)
        if not self._site or os.path.realpath(self._site) in paths:
            return machine
        python = _python_of(self._site)
        if python:
            machine.python, machine.python_was_given = python, True
        return machine if python else None

    def _torch(self, machine: Machine) -> list[Finding]:
        """Some errors are the extension's or torch's, and only the installed torch can tell."""
        torch, code = machine.torch, self._first.code
        about_cuda = ("nvcc-missing", "built-without-cuda", "arch-cannot-run", "torch-cpu-only")
        if not (torch and self._site and code in (*about_cuda, "torch-cannot-run", "driver-old")):
            return []
        gpus, using = machine.driver.gpus, install.installers_for(machine.python.executable)
        remedy = install.torch([gpu.capability for gpu in gpus], using, machine)
        unfit = [gpu for gpu in gpus if torch.cuda and not torch.runs_on(gpu.capability)]
        if not (torch.cuda or torch.hip):
            return [Finding("torch-cpu-only", f"Here, {torch} was built without CUDA.", remedy)]
        if unfit and code in ("arch-cannot-run", "torch-cannot-run"):
            return [
                Finding("torch-cannot-run", f"Here, {torch} has no code for {unfit[0]}.", remedy)
            ]
        if code == "driver-old" and machine.driver.cuda:
            newest = format_version(machine.driver.cuda)
            return [
                Finding(code, f"Here, the driver's CUDA {newest} is too old for {torch}.", remedy)
            ]
        return []

    def _wheel(self, environment: Environment) -> list[Finding]:
        wheel, python = Path(self._facts.get("wheel", "")), environment.machine.python
        why = why_tags_unfit(wheel.name, python) if wheel.is_file() else ""
        if not why:
            return []
        first = self._first._replace(message=f"This wheel cannot be installed here: {why}.")
        siblings = wheel.parent.glob(glob.escape(wheel.name.partition("-")[0]) + "-*.whl")
        fitting = [str(path) for path in siblings if not why_tags_unfit(path.name, python)]
        using = install.installers_for(python.executable)
        remedy = PipInstall("This one fits:", ("--no-deps", *fitting), using)
        return [first._replace(remedy=remedy) if len(fitting) == 1 else first]

    def _package(self, environment: Environment) -> list[Finding]:
        owner, checkout = self._facts.get("owner", ""), self._facts.get("checkout", "")
        if self._first.code == "unrecognised" and _LOADER_ERROR.search(self._first.evidence):
            # Many packages report their compiled module's failure in their own words.
            owner = Frame(self._facts.get("frame", "")).package
        elif self._first.code not in INSTALLED:
            return []
        package = environment.find(owner) if owner else None
        if package is None:
            return self._unbuilt(environment)
        if checkout and not any(is_within(base, checkout) for base in package.modules.values()):
            return self._hidden(package, checkout)
        report = check_package(environment, package)
        # A checkout in the folder where `explain` runs says nothing about the log.
        found = [f for f in report.findings if f.repairable or f.code != "extension-absent"]
        if found:
            return found
        if self._first.code in ("stale-binary", "glibc-old") and not (report.error or found):
            message = f"{self._first.message} But {package} now looks right: it may have been "
            message += "reinstalled since this log."
            return [self._first._replace(message=message, remedy=self._try_again())]
        rebuilds = "--force-reinstall" in getattr(self._first.remedy, "command", ())
        if rebuilds and source_arguments(package):
            return [self._rebuilt(environment, package)]
        return []

    def _try_again(self) -> Manual:
        return Manual("Run your program again.", self._log.command)

    def _hidden(self, package: Distribution, checkout: str) -> list[Finding]:
        # Python looks beside the script first, wherever it is started.
        runs_there = os.path.dirname(self._log.fact("script")) == checkout
        if self._first.code != "extension-absent" or not package.binaries or runs_there:
            return []
        message = (
            f"{package} is installed with its compiled module, but Python took the checkout in "
            f"{checkout} instead, which has none."
        )
        cure = "Run your program from another folder, and keep the checkout off PYTHONPATH."
        return [Finding(self._first.code, message, Manual(cure, ("cd", tempfile.gettempdir())))]

    def _rebuilt(self, environment: Environment, package: Distribution) -> Finding:
        """Replace the log's guess at a name on PyPI with where the package really came from."""
        known = known_package(package.name)
        arguments = (*AFRESH, *(known.options if known else ()), *source_arguments(package))
        remedy = self._pip(environment, f"Build {package} again, from its own source.", arguments)
        # setuptools skips an extension whose old output is newer than its sources.
        outputs = list(map(str, package.project.glob("build/lib.*"))) if package.project else []
        if outputs and not WINDOWS:
            command = ("rm", "-r", *outputs, Raw("&&"), *remedy.command)
            return self._first._replace(remedy=replace(remedy, command=command))
        if isinstance(self._first.remedy, SetVariable):
            same = replace(self._first.remedy, description=remedy.description)
            return self._first._replace(remedy=replace(same, command=remedy.command))
        return self._first._replace(remedy=remedy)

    def _unbuilt(self, environment: Environment) -> list[Finding]:
        """Find the setup.py that builds a project's own module."""
        module, script = module_of(self._facts), self._log.fact("script")
        start = self._facts.get("checkout") or os.path.dirname(script)
        if self._first.code != "extension-absent" or not (module and os.path.isabs(start)):
            return []
        name = re.compile(rf"""["'.]{re.escape(module.rpartition(".")[2])}["']""")
        folders = [
            folder
            for folder, _, files in islice(os.walk(start), _MOST_FOLDERS)
            if "setup.py" in files and name.search(read_text(Path(folder, "setup.py")))
        ]
        if len(folders) != 1:
            return []
        message = f"{module} was never built here. {Path(folders[0], 'setup.py')} builds it."
        remedy = self._pip(environment, "Build it in place.", ("--no-deps", "-e", folders[0]))
        return [Finding(self._first.code, message, remedy)]

    def _pip(self, environment: Environment, cure: str, arguments: Argv) -> Manual:
        pip = install.installers_for(environment.machine.python.executable).pip_install
        command = self._log.run("--download", command=(*pip, "--no-build-isolation", *arguments))
        return (RunNinjafix if command[0] == "ninjafix" else Manual)(cure, command)

    def _build(self, machine: Machine) -> list[Finding]:
        """Say what `check` finds in the build, where the log hides the cause or agrees with it."""
        directory, name = self._log.fact("directory"), self._log.fact("extension")
        if os.path.isfile(os.path.join(directory or os.devnull, "build.ninja")):
            found = [Path(directory, "build.ninja")]
        elif self._first.code == "stale-lock":
            found = [m for m in manifests((), machine) if m.with_name("lock").exists()]
        else:
            found = [m for m in manifests((), machine) if m.parent.name == name] if name else []
        if len(found) != 1 or self._log.installs:
            return []
        if self._first.code == "stale-lock":
            return [self._first._replace(remedy=break_lock(str(found[0].parent)))]
        (report,) = each(check, found, machine, Request())
        is_masked = self._first.code == "masked"
        seen = [
            f
            for f in report.findings
            if f.code == self._first.code or (is_masked and not f.advisory)
        ]
        command = ("ninjafix", "fix", str(found[0].parent))
        if is_masked and not seen:
            return [self._first._replace(remedy=RunNinjafix(BUILD_AGAIN, command))]
        return [_for_build(finding, str(found[0].parent)) for finding in seen]


def _for_build(finding: Finding, directory: str) -> Finding:
    """Name the build in the command: a bare `fix` would work on the current folder."""
    options = ("--download",) * (getattr(finding.remedy, "command", ()) == _FIX_DOWNLOAD)
    if not (finding.repairable or options):
        return finding
    command = ("ninjafix", "fix", *options, directory)
    return finding._replace(remedy=RunNinjafix(render(finding.remedy).text, command))


def _python_of(site: str) -> Python | None:
    """Describe another environment from its files alone."""
    found = re.fullmatch(r"(.*)/lib(?:64)?/python(3)\.(\d+)/site-packages", site)
    if not (found and os.path.isdir(site) and os.path.isfile(f"{found[1]}/bin/python")):
        return None
    lines = (line for file in Path(site).glob("*.pth") for line in read_text(file).splitlines())
    added = filter(os.path.isdir, (os.path.join(site, line) for line in lines if line))
    tag = f".cpython-3{found[3]}{'m' * (int(found[3]) < 8)}-{platform.machine()}-linux-gnu.so"
    suffixes = (tag, ".abi3.so", ".so")
    return Python(f"{found[1]}/bin/python", f"3.{found[3]}", found[1], [site, *added], [], suffixes)
