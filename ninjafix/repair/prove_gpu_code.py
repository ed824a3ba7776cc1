"""The part of the proof that is about GPU code: that it is there, and that the driver loads it."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Iterable, Sequence

from ninjafix.machine.binaries import Fatbin, fatbins_of
from ninjafix.machine.machine import Machine
from ninjafix.model.findings import Finding
from ninjafix.model.gpus import Gpu
from ninjafix.model.remedies import Remedy
from ninjafix.model.targets import Target, format_targets, runs_code_for, sorted_targets
from ninjafix.repair.verification import Verification
from ninjafix.system.process import started

_DRIVER_TIMEOUT = 120  # it may have to compile PTX
# No image for this GPU, PTX that is invalid or too new, and an invalid image.
_REFUSALS = (209, 218, 222, 200)


def prove_gpu_code(
    binaries: Sequence[Path],
    gpus: Sequence[Gpu],
    machine: Machine,
    remedy: Remedy,
    result: Verification,
    are_linked: bool = True,
) -> None:
    """The rules have found no file that lacks code. Others may still be for other GPUs alone."""
    fatbins = [(path, fatbin) for path in binaries for fatbin in fatbins_of(path)]
    if not fatbins:
        return
    if not gpus:
        result.verified.append(f"contains {_targets(fatbins)}")
        result.unverified.append("that your GPU runs it (none is visible; name one with --gpu)")
        return
    cuda = machine.torch.cuda if machine.torch else None
    usable = {
        gpu: [each for each in fatbins if _serves(each[1].targets, gpu, cuda)] for gpu in gpus
    }
    for gpu in (gpu for gpu in gpus if not usable[gpu]):
        result.unverified.append(f"kernels for {gpu} (it has only extras for {_targets(fatbins)})")
    served = [gpu for gpu in gpus if usable[gpu]]
    if served:
        targets = _targets(each for gpu in served for each in usable[gpu])
        result.verified.append(f"contains {targets}, for {', '.join(map(str, served))}")
    visible = {gpu.capability for gpu in machine.driver.visible_gpus}
    for gpu in (gpu for gpu in served if are_linked and gpu.capability in visible):
        _load_on(gpu, usable[gpu], remedy, result)


def _serves(targets: Sequence[Target], gpu: Gpu, cuda: tuple[int, ...] | None) -> bool:
    return any(t.runs_on(each) for t in targets for each in runs_code_for(gpu.capability, cuda))


def _targets(fatbins: Iterable[tuple[Path, Fatbin]]) -> str:
    return format_targets(sorted_targets(t for _, fatbin in fatbins for t in fatbin.targets))


def _load_on(
    gpu: Gpu, fatbins: list[tuple[Path, Fatbin]], remedy: Remedy, result: Verification
) -> None:
    """The smallest fatbin stands for all that have its targets: PTX can take minutes to compile."""
    by_size = sorted(fatbins, key=lambda each: -each[1].size)
    samples = list({(path, fatbin.targets): (path, fatbin) for path, fatbin in by_size}.values())
    task = [[str(path), fatbin.start, fatbin.size, gpu.capability] for path, fatbin in samples]
    argv = [sys.executable, "-I", "-S", str(Path(__file__).with_name("driver_script.py"))]
    with started(argv, None, {**os.environ, "CUDA_MODULE_LOADING": "EAGER"}) as ask:
        status, text = ask(json.dumps(task).encode(), _DRIVER_TIMEOUT)
    last_line = text.strip().rpartition("\n")[2]
    answers = [(1, last_line)] if status else json.loads(last_line)
    for (path, fatbin), answer in zip(samples, answers):
        code, why = answer or (1, "CUDA does not show it")
        if code in _REFUSALS:
            message = (
                f"The driver cannot load {format_targets(fatbin.targets)} of {path.name} on {gpu}."
            )
            result.findings.append(Finding("arch-cannot-run", message, remedy, why))
            return
        if code:
            result.unverified.append(f"loading its code on {gpu} ({why})")
            return
    result.verified.append(f"loads on {gpu}")
