"""Checks of torch itself: a CPU-only build, a driver that is too old, a shadowed library."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Sequence

from ninjafix.machine.binaries import defined_symbols, read_binary, undefined_symbols
from ninjafix.machine.libraries import find_in_dirs, library_path
from ninjafix.machine.machine import Machine
from ninjafix.machine.torch import Torch
from ninjafix.model.findings import Finding
from ninjafix.model.gpus import Gpu
from ninjafix.model.remedies import SetVariable
from ninjafix.rules.rule import Findings
from ninjafix.system.files import is_within
from ninjafix.system.process import run_program
from ninjafix.toolchain import install


def check_installation(machine: Machine, torch: Torch, gpus: Sequence[Gpu]) -> Findings:
    using, capabilities = (
        install.installers_for(machine.python_for(torch)),
        [g.capability for g in gpus],
    )
    too_old = machine.driver.why_too_old(torch.cuda[0] if torch.cuda else None)
    if too_old:
        remedy = install.torch(capabilities, using, machine)
        yield Finding("driver-old", f"{torch} cannot use the GPU: {too_old}.", remedy)
    if gpus and not (torch.cuda or torch.hip):
        message = f"{torch} was built without CUDA, so it cannot use {gpus[0]}."
        yield Finding("torch-cpu-only", message, install.torch(capabilities, using, machine))
    yield from _shadowed_libraries(torch)


def _shadowed_libraries(torch: Torch) -> Findings:
    """Report a library on LD_LIBRARY_PATH that lacks symbols that torch needs."""
    folders = (
        [d for d in torch.library_dirs if is_within(d, torch.site_packages)]
        if library_path()
        else []
    )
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
            remedy = SetVariable("Remove its folder from the variable:", "LD_LIBRARY_PATH", rest)
            yield Finding("torch-broken", message, remedy, f"undefined symbol: {missing[0]}")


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
