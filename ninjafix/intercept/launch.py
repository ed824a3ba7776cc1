"""Running the user's command so that signals, stdin and the terminal behave as usual."""

from __future__ import annotations

import contextlib
import errno
import os
import select
import signal
import subprocess
import sys
from typing import Any, Callable, Iterator, Mapping, NoReturn, Sequence

from ninjafix.intercept.relay import Relay
from ninjafix.system.process import end_with_parent, which

_FORWARDED = ("INT", "QUIT", "TERM", "HUP", "USR1", "USR2", "ALRM")
_WITNESS_WAIT = 0.15  # seconds


def launch(
    command: Sequence[str],
    environment: Mapping[str, str],
    meanwhile: Callable[[], None],
    before_output: Callable[[], None] | None,
) -> tuple[int, bytearray]:
    """Run the command, calling `meanwhile` regularly. Return its status, or minus its signal.

    With `before_output`, its stderr passes through us, and the end of that is returned too.
    """
    relay = Relay(before_output) if before_output else None
    numbers = {getattr(signal, f"SIG{name}"): name for name in _FORWARDED}
    received: list[int] = []
    before = {n: signal.signal(n, lambda number, _: received.append(number)) for n in numbers}
    ignored = [number for number, handler in before.items() if handler == signal.SIG_IGN]
    with _witness(numbers) as came_to_group:
        try:
            process = _start(
                command, {**os.environ, **environment}, relay.streams if relay else {}, ignored
            )
            while process.poll() is None:
                if relay and relay.is_open:
                    relay.forward(0.05)
                else:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(0.05)
                while received:
                    number = received.pop(0)
                    if not came_to_group(number):  # else the command has it already
                        process.send_signal(number)
                meanwhile()
            return process.returncode, relay.output if relay else bytearray()
        finally:
            if relay:
                relay.finish()
            for number, handler in before.items():
                signal.signal(number, handler)


def _start(
    command: Sequence[str], env: Mapping[str, str], streams: dict[str, Any], ignored: list[int]
) -> subprocess.Popen[bytes]:
    end_with_us = end_with_parent("SIGKILL")

    def prepare() -> None:
        if end_with_us:
            end_with_us()
        for number in ignored:  # as under nohup
            signal.signal(number, signal.SIG_IGN)

    options = {"env": env, "close_fds": False, "preexec_fn": prepare, **streams}
    try:
        return subprocess.Popen(command, **options)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    # A shell runs a script that has no #! line by itself.
    return subprocess.Popen(["/bin/sh", which(command[0]) or command[0], *command[1:]], **options)


@contextlib.contextmanager
def _witness(numbers: Mapping[int, str]) -> Iterator[Callable[[int], bool]]:
    """Yield a function that tells whether a signal went to our whole process group.

    A process cannot see that by itself, so a shell in the same group reports the signals it gets.
    """
    traps = "".join(
        f"trap 'got=1; echo {int(number)}' {name}; " for number, name in numbers.items()
    )
    script = f'{traps}echo; while got=; read -r line || [ -n "$got" ]; do :; done'
    with subprocess.Popen(
        ["/bin/sh", "-c", script],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as shell:
        assert shell.stdout
        output = shell.stdout
        seen = []
        output.readline()  # the traps are set

        def came_to_group(number: int) -> bool:
            while select.select([output], [], [], 0 if number in seen else _WITNESS_WAIT)[0]:
                line = output.readline()
                if not line:
                    break
                seen.append(int(line))
            is_seen = number in seen
            seen[:] = [each for each in seen if each != number]
            return is_seen

        yield came_to_group


def exit_with(status: int) -> NoReturn:
    """Exit with this status, even if stderr is closed. If it is negative, end by that signal."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with contextlib.suppress(OSError):
            stream.flush()
    if status < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # do not overwrite the command's core dump
        with contextlib.suppress(OSError, ValueError):
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    # Windows reports a crash as a number above 2**31, which `_exit` takes only as a negative one.
    os._exit(128 - status if status < 0 else status - (status >> 31 << 32))
