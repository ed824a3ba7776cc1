"""Compares each object that was built with light headers with one that is built with torch's own.

    python benchmarks/same_program.py FOLDER...

Each folder is searched for the finished builds that ninjafix has left. Needs objdump and cuobjdump.

A CUDA file keeps its flags. A C++ file is compiled both ways at -O0, because how much g++ inlines
depends on the size of all that the file includes.
"""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator, NamedTuple

LIGHT = re.compile(r" -I\S*/light_\w+")
# Names and places that differ between two compiles of one file.
INCIDENTAL = re.compile(
    r"^\s*[0-9a-f]+:|\b[0-9a-f]+ (?=<)|\.LC\d+|\.(?:rodata|data|bss|text)\S*|_[0-9a-f]{8}(?:_\d+)?",
    re.M,
)


class Comparison(NamedTuple):
    same_kernels: bool
    functions: int
    different: list[str]


def _output(*argv: str | Path) -> str:
    return subprocess.run(argv, capture_output=True, text=True).stdout


def _kernels(path: Path) -> list[str]:
    text = INCIDENTAL.sub("", _output("cuobjdump", "-sass", path))
    return sorted(each.partition("..........")[0] for each in text.split("Function :")[1:])


def _functions(path: Path) -> dict[str, str]:
    """Return the code of each function that the file itself defines for others."""
    own = re.findall(r" T (\S+)", _output("nm", path))
    listing = _output("objdump", "-dr", "--no-show-raw-insn", path)
    bodies = dict(re.findall(r"(?ms)^[0-9a-f]+ <(\S+)>:\n(.*?)\n$", listing))
    return {INCIDENTAL.sub("", name): _instructions(bodies.get(name, "")) for name in own}


def _instructions(body: str) -> str:
    """Padding depends on where the function lies."""
    return re.sub(
        r"(?m)^.*\b(nop\w*|xchg +%ax,%ax)\b.*\n?|\+0x\w+(?=>)", "", INCIDENTAL.sub("", body)
    )


def _compile(folder: Path, command: str, output: Path, *flags: str) -> Path:
    words = shlex.split(command)
    for option, path in (("-o", output), ("-MF", output.with_suffix(".d"))):
        if option in words:
            words[words.index(option) + 1] = str(path)
    subprocess.run([*words, *flags], cwd=folder, stderr=subprocess.DEVNULL, check=True)
    return output


def _compare(folder: Path, command: str) -> Comparison:
    words = shlex.split(command)
    flags = [] if any(word.endswith(".cu") for word in words) else ["-O0"]
    with tempfile.TemporaryDirectory() as scratch:
        full = _compile(folder, LIGHT.sub("", command), Path(scratch, "full.o"), *flags)
        light = folder / words[words.index("-o") + 1]
        if flags:
            light = _compile(folder, command, Path(scratch, "light.o"), *flags)
        ours = _functions(light)
        theirs = _functions(full)
        different = [name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name)]
        return Comparison(_kernels(light) == _kernels(full), len(theirs), different)


def _light_commands(root: Path) -> Iterator[tuple[Path, str]]:
    for manifest in root.rglob("build.ninja"):
        if ".ninjafix" not in manifest.parts:
            commands = _output("ninja", "-C", manifest.parent, "-t", "commands").splitlines()
            yield from ((manifest.parent, each) for each in commands if LIGHT.search(each))


def main(roots: list[Path]) -> None:
    print("| project | objects | with the same kernels | functions | the same |")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        started = [[pool.submit(_compare, *each) for each in _light_commands(r)] for r in roots]
        for root, futures in zip(roots, started):
            done = [future.result() for future in futures]
            different = [name for each in done for name in each.different]
            functions = sum(each.functions for each in done)
            kernels = sum(each.same_kernels for each in done)
            cells = (root.name, len(done), kernels, functions, functions - len(different))
            print("|", " | ".join(map(str, cells)), "|", *different, flush=True)


if __name__ == "__main__":
    main([Path(each).absolute() for each in sys.argv[1:]])
