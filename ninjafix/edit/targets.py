"""Editing GPU targets."""

from __future__ import annotations

from typing import Sequence

from ninjafix.command.call import Call, Option
from ninjafix.command.flags import NVCC
from ninjafix.command.gencode import target_flags, virtual_targets
from ninjafix.model.policy import Policy
from ninjafix.model.targets import Target, amd_runs, cuda_targets, is_amd, sorted_targets

_ONE_TARGET = {"-cubin": "sm", "--cubin": "sm", "-ptx": "compute", "--ptx": "compute"}


def edit(call: Call, policy: Policy, wanted: tuple[Target, ...]) -> None:
    if policy.keep_targets and set(policy.keep_targets) & set(call.sources):
        return
    if call.family == NVCC:
        _edit_cuda(call, policy, wanted)
    elif (policy.arch or policy.add_targets) and call.is_hip:
        old = call.options("offload")
        chosen, added = (list(filter(is_amd, each)) for each in (policy.arch, policy.add_targets))
        if (chosen or added) and (call.compiles or old):
            kept = chosen or [name for option in old for name in option.value.split(",")]
            names = kept + [name for name in added if not amd_runs(kept, name)]
            _put(call, old, [f"--offload-arch={name}" for name in names])


def _edit_cuda(call: Call, policy: Policy, wanted: tuple[Target, ...]) -> None:
    dropped = set(cuda_targets(policy.drop_targets))
    added = set(cuda_targets(policy.add_targets))
    moves = [(name, to) for source, name, to in policy.virtual_targets if source in call.sources]
    if not (wanted or dropped or added or moves):
        return
    flags = target_flags(call)
    if not (flags or call.is_tool("nvcc")):
        return
    # Flags that name nothing to drop or to move stay as they were written.
    gone = [
        flag
        for flag in flags
        if wanted
        or flag.broken
        or flag.keyword == "native"
        or dropped.intersection(flag.targets + flag.virtual)
        or any(target.name in dict(moves) for target in flag.targets)
    ]
    survivors = set(wanted or [target for flag in gone for target in flag.targets])
    # The virtual target decides which code a target gets, so a survivor keeps its own.
    own = {} if wanted else {t: v for t, v in virtual_targets(call).items() if v not in dropped}
    new = {t: own.get(t, t.ptx) for t in sorted_targets(survivors - dropped | added)}
    for name, to in moves:
        new = dict(_moved(target, virtual, name, to) for target, virtual in new.items())
    kept = {target for flag in flags if flag not in gone for target in flag.targets}
    new = {target: virtual for target, virtual in new.items() if target not in kept}
    single = _ONE_TARGET.keys() & set(call.arguments)
    if single and new:  # these outputs hold one target, and the lowest runs on most GPUs
        lowest = min(new)
        code = new[lowest] if _ONE_TARGET[single.pop()] == "compute" else lowest._replace(kind="sm")
        gone = flags
        new = {code: new[lowest]}
    options = sorted([o for flag in gone for o in flag.options], key=lambda o: o.first)
    _put(call, options, [target.gencode_from(virtual) for target, virtual in new.items()])


def _moved(target: Target, virtual: Target, name: str, to: str) -> tuple[Target, Target]:
    """Return a target and its virtual target, after the target called `name` has got a new one."""
    new = Target.from_code(to)
    if target.name != name or not new:
        return target, virtual
    if target.is_ptx or target.capability == new.capability:
        return new._replace(kind=target.kind), new
    return target, new


def _put(call: Call, old: Sequence[Option], words: list[str]) -> None:
    """Replace the old options with `words`, at the position of the first."""
    if not old:
        call.add(words)
    elif [word for option in old for word in call.words(option)] != words:
        call.command.replace(old[0].first, old[0].last, words)
        for option in old[1:]:
            call.remove(option)
