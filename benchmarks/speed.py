"""How fast ninjafix is, each figure a ratio of two things timed in turn in this one run.

    python benchmarks/speed.py [NAME...]

Needs torch and nvcc, as the tests do. Nothing outside a temporary folder is touched.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Iterator

from timing import NINJAFIX, Job, main, once, row

IMPORT_CLICK = [sys.executable, "-c", "import click"]
SAMPLES = Path(__file__).resolve().parents[1] / "samples"

REAL_KERNEL = """
#include <torch/extension.h>
__global__ void twice_kernel(float* x) { x[threadIdx.x] *= 2; }
void twice(at::Tensor x) { twice_kernel<<<1, x.numel()>>>(x.data_ptr<float>()); }
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("twice", &twice); }
"""
BINDING = """
#include <torch/extension.h>
extern "C" int answer();
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("answer", &answer); }
"""


def load(name: str, target: int, *sources: Path) -> None:
    """Have the real torch write a manifest, and try to build it."""
    # Whichever toolkit torch guesses, -lcudart is found here.
    runtime = next(Path(sysconfig.get_path("purelib")).glob("nvidia/*/lib/libcudart.so.*"))
    if not os.path.exists("libcudart.so"):
        os.symlink(runtime, "libcudart.so")
    options = {
        "extra_cuda_cflags": [f"-gencode=arch=compute_{target},code=sm_{target}"],
        "extra_ldflags": [f"-L{os.getcwd()}"],
        "is_python_module": False,
    }
    files = list(map(str, sources))
    code = f"from torch.utils.cpp_extension import load; load({name!r}, {files!r}, **{options!r})"
    subprocess.run([sys.executable, "-c", code], capture_output=True)


def start_up(root: Path) -> Iterator[str]:
    yield row("`--help`", "`import click`", 1.5, Job([*NINJAFIX, "--help"]), Job(IMPORT_CLICK), 31)


def check(root: Path) -> Iterator[str]:
    """Half of the builds are healthy and built, half have a dropped target."""
    source = root / "real.cu"
    source.write_text(REAL_KERNEL)
    load("good0", 80, source)
    load("bad0", 70, source)
    cache = root / "cache"
    for number in range(1, 50):
        for kind in ("good", "bad"):
            shutil.copytree(cache / f"{kind}0", cache / f"{kind}{number}")
    ours = Job([*NINJAFIX, "check", "--gpu", "8.0"], status=1)
    once(Job([*NINJAFIX, "check", "--gpu", "8.0", *map(str, cache.glob("good*"))]))
    once(ours)
    theirs = Job([sys.executable, "-m", "torch.utils.collect_env"])
    yield row("`check` of an environment and 100 builds", "`collect_env`", 0.25, ours, theirs, 5)


def large_manifest(folder: Path, edges: int) -> list[str]:
    """In CMake's shape: a kilobyte an edge, and no two commands alike."""
    includes = " ".join(f"-I/project/third_party/component_{n}/include" for n in range(14))
    lines = [
        "rule cuda\n  depfile = $DEP_FILE\n  deps = gcc\n  command = /usr/local/cuda/bin/nvcc "
        "$DEFINES $INCLUDES $FLAGS -MD -MT $out -MF $DEP_FILE -x cu -c $in -o $out\n"
    ]
    for n in range(edges):
        output = f"CMakeFiles/lib.dir/src/part_{n}.cu.o"
        lines.append(
            f"build {output}: cuda /project/src/part_{n}.cu\n"
            f"  DEFINES = -DPART={n} -DUSE_CUDA -DNDEBUG -DLIB_EXPORTS -D_FILE_OFFSET_BITS=64\n"
            f"  DEP_FILE = {output}.d\n"
            f'  FLAGS = -O3 -std=c++14 "--generate-code=arch=compute_52,code=[compute_52,sm_52]" '
            f"-gencode arch=compute_70,code=sm_70 -Xcompiler=-fPIC --expt-relaxed-constexpr\n"
            f"  INCLUDES = {includes} -I/project/generated/{n}\n"
        )
    folder.mkdir()
    (folder / "build.ninja").write_text("\n".join(lines))
    return [*NINJAFIX, "rewrite", "--dry-run", "--arch", "8.6", "--std", "17", str(folder)]


def rewrite(root: Path) -> Iterator[str]:
    large, small = (
        Job(large_manifest(root / "large", 30_000)),
        Job(large_manifest(root / "small", 3_000)),
    )
    size = (root / "large/build.ninja").stat().st_size / 1e6
    work = f"`rewrite --dry-run` of 30,000 edges, {size:.0f} MB"
    ninja = Job(["ninja", "-C", str(root / "large"), "-t", "commands"])
    yield row(work, "`ninja -t commands`", 10, large, ninja, 9)
    yield row("the same", "itself at 3,000 edges", 12, large, small, 3)


def fix(root: Path) -> Iterator[str]:
    source, build, by_hand = root / "binding.cpp", root / "cache/real", root / "by-hand"
    source.write_text(BINDING)
    load("real", 70, source, SAMPLES / "axpy.cu")
    (build / "binding.o").unlink()  # torch got that far; both sides start from nothing
    shutil.copytree(build, by_hand)
    subprocess.run([*NINJAFIX, "rewrite", "--gpu", "8.0", by_hand], check=True, capture_output=True)

    def undo() -> None:
        shutil.rmtree(root / ".cache/ninjafix/results", ignore_errors=True)
        subprocess.run([*NINJAFIX, "revert", build], check=True, capture_output=True)
        subprocess.run(["ninja", "-C", by_hand, "-t", "clean"], check=True, capture_output=True)

    ours = Job([*NINJAFIX, "fix", "--gpu", "8.0", str(build)], undo)
    theirs = Job(["ninja", "-C", str(by_hand)], undo)
    yield row("`fix` of a torch extension", "ninja with the right flags", 1.1, ours, theirs, 5)


def wrapper(root: Path) -> Iterator[str]:
    load("idle", 70, SAMPLES / "axpy.cu")
    build = root / "cache/idle"
    original = (build / "build.ninja").read_bytes()
    exports = subprocess.run([*NINJAFIX, "env", "--gpu", "8.0"], capture_output=True, text=True)
    ninja = subprocess.getoutput(f"{exports.stdout}command -v ninja")
    ours = Job(
        [ninja, "-v", "-C", str(build)], lambda: (build / "build.ninja").write_bytes(original)
    )
    once(ours)
    yield row("the ninja wrapper, nothing to do", "`import click`", 2, ours, Job(IMPORT_CLICK), 31)


def make(root: Path) -> Iterator[str]:
    """The limit is three times plain make, plus a second."""
    (root / "Makefile").write_text(
        "all:\n" + "".join(f"\t@echo {n} >/dev/null\n" for n in range(200))
    )
    ours, theirs = Job([*NINJAFIX, "run", "--", "make"]), Job(["make"])
    limit = round(3 + 1 / once(theirs).seconds, 1)
    yield row("`run -- make`, 200 recipe lines", "`make`", limit, ours, theirs, 9)


def saved_settings(root: Path) -> Iterator[str]:
    """The limit is 5 ms more."""
    for name in ("saved", "plain"):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", name], check=True)
    once(Job([*NINJAFIX, "env", "--save", "--gpu", "8.6", "--python", "saved/bin/python"]))
    ours, theirs = (Job([f"{name}/bin/python", "-c", "pass"]) for name in ("saved", "plain"))
    limit = round(1 + 0.005 / once(theirs).seconds, 1)
    yield row("Python's start after `env --save`", "before it", limit, ours, theirs, 101)


def restored_names(root: Path) -> Iterator[str]:
    """The limit is 5 ms more."""
    for name in ("restored", "plain"):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", name], check=True)
    (root / "old.py").write_text("from fractions import gcd")
    once(Job([*NINJAFIX, "run", "--", "restored/bin/python", "old.py"]))
    ours, theirs = (Job([f"{name}/bin/python", "-c", "pass"]) for name in ("restored", "plain"))
    limit = round(1 + 0.005 / once(theirs).seconds, 1)
    yield row("Python's start with restored names", "before it", limit, ours, theirs, 101)


if __name__ == "__main__":
    main(start_up, check, rewrite, fix, wrapper, make, saved_settings, restored_names)
