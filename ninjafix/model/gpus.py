"""GPU model names and their compute capabilities."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from ninjafix.model.errors import PolicyError
from ninjafix.model.targets import format_capability, is_amd

# Matched in order against a name in lower case, without spaces and vendor words.
_MODELS = (
    (r"k80", 37),
    (r"k[24]0[cm]?", 35),
    (r"gtx750(ti)?|m10", 50),
    (r"gtx9[5-8]0(ti)?|m[46]0|m4|titanx", 52),
    (r"nano|tx1", 53),
    (r"g?p100", 60),
    (r"gtx?10[3-8]0(ti)?|titanxp|p40?|p[2456]000", 61),
    (r"tx2", 62),
    (r"g?v100s?|titanv|volta", 70),
    (r"xavier(nx)?", 72),
    (r"t4g?|(rtx)?20[678]0(ti|super|s)?|(gtx)?16[356]0(ti|super)?|titanrtx|turing", 75),
    (r"rtx[4568]000|t([4-6]00|550|[12]000|1200)", 75),
    (r"a[18]00|a30", 80),
    (r"(rtx)?30[5-9]0(ti)?|a(2|10g?|16|40)|(rtx)?a\d{3,4}", 86),
    (r"orin(nx|nano)?", 87),
    (r"(rtx)?40[5-9]0(ti|d)?(super)?|l(2|4|20|40s?)|rtx\d{4}ada|ada", 89),
    (r"h(100|200|800|20(3e)?)|gh200|hopper", 90),
    (r"g?b[12]00", 100),
    (r"g?b300", 103),
    (r"thor", 110),
    (r"(rtx)?50[5-9]0(ti|d)?|rtxpro\d{3,4}d?(blackwell)?", 120),
    (r"gb10|(dgx)?spark", 121),
)
_AMD_MODELS = (
    (r"mi[56]0|vii", "gfx906"),
    (r"mi100", "gfx908"),
    (r"mi2[0-5]0x?", "gfx90a"),
    (r"mi3(0[08]|25)[ax]?", "gfx942"),
    (r"mi35[05]x?", "gfx950"),
    (r"rx6(800|9[05]0)(xt)?|w6800|v620", "gfx1030"),
    (r"rx67[05]0(xt)?", "gfx1031"),
    (r"rx66[05]0(xt)?", "gfx1032"),
    (r"rx7900(xtx?|gre)?|w7[89]00", "gfx1100"),
    (r"rx7[78]00(xt)?|w7700|v710", "gfx1101"),
    (r"rx7600(xt)?", "gfx1102"),
    (r"rx9060(xt)?", "gfx1200"),
    (r"rx9070(xt|gre)?|r9700", "gfx1201"),
)
# Left out: models such as the H100, whose variants differ.
_MULTIPROCESSORS = {
    "t4": 40,
    "v100": 80,
    "p100": 56,
    "a100": 108,
    "a800": 108,
    "a30": 56,
    "a10": 72,
    "a40": 84,
    "l4": 58,
    "l40": 142,
    "l40s": 142,
    "h200": 132,
    "gh200": 132,
    "b200": 148,
    "rtx2080ti": 68,
    "rtx3090": 82,
    "rtxa6000": 84,
    "rtx6000ada": 142,
}
_DECORATION = re.compile(
    r"\b(nvidia|geforce|tesla|quadro|jetson|agx|laptop|gpu|generation|pcie|nvl|sxm\d?|hbm\d\w?"
    r"|server|workstation|edition|max-q|with|design|\d+ ?gb?)\b"
)


class Gpu(NamedTuple):
    capability: int
    name: str = ""

    def __str__(self) -> str:
        number = format_capability(self.capability)
        return f"{self.name} ({number})" if self.name else f"GPU {number}"


def _compact(name: str) -> str:
    return re.sub(r"[\s_-]", "", _DECORATION.sub("", name.lower().replace("_", " ")))


def multiprocessors_of(name: str) -> int | None:
    return _MULTIPROCESSORS.get(_compact(name))


def capability_of(name: str) -> int | None:
    compact = _compact(name)
    for pattern, capability in _MODELS:
        if re.fullmatch(pattern, compact):
            return capability
    number = re.fullmatch(r"(?:sm|compute)?([2-9]|1\d)\.?(\d)[af]?", compact)
    return int(number[1] + number[2]) if number else None


def amd_target_of(name: str) -> str | None:
    """Return `gfx90a` for that name itself, or for a model such as "AMD Instinct MI250X"."""
    if is_amd(name.lower()):
        return name.lower().partition(":")[0]
    compact = re.sub(r"\b(amd|instinct|radeon|pro|ai)\b|[\s_-]", "", name.lower())
    return next((target for pattern, target in _AMD_MODELS if re.fullmatch(pattern, compact)), None)


def normalise_gpus(text: str) -> tuple[str, ...]:
    """Return the name to store for each GPU in a list: for AMD's, that is its target."""
    items = [item.strip() for item in re.split(r"[;,]|\s+(?=(?i:gfx))", text)]
    amd, rest = filter(None, map(amd_target_of, items)), [i for i in items if not amd_target_of(i)]
    nvidia = parse_gpus(",".join(rest)) if any(rest) or rest == items else ()
    names = (gpu.name or format_capability(gpu.capability) for gpu in nvidia)
    return tuple(dict.fromkeys([*names, *amd]))


@lru_cache(maxsize=64)
def parse_gpus(text: str) -> tuple[Gpu, ...]:
    gpus: list[Gpu] = []
    for item in filter(None, map(str.strip, re.split(r"[;,]", text))):
        # Split at spaces only if the whole text is not a name such as "RTX 3090".
        for name in [item] if capability_of(item) else item.split():
            capability = capability_of(name)
            if capability is None:
                raise PolicyError(
                    f"{item!r} is not a GPU that ninjafix knows",
                    "Give its compute capability, such as 8.6. On that machine, this prints it:\n"
                    "  nvidia-smi --query-gpu=compute_cap --format=csv\n"
                    "For an AMD GPU give its target, such as gfx90a, which rocminfo prints.",
                )
            is_number = re.fullmatch(r"(?i)(sm|compute)?_?[\d.]{2,4}[af]?", name)
            gpus.append(Gpu(capability, "" if is_number else name))
    if not gpus:
        raise PolicyError("the list of GPUs is empty")
    return tuple(dict.fromkeys(gpus))
