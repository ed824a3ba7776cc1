"""`toolchain list`: the downloaded toolchains, and what uses them."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Iterator, NamedTuple

from ninjafix.builds import index
from ninjafix.builds.find import ninja_directory
from ninjafix.builds.store import FOLDER, STATE
from ninjafix.machine.binaries import read_binary
from ninjafix.machine.machine import Machine
from ninjafix.machine.private import private_prefixes
from ninjafix.model.policy import Policy
from ninjafix.packages.saved_settings import saved_files
from ninjafix.repair.environment import Environment
from ninjafix.system.files import read_text


class ToolchainReport(NamedTuple):
    name: str
    path: str
    size: int  # in bytes
    used_by: list[str]  # builds, packages and saved settings that name it


def list_toolchains(machine: Machine) -> list[ToolchainReport]:
    prefixes = sorted(private_prefixes())
    users = dict(_possible_users(machine)) if prefixes else {}
    reports = []
    for prefix in prefixes:
        mention = re.compile(re.escape(str(prefix)) + r"(?![\w.-])")
        used_by = [name for name, text in users.items() if mention.search(text)]
        reports.append(ToolchainReport(prefix.name, str(prefix), _size(prefix), used_by))
    return reports


def _possible_users(machine: Machine) -> Iterator[tuple[str, str]]:
    """Yield a name, and text with the paths that it depends on."""
    for manifest in index.manifests():
        state = ninja_directory(manifest) / FOLDER / STATE
        if manifest.exists():
            yield str(manifest.parent), read_text(state, -1)
    for package in Environment(machine, Policy()).select():
        binaries = filter(None, (read_binary(path, gpu_code=False) for path in package.binaries))
        yield str(package), "\n".join(rpath for binary in binaries for rpath in binary.rpaths)
    for file in saved_files(machine.python):
        yield str(file), read_text(file)


def _size(folder: Path) -> int:
    return sum(
        os.lstat(os.path.join(top, n)).st_size for top, _, names in os.walk(folder) for n in names
    )
