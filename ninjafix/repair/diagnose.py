"""Looks for each failure in a build, and applies the remedies, until none is new."""

from __future__ import annotations

from dataclasses import replace
from typing import Sequence

from ninjafix.failures.common.build_context import BuildContext, Error
from ninjafix.failures.common.catalogue import catalogue
from ninjafix.failures.common.failure import Stage
from ninjafix.model.findings import Finding, Symptom, merged
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import EditCommands, InstallToolchain, Manual, Remedy
from ninjafix.repair.execute import execute

MAX_REMEDIES = 40


def diagnose(
    context: BuildContext, errors: Sequence[Error] = ()
) -> tuple[BuildContext, list[Finding]]:
    """Return the context with all automatic remedies applied, and every finding."""
    context = _unbuilt(replace(context, errors=errors)) if errors else context
    applied: list[Finding] = []
    while True:
        changed, findings = _run_rules(context, may_apply=len(applied) < MAX_REMEDIES)
        if changed is context:
            return replace(context, errors=()) if errors else context, merged(applied, findings)
        # After a download the error still stands, until the commands use what was downloaded.
        cured = [f for f in findings if not isinstance(f.remedy, InstallToolchain)]
        remaining = [e for e in context.errors if not any(_answers(f, e.symptom) for f in cured)]
        context = _unbuilt(replace(changed, errors=remaining))
        applied += findings


def _answers(finding: Finding, symptom: Symptom) -> bool:
    """A rule may know better than the log what an error is, and so give it another code."""
    return finding.code == symptom.code or finding.evidence == symptom.line != ""


def _unbuilt(context: BuildContext) -> BuildContext:
    return replace(context, state=context.state._replace(is_built=False, binaries=()))


def _run_rules(context: BuildContext, may_apply: bool) -> tuple[BuildContext, list[Finding]]:
    """Stop at the first rule that changes the context, since later rules must see the change."""
    unresolved: list[Finding] = []
    tried = (EditCommands, InstallToolchain) if context.machine.building else (EditCommands,)
    for each in sorted(catalogue().values(), key=lambda each: (each.stage, each.code)):
        if not each.in_build or (context.state.is_built and not each.when_built):
            continue
        changed = context
        applied = []
        for found in each.in_build(context):
            finding = found if found.repairable else found._replace(host=context.host)
            option = _conflicting_option(finding.remedy, context.requested)
            if option:
                text = f"{finding.fix} ninjafix does that if you leave out --{option}."
                unresolved.append(finding._replace(remedy=Manual(text)))
            elif may_apply and (result := execute(finding.remedy, context)) is not context:
                changed = result if changed is context else execute(finding.remedy, changed)
                applied.append(finding)
            elif isinstance(finding.remedy, tried):
                text = f"This was tried and did not help: {finding.fix}"
                unresolved.append(finding._replace(remedy=Manual(text)))
            else:
                unresolved.append(finding)
        if applied:
            return changed, applied
        if each.stage == Stage.PLATFORM and any(finding.blocks for finding in unresolved):
            break
    return context, unresolved


def _conflicting_option(remedy: Remedy, requested: Policy) -> str | None:
    """Return the name of a user's option that the remedy would override."""
    edits = remedy.policy if isinstance(remedy, EditCommands) else Policy()
    touched = {
        "arch": edits.drop_targets or edits.add_targets,
        "std": edits.min_std or edits.max_nvcc_std,
        **{key: getattr(edits, key) for key in ("nvcc", "ccbin", "cxx")},
    }
    return next((key for key, value in touched.items() if value and getattr(requested, key)), None)
