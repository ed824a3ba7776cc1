"""Capturing an installer's stderr, to explain a failure that happens before any build."""

from __future__ import annotations

import contextlib
import os
import select
import subprocess
from typing import Callable

_STDOUT = 1
_STDERR = 2
KEPT_BYTES = 4 << 20
_LAST_READS = 64  # enough to drain a pipe or a terminal


class Relay:
    """Forwards stderr unchanged and keeps its last part. Uses a pseudo-terminal if needed."""

    def __init__(self, before_output: Callable[[], None]) -> None:
        self.before_output = before_output
        self.output = bytearray()
        self.is_open = True
        self._is_terminal = os.isatty(_STDERR)
        self._reader, self._writer = _terminal() if self._is_terminal else os.pipe()
        self._follow_window()

    @property
    def streams(self) -> dict[str, int]:
        """The Popen arguments. If stdout and stderr are one file, both are relayed, in order."""
        names = ("stdout", "stderr") if os.path.sameopenfile(_STDOUT, _STDERR) else ("stderr",)
        return dict.fromkeys(names, self._writer)

    def forward(self, seconds: float) -> bool:
        """Forward waiting output. Return False if there was none within that time."""
        self._follow_window()
        if not select.select([self._reader], [], [], seconds)[0]:
            return False
        data = self._read()
        if not data:
            self._close()
            return False
        self.before_output()
        self.output += data
        del self.output[:-KEPT_BYTES]
        try:
            _write_all(data)
        except OSError:
            self._close()  # our reader has gone, so the command should get a broken pipe too
        return self.is_open

    def finish(self) -> None:
        """Forward the last output. If a background process may still write, let `cat` take over."""
        os.close(self._writer)
        for _ in range(_LAST_READS):
            if not (self.is_open and self.forward(0.02)):
                break
        if self.is_open:
            quietly = ["/bin/sh", "-c", "exec cat 2>/dev/null"]
            subprocess.Popen(quietly, stdin=self._reader, stdout=_STDERR, start_new_session=True)
        self._close()

    def _read(self) -> bytes:
        with contextlib.suppress(OSError):  # how a pseudo-terminal reports its end
            return os.read(self._reader, 1 << 16)
        return b""

    def _close(self) -> None:
        if self.is_open:
            self.is_open = False
            os.close(self._reader)

    def _follow_window(self) -> None:
        if self._is_terminal:
            import fcntl
            import termios

            with contextlib.suppress(OSError):
                size = fcntl.ioctl(_STDERR, termios.TIOCGWINSZ, bytes(8))
                fcntl.ioctl(self._reader, termios.TIOCSWINSZ, size)


def _terminal() -> tuple[int, int]:
    import tty

    reader, writer = os.openpty()
    tty.setraw(writer)  # the real terminal translates line ends
    return reader, writer


def _write_all(data: bytes) -> None:
    while data:
        select.select([], [_STDERR], [])  # Node.js and some CI runners leave it non-blocking
        with contextlib.suppress(BlockingIOError):
            data = data[os.write(_STDERR, data) :]
