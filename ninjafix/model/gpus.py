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
    (r"(gtx)?750(ti)?|m10", 50),
    (r"(gtx)?9[5-8]0(ti)?|m[46]0|m4|titanx", 52),
    (r"nano|tx1", 53),
    (r"g?p100", 60),
    (r"(gtx?)?10[3-8]0(ti)?|titanxp|p40?|p[2456]000", 61),
    (r"tx2", 62),
    (r"g?v100s?|titanv|volta", 70),
    (r"xavier(nx)?", 72),
    (r"t4g?|(rtx)?20[678]0(ti|super|s)?|(gtx)?16[356]0(ti|super)?|titanrtx|turing", 75),
    (r"rtx[4568]000|t([4-6]00|550|[12]000|1200)", 75),
    (r"a[18]00|a30", 80),
    (r"(rtx)?30[5-9]0(ti)?|a(2|10g?|16|40)|(rtx)?a(\d00|\d[05]00)", 86),
    (r"orin(nx|nano)?(super)?", 87),
    (r"(rtx)?40[5-9]0(ti|d)?(super|s)?|l(2|4|20|40s?)|((rtx)?\d{3,4})?ada", 89),
    (r"h(100|200|800|20(3e)?)(nvl)?|gh200|hopper", 90),
    (r"g?b[12]00", 100),
    (r"g?b300", 103),
    (r"thor", 110),
    (r"(rtx)?(50[5-9]0(ti|d)?|(pro\d{3,4}d?|\d{3,4}pro)(blackwell)?)", 120),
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
    (r"(rx)?7900(xtx?|gre)|rx7900|w7[89]00", "gfx1100"),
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
    r"\b(nvidia|geforce|tesla|quadro|jetson|agx|laptop|mobile|gpu|generation|pcie|nvl|sxm\d?|hbm\d\w?"
    r"|sff|server|workstation|edition|max-q|with|design|\d+ ?gb?)\b"
)
# How many there are: "2xA100", "A100 x 2", "8 H100", and Slurm's "gpu:a100:4". Not "TX2".
_COUNT = re.compile(
    r"(?i)^(gres[/:=])?gpu:|:\d+$|(?<!\S)\d\d? ?[x×*] ?|^\d (?=[a-z])|(?<![a-z])[x×*] ?\d\d?(?!\S)"
)
# Gigabytes with no unit. After most models, 80 is a second GPU.
_MEMORY = re.compile(
    r"(?i)(?:[ _-](?:[2468]|1[0126]|2[04]|32|4[08]|64|9[46]|141|180|192)"
    r"|(?:(?<=[ah][18]00)|(?<=sxm)|(?<=sxm\d)|(?<=pcie))[ _-]80)(?!\S)"
)
_AFTER_MODEL = re.compile(r"(?i) (?=[rg]tx|nvidia|tesla)")
_NUMBER = re.compile(r"(sm|compute)?([2-9]|1\d)\.?(\d)[af]?")
CAPABILITIES = {
    20, 21, 30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 88, 89, 90,
    100, 101, 103, 107, 110, 120, 121,
}  # fmt: skip
_AFTER_CUDA_VERSIONS = 140  # a lower number that is no capability is probably a CUDA version
_HOW_TO_NAME = (
    "Give its model, or its compute capability, such as 8.6. On that machine, this prints it:\n"
    "  nvidia-smi --query-gpu=compute_cap --format=csv\n"
    "For an AMD GPU give its target, such as gfx90a, which rocminfo prints."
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
    number = _NUMBER.fullmatch(compact)
    return int(number[2] + number[3]) if number else None


def amd_target_of(name: str) -> str | None:
    """Return `gfx90a` for that name itself, or for a model such as "AMD Instinct MI250X"."""
    if is_amd(name.lower()):
        return name.lower().partition(":")[0]
    compact = re.sub(r"\b(amd|instinct|radeon|pro|ai)\b|[\s_-]", "", name.lower())
    return next((target for pattern, target in _AMD_MODELS if re.fullmatch(pattern, compact)), None)


def normalise_gpus(text: str) -> tuple[str, ...]:
    """Return the name to store for each GPU in a typed list: for AMD's, that is its target."""
    items = [_COUNT.sub("", item.strip()).strip() for item in re.split("[;,]", text)]
    names = [_stored_name(name) for item in items for name in _names_in(item)]
    if not names:
        raise PolicyError("the list of GPUs is empty")
    return tuple(sorted(dict.fromkeys(names), key=is_amd))


def _names_in(item: str) -> list[str]:
    """Split at spaces only if the whole is not a name such as "RTX 3090" or "A100 40"."""
    short = _MEMORY.sub("", item).replace("+PTX", "")
    # Without its space, "A100 8" would be another model, the A1008.
    for names in ([short], [item], short.split(), _AFTER_MODEL.split(short)):
        if all(capability_of(name) or amd_target_of(name) for name in names):
            return names
    raise PolicyError(f"{item!r} is not a GPU that ninjafix knows", _HOW_TO_NAME)


def _stored_name(name: str) -> str:
    number = _NUMBER.fullmatch(_compact(name))
    if not number:
        return amd_target_of(name) or name
    capability = int(number[2] + number[3])
    if capability in CAPABILITIES or capability >= _AFTER_CUDA_VERSIONS:
        return format_capability(capability)
    if number[1] and capability > max(CAPABILITIES):
        return f"sm_{capability}"
    raise PolicyError(
        f"no GPU has compute capability {format_capability(capability)}",
        f"Name the GPU, not a CUDA version. {_HOW_TO_NAME}",
    )


@lru_cache(maxsize=64)
def parse_gpus(text: str) -> tuple[Gpu, ...]:
    """Parse stored names. Any number will do: it may be from a driver, or from an old backup."""
    gpus = []
    for name in text.split(","):
        capability = capability_of(name)
        if capability is None:
            raise PolicyError(f"{name!r} is not a GPU that ninjafix knows", _HOW_TO_NAME)
        gpus.append(Gpu(capability, "" if _NUMBER.fullmatch(_compact(name)) else name))
    return tuple(dict.fromkeys(gpus))
