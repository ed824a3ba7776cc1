"""Finds source files and headers of the project that do not exist."""

from __future__ import annotations

import os
import shlex
from pathlib import Path
from typing import Iterator

from ninjafix.command.flags import NVCC
from ninjafix.model.catalogue import CATALOGUE
from ninjafix.model.libraries import library_with_header
from ninjafix.rules import BuildContext, Finding, Findings, Manual, Stage, edit, rule
from ninjafix.rules.context import Step

CODE = "source-missing"

_VENDORED = ("cutlass/", "cute/", "third_party/")
_GET_IT = Manual(f"{CATALOGUE[CODE].cure} If you have the file, name its folder with -I DIR.")


# Before header_missing.py, which would take another header of the same name from the system.
@rule(Stage.FLAGS)
def check(context: BuildContext) -> Findings:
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
    gone = context.state.missing_sources
    if gone:
        names = ", ".join(gone[:3]) + (", ..." if gone[3:] else "")
        text = "If the package has moved, run your program again or use --map-path OLD=NEW."
        remedy = Manual(f"{CATALOGUE[CODE].cure} {text}")
        yield Finding(CODE, f"{names} {'do' if gone[1:] else 'does'} not exist.", remedy)
    for symptom in () if gone else context.symptoms(CODE):
        if "header" in symptom.facts and not library_with_header(symptom.facts["header"]):
            yield Finding(CODE, f"{symptom.facts['header']} is missing.", _GET_IT, symptom.line)
    for step in () if context.errors else context.compile_steps:
        for include in context.includes(step.call):
            if not include.found and include.header.startswith(_VENDORED):
                where = f"{os.path.normpath(include.file)}:{include.line}"
                # Only a warning, since the compiler may search directories that we do not know.
                yield Finding(CODE, f"{include.header} is missing.", _GET_IT, where, advisory=True)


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
