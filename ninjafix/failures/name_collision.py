"""Several extensions that share a name, and so share a build directory."""

from __future__ import annotations

import zlib

from ninjafix.failures.common import (
    ERROR,
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    Manual,
    Messages,
    Remedy,
    Retry,
    RunAgain,
    edit,
)
from ninjafix.model.host import YOUR_COMMAND

CODE = "name-collision"


FAILURE = Failure(
    CODE,
    rank=430,
    summary="Different sources or flags are built under one extension name.",
    cure=Retry(
        "Give each extension its own name, or always start the program through ninjafix run.",
        from_start=True,
    ),
    examples=(
        "ImportError: dynamic module does not define module export function (PyInit_ops_v1)",
    ),
    details=["The clash shows as {module}."],
    messages=[
        Messages(
            "does not define module export function (PyInit_<module=\\w{1,80}_v\\d+>)",
            "module '<module=\\w{1,80}_v\\d+>' has no attribute",
        ),
        Messages(
            "<module=\\w{1,80}_v\\d+>.so: cannot open shared object file",
            "No module named '<module=\\w{1,80}_v\\d+>'",
            needs="bumped",
            unless=("build-failed", ERROR),
        ),
    ],
    when_built=True,
)


def remedy(host: Host, facts: Facts) -> Remedy:
    # `run` does not help here: torch has already chosen the new name.
    return RunAgain(
        f"torch built the second one as {facts['module']}. Give each load() its own name, and "
        "write PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) in the source. Then start again."
    )


def in_build(context: BuildContext) -> Findings:
    if context.state.same_name:
        message = (
            f"Another extension with this name is built here too ({context.state.same_name}), "
            "and the manifest shows only the last one."
        )
        yield Finding(
            CODE,
            message,
            Manual(FAILURE.cure.description, ("ninjafix", "run", "--", YOUR_COMMAND)),
            advisory=True,
        )
    moved = dict(context.policy.map_path)
    shared = [name for name in context.state.shared_objects if name not in moved]
    if shared and context.policy.edits:  # with no edits, torch compiles them again by itself
        prefix = f"{zlib.crc32(ascii(context.commands).encode()):08x}"
        files = [name + depfile for name in shared for depfile in ("", ".d")]
        text = "Give this one its own objects, so that neither is compiled on each start."
        cure = edit(text, map_path=tuple((file, f"{prefix}.{file}") for file in files))
        yield Finding(CODE, f"Another extension with this name builds {', '.join(shared)}.", cure)
