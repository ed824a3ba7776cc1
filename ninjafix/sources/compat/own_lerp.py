"""A file's own `lerp`, which the one of C++20 would conflict with or silently replace."""

from __future__ import annotations

import re
from typing import Iterator

from ninjafix.sources.compat.catalogue import OWN_LERP, OWN_LERP_AND_STD
from ninjafix.sources.functions import line_at, plain_code
from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import code_of, quote_line

_DECLARATION = re.compile(r"\b(?!return\b|else\b)\w+[\s&>]+lerp\s*\(([^()]*,[^()]*,[^()]*)\)")
_NUMBERS = {"float", "double", "int", "long", "short", "unsigned", "auto"}
_ALIAS = (
    r"\b(?:typename|class)\s+(\w+)\s*[,>=]|\btypedef\s+(?:float|double)\s+(\w+)"
    r"|\b(?:using\s+(\w+)\s*=|define\s+(\w+))\s*(?:float|double)\b"
)
# Ways for a function inside braces to compete with a global one.
_OPENED = re.compile(r'\busing\s+(namespace\s+(?!std\b)|[\w:]+::lerp)|namespace\s*{|extern\s*"C')
_KNOWS_CXX20 = re.compile(r"__cpp_lib_interpolate|__cplusplus\W+20(17|2)|using\s+std::lerp")


def lerp_shims(unit: Unit) -> Iterator[tuple[str, str]]:
    """Yield each shim that keeps the file's own lerp in use, with the line that declares that."""
    files = [file for file in unit.own_files() if "lerp" in code_of(file)]
    code = "\n".join(map(code_of, unit.own_files())) if files else ""
    for file in files:
        line = _scalar_lerp(file, code)
        if line and not _KNOWS_CXX20.search(code_of(file)):
            yield OWN_LERP, line
            if re.search(r"\busing\s+namespace\s+std\s*;", code) and "std::lerp" not in code:
                yield OWN_LERP_AND_STD, line
            return


def _scalar_lerp(file: str, all_code: str) -> str:
    """Return the line of a lerp that takes three numbers. One for vectors is no rival."""
    code = plain_code(file)
    numbers = _NUMBERS | {"".join(names) for names in re.findall(_ALIAS, all_code)}
    for match in _DECLARATION.finditer(code):
        types = [re.findall(r"\b(?!const\b)\w+", each)[:1] for each in match[1].split(",")]
        is_global = code.count("{", 0, match.start()) == code.count("}", 0, match.start())
        takes_numbers = all(numbers.intersection(each) for each in types)
        if takes_numbers and (is_global or _OPENED.search(all_code)):
            return quote_line(file, line_at(file, match.start(1)))
    return ""
