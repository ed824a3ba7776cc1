"""Editing search directories, libraries and moved paths."""

from __future__ import annotations

import re
from typing import Callable, Mapping, NamedTuple, Sequence

from ninjafix.command.call import Call
from ninjafix.command.flags import MSVC, NVCC
from ninjafix.model.policy import Policy


class ToolkitMove(NamedTuple):
    nvcc: str
    directories: Mapping[str, str]  # by `directory_key` of the old one
    library_files: Mapping[str, str]  # libraries that the new toolkit has only versioned names for


def directory_key(path: str) -> str:
    return re.sub(r"[\\/]+", "/", path).rstrip("/")


def is_stubs(directory: str) -> bool:
    return "stubs" in directory_key(directory).split("/")[-2:]


def path_mover(moves: Sequence[tuple[str, str]]) -> Callable[[str], str]:
    """Return a function that replaces path prefixes inside a word, as in `-Wl,-rpath,/old/lib`."""
    # A new path under its old one maps to itself, or each rewrite would move it again.
    table = {new: new for old, new in moves if new.startswith((f"{old}/", f"{old}\\"))}
    table.update(moves)
    prefixes = "|".join(map(re.escape, sorted(table, key=len, reverse=True)))
    pattern = re.compile(
        rf"""((?:^|[=,:;@"' ])(?:-[A-Za-z]+|/[A-Z][A-Za-z]?(?=[A-Za-z]:))??)({prefixes})"""
        r"""(?=$|[/\\,:;"']| -)"""
    )
    return lambda word: pattern.sub(lambda match: match[1] + table[match[2]], word)


def edit(call: Call, policy: Policy, toolkit: ToolkitMove | None) -> None:
    moved = _move_toolkit(call, toolkit) if toolkit else []
    if (policy.include_dirs or policy.header_dirs) and call.compiles:
        _add_include_dirs(call, policy)
    fallbacks = policy.fallback_lib_dirs
    if (
        policy.lib_dirs or fallbacks or policy.rpaths or policy.library_files or toolkit
    ) and call.links:
        flag = "/LIBPATH:" if call.family == MSVC else "-L"
        present = call.values("lib_dir")
        first = [path for path in policy.lib_dirs if path not in present[: len(policy.lib_dirs)]]
        call.add([flag + path for path in first], before="lib_dir")
        call.add([flag + path for path in fallbacks if path not in present])
        if not policy.no_rpath:
            _add_rpaths(call, policy.lib_dirs, [*moved, *fallbacks, *policy.rpaths])
        files = {**(toolkit.library_files if toolkit else {}), **dict(policy.library_files)}
        for option in call.options("library"):
            if option.value in files:
                call.set_value(option, f":{files[option.value]}")


def _add_rpaths(call: Call, first: Sequence[str], last: Sequence[str]) -> None:
    """The library that was linked must be the one that loads, so use the same order as -L."""
    rpaths = rpaths_of(call)
    call.add(_rpath_flags(call, first, rpaths[: len(first)]), before="linker" if rpaths else None)
    call.add(_rpath_flags(call, [path for path in last if path not in first], rpaths))


def rpaths_of(call: Call) -> list[str]:
    joined = ",".join(call.values("linker"))
    lists = re.findall(r"(?:^|,)-{1,2}(?:rpath|R)[=,]([^,]+)", joined)
    return [directory for listed in lists for directory in listed.split(":")]


def _move_toolkit(call: Call, toolkit: ToolkitMove) -> list[str]:
    """Point directories at the new toolkit. Return the library directories that changed."""
    moved = []
    for option in call.options("include_dir") + call.options("lib_dir"):
        new = toolkit.directories.get(directory_key(option.value))
        if new == "/usr/include":  # Debian's toolkit; naming it breaks the C++ library's headers
            call.remove(option)
        elif new:
            call.set_value(option, new)
            if option.name == "lib_dir":
                moved.append(new)
    for option in call.options("linker"):
        parts = re.split(r"([=,:])", option.value)
        new_parts = [toolkit.directories.get(directory_key(part), part) for part in parts]
        call.set_value(option, "".join(new_parts))
    return moved


def _add_include_dirs(call: Call, policy: Policy) -> None:
    present = call.values("include_dir")
    call.add([f"-I{path}" for path in policy.include_dirs if path not in present], "include_dir")
    for path in policy.header_dirs:
        if path not in present:
            call.add([f"-I{path}"] if call.family == MSVC else ["-isystem", path])


def _rpath_flags(call: Call, directories: Sequence[str], present: Sequence[str]) -> list[str]:
    if call.command.windows:
        return []
    words = []
    for path in dict.fromkeys(directories):
        if not (
            path in present or is_stubs(path) or ("," in path and path in call.values("linker"))
        ):
            apart = call.family == NVCC or "," in path
            words += ["-Xlinker", "-rpath", "-Xlinker", path] if apart else [f"-Wl,-rpath,{path}"]
    return words
