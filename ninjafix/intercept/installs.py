"""Notes what each environment held before an installer changed it, so that `run` can tell."""

from __future__ import annotations

import os
import pickle
from pathlib import Path
from typing import NamedTuple

from ninjafix.machine.python import Python
from ninjafix.packages.distribution import Distribution, installed
from ninjafix.packages.install_request import InstallRequest
from ninjafix.system.digest import digest
from ninjafix.system.files import read_text, stamp, write_file
from ninjafix.system.text import encode


class Before(NamedTuple):
    python: str
    target: str  # the folders of pip's --target and --prefix, or ""
    prefix: str
    packages: dict[Path, object]
    versions: dict[str, str]  # of those that came from an index

    def other_sites(self) -> list[str]:
        sites = Path(self.prefix).glob("**/*-packages") if self.prefix else ()
        return [*filter(None, [self.target]), *map(str, sites)]

    def has(self, package: Distribution) -> bool:
        return self.packages.get(package.info) == _identity(package)


def note_install(
    events: str, python: Python, request: InstallRequest | None = None, is_new: bool = False
) -> None:
    """Only the first note for an environment counts. One that `is_new` held nothing."""
    file = Path(events, f"{digest(os.fsencode(python.prefix))}.before")
    if file.exists() or not os.path.isdir(events):
        return
    target = (request and request.target) or os.environ.get("PIP_TARGET", "")
    prefix = request.prefix if request else ""
    paths = [path for path in python.paths if not (is_new and path in python.own_sites)]
    before = Before(python.executable, _absolute(target), _absolute(prefix), {}, {})
    for package in installed(before.other_sites() + paths):
        before.packages[package.info] = _identity(package)
        if not package.direct_url:
            before.versions[package.key] = package.version
    write_file(file, pickle.dumps(before), durable=False)


def note_named(events: str, python: Python, request: InstallRequest) -> None:
    """Note the packages that an installer is asked for by name, which it may find installed."""
    if os.path.isdir(events) and not (request.target or request.prefix or request.is_trial):
        names = named_for(events, python) | request.names_for(python)
        write_file(_named(events, python), encode(" ".join(names)), durable=False)


def named_for(events: str, python: Python) -> set[str]:
    return set(read_text(_named(events, python)).split())


def _named(events: str, python: Python) -> Path:
    return Path(events, f"{digest(os.fsencode(python.prefix))}.named")


def noted_installs(events: str) -> list[Before]:
    """Environments that were only temporary are left out."""
    noted = (pickle.loads(file.read_bytes()) for file in sorted(Path(events).glob("*.before")))
    return [before for before in noted if os.path.exists(before.python)]


def _absolute(path: str) -> str:
    return path and os.path.abspath(path)


def _identity(package: Distribution) -> object:
    """Changes when the package is installed again.

    uv keeps the time stamps of files, and adds to the metadata of a package that it leaves alone.
    """
    installer = package.info / "INSTALLER"
    written = os.stat(installer if installer.exists() else package.info).st_ctime_ns
    return written, stamp(package.info / "PKG-INFO")
