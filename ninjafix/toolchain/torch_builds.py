"""Chooses the build of torch that fits a host's GPUs, driver and Python."""

from __future__ import annotations

import re
from typing import NamedTuple

from ninjafix.model.host import Host
from ninjafix.model.remedies import Manual, PipInstall, Remedy, RunAgain
from ninjafix.model.versions import format_version, parse_version
from ninjafix.packages.origin import TORCH_INDEX, torch_index


class _Build(NamedTuple):
    cuda: tuple[int, int]
    oldest_gpu: int
    newest_gpu: int
    oldest_python: int  # its minor version
    first_torch: tuple[int, int]
    last_torch: tuple[int, int]


# The builds on torch's own index, from its release notes. The most widely usable come first.
_BUILDS = (
    _Build((12, 6), 50, 90, 9, (2, 6), (2, 14)),
    _Build((13, 0), 75, 129, 10, (2, 9), (9, 0)),
    _Build((12, 8), 75, 120, 9, (2, 7), (2, 11)),
    _Build((12, 4), 50, 90, 8, (2, 4), (2, 6)),
    _Build((12, 1), 50, 90, 8, (2, 1), (2, 5)),
    _Build((11, 8), 50, 90, 8, (2, 0), (2, 7)),
    _Build((11, 7), 50, 89, 7, (1, 13), (2, 0)),
    _Build((11, 3), 50, 89, 6, (1, 10), (1, 12)),
)
_FIRST_FOR_ARM = (12, 6)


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
        text = "A Jetson needs NVIDIA's own build of torch for its JetPack, and none from PyPI or "
        return manual(
            f"{text}torch's index. This shows the release:", "cat", "/etc/nv_tegra_release"
        )
    if "+rocm" in host.torch or "+xpu" in host.torch:
        text = f"torch {host.torch} is for a GPU that is not NVIDIA's, and this code needs CUDA. "
        return RunAgain(f"{text}Look in the project's README for a build that supports your GPU.")
    if host.has_amd_gpu:
        text = "This GPU is AMD's, so CUDA is of no use. Install a ROCm build of torch"
        if host.windows:
            return RunAgain(f"{text}, if AMD has one for it on Windows.")
        text += f", with --index-url {TORCH_INDEX}/rocmX.Y. This shows your X.Y:"
        return manual(text, "cat", "/opt/rocm/.info/version")
    capabilities = [gpu.capability for gpu in host.gpus] or [75]
    builds = [
        build
        for build in _BUILDS
        if build.oldest_gpu <= min(capabilities) and max(capabilities) <= build.newest_gpu
        if not host.is_arm or build.cuda >= _FIRST_FOR_ARM
    ]
    if not builds:
        return manual(f"No published torch supports {_gpus(host)}: build it from source.")
    builds = [build for build in builds if not host.driver or build.cuda[0] <= host.driver[0]]
    if not builds:
        return manual("Update the driver: it is too old for every torch that supports this GPU.")
    oldest = min(build.oldest_python for build in builds)
    python = parse_version(host.python) or (3, 99)
    builds = [build for build in builds if python >= (3, build.oldest_python)]
    if not builds:
        return manual(
            f"A torch for this GPU needs Python 3.{oldest} or newer: create such an environment."
        )
    return _install(host, builds, why)


def _install(host: Host, builds: list[_Build], why: str) -> PipInstall:
    version = parse_version(host.torch)[:2]
    same = [build for build in builds if build.first_torch <= version <= build.last_torch]
    cuda = (same or builds)[0].cuda
    requirement = _pinned(host) if same else "torch"
    text = f"{why} Install a torch built for CUDA {format_version(cuda)}".lstrip()
    if host.gpus:
        text += f", for {_gpus(host)}"
    elif cuda < (12, 8) and not host.driver:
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
        )
        text += "and any container, must be for this release of JetPack:"
        return Manual(text, ("cat", "/etc/nv_tegra_release"))
    if not host.torch:
        text = "Reinstall the same torch with --force-reinstall, from the index that it came from. "
        return Manual(
            f"{text}This shows its version:", (*host.installers.pip_command, "show", "torch")
        )
    index = torch_index(host.torch)
    pin = f"torch=={host.torch}"
    arguments = (
        ("--force-reinstall", pin, "--index-url", index) if index else ("--force-reinstall", pin)
    )
    return PipInstall("Reinstall the same torch, with its libraries.", arguments)


def _pinned(host: Host) -> str:
    public = host.torch.partition("+")[0]
    return f"torch=={public}" if re.fullmatch(r"[\d.]+", public) else "torch"


def _gpus(host: Host) -> str:
    return ", ".join(map(str, host.gpus))
