"""The user's Python environment, which is often not the one that ninjafix runs in."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from pathlib import Path
from typing import NamedTuple, Sequence

from ninjafix.model.errors import NinjafixError
from ninjafix.system.files import is_within
from ninjafix.system.platform import WINDOWS
from ninjafix.system.process import run_program, which

_MARK = "ninjafix:"
# Runs in the user's interpreter, which may be 3.6.
_DESCRIBE = f"""
import sys
sys.path = [entry for entry in sys.path if entry]
import importlib.machinery, json, os, site, sysconfig
stdlib = os.path.normcase(sysconfig.get_paths()["stdlib"])
own = [sys.prefix, sys.base_prefix, os.path.join(sys.base_prefix, "DLLs")]  # on Windows
paths = [p for p in sys.path if os.path.isdir(p) and p not in own]
paths = [p for p in paths if p.endswith("-packages") or not os.path.normcase(p).startswith(stdlib)]
for name, module in list(sys.modules.items()):
    if name.startswith("__editable__"):
        paths += [p for p in getattr(module, "MAPPING", {{}}).values() if os.path.isdir(p)]
compilers = [(sysconfig.get_config_var(name) or "").split(" ")[0] for name in ("CC", "CXX")]
version = "%d.%d.%d" % sys.version_info[:3]
suffixes = importlib.machinery.EXTENSION_SUFFIXES
managed = sys.prefix == sys.base_prefix and os.path.isfile(stdlib + "/EXTERNALLY-MANAGED")
facts = [sys.executable, version, sys.prefix, paths, compilers, suffixes, managed, sys.base_prefix]
facts += [getattr(site, "USER_SITE", None) or "", stdlib]
print("\\n{_MARK}" + json.dumps(facts))
"""


class Python(NamedTuple):
    executable: str
    version: str
    prefix: str
    paths: list[str]  # sys.path without the standard library
    compilers: list[str]  # the CC and CXX that setuptools calls
    suffixes: Sequence[str] = (".so",)  # of the extension modules that it can import
    externally_managed: bool = False  # by the system's package manager: see PEP 668
    base_prefix: str = ""  # of the Python that a virtual environment was made from
    user_site: str = ""
    standard_library: str = ""

    @property
    def is_virtual(self) -> bool:
        return self.base_prefix not in ("", self.prefix)

    @property
    def own_sites(self) -> list[str]:
        """The site-packages that belong to it. A virtual environment may also see others'."""
        below = os.path.join(self.prefix, "")  # its `lib` may be a link to a larger disk
        own = [s for s in self.site_packages if s.startswith(below) or is_within(s, self.prefix)]
        if self.user_site in self.paths and not self.is_virtual:
            own.append(self.user_site)
        return own

    @property
    def site_packages(self) -> list[str]:
        return [path for path in self.paths if path.endswith("-packages")]

    @property
    def torch_dir(self) -> str | None:
        dirs = [os.path.join(path, "torch") for path in self.paths]
        return next((d for d in dirs if os.path.isfile(os.path.join(d, "version.py"))), None)


def active_prefix() -> str | None:
    return os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX") or None


def find_python(given: str | None) -> Python:
    """Return the Python of `--python`, of the active environment or the project's, or on PATH."""
    if given:
        return _describe(_in_prefix(given) or which(given) or given)
    # conda activates its base by itself, so that is no choice of the user's.
    is_chosen = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_DEFAULT_ENV") != "base"
    prefix = (is_chosen and active_prefix()) or _project_prefix() or active_prefix()
    found = (prefix and _in_prefix(prefix)) or which("python") or which("python3")
    try:
        return _describe(found or sys.executable)
    except NinjafixError:
        return _describe(sys.executable)  # the one on PATH is Python 2, or a broken shim


def _project_prefix() -> str | None:
    """Return the `.venv` here, or beside a pyproject.toml above, if it has torch and is ours."""
    with contextlib.suppress(OSError):
        here = Path.cwd()
        above = (each for each in here.parents if (each / "pyproject.toml").is_file())
        for prefix in (folder / ".venv" for folder in (here, *above)):
            patterns = ("lib/*/site-packages/torch", "Lib/site-packages/torch")
            has_torch = any(any(prefix.glob(pattern)) for pattern in patterns)
            # Its Python will be run, so it must not be one that another user has put there.
            if has_torch and (WINDOWS or prefix.stat().st_uid in (os.geteuid(), 0)):
                return str(prefix)
    return None


def _in_prefix(prefix: str) -> str | None:
    names = ("bin/python", "bin/python3", "python.exe", "Scripts/python.exe")
    paths = [os.path.abspath(os.path.join(prefix, name)) for name in names]
    return next(filter(os.path.isfile, paths), None)


def _describe(executable: str) -> Python:
    answer = run_program([executable, "-B", "-c", _DESCRIBE], env=os.environ)
    _, marked, description = answer.text.rpartition(f"\n{_MARK}")
    if answer.status or not marked:
        cause = answer.text.strip().rpartition("\n")[2] or "no answer"
        raise NinjafixError(f"{executable} is not a working Python: {cause}")
    return Python(*json.loads(description.partition("\n")[0]))
