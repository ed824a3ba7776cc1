"""Signs that a program does not launch a kernel on the GPUs for which it is empty."""

from __future__ import annotations

import os
import re
from itertools import islice
from pathlib import Path
from typing import Iterable, Iterator, Mapping, Sequence

from ninjafix.failures.kernels.lost_code import Loss
from ninjafix.failures.kernels.target_moves import Move
from ninjafix.sources.conditions import asks_capability, has_kernels
from ninjafix.sources.includes import Unit
from ninjafix.sources.ptx import WRITES, idle_kernels
from ninjafix.system.files import read_text
from ninjafix.system.wrappers import PROJECT

Losses = Mapping[Move, Sequence[Loss]]

_SOURCES = (".cu", ".cpp", ".cc", ".cxx")
_NEWER_TYPE = re.compile(r"(?i)bfloat16|fp8|float8|fp4|float4_e")
_PYTHON_FILES_READ = 3000


def any_kernel_works(move: Move, lost: Losses) -> bool:
    """Whether the program has a kernel left that it could launch on this GPU instead."""
    affected = {
        other.probe.unit.source: other
        for other in lost
        if other.capability == move.capability and lost[other]
    }
    for unit in _program(move):
        other = affected.get(unit.source)
        if _has_working_kernel(other, lost[other]) if other else has_kernels(unit.own_files()):
            return True
    return False


def is_chosen_at_run_time(move: Move, idle: Sequence[Loss]) -> bool:

    has_counterpart = any(idle_kernels(move.kernels, loss.effects) for loss in idle)
    is_for_newer_types = all(
        loss.reference.capability > move.capability and all(map(_NEWER_TYPE.search, loss.kernels))
        for loss in idle
    )
    return has_counterpart or is_for_newer_types or host_asks_capability(move)


def host_asks_capability(move: Move) -> bool:
    if asks_capability({file for unit in _program(move) for file in unit.own_files()}):
        return True
    # setup.py asks only to choose its flags.
    scripts = (path for path in _python_files(move.probe.unit) if path.name != "setup.py")
    texts = map(read_text, islice(scripts, _PYTHON_FILES_READ))
    return any("get_device_capability" in text for text in texts)


def _has_working_kernel(move: Move, losses: Iterable[Loss]) -> bool:
    idle = {name for loss in losses for name in loss.kernels}

    return any(WRITES in effects for name, effects in move.kernels.items() if name not in idle)


def _program(move: Move) -> list[Unit]:
    """Return all sources of the build. Of a single compiler call, its neighbours are the rest."""
    context = move.probe.context
    unit = move.probe.unit
    units = [each for step in context.compile_steps for each in context.units(step.call)]
    if len(context.commands) == 1:
        source = Path(unit.source)
        nearby = (path for path in source.parent.iterdir() if path.suffix in _SOURCES)
        units += [unit._replace(source=str(path)) for path in nearby if path != source]
    return units


def _python_files(unit: Unit) -> Iterator[Path]:
    """Yield those of the package that is being installed, or else those next to the source."""
    folder = Path(unit.source).parent
    if PROJECT not in os.environ:
        yield from folder.glob("*.py")
        yield from folder.parent.glob("*.py")
        return
    for root, folders, names in os.walk(os.environ[PROJECT]):
        folders[:] = [name for name in folders if name not in ("site-packages", ".git")]
        yield from (Path(root, name) for name in names if name.endswith(".py"))
