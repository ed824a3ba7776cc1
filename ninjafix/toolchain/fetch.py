"""Downloading toolchains from conda-forge into the user's data folder."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from typing import Callable

from ninjafix.builds.lock import Lock
from ninjafix.machine.private import MARKER, private_prefixes, store
from ninjafix.machine.python import Python
from ninjafix.model.advice import conda_command
from ninjafix.model.errors import DownloadError
from ninjafix.model.remedies import Argv, CondaInstall, Installers, InstallToolchain
from ninjafix.model.versions import parse_version
from ninjafix.packages.installer import install_into
from ninjafix.system.files import atomic_write, make_dirs, user_dir, write_file
from ninjafix.system.process import Output
from ninjafix.system.scratch import run_to_end
from ninjafix.system.text import encode
from ninjafix.system.wrappers import BYPASS
from ninjafix.toolchain import conda_settings, rattler_script
from ninjafix.toolchain.install import installers_for

_RATTLER = "py-rattler>=0.30,<0.31"  # its interface changes between minor releases
_CONDA_HAS_NONE = re.compile(r"does not exist|nothing provides|PackagesNotFound|not installable")


class Fetcher:
    """`python` is the user's, in case ours is too old for py-rattler or has no pip."""

    def __init__(
        self,
        python: Callable[[], Python],
        notify: Callable[[str], None],
        progress: Callable[[str, int, int], None],
    ) -> None:
        self.python, self.notify, self.progress = python, notify, progress

    def install(self, remedy: InstallToolchain) -> bool:
        """Return False if one of the choices is installed already."""
        if any(private_prefixes(name) for name, _ in remedy.choices):
            return False
        make_dirs(store())
        with store_lock().held(False, self.notify):
            _remove_incomplete()
            # Another process may have installed it while we waited for the lock.
            if not any(
                private_prefixes(name) or self._fetch(name, specs) for name, specs in remedy.choices
            ):
                raise DownloadError(
                    f"{conda_settings.channel()} has no {remedy.what} for this system"
                )
        return True

    def _fetch(self, name: str, specs: Argv) -> bool:
        """Return False if the channel does not have these packages."""
        prefix = store() / name
        try:
            output = self._run(name, prefix, specs)
            if output.status == rattler_script.NO_SOLUTION or (
                output.status and _CONDA_HAS_NONE.search(output.text)
            ):
                return False
            if output.status:
                raise _download_error(name, output.text)
            arrange(prefix)
            write_file(prefix / MARKER, json.dumps({"format": 1, "packages": specs}).encode())
            return True
        finally:
            _remove_incomplete()

    def _run(self, name: str, prefix: Path, specs: Argv) -> Output:
        env = {**os.environ, **conda_settings.network_variables(), BYPASS: "1"}
        conda, size = installers_for(sys.executable).conda, [0]

        def show(line: str) -> None:
            word, _, number = line.strip().partition(" ")
            if word == "size" and number.isdecimal():
                size[0] = int(number)
                self.notify(f"Downloading {name} ({size[0] / 1e6:.0f} MB) into {prefix}")
            elif word == "progress" and number.isdecimal():
                self.progress(name, int(number), size[0])

        try:
            python, folder = self._rattler()
        except DownloadError:
            if not conda:
                raise
            self.notify(f"Downloading {name} into {prefix}, with {conda}")
            create = CondaInstall("", specs, Installers(conda=conda), str(prefix), create=True)
            return run_to_end(conda_command(create), env)
        folders = (user_dir("cache") / "conda", store() / ".downloads", prefix)
        argv = [
            python,
            "-S",
            rattler_script.__file__,
            conda_settings.channel(),
            *map(str, folders),
            *specs,
        ]
        return run_to_end(argv, {**env, "PYTHONPATH": str(folder), "PYTHONSAFEPATH": "1"}, show)

    def _rattler(self) -> tuple[str, Path]:
        """Return a Python that can run py-rattler, and the folder that has it. Installs it once."""
        pythons = [sys.executable] if sys.version_info >= (3, 10) else []
        pythons += [self.python().executable] * (parse_version(self.python().version) >= (3, 10))
        folder = user_dir("data") / re.sub(r"\W+", "-", _RATTLER)
        error = DownloadError(
            "downloading needs Python 3.10 or newer, or micromamba, mamba or conda"
        )
        for python in pythons:
            try:
                if not folder.is_dir():
                    self.notify("Installing py-rattler, the library that downloads conda packages.")
                    install_into(store() / ".rattler", [_RATTLER], installers_for(python), ())
                    (store() / ".rattler").rename(folder)
                return python, folder
            except DownloadError as failure:
                error = failure
        raise error


def store_lock() -> Lock:
    return Lock(store() / "lock", is_a_file=False)


def remove(prefix: Path, notify: Callable[[str], None]) -> None:
    with store_lock().held(False, notify):
        (prefix / MARKER).unlink()
        _remove_incomplete()


def _remove_incomplete() -> None:
    for folder in store().iterdir():
        if folder.is_dir() and not (folder / MARKER).exists():
            shutil.rmtree(folder, ignore_errors=True)


def _download_error(name: str, text: str) -> DownloadError:
    detail = text.strip().rpartition("\n")[2][-400:]
    if re.search(r"(?i)no space left|quota exceeded", text):
        tip = "Free some space, or set XDG_DATA_HOME to a folder on a larger disk."
        return DownloadError(f"cannot install {name}: the disk of {store()} is full", tip)
    if re.search(r"(?i)hash|checksum|sha256", text):
        return DownloadError(
            f"a file of {name} has a wrong checksum: {detail}", "Try again, or use another mirror."
        )
    tip = (
        "Check the network, HTTPS_PROXY, SSL_CERT_FILE and channel_alias in ~/.condarc. For a "
        "machine with no network, run `ninjafix toolchain install` where your home is shared."
    )
    return DownloadError(f"cannot download {name} from {conda_settings.channel()}: {detail}", tip)


def arrange(prefix: Path) -> None:
    """Add the usual names: NVIDIA's layout for a toolkit, and `gcc` and `g++` for a compiler."""
    for target in prefix.glob("targets/*"):
        for usual, real in (("include", "include"), ("lib64", "lib")):
            if (target / real).is_dir() and not os.path.lexists(prefix / usual):
                (prefix / usual).symlink_to((target / real).relative_to(prefix))
    for library in prefix.glob("Library/lib/*.lib"):  # torch looks only in lib/x64 on Windows
        make_dirs(library.parent / "x64")
        shutil.copyfile(library, library.parent / "x64" / library.name)
    for compiler in prefix.glob("bin/*-conda-linux-gnu-g++"):
        for name, real in (("g++", "g++"), ("c++", "g++"), ("gcc", "gcc"), ("cc", "gcc")):
            # conda's gcc skips /usr/include, where Debian keeps some of Python's headers.
            program = shlex.quote(str(compiler)[: -len("g++")] + real)
            with atomic_write(prefix / "bin" / name, mode=0o755) as file:
                file.write(encode(f'#!/bin/sh\nexec {program} -idirafter /usr/include "$@"\n'))
