"""Tells which project a source file belongs to."""

import os

_OURS = os.path.dirname(__file__) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_SITE = "-packages" + os.sep
_roots: "dict[str, str]" = {}


def project_of(file: str) -> str:
    """Return an installed package's top-level name, a checkout's folder, or "" for neither."""
    _, is_installed, inside = file.rpartition(_SITE)
    if file.startswith(("<", _OURS)):
        return ""
    if is_installed:
        parts = [part for part in inside.split(os.sep) if not part.endswith(".egg")]
        return parts[0].partition(".")[0]
    if file.startswith(_STANDARD_LIBRARY):
        return ""
    folder = os.path.dirname(os.path.abspath(file))
    if folder not in _roots:
        _roots[folder] = _root(os.path.realpath(folder))
    return _roots[folder]


def is_within(project: str, root: str) -> bool:
    return project == root or project.startswith(root + os.sep)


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
