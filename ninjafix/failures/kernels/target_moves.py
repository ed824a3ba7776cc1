"""Finds where a GPU will run a source from another virtual target than its author gave it."""

from __future__ import annotations

import os
from typing import Iterator, NamedTuple

from ninjafix.command.flags import NVCC
from ninjafix.command.gencode import virtual_targets
from ninjafix.failures.common import BuildContext
from ninjafix.failures.kernels.device_probe import DeviceProbe
from ninjafix.machine.toolkits import Toolkit
from ninjafix.model.targets import (
    CHOSEN_TARGETS,
    Target,
    cuda_targets,
    picked_by_driver,
    sorted_targets,
)
from ninjafix.sources.emulation import carrier
from ninjafix.sources.ptx import Effects

CHOSEN_FOR_CMAKE = "NINJAFIX_CUDAARCHS"  # a variable: the CUDAARCHS that `run` set


class Move(NamedTuple):
    probe: DeviceProbe  # for the source
    capability: int  # of the GPU
    target: Target  # whose code that GPU runs
    virtual: Target  # which that code is compiled from
    authors: tuple[Target, ...]  # the author's virtual targets; empty if the author named none
    is_guess: bool  # no GPU is known, and nobody but `run` asked for this target

    @property
    def kernels(self) -> Effects:
        """What the source's kernels do, as it is built."""
        return self.probe.compiled(self.virtual).kernels or {}

    @property
    def nearest(self) -> Target | None:
        """The author's newest virtual target that the GPU can run."""
        return picked_by_driver(self.authors, self.capability)


def target_moves(context: BuildContext, toolkit: Toolkit) -> Iterator[Move]:
    choices = _choices()
    if not (choices or context.policy.edits):
        return
    for old, new in zip(context.original.steps, context.steps):
        if new.call.family != NVCC:
            continue
        given = virtual_targets(old.call)
        arguments = set(old.call.arguments)
        chosen = {t for flags in choices if arguments.issuperset(flags.values()) for t in flags}
        is_ours = bool(chosen)
        if not is_ours and given == virtual_targets(new.call):
            continue
        authors = {t: virtual for t, virtual in given.items() if t not in chosen}
        for source in new.call.sources:
            if source.endswith(".cu") or new.call.value("language") == "cu":
                probe = DeviceProbe(context, toolkit, new.call, source)
                yield from _moves(probe, authors, is_ours)


def _choices() -> list[dict[Target, str]]:
    """Return each list of targets that `run` chose, with the flags that its reader makes of it."""
    of_torch = {t: t.gencode for t in cuda_targets(os.environ.get(CHOSEN_TARGETS, "").split())}
    numbers = os.environ.get(CHOSEN_FOR_CMAKE, "").split(";")
    of_cmake = {
        target: f"--generate-code=arch={real.ptx},code=[{real.ptx},{real}]"
        for real in cuda_targets(f"sm_{number}" for number in numbers)
        for target in (real, real.ptx)
    }
    return [flags for flags in (of_torch, of_cmake) if flags]


def _moves(probe: DeviceProbe, authors: dict[Target, Target], is_ours: bool) -> Iterator[Move]:
    context = probe.context
    built = _built(probe)
    is_guess = is_ours and not (context.gpus or context.policy.arch)
    unnamed = context.policy.targets if context.gpus else built.keys() - authors.keys()
    capabilities = {gpu.capability for gpu in context.gpus}
    capabilities.update(t.capability for t in unnamed if not _only_carries(t, built))
    for capability in sorted(capabilities):
        target = picked_by_driver(built, capability)
        before = picked_by_driver(authors, capability)
        if target and not (before and authors[before] == built[target]):
            virtuals = sorted_targets(authors.values())
            yield Move(probe, capability, target, built[target], virtuals, is_guess)


def _built(probe: DeviceProbe) -> dict[Target, Target]:
    """Return each target with the virtual target that its source sees, emulated or not."""
    emulated = dict(probe.context.policy.emulated_targets).get(probe.source, "")
    seen = {carrier(each, probe.toolkit.base_targets): each for each in cuda_targets([emulated])}
    given = virtual_targets(probe.call)
    return {target: seen.get(virtual, virtual) for target, virtual in given.items()}


def _only_carries(target: Target, built: dict[Target, Target]) -> bool:
    """Whether this is PTX that was lowered for the sake of newer GPUs, and names no GPU itself."""
    return target.is_ptx and any(
        other.capability > target.capability and virtual == built.get(target)
        for other, virtual in built.items()
    )
