"""Settings that are kept in a Python environment, for programs that no shell starts."""

from __future__ import annotations

import contextlib
import json
import os
from pathlib import Path
from typing import Mapping, Sequence

from ninjafix.machine.python import Python
from ninjafix.model.errors import NinjafixError
from ninjafix.system.files import read_text, write_file

_FILE = "ninjafix-env.pth"
_HEADER = "# Written by `ninjafix env --save`. To remove it: ninjafix env --forget\n# "
# Python runs this at each start. It needs no ninjafix, and skips deleted paths.
# A value may be a list of paths, or a command. `env --save` reads `sys._ninjafix_environ`.
_CODE = """import os, sys
vars(sys).setdefault("_ninjafix_environ", dict(os.environ))
for name, value in {variables!a}:
    paths = [value, value.split(" ")[0], *value.split(os.pathsep)]
    if not os.path.isabs(value) or any(map(os.path.exists, paths)):
        os.environ.setdefault(name, value)
for folder in {path!a}:
    if os.path.isdir(folder) and folder not in os.get_exec_path():
        os.environ["PATH"] = os.pathsep.join([folder, *os.get_exec_path()])
"""


def writable_site(python: Python) -> Path:
    site = next((site for site in python.own_sites if os.access(site, os.W_OK)), None)
    if site is None:
        raise NinjafixError(
            f"you cannot write to the site-packages of {python.executable}",
            "Use a virtual environment.",
        )
    return Path(site)


def save_settings(python: Python, variables: Mapping[str, str], path: Sequence[str]) -> Path:
    site = writable_site(python)
    code = _CODE.format(variables=sorted(variables.items()), path=list(reversed(path)))
    # Python runs a line of a .pth file if it starts with `import`.
    line = f"import os; exec({code!a}, {{}})\n"
    write_file(Path(site, _FILE), f"{_HEADER}{json.dumps(variables)}\n{line}".encode())
    return Path(site, _FILE)


def saved_files(python: Python) -> list[Path]:
    return [Path(site, _FILE) for site in python.site_packages if os.path.isfile(f"{site}/{_FILE}")]


def saved_variables(file: Path) -> dict[str, str]:
    with contextlib.suppress(ValueError, TypeError):
        return dict(json.loads(read_text(file)[len(_HEADER) :].partition("\n")[0]))
    return {}
