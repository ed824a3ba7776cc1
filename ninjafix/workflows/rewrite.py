"""`rewrite`: back up, then edit."""

from __future__ import annotations

import os

from ninjafix.builds.build import Build
from ninjafix.builds.graph import CMAKE, MESON, SETUPTOOLS
from ninjafix.builds.journal import Transaction, transaction
from ninjafix.builds.status import REWRITTEN, status_of
from ninjafix.command.call import Command
from ninjafix.command.flags import NVCC
from ninjafix.model.errors import PolicyError
from ninjafix.model.targets import cuda_targets, format_capability, format_targets, is_amd
from ninjafix.repair.apply import apply, locked_build, recover_if_interrupted
from ninjafix.repair.examine import describe_build
from ninjafix.repair.plan import Plan
from ninjafix.repair.request import Report, Request

_OVERRIDE = "Use another toolkit with --nvcc, or write it anyway with --force."


def rewrite(build: Build, request: Request) -> Report:
    if not request.dry_run:
        build = recover_if_interrupted(build, request)
    plan = Plan.make(build, request, read_directory=request.automatic)
    notes = _validate(plan, request.force)
    if request.dry_run or not _has_changes(plan):
        report = plan.describe(describe_build(build))
        report.action = "would be rewritten" if plan.writes else ""
    else:
        with locked_build(build, request) as build, transaction(build.store) as change:
            plan = Plan.make(build, request, read_directory=request.automatic)
            apply(change, plan)
        report = plan.describe(describe_build(build, _state_after(change, build), plan.edited))
        report.action = "rewritten"
    report.files = plan.writes
    report.notes = notes
    if not report.action:
        report.removed = []
        report.added = []
    report.ok = request.dry_run or not (report.action and plan.is_blocked)
    return report


def _state_after(change: Transaction, build: Build) -> str:
    """Return the new state. The manifest is read again only if this repair was built before."""
    was_built = change.state.repairs and change.state.repairs[-1].built
    return status_of(build.reopened()).state if was_built else REWRITTEN


def _has_changes(plan: Plan) -> bool:
    """A new policy is a change even if the manifest stays the same: a seal may hide the old one."""
    repair = plan.build.repair
    return bool(plan.writes or (repair and repair.policy != plan.policy))


def _validate(plan: Plan, force: bool) -> list[str]:
    """Reject targets and standards that the toolkit does not support. Return notes for the user."""
    policy = plan.context.requested
    graph = plan.edited
    one_per_rule = {edge.rule.name: edge for edge in graph.manifest.edges}.values()
    commands = (Command(edge.full_command, graph.manifest.windows) for edge in one_per_rule)
    calls = [call for command in commands for call in command.calls()]
    nvccs = dict.fromkeys(call.program for call in calls if call.family == NVCC)

    notes = []
    for nvcc in nvccs:
        if not (policy.targets or policy.std or policy.nvcc):
            break  # the user has asked for nothing that a toolkit could lack
        toolkit = plan.build.machine.toolkit(nvcc, plan.build.directory)
        if toolkit is None or toolkit.targets is None:
            why = "is not on this machine" if toolkit is None else "is of an unknown version"
            notes.append(f"Targets and standard were not checked: {nvcc} {why}.")
            continue
        unsupported = [target for target in policy.targets if not toolkit.accepts(target)]
        if unsupported and not force:
            known = " ".join(
                format_capability(target.capability) for target in toolkit.base_targets
            )
            names = format_targets(dict.fromkeys(f"sm_{target.name}" for target in unsupported))
            raise PolicyError(f"{toolkit} ({nvcc}) has no {names}; it accepts {known}", _OVERRIDE)
        if policy.std and policy.std > (toolkit.max_std or policy.std) and not force:
            accepts = f"it accepts up to c++{toolkit.max_std}"
            raise PolicyError(f"{toolkit} ({nvcc}) has no c++{policy.std}; {accepts}", _OVERRIDE)

    if cuda_targets(policy.arch) and not nvccs:
        notes.append("No command runs nvcc, so the CUDA targets do not apply.")
    if any(map(is_amd, policy.arch)) and not any(call.is_hip for call in calls):
        notes.append("No command compiles HIP, so the gfx targets do not apply.")
    if policy.lib_dirs and graph.generator == SETUPTOOLS:
        notes.append("setuptools links outside ninja: give -L to `ninjafix run` instead.")
    missing = [d for d in policy.lib_dirs + policy.include_dirs if not os.path.isdir(d)]
    notes += [f"{directory} does not exist on this machine." for directory in missing]
    if plan.writes and graph.generator in (CMAKE, MESON):
        notes.append(f"Reconfiguring with {graph.generator} drops this edit.")
    return notes
