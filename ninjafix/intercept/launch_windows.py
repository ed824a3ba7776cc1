"""Running the user's command on Windows, which sends Ctrl-C to each process of the console."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import threading
from typing import IO, Callable, Mapping, Sequence

from ninjafix.intercept.relay import KEPT_BYTES
from ninjafix.system.process import which


def launch(
    command: Sequence[str],
    environment: Mapping[str, str],
    meanwhile: Callable[[], None],
    before_output: Callable[[], None] | None,
) -> tuple[int, bytearray]:
    """The same as `intercept.launch.launch`."""
    before = signal.signal(signal.SIGINT, lambda *_: None)
    errors = bytearray()
    try:
        process = subprocess.Popen(
            [which(command[0]) or command[0], *command[1:]],
            env={**os.environ, **environment},
            stderr=subprocess.PIPE if before_output else None,
        )
        relay = threading.Thread(
            target=_relay, args=(process.stderr, errors, before_output), daemon=True
        )
        relay.start()
        while process.poll() is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
            meanwhile()
        relay.join(1)  # a compiler's server can keep the pipe open
        return process.returncode, errors
    finally:
        signal.signal(signal.SIGINT, before)


def _relay(pipe: IO[bytes] | None, kept: bytearray, before_output: Callable[[], None]) -> None:
    while pipe and (data := os.read(pipe.fileno(), 1 << 16)):
        before_output()
        kept += data
        del kept[:-KEPT_BYTES]
        with contextlib.suppress(OSError):
            sys.stderr.buffer.write(data)
            sys.stderr.buffer.flush()
