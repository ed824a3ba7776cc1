"""How many compilers this machine can run at once."""

from __future__ import annotations

import os
import re

from ninjafix.system.files import read_text

GB_PER_JOB = 3  # nvcc on torch's headers


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def free_memory() -> int | None:
    """Return the free memory in bytes, capped by the cgroup limits of Docker or Slurm."""
    available = re.search(r"MemAvailable:\s+(\d+) kB", read_text("/proc/meminfo"))
    limits = [int(available[1]) << 10] if available else []
    for group in ["", *re.findall(r"^\d+:(?:memory)?:(/.*)", read_text("/proc/self/cgroup"), re.M)]:
        parts = group.split("/")
        for depth in range(1, len(parts) + 1):
            path = "/".join(parts[:depth])
            for file in (f"{path}/memory.max", f"/memory{path}/memory.limit_in_bytes"):
                limit = read_text(f"/sys/fs/cgroup{file}").strip()
                if limit.isdigit():
                    limits.append(int(limit))
    return min(limits, default=None)


def jobs_in_memory(gb_per_job: int = GB_PER_JOB) -> int | None:
    memory = free_memory()
    return None if memory is None else max(1, memory // (gb_per_job << 30))


def ninja_jobs() -> int:
    """As many compilers as ninja starts."""
    return cores() + 2


def jobs_if_memory_is_short(gb_per_job: int = GB_PER_JOB) -> int | None:
    jobs = jobs_in_memory(gb_per_job)
    return jobs if jobs and jobs < ninja_jobs() else None


def default_jobs() -> int:
    asked = os.environ.get("MAX_JOBS", "")
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    return min(cores(), jobs_in_memory() or cores())


def has_jobserver() -> bool:
    return "--jobserver-" in os.environ.get("MAKEFLAGS", "")
