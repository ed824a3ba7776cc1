"""Places where a project's code depends on the C++ standard."""

import re

from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import code_of, quote_line

# Any use counts, since a macro or a constant can carry the value to a test elsewhere.
_STANDARD = (
    r"\b(?:__cplusplus|_MSVC_LANG|_HAS_CXX\d+|__cpp_\w+|__has_cpp_attribute"
    r"|_(?:CCCL|LIBCUDACXX|LIBCPP)_STD_VER|(?:THRUST|CUB)_CPP_DIALECT)\b"
)
# These only tell C++ from C.
_IS_CXX = re.compile(
    r"(?:\bdefined[ \t(]*|#[ \t]*(?:el)?ifn?def[ \t]+)__cplusplus\b"
    r"|#[ \t]*if[ \t!]+__cplusplus[ \t\r]*$",
    re.M,
)
# A test that only stops the compile changes no declaration.
_ONLY_AN_ERROR = re.compile(r".*static_assert|.*\n\s*#\s*error.*\n\s*#\s*endif")


def standard_test(unit: Unit) -> str:
    """Return a line that selects code by the C++ standard, or ""."""
    for file in unit.own_files():
        code = _IS_CXX.sub("", code_of(file))
        for match in re.finditer(_STANDARD, code):
            if not _ONLY_AN_ERROR.match(code, code.rfind("\n", 0, match.start()) + 1):
                return quote_line(file, code.count("\n", 0, match.start()) + 1)
    return ""
