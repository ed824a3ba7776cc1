"""Stops uv from downloading another torch for an isolated build.

A build constraint makes uv install an empty wheel named torch. The Python hook then lets the build
import the real one from the environment.
"""

from __future__ import annotations

import os
import zipfile
from pathlib import Path

from ninjafix.intercept.torch_pin import as_list_entry
from ninjafix.machine.torch import Torch
from ninjafix.system.files import atomic_write, write_file


def placeholder_variables(folder: Path, torch: Torch) -> dict[str, str]:
    """Write the wheel and the constraint into `folder`, and return the variable that selects it."""
    version = torch.release.partition("+")[0]
    wheel = folder / f"torch-{version}-py3-none-any.whl"
    constraint = folder / f"torch-{version}.txt"
    if not constraint.exists():
        info = f"torch-{version}.dist-info"
        with atomic_write(wheel, durable=False) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: torch\nVersion: {version}\n"
            )
            archive.writestr(
                f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
            )
            archive.writestr(
                f"{info}/RECORD",
                "".join(f"{info}/{n},,\n" for n in ("METADATA", "WHEEL", "RECORD")),
            )
        write_file(constraint, f"torch @ {wheel.as_uri()}\n".encode(), durable=False)
    others = [
        path
        for path in os.environ.get("UV_BUILD_CONSTRAINT", "").split()
        if "wrappers" not in Path(path).parts
    ]
    return {"UV_BUILD_CONSTRAINT": " ".join([*others, as_list_entry(constraint)])}
