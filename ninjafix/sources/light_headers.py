"""Replacing <torch/extension.h> with the parts of it that a source file uses.

Most extensions use only tensors. The C++ frontend, and pybind11 in a file with no bindings, are
up to two fifths of the time to compile one.
"""

from __future__ import annotations

import re

from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import code_of
from ninjafix.system.cache import memoize

_HEAVY = ("torch/extension.h", "torch/torch.h")
_LIGHT = ("torch/types.h", "torch/version.h", "torch/library.h", "torch/serialize/tensor.h")
# Sources also rely on the standard headers that the heavy ones include.
_STANDARD = ("cassert", "cmath", "cstdio", "cstdlib", "iostream", "map", "queue", "set", "stack")
# Python.h brings macros, and <math.h> and <stdlib.h>, without which abs(-0.5f) is 0.
_PYTHON = {
    "tensors": ("torch/csrc/python_headers.h", "forward_list", "valarray", "version"),
    "bindings": ("torch/python.h",),
}

# Other names could silently change meaning: without the frontend, torch::cuda is at::cuda.
_TENSOR_NAME = (
    r"(Tensor\w*|\w*Tensor(Accessor\w*)?|\w+PtrTraits|k[A-Z]\w*|Device\w*|Dtype|Scalar\w*|Half"
    r"|BFloat16|Int\w+|(zeros|ones|empty|full)(_like)?|from_blob|arange|tensor|cat|stack|device"
    r"|dtype|indexing|optional|nullopt)\b"
)
_NEEDS_FRONTEND = re.compile(
    rf"\btorch\s*::\s*(?!\s|{_TENSOR_NAME})|namespace\s+(\w+\s*=\s*torch\b|torch\s*{{)"
)
_NEEDS_PYTHON = re.compile(r"pybind11|PYBIND11|\bpy::|\b_?Py[A-Z_]|\bPY_")


@memoize
def light_folder(unit: Unit) -> str:
    """Return the name of the folder with this source's lighter headers, or "" if it has none."""
    includes = list(unit.includes(unit.is_own))
    of_torch = {include.header for include in includes if include.header.startswith("torch/")}
    if of_torch.isdisjoint(_HEAVY) or not of_torch <= {*_HEAVY, *_LIGHT}:
        return ""
    code = "\n".join(map(code_of, unit.possible_inputs()))
    if _NEEDS_FRONTEND.search(code):
        return ""
    return "bindings" if _NEEDS_PYTHON.search(code) else "tensors"


def light_files(folder: str) -> dict[str, bytes]:
    tensors = _including((*_LIGHT[:3], *_STANDARD))
    python = _including(_PYTHON[folder])
    # As in torch's own, this macro decides whether torch.h includes Python.
    maybe_python = f"#ifdef TORCH_API_INCLUDE_EXTENSION_H\n{python}#endif\n"
    return {
        f"{folder}/torch/extension.h": (tensors + python).encode(),
        f"{folder}/torch/torch.h": (tensors + maybe_python).encode(),
    }


def _including(headers: tuple[str, ...]) -> str:
    """An old compiler lacks some standard headers, and an old torch some of its own."""
    return "".join(f"#if __has_include(<{name}>)\n#include <{name}>\n#endif\n" for name in headers)
