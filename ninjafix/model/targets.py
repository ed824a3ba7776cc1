"""GPU targets: how people write them, and which GPUs run them.

A capability is written as nvcc does: 86 is compute capability 8.6.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Iterable, NamedTuple

from ninjafix.model.errors import PolicyError

NATIVE = "native"
CHOSEN_TARGETS = "NINJAFIX_TARGETS"  # a variable: the targets that `run` told torch to build

_FAMILIES = {
    "kepler": "3.5", "maxwell": "5.0 5.2", "pascal": "6.0 6.1", "volta": "7.0", "turing": "7.5",
    "ampere": "8.0 8.6", "ada": "8.9", "hopper": "9.0", "blackwell": "10.0 12.0",
    "rubin": "10.7", "kepler+tesla": "3.7", "maxwell+tegra": "5.3", "volta+tegra": "7.2",
    "ampere+tegra": "8.7", "blackwell+tegra": "11.0",
}  # fmt: skip
_CODE = re.compile(r"(sm|compute|lto)_(\d{2,3})([af]?)")
_TYPED = re.compile(r"(?:(sm|compute)_?)?(?:([1-9]\d?)\.(\d)|([1-9]\d{1,2}))([af]?)(\+ptx)?")
_AMD = re.compile(r"gfx[0-9a-f]{3,4}(-generic)?(:[a-z]+[+-])*|gfx\d+(-\d)?-generic")
_AMD_FAMILIES = {
    "gfx9-generic": "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c",
    "gfx9-4-generic": "gfx942 gfx950",
    "gfx10-1-generic": "gfx1010 gfx1011 gfx1012 gfx1013",
    "gfx10-3-generic": "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036",
    "gfx11-generic": "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153",
    "gfx12-generic": "gfx1200 gfx1201",
}
# NVIDIA does not guarantee that machine code runs across Jetson boards and other GPUs.
_JETSON = {32, 53, 62, 72, 87, 101, 110}


class Target(NamedTuple):
    capability: int
    suffix: str = ""  # "a": only that GPU; "f": GPUs of the same major version
    kind: str = "sm"  # "sm": machine code; "compute": PTX; "lto": for link-time optimisation

    @classmethod
    @lru_cache(maxsize=256)
    def from_code(cls, code: str) -> Target | None:
        match = _CODE.fullmatch(code)
        return cls(int(match[2]), match[3], match[1]) if match else None

    def __str__(self) -> str:
        return f"{self.kind}_{self.name}"

    @property
    def name(self) -> str:
        return f"{self.capability}{self.suffix}"

    @property
    def is_ptx(self) -> bool:
        return self.kind == "compute"

    @property
    def ptx(self) -> Target:
        return self._replace(kind="compute")

    @property
    def gencode(self) -> str:
        return self.gencode_from(self.ptx)

    def gencode_from(self, virtual: Target) -> str:
        return f"-gencode=arch={virtual},code={self}"

    def runs_on(self, capability: int) -> bool:
        if capability == self.capability:
            return True
        if capability < self.capability or self.suffix == "a":
            return False
        if self.is_ptx and not self.suffix:
            return True
        return capability // 10 == self.capability // 10 and not (
            _JETSON & {capability, self.capability}
        )


def sorted_targets(targets: Iterable[Target]) -> tuple[Target, ...]:
    return tuple(sorted(set(targets), key=lambda t: (t.capability, t.suffix, t.is_ptx)))


def picked_by_driver(targets: Iterable[Target], capability: int) -> Target | None:
    """Return the target whose code a GPU runs: the newest machine code, or else the newest PTX."""
    usable = (t for t in targets if t.kind != "lto" and t.runs_on(capability))
    return max(usable, key=lambda t: (not t.is_ptx, t.capability, t.suffix == "a", t), default=None)


def files_without_code(
    files: Iterable[tuple[Target, ...]],
    capability: int,
    cuda: tuple[int, ...] | None,
    ptx_loads: bool,
) -> list[tuple[Target, ...]]:
    """Given the targets of each file, return those of the files that cannot run on a GPU.

    If some files can run on it, files built only for newer or specific GPUs are left out: the
    program does not call them on this GPU.
    """
    files = list(filter(None, files))

    def lacked_by(acts_as: int) -> list[tuple[Target, ...]]:
        lacking = [
            targets
            for targets in files
            if not any(t.runs_on(acts_as) and (ptx_loads or not t.is_ptx) for t in targets)
        ]
        if len(lacking) == len(files):
            return lacking
        return [
            file for file in lacking if any(t.capability <= acts_as and not t.suffix for t in file)
        ]

    return min(map(lacked_by, runs_code_for(capability, cuda)), key=len)


def format_targets(targets: Iterable[object]) -> str:
    return " ".join(map(str, targets))


def format_capability(capability: int) -> str:
    return f"{capability // 10}.{capability % 10}"


def is_amd(name: str) -> bool:
    return bool(_AMD.fullmatch(name))


def amd_runs(targets: Iterable[str], gpu: str) -> bool:
    """Whether an AMD GPU runs code for one of the targets. A generic one covers its family."""
    names = {target.partition(":")[0] for target in targets}
    return gpu in names or any(gpu in _AMD_FAMILIES.get(name, "").split() for name in names)


def parse_arch(text: str) -> tuple[str, ...]:
    """Parse a list of targets into names like `sm_75`, `compute_75`, `gfx90a` and `native`."""
    names: list[str] = []
    for typed in re.split(r"[;,\s]+", re.sub(r"\s*\+\s*(?=[A-Za-z])", "+", text).strip()):
        word = typed.lower()
        family, ptx, _ = word.partition("+ptx")
        match = _TYPED.fullmatch(word)
        if family in _FAMILIES:
            names += parse_arch(_FAMILIES[family] + ptx)
        elif match and (capability := int(match[4] or match[2] + match[3])) >= 20:
            target = Target(capability, match[5], match[1] or "sm")
            names += [str(target), str(target.ptx)] if match[6] else [str(target)]
        elif word == NATIVE or is_amd(word):
            names.append(word)
        elif word:
            raise PolicyError(
                f"{typed!r} is not a GPU target",
                "Write targets like 7.5, 75, sm_75, 9.0a, 8.6+PTX, Ampere, native or gfx90a.",
            )
    if not names:
        raise PolicyError("the list of GPU targets is empty")
    return tuple(dict.fromkeys(names))


def cuda_targets(names: Iterable[str]) -> tuple[Target, ...]:
    return sorted_targets(target for target in map(Target.from_code, names) if target)


def with_ptx(targets: tuple[Target, ...]) -> tuple[Target, ...]:
    """Add PTX for the highest target without a suffix, so that newer GPUs can run the result."""
    plain = [target for target in targets if not target.suffix]
    return sorted_targets([*targets, max(plain).ptx]) if plain else targets


def runs_code_for(capability: int, cuda: tuple[int, ...] | None) -> tuple[int, ...]:
    """Return the capabilities that a GPU acts as. From CUDA 13.2, Orin also runs desktop code."""
    return (87, 86) if capability == 87 and cuda and cuda >= (13, 2) else (capability,)


def names_gpu_target(name: str) -> bool:
    """Whether a binary's name, like `_C_sm90` or `_C_cutlass_90a`, says that it is for one GPU."""
    return bool(re.search(r"sm_?\d\d|_\d{2,3}[af](?![a-z])", name.partition(".")[0]))
