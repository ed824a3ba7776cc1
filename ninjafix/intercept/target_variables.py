"""Writes the chosen GPU targets into variables, each in the syntax of the program that reads it."""

from __future__ import annotations

import contextlib
import os
import re
from typing import Iterable, Iterator, Mapping

from ninjafix.failures.kernels.target_moves import CHOSEN_FOR_CMAKE
from ninjafix.intercept.variables import Variable, VariableChooser, unless_set
from ninjafix.machine.torch import Torch
from ninjafix.model.errors import PolicyError
from ninjafix.model.policy import Policy
from ninjafix.model.targets import (
    CHOSEN_TARGETS,
    Target,
    cuda_targets,
    format_capability,
    is_amd,
    parse_arch,
)
from ninjafix.packages.recipes import Recipe, recipes
from ninjafix.toolchain.choose import named_targets, targets_among

ARCH_LIST = "TORCH_CUDA_ARCH_LIST"
_GIVEN = "for the GPUs given"


def target_variables(chooser: VariableChooser) -> Iterator[Variable]:
    policy = chooser.policy
    if chooser.torch and chooser.torch.cuda:
        yield from _for_torch(chooser, chooser.torch)
    amd = [*filter(is_amd, policy.arch)] or policy.amd_gpus
    if amd:
        yield from unless_set("PYTORCH_ROCM_ARCH", ";".join(amd), _GIVEN)
    named = named_targets(policy)
    for recipe in recipes():
        if recipe.jit:  # the command may be about to install it
            why = _GIVEN if recipe.is_installed(chooser.machine.python.paths) else ""
            yield from _for_recipe(recipe, named, why)
    for_cmake = ";".join(t.name for t in named if chooser.toolkit and chooser.toolkit.accepts(t))
    if for_cmake and not os.environ.get("CUDAARCHS"):
        yield Variable("CUDAARCHS", for_cmake, _GIVEN if chooser.install else "")
        yield Variable(CHOSEN_FOR_CMAKE, for_cmake, "")


def listed_targets() -> tuple[Target, ...]:
    """Those of torch's variable."""
    with contextlib.suppress(PolicyError):
        return cuda_targets(parse_arch(os.environ[ARCH_LIST])) if os.environ.get(ARCH_LIST) else ()
    return ()


def for_setup_py(recipe: Recipe, policy: Policy, env: Mapping[str, str]) -> Iterator[Variable]:
    """Give a package that ignores torch's variable the targets that `run` or `fix` put there.

    With no GPU named those are a guess, and the package's own default is left to stand.
    """
    if named_targets(policy) and CHOSEN_TARGETS in env and env.get(ARCH_LIST):
        yield from _for_recipe(recipe, cuda_targets(parse_arch(env[ARCH_LIST])), _GIVEN)


def _for_recipe(recipe: Recipe, wanted: Iterable[Target], why: str) -> Iterator[Variable]:
    example = recipe.target_format
    names = []
    for target in targets_among(wanted, map(int, recipe.target_values)):
        name = format_capability(target.capability) if "." in example else target.name
        if example.endswith("a") and target.capability >= 90:
            name += "a"
        names.append(name)
    # An empty value may be the user's way to ask for no GPU code.
    if names and recipe.target_variable and recipe.target_variable not in os.environ:
        yield Variable(recipe.target_variable, example.strip("089.a").join(names), why)


def _for_torch(chooser: VariableChooser, torch: Torch) -> Iterator[Variable]:
    given = os.environ.get(ARCH_LIST, "")
    why = _why_torch_raises(given, torch, chooser)
    corrected = _corrected(given, torch) if why else ""
    if corrected:
        yield Variable(ARCH_LIST, corrected, f"{why}; this is the same list in its syntax", True)
        return
    if not why and chooser.install and chooser.policy.gpus and not given:
        why = _GIVEN
    chosen = chooser.toolchain.targets_for_torch(torch) if why else ()
    if not chosen:
        return
    if not (chooser.policy.targets or chooser.requirements.gpus):
        why += "; these are torch's targets; use --gpu to build only yours"
    value = ";".join(format_capability(target.capability) for target in chosen)
    if not chooser.policy.no_ptx:
        value += "+PTX"
    is_asked_for = bool(chooser.policy.gpus) and not given
    yield Variable(ARCH_LIST, value, why, not is_asked_for)
    # In the commands, the rules could not tell these targets from the author's own.
    yield Variable(CHOSEN_TARGETS, " ".join(parse_arch(value)), "")


def _corrected(given: str, torch: Torch) -> str:
    """Rewrite a list such as `80,sm_86+ptx` in torch's syntax. Empty if that is not enough."""
    try:
        wanted = cuda_targets(parse_arch(given.strip("'\"[]")))
    except PolicyError:
        return ""
    entries = {}
    for target in wanted:  # PTX comes after the machine code of its name
        ptx = "+PTX" if target.is_ptx else ""
        entries[target.name] = format_capability(target.capability) + target.suffix + ptx
    return ";".join(entries.values()) if _knows(torch, entries) else ""


def _why_torch_raises(given: str, torch: Torch, chooser: VariableChooser) -> str:
    if given in ("", "native"):
        if len({gpu.capability for gpu in chooser.pretended}) > 1:
            return "torch would build again on each of these GPUs"
        gpus = chooser.pretended or chooser.machine.driver.visible_gpus
        visible = [str(gpu.capability) for gpu in gpus]
        if not visible:
            return "no GPU is visible"
        # Since 1.7.1 torch itself lowers a GPU that it does not know.
        raises = torch.version < (1, 7, 1) and not _knows(torch, visible)
        return "torch does not know this GPU" if raises else ""
    try:
        names = {target.name for target in cuda_targets(parse_arch(given))}
    except PolicyError:
        names = {given}
    entry = r"(\d+\.\d[af]?(\+PTX)?|[A-Z][a-z]+(\+Te[a-z]+)?)"
    well_formed = re.fullmatch(rf"{entry}([; ]{entry})*", given)
    return "" if well_formed and _knows(torch, names) else f"torch rejects {given!r}"


def _knows(torch: Torch, names: Iterable[str]) -> bool:
    return not torch.known_arches or set(names) <= torch.known_arches
