"""Choosing a ninja and running it."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import time
from typing import Callable, Mapping, NamedTuple, Sequence

from ninjafix.machine.python import active_prefix
from ninjafix.machine.torch import Torch
from ninjafix.manifest.graph import Manifest
from ninjafix.model.errors import NinjafixError
from ninjafix.model.versions import parse_version
from ninjafix.system.platform import WINDOWS
from ninjafix.system.process import end_with_parent, run_cached, run_program, terminator, which
from ninjafix.system.scratch import scratch_space
from ninjafix.system.text import decode
from ninjafix.system.wrappers import BYPASS, real_program

_STATUS = re.compile(r"^\[(\d+)/(\d+)\] ", re.M)
_FAILURE = re.compile(
    r"^FAILED: (\[code=\d+\])? ?(.*?) *\n.*\n((?:(?!FAILED: |\[\d+/\d+\] |ninja: build st).*\n)*)",
    re.M,
)

Progress = Callable[[int, int, float], None]  # finished, total, seconds


class FailedStep(NamedTuple):
    output: str  # the failed edge's output; empty for an error of ninja itself
    text: str


class Run(NamedTuple):
    status: int
    text: str

    @property
    def did_work(self) -> bool:
        return bool(_STATUS.search(self.text))

    @property
    def failures(self) -> list[FailedStep]:
        found = [
            FailedStep(m[2], f"{m[3]}FAILED: {m[1] or ''}\n") for m in _FAILURE.finditer(self.text)
        ]
        return found or ([FailedStep("", self.text)] if self.status else [])


class Ninja(NamedTuple):
    path: str

    @property
    def version(self) -> tuple[int, ...]:
        return parse_version(run_cached([self.path, "--version"]).text.strip())

    @property
    def log_version(self) -> int:
        return 7 if self.version >= (1, 13) else 6 if self.version >= (1, 12) else 5

    def has_work(self, manifest: Manifest) -> bool:
        answer = run_program([self.path, "-n", "-f", manifest.name], None, manifest.directory)
        return answer.status != 0 or "no work to do" not in answer.text

    def run(
        self,
        manifest: Manifest,
        arguments: Sequence[str],
        progress: Progress,
        should_stop: Callable[[list[FailedStep]], bool] = lambda failures: False,
        variables: Mapping[str, str] | None = None,
    ) -> Run:
        """After the first failure, `should_stop` is asked each time that ninja prints more."""
        env = {**os.environ, **(variables or {}), "NINJA_STATUS": "[%f/%t] ", BYPASS: "1"}
        env.pop("CLICOLOR_FORCE", None)
        total = sum(bool(edge.command) for edge in manifest.edges)  # until ninja prints its own
        with scratch_space() as scratch:
            # A stopped nvcc leaves its temporary files. sccache's server would outlive the folder.
            if not any("sccache" in edge.command for edge in manifest.edges):
                env["TMPDIR"] = str(scratch.folder)
            output = scratch.folder / "log"
            with open(output, "wb") as writer, open(output, "rb") as reader:
                process = subprocess.Popen(
                    [self.path, "-f", manifest.name, *arguments],
                    cwd=manifest.directory,
                    env=env,
                    stdout=writer,
                    stderr=subprocess.STDOUT,
                    preexec_fn=end_with_parent("SIGTERM"),  # our lock is released if we are killed
                )
                _watch(process, lambda: _text(reader.read()), progress, total, should_stop)
            return Run(process.returncode, _text(output.read_bytes()))


def _text(output: bytes) -> str:
    return decode(output).replace(os.linesep, "\n")


def _watch(
    process: subprocess.Popen[bytes],
    read: Callable[[], str],
    progress: Progress,
    total: int,
    should_stop: Callable[[list[FailedStep]], bool],
) -> None:
    started = time.monotonic()
    counts = ("0", str(total))
    text = ""
    # ninja forwards the signal to its compilers, and waits for them.
    terminate = terminator(process)
    try:
        while process.poll() is None:
            text += (new := read())
            counts = (counts, *_STATUS.findall(new))[-1]
            if new and (failures := Run(0, text).failures) and should_stop(failures):
                terminate()
            progress(int(counts[0]), int(counts[1]), time.monotonic() - started)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.25)
    except BaseException:
        terminate()
        _wait(process)
        raise


def _wait(process: subprocess.Popen[bytes]) -> None:
    # Avoid `process.wait()`: an interrupt can leave Popen's internal lock held, and it would hang.
    with contextlib.suppress(OSError):
        if process.returncode is None:
            process.returncode = process.wait() if WINDOWS else os.waitpid(process.pid, 0)[1]


def bundled_ninja() -> str | None:
    try:
        import ninja
    except ImportError:
        return None
    return which(os.path.join(ninja.BIN_DIR, "ninja"))


def environment_ninja(torch: Torch | None) -> str | None:
    python = torch and torch.python
    if not python:
        return None
    names = ("ninja", "Scripts/ninja", "Library/bin/ninja")
    return next(filter(None, (which(f"{os.path.dirname(python)}/{n}") for n in names)), None)


def is_active(torch: Torch | None) -> bool:
    """Whether the user's shell is set up for the environment of this torch."""
    if not (torch and torch.prefix):
        return False
    python = which("python") or which("python3")
    prefixes = [active_prefix(), python and os.path.dirname(os.path.dirname(python))]
    prefixes.append(python and os.path.dirname(python))  # where it is on Windows
    return os.path.realpath(torch.prefix) in map(os.path.realpath, filter(None, prefixes))


def choose_ninja(given: str | None, torch: Torch | None, log_version: int | None) -> Ninja:
    """Choose the ninja that the user's command will use. Another version rebuilds everything."""
    if given:
        ninja = Ninja(which(given) or given)
        if not ninja.version:
            raise NinjafixError(f"{given} is not a working ninja")
        return ninja
    on_path = real_program("ninja")
    paths = [environment_ninja(torch), on_path, bundled_ninja()]
    working = [ninja for ninja in map(Ninja, filter(None, paths)) if ninja.version]
    if not working:
        raise NinjafixError("no working ninja was found", "Install one: pip install ninja")
    if on_path and Ninja(on_path) in working and is_active(torch):
        return Ninja(on_path)
    return next((ninja for ninja in working if ninja.log_version == log_version), working[0])
