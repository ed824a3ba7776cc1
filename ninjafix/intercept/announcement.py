"""Says what a package's build will cost before it starts, and follows it by its object files."""

from __future__ import annotations

import contextlib
import json
import os
import pickle
import shlex
import time
from pathlib import Path
from typing import NamedTuple

from ninjafix.command.call import Command
from ninjafix.command.gencode import targets_of
from ninjafix.intercept.events import send_event
from ninjafix.intercept.reporting import Progress, send_message, take_progress
from ninjafix.intercept.settings import WrapperSettings
from ninjafix.intercept.target_variables import listed_targets
from ninjafix.machine.machine import Machine
from ninjafix.model.targets import Target
from ninjafix.packages.cost import Cost, cost_of_sources, duration, fast_hint
from ninjafix.packages.project import Project
from ninjafix.system.digest import digest
from ninjafix.system.files import stamp
from ninjafix.system.wrappers import EVENTS

_KIND = "compiling"


class _Compiling(NamedTuple):
    name: str
    cost: Cost
    folder: str  # of its objects
    started: float


def announce(settings: WrapperSettings, project: str, folder: str, listed: str) -> str:
    """`listed` is a file with each extension's sources and nvcc flags, as JSON.

    Return the file to remove when the build ends.
    """
    policy = settings.policy
    gpus = {Target(gpu.capability).name for gpu in Machine(policy=policy).gpus(policy)}
    sources = []
    unused: set[str] = set()
    for paths, flags in json.loads(Path(listed).read_bytes()):
        (call,) = Command(shlex.join(["nvcc", "-c", *flags])).calls()
        names = {each.name for each in policy.targets or targets_of(call) or listed_targets()}
        if gpus and not policy.arch and any(path.endswith(".cu") for path in paths):
            unused |= set(sorted(names - gpus)[len(gpus - names) :])
        count = len(gpus) if gpus and (policy.fast or not names) else len(names)
        sources += [(path, max(count, 1) if path.endswith(".cu") else 0) for path in paths]
    if not sources:
        return ""
    name = Project(Path(project)).name
    cost = cost_of_sources(name, sources)
    hint = "" if policy.fast else fast_hint(len(unused))
    send_message(f"{name}: compiling {cost}. {hint}".strip())
    event = digest(os.fsencode(project))[:16]
    send_event(_KIND, pickle.dumps(_Compiling(name, cost, folder, time.time())), event)
    return os.path.join(os.environ.get(EVENTS, ""), f"{event}.{_KIND}")


class Follower:
    """Reads the progress of whatever is being built, from the folder of events."""

    def __init__(self, events: str) -> None:
        self.events = events
        self._looked = 0.0
        self._package: Progress | None = None

    def progress(self) -> Progress | None:
        if time.monotonic() - self._looked > 1:
            self._looked = time.monotonic()
            self._package = self._of_package()
        latest = take_progress(self.events)
        return latest if latest and latest.unit != "files" else self._package or latest

    def _of_package(self) -> Progress | None:
        for file in Path(self.events).glob(f"*.{_KIND}"):
            with contextlib.suppress(OSError):
                name, cost, folder, started = pickle.loads(file.read_bytes())
                objects = (path for end in ("o", "obj") for path in Path(folder).rglob(f"*.{end}"))
                times = [(stamp(path) or [0, 0])[1] / 1e9 for path in objects]
                finished = min(sum(each > started for each in times), cost.files)
                since_last = time.time() - max([started, *times])
                elapsed = time.time() - started
                left = duration(cost.left(finished, elapsed, since_last))
                return Progress(name, finished, cost.files, elapsed, left=left)
        return None
