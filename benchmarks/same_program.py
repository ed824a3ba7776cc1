"""Compares each object that was built with light headers with one that is built with torch's own.

    python benchmarks/same_program.py FOLDER...

Each folder is searched for the finished builds that ninjafix has left. Needs objdump, cuobjdump
and nvdisasm.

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
from collections import defaultdict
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
    total: int
    different: list[str]


def _output(*argv: str | Path) -> str:
    return subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout


def _kernels(path: Path) -> dict[str, str]:
    """Return the instructions of each kernel, for all of its targets."""
    text = INCIDENTAL.sub("", _output("cuobjdump", "-sass", path))
    kernels: dict[str, str] = defaultdict(str)
    for name, body in re.findall(r"(?s)Function : (\S+)(.*?)\.{10}", text):
        kernels[name] += body
    return kernels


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


def _comparison(ours: dict[str, str], theirs: dict[str, str]) -> Comparison:
    names = {*ours, *theirs}
    return Comparison(len(names), [name for name in names if ours.get(name) != theirs.get(name)])


def _compare(folder: Path, command: str) -> tuple[Comparison, Comparison]:
    """Compare one object's kernels, and its functions."""
    words = shlex.split(command)
    is_cuda = any(word.endswith(".cu") for word in words)
    flags = [] if is_cuda else ["-O0"]
    with tempfile.TemporaryDirectory() as scratch:
        full = _compile(folder, LIGHT.sub("", command), Path(scratch, "full.o"), *flags)
        if is_cuda:
            light = folder / words[words.index("-o") + 1]
            kernels = _comparison(_kernels(light), _kernels(full))
        else:
            light = _compile(folder, command, Path(scratch, "light.o"), *flags)
            kernels = Comparison(0, [])
        return kernels, _comparison(_functions(light), _functions(full))


def _light_commands(root: Path) -> Iterator[tuple[Path, str]]:
    for manifest in root.rglob("build.ninja"):
        if ".ninjafix" not in manifest.parts:
            commands = _output("ninja", "-C", manifest.parent, "-t", "commands").splitlines()
            yield from ((manifest.parent, each) for each in commands if LIGHT.search(each))


def main(roots: list[Path]) -> None:
    print("| project | objects | kernels | the same | functions | the same |")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        started = [[pool.submit(_compare, *each) for each in _light_commands(r)] for r in roots]
        for root, futures in zip(roots, started):
            done = [future.result() for future in futures]
            cells = [root.name, len(done)]
            different = []
            for column in zip(*done):
                total = sum(each.total for each in column)
                names = [name for each in column for name in each.different]
                cells += [total, total - len(names)]
                different += names
            print("|", " | ".join(map(str, cells)), "|", *different, flush=True)


if __name__ == "__main__":
    main([Path(each).absolute() for each in sys.argv[1:]])
