"""Downloading toolchains from conda-forge into the user's data folder."""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from pathlib import Path
from typing import Callable, NamedTuple

from ninjafix.machine.installers import installers_for
from ninjafix.machine.private import private_prefixes, store
from ninjafix.machine.python import Python, find_python
from ninjafix.model.advice import conda_command
from ninjafix.model.errors import DownloadError, NinjafixError, PackageError
from ninjafix.model.host import Argv
from ninjafix.model.remedies import CondaInstall, InstallToolchain
from ninjafix.model.versions import parse_version
from ninjafix.packages.installer import Installer, Wanted, working_installer
from ninjafix.system.files import read_text, user_dir, write_file
from ninjafix.system.process import Output
from ninjafix.system.scratch import run_to_end, scratch_space
from ninjafix.system.text import encode
from ninjafix.system.wrappers import BYPASS
from ninjafix.toolchain import layout, ownership, rattler_script
from ninjafix.toolchain.conda_settings import DEFAULT_ALIAS, CondaSettings, read_settings

_RATTLER = "py-rattler>=0.30,<0.31"  # its interface changes between minor releases
_CONDA_HAS_NONE = re.compile(r"does not exist|nothing provides|PackagesNotFound|not installable")
# conda and mamba follow the cause of a failure with lines of general advice.
_CAUSE = re.compile(r"^\w+Error:|Transfer finalized|Download error|^critical .*[^:]$")


class Fetcher:
    """`python` is the user's, in case ours is too old for py-rattler or has no pip."""

    def __init__(
        self,
        python: Callable[[], Python],
        notify: Callable[[str], None],
        progress: Callable[[str, int, int], None],
    ) -> None:
        self.python = python
        self.notify = notify
        self.progress = progress

    def install(self, remedy: InstallToolchain) -> bool:
        """Return False if one of the choices is installed already."""
        if _is_installed(remedy):
            return False
        settings = read_settings()
        with ownership.changing_store(self.notify) as work:
            # Another process may have installed it while we waited for the lock.
            if _is_installed(remedy):
                return True
            downloader = self._downloader(settings, work)
            for name, specs in remedy.choices:
                if _fetch(downloader, store() / name, specs):
                    return True
        raise DownloadError(f"{settings.channel.public_url} has no {remedy.what} for this system")

    def _downloader(self, settings: CondaSettings, work: Path) -> _Rattler | _Conda:
        try:
            python = self._python_with_rattler(work)
        except DownloadError as error:
            conda = installers_for(sys.executable).conda
            if not conda:
                raise DownloadError(settings.without_secrets(str(error))) from None
            return _Conda(conda, settings, work, self.notify)
        return _Rattler(python, settings, work, self.notify, self.progress)

    def _python_with_rattler(self, work: Path) -> str:
        """Return a Python that can run py-rattler, which is installed the first time."""
        pythons = [find_python(sys.executable), self.python()]
        error: NinjafixError = DownloadError(
            "downloading needs Python 3.10 or newer, or micromamba, mamba or conda"
        )
        for python in (each for each in pythons if parse_version(each.version) >= (3, 10)):
            try:
                if not rattler_folder().is_dir():
                    self.notify("Installing py-rattler, the library that downloads conda packages.")
                    _install_rattler(python, work / "rattler")
                return python.executable
            except (DownloadError, PackageError) as failure:
                error = failure
        raise DownloadError(str(error))


def _install_rattler(python: Python, draft: Path) -> None:
    using = working_installer(installers_for(python.executable), python)
    with scratch_space() as scratch:
        package = Installer(using, scratch).wheel(Wanted(_RATTLER))
        if not package:
            raise DownloadError(f"your package index has no {_RATTLER} for this system")
        shutil.copytree(package.root, draft)
    draft.rename(rattler_folder())


class _Rattler(NamedTuple):
    python: str
    settings: CondaSettings
    work: Path
    notify: Callable[[str], None]
    progress: Callable[[str, int, int], None]

    def download(self, specs: Argv, folder: Path, prefix: Path) -> Output:
        size = 0

        def show(line: str) -> None:
            nonlocal size
            word, _, number = line.strip().partition(" ")
            if word == "size" and number.isdecimal():
                size = int(number)
                self.notify(f"Downloading {prefix.name} ({size / 1e6:.0f} MB) into {prefix}")
            elif word == "progress" and number.isdecimal():
                self.progress(prefix.name, int(number), size)

        channel = self.settings.channel
        request = rattler_script.Request(
            channel=channel.public_url,
            url_with_token=channel.url_without_login,
            login=channel.login,
            specs=specs,
            cache=str(user_dir("cache") / "conda"),
            downloads=str(self.work / "packages"),
            folder=str(folder),
            prefix=str(prefix),
        )
        env = _environment(self.settings, specs)
        env[rattler_script.REQUEST] = json.dumps(request)
        env.update(PYTHONPATH=str(rattler_folder()), PYTHONSAFEPATH="1")
        return run_to_end([self.python, "-S", rattler_script.__file__], env, show)


class _Conda(NamedTuple):
    """The user's micromamba, mamba or conda."""

    program: str
    settings: CondaSettings
    work: Path
    notify: Callable[[str], None]

    def download(self, specs: Argv, folder: Path, prefix: Path) -> Output:
        self.notify(f"Downloading {prefix.name} into {prefix}, with {self.program}")
        env = _environment(self.settings, specs)
        # Its package cache records each URL, so it gets one that is deleted afterwards.
        env["CONDA_PKGS_DIRS"] = str(self.work / "packages")
        env["CONDA_REGISTER_ENVS"] = "false"
        alias = self.settings.channel.alias
        if alias != DEFAULT_ALIAS:
            env.update(CONDA_CHANNEL_ALIAS=alias, MAMBA_CHANNEL_ALIAS=alias)
        folder = folder.resolve()  # as mamba does, before it writes the path into files
        create = CondaInstall("", specs, str(folder), create=True)
        output = run_to_end(conda_command(create, self.program), env)
        if output.status and _CONDA_HAS_NONE.search(output.text):
            return Output(rattler_script.NO_SOLUTION, output.text)
        if output.status:
            return Output(1, output.text)
        layout.relocate(folder, prefix.resolve())
        for record in folder.glob("conda-meta/*"):
            text = self.settings.without_secrets(read_text(record, -1))
            write_file(record, encode(text), durable=False)
        return output


def rattler_folder() -> Path:
    return user_dir("data") / re.sub(r"\W+", "-", _RATTLER)


def _is_installed(remedy: InstallToolchain) -> bool:
    return any(private_prefixes(name) for name, _ in remedy.choices)


def _fetch(downloader: _Rattler | _Conda, prefix: Path, specs: Argv) -> bool:
    """Return False if the channel does not have these packages."""
    ownership.require_free(prefix)
    folder = downloader.work / "new" / prefix.name
    output = downloader.download(specs, folder, prefix)
    if output.status == rattler_script.NO_SOLUTION:
        return False
    if output.status:
        raise _download_error(prefix.name, output.text, downloader.settings)
    layout.add_usual_names(folder, prefix)
    ownership.add(folder, prefix, specs)
    return True


def _environment(settings: CondaSettings, specs: Argv) -> dict[str, str]:
    env = {**os.environ, **settings.variables, BYPASS: "1"}
    # Compiling needs no driver, so the solver is told of one that runs this CUDA.
    cuda = re.search(r"cuda-version=(\d+)", " ".join(specs))
    if cuda:
        env["CONDA_OVERRIDE_CUDA"] = f"{cuda[1]}.99"
    return env


def _download_error(name: str, output: str, settings: CondaSettings) -> DownloadError:
    text = settings.without_secrets(output)
    lines = text.strip().splitlines() or ["no output"]
    detail = next(filter(_CAUSE.search, lines), lines[-1]).strip()[-400:]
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
    return DownloadError(
        f"cannot download {name} from {settings.channel.public_url}: {detail}", tip
    )
