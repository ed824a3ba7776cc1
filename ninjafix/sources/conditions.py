"""Places where a project's code depends on the GPU target."""

import re
from typing import Iterator

from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import code_of, quote_line

_TARGET_FEATURE = (
    r"__CUDA_ARCH_(?:FEAT_SM|SPECIFIC__|FAMILY_SPECIFIC__|HAS_FEATURE__)|NV_HAS_FEATURE_SM"
)
# A test that only stops the compile changes no declaration.
_ONLY_AN_ERROR = re.compile(r".*static_assert|.*\n\s*#\s*error.*\n\s*#\s*endif")


def feature_test(unit: Unit) -> str:
    """Return a line that compiles code only for a target such as sm_90a, or ""."""
    return next(_lines(unit, _TARGET_FEATURE), "")


def target_test(unit: Unit, capability: int) -> str:
    """Return a line that tests `__CUDA_ARCH__ ==` this capability, or ""."""
    arch, number = r"__CUDA_ARCH__", rf"\b{capability}0L?\b"
    return next(_lines(unit, rf"{arch}[\s)]*==[\s(]*{number}|{number}[\s)]*==[\s(]*{arch}"), "")


def _lines(unit: Unit, pattern: str) -> Iterator[str]:
    for file in unit.own_files():
        code = code_of(file)
        for match in re.finditer(pattern, code):
            if not _ONLY_AN_ERROR.match(code, code.rfind("\n", 0, match.start()) + 1):
                yield quote_line(file, code.count("\n", 0, match.start()) + 1)
