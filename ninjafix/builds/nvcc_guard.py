"""A header that stops the generator's own nvcc command, where that would drop a repair silently.

The guards for objects are gone once every object has been compiled again. This one stays: nvcc
passes `-include cuda_runtime.h` to the preprocessor, which first looks in ninja's directory.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterable

from ninjafix.builds.guards import MESSAGE
from ninjafix.system.files import read_or_empty, write_file

NAME = "cuda_runtime.h"
UNNAMED = "TORCH_EXTENSION_NAME"  # what that macro gives where it is not defined

_MARK = b"/* ninjafix: this file guards a repair. Delete it to build without the repair. */\n"
_TEST = f"""\
#define NINJAFIX_PASTE(name) NINJAFIX_SEALED_##name
#define NINJAFIX_IS_SEALED(name) NINJAFIX_PASTE(name)
#if NINJAFIX_IS_SEALED(TORCH_EXTENSION_NAME)
#error {MESSAGE} (or delete this header, and lose the repair)
#endif
#include_next <{NAME}>
"""


def set_guard(directory: Path, extensions: Iterable[str]) -> None:
    """Guard exactly these extensions. Others in the same directory still compile."""
    path = directory / NAME
    present = read_or_empty(path)
    if os.path.lexists(path) and not present.startswith(_MARK):
        return
    names = "".join(f"#define NINJAFIX_SEALED_{name} 1\n" for name in sorted(set(extensions)))
    wanted = _MARK + (names + _TEST).encode()
    if names and present != wanted:
        write_file(path, wanted)
    elif present and not names:
        path.unlink()
