"""Tells which project a source file belongs to."""

import os

_OURS = os.path.dirname(__file__) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_SITES = ("site-packages", "dist-packages")
_projects: "dict[str, str]" = {}  # by folder
_paths: "dict[str, str]" = {}


def absolute(file: str) -> str:
    """Before Python 3.9 a script's name may be relative, and the program may change its folder."""
    return file if os.path.isabs(file) else _paths.setdefault(file, os.path.abspath(file))


def project_of(file: str) -> str:
    """Return an installed package's top-level name, a checkout's folder, or "" for neither."""
    if file.startswith(("<", _OURS)):
        return ""
    folder, name = os.path.split(absolute(file))
    if folder.endswith((*_SITES, ".egg")):
        return name.partition(".")[0]
    if folder not in _projects:
        _projects[folder] = _project_in(folder)
    return _projects[folder]


def _project_in(folder: str) -> str:
    parts = [part for part in folder.split(os.sep) if not part.endswith(".egg")]
    inside = [after for part, after in zip(parts, parts[1:]) if part in _SITES]
    if inside:
        return inside[-1]
    is_standard = (folder + os.sep).startswith(_STANDARD_LIBRARY)
    return "" if is_standard else _root(os.path.realpath(folder))


def _root(folder: str) -> str:
    """A repository is one project. In a plain download, the outermost setup.py marks it."""
    folders = [folder]
    home = os.path.realpath(os.path.expanduser("~"))
    parent = os.path.dirname(folder)
    while parent not in (home, os.path.dirname(parent)):
        folders.append(parent)
        parent = os.path.dirname(parent)
    repositories = [each for each in folders if _has(each, ".git")]
    sources = [each for each in folders if _has(each, "setup.py") or _has(each, "pyproject.toml")]
    packages = [each for each in folders if _has(each, "__init__.py")]
    return (repositories[:1] + sources[-1:] + packages[-1:] + [folder])[0]


def _has(folder: str, name: str) -> bool:
    return os.path.exists(os.path.join(folder, name))
