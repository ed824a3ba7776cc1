"""Removes the paths of our wrappers from CMake's build folders, which must outlive them."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Sequence

from ninjafix.intercept.events import send_cmake_folder
from ninjafix.system.files import read_or_empty, write_file

_GENERATED = re.compile(
    r"CMakeCache\.txt|Makefile|link\.txt|compile_commands\.json|.*\.(cmake|pre-gen|make|ninja|rsp)"
)


def use_ninja_wrapper(build_folder: str, wrappers: str) -> None:
    """`cmake --build` runs the ninja in its cache, so name ours there until the command ends."""
    cache = Path(build_folder, "CMakeCache.txt")
    old = read_or_empty(cache)
    wrapper = os.path.join(wrappers, "ninja/ninja")
    new = re.sub(
        rb"(?m)^(CMAKE_MAKE_PROGRAM:\w+=).*/ninja(?:-build)?$",
        lambda m: m[1] + os.fsencode(wrapper),
        old,
    )
    if new != old and send_cmake_folder(build_folder, wrappers):
        write_file(cache, new, durable=False, keep_time=True)


def correct_install_scripts(directory: Path, moves: Sequence[tuple[str, str]]) -> None:
    """They name the rpath that CMake asked for, and fail if the binary has the real paths."""
    roots = [f for f in (directory, *directory.parents) if os.path.isfile(f / "CMakeCache.txt")]
    if roots:
        forget_wrappers(roots[0], moves, re.compile(r"cmake_install\.cmake"))


def forget_wrappers(
    build_folder: Path, moves: Sequence[tuple[str, str]], files: re.Pattern[str] = _GENERATED
) -> None:
    """`moves` pairs each path of ours with the real one. Time stamps are kept."""
    if not moves:
        return
    real = {os.fsencode(ours): os.fsencode(path) for ours, path in moves}
    pattern = re.compile(
        b"(%s)(?![\\w+.-])" % b"|".join(map(re.escape, sorted(real, key=len, reverse=True)))
    )
    for folder, _, names in os.walk(build_folder):
        for path in (Path(folder, name) for name in names if files.fullmatch(name)):
            new, count = pattern.subn(lambda match: real[match[1]], read_or_empty(path))
            if count:
                write_file(path, new, durable=False, keep_time=True)
