"""A torch that does not import, often because another copy of a library hides its own."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

import os
import re
from pathlib import Path

from ninjafix.failures.common import (
    DOCTOR,
    ERROR,
    CondaInstall,
    Facts,
    Failure,
    Finding,
    Findings,
    Hit,
    Host,
    MachineContext,
    Manual,
    Messages,
    Remedy,
    SetVariable,
)
from ninjafix.machine.binaries import defined_symbols, read_binary, undefined_symbols
from ninjafix.machine.libraries import find_in_dirs, library_path
from ninjafix.machine.torch import Torch
from ninjafix.system.files import is_within
from ninjafix.system.process import run_program
from ninjafix.toolchain.torch_builds import reinstall_torch

CODE = "torch-broken"
_LOADER_ERRORS = ("library-missing", "stale-binary", "symbol-not-built", ERROR)

FAILURE = Failure(
    CODE,
    rank=10,
    summary="torch itself does not import: one of its libraries is "
    "absent, damaged or of another version.",
    cure=Manual(
        "Remove the folder with the other copy from LD_LIBRARY_PATH. If there is none, reinstall "
        "torch together with its nvidia-* wheels.",
        DOCTOR,
    ),
    examples=("libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1",),
    details=["Not found: {library}.", "{binary} needs {name}."],
    messages=[
        Messages(
            "undefined symbol: <name=iJIT_\\w{1,60}>",
            cure=CondaInstall(
                "MKL 2024.1 removed a function that conda's torch needs. Go back to an older one.",
                ("mkl<2024.1",),
            ),
        ),
        Messages(
            "undefined symbol: <name=__nvJitLink\\w{1,60}>",
            r"[WinError <=12[67]|193|182|1114>] <=.{0,160}?orch[/\\]+lib[/\\]+><library=[\w.-]{1,60}?\.dll>",
            "Failed to load PyTorch C extensions",
            "<library=lib[\\w.*\\[\\]-]{1,40}> not found in the system path",
            "<library=libtorch_cpu\\.so>: cannot enable executable stack",
        ),
    ],
)


def in_log(hit: Hit) -> Hit:
    is_torchs = "in_torch" in hit.facts and "numpy" not in hit.line.lower()
    return hit._replace(code=CODE) if is_torchs and hit.code in _LOADER_ERRORS else hit


def remedy(host: Host, facts: Facts) -> Remedy:
    """`kept` are the other folders of LD_LIBRARY_PATH."""
    if host.windows:
        text = (
            "Install Microsoft's Visual C++ runtime. If that does not help, take other copies of "
            "CUDA and cuDNN off PATH, and reinstall torch."
        )
        return Manual(text, ("winget", "install", "Microsoft.VCRedist.2015+.x64"))
    if facts["library"] or not facts["name"]:
        return reinstall_torch(host)
    text = (
        "Another copy comes first, usually through LD_LIBRARY_PATH: take its folder out. If it "
        "still fails, a package has changed torch's nvidia-* wheels: reinstall the same torch."
    )
    return SetVariable(text, "LD_LIBRARY_PATH", facts["kept"])


def in_machine(context: MachineContext) -> Findings:
    """Report a library on LD_LIBRARY_PATH that lacks symbols that torch needs."""
    torch = context.torch
    if not library_path():
        return
    folders = [d for d in torch.library_dirs if is_within(d, torch.site_packages)]
    own = {path.name: path for folder in folders for path in Path(folder).glob("*.so*")}
    for name, path in own.items():
        other = find_in_dirs(name, library_path())
        if not other or os.path.samefile(other, path):
            continue
        users = [
            p for p in own.values() if (b := read_binary(p, gpu_code=False)) and name in b.needed
        ]
        needed = {symbol for user in users for symbol in undefined_symbols(user)}
        missing = sorted(
            needed.intersection(defined_symbols(path)).difference(defined_symbols(other))
        )
        if missing and not _finds_own_first(torch, name):
            message = (
                f"{other}, on LD_LIBRARY_PATH, can hide torch's own {name} and is too old for it."
            )
            rest = os.pathsep.join(d for d in library_path() if not find_in_dirs(name, [d]))
            cure = remedy(context.host, Facts(name=missing[0], kept=rest))
            yield Finding(CODE, message, cure, f"undefined symbol: {missing[0]}")


def _finds_own_first(torch: Torch, name: str) -> bool:
    """A DT_RPATH wins over LD_LIBRARY_PATH and a DT_RUNPATH does not, so ask the loader.

    The first of torch's libraries that needs it decides, in the order in which they are loaded.
    """
    for library in ("libtorch_global_deps.so", "libtorch_python.so"):
        listing = run_program(["ldd", os.path.join(torch.lib_dir, library)]).text
        found = re.search(rf"\s{re.escape(name)} => (/.*) \(", listing)
        if found:
            return is_within(found[1], torch.site_packages)
    return False
