"""The variables that a project's build scripts name.

They may be read from a copy of the environment or by another program, where no hook sees it.
"""

from __future__ import annotations

import os
import re

from ninjafix.packages.project import Project
from ninjafix.packages.source_tree import files_in, named_files
from ninjafix.system.files import read_text

_SCRIPT = re.compile(r"CMakeLists\.txt|(GNU)?[Mm]akefile|.*\.(cmake|mk|sh)|pyproject\.toml")
_NAME = r"([A-Z][A-Z\d_]+)\b"
_NAMED = re.compile(rf"""(?:['"%]|\$[({{]?){_NAME}""")
# In these forms a name may have any case.
_READ = re.compile(r"""(?:ENV\{|ifn?def +|getenv\(['"]|environ(?:\.get\(|\[)['"])(\w+)""")
_WITH_DEFAULT = re.compile(r"(?m)^[ \t]*(?:export +)?(\w+) *\?=")  # in a Makefile
_START = re.compile(rf"""startswith\(\(?['"]{_NAME}""")


def named_variables(project: Project) -> list[str]:
    """Return those that are set now, and are named whole or by their start."""
    scripts = (path for path in files_in(project.folder) if _SCRIPT.fullmatch(path.name))
    programs = (path for path in named_files(project) if path.suffix == ".py")
    text = "\n".join([project.setup, *map(read_text, [*scripts, *programs])])
    words = {*_NAMED.findall(text), *_READ.findall(text), *_WITH_DEFAULT.findall(text)}
    starts = (*_START.findall(text), *(word for word in words if word.endswith("_")))
    return sorted(name for name in os.environ if name in words or name.startswith(starts))
