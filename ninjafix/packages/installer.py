"""Asking the user's pip or uv for wheels and sources. It writes only into a scratch folder.

It runs in the user's current folder, so that all of its own settings apply.
"""

from __future__ import annotations

import glob
import importlib.util
import os
import re
from functools import cached_property
from pathlib import Path
from typing import Iterable, Iterator, Mapping, NamedTuple, Sequence

from ninjafix.machine.python import Python
from ninjafix.model.advice import shell_line
from ninjafix.model.errors import DownloadError, PackageError
from ninjafix.model.host import Argv, Installers
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.installer_settings import (
    PLAIN_OUTPUT,
    is_true,
    pip_command,
    pip_settings,
    uv_settings,
)
from ninjafix.packages.requirements import as_version, public_version
from ninjafix.system.process import Output, which
from ninjafix.system.scratch import Scratch
from ninjafix.system.text import without_passwords
from ninjafix.system.wrappers import BYPASS

_MAX_LISTED = 400
_ADDRESS_OPTIONS = (["--index-url"], ["--extra-index-url"], ["--index"], ["--default-index"])
_LOGIN = re.compile(r"(?<=://)[^/\s]+@")
_WRONG_HASH = re.compile(r"DO NOT MATCH THE HASHES|Hash mismatch for")
_NO_MATCH = re.compile(r"No matching distribution|No solution found|ResolutionImpossible")
_UNREACHABLE = re.compile(
    r"Could not fetch URL (?!\S+ 404 ).*|Failed to fetch.*(\n +cause: .*)?"
    r"|.*\b40[13] (Forbidden|Unauthorized).*"
)
# pip and uv run a source's code as soon as they have unpacked it, in a Python that starts in its
# folder. As that Python's sitecustomize, this saves the source and stops before any of it runs.
_TAKE_SOURCE = """import os, shutil
if not os.path.samefile(os.curdir, {start!a}):
    try:
        shutil.copytree(os.curdir, {source!a} + ".partial", symlinks=True)
        os.rename({source!a} + ".partial", {source!a})
    finally:
        os._exit(1)
"""


class Index(NamedTuple):
    """One place that has packages, and what makes the installer look there alone."""

    name: str = "the index"
    arguments: Argv = ()
    variables: tuple[tuple[str, str], ...] = ()  # unlike arguments, other users cannot see them

    @property
    def is_pypi(self) -> bool:
        return "//pypi.org/" in self.name


class Wanted(NamedTuple):
    requirement: str
    where: Index = Index()
    hashes: Argv = ()  # such as sha256:..., of which one must hold


class Installer:
    def __init__(self, using: Installers, scratch: Scratch) -> None:
        self.using = using
        self.scratch = scratch
        self.log = ""

    def wheel(self, wanted: Wanted) -> Distribution | None:
        """Lay out a published wheel, if there is one. None of its code runs."""
        return self.fetch(wanted, "--only-binary", ":all:")

    def fetch(self, wanted: Wanted, *options: str) -> Distribution | None:
        package, output = self._install(wanted, options, {BYPASS: "1"})
        if not package:
            _raise_unless_absent(output, wanted)
        return package

    def source(self, wanted: Wanted, *options: str) -> Path | None:
        """Unpack the source archive that the installer picks, if any. None of its code runs."""
        folder = self.scratch.new_folder()
        source = folder / "source"
        stop = _TAKE_SOURCE.format(start=os.getcwd(), source=str(source))
        (folder / "sitecustomize.py").write_text(stop)
        paths = filter(None, [str(folder), os.environ.get("PYTHONPATH")])
        variables = {"PYTHONPATH": os.pathsep.join(paths), BYPASS: "1"}
        package, output = self._install(wanted, (*self._afresh, *options), variables)
        if source.is_dir():
            return source
        if not package:
            _raise_unless_absent(output, wanted)
        return None

    def build(
        self, wanted: Wanted, variables: Mapping[str, str]
    ) -> tuple[Distribution | None, Output]:
        if os.path.isdir(wanted.requirement):  # which has no hash
            variables = {**variables, "PIP_REQUIRE_HASHES": "0", "UV_REQUIRE_HASHES": "0"}
        return self._install(wanted, self._afresh, variables)

    @property
    def _afresh(self) -> Argv:
        """Before version 19, pip builds no wheel if it has no cache."""
        return ("--no-build-isolation", "--cache-dir", str(self.scratch.new_folder()))

    def versions(self, name: str, index: Index, start: str, upwards: bool) -> Iterator[str]:
        """Yield the other versions that have a wheel for this Python, the nearest first."""
        if self.using.uv:
            return self._uv_versions(name, index, start, upwards)
        return self._pip_versions(name, index, start, upwards)

    def _pip_versions(self, name: str, index: Index, start: str, upwards: bool) -> Iterator[str]:
        wanted = Wanted(f"{name}===none", index)
        output = self._install(wanted, ("--only-binary", ":all:"), {BYPASS: "1"})[1]
        _raise_unless_absent(output, wanted)
        listed = re.findall(r"Found link .*, version: (\S+)", output.text)
        own = as_version(start)
        found = filter(None, map(as_version, set(map(public_version, listed))))
        for version in sorted(found, reverse=not upwards):
            if not own or version == own or (version > own) != upwards:
                continue
            if own.is_prerelease or "--pre" in index.arguments or not version.is_prerelease:
                yield str(version)

    def _uv_versions(self, name: str, index: Index, start: str, upwards: bool) -> Iterator[str]:
        """uv lists none, so it is asked for one after the other."""
        order = "lowest-direct" if upwards else "highest"
        options = ("--dry-run", "--only-binary", ":all:", "--resolution", order)
        for _ in range(_MAX_LISTED):
            # `>1.0` would also skip 1.0.post1.
            wanted = Wanted(f"{name}{'>=' if upwards else '<='}{start},!={start}", index)
            output = self._install(wanted, options, {BYPASS: "1"})[1]
            chosen = re.search(r"^ \+ \S+==(\S+)", output.text, re.M)
            if not chosen:
                _raise_unless_absent(output, wanted)
                return
            start = public_version(chosen[1])
            yield start

    def indexes(self) -> list[Index]:
        """Return the places that it is set up to search. Each may have a namesake of a package."""
        if self.using.uv:
            # uv keeps to the first index that has a name, but mixes in its pages of links.
            return [Index("uv's find-links", ("--no-index",)), Index("uv's index")]
        settings = self.settings
        urls = settings.get("index-url", "https://pypi.org/simple").split()
        urls += settings.get("extra-index-url", "").split()
        found = [] if is_true(settings.get("no-index")) else list(map(self.index_at, urls))
        for link in settings.get("find-links", "").split():
            variables = (("PIP_FIND_LINKS", link),)
            found.append(Index(without_passwords(link), ("--no-index",), variables))
        return list(dict.fromkeys(found))

    def index_at(self, url: str) -> Index:
        if self.using.uv:
            return Index(without_passwords(url), ("--index", url))
        empty = self.scratch.folder / "no-links"  # pip ignores a variable with no value
        empty.mkdir(exist_ok=True)
        variables = {"INDEX_URL": url, "EXTRA_INDEX_URL": url, "FIND_LINKS": empty.as_uri()}
        pairs = tuple((f"PIP_{name}", value) for name, value in variables.items())
        return Index(without_passwords(url), (), pairs)

    def index_with_login(self, url: str) -> Index:
        """A lock file leaves out the login, which the installer's settings may have."""
        known = re.findall(r"""\w+://[^\s'"]+""", " ".join(self.settings.values()))
        same = (each for each in known if _address(each) == _address(url) and _LOGIN.search(each))
        return self.index_at(next(same, url))

    def is_main_index(self, url: str) -> bool:
        return _address(self.main_index) == _address(url)

    @property
    def main_index(self) -> str:
        return self.settings.get("default-index") or self.settings.get("index-url", "")

    @cached_property
    def settings(self) -> dict[str, str]:
        return uv_settings() if self.using.uv else pip_settings(self.using)

    def _without_secrets(self, where: Index) -> Index:
        """Move each address with a password into a variable, which other users cannot see."""
        arguments: list[str] = []
        variables = dict(where.variables)
        for word in where.arguments:
            if without_passwords(word) == word or arguments[-1:] not in _ADDRESS_OPTIONS:
                arguments.append(word)
                continue
            option = arguments.pop()[2:]
            name = f"{'UV' if self.using.uv else 'PIP'}_{option.upper().replace('-', '_')}"
            own = os.environ.get(name) if self.using.uv else self.settings.get(option)
            is_list = option in ("extra-index-url", "index")
            before = variables.get(name, own) if is_list else ""
            variables[name] = " ".join(filter(None, [before, word]))
        return Index(where.name, tuple(arguments), tuple(variables.items()))

    def _install(
        self, wanted: Wanted, options: Sequence[str], variables: Mapping[str, str]
    ) -> tuple[Distribution | None, Output]:
        """Install one distribution into a new prefix, where it lies as in an environment."""
        if self.using.uv and self.settings.get("target"):  # which it would prefer to the prefix
            raise DownloadError("uv's settings name a `target` folder. Take that setting out.")
        folder = self.scratch.new_folder()
        prefix = folder / "prefix"
        wanted = wanted._replace(where=self._without_secrets(wanted.where))
        if self.using.uv:
            argv = [*self.using.pip_install, "--link-mode=copy", "--color=never"]
        else:
            # Only with -vv does pip say which versions it saw, and which index refused it.
            argv = [
                *pip_command(self.using),
                "install",
                "--ignore-installed",
                "--no-user",
                "--no-compile",
                "-vv",
            ]
        argv += ["--no-deps", "--prefix", str(prefix), *wanted.where.arguments, *options]
        if wanted.hashes:
            words = [wanted.requirement, *(f"--hash={each}" for each in wanted.hashes)]
            (folder / "wanted.txt").write_text(" ".join(words), "utf-8")
            argv += ["--require-hashes", "-r", str(folder / "wanted.txt")]
        else:
            argv += ["--", wanted.requirement]
        env = {**os.environ, **PLAIN_OUTPUT, **dict(wanted.where.variables), **variables}
        env.pop("PIP_TARGET", None)  # it would clash with the prefix
        if not self.using.uv and self.settings.get("root"):  # it would move the prefix
            env["PIP_ROOT"] = prefix.anchor
        output = self.scratch.run(argv, env)
        shown = re.sub(r"(?m)^ *(Skipping link|Link requires|Found link).*\n", "", output.text)
        self.log += f"$ {without_passwords(shell_line(argv))}\n{shown}\n"
        if wanted.hashes and output.status and _WRONG_HASH.search(output.text):
            raise DownloadError(
                f"{wanted.requirement} has changed: its recorded hash does not hold."
            )
        return None if output.status else next(_laid_out_in(prefix), None), output


def _address(url: str) -> str:
    return _LOGIN.sub("", url).rstrip("/")


def _laid_out_in(prefix: Path) -> Iterator[Distribution]:
    """A pip before 23.1 that lacks `wheel` runs `setup.py install`, which leaves an .egg-info."""
    infos = sorted(prefix.glob("**/*-packages/*-info"), key=lambda path: len(path.parts))
    return map(Distribution, infos)


def _raise_unless_absent(output: Output, wanted: Wanted) -> None:
    """pip and uv also say that there is no such package where an index did not answer."""
    unreachable = _UNREACHABLE.search(output.text)
    if unreachable:
        why = " ".join(unreachable[0].split())[-300:]
        raise DownloadError(f"Cannot read {wanted.where.name}: {why}")
    if not _NO_MATCH.search(output.text):
        raise DownloadError(f"Cannot get {wanted.requirement}: {_error_in(output)}")


def _error_in(output: Output) -> str:
    """Return the installer's last error, on one line."""
    errors = re.findall(r"(?m)^ *(?:ERROR:|error:|×) (.*(?:\n +cause: .*)*)", output.text)
    last = errors[-1] if errors else output.text.strip().rpartition("\n")[2]
    return " ".join(last.split())[:400]


def working_installer(using: Installers, python: Python, installed_by: str = "") -> Installers:
    """Return the installer that knows the package's index, or else any that can run."""
    places = filter(None, [using.uv, "uv", os.environ.get("UV"), "~/.local/bin/uv"])
    uv = next((place for place in map(os.path.expanduser, places) if which(place)), None)
    if uv and (installed_by == "uv" or (using.uv and installed_by != "pip")):
        return using._replace(uv=uv)
    if any(os.path.isdir(os.path.join(path, "pip")) for path in python.paths):
        return using._replace(uv=None)
    if uv and using.uv:
        return using._replace(uv=uv)
    pip = next(iter(_other_pips(python)), "")
    if not (pip or uv):
        raise PackageError(f"{python.executable} has neither pip nor uv", "Install one of them.")
    return using._replace(uv=None, pip=pip) if pip else using._replace(uv=uv)


def _other_pips(python: Python) -> Iterable[str]:
    """pip also runs from its wheel, which Python keeps for new environments, or from ours."""
    for folder in (f"{python.standard_library}/ensurepip/_bundled", "/usr/share/python-wheels"):
        for wheel in glob.glob(os.path.join(glob.escape(folder), "pip-*.whl")):
            yield os.path.join(wheel, "pip")
    ours = importlib.util.find_spec("pip")
    if ours and ours.origin:
        yield from map(str, Path(ours.origin).parent.glob("__pip-runner__.py"))
