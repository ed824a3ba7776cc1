"""What a build will cost. The times are rough, and were measured with the lighter headers."""

from __future__ import annotations

import os
import re
from typing import NamedTuple, Sequence

from ninjafix.machine.binaries import fatbins_of
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.recipes import recipe_named
from ninjafix.system.files import read_text
from ninjafix.system.resources import cores, default_jobs
from ninjafix.system.text import plural

# Seconds of one core.
_START = 10
_PLAIN_FILE = 2
_HEADERS = 18  # of torch, for the host
_EACH_TARGET = 12  # nvcc reads them again, and compiles the kernels
_KERNEL_BYTES_A_SECOND = 100_000

_USES_TORCH = re.compile(r"""#\s*include\s*("|<(torch|ATen|c10|TH|pybind11))""")
_MANY_TARGETS = 3


class Cost(NamedTuple):
    files: int
    targets: int
    seconds: float
    jobs: int

    def __str__(self) -> str:
        work = plural(self.files, "file")
        if self.targets:
            work += f" for {plural(self.targets, 'GPU target')}"
        return f"{work}, {duration(self.seconds)} on {plural(self.jobs, 'core')}"

    def left(self, finished: int, elapsed: float, since_last: float) -> float:
        """Return the seconds that remain. As more files finish, their pace counts for more.

        A file that is still running long after the others is likely to go on for a while.
        """
        running = min(self.jobs, self.files - finished)
        done = (finished + running / 2) / self.files
        by_pace = elapsed * (1 - done) / done
        as_planned = max(self.seconds - elapsed, by_pace / 2)
        weight = min(finished / (2 * self.jobs), 1)
        return max(weight * by_pace + (1 - weight) * as_planned, since_last / 2)


def duration(seconds: float) -> str:
    if seconds < 40:
        return "under a minute"
    if seconds < 100 * 60:
        return f"about {plural(round(seconds / 60), 'minute')}"
    return f"about {plural(round(seconds / 3600), 'hour')}"


def cost_of_sources(name: str, sources: Sequence[tuple[str, int]]) -> Cost:
    """Each source comes with the number of its GPU targets."""
    each_target = recipe_named(name).kernel_seconds
    times = []
    for path, targets in sources:
        if _USES_TORCH.search(read_text(path)):
            times.append(_HEADERS + targets * (each_target or _EACH_TARGET))
        else:
            times.append(_PLAIN_FILE + targets * (each_target or _PLAIN_FILE))
    return _cost(times, max(targets for _, targets in sources))


def cost_of_rebuild(package: Distribution) -> Cost:
    """Its binaries have a fatbin for each CUDA file, which grows with the time to compile it."""
    each_target = recipe_named(package.name).kernel_seconds or _EACH_TARGET
    binaries = list(filter(os.path.isfile, package.binaries))
    fatbins = [fatbin for path in binaries for fatbin in fatbins_of(path)]
    counts = [len({target.name for target in fatbin.targets}) for fatbin in fatbins]
    times = [
        _HEADERS + max(count * each_target, fatbin.size / _KERNEL_BYTES_A_SECOND)
        for fatbin, count in zip(fatbins, counts)
    ]
    count = len(binaries) or 1
    times += [_HEADERS] * count  # each has a C++ file too
    return _cost(times, max(counts, default=0))


def _cost(times: Sequence[float], targets: int) -> Cost:
    jobs = min(default_jobs(), cores())
    return Cost(len(times), targets, _START + max(sum(times) / jobs, max(times)), jobs)


def fast_hint(unused: int) -> str:
    if unused < _MANY_TARGETS:
        return ""
    return (
        f"{unused} of the build's GPU targets are for other GPUs. --fast leaves them "
        "out, which can make it several times as fast."
    )
