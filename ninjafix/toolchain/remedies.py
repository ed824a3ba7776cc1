"""Remedies that install missing software without root. The failures share them."""

from __future__ import annotations

import platform
import re
from typing import Sequence

from ninjafix.machine.compilers import oldest_with_std
from ninjafix.machine.libraries import glibc_version, libstdcxx_gcc
from ninjafix.machine.machine import Machine
from ninjafix.machine.releases import Release, known_releases
from ninjafix.model.advice import render
from ninjafix.model.errors import NinjafixError
from ninjafix.model.host import Argv
from ninjafix.model.remedies import (
    CondaInstall,
    InstallToolchain,
    Manual,
    PipInstall,
    Raw,
    Remedy,
    Retry,
    SetVariable,
)
from ninjafix.model.versions import format_version
from ninjafix.system.cache import data_beside
from ninjafix.system.platform import WINDOWS
from ninjafix.toolchain.choose import ToolchainRequirements
from ninjafix.toolchain.libraries import Library
from ninjafix.toolchain.torch_builds import install_torch


def _download(machine: Machine, remedy: InstallToolchain, *options: str, text: str = "") -> Remedy:
    """Without consent, say how to give it. `options` are for `toolchain install`."""
    if machine.invocation.download:
        return remedy
    text = f"{text} ninjafix can download {remedy.what}, without root:".lstrip()
    if options and not machine.invocation.arguments:
        return Manual(text, ("ninjafix", "toolchain", "install", *options))
    return Retry(text, download=True)


def _from_conda(what: str, *choices: tuple[str, Argv]) -> InstallToolchain:
    return InstallToolchain(f"Download {what}.", what, choices)


def toolkit(needs: ToolchainRequirements, newer_than: tuple[int, ...] = ()) -> Remedy:
    cuda = needs.torch.cuda if needs.torch else None
    versions = _toolkit_versions(needs, cuda, newer_than)
    if not (versions or cuda):
        return Manual("No CUDA release fits. Request fewer targets, or an older standard.")
    if not versions:
        return install_torch(needs.machine.host(needs.torch, needs.gpus), "No CUDA release fits.")
    number = format_version(versions[0])
    if versions[0] >= (12,):
        remedy = cuda_download([version for version in versions if version >= (12,)])
        return _download(needs.machine, remedy, "--cuda", number, text="No installed toolkit fits.")
    text = (
        f"No installed toolkit fits, and conda-forge has none this old. Install CUDA {number}"
        " from NVIDIA, then run this again:"
    )
    if WINDOWS:
        return Manual(f"{text} developer.nvidia.com/cuda-toolkit-archive")
    if versions[0] >= (11, 4):
        packages = ("cuda-nvcc", "cuda-cudart-dev", "cuda-libraries-dev")
        prefix = Raw(f"~/.local/cuda-{number}")
        return CondaInstall(text, packages, prefix, True, f"nvidia/label/cuda-{number}.0")
    installer = f"cuda_{number}*.run --silent --toolkit --toolkitpath=$HOME/.local/cuda-{number}"
    source = "  # from developer.nvidia.com/cuda-toolkit-archive"
    return Manual(text, ("sh", Raw(installer + source)))


def windows_toolkit(version: str) -> Remedy:
    text = (
        f"Install the CUDA Toolkit {version or 'of the version that torch was built with'}"
        " from developer.nvidia.com/cuda-toolkit-archive, then open a new prompt."
    )
    if version:
        home = f"C:\\Program Files\\NVIDIA GPU Computing Toolkit\\CUDA\\v{version}"
        return SetVariable(text, "CUDA_HOME", home)
    text += " CUDA_HOME must be the one folder that has bin\\nvcc.exe. The version:"
    return Manual(text, ("python", "-c", "import torch; print(torch.version.cuda)"))


def cuda_download(versions: Sequence[tuple[int, ...]]) -> InstallToolchain:
    """nvcc, the runtime, Thrust and CUB. Other libraries come from torch's wheels, or later."""
    numbers = list(map(format_version, versions))
    driver_stub = () if WINDOWS else (f"cuda-driver-dev_{_conda_platform()}",)
    parts = ("cuda-nvcc-impl", *driver_stub, "cuda-profiler-api")
    choices = [(f"cuda-{n}", (*parts, f"cuda-version={n}")) for n in numbers]
    return _from_conda(f"CUDA {numbers[0]}", *choices)


def _toolkit_versions(
    needs: ToolchainRequirements, cuda: tuple[int, ...] | None, newer_than: tuple[int, ...]
) -> list[tuple[int, ...]]:
    """Return the releases that meet the requirements, with the best first. `cuda` is torch's."""
    capabilities = [gpu.capability for gpu in needs.gpus]
    driver = needs.machine.driver.cuda

    def fits(release: Release) -> bool:
        oldest = min(int(name) for name in release.targets if name.isdigit())
        return (
            (not cuda or release.first[0] == cuda[0])
            and release.max_std >= needs.min_std
            and release.targets >= {target.name for target in needs.targets}
            and all(capability >= oldest for capability in capabilities)
        )

    def rank(version: tuple[int, ...]) -> tuple[object, ...]:
        nearest = (
            (version < cuda, abs(version[1] - cuda[1])) if cuda else (-version[0], -version[1])
        )
        return version != cuda, bool(driver and version > driver), nearest

    if cuda and cuda > known_releases()[-1].last:
        return [cuda]
    releases = list(filter(fits, known_releases()))
    releases = [r for r in releases if r.targets >= set(map(str, capabilities))] or releases
    versions: list[tuple[int, ...]] = [
        (r.first[0], m) for r in releases for m in range(r.first[1], r.last[1] + 1)
    ]
    return sorted((version for version in versions if version > newer_than), key=rank)


def compiler(needs: ToolchainRequirements, newest: int | None, oldest: int = 0) -> Remedy:
    """`newest` and `oldest` are major versions of gcc.

    If possible it is no newer than the libstdc++ that Python loads, which its binaries will use.
    """
    if WINDOWS:
        return msvc()
    oldest = max(
        oldest, oldest_with_std("gcc", needs.std), needs.torch.min_gcc if needs.torch else 0, 9
    )
    major = min(newest or oldest, max(oldest, min(libstdcxx_gcc(needs.machine.python), 12)))
    return _download(
        needs.machine, gcc_download(major), "--gcc", str(major), text="No installed compiler fits."
    )


def msvc() -> Manual:
    """Its licence does not allow us to download it. CUDA 11 to 13 all accept toolset 14.29."""
    parts = ("Workload.VCTools", "ComponentGroup.VC.Tools.142.x86.x64")
    added = " ".join(f"--add Microsoft.VisualStudio.{part}" for part in parts)
    winget = ("winget", "install", "--force", "--id", "Microsoft.VisualStudio.2022.BuildTools")
    text = (
        "Install Visual Studio Build Tools, with a toolset for older CUDA too. That needs an "
        "administrator. Then run this again:"
    )
    return Manual(text, (*winget, "--override", f"--passive --wait --includeRecommended {added}"))


def gcc_download(major: int) -> InstallToolchain:
    """Its sysroot is a glibc no newer than this system's, so that what it builds loads here."""
    if WINDOWS:
        raise NinjafixError("torch needs MSVC on Windows, not g++", str(render(msvc())))
    glibc = format_version(min(glibc_version() or (2, 28), (2, 28)))
    packages = (f"gxx_impl_{_conda_platform()}={major}", f"sysroot_{_conda_platform()}<={glibc}")
    return _from_conda(f"g++ {major}", (f"gcc-{major}", packages))


def library(machine: Machine, wanted: Library) -> Remedy:
    folder = "lib-" + re.split(r"[^\w-]", wanted.conda)[0]
    return _download(
        machine, _from_conda(wanted.name, (folder, (wanted.conda,))), text=_by_hand(wanted)
    )


def library_anywhere(wanted: Library) -> Remedy:
    """For a machine that cannot be looked at."""
    return Retry(
        f"{_by_hand(wanted)} ninjafix can download {wanted.name}, without root:", download=True
    )


def _by_hand(wanted: Library) -> str:
    return (
        "If the project has it as a git submodule, fetch that. With root, install "
        f"{wanted.apt} (Debian, Ubuntu) or {wanted.dnf} (Red Hat). Or"
    )


def cuda_part(machine: Machine, name: str, cuda: tuple[int, ...] | None) -> Remedy:
    """Install the part of CUDA that has a header or library, such as `cusparse.h` or `curand`."""
    wheel, conda = next(
        (names for start, names in data_beside(__file__).items() if name.startswith(start)),
        ("", ""),
    )
    if name == "cuda":  # the driver's stub, which no wheel has
        wheel = ""
        conda = f"cuda-driver-dev_{_conda_platform()}"
    if conda and cuda and cuda >= (12,):
        number = format_version(cuda)
        choice = (f"part-{number}-{conda}", (conda, f"cuda-version={number}"))
        return _download(machine, _from_conda(f"{conda} for CUDA {number}", choice))
    if wheel and cuda and cuda >= (11,):
        return PipInstall("Install it, then run this again:", (f"nvidia-{wheel}-cu11",))
    return Manual("Install the whole CUDA toolkit, or name the right one with --nvcc.")


def python_headers(machine: Machine, version: str) -> Remedy:
    choice = (f"python-{version}", (f"python={version}",))
    remedy = _from_conda(f"the headers of Python {version}", choice)
    return _download(machine, remedy, text=python_headers_by_hand(version, WINDOWS))


def python_headers_by_hand(version: str, windows: bool) -> str:
    if windows:
        return "An embedded or portable Python has no headers or import library."
    return f"With root: sudo apt install python{version}-dev (python{version}-devel on Red Hat). Or"


def _conda_platform() -> str:
    return "linux-aarch64" if platform.machine() in ("aarch64", "arm64") else "linux-64"
