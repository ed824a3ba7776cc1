"""The part of the proof that imports modules and loads libraries, in a process of their own."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any, Container, ContextManager, Mapping, NamedTuple, Sequence

from ninjafix.machine.machine import Machine
from ninjafix.machine.torch import Torch
from ninjafix.repair.verification import Verification
from ninjafix.sources.name_uses import Use
from ninjafix.system.process import TIMED_OUT, Communicate, started
from ninjafix.system.wrappers import BYPASS

LOAD_TIMEOUT = 300

_NO_DRIVER = re.compile(r"lib(cuda|nvidia-ml)\.so[.\d]*(: cannot open| cannot found)")
_NO_GPU = re.compile(
    r"(?i)no (nvidia driver|cuda.{0,20}(gpu|device))|0 active drivers|\.cuda\.is_available\(\)"
    r"|(cuda|gpu)s?( (is|are|device|support|driver)s?){0,2} "
    r"(not available|unavailable|required|not found)"
    r"|requires? (a )?(cuda|gpu)|not compiled with cuda enabled|driver version is insufficient"
)
# A module that is imported alone may need a type that another one registers.
_NEEDS_ANOTHER_MODULE = re.compile(r"unknown base type|type not registered yet")


class Task(NamedTuple):
    libraries: Sequence[str] = ()  # paths that are only loaded
    files: Sequence[str] = ()  # paths of extension modules
    modules: Sequence[str] = ()  # names
    paths: Sequence[str] = ()  # folders that come first
    old_names: str = ""  # the folder of the code that supplies them, if that is allowed


def importer(
    python: str, torch: Torch | None, folder: Path | None, variables: Mapping[str, str]
) -> ContextManager[Communicate]:
    """Start a Python that imports torch, which takes seconds, and then waits for its task."""
    script = Path(__file__).with_name("import_script.py").read_text("utf-8")
    argv = [python, "-B", "-c", script, torch.site_packages if torch else ""]
    return started(argv, folder, {**os.environ, **variables, BYPASS: "1"})


def prove_import(
    ask: Communicate, task: Task, machine: Machine, own_modules: Container[str] = ()
) -> Verification:
    """`unverified` gets only the reason that nothing can be said."""
    status, text = ask(json.dumps(task._asdict()).encode(), LOAD_TIMEOUT)
    _, is_marked, last = text.rpartition("\nninjafix:")
    if status == TIMED_OUT:
        return Verification(unverified=[f"it took over {LOAD_TIMEOUT} s"])
    if not is_marked:
        ending = f"signal {-status}" if status < 0 else f"status {status}"
        return Verification(
            load_error=f"error: loading it ends Python with {ending}", traceback=text
        )
    answer: dict[str, Any] = json.loads(last.partition("\n")[0])
    result = _judged(answer, machine, own_modules) if "stage" in answer else Verification()
    result.old_names = [Use(*fields) for fields in answer["old_names"]]
    return result


def _judged(answer: dict[str, Any], machine: Machine, own_modules: Container[str]) -> Verification:
    error = answer.get("error", "")
    absent = answer.get("absent", "")
    if answer["stage"] == "torch":
        return Verification(unverified=[f"torch does not import: {error}"])
    if answer["stage"] == "build":
        return Verification(unverified=["that would start a build"])
    if _NO_DRIVER.search(error) and not machine.driver.gpus:
        return Verification(unverified=["it needs the GPU driver, which is not here"])
    if _NO_GPU.search(f"{error} {answer['line']}") and not machine.driver.visible_gpus:
        return Verification(unverified=["it needs a GPU, and none is visible"])
    if absent and absent not in own_modules:
        why = f"it needs {absent}, which is not installed"
        return Verification(unverified=[why], absent_module=absent)
    if answer["stage"] == "files" and _NEEDS_ANOTHER_MODULE.search(error):
        return Verification(unverified=["it needs another module first"])
    return Verification(load_error=error, traceback=answer["traceback"])
