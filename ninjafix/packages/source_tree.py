"""A project's folder as files: which are its sources, and a copy of it to build in."""

from __future__ import annotations

import configparser
import contextlib
import os
import re
import shutil
from pathlib import Path
from typing import Iterator

from ninjafix.model.errors import UnfitError
from ninjafix.packages.distribution import BINARY, hash_of
from ninjafix.packages.project import Project
from ninjafix.system.digest import digest
from ninjafix.system.files import is_within, link_or_copy, read_text, stamp

LARGE_FILE = 32 << 20
COPIED_DATA = 256 << 20  # beyond this, small data files are linked too
CROWDED_FOLDER = 1000
MAX_HASHED_BYTES = 1 << 30
MAX_HASHED_FILES = 50_000

_COMPILED = re.compile(
    r"(?i).*\.(c|cc|cpp|cxx|cu|cuh|h|hh|hpp|hxx|inl|inc|hip|pyx|pxd|cmake)"
    r"|setup\.(py|cfg)|pyproject\.toml|CMakeLists\.txt|Makefile"
)
_NO_INPUT = re.compile(r".*\.(log|whl)|nohup\.out|slurm-\w+\.out|\.git")
_OF_A_TOOL = re.compile(r"\.(git|hg|svn|eggs|tox|nox|idea|vscode|ninjafix|\w*cache)")
_OLD_OUTPUT = re.compile(r"(lib|temp|bdist|scripts)[.-].*")  # setuptools' folders in `build`
_REACHES_UP = re.compile(r"""\.\.[/'"]|\.parent\.parent|\.parents\[|dirname\([\w.]*dirname\(""")
_RELATIVE_PATH = re.compile(r"""['"](?:-I)?((?:\.\./)+\w[^'"]*)['"]""")
_INCLUDES_UP = re.compile(r'#\s*include\s*"(\.\./[^"\0]+)"')
_INCLUDED_NAME = re.compile(r'#\s*include\s*["<](?:[^">\n]*/)?([^">/\n]+\.\w+)[">]')
_FILE_NAME = r"(?<![\w.-])([\w-][\w.-]*\.\w+)"
_WRITTEN = re.compile(rf"""{_FILE_NAME}['"]\)*(?:, *(?:mode=)?['"][wax]|\.write_)""")
_DESCRIPTION = re.compile(r"(?i).*(readme|licen[cs]e|requirements|version).*|.*\.(md|rst|log|[oa])")
_NEIGHBOUR_LEVELS = 3


def files_in(folder: Path) -> Iterator[Path]:
    """Yield the files, without those of builds, environments, git and data sets."""
    for top, folders, names in os.walk(folder):
        if top != str(folder) and _is_foreign(folders + names):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not _is_generated(top, name, folder))
        yield from (Path(top, name) for name in sorted(names) if not name.startswith("."))


def _is_generated(parent: str, name: str, root: Path) -> bool:
    if name.startswith(".") or name.endswith((".egg-info", "__pycache__")):
        return True
    if _is_setuptools_output(Path(parent, name)):
        return True
    is_dist = parent == str(root) and name == "dist"
    return is_dist or os.path.exists(os.path.join(parent, name, "CMakeCache.txt"))


def _is_foreign(names: list[str]) -> bool:
    """Whether a folder with these entries is a Python environment or a data set."""
    if "pyvenv.cfg" in names or "conda-meta" in names:
        return True
    return len(names) > CROWDED_FOLDER and not any(map(_is_source, names))


def is_compiled(name: str) -> bool:
    """Whether a file of this name goes into a binary, or decides how that is built."""
    return bool(_COMPILED.fullmatch(name))


def _is_source(name: str) -> bool:
    return name.endswith(".py") or is_compiled(name)


def compiled_sources(project: Path) -> list[Path]:
    """Return the files that a project's binaries are built from."""
    setup = read_text(project / "setup.py")
    root = repository_of(project) if _REACHES_UP.search(setup) else project
    found = [path for path in files_in(root) if _COMPILED.fullmatch(path.name) and path.is_file()]
    if root == project:
        for name in _RELATIVE_PATH.findall(setup):
            beside = Path(os.path.normpath(project / name))
            found += [p for p in (beside, *files_in(beside)) if _COMPILED.fullmatch(p.name)]
    found += named_files(Project(project))
    # An included file may have any ending.
    included = {name for path in found for name in _INCLUDED_NAME.findall(read_text(path))}
    found += [path for path in files_in(root) if path.name in included]
    seen = set(found)
    for path in found:  # the list grows as we go
        for name in _INCLUDES_UP.findall(read_text(path)):
            header = Path(os.path.normpath(path.parent / name))
            if header not in seen:
                seen.add(header)
                found.append(header)
    return [path for path in dict.fromkeys(found) if path.is_file()]


def named_files(project: Project) -> list[Path]:
    """Return the files that setup.py imports, or names and so may read or run."""
    names = set(re.findall(_FILE_NAME, project.setup)) - set(_WRITTEN.findall(project.setup))
    scripts = set(map(Path, project.scripts))
    named = (path for path in files_in(project.folder) if path.name in names or path in scripts)
    return [path for path in named if not _is_only_packaged(path)]


def _is_only_packaged(path: Path) -> bool:
    """setup.py often writes a module of the package anew, and reads its description."""
    is_module = path.suffix == ".py" and path.with_name("__init__.py").exists()
    is_data = (stamp(path) or [0])[0] > LARGE_FILE
    return (
        is_module or is_data or bool(_DESCRIPTION.fullmatch(path.name) or BINARY.search(path.name))
    )


def source_hash(project: Path) -> str:
    files = compiled_sources(project)
    hashes = ((Path(os.path.relpath(path, project)).as_posix(), _content(path)) for path in files)
    return digest(ascii([(name, hashed) for name, hashed in hashes if hashed]).encode())


def _content(path: Path) -> object:
    """setuptools writes setup.cfg anew for a source archive, and adds a section to it."""
    if path.name == "setup.cfg":
        with contextlib.suppress(configparser.Error):
            settings = configparser.RawConfigParser()
            settings.read_string(read_text(path))
            settings.remove_section("egg_info")
            return [(section, settings.items(section)) for section in settings.sections()]
    return hash_of(path)


def tree_hashes(project: Path) -> dict[str, str]:
    """Return the hash of each file that a build could read, or nothing if they are too many."""
    found: dict[str, str] = {}
    size = 0
    for top, folders, names in os.walk(project, followlinks=True):
        if "pyvenv.cfg" in names or "conda-meta" in folders:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if _may_be_input(top, name, project))
        for path in (Path(top, name) for name in sorted(names) if not _NO_INPUT.fullmatch(name)):
            size += (stamp(path) or [0])[0]
            if size > MAX_HASHED_BYTES or len(found) > MAX_HASHED_FILES:
                return {}
            content = hash_of(path) if os.access(path, os.R_OK) else ""
            mode = "x" if os.access(path, os.X_OK) else ""
            found[path.relative_to(project).as_posix()] = content + mode
    return found


def _may_be_input(parent: str, name: str, root: Path) -> bool:
    if name.startswith("."):
        return not _OF_A_TOOL.fullmatch(name)
    return not _is_generated(parent, name, root)


def repository_of(project: Path) -> Path:
    """Return the root of its git repository, or else itself. A submodule needs its parent."""
    for folder in (project, *project.parents):
        if folder == Path(os.path.expanduser("~")) or folder == folder.parent:
            break
        git = folder / ".git"
        if os.path.isdir(git) or os.path.isabs(read_text(git).partition("gitdir: ")[2]):
            return folder
    return project


class SourceCopy:
    """Each file lies at its own absolute path under `folder`, so relative paths still lead on.

    A build could write through a link, so whatever its scripts name is always copied.
    """

    def __init__(self, project: Path, folder: Path) -> None:
        self.folder = folder
        self._original = Path(os.path.realpath(project))
        self._root = repository_of(self._original)
        scripts = (read_text(project / name) for name in ("CMakeLists.txt", "Makefile"))
        self._scripts = "\n".join([Project(project).setup, *scripts, "'build'"])
        self._copied_data = 0
        self._followed = {self._root, *self._root.parents}
        self.project = self.place_of(self._original)
        self._copy_folder(self._root)
        for parent in list(self._root.parents)[:_NEIGHBOUR_LEVELS]:
            self._add_neighbours(parent)

    def place_of(self, path: Path) -> Path:
        return self.folder.joinpath(*path.parts[1:])

    def write(self, path: Path, data: bytes) -> None:
        """Change the copy of a file. That, or a folder above it, may be a link to the user's."""
        copy = self.place_of(path)
        if not is_within(copy.parent, self.folder):
            raise UnfitError(f"{path} would have to change, and is no part of the project.")
        copy.unlink(missing_ok=True)
        copy.write_bytes(data)

    def _is_named(self, path: Path) -> bool:
        return bool(re.search(rf"(?<![\w.-]){re.escape(path.name)}(?![\w.-])", self._scripts))

    def _add_neighbours(self, folder: Path) -> None:
        """A project without a repository may still reach for `../include`."""
        if os.name == "nt" or not os.access(folder, os.R_OK):
            return
        reaches_up = _REACHES_UP.search(self._scripts)
        for path in folder.iterdir():
            if path.name == ".git" or os.path.lexists(self.place_of(path)):
                continue
            if reaches_up and self._is_named(path):
                self._copy(path)
            else:
                self.place_of(path).symlink_to(path)

    def _copy_folder(self, folder: Path) -> None:
        copy = self.place_of(folder)
        names = os.listdir(folder) if os.access(folder, os.R_OK | os.X_OK) else []
        holds_project = folder == self._original or folder in self._original.parents
        if not holds_project and (_is_foreign(names) or is_within(folder, self.folder.parent)):
            if os.name != "nt":
                copy.symlink_to(folder)
        elif ".git" in folder.parts and folder.name == "objects" and "pack" in names:
            (copy / "info").mkdir(parents=True)
            (copy / "info/alternates").write_bytes(os.fsencode(folder) + b"\n")
        else:
            copy.mkdir(parents=True)
            for path in (folder / name for name in names):
                if path in (self._original, *self._original.parents) or not _is_old_output(path):
                    self._copy(path)

    def _copy(self, path: Path) -> None:
        copy = self.place_of(path)
        target = Path(os.path.realpath(path)) if path.is_symlink() else None
        if target and is_within(target, self._root):
            copy.symlink_to(self.place_of(target))
        elif target and (
            target in self._followed or not (target.exists() and self._is_named(path))
        ):
            copy.symlink_to(target)
        elif path.is_dir():
            self._followed.update(filter(None, [target]))
            self._copy_folder(path)
        elif path.is_file() and os.access(path, os.R_OK):
            if self._is_large_data(path) and not self._is_named(path):
                link_or_copy(path, copy)
            else:
                shutil.copy2(path, copy)

    def _is_large_data(self, path: Path) -> bool:
        if _is_source(path.name) or BINARY.search(path.name) or path.suffix in (".a", ".o"):
            return False
        size = path.stat().st_size
        if size > LARGE_FILE or (self._copied_data > COPIED_DATA and size > 4096):
            return path.name != "index"  # git's
        self._copied_data += size
        return False


def _is_old_output(path: Path) -> bool:
    """A build would reuse it, although it was made for another torch."""
    if _is_setuptools_output(path):
        return True
    return path.name in ("CMakeCache.txt", "CMakeFiles", "__pycache__", ".ninjafix")


def _is_setuptools_output(path: Path) -> bool:
    return path.parent.name == "build" and bool(_OLD_OUTPUT.fullmatch(path.name))


def build_outputs(project: Path) -> list[Path]:
    """Return setuptools' own folders, which a build in a copy does without."""
    return list(filter(_is_setuptools_output, project.glob("build/*")))
