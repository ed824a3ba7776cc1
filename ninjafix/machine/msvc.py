"""Microsoft's C++ compiler: its toolsets in Visual Studio, and the variables that each needs."""

from __future__ import annotations

import glob
import os
import re
import subprocess
from functools import cached_property

from ninjafix.machine.compilers import Compiler
from ninjafix.model.errors import NinjafixError
from ninjafix.model.versions import parse_version
from ninjafix.system.files import read_text
from ninjafix.system.process import run_cached, run_program

_IN_VISUAL_STUDIO = re.compile(r"(?i)(.*)/VC/Tools/MSVC/(14\.(\d+)[\d.]*)/bin/Host\w+/(\w+)/[^/]+")
# vcvarsall would keep these from a prompt that is set up for another toolset.
_OF_ONE_TOOLSET = ("VSCMD_", "__VSCMD_", "VSINSTALLDIR", "VCINSTALLDIR", "VCTOOLS")


class Msvc(Compiler):
    """Its `version` is one number, as in `_MSC_VER`: 1938 for toolset 14.38."""

    kind = "msvc"
    default_std = 14
    _macros = ""

    def __str__(self) -> str:
        return f"MSVC {self.version[0] / 100:.2f}" if self.version else self.path

    @cached_property
    def _place(self) -> re.Match[str] | None:
        return _IN_VISUAL_STUDIO.fullmatch(self.path.replace("\\", "/"))

    @cached_property
    def version(self) -> tuple[int, ...]:
        if self._place:
            return (1900 + int(self._place[3]),)
        banner = re.search(
            r"\b19\.(\d\d)\.\d+", run_cached([self.path]).text if self.probed else ""
        )
        return (1900 + int(banner[1]),) if banner else ()

    @property
    def is_incomplete(self) -> bool:
        """Whether it builds for another processor, as in the plain Developer Command Prompt."""
        return bool(self._place and self._place[4].lower() != "x64")

    @cached_property
    def oldest_cuda(self) -> tuple[int, ...]:  # type: ignore[override]
        header = read_text(os.path.normpath(f"{self.path}/../../../../include/yvals_core.h"))
        stated = re.search(r"expected CUDA (\d+\.\d+)", header)
        return parse_version(stated[1]) if stated else ()

    @property
    def is_set_up(self) -> bool:
        """Whether this process has its variables. Outside Visual Studio, that cannot be told."""
        active = os.environ.get("VCTOOLSVERSION")
        return not self._place or (active == self._place[2] and not self.is_incomplete)

    @property
    def set_up_command(self) -> tuple[str, ...]:
        """The command that gives cmd its variables."""
        if not self._place:
            return ()
        script = os.path.normpath(f"{self._place[1]}/VC/Auxiliary/Build/vcvarsall.bat")
        return script, "x64", f"-vcvars_ver={self._place[2]}"

    @cached_property
    def variables(self) -> dict[str, str]:
        """The variables that this process must change to use it."""
        if self.is_set_up:
            return {}
        script, *arguments = self.set_up_command
        folder, name = os.path.split(script)
        # It runs in its own folder, so that no path has to be quoted for cmd. /u means UTF-16.
        answer = subprocess.run(
            [os.environ["COMSPEC"], "/d", "/u", "/c", f".\\{name}", *arguments, "&&", "set"],
            cwd=folder,
            env={n: value for n, value in os.environ.items() if not n.startswith(_OF_ONE_TOOLSET)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        text = answer.stdout.decode("utf-16le", "replace")
        found = {n.upper(): value for n, value in re.findall(r"(?m)^(\w+)=([^\r\n]*)", text)}
        if answer.returncode or "INCLUDE" not in found:
            said = next(
                (line for line in text.splitlines() if "ERROR" in line), "it set no INCLUDE"
            )
            raise NinjafixError(f"{script} failed: {said}", "Repair it in Visual Studio Installer.")
        return {
            n: value for n, value in found.items() if n != "PROMPT" and os.environ.get(n) != value
        }


def find_toolsets() -> list[str]:
    """Return the x64 cl.exe of each toolset of each Visual Studio, Build Tools included."""
    programs = os.environ.get("PROGRAMFILES(X86)", "")
    vswhere = os.path.join(programs, "Microsoft Visual Studio", "Installer", "vswhere.exe")
    query = ("-prerelease", "-products", "*", "-property", "installationPath", "-utf8")
    answer = run_program([vswhere, *query]) if programs else None
    roots = answer.text.splitlines() if answer and answer.status == 0 else []
    pattern = os.path.normpath("VC/Tools/MSVC/*/bin/Hostx64/x64/cl.exe")
    return [cl for root in roots for cl in glob.glob(os.path.join(glob.escape(root), pattern))]
