"""Chooses the build of torch that fits a host's GPUs, driver and Python."""

from __future__ import annotations

import re
from typing import NamedTuple

from ninjafix.model.host import Host
from ninjafix.model.remedies import Manual, PipInstall, Remedy, RunAgain
from ninjafix.model.versions import format_version, parse_version
from ninjafix.packages.origin import TORCH_INDEX, torch_index
from ninjafix.system.cache import data_beside


class _Build(NamedTuple):
    """An entry of torch_builds.toml."""

    cuda: list[int]
    gpus: list[int]
    python: list[int]
    torch: list[list[int]]


_FIRST_FOR_ARM = [12, 6]


def lacks_cuda(host: Host) -> bool:
    """Whether no toolkit can help on it."""
    return host.has_amd_gpu or host.system == "macOS" or "+xpu" in host.torch


def install_torch(host: Host, why: str = "") -> Remedy:
    """Keep torch's version if a build of it fits, since the extensions were built for it."""

    def manual(text: str, *command: str) -> Manual:
        return Manual(f"{why} {text}".lstrip(), command)

    if host.system == "macOS":
        return RunAgain("There is no CUDA for macOS. Use the project's CPU or MPS mode.")
    if host.system == "Jetson":
        text = (
            "A Jetson needs NVIDIA's own build of torch for its JetPack, and none from PyPI or "
            "torch's index. This shows the release:"
        )
        return manual(text, "cat", "/etc/nv_tegra_release")
    if "+rocm" in host.torch or "+xpu" in host.torch:
        return RunAgain(
            f"torch {host.torch} is for a GPU that is not NVIDIA's, and this code needs CUDA. "
            "Look in the project's README for a build that supports your GPU."
        )
    if host.has_amd_gpu:
        text = "This GPU is AMD's, so CUDA is of no use. Install a ROCm build of torch"
        if host.windows:
            return RunAgain(f"{text}, if AMD has one for it on Windows.")
        text += f", with --index-url {TORCH_INDEX}/rocmX.Y. This shows your X.Y:"
        return manual(text, "cat", "/opt/rocm/.info/version")
    capabilities = [gpu.capability for gpu in host.gpus] or [75]
    builds = [
        build
        for build in (_Build(**entry) for entry in data_beside(__file__)["builds"])
        if build.gpus[0] <= min(capabilities) and max(capabilities) <= build.gpus[1]
        if not host.is_arm or build.cuda >= _FIRST_FOR_ARM
    ]
    if not builds:
        return manual(f"No published torch supports {_gpus(host)}: build it from source.")
    builds = [build for build in builds if not host.driver or build.cuda[0] <= host.driver[0]]
    if not builds:
        return manual("Update the driver: it is too old for every torch that supports this GPU.")
    oldest = format_version(min(build.python for build in builds))
    python = list(parse_version(host.python))
    builds = [build for build in builds if not python or python >= build.python]
    if not builds:
        return manual(
            f"A torch for this GPU needs Python {oldest} or newer: create such an environment."
        )
    return _install(host, builds, why)


def _install(host: Host, builds: list[_Build], why: str) -> PipInstall:
    version = list(parse_version(host.torch)[:2])
    same = [build for build in builds if build.torch[0] <= version <= build.torch[1]]
    cuda = (same or builds)[0].cuda
    requirement = _pinned(host) if same else "torch"
    text = f"{why} Install a torch built for CUDA {format_version(cuda)}".lstrip()
    if host.gpus:
        text += f", for {_gpus(host)}"
    elif cuda < [12, 8] and not host.driver:
        text += " (for an RTX 50 or newer, write cu130 in the address)"
    if host.torch and requirement == "torch":
        text += ". That is another version, so extensions must then be rebuilt"
    text += ". Add torchvision and torchaudio if you use them:"
    index = f"{TORCH_INDEX}/cu{cuda[0]}{cuda[1]}"
    return PipInstall(text, ("--upgrade", "--force-reinstall", requirement, "--index-url", index))


def reinstall_torch(host: Host) -> Remedy:
    """The same version, from the index that it came from."""
    if host.system == "Jetson":
        text = (
            "Keep NVIDIA's torch for a Jetson, and install the library that it lacks. The torch, "
            "and any container, must be for this release of JetPack:"
        )
        return Manual(text, ("cat", "/etc/nv_tegra_release"))
    if not host.torch:
        text = (
            "Reinstall the same torch with --force-reinstall, from the index that it came from. "
            "This shows its version:"
        )
        return Manual(text, (*host.installers.pip_command, "show", "torch"))
    index = torch_index(host.torch)
    pin = f"torch=={host.torch}"
    where = ("--index-url", index) if index else ()
    return PipInstall(
        "Reinstall the same torch, with its libraries.", ("--force-reinstall", pin, *where)
    )


def _pinned(host: Host) -> str:
    public = host.torch.partition("+")[0]
    return f"torch=={public}" if re.fullmatch(r"[\d.]+", public) else "torch"


def _gpus(host: Host) -> str:
    return ", ".join(map(str, host.gpus))
