"""The contents of compatibility headers, and the compiler flags that use them."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Sequence

from ninjafix.model.standard_names import C_HEADERS, FLOAT_OVERLOADS
from ninjafix.sources.compat.catalogue import (
    CONTIGUOUS,
    CONTIGUOUS_1_4,
    INCLUDES,
    INTEGER_DIVISION,
    REPLACEMENT_HEADERS,
    SHIMS,
    WRAPPERS,
)
from ninjafix.sources.compat.layouts import header_for
from ninjafix.sources.includes import Unit
from ninjafix.sources.prelude import prelude
from ninjafix.system.digest import digest
from ninjafix.system.text import encode

_HEADERS = Path(__file__).with_name("headers")
_OUR_INCLUDE = re.compile(r'^#include "(.+)"', re.M)

# include_next prefers the real header if torch has it, anywhere on the include path.
_REPLACEMENT = """\
// Stands in for <{header}>, where torch no longer has it.
#if __has_include_next(<{header}>)
#include_next <{header}>
#else
{includes}
#endif
"""


def flags_and_files(
    shims: Sequence[str], folder: str, unit: Unit | None = None, windows: bool = False
) -> tuple[list[str], dict[str, bytes]]:
    """Return the flags to add to one file's command, and the headers to write into `folder`."""
    # In the catalogue's order: the same shims must always give the same command.
    library = [header for header in (*C_HEADERS.values(), *INCLUDES) if header in shims]
    library += [FLOAT_OVERLOADS[header] for header in library if header in FLOAT_OVERLOADS]
    ours = [shim.header for name, shim in SHIMS.items() if name in shims]
    contents = header_files(shims, windows)
    if unit and (CONTIGUOUS in shims or CONTIGUOUS_1_4 in shims):
        ours.append(_add(contents, "contiguous", header_for(unit, CONTIGUOUS_1_4 in shims)))
    forced = library + [os.path.join(folder, header) for header in ours]
    includes = [*(f"<{header}>" for header in library), *(f'"{header}"' for header in ours)]
    text = prelude(unit, includes) if unit and includes else None
    if text:
        forced = [os.path.join(folder, _add(contents, "prelude", text))]
    words = [word for header in forced for word in ("-include", header)]
    for header in (*REPLACEMENT_HEADERS, *WRAPPERS):
        if header in shims:
            directory = os.path.join(folder, _directory(header))
            # Only -I comes before torch's own folders.
            words += [f"-I{directory}"] if header == INTEGER_DIVISION else ["-isystem", directory]
    return words, contents


def _add(contents: dict[str, bytes], kind: str, text: str) -> str:
    """Add a header that is named for its content, so that ninja sees a change as a new command."""
    name = f"{kind}_{digest(encode(text))[:12]}.h"
    contents[name] = encode(text)
    return name


def for_msvc(flags: Sequence[str]) -> list[str]:
    """Spell the flags of `flags_and_files` as cl does."""
    names = {"-include": "/FI", "-isystem": "/I"}
    return [names[flag] + value for flag, value in zip(flags[::2], flags[1::2])]


def header_files(shims: Sequence[str], windows: bool = False) -> dict[str, bytes]:
    """Return the content of each header that these shims use, by its path within the folder."""
    contents = {}
    pending = [SHIMS[name].header for name in shims if name in SHIMS]
    while pending:
        name = pending.pop()
        contents[name] = (_HEADERS / name).read_text(encoding="ascii")
        pending += _OUR_INCLUDE.findall(contents[name])
    for header in shims:
        if header in REPLACEMENT_HEADERS:
            includes = "\n".join(f"#include <{other}>" for other in REPLACEMENT_HEADERS[header])
            # MSVC has no include_next, but it searches our folder last.
            text = (
                f"{includes}\n"
                if windows
                else _REPLACEMENT.format(header=header, includes=includes)
            )
            contents[f"{_directory(header)}/{header}"] = text
        elif header in WRAPPERS:
            name, file = WRAPPERS[header]
            contents[f"{_directory(header)}/{name}"] = (_HEADERS / file).read_text(encoding="ascii")
    return {name: text.encode() for name, text in contents.items()}


def as_one_header(shims: Sequence[str]) -> str:
    """Return these shims as a file that a project can keep."""
    done: set[str] = set()

    def text_of(name: str) -> str:
        if name in done:
            return ""
        done.add(name)
        text = (_HEADERS / name).read_text(encoding="ascii").replace("#pragma once\n\n", "")
        return "".join(
            [*map(text_of, _OUR_INCLUDE.findall(text)), "\n", _OUR_INCLUDE.sub("", text)]
        )

    parts = "".join(text_of(shim.header) for name, shim in SHIMS.items() if name in shims)
    text = f"// What this project uses, and torch or CUDA has removed.\n#pragma once\n{parts}"
    text = text.replace("ninjafix_", "torch_").replace("NINJAFIX_", "TORCH_COMPAT_")
    return re.sub(r"\n{3,}", "\n\n", text)


def _directory(header: str) -> str:
    """Give each replacement header its own directory, so a source sees only those it needs."""
    return re.sub(r"\W", "_", header)
