"""What a wheel was built for, as publishers write that into its version."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ninjafix.machine.torch import Torch
from ninjafix.model.versions import parse_version, torch_named_in

_CUDA = re.compile(r"(?<![g-z])cu(?:da)?[._]?(?:(\d\d?)[._](\d)(?!\d)|(1\d|9)(\d)?(?!\d))")
_PATCH = re.compile(r"(?:torch|pt)[._]?\d[._]\d\d?[._](\d)(?!\d)")
_ABI = re.compile(r"cxx11abi(true|false)")
_CONTAINER = re.compile(r"torch(\d\d\.\d\d)(?!\d)")  # NVIDIA's images have a torch of their own
_KIND = re.compile(r"rocm|xpu|cpu")


class Variant(NamedTuple):
    """A part that the label does not name is empty."""

    torch: tuple[int, ...] = ()
    or_newer: bool = False
    cuda: tuple[int, ...] = ()  # perhaps only a major version
    other_device: str = ""  # cpu, rocm or xpu
    cxx11_abi: bool | None = None
    container: str = ""


def variant_of(label: str) -> Variant:
    """`label` is a local version, such as `cu12torch2.8cxx11abiTRUE` or `pt28cu128`."""
    label = label.lower()
    container = _CONTAINER.search(label)
    cudas = [tuple(map(int, filter(None, parts))) for parts in _CUDA.findall(label)]
    patch = _PATCH.search(label)
    abi = _ABI.search(label)
    kind = _KIND.search(label)
    torch = () if container else torch_named_in(label)
    return Variant(
        torch=(*torch, int(patch[1])) if torch and patch else torch,
        or_newer="andhigher" in label,
        cuda=max(cudas, key=len, default=()),
        other_device=kind[0] if kind else "",
        cxx11_abi=abi[1] == "true" if abi else None,
        container=container[1] if container else "",
    )


def distance(variant: Variant, torch: Torch, is_stable: bool) -> tuple[int, ...] | None:
    """Return None if it cannot fit this torch. Otherwise the least is the best.

    A package that `is_stable` uses torch's stable ABI, and so runs on later releases too.
    """
    if not (_fits_device(variant, torch) and _fits_torch(variant, torch, is_stable)):
        return None
    is_named = bool(variant.torch or variant.container)
    older = torch.version[1] - variant.torch[1] if variant.torch else 0
    is_other_patch = variant.torch[2:] not in ((), torch.version[2:3])
    minors = variant.cuda[1] - torch.cuda[1] if variant.cuda[1:] and torch.cuda else 0
    # Code from a newer toolkit may need a newer driver.
    return not is_named, older, minors > 0, abs(minors), is_other_patch, -len(variant.cuda)


def _fits_device(variant: Variant, torch: Torch) -> bool:
    if torch.cuda:
        return not variant.other_device and variant.cuda[:1] in ((), torch.cuda[:1])
    own = _KIND.search(torch.release)
    kind = "rocm" if torch.hip else own[0] if own else "cpu"
    return not variant.cuda and variant.other_device in ("", kind)


def _fits_torch(variant: Variant, torch: Torch, is_stable: bool) -> bool:
    if None not in (variant.cxx11_abi, torch.cxx11_abi) and variant.cxx11_abi != torch.cxx11_abi:
        return False
    if variant.container:
        image = os.environ.get("NVIDIA_PYTORCH_VERSION", "")
        return ".nv" in torch.release and parse_version(image) == parse_version(variant.container)
    if not variant.torch:
        return True
    if variant.or_newer or is_stable:
        return variant.torch[0] == torch.version[0] and variant.torch[:2] <= torch.version[:2]
    return variant.torch[:2] == torch.version[:2] and not torch.is_nightly
