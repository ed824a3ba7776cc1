"""A temporary folder for long commands. Neither it nor they outlive us, even after SIGKILL."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Callable, Iterator, Mapping, NamedTuple, Sequence

from ninjafix.system.files import make_dirs, user_dir
from ninjafix.system.process import Output, kill, terminator
from ninjafix.system.text import decode, without_passwords

# ninja gives each compiler a process group of its own, so they are found by this variable.
_MARK = "NINJAFIX_SCRATCH"
# Its stdin is a pipe from us, which closes when we end.
_CLEAN_UP_ON_EOF = f"""
import contextlib, os, shutil, sys, time
mark = b"\\0{_MARK}=" + os.fsencode(sys.argv[1])
def kill_if_marked(pid):
    with contextlib.suppress(OSError), open("/proc/%s/environ" % pid, "rb") as file:
        if mark in b"\\0" + file.read():
            os.kill(int(pid), 9)
            return True
os.read(0, 1)
for attempt in range(100 if os.path.isdir("/proc/self") else 0):
    if not [pid for pid in os.listdir("/proc") if pid.isdigit() and kill_if_marked(pid)]:
        break
    time.sleep(0.02)
shutil.rmtree(sys.argv[1], ignore_errors=True)
"""

Show = Callable[[str], None]


class Scratch(NamedTuple):
    folder: Path

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="", dir=self.folder))

    @property
    def variables(self) -> dict[str, str]:
        """These tie a process, its children and their temporary files to the folder."""
        return dict.fromkeys((_MARK, "TMPDIR"), str(self.folder))

    def run(
        self, argv: Sequence[str], env: Mapping[str, str], show: Show = lambda line: None
    ) -> Output:
        """Run a command to its end, and pass each line of its output to `show`."""
        process = subprocess.Popen(
            argv,
            env={**env, **self.variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        terminate = terminator(process)
        try:
            lines = []
            for data in process.stdout or ():
                line = without_passwords(decode(data)).replace(os.linesep, "\n")
                lines.append(line)
                show(line)
            return Output(process.wait(), "".join(lines))
        finally:
            terminate()
            kill(process)


@contextlib.contextmanager
def scratch_space() -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="ninjafix-", dir=runnable_temp()) as name:
        folder = os.path.realpath(name)
        cleaner = [sys.executable, "-I", "-S", "-c", _CLEAN_UP_ON_EOF, folder]
        with subprocess.Popen(cleaner, stdin=subprocess.PIPE, start_new_session=True):
            yield Scratch(Path(folder))


def runnable_temp() -> str:
    """Libraries are loaded from the folder, which some clusters forbid for /tmp."""
    usual = tempfile.gettempdir()
    if sys.platform == "linux" and os.statvfs(usual).f_flag & os.ST_NOEXEC:
        make_dirs(user_dir("cache"))
        return str(user_dir("cache"))
    return usual


def run_to_end(
    argv: Sequence[str], env: Mapping[str, str], show: Show = lambda line: None
) -> Output:
    with scratch_space() as scratch:
        return scratch.run(argv, env, show)
