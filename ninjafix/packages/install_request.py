"""What a `pip install` or `uv pip install` asks for, with its requirements files."""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
from pathlib import Path
from typing import Callable, Iterator, NoReturn, Sequence

from ninjafix.machine.python import Python
from ninjafix.model.host import Argv
from ninjafix.packages.distribution import requirement_name
from ninjafix.packages.requirements import allows, parse_requirements
from ninjafix.system.files import read_or_empty, read_text
from ninjafix.system.text import parse_toml

# The options that decide where packages come from, and how they are built.
_VALUED = (
    *("--index-url -i --pypi-url", "--extra-index-url", "--find-links -f", "--trusted-host"),
    *("--cert", "--client-cert", "--proxy", "--keyring-provider", "--only-binary", "--no-binary"),
    "--no-binary-package",
    *("--index", "--default-index", "--index-strategy", "--allow-insecure-host", "--config-file"),
    *("--exclude-newer", "--config-settings -C --config-setting"),
)
_SWITCHES = ("--no-index", "--pre", "--prefer-binary", "--offline", "--no-config", "--isolated")
_AFRESH = "--upgrade -U --force-reinstall --reinstall --ignore-installed -I"
_NO_CACHE = "--no-cache --no-cache-dir -n"
_NAME_IN_URL = re.compile(
    r"#egg=([\w.-]+)|(\w+)-\d[^/\\]*\.(?:whl|tar\.gz)|/(pytorch)(?:\.git)?(?:@|$)"
)
_MAX_FILES = 100


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def _parser() -> _Parser:
    parser = _Parser(add_help=False)
    for names in _VALUED:
        parser.add_argument(*names.split(), action="append", default=[])
    for names in (
        *_SWITCHES,
        _AFRESH,
        _NO_CACHE,
        "--quiet -q",
        "--verbose -v",
        "--no-build-isolation --no-build --refresh",  # else they would be read as abbreviations
        "--only-deps --only-dependencies",
        "--dry-run --help -h",
    ):
        parser.add_argument(*names.split(), action="store_true")
    for names in (
        "--files -r --requirement --requirements --requirements-from-script",
        "--limits -c --constraint --constraints --overrides",
        "--renewed -P --upgrade-package --reinstall-package",
        "--editable -e",
        "--group",
        "--refresh-package --no-build-isolation-package",  # these name no requirement
        "--extra",  # else it would be read as the start of --extra-index-url
    ):
        parser.add_argument(*names.split(), action="append", default=[])
    for names in ("--target -t", "--prefix", "--root", "--python -p", "--directory"):
        parser.add_argument(*names.split())
    return parser


class InstallRequest:
    def __init__(
        self,
        words: Sequence[str],
        expand: Callable[[str], str] = os.path.expandvars,
        folder: str = os.curdir,
    ) -> None:
        """`words` follow the installer's own name. `expand` fills in the variables of a line."""
        self._expand = expand
        self._is_of_project = "pip" not in words and not {"sync", "add"}.isdisjoint(words)
        self.requirements: list[str] = []  # with their hashes
        self.editables: list[str] = []  # these are among them
        self.constraints: list[str] = []
        self.index_options: list[str] = []
        self.target = ""
        self.prefix = ""
        self.is_complete = True  # False if a part could not be read, and may say anything
        self.pylocks: list[Path] = []  # beside one, uv takes no constraint or override
        self.forbids_cache = False
        self.is_trial = False
        self._renews_all = False
        self._renewed: list[str] = []
        self._files_read = 0
        self._add_words(words, folder, self.requirements)

    def _add_words(self, words: Sequence[str], folder: str, lines: list[str]) -> None:
        try:
            given, rest = _parser().parse_known_args(list(self._joined(words)))
        except ValueError:
            self.is_complete = False
            return
        for name in (names.split()[0] for names in _VALUED):
            for value in vars(given)[name[2:].replace("-", "_")]:
                path = os.path.abspath(os.path.join(folder, value))
                is_path = name in ("--find-links", "--cert") and os.path.exists(path)
                self.index_options += [name, path if is_path else value]
        self.index_options += [n for n in _SWITCHES if vars(given)[n[2:].replace("-", "_")]]
        operands = [word for word in rest if not word.startswith("-")]
        if "pip" in operands and "sync" in operands:
            given.files += (each for each in operands if os.path.isfile(os.path.join(folder, each)))
        if given.only_deps:
            folders = filter(os.path.isdir, (re.sub(r"\[.*", "", word) for word in operands))
            given.files += (os.path.join(each, "pyproject.toml") for each in folders)
        lines += [word for word in operands if word not in given.files] + given.editable
        self.editables += given.editable
        self.target = self.target or given.target or ""
        self.prefix = self.prefix or given.prefix or given.root or ""
        self.forbids_cache = self.forbids_cache or given.no_cache
        self.is_trial = self.is_trial or given.dry_run
        self._renews_all = self._renews_all or given.upgrade
        self._renewed += map(requirement_name, given.renewed)
        for group in [] if self._is_of_project else given.group:
            self._add_group(group, folder)
        for files, into in ((given.files, lines), (given.limits, self.constraints)):
            for file in files:
                self._add_file(os.path.join(folder, re.sub("^file://", "", file)), into)

    def _joined(self, words: Sequence[str]) -> Iterator[str]:
        """argparse takes no value that starts with a dash, unless it is joined to its option."""
        rest = iter(words)
        for word in rest:
            if word == "--no-binary" and self._is_of_project:  # there it is a switch
                yield "--no-binary=:all:"
            elif word in ("-C", "--config-setting", "--config-settings"):
                yield f"--config-settings={next(rest, '')}"
            else:
                yield word

    def _add_group(self, group: str, folder: str) -> None:
        file, _, name = group.rpartition(":")
        try:
            text = read_text(os.path.join(folder, file or "pyproject.toml"))
            entries = parse_toml(text)["dependency-groups"][name]
        except (ValueError, KeyError, TypeError):
            entries = [None]
        self.requirements += [each for each in entries if isinstance(each, str)]
        self.is_complete = self.is_complete and all(isinstance(each, str) for each in entries)

    def _add_file(self, path: str, lines: list[str]) -> None:
        self._files_read += 1
        if self._files_read > _MAX_FILES or not os.path.isfile(path):
            self.is_complete = False
            return
        data = read_or_empty(path)
        text = data.decode(json.detect_encoding(data), "replace")
        if path.endswith((".toml", ".py")):  # a project, or a lock file
            if is_pylock(path):
                self.pylocks.append(Path(path).absolute())
            locked = re.findall(r'(?m)^name = "(.*)"\s+version = "(.*)"', text)
            lines += map("==".join, locked)
            lines += re.findall(r"""['"]([\w.-]+ *[<>=~!@][^'"]*)['"]""", text)
            return
        for line in re.sub(r"\\\r?\n", " ", text).splitlines():
            line = self._expand(re.sub(r"(^|\s)#.*", "", line)).strip()
            if not line.startswith("-"):
                lines.append(line)
                continue
            try:
                self._add_words(shlex.split(line), os.path.dirname(path), lines)
            except ValueError:
                self.is_complete = False

    def _lines_for(self, name: str) -> list[str]:
        return [line for line in self.requirements + self.constraints if named_by(line) == name]

    def names(self, name: str) -> bool:
        return name in map(named_by, self.requirements)

    def names_for(self, python: Python) -> set[str]:
        """Return those that it asks for by name, and whose markers hold."""
        plain = (each for each in self.requirements if each not in self.editables)
        lines = (each.partition(" --")[0] for each in plain)
        return {each.name for each in parse_requirements(lines, python)}

    @property
    def has_hashes(self) -> bool:
        lines = self.requirements + self.constraints
        return bool(self.pylocks) or any("--hash" in line for line in lines)

    def hashes_of(self, name: str) -> Argv:
        return tuple(re.findall(r"--hash[= ]+(\S+)", " ".join(self._lines_for(name))))

    def asks_for_another(self, name: str, version: str, python: Python) -> bool:
        """Whether the user's own words ask to change this installed distribution."""
        if not self.is_complete or name in self._renewed:
            return True
        for whole in self._lines_for(name):
            line = whole.partition(" --")[0]
            is_renewed = self._renews_all and whole in self.requirements
            if re.search(r"[/\\$]|\.whl$", line):  # a file, a URL or a script's variable
                return True
            for requirement in parse_requirements([line], python):
                if is_renewed or not allows(requirement, version):
                    return True
        return False


def is_pylock(path: str) -> bool:
    return bool(re.fullmatch(r"pylock\.(.*\.)?toml", os.path.basename(path)))


def named_by(line: str) -> str:
    """Return the distribution that a requirement, a wheel or a URL is for."""
    is_file = line.endswith(".whl") and "@" not in line
    if re.fullmatch(r"[\w.-]+\s*([\[(<>=!~;@].*|\s--.*|)", line, re.S) and not is_file:
        return requirement_name(line)
    named = _NAME_IN_URL.search(line)
    name = next(filter(None, named.groups())) if named else ""
    return "torch" if name == "pytorch" else requirement_name(name)
