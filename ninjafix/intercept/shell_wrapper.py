"""The wrapper for make's shell. It catches compilers that a Makefile calls by their full path."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ninjafix.command.call import Command
from ninjafix.command.flags import LAUNCHERS, NVCC, program_name
from ninjafix.command.words import apply_edits
from ninjafix.system.digest import digest
from ninjafix.system.files import read_or_empty, write_file
from ninjafix.system.text import decode, encode
from ninjafix.system.wrappers import CXX_LAUNCHER, NVCC_LAUNCHER, is_wrapper

# CMake links through a script of commands, and FindCUDA compiles through a script of its own.
_SCRIPT = re.compile(
    r'(?<=cmake_link_script )\S+|(?<= -P )(?:"[^"]+_generated_[^"]+"|\S+_generated_\S+)'
)
_FIND_CUDAS_NVCC = re.compile(r'(?m)^(set\(CUDA_NVCC_EXECUTABLE ")([^"]+)')
_DIRECTORY = re.compile(r'cd (?:"([^"]+)"|(\S+)) && ')


def with_wrappers(recipe: str, folder: str) -> str:
    """`folder` is that of the wrappers."""
    moved = _DIRECTORY.match(recipe)
    directory = Path(moved[1] or moved[2]) if moved else Path()
    recipe = _SCRIPT.sub(lambda found: _wrapped_script(found[0], directory, folder), recipe)
    return _wrapped_calls(recipe, folder)


def _wrapped_calls(line: str, folder: str) -> str:
    command = Command(line)
    for call in command.calls():
        by_path = "/" in call.program and not is_wrapper(call.program)
        if by_path and (call.compiles or call.options("output")):
            launcher = NVCC_LAUNCHER if call.family == NVCC else CXX_LAUNCHER
            is_cached = bool(call.launchers) and program_name(call.launchers[-1]) in LAUNCHERS
            command.prepend(call.at - is_cached, [os.path.join(folder, launcher)])
    return apply_edits(line, command.edits())


def _wrapped_script(word: str, directory: Path, folder: str) -> str:
    """Return a copy that calls our wrappers. CMake's own file must outlive them."""
    old = decode(read_or_empty(directory / word.strip('"')))
    nvcc = _FIND_CUDAS_NVCC.search(old)
    if not nvcc:
        new = "".join(f"{_wrapped_calls(line, folder)}\n" for line in old.splitlines())
    elif is_wrapper(nvcc[2]):
        return word
    else:
        new = f"{old[: nvcc.end(1)]}{folder}/{NVCC_LAUNCHER};{old[nvcc.end(1) :]}"
    if new == old:
        return word
    copy = Path(folder, "scripts", digest(encode(new)))
    copy.parent.mkdir(exist_ok=True)
    write_file(copy, encode(new), durable=False)
    return str(copy)
