"""What a source file shows of the torch that it was written for."""

from __future__ import annotations

from typing import Collection

from ninjafix.sources.compat.catalogue import TYPE_FIRST
from ninjafix.sources.compat.source_scan import SourceScan
from ninjafix.sources.includes import Unit

_GONE_IN_1_5 = rf"AT_CHECK\b|THCState_getCurrentStream\w*|{TYPE_FIRST}"
_OF_TH = r"AT_CHECK\b|THC[A-Zu]\w+|TH(?:Error|Assert|ArgCheck)\b"


def is_for_1_4(unit: Unit, macros: Collection[str] = ()) -> bool:
    """Whether it cannot have compiled with a later torch. `macros` come from its command."""
    scan = SourceScan(unit)
    return any(
        use.certain
        and use.text not in macros
        and not (use.text.isidentifier() and scan.defines(use.text))
        for use in scan.uses(_GONE_IN_1_5)
    )


def may_be_for_1_4(unit: Unit) -> bool:
    """Whether it uses names of that time. Some of them lasted until torch 1.10."""
    scan = SourceScan(unit)
    includes_th = any(include.header.startswith(("TH/", "THC")) for include in scan.includes)
    return includes_th or any(scan.uses(_OF_TH))
