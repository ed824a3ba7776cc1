"""Which old APIs the CUDA headers of one source file still have, read from their versions."""

from __future__ import annotations

import re

from ninjafix.sources.compat.catalogue import CUDA_13_VERSIONS
from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import code_of


def has_removed(library: str, unit: Unit) -> bool:
    """Whether the library is from CUDA 13 or later. A project's own, older copy counts."""
    header, macro, first = CUDA_13_VERSIONS[library]
    path = unit.find(header)
    found = path and re.search(rf"#\s*define\s+{macro}\s+(\d+)", code_of(path))
    return bool(found and int(found[1]) >= first)
