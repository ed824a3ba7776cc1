"""The removed APIs that a header can restore, and the source changes for the others.

The tables are in catalogue.json: `check` and `explain` load them at each start, and TOML is slow.
Backups store the keys of SHIMS, INCLUDES and the tables of headers: never rename one.
"""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from ninjafix.model.standard_names import STANDARD_NAMES


class Shim(NamedTuple):
    """A compatibility header, included before the first line of a source file."""

    header: str
    change: str  # the edit that makes it unnecessary
    names: Sequence[str] = ()  # all that it defines
    loads_torch: bool = False  # if so, the source's own #defines come too late for torch or fp16
    library: str = "torch"  # which removed it
    # For `patch`: the "edits" that make it unnecessary, each a pattern and the new text for it,
    # or for its group `old`. They may need an "include". The header stays if one of `names`, or of
    # what it "replaces", is left.
    successor: Mapping[str, Any] = {}


DISPATCH = "dispatch-on-type"
GLOBAL_STATE = "THCState-global"
LAZY_INIT = "lazyInitCUDA"
GLOG = "CHECK_EQ"
FACTORIES = "type-first-factories"
BYTE_MASKS = "byte-masks"
SYS_MODULES = "sys-modules"
OWN_LERP = "own-lerp"
OWN_LERP_AND_STD = "own-lerp-and-std"
CUDA_SIGNATURES = "cuda-12-signatures"
INTEGER_DIVISION = "integer-division"
# These two are written for each source. The second is for an extension known to be that old.
CONTIGUOUS = "contiguous-results"
CONTIGUOUS_1_4 = "contiguous-results-1.4"

FACTORY_NAMES = "zeros|ones|empty|randn?|full|eye|randperm|arange"
TYPE_FIRST = (
    rf"(?:at|torch)::(?:{FACTORY_NAMES})\s*\(\s*"
    r"(?:(?:at::|torch::)?(?:CUDA|CPU)\s*\([\w:\s]+\)|\w+\.type\(\))\s*,"
)

_TABLES = json.loads(Path(__file__).with_name("catalogue.json").read_bytes())

SHIMS = {key: Shim(**fields) for key, fields in _TABLES["shims"].items()}

# For each library: the header with its version, the macro, and its value in CUDA 13.0.
CUDA_13_VERSIONS = _TABLES["cuda_13_versions"]

# Headers that CUDA 13 removed: the library, and what to include instead.
CUDA_HEADERS: dict[str, list[str]] = _TABLES["cuda_headers"]
# A replacement header only includes what the removed one did. The names that it declared come
# from SHIMS, one by one, so that they cannot clash with a file's own.
_TH_HEADERS = _TABLES["th_headers"]
REPLACEMENT_HEADERS = {
    **_TH_HEADERS,
    # torch used to put TH/ and THC/ themselves on the include path.
    **{header.split("/")[1]: includes for header, includes in _TH_HEADERS.items()},
    **_TABLES["moved_headers"],
    **{header: [instead] for header, (_, instead) in CUDA_HEADERS.items()},
}

# Shims that wrap a header which still exists: its name, and our file.
WRAPPERS = {
    OWN_LERP: ("math.h", "math_without_lerp.h"),
    OWN_LERP_AND_STD: ("cmath", "cmath_without_lerp.h"),
    INTEGER_DIVISION: ("ATen/ops/div_ops.h", "truncating_div_ops.h"),
}

# Headers that are no longer included indirectly, and a pattern for the names in each.
INCLUDES = {**STANDARD_NAMES, **_TABLES["includes"]}

# Patterns for the names that no header can restore, and the edit for each.
TH_CHANGES: dict[str, str] = _TABLES["th_changes"]  # removed with TH and THC
# These are used only after a compiler error: the source alone does not show whose a name is.
CUDA_CHANGES: dict[str, str] = _TABLES["cuda_changes"]  # removed by CUDA 13
OTHER_CHANGES: dict[str, str] = _TABLES["other_changes"]

# For reading logs: the names and headers above that are not recognisable as torch's.
OTHER_REMOVED_NAMES = "|".join(
    (
        *(name for s in SHIMS.values() if s.library != "torch" for name in s.names),
        *SHIMS[GLOG].names,
        *CUDA_CHANGES,
    )
)


def change_for(name: str, changes: dict[str, str]) -> str:
    """Return the edit for a name from one of the tables of changes, or ""."""
    return next((fix for names, fix in changes.items() if re.fullmatch(names, name)), "")


def header_declaring(name: str) -> str:
    """Return the one of INCLUDES that has a name, or ""."""
    return next((header for header, names in INCLUDES.items() if re.fullmatch(names, name)), "")
