"""Places where a project's code depends on the C++ standard."""

import re

from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import code_of, quote_line

_STANDARD = r"__cplusplus\s*(?:[<>]|[=!]=)|[<>=]\s*__cplusplus|\b__cpp_\w+"
# A test that only stops the compile changes no declaration.
_ONLY_AN_ERROR = re.compile(r".*static_assert|.*\n\s*#\s*error.*\n\s*#\s*endif")


def standard_test(unit: Unit) -> str:
    """Return a line that selects code by the C++ standard, or ""."""
    for file in unit.own_files():
        code = code_of(file)
        for match in re.finditer(_STANDARD, code):
            if not _ONLY_AN_ERROR.match(code, code.rfind("\n", 0, match.start()) + 1):
                return quote_line(file, code.count("\n", 0, match.start()) + 1)
    return ""
