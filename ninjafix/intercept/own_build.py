"""Intercepting a build that ninjafix starts itself, to replace a package."""

from __future__ import annotations

import contextlib
import threading
import time
from typing import Callable, Iterator

from ninjafix.intercept.announcement import Follower
from ninjafix.intercept.reporting import collect, take_messages
from ninjafix.intercept.session import Session
from ninjafix.intercept.settings import RunOptions
from ninjafix.model.policy import Policy
from ninjafix.repair.source_build import Intercepted
from ninjafix.system.scratch import Scratch
from ninjafix.system.wrappers import EVENTS

_PROGRESS_INTERVAL = 30  # seconds


@contextlib.contextmanager
def intercepted(
    python: str,
    options: RunOptions,
    scratch: Scratch,
    notify: Callable[[str], None],
    policy: Policy,
) -> Iterator[Intercepted]:
    folder = str(scratch.new_folder())
    build = Intercepted({**Session(policy, python, options).environment, EVENTS: folder}, [])
    ended = threading.Event()
    watcher = threading.Thread(target=_pass_on_events, args=(folder, notify, ended), daemon=True)
    watcher.start()
    try:
        yield build
    finally:
        ended.set()
        watcher.join()
    events = collect(folder)
    for warning in events.warnings:
        notify(f"warning: {warning}")
    for _, report in events.reports:
        if not report.ok:
            build.problems.extend(finding for finding in report.findings if finding.blocks)


def _pass_on_events(folder: str, notify: Callable[[str], None], ended: threading.Event) -> None:
    said: set[str] = set()
    follower = Follower(folder)
    last_progress = time.monotonic()
    is_last = False
    while not is_last:
        is_last = ended.wait(0.1)
        for line in take_messages(folder):
            if line not in said:
                said.add(line)
                notify(line)
        progress = follower.progress()
        if progress and time.monotonic() - last_progress > _PROGRESS_INTERVAL:
            last_progress = time.monotonic()
            notify(str(progress))
