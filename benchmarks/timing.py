"""Timing two commands in turn, and printing their ratio as a row of a Markdown table."""

from __future__ import annotations

import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Sequence

NINJAFIX = [sys.executable, "-m", "ninjafix"]


class Job(NamedTuple):
    argv: Sequence[str]
    before: Callable[[], object] = lambda: None
    status: int = 0


class Timing(NamedTuple):
    seconds: float
    megabytes: int
    cpu_seconds: float


def once(job: Job) -> Timing:
    job.before()
    with tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(job.argv, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.WEXITSTATUS(status)
        if process.returncode != job.status:
            errors.seek(0)
            tail = errors.read().decode()[-2000:]
            sys.exit(f"{shlex.join(job.argv)}: status {process.returncode}\n{tail}")
    return Timing(seconds, usage.ru_maxrss >> 10, usage.ru_utime + usage.ru_stime)


def row(
    work: str,
    against: str,
    limit: float,
    ours: Job,
    theirs: Job,
    repeats: int,
    clock: str = "seconds",
) -> str:
    pairs = [(once(ours), once(theirs)) for _ in range(repeats)]
    mine, other = (statistics.median(getattr(t, clock) for t in side) for side in zip(*pairs))
    memory, theirs_needs = (max(t.megabytes for t in side) for side in zip(*pairs))
    figures = f"{mine:.3g} s, {memory} MB | {other:.3g} s, {theirs_needs} MB"
    figures += f" | **{mine / other:.2f}** | {limit}"
    return f"| {work} | {against} | {figures} |"


def main(*benchmarks: Callable[[Path], Iterator[str]]) -> None:
    """Run those that the command line names, or all. Each gets a temporary folder as its home."""
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ.setdefault("PIP_CONFIG_FILE", os.path.expanduser("~/.config/pip/pip.conf"))
    # As after an install, Python's modules are compiled once and not on each start.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    print("| work | against | ours | theirs | ratio | at most |\n|---|---|---|---|---|---|")
    for name in sys.argv[1:] or by_name:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            os.environ.update(TORCH_EXTENSIONS_DIR=f"{folder}/cache", HOME=folder)
            for line in by_name[name](Path(folder)):
                print(line, flush=True)
