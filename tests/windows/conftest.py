"""Runs commands in Wine's cmd, with Windows' own Python, torch, ninja, pip and nvcc."""

import functools
import io
import json
import os
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import pytest

from tests.conftest import Result
from tests.support import tools

# Wine replaces some of the variables that it is started with, so they are set from inside.
# So is stderr: Wine's services inherit ours, and a pipe would stay open for as long as they run.
IN_CMD = """
import json, os, subprocess, sys
line, errors, variables = json.loads(os.environ["JOB"])
env = {**os.environ, **variables}
sys.exit(subprocess.call(line, shell=True, env=env, stderr=open(errors, "wb")))
"""
TEXT = {"encoding": "cp1252", "errors": "replace"}
VCVARSALL = r"""@echo off
set VCToolsVersion=14.50.2
if not "%3"=="" set VCToolsVersion=%3
set "VCToolsInstallDir={root}\VC\Tools\MSVC\%VCToolsVersion%"
set "INCLUDE=%VCToolsInstallDir%\include"
set "PATH=%VCToolsInstallDir%\bin\Hostx64\x64;%PATH%"
set VSCMD_ARG_TGT_ARCH=%1
"""


def on_windows(path):
    return "Z:" + str(path).replace("/", "\\")


@functools.lru_cache
def wine():
    """With random addresses, Debian's Wine fails to start one program in some thousands.

    Its heap then covers a page that Windows has at a fixed address. Docker forbids `setarch -R`.
    """
    allowed = subprocess.run(["setarch", "-R", "true"], capture_output=True).returncode == 0
    return ["setarch", "-R", "wine"] if allowed else ["wine"]


class Windows:
    def __init__(self, installed, programs, folder):
        self.tools, self.folder = installed, folder
        self.python = installed / "python"
        shutil.copy(programs / "bin/where.exe", folder)  # only here is it found before Wine's stub
        self.visual_studio = programs / "Microsoft Visual Studio/BuildTools"
        path = [programs / "bin", self.python, self.python / "Scripts", self.python / "Library/bin"]
        self.variables = {
            "PATH": ";".join([*map(on_windows, path), r"C:\windows\system32"]),
            "PROGRAMFILES(X86)": on_windows(programs),
            "LOCALAPPDATA": on_windows(folder / "Local Data"),
            "TORCH_EXTENSIONS_DIR": on_windows(folder / "cache"),
            "PIP_NO_INDEX": "1",
            "PIP_DISABLE_PIP_VERSION_CHECK": "1",
            "PIP_FIND_LINKS": on_windows(installed / "wheels"),
        }

    def put_on_path(self, folder):
        self.variables["PATH"] = f"{on_windows(folder)};{self.variables['PATH']}"

    def open_native_tools_prompt(self, version="14.38.1"):
        toolset = self.visual_studio / "VC/Tools/MSVC" / version
        self.put_on_path(toolset / "bin/Hostx64/x64")
        include = on_windows(toolset / "include")
        self.variables.update(VCTOOLSVERSION=version, INCLUDE=include, VSCMD_ARG_TGT_ARCH="x64")

    def start(self, line, errors="NUL", **variables):
        env = {
            "PATH": os.environ["PATH"],
            "HOME": os.environ["HOME"],
            "LC_ALL": "C.UTF-8",
            "WINEPREFIX": str(self.tools / "prefix"),
            "WINEDEBUG": "-all",
            "JOB": json.dumps([line, errors, {**self.variables, **variables}]),
        }
        argv = [*wine(), self.python / "python.exe", "-S", "-c", IN_CMD]
        streams = {
            "stdin": subprocess.PIPE,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.DEVNULL,
        }
        return subprocess.Popen(argv, env=env, cwd=self.folder, **TEXT, **streams)

    def __call__(self, line, status=0, **variables):
        with tempfile.NamedTemporaryFile("r", **TEXT) as errors:
            process = self.start(line, on_windows(errors.name), **variables)
            out, _ = process.communicate(timeout=240)
            err = errors.read()
        result = Result(subprocess.CompletedProcess(line, process.returncode, out, err))
        assert status in (None, result.status), result.text
        assert 'ninjafix\\cli\\__init__.py", line' not in result.err, result.err
        assert "without repairs" not in result.text, result.text
        return result


def write_program(path, python, code, options=""):
    with zipfile.ZipFile(script := io.BytesIO(), "w") as archive:
        archive.writestr(
            "__main__.py",
            f"import sys; sys.path.insert(0, {on_windows(tools.REPOSITORY)!r}); {code}",
        )
    launcher = (python / "Lib/site-packages/distlib/t64.exe").read_bytes()
    shebang = f'#!"{on_windows(python / "python.exe")}"{options}\n'.encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(launcher + shebang + script.getvalue())


@pytest.fixture(scope="session")
def installed():
    folder = tools.tool("windows/complete").parent
    shutil.which("wine") or tools.missing("wine")
    # Otherwise Wine would start and stop its services for each command.
    env = {**os.environ, "WINEPREFIX": str(folder / "prefix"), "WINEDEBUG": "-all"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": env}
    subprocess.run(["wineserver", "--persistent=60"], **quiet)
    subprocess.run([*wine(), "cmd", "/c", "exit"], check=True, **quiet)
    return folder


@pytest.fixture(scope="session")
def programs(installed, tmp_path_factory):
    """A "Program Files (x86)" with two toolsets, of which nvcc 13.0 rejects the newer."""
    folder = tmp_path_factory.mktemp("programs") / "Program Files (x86)"
    python, zig = installed / "python", on_windows(installed / "zig/ziglang/zig.exe")
    root = folder / "Microsoft Visual Studio/BuildTools"

    def fake(path, *first):
        call = f"fake_tools.{path.stem}(*{first!r}, *sys.argv[1:])"
        write_program(
            path, python, f"from tests.windows import fake_tools; sys.exit({call})", " -I -S"
        )

    for version in ("14.38.1", "14.50.2"):
        toolset = root / "VC/Tools/MSVC" / version
        fake(toolset / "bin/Hostx64/x64/cl.exe", zig, version[3:5])
        fake(toolset / "bin/Hostx64/x64/link.exe", zig)
        (toolset / "include").mkdir()
        (toolset / "include/toolset.h").write_text("#define TOOLSET _MSC_VER\n")
    script = root / "VC/Auxiliary/Build/vcvarsall.bat"
    script.parent.mkdir(parents=True)
    script.write_text(VCVARSALL.format(root=on_windows(root)).replace("\n", "\r\n"))
    fake(folder / "Microsoft Visual Studio/Installer/vswhere.exe")
    fake(folder / "bin/where.exe")
    write_program(folder / "bin/ninjafix.exe", python, "import ninjafix.__main__")
    return folder


@pytest.fixture
def windows(installed, programs, tmp_path):
    return Windows(installed, programs, Path(tmp_path))
