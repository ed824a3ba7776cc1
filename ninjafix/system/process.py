"""Running other programs with a time limit, and finding them on PATH."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Callable, Iterator, Mapping, NamedTuple, Optional, Sequence

from ninjafix.system.cache import cached_on_disk
from ninjafix.system.platform import WINDOWS
from ninjafix.system.text import decode

TIMED_OUT = 124
_PR_SET_PDEATHSIG = 1

_WINDOWS_SUFFIXES = (".exe", ".bat", ".cmd")


class Output(NamedTuple):
    status: int
    text: str


Communicate = Callable[[bytes, Optional[float]], Output]  # takes the input and a time limit


def run_program(
    argv: Sequence[str],
    timeout: float | None = 30,
    cwd: str | Path | None = None,
    env: Mapping[str, str] | None = None,
) -> Output:
    """Run a program, and return its status and its combined stdout and stderr."""
    with started(argv, cwd, env) as reply:
        return reply(b"", timeout)


@contextlib.contextmanager
def started(
    argv: Sequence[str], cwd: str | Path | None, env: Mapping[str, str] | None
) -> Iterator[Communicate]:
    """Start a program now. The yielded function sends its input and waits for its output."""
    env = {**os.environ, "LC_ALL": "C"} if env is None else env
    # Not a pipe: a daemon that the program starts, like a cache's server, would keep one open.
    with tempfile.TemporaryFile() as file:
        try:
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=subprocess.PIPE,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            failure = Output(127, f"{argv[0]}: {getattr(error, 'strerror', error)}")
            process = None

        def communicate(data: bytes, timeout: float | None) -> Output:
            if process is None:
                return failure
            if not _ends_in_time(process, data, timeout):
                return Output(TIMED_OUT, f"{argv[0]} gave no answer in {timeout:g} s")
            file.seek(0)
            return Output(process.returncode, decode(file.read()).replace(os.linesep, "\n"))

        try:
            yield communicate
        finally:
            if process and process.returncode is None:
                kill(process)


def _ends_in_time(process: subprocess.Popen[bytes], data: bytes, timeout: float | None) -> bool:
    """Wait in a thread: with a timeout, Popen polls, which adds up to 50 ms to each call."""
    waiter = threading.Thread(target=process.communicate, args=(data,), daemon=True)
    waiter.start()
    waiter.join(timeout)
    return not waiter.is_alive()


def kill(process: subprocess.Popen[bytes]) -> None:
    # Wait only briefly: a process that is stuck in the GPU driver never ends.
    with contextlib.suppress(OSError, subprocess.TimeoutExpired):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait(0.5)
    for pipe in filter(None, (process.stdin, process.stdout)):
        with contextlib.suppress(OSError):
            pipe.close()


def run_cached(argv: Sequence[str], also: Sequence[str] = ()) -> Output:
    """Like `run_program`, but cached until the program or a file in `also` changes."""
    question = "\0".join(argv)
    answer = cached_on_disk(
        question, [argv[0], *also], lambda: run_program(argv), lambda a: 0 <= a.status < TIMED_OUT
    )
    return Output(*answer)


def which(program: str, directory: str | Path | None = None) -> str | None:
    """Return the file that a shell in `directory` would run for `program`."""
    if "\0" in program:
        return None
    if os.path.dirname(program) and directory is not None:
        program = os.path.join(directory, program)
    found = _on_windows(program) if WINDOWS else shutil.which(program)
    return found and os.path.abspath(found)


def _on_windows(program: str) -> str | None:
    """`shutil.which` prefers the current folder, and before Python 3.12 adds no .exe to a path."""
    suffixes = [""] if program.lower().endswith(_WINDOWS_SUFFIXES) else _WINDOWS_SUFFIXES
    folders = [""] if os.path.dirname(program) else path_dirs()
    paths = (os.path.join(folder, program + suffix) for folder in folders for suffix in suffixes)
    return next(filter(os.path.isfile, paths), None)


def folders_in(variable: str) -> list[str]:
    """Return the entries of a variable that is a list like PATH."""
    return list(filter(None, os.environ.get(variable, "").split(os.pathsep)))


def path_dirs() -> list[str]:
    """Return the absolute directories on PATH."""
    return [entry for entry in dict.fromkeys(os.get_exec_path()) if os.path.isabs(entry)]


def own_command() -> list[str]:
    """Return the command that runs this same copy of ninjafix."""
    root = str(Path(__file__).parents[2])
    return [sys.executable, "-c", f"import sys; sys.path[0] = {root!a}; import ninjafix.__main__"]


def terminator(process: subprocess.Popen[bytes]) -> Callable[[], object]:
    """Return a function that stops a new process. Windows has no signal for it to pass on."""
    if sys.platform == "win32":
        from ninjafix.system.windows import put_in_job

        return put_in_job(process.pid)
    return process.terminate


def end_with_parent(signal_name: str) -> Callable[[], object] | None:
    """Return a `preexec_fn` that makes the child get this signal when we end. Linux only."""
    if sys.platform != "linux":
        return None
    try:
        import ctypes
    except ImportError:
        return None
    prctl = ctypes.CDLL(None).prctl
    parent = os.getpid()

    def arrange() -> None:
        if callable(signal.getsignal(signal.SIGTERM)):  # our inherited handler would catch it
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
        prctl(_PR_SET_PDEATHSIG, getattr(signal, signal_name))
        if os.getppid() != parent:
            os._exit(1)

    return arrange
