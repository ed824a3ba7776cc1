"""Parsing the many ways to name GPU targets for nvcc."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple

from ninjafix.command.call import Call, Option
from ninjafix.model.targets import Target, sorted_targets

_NAME = re.compile(r"(?:sm|compute|lto)_\d+[af]?")
_NO_NUMBER = re.compile(r"(?:sm|compute)_(?:,|$)")  # a script asked nvidia-smi, and got no answer


class TargetFlag(NamedTuple):
    """The options that together ask for some targets."""

    options: tuple[Option, ...]
    targets: tuple[Target, ...]
    virtual: tuple[Target, ...] = ()  # the `arch=` part, which nvcc must also support
    keyword: str = ""  # native, all or all-major
    broken: bool = False  # typed with a space or without its number, which nvcc refuses


def target_flags(call: Call) -> list[TargetFlag]:
    found = []
    values = call.command.values
    for option in call.options("gencode"):
        value = option.value
        last = option.last
        while last + 1 < call.end and _continues(value, values[last + 1]):
            last += 1
            value += values[last] if value.endswith(",") else f",{values[last]}"
        whole = Option(option.name, value, option.first, last)
        broken = last > option.last or bool(_NO_NUMBER.search(value))
        found.append(TargetFlag((whole,), *_read_gencode(value), broken=broken))
    arch = call.options("arch")
    code = call.options("code")
    if arch or code:
        named = arch[-1].value if arch else ""
        virtual = tuple(target.ptx for target in _targets(named))
        targets = _targets(" ".join(o.value for o in code)) or sorted_targets(
            _targets(named) + virtual
        )
        keyword = "" if virtual else named
        broken = bool(_NO_NUMBER.search(named))
        found.append(TargetFlag((*arch, *code), targets, virtual, keyword, broken))
    return found


def targets_of(call: Call) -> tuple[Target, ...]:
    return sorted_targets(target for flag in target_flags(call) for target in flag.targets)


def virtual_targets(call: Call) -> dict[Target, Target]:
    """Return each target with the virtual target that it is compiled from."""
    return {
        target: flag.virtual[0] if flag.virtual else target.ptx
        for flag in target_flags(call)
        for target in flag.targets
    }


def _continues(value: str, word: str) -> bool:
    return word.lstrip(",").startswith(("code=", "arch=")) or (
        value.endswith(",") and bool(_NAME.match(word))
    )


@lru_cache(maxsize=1024)
def _read_gencode(value: str) -> tuple[tuple[Target, ...], tuple[Target, ...]]:
    arch = re.search(r"arch=[^,]*", value)
    virtual = arch[0] if arch else ""
    return _targets(value.replace(virtual, "", 1)), _targets(virtual)


def _targets(text: str) -> tuple[Target, ...]:
    return tuple(filter(None, map(Target.from_code, _NAME.findall(text))))
