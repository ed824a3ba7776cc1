"""Checking, downloading and building real packages from PyPI. It takes over an hour on two cores.

    python benchmarks/installs.py [NAME...]

Needs the network, and torch and nvcc as the tests do. Only a temporary folder is written to.
"""

from __future__ import annotations

import functools
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Iterator

from timing import NINJAFIX, Job, main, once, row

PIP = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-cache-dir"]
HERE = Path(__file__).resolve().parent
ONE_TARGET = (
    "torchsort==0.1.10",
    "spatial-correlation-sampler==0.5.0",
    "inplace-abn==1.1.0",
    "chamferdist==1.0.3",
    "torch-discounted-cumsum==1.1.0",
)


def _environment(folder: Path) -> tuple[str, Path]:
    """Create an environment that shares our torch. Return its Python and its site-packages."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "shared.pth").write_text(sysconfig.get_path("purelib"))
    return str(folder / "bin/python"), site


def _copy_packages(source: Path, site: Path, suffix: str) -> None:
    """Copy each distribution under a new name, and its folders likewise."""
    for info in source.glob("*.dist-info"):
        record = (info / "RECORD").read_text().splitlines()
        rows = [line.split("/", 1) for line in record if "/" in line and not line.startswith(".")]
        renamed = {
            top: top.replace("-", f"{suffix}-", 1) if top == info.name else top + suffix
            for top, _ in rows
        }
        for old, new in renamed.items():
            shutil.copytree(source / old, site / new, dirs_exist_ok=True)
        copy = site / renamed[info.name]
        (copy / "RECORD").write_text("".join(f"{renamed[top]}/{rest}\n" for top, rest in rows))
        lines = (copy / "METADATA").read_text().splitlines()
        (copy / "METADATA").write_text(
            "\n".join(x + suffix * x.startswith("Name: ") for x in lines)
        )


def check(root: Path) -> Iterator[str]:
    (python, site), (larger, larger_site) = _environment(root / "1"), _environment(root / "10")
    subprocess.run([*PIP, "-t", site, "-r", HERE / "healthy.txt"], check=True)
    for number in range(10):
        _copy_packages(site, larger_site, str(number))
    clear = functools.partial(shutil.rmtree, root / ".cache", ignore_errors=True)
    jobs, counts = [], []
    for each in (python, larger):
        argv = [*NINJAFIX, "check", "--json", "--gpu", "8.6", "--python", each]
        answer = subprocess.run(argv, capture_output=True)
        counts.append(len(json.loads(answer.stdout)["packages"]))
        jobs.append(Job(argv, clear, answer.returncode if each == larger else 0))
    theirs = Job([python, "-m", "torch.utils.collect_env"])
    yield row(
        f"`check` of {counts[0]} healthy packages, cold", "`collect_env`", 0.3, jobs[0], theirs, 7
    )
    yield row(f"the same with {counts[1]}", f"itself with {counts[0]}", 10, jobs[1], jobs[0], 3)


def _megabytes_received() -> float:
    lines = Path("/proc/net/dev").read_text().splitlines()[2:]
    return sum(int(line.split(":")[1].split()[0]) for line in lines) / 1e6


def download(root: Path) -> Iterator[str]:
    """Counts all that the machine receives: py-rattler, the channel's index and the packages."""
    kernel, toolkit = (
        HERE.parent / "samples/axpy.cu",
        root / ".local/share/ninjafix/toolchains/cuda-13.0",
    )
    for work, limit in (("first", 150), ("second", 0)):
        before = _megabytes_received()
        once(Job([*NINJAFIX, "toolchain", "install", "--cuda", "13.0"]))
        once(Job([str(toolkit / "bin/nvcc"), "-c", str(kernel)]))
        size = _megabytes_received() - before
        yield f"| fetched for a plain kernel, {work} use | | {size:.0f} MB | | | {limit} MB |"


def _source_of(root: Path, requirement: str) -> Path:
    """Unpack an sdist. pip would run its setup.py, which can fail."""
    tools, folder = root / "tools", root / requirement
    if not tools.exists():
        subprocess.run([*PIP[:5], "-t", tools, "unearth"], check=True)
    unearth = [sys.executable, "-m", "unearth", requirement, "--no-binary", "--download", folder]
    subprocess.run(
        unearth, env={**os.environ, "PYTHONPATH": str(tools)}, check=True, capture_output=True
    )
    (archive,) = folder.iterdir()
    shutil.unpack_archive(archive, folder)
    return next(path for path in folder.iterdir() if path.is_dir())


def _toolkit(root: Path) -> Path:
    """Return the toolkit from NVIDIA's wheels, as the tests install it, or else the system's."""
    nvcc = next(Path(sysconfig.get_path("purelib")).glob("nvidia/cu*/bin/nvcc"), None)
    if not nvcc:
        return Path("/usr/local/cuda")
    home = root / "cuda"
    if not home.exists():  # the wheels lack libcudart.so
        shutil.copytree(nvcc.parents[1], home, copy_function=os.symlink)
        (home / "lib/libcudart.so").symlink_to(next(home.glob("lib/libcudart.so.*")))
    return home


def _prepared(root: Path, requirement: str) -> Path:
    """The expert sets the toolkit, target and standard, and turns prebuilt wheels off."""
    source = _source_of(root, requirement)
    setup = source / "setup.py"
    setup.write_text(re.sub(r"-std=c\+\+1[47]", "-std=c++20", setup.read_text()))
    os.environ.update(
        CUDA_HOME=str(_toolkit(root)),
        TORCH_CUDA_ARCH_LIST="8.0",
        FORCE_CUDA="1",
        CAUSAL_CONV1D_FORCE_BUILD="TRUE",
    )
    if "setuptools_scm" in setup.read_text():
        subprocess.run([*PIP, "-t", source / ".scm", "setuptools-scm<8"], check=True)
    os.environ["PYTHONPATH"] = str(source / ".scm")
    return source


def _against_an_expert(
    root: Path, requirement: str, targets: str, limit: float, *options: str
) -> str:
    source = _prepared(root, requirement)
    install = [*PIP, "--no-build-isolation", "--upgrade", "-t", "site", str(source)]
    clean = functools.partial(shutil.rmtree, source / "build", ignore_errors=True)
    ours = Job([*NINJAFIX, "run", *options, "--gpu", "8.0", "--", *install], clean)
    return row(
        f"`{' '.join(['run', *options])}`, {requirement}, {targets}",
        "an expert's `pip install`",
        limit,
        ours,
        Job(install, clean),
        1,
    )


def one_target(root: Path) -> Iterator[str]:
    for requirement in ONE_TARGET:
        yield _against_an_expert(root, requirement, "one target", 0.43)


def many_targets(root: Path) -> Iterator[str]:
    yield _against_an_expert(root, "causal-conv1d==1.6.0", "its own targets", 0.17, "--fast")


def second_environment(root: Path) -> Iterator[str]:
    source = _prepared(root, "torch-spline-conv==1.2.2")
    jobs = []
    for name in ("first", "second"):
        python, _ = _environment(root / name)
        install = [python, "-m", "pip", "install", "--no-deps", "--no-build-isolation", str(source)]
        jobs.append(Job([*NINJAFIX, "run", "--gpu", "8.0", "--", *install]))
    first, second = (once(job).seconds for job in jobs)
    figures = f"{second:.3g} s | {first:.3g} s | **{second / first:.2f}** | 0.1"
    yield f"| `run`, torch-spline-conv 1.2.2, in a second environment | the first | {figures} |"


def rescue(root: Path) -> Iterator[str]:
    """The clean build runs the manifest that the rescue has left, so it has the final flags."""
    os.chdir(_source_of(root, "modulated-deform-conv==1.0.2"))
    ours = Job([*NINJAFIX, "run", "--gpu", "8.0", "--", sys.executable, "setup.py", "build_ext"])
    theirs = Job(["sh", "-c", "cd build/temp.* && ninja -t clean && ninja"])
    work = "CPU time to rescue modulated-deform-conv 1.0.2"
    yield row(work, "ninja with the final flags", 1.2, ours, theirs, 1, "cpu_seconds")


if __name__ == "__main__":
    main(check, download, one_target, many_targets, second_environment, rescue)
