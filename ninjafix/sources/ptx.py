"""What each kernel of a PTX file does to the memory that its caller can see."""

from __future__ import annotations

import re
from typing import Dict, Mapping

READS = "r"
WRITES = "w"

Effects = Dict[str, str]  # for each kernel's mangled name: "", READS, WRITES or both

_DEFINITION = re.compile(
    r"^[. \w]*\.(entry|func)\s+(?:\.attribute\(.*\)\s*)?(?:\([^)]*\)\s*)?([\w$]+)[^;{]*\{", re.M
)
_PRIVATE = r"(?![\w.:]*\.(?:param|local|shared))"
_EFFECTS = {
    READS: re.compile(
        rf"\b(?:ldu?|atom|wmma\.load)\b{_PRIVATE}\.|\b(?:tex|tld4|suld|cp|multimem)\."
    ),
    WRITES: re.compile(
        rf"\b(?:st|atom|red|wmma\.store)\b{_PRIVATE}\.|\b(?:sust|sured|multimem)\."
        r"|\bcp\.[\w.]*\.global\.shared"
    ),
}
_CALLEE = re.compile(r"\bcall(?:\.uni)?\s+(?:\([^)]*\)\s*,\s*)?([%\w$]+)")
_FILE = re.compile(r'\.file\s+(\d+)\s+"([^"]*)"')
_LOCATION = re.compile(r"(?:\.loc|\binlined_at)\s+(\d+)\s+(\d+)")
_ONLY_REPORTS = ("vprintf", "__assertfail")
_CUBS_EMPTY = "11EmptyKernel"  # CUB puts it into each file that includes it
# nvcc names anonymous namespaces and static kernels anew in each run.
_UNIQUE_PART = re.compile(r"(\d+)(?=_GLOBAL__N_|_INTERNAL_)")
_STATIC_PREFIX = re.compile(r"^__nv_static_\w*?(?=_Z)")


def kernel_effects(ptx: str) -> Effects:
    kernels, bodies = _functions(ptx)
    return {_stable(name): _effects(name, bodies) for name in kernels}


def kernel_lines(ptx: str) -> dict[str, set[tuple[str, int]]]:
    """Return the files and lines that each kernel has code from, in PTX made with -lineinfo."""
    kernels, bodies = _functions(ptx)
    files = dict(_FILE.findall(ptx))
    found = {}
    for kernel in kernels:
        code = "".join(bodies.get(name, "") for name in _reached(kernel, bodies))
        places = _LOCATION.findall(code)
        found[_stable(kernel)] = {(files.get(file, ""), int(line)) for file, line in places}
    return found


def idle_kernels(reference: Effects, built: Effects) -> list[str]:
    """Return the kernels that write or read memory in `reference`, and no longer do in `built`."""
    return [name for name, effects in reference.items() if set(effects) - set(built.get(name, ""))]


def may_be_idle(built: Effects) -> bool:
    return any(effects != READS + WRITES for effects in built.values())


def launches_cub(built: Effects) -> bool:
    """Whether the file has kernels of CUB or Thrust."""
    return any("3cub" in name or "8cuda_cub" in name for name in built)


def _functions(ptx: str) -> tuple[list[str], dict[str, str]]:
    """Return the names of the kernels, and the body of every function."""
    parts = _DEFINITION.split(ptx)
    kinds = parts[1::3]
    names = parts[2::3]
    kernels = (name for kind, name in zip(kinds, names) if kind == "entry")
    return [name for name in kernels if _CUBS_EMPTY not in name], dict(zip(names, parts[3::3]))


def _reached(kernel: str, bodies: Mapping[str, str]) -> list[str]:
    reached = [kernel]
    for name in reached:
        callees = set(_CALLEE.findall(bodies.get(name, "")))
        reached += callees - {*reached, *_ONLY_REPORTS}
    return reached


def _effects(kernel: str, bodies: Mapping[str, str]) -> str:
    reached = _reached(kernel, bodies)
    if any(name not in bodies for name in reached):
        return READS + WRITES  # a call through a pointer or to another file may do anything
    code = "".join(bodies[name] for name in reached)
    return "".join(effect for effect, pattern in _EFFECTS.items() if pattern.search(code))


def _stable(name: str) -> str:
    name = _STATIC_PREFIX.sub("", name)
    while part := _UNIQUE_PART.search(name):
        name = name[: part.start()] + name[part.end() + max(int(part[1]), 1) :]
    return name
