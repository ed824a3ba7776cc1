"""`doctor`: what is on the machine, and whether an extension can be built with it."""

from __future__ import annotations

import os
import platform
from typing import NamedTuple, Sequence

from ninjafix.builds.ninja import Ninja, environment_ninja
from ninjafix.machine.compilers import Compiler
from ninjafix.machine.machine import Machine
from ninjafix.machine.toolkits import Toolkit
from ninjafix.machine.torch import Torch
from ninjafix.model.findings import Finding
from ninjafix.model.policy import Policy
from ninjafix.model.targets import format_capability, format_targets
from ninjafix.model.versions import format_version
from ninjafix.packages.saved_settings import saved_files, saved_variables
from ninjafix.repair.environment import Environment
from ninjafix.repair.examine_machine import examine_machine
from ninjafix.repair.request import PackageReport
from ninjafix.system import result_cache
from ninjafix.system.platform import WINDOWS
from ninjafix.system.text import plural
from ninjafix.system.wrappers import real_program
from ninjafix.toolchain.choose import Toolchain, ToolchainRequirements, choose_toolchain, too_new
from ninjafix.version import __version__
from ninjafix.workflows.check_packages import check_installed

_VARIABLES = (
    *("CUDA_HOME", "CUDA_PATH", "TORCH_CUDA_ARCH_LIST", "TORCH_EXTENSIONS_DIR", "PYTORCH_NVCC"),
    *("CC", "CXX", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "NVCC_CCBIN", "MAX_JOBS"),
)


class Diagnosis(NamedTuple):
    facts: dict[str, list[str]]  # the lines to show, by label
    data: dict[str, object]  # the same facts for programs
    findings: list[Finding]
    packages: list[PackageReport]
    verdict: str


def doctor(machine: Machine, policy: Policy) -> Diagnosis:
    chosen = choose_toolchain(machine, policy)
    torch = machine.torch
    python = machine.python
    driver = machine.driver
    needs = chosen.requirements
    ninja = real_program("ninja") or environment_ninja(torch)
    newest_cuda = driver.cuda and f"{driver.version} (up to CUDA {format_version(driver.cuda)})"
    facts = {
        "system": [f"{platform.platform()}, ninjafix {__version__}"],
        "python": [f"{python.version}  {python.executable}"],
        "torch": _torch(torch) if torch else ["not installed"],
        "gpus": list(map(str, needs.gpus)) or [driver.problem or "none visible"],
        "driver": [(newest_cuda or "none").lstrip()],
        "toolkits": [_toolkit(each, needs) for each in machine.toolkits()] or ["none"],
        "compilers": [_compiler(each, chosen) for each in machine.compilers] or ["none"],
        "ninja": [f"{format_version(Ninja(ninja).version)}  {ninja}" if ninja else "none"],
        "variables": [f"{name}={os.environ[name]}" for name in _VARIABLES if name in os.environ],
        "cache": [_cache()],
    }
    for file in saved_files(python):
        facts["saved"] = [
            str(file),
            *(f"{n}={value}" for n, value in saved_variables(file).items()),
        ]
    findings = examine_machine(chosen)
    packages = check_installed(Environment(machine, policy))
    broken = ", ".join(report.name for report in packages if not report.ok)
    working = f"{plural(len(packages), 'package')} checked, none broken"
    facts["extensions"] = [f"broken: {broken}" if broken else working]
    verdict = _verdict(chosen, findings)
    if broken:
        verdict += f" These packages do not work: {broken}."
    return Diagnosis(facts, _data(chosen), findings, packages, verdict)


def _data(chosen: Toolchain) -> dict[str, object]:
    needs, toolkit, host, _ = chosen
    machine = needs.machine
    torch = needs.torch

    def version(numbers: Sequence[int] | None) -> str | None:
        return format_version(numbers) if numbers else None

    return {
        "python": {"path": machine.python.executable, "version": machine.python.version},
        "torch": torch
        and {"path": torch.directory, "version": torch.release, "cuda": version(torch.cuda)},
        "gpus": [
            {"name": g.name, "capability": format_capability(g.capability)} for g in needs.gpus
        ],
        "driver": {"version": machine.driver.version or None, "cuda": version(machine.driver.cuda)},
        "toolkits": [
            {"path": each.root, "version": version(each.version), "fits": not needs.why_unfit(each)}
            for each in machine.toolkits()
        ],
        "compilers": [
            {"path": c.path, "version": version(c.version), "fits": needs.host_fits(c, toolkit)}
            for c in machine.compilers
        ],
        "chosen": {"toolkit": toolkit and toolkit.root, "compiler": host and host.path},
    }


def _cache() -> str:
    megabytes = f"{result_cache.size() >> 20:,} of at most {result_cache.MAX_BYTES >> 20:,} MiB"
    return f"wheels and objects: {megabytes}  {result_cache.folder()}"


def _torch(torch: Torch) -> list[str]:
    abi = {True: ", C++11 ABI", False: ", pre-C++11 ABI", None: ""}[torch.cxx11_abi]
    cuda = f"CUDA {format_version(torch.cuda)}" if torch.cuda else "no CUDA"
    lines = [f"{torch.release}, {cuda}, needs C++{torch.min_std}{abi}"]
    if torch.targets:
        lines.append(f"has code for {format_targets(torch.targets)}")
    return lines


def _toolkit(toolkit: Toolkit, requirements: ToolchainRequirements) -> str:
    plain = toolkit.base_targets
    objection = requirements.why_unfit(toolkit)
    limits = [f"{plain[0]} to {plain[-1]}"] if plain else []
    limits += [f"C++{toolkit.max_std}"] if toolkit.max_std else []
    newest = toolkit.newest_host("msvc" if WINDOWS else "gcc")
    limits += [f"MSVC {newest / 100:.2f}" if WINDOWS else f"gcc {newest}"] if newest else []
    fit = f"unfit: {objection}" if objection else "fits"
    if limits:
        fit = f"({', '.join(limits)})  {fit}"
    return f"{toolkit}  {toolkit.root}  {fit}"


def _compiler(host: Compiler, chosen: Toolchain) -> str:
    why = (
        f"too new for {chosen.toolkit}"
        if too_new(host, chosen.toolkit)
        else "too old or incomplete"
    )
    fits = chosen.requirements.host_fits(host, chosen.toolkit)
    return f"{host}  {host.path}  {'fits' if fits else f'unfit: {why}'}"


def _verdict(chosen: Toolchain, findings: list[Finding]) -> str:
    needs, toolkit, host, _ = chosen
    blocking = [f.code for f in findings if f.blocks or f.code == "ninja-never-ran"]
    if blocking or needs.torch is None:
        return f"extensions cannot be built until you fix: {', '.join(blocking)}."
    if not needs.torch.cuda:
        return f"{needs.torch} can build C++ extensions with {host}, but no CUDA extensions."
    gpus = f" for {', '.join(map(str, needs.gpus))}" if needs.gpus else ""
    return f"{needs.torch}, {toolkit} and {host} fit together{gpus}."
