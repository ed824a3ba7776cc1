"""A source file or header of the project that does not exist."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path
from typing import Iterator

from ninjafix.command.flags import NVCC
from ninjafix.failures import header_missing
from ninjafix.failures.common import (
    HEADER,
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    Manual,
    Messages,
    Missing,
    Remedy,
    Stage,
    Step,
    edit,
    safe,
)
from ninjafix.toolchain.libraries import library_with_header

CODE = "source-missing"


_VENDORED = ("cutlass/", "cute/", "third_party/")


_SAMPLES = r"(?:.*/)?helper_(?:math|cuda\w*|functions|string|timer|image|gl)\.h"

FAILURE = Failure(
    CODE,
    rank=290,
    summary="A source file or header of the project is missing.",
    cure=Manual(
        "Fetch the git submodules. If the source came from PyPI, the archive is incomplete: "
        "build from a recursive clone. Otherwise look for a moved or wrong path.",
        ("git", "submodule", "update", "--init", "--recursive"),
    ),
    examples=(
        "fatal error: glm/glm.hpp: No such file or directory",
        "ninja: error: 'ops.cu', needed by 'ops.o', missing and no known rule to make it",
    ),
    details=["Not found: {header}."],
    messages=[
        Messages(
            "'<header>', needed by '<=[^']{1,250}>', missing and no known rule to make it",
            "missing and no known rule to make it",
            "can't open file '<=[^']{0,100}?/pip-install-[^']{1,200}?/><header=[\\w-]{1,60}\\.py>': [Errno 2]",
            # pip, on the empty folder of a submodule.
            "<=submodules?[/\\\\][\\w./\\\\-]{1,80}'?>is not <=avalideditable|installable>",
            "<=(?:submodules?|third.?party|extern\\w{0,3})[/\\\\][\\w./\\\\-]{1,80}>does not appear to be a Python project",
        ),
        Messages(
            "error: could not create '<output=[^']{1,200}\\.(?:so|pyd)>': No such file",
            summary="The module was built, but the folder that it belongs in is not there.",
        ),
    ],
    missing=[
        Missing(
            HEADER,
            r".*\.(?:h|hh|hpp|hxx|cuh|inl|inc|c|cc|cpp|cxx|cu|hip)|(?:\w+/)?Eigen/\w+",
            general=True,
        )
    ],
    # Before header-missing, which would take another header of the same name from the system.
    stage=Stage.FLAGS,
)


describe = header_missing.describe


def remedy(host: Host, facts: Facts) -> Remedy | None:
    if library_with_header(facts["header"]):
        return header_missing.remedy(host, facts)
    if facts["output"]:
        folder = safe(facts["output"].replace("\\", "/").rpartition("/")[0], "FOLDER", host.windows)
        text = "Run setup.py in its own folder. If you did, make the missing one and build again."
        if host.windows:
            return Manual(text, ("mkdir", folder.replace("/", "\\")))
        return Manual(text, ("mkdir", "-p", folder))
    if re.fullmatch(_SAMPLES, facts["header"]):
        variable = "INCLUDE" if host.windows else "CPATH"
        text = (
            "It is from NVIDIA's CUDA samples, which left the toolkit in 11.6. Get them, add the "
            f"folder cuda-samples/Common to {variable}, and build again."
        )
        return Manual(
            text, ("git", "clone", "--depth", "1", "https://github.com/NVIDIA/cuda-samples")
        )
    if (facts["pip"] or facts["fetched"] or facts["unpacked"]) and not facts["local"]:
        return Manual(FAILURE.cure.description, ("git", "clone", "--recursive", "PROJECT_URL"))
    return None


def in_build(context: BuildContext) -> Findings:
    misplaced = [each for step in context.compile_steps for each in _misplaced_dirs(context, step)]
    if misplaced:
        _, given, meant, evidence = misplaced[0]
        flags = dict.fromkeys((tool, shlex.quote(f"-I{path}")) for tool, _, path, _ in misplaced)
        message = f"-I{given} is relative to setup.py, but ninja runs in another folder."
        yield Finding(
            CODE,
            message,
            edit(f"Also search {os.path.normpath(meant)}.", add_flag=tuple(flags)),
            evidence,
        )
        return
    get_it = Manual(
        f"{FAILURE.cure.description} If you have the file, name its folder with -I DIR."
    )
    gone = context.state.missing_sources
    if gone:
        names = ", ".join(gone[:3]) + (", ..." if gone[3:] else "")
        text = "If the package has moved, run your program again or use --map-path OLD=NEW."
        cure = Manual(f"{FAILURE.cure.description} {text}")
        yield Finding(CODE, f"{names} {'do' if gone[1:] else 'does'} not exist.", cure)
    for symptom in context.symptoms(CODE):
        header = symptom.facts.get("header")
        if header and not (gone or library_with_header(header)):
            yield Finding(CODE, f"{header} is missing.", get_it, symptom.line)
    if context.errors:
        return
    for step in context.compile_steps:
        for include in context.includes(step.call):
            if not include.found and include.header.startswith(_VENDORED):
                where = f"{os.path.normpath(include.file)}:{include.line}"
                # Only a warning, since the compiler may search directories that we do not know.
                yield Finding(CODE, f"{include.header} is missing.", get_it, where, advisory=True)


def _misplaced_dirs(context: BuildContext, step: Step) -> Iterator[tuple[str, str, str, str]]:
    """Yield (tool, relative directory, the one meant, evidence) if that has a missing header.

    Before torch used ninja, it ran the compiler in the folder of setup.py.
    """
    call = step.call
    relative = [path for path in call.values("include_dir") if not os.path.isabs(path)]
    if not (relative and call.sources):
        return
    folders = Path(os.path.normpath(context.path(call.sources[0]))).parents
    root = next((folder for folder in folders if (folder / "setup.py").is_file()), None)
    missing = {s.facts.get("header", ""): s.line for s in context.symptoms(CODE, of=step)}
    for include in context.includes(call):
        if not include.found:
            missing.setdefault(include.header, f"{os.path.normpath(include.file)}:{include.line}")
    # Not normalised: the editor puts each beside the relative directory that it ends with.
    meant = {path: os.path.join(root, path) for path in relative} if root else {}
    dirs = call.values("include_dir")
    new = {path: to for path, to in meant.items() if to not in dirs[: dirs.index(path)]}
    found = (
        line for to in new.values() for name, line in missing.items() if Path(to, name).is_file()
    )
    if evidence := next(found, ""):
        # All of them, so that the same header wins as it once did.
        tool = "nvcc" if call.family == NVCC else "cxx"
        yield from ((tool, path, to, evidence) for path, to in new.items() if os.path.isdir(to))
