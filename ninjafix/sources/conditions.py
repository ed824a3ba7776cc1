"""Places where a project's text depends on the GPU target. Only nvcc can say to what effect."""

from __future__ import annotations

import re
from typing import Iterable, Iterator

from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import code_of, quote_match

_TARGET_FEATURE = (
    r"__CUDA_ARCH_(?:FEAT_SM|SPECIFIC__|FAMILY_SPECIFIC__|HAS_FEATURE__)|NV_HAS_FEATURE_SM"
)
_ANY_TEST = r"__CUDA_ARCH_|\bCUB_PTX_ARCH\b|\bNV_(?:PROVIDES|IS_EXACTLY|HAS_FEATURE)_SM"
# A test that only stops the compile changes no declaration.
_ONLY_AN_ERROR = re.compile(r".*static_assert|.*\n\s*#\s*error.*\n\s*#\s*endif")
_COMPARED_NUMBER = re.compile(r"(?:[<>=]\s*\(?\s*|_SM_?)(\d{2,4})|\b(\d{3,4})L?\s*[<>=!]")
_CAPABILITY_QUERY = re.compile(
    r"(?:\.|->)\s*major\b|ComputeCapabilityMajor|COMPUTE_CAPABILITY_MAJOR|\.(?:binary|ptx)Version"
)
_PRINTS = re.compile(r"printf|\bc(?:out|err)\b")


def any_test(unit: Unit) -> str:
    """Return a line that asks which target is being compiled, or ""."""
    return next(_lines(unit, _ANY_TEST), "")


def feature_test(unit: Unit) -> str:
    """Return a line that compiles code only for a target such as sm_90a, or ""."""
    return next(_lines(unit, _TARGET_FEATURE), "")


def target_test(unit: Unit, capability: int) -> str:
    """Return a line that tests `__CUDA_ARCH__ ==` this capability, or ""."""
    arch = r"__CUDA_ARCH__"
    number = rf"\b{capability}0L?\b"
    return next(_lines(unit, rf"{arch}[\s)]*==[\s(]*{number}|{number}[\s)]*==[\s(]*{arch}"), "")


def tested_capabilities(unit: Unit) -> set[int]:
    """Return the capabilities that `#if` lines may name, perhaps through a macro of their own."""
    found = set()
    for line in _lines(unit, rf"(?m)^[ \t]*#[ \t]*(?:el)?if\b.*(?:ARCH|SM|CC)|{_ANY_TEST}"):
        for match in _COMPARED_NUMBER.finditer(line):
            number = int(match[1] or match[2])
            found.add(number // 10 if number >= 300 else number)
    return {capability for capability in found if 30 <= capability < 200}


def asks_capability(files: Iterable[str]) -> bool:
    """Whether host code reads the GPU's capability, other than to print it."""
    for code in filter(_CAPABILITY_QUERY.search, map(code_of, files)):
        statements = filter(_CAPABILITY_QUERY.search, re.split(r"[;{}]", code))
        if any(re.match(r"\s*if\b", each) or not _PRINTS.search(each) for each in statements):
            return True
    return False


def has_kernels(files: Iterable[str]) -> bool:
    return any("__global__" in code_of(file) for file in files)


def _lines(unit: Unit, pattern: str) -> Iterator[str]:
    for file in unit.own_files():
        yield from testing_lines(file, code_of(file), pattern)


def testing_lines(file: str, code: str, pattern: str) -> Iterator[str]:
    """Quote each line of a file's code that has such a test, unless it only stops the compile."""
    for match in re.finditer(pattern, code):
        if not _ONLY_AN_ERROR.match(code, code.rfind("\n", 0, match.start()) + 1):
            yield quote_match(file, match)
