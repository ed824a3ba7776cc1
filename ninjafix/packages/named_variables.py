"""The variables that a project's build scripts name.

They may be read from a copy of the environment or by another program, where no hook sees it.
"""

from __future__ import annotations

import os
import re

from ninjafix.packages.project import Project
from ninjafix.packages.source_tree import files_in
from ninjafix.system.files import read_text

_SCRIPT = re.compile(r"CMakeLists\.txt|.*\.cmake|Makefile|.*\.sh|pyproject\.toml")
_NAME = r"([A-Z][A-Z\d_]+)\b"
_NAMED = re.compile(rf"""(?:\$?ENV\{{|['"%]|\$[({{]?|ifn?def +){_NAME}""")
_WITH_DEFAULT = re.compile(rf"(?m)^{_NAME} *\?=")  # in a Makefile
_START = re.compile(rf"""startswith\(\(?['"]{_NAME}""")


def named_variables(project: Project) -> list[str]:
    """Return those that are set now, and are named whole or by their start."""
    scripts = (path for path in files_in(project.folder) if _SCRIPT.fullmatch(path.name))
    text = "\n".join([project.setup, *map(read_text, scripts)])
    words = {*_NAMED.findall(text), *_WITH_DEFAULT.findall(text)}
    starts = (*_START.findall(text), *(word for word in words if word.endswith("_")))
    return sorted(name for name in os.environ if name in words or name.startswith(starts))
