"""Builds a header that repeats a source file's first #defines, then includes other headers.

A plain `-include` comes before the file's first line, so it would ignore `#define NDEBUG`.
"""

from __future__ import annotations

import re
from typing import Iterator, Sequence

from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import Directive, directives_of, nesting

# Macros that configure a library. A project's other macros could break a library's headers.
_SETTING = re.compile(
    r"NDEBUG|_[A-Z_]\w*(?<!_H)(?<!_H_)(?<!_H__)|(TORCH|C10|AT|THRUST|CUB|CCCL|PY|Py|CUDA_API)_\w+"
)
_REPEATED = re.compile(r"define|undef|(el)?if(n?def)?|else|endif")


def prelude(unit: Unit, headers: Sequence[str]) -> str | None:
    """Return the text, or None if none is needed. `headers` have their quotes or angle brackets."""
    directives = []
    depth = 0
    for directive in _leading_directives(unit, unit.source, {unit.source}):
        if directive.keyword == "include":
            break
        directives.append(directive)
        depth += nesting(directive)
    macros = list(dict.fromkeys(d.macro for d in directives if d.keyword in ("define", "undef")))
    settings = list(filter(_SETTING.fullmatch, macros))
    if not settings:
        return None
    lines = [
        "// The source's leading directives, then the added headers. All macros are restored.",
        *(f'#pragma push_macro("{name}")' for name in macros),
        *(f"#{directive.keyword} {directive.argument}" for directive in directives),
        *["#endif"] * depth,
        *(f'#pragma pop_macro("{name}")' for name in macros if name not in settings),
        *(f"#include {header}" for header in headers),
        *(f'#pragma pop_macro("{name}")' for name in settings),
    ]
    return "\n".join(lines) + "\n"


def _leading_directives(
    unit: Unit, file: str, seen: set[str], conditional: bool = False
) -> Iterator[Directive]:
    """Yield a file's directives, with the project's headers inlined.

    Includes of other headers are yielded only if they are unconditional.
    """
    for directive in directives_of(file):
        inside_if = conditional or directive.conditional
        if _REPEATED.fullmatch(directive.keyword):
            yield directive
        elif directive.keyword == "include":
            found = unit.resolve(file, directive)[1]
            if not (found and unit.is_own(found)):
                if not inside_if:
                    yield directive
            elif found not in seen:
                seen.add(found)
                yield from _leading_directives(unit, found, seen, inside_if)
