"""Printed commands and variables reach the program unchanged, in the real shells."""

import json
import subprocess
import sys

import pytest

from ninjafix.model.advice import render
from ninjafix.model.host import Host, Work
from ninjafix.model.remedies import SetVariable
from ninjafix.system.platform import CMD, POWERSHELL, SH
from tests.support import tools
from tests.windows.conftest import on_windows

WORDS = [
    "a b",
    "it's",
    "torch>=2,<3",
    "a&b|c",
    "$HOME",
    "8.6;9.0",
    "-Ia.b",
    "C:\\a b\\",
    "(x)",
    "ü",
]
SHOW = "import json, os, sys; print(json.dumps([os.environ['NAME'], *sys.argv[1:]]))"


def line_for(shell, value, *command):
    host = Host(shell=shell, work=Work((*command, *WORDS)))
    return render(SetVariable("", "NAME", value), host).command


@pytest.mark.parametrize("shell", [SH, pytest.param(POWERSHELL, marks=pytest.mark.slow)])
def test_sh_and_powershell(tmp_path, monkeypatch, shell):
    monkeypatch.setenv("POWERSHELL_TELEMETRY_OPTOUT", "1")
    monkeypatch.setenv("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1")
    (tmp_path / "my python").symlink_to(sys.executable)
    program = ["sh"]
    if shell == POWERSHELL:
        program = [tools.tool("windows/powershell") / "bin/pwsh", "-NoProfile"]
    value = " ".join(WORDS)
    line = line_for(shell, value, str(tmp_path / "my python"), "-c", SHOW)
    assert json.loads(subprocess.check_output([*program, "-c", line])) == [value, *WORDS]


@pytest.mark.slow
def test_cmd(windows):
    (windows.folder / "show it.py").write_text(SHOW)
    value = " ".join(WORDS)
    line = line_for(CMD, value, "python", on_windows(windows.folder / "show it.py"))
    assert json.loads(windows(line).out) == [value, *WORDS]
