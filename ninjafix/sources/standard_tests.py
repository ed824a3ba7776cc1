"""Places where a project's code depends on the C++ standard."""

import re

from ninjafix.sources.conditions import testing_lines
from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import code_of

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


def standard_test(unit: Unit) -> str:
    """Return a line that selects code by the C++ standard, or ""."""
    for file in unit.own_files():
        code = _IS_CXX.sub("", code_of(file))
        if line := next(testing_lines(file, code, _STANDARD), ""):
            return line
    return ""
