"""Deciding whether a repair can be sealed safely."""

import os
from dataclasses import replace
from typing import Iterator

from ninjafix.builds.graph import CMAKE, MESON, TORCH_JIT
from ninjafix.builds.ninja import Ninja
from ninjafix.builds.seal import Guards
from ninjafix.command.gencode import target_flags, targets_of
from ninjafix.model.policy import Policy
from ninjafix.repair.plan import Plan
from ninjafix.repair.trial import original_fails

_ORIGINAL_WORKS = "it also builds without your options, so a source edit would silently drop them"


def why_not_sealable(plan: Plan, ninja: Ninja, did_work: bool) -> str:
    why = next(_reasons_a_seal_fails(plan), "")
    if why or not _has_user_choice(plan):
        return why
    # The trial is slow, so reuse its result until something is compiled again.
    built = plan.build.known and plan.build.known.built
    is_known = not did_work and built and built.unsealed == _ORIGINAL_WORKS
    return _ORIGINAL_WORKS if is_known or not original_fails(plan, ninja) else ""


def guards_for(plan: Plan) -> Guards:
    return Guards(_must_not_be_mixed(plan), _nvcc_would_drop_it(plan))


def _must_not_be_mixed(plan: Plan) -> bool:
    """Whether repaired objects could be incompatible with one that the generator compiles later."""
    rest = plan.policy._replace(add_targets=(), keep_targets=(), launcher=None)
    toolkit = plan.context.toolkit
    can_move = toolkit and os.path.realpath(toolkit.root) != os.path.abspath(toolkit.root)
    return plan.changes_anything and bool(rest.edits or can_move or plan.edited.blind_objects)


def _nvcc_would_drop_it(plan: Plan) -> bool:
    """Whether the generator's nvcc commands could work, but with fewer targets or another nvcc."""
    old = plan.context.original
    new = plan.context
    graph = plan.edited
    is_shared = graph.manifest.path.parent != graph.directory and not graph.torch_name
    if not old.toolkit or is_shared or graph.manifest.windows:
        return False
    if not all(old.toolkit.accepts(t) for call in old.nvcc_calls for t in targets_of(call)):
        return False
    return any(
        before.program != after.program or set(new.targets(after)) - set(old.targets(before))
        for before, after in zip(old.nvcc_calls, new.nvcc_calls)
    )


def _has_user_choice(plan: Plan) -> bool:
    """Whether the user's options change a command, apart from targets and launchers.

    A launcher is safe to lose, and the seal's guards keep a target from being lost.
    """
    context = plan.context
    given = context.user_policy
    harmless = Policy(
        given.arch, given.no_ptx, launcher=given.launcher, keep_targets=given.keep_targets
    )
    return (
        not given.same_edits(harmless)
        and replace(context, user_policy=harmless).texts != context.texts
    )


def _reasons_a_seal_fails(plan: Plan) -> Iterator[str]:
    """Yield reasons that the generator would rebuild anyway, or that no seal is needed."""
    build = plan.build
    original = build.original
    torch = build.torch
    if original.generator in (CMAKE, MESON):
        yield f"{original.generator} keeps the edited manifest, until reconfiguring drops the edit"
    if plan.context.automatic_policy.map_path:
        yield "another extension of this name builds the same objects"
    if (original.sources, original.outputs) != (plan.edited.sources, plan.edited.outputs):
        yield "its inputs were moved, and the generator still names the old ones"
    if not original.products and _must_not_be_mixed(plan) and '"' in str(build.directory):
        yield "a linker script cannot name a folder with a quote in it"
    if not original.products and _must_not_be_mixed(plan) and original.manifest.windows:
        yield "setuptools could link the repaired objects with others, unnoticed"
    conflicting_source = build.conflicting_source(original)
    if conflicting_source:
        yield f"another extension ({conflicting_source}) builds the same outputs"
    if original.generator == TORCH_JIT and torch:
        inline = any((build.directory / s).parent == build.directory for s in original.sources)
        names = {os.path.basename(source) for source in original.sources}
        if torch.version < (2, 1) and inline and "main.cpp" in names:
            yield f"load_inline of {torch} writes its sources again on each run"
        if torch.version < (1, 5) and any(
            len(target_flags(c)) > 1 for c in plan.context.original.nvcc_calls
        ):
            yield f"{torch} writes its targets in random order"
    if original.generator == TORCH_JIT and any(step.call.is_hip for step in plan.context.steps):
        yield "torch writes ROCm commands in random order"
