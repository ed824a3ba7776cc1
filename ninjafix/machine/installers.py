"""Finds the programs that install software for a Python."""

from __future__ import annotations

import glob
import os
import re

from ninjafix.model.host import Installers
from ninjafix.system.files import read_text
from ninjafix.system.process import which


def installers_for(python: str) -> Installers:
    found = next(filter(which, ("micromamba", "mamba", "conda")), None)
    conda = found or os.environ.get("MAMBA_EXE") or os.environ.get("CONDA_EXE")
    return Installers(python, conda, _uv_for(python))


def _uv_for(python: str) -> str | None:
    """Return uv's program if uv created this virtual environment and it has no pip."""
    folder = os.path.dirname(python)
    is_uvs = re.search(r"^uv *=", read_text(os.path.join(folder, "..", "pyvenv.cfg")), re.M)
    if not is_uvs or glob.glob(os.path.join(glob.escape(folder), "pip*")):
        return None
    if which("uv"):
        return "uv"
    return os.environ.get("UV") or which(os.path.expanduser("~/.local/bin/uv")) or "uv"
