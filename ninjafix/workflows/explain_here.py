"""Examines the machine, package, build or wheel that a log is about, as `check` does."""

from __future__ import annotations

import os
import platform
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

from ninjafix.failures import extension_absent, wheel_unfit
from ninjafix.failures.common import reinstall
from ninjafix.failures.common.catalogue import catalogue
from ninjafix.failures.common.explain import explain
from ninjafix.failures.common.recognise import Errors
from ninjafix.logs.facts import Facts
from ninjafix.logs.owner import module_of
from ninjafix.machine.machine import Machine
from ninjafix.machine.python import Python
from ninjafix.model.findings import Finding
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import InstallPackage, Retry, RunAgain
from ninjafix.packages.origin import source_arguments
from ninjafix.repair.environment import Environment
from ninjafix.repair.examine_machine import examine_machine
from ninjafix.repair.examine_package import examine_package
from ninjafix.repair.request import Request
from ninjafix.system.files import is_within, read_text
from ninjafix.toolchain.choose import choose_toolchain
from ninjafix.workflows.check import check
from ninjafix.workflows.selection import each, manifests

_LOADER_ERROR = re.compile(r"\b(?:Import|OS|Attribute|Name|Runtime)Error:")
# Only the installed torch can tell whether these are its own fault.
_OF_TORCH = ("torch-cpu-only", "driver-old", "torch-cannot-run")
_MAY_BE_OF_TORCH = (*_OF_TORCH, "built-without-cuda", "arch-cannot-run")
_MOST_FOLDERS = 2000  # searched for a setup.py


def look_here(errors: Errors, logged: list[Finding], facts: Facts) -> list[Finding]:
    """Return the log's findings, with what the machine shows in place of the first."""
    machine = _machine_of(facts["site"])
    if machine is None:
        return logged
    host = logged[0].host
    if facts["site"]:
        here = machine.host(machine.torch, machine.driver.gpus or host.gpus)
        host = here._replace(work=host.work)
    first, *others = explain(errors, host)
    environment = Environment(machine, Policy())
    exact = (
        _in_torch(machine, first, facts)
        or _in_wheel(machine, facts)
        or _in_package(environment, first, facts)
        or _in_build(machine, first, facts)
        or [first]
    )
    codes = {finding.code for finding in exact}
    exact = [finding._replace(evidence=first.evidence) for finding in exact]
    return exact + [finding for finding in others if finding.code not in codes]


def _machine_of(site: str) -> Machine | None:
    """Return the log's environment, or None if that is not on this machine."""
    machine = Machine()
    if not site or os.path.realpath(site) in map(os.path.realpath, machine.python.paths):
        return machine
    python = _python_of(site)
    if not python:
        return None
    machine.python = python
    machine.python_was_given = True
    return machine


def _in_torch(machine: Machine, first: Finding, facts: Facts) -> list[Finding]:
    if not (facts["site"] and first.code in (*_MAY_BE_OF_TORCH, "nvcc-missing")):
        return []
    causes = _OF_TORCH[:1] if first.code == "nvcc-missing" else _OF_TORCH
    found = examine_machine(choose_toolchain(machine, Policy()), wants_gpu=True)
    return [finding for finding in found if finding.code in causes]


def _in_wheel(machine: Machine, facts: Facts) -> list[Finding]:
    wheel = Path(facts["wheel"])
    return (
        list(wheel_unfit.in_wheel(wheel, machine.python, machine.host())) if wheel.is_file() else []
    )


def _in_package(environment: Environment, first: Finding, facts: Facts) -> list[Finding]:
    owner = facts["owner"]
    if first.code == "unrecognised" and _LOADER_ERROR.search(first.evidence):
        owner = facts["frame_package"]  # many report their compiled module's failure in own words
    elif not catalogue()[first.code].of_package:
        return []
    package = environment.find(owner) if owner else None
    if package is None:
        return _unbuilt(first, facts)
    checkout = facts["checkout"]
    is_hidden = checkout and not any(is_within(base, checkout) for base in package.modules.values())
    # Python looks beside the script first, wherever it is started.
    if is_hidden and os.path.dirname(facts["script"]) == checkout:
        return []
    found = examine_package(
        replace(environment.context(package), folder=Path(checkout or os.devnull))
    )
    if is_hidden:
        return [finding for finding in found if finding.remedy == extension_absent.RUN_ELSEWHERE]
    if found:
        return found
    if first.code in ("stale-binary", "glibc-old") and not (facts["clash"] or facts["lacked"]):
        message = (
            f"{first.message} But {package} now looks right: it may have been reinstalled "
            "since this log."
        )
        again = RunAgain("Run your program again.")
        return [first._replace(message=message, remedy=again)]
    source = source_arguments(package)
    if source and isinstance(first.remedy, InstallPackage) and first.remedy.afresh:
        text = f"Build {package} again, from its own source."
        return [
            first._replace(remedy=reinstall.build_again(package, text, source, module_of(facts)))
        ]
    return []


def _unbuilt(first: Finding, facts: Facts) -> list[Finding]:
    """Find the setup.py that builds a project's own module."""
    module = module_of(facts)
    start = facts["checkout"] or os.path.dirname(facts["script"])
    if first.code != extension_absent.CODE or not (module and os.path.isabs(start)):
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
    cure = InstallPackage("Build it in place.", ("-e", folders[0]), afresh=True)
    return [first._replace(message=message, remedy=cure)]


def _in_build(machine: Machine, first: Finding, facts: Facts) -> list[Finding]:
    """Say what `check` finds in the build, where the log hides the cause or agrees with it."""
    if os.path.isfile(os.path.join(facts["directory"] or os.devnull, "build.ninja")):
        found = [Path(facts["directory"], "build.ninja")]
    elif first.code == "stale-lock":
        found = [m for m in manifests((), machine) if m.with_name("lock").exists()]
    elif facts["extension"]:
        found = [m for m in manifests((), machine) if m.parent.name == facts["extension"]]
    else:
        return []
    work = first.host.work
    if len(found) != 1 or work.is_install:
        return []
    host = first.host._replace(work=work._replace(has_build=True, directory=str(found[0].parent)))
    (report,) = each(check, found, machine, Request())
    is_masked = first.code == "masked"
    seen = [f for f in report.findings if f.code == first.code or (is_masked and not f.advisory)]
    if not seen:
        remedy = catalogue()[first.code].remedy
        return [first._replace(remedy=(remedy and remedy(host, facts)) or first.remedy, host=host)]
    # What `fix` would do by itself is here a reason to start it.
    return [f._replace(remedy=Retry(f.fix) if f.repairable else f.remedy, host=host) for f in seen]


def _python_of(site: str) -> Python | None:
    """Describe another environment from its files alone."""
    found = re.fullmatch(r"(.*)/lib(?:64)?/python(3)\.(\d+)/site-packages", site)
    if not (found and os.path.isdir(site) and os.path.isfile(f"{found[1]}/bin/python")):
        return None
    lines = (line for file in Path(site).glob("*.pth") for line in read_text(file).splitlines())
    added = filter(os.path.isdir, (os.path.join(site, line) for line in lines if line))
    abi = f"3{found[3]}m" if int(found[3]) < 8 else f"3{found[3]}"
    tag = f".cpython-{abi}-{platform.machine()}-linux-gnu.so"
    suffixes = (tag, ".abi3.so", ".so")
    return Python(f"{found[1]}/bin/python", f"3.{found[3]}", found[1], [site, *added], [], suffixes)
