"""A project's own copy of pybind11 that is older than this Python allows."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

import os
import re

from ninjafix.failures.common import (
    BuildContext,
    Failure,
    Finding,
    Findings,
    Manual,
    Messages,
    Remedy,
    Retry,
    Stage,
    edit,
)
from ninjafix.model.versions import format_version
from ninjafix.sources.preprocessor import code_of

CODE = "pybind11-old"

_HEADER = "pybind11/detail/common.h"
# Python 3.11 made its frames opaque, and pybind11 read their fields until 2.10.
_PYTHON = (3, 11)
_PYBIND11 = (2, 10)

FAILURE = Failure(
    CODE,
    rank=275,
    summary="The project's own copy of pybind11 is too old for this Python.",
    cure=Retry("Build with torch's copy of pybind11."),
    examples=(
        "pybind11/cast.h:446:36: error: invalid use of incomplete type 'PyFrameObject' {aka 'struct _frame'}",
    ),
    messages=[
        Messages(
            "<=pybind11/[\\w/]{1,40}\\.h[:(][^/]{1,30}?>invalid use of incomplete type 'PyFrameObject'",
            "<=pybind11/[\\w/]{1,40}\\.h[:(][^/]{1,90}?>incomplete <=(?:class)?>type <='(?:_frame|PyFrameObject)'>",
        )
    ],
    stage=Stage.FLAGS,
)


def in_build(context: BuildContext) -> Findings:
    for step in context.steps:
        for unit in context.units(step.call):
            header = unit.find(_HEADER)
            if not header or _version(header, "PYBIND11") >= _PYBIND11:
                continue
            python = _version(unit.find("patchlevel.h"), "PY")
            if python >= _PYTHON:
                own = format_version(_version(header, "PYBIND11"))
                message = f"pybind11 {own} cannot be compiled for Python {format_version(python)}."
                yield Finding(
                    CODE,
                    message,
                    _use_torchs(context, step.call.values("include_dir"), header),
                    header,
                )
                return


def _use_torchs(context: BuildContext, include_dirs: list[str], header: str) -> Remedy:
    torch = context.torch or context.machine.torch
    newer = os.path.join(torch.directory, "include") if torch else ""
    if not newer or _version(os.path.join(newer, _HEADER), "PYBIND11") < _PYBIND11:
        return Manual("Replace that copy with pybind11 2.10 or later, or use Python 3.10.")
    text = FAILURE.cure.description
    for folder in include_dirs:
        path = context.directory / folder
        if os.path.normpath(path / _HEADER) == header and os.listdir(path) == ["pybind11"]:
            return edit(text, map_path=((folder, newer),))
    return edit(text, include_dirs=(newer,))


def _version(header: str | None, prefix: str) -> tuple[int, ...]:
    pattern = rf"define\s+{prefix}_(?:VERSION_M..OR|M..OR_VERSION)\s+(\d+)"
    return tuple(map(int, re.findall(pattern, code_of(header or ""))[:2]))
