"""A Python that was installed without its headers."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ninjafix.command.call import Call
from ninjafix.failures.common import (
    HEADER,
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    Missing,
    Remedy,
    Retry,
    Stage,
    edit,
)
from ninjafix.machine.private import private_prefixes
from ninjafix.toolchain import remedies

CODE = "python-headers-missing"


_NEED_PYTHON = ("Python.h", "torch/extension.h", "torch/python.h", "pybind11/pybind11.h")


FAILURE = Failure(
    CODE,
    rank=270,
    summary="Python's C headers are not installed.",
    cure=Retry("Install the development package of the Python that runs the build.", download=True),
    examples=("fatal error: Python.h: No such file or directory",),
    missing=[Missing(HEADER, r"(?:.*/)?(?:Python|pyconfig|patchlevel)\.h")],
    stage=Stage.SEARCH_PATHS,
    of_machine=True,
)


def remedy(host: Host, facts: Facts) -> Remedy:
    text = remedies.python_headers_by_hand(
        ".".join(host.python.split(".")[:2]) or "3", host.windows
    )
    return Retry(f"{text} ninjafix can download them.", download=True)


def in_build(context: BuildContext) -> Findings:
    if context.symptoms(CODE) or any(
        _misses_python_h(context, s.call) for s in context.compile_steps
    ):
        site = context.torch.site_packages if context.torch else ""
        named = re.search(r"python(\d\.\d+)t?/[^/]+$", site)
        version = named[1] if named else context.machine.python.version.rpartition(".")[0]
        message = "Python.h is in none of the build's include directories."
        base = context.machine.python.base_prefix  # a build may name another Python's folder
        headers = [*Path(base).glob(f"include/python{version}*/Python.h")] if base else []
        for prefix in private_prefixes(f"python-{version}"):
            headers += prefix.glob("include/**/Python.h")
        found = [str(header.parent) for header in headers]
        search = found and edit(f"Also search {found[0]}.", header_dirs=(found[0],))
        yield Finding(CODE, message, search or remedies.python_headers(context.machine, version))


def _misses_python_h(context: BuildContext, call: Call) -> bool:
    dirs = [d for unit in context.units(call) for d in unit.include_dirs]
    return not any(os.path.isfile(f"{directory}/Python.h") for directory in dirs) and any(
        include.header in _NEED_PYTHON for include in context.includes(call)
    )
