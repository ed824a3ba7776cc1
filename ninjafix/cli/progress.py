"""Showing the progress of downloads, and of builds under `run`."""

from __future__ import annotations

import sys
import time
from itertools import dropwhile

from ninjafix.cli.output import echo, notify, redraw
from ninjafix.intercept.reporting import Progress
from ninjafix.machine.machine import Invocation
from ninjafix.machine.python import find_python
from ninjafix.toolchain.fetch import Fetcher

_LOG_INTERVAL = 30  # seconds between two lines in a log


class RunDisplay:
    """On a terminal, progress is one line that is redrawn. In a log, it is a line now and then."""

    def __init__(self) -> None:
        self._is_terminal = bool(sys.stderr) and sys.stderr.isatty()
        self._line = ""  # the last one drawn
        self._logged = 0.0
        self._messages: set[str] = set()

    def message(self, line: str) -> None:
        if line not in self._messages:
            self._messages.add(line)
            self.progress(None)
            notify(line)

    def progress(self, progress: Progress | None) -> None:
        line = ""
        if progress and progress.total:
            line = str(progress)
            waited = min(progress.seconds, time.monotonic() - self._logged)
            if not self._is_terminal and waited >= _LOG_INTERVAL:
                self._logged = time.monotonic()
                notify(line)
        if line != self._line:
            self._line = line
            redraw(line and f"ninjafix: {line}")


def invocation_of(allowed: bool, python: str | None, command: str) -> Invocation:
    """Where downloads are not `allowed`, findings show how to add --download."""
    fetcher = Fetcher(lambda: find_python(python), lambda line: echo(line, err=True), _download_bar)
    arguments = tuple(dropwhile(lambda word: word != command, sys.argv))
    return Invocation(arguments, fetcher.install if allowed else None)


def _download_bar(name: str, received: int, size: int) -> None:
    if size:
        filled = "#" * (30 * received // size)
        bar = f"{name} [{filled:<30}] {received // 10**6} of {size // 10**6} MB"
        is_done = size - received <= 2 << 20
        redraw("" if is_done else bar)
