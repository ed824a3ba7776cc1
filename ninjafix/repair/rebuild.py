"""`rebuild` and `fix` for one build, and the same for a build that `run` has intercepted."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Callable, Iterator

from ninjafix.builds import index
from ninjafix.builds.build import Build
from ninjafix.builds.graph import CMAKE, MESON, OTHER, SETUPTOOLS, TORCH_JIT
from ninjafix.builds.journal import transaction
from ninjafix.builds.ninja import Ninja, environment_ninja
from ninjafix.manifest.syntax import ANSI_TEXT
from ninjafix.model.advice import render
from ninjafix.model.findings import merged
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual, SetVariable
from ninjafix.packages.cost import fast_hint
from ninjafix.repair import build_output
from ninjafix.repair.apply import locked_build, recover_if_interrupted
from ninjafix.repair.engine import Outcome, Result, as_errors, run_job
from ninjafix.repair.examine import describe_build
from ninjafix.repair.manifest_job import ManifestJob
from ninjafix.repair.plan import Plan
from ninjafix.repair.request import Report, Request
from ninjafix.repair.verify import verify_outputs
from ninjafix.system.text import encode
from ninjafix.system.wrappers import real_program

_UNDER_INSTALL = "it was built under an install command's variables"
_KEEP_AN_EDIT = (CMAKE, MESON, OTHER)  # as far as is known, these do not write at each start

Finish = Callable[[ManifestJob, Result, Report], None]  # commits or rolls back a job's changes


def rebuild(build: Build, request: Request) -> Report:
    """Build for the user: do not start if a finding blocks, and keep only a verified result."""
    plan = Plan.make(recover_if_interrupted(build, request), request)
    if plan.is_blocked or plan.wrong_results:
        return _refused(plan)
    report = _build_if_needed(plan, request, _finish_for_user)
    if request.automatic and report.ok:
        _fail_if_it_will_be_undone(report, plan.build.reopened())
    return report


def _refused(plan: Plan) -> Report:
    return replace(plan.describe(describe_build(plan.build)), ok=False)


def _fail_if_it_will_be_undone(report: Report, build: Build) -> None:
    repair = build.known
    why = repair and repair.built and repair.built.unsealed
    is_edit = repair and any(original != ours for original, ours in repair.files.values())
    if repair and why and is_edit and report.generator not in _KEEP_AN_EDIT:
        note = _not_sealed(why, report.generator, repair.user_policy)
        report.notes = list(dict.fromkeys([note, *report.notes]))
        report.ok = False


def build_intercepted(build: Build, request: Request) -> Report:
    """Build for a generator that is waiting on ninja, unless the result would be wrong."""

    def finish(job: ManifestJob, result: Result, report: Report) -> None:
        if result.outcome is Outcome.SUCCEEDED:
            _keep(job, report, _UNDER_INSTALL if build.machine.installing else "")
            return
        saved = build_output.save(report, ".ninja", job.plan.edited.manifest.files[report.path])
        report.notes += [f"Manifest as built: {saved}"] if saved else []
        if result.outcome is Outcome.FAILED or job.plan.wrong_results:
            _roll_back(job, report)
        else:  # The program may not use the part that failed verification.
            report.action = "built"

    plan = Plan.make(recover_if_interrupted(build, request), request)
    if plan.wrong_results:
        return replace(_refused(plan), action="failed", output=as_errors(plan.wrong_results))
    return _build_if_needed(plan, request, finish)


def _build_if_needed(plan: Plan, request: Request, finish: Finish) -> Report:
    stale_locks = [finding for finding in plan.findings if finding.code == "stale-lock"]
    report = None if stale_locks or request.break_lock else _if_up_to_date(plan, request)
    if report:
        return report
    with locked_build(plan.build, request) as build:
        plan = Plan.make(build, request)  # another process may have built it meanwhile
        plan.findings = merged(stale_locks, plan.findings)
        report = _if_up_to_date(plan, request)
        if report:
            return replace(report, action="unlocked" if stale_locks else "")
        with transaction(build.store) as change:
            report = _build(ManifestJob(change, plan, request), finish)
        after = describe_build(build.reopened())
    if not build.store.exists:
        index.forget(build.path)
    return replace(report, state=after.state, sealed=after.sealed)


def _if_up_to_date(plan: Plan, request: Request) -> Report | None:
    """Return a report if there is nothing to build, and None otherwise."""
    build = plan.build
    if any(f.code == "manifest-invalid" for f in plan.findings) or not plan.context.state.is_built:
        return None
    report = replace(describe_build(build), findings=plan.findings)
    if request.intercepted:
        # The generator loads the binary next, so confirm with ninja that it has no work.
        ninja = Ninja(request.ninja or "ninja")
        return report if build.is_rewritten or not ninja.has_work(build.current.manifest) else None
    if not request.automatic:
        return report
    checked = verify_outputs(plan.context, plan.edited, build.real_output)
    report.verified = checked.verified
    report.unverified = checked.unverified
    return report if checked.passed else None


def _build(job: ManifestJob, finish: Finish) -> Report:
    def notify(line: str) -> None:
        job.request.notify(f"{job.plan.edited.name}: {line}")

    codes = dict.fromkeys(finding.code for finding in job.plan.findings if finding.repairable)
    if job.request.intercepted and codes:
        notify(f"building, with repairs for {', '.join(codes)}")
    _suggest_fast(job)
    result = run_job(job, job.plan.findings, notify)
    plan = job.plan
    checked = result.attempt.verification
    report = plan.describe(describe_build(plan.build, "", plan.edited), result.reported)
    report.ok = result.outcome is Outcome.SUCCEEDED
    report.output = job.runs[-1].text
    report.verified = checked.verified
    report.unverified = checked.unverified
    if not report.ok:
        lines = [run.text for run in job.runs]
        if result.outcome is Outcome.UNUSABLE:
            lines += [f"{problem.evidence or problem.message}\n" for problem in result.problems]
        report.log = build_output.save(report, ".log", encode("".join(lines)))
    finish(job, result, report)
    return report


def _suggest_fast(job: ManifestJob) -> None:
    """Say it before the build, while the user can still start again."""
    context = job.plan.context
    may_help = job.request.automatic and not (context.policy.fast or job.plan.build.repairs)
    # An install has said it already, for the whole package.
    is_announced = context.machine.installing and job.plan.edited.generator == SETUPTOOLS
    hint = fast_hint(len({target.name for target in context.unused_targets})) if may_help else ""
    if hint and not is_announced:
        job.request.notify(hint)


def _finish_for_user(job: ManifestJob, result: Result, report: Report) -> None:
    if result.outcome is not Outcome.FAILED and not job.plan.edited.libraries:
        report.unverified.append("loading (no shared library was built)")
    if result.outcome is Outcome.SUCCEEDED:
        _keep(job, report)
        report.notes += _next_steps(job.plan)
    else:
        _roll_back(job, report)


def _keep(job: ManifestJob, report: Report, why_not_seal: str = "") -> None:
    plan = job.plan
    report.action = "built" if job.runs[-1].did_work or plan.writes else ""
    if plan.changes_anything or plan.build.repairs:
        why = why_not_seal or job.seal()
        job.mark_built(why)
        if why and not why_not_seal and plan.changes_anything:
            note = _not_sealed(why, plan.edited.generator, plan.context.user_policy)
            report.notes.append(note)
        if not why and not job.watch.sentinel and job.watch.blind_headers():
            report.notes.append(
                "The generator lists no headers, so it will not notice when one changes. "
                "After such an edit, run: ninjafix rebuild"
            )


def _not_sealed(why: str, generator: str, policy: Policy) -> str:
    if generator in (CMAKE, MESON):
        return f"Not sealed: {why}."
    return _under_run(
        f"Not sealed: {why}. The generator will undo this repair, unless you use:", policy
    )


def _roll_back(job: ManifestJob, report: Report) -> None:
    graph = job.plan.edited
    undo = job.request.automatic and job.plan.changes_anything
    # Objects take minutes to compile, so keep those whose commands stay in the manifest.
    job.change.roll_back(spared=() if undo else {*graph.outputs} - {*graph.products})
    report.action = "rolled back" if undo else "failed"


def _next_steps(plan: Plan) -> Iterator[str]:
    build = plan.build
    generator = plan.edited.generator
    options = plan.context.user_policy
    if build.repairs and plan.policy.edits and not (plan.changes_anything or build.known):
        yield (
            "The manifest already had the repair's flags. If you edited it by hand, the "
            "generator will overwrite it: run your program once, then `ninjafix rebuild`."
        )
    if generator == SETUPTOOLS:
        text = (
            "Only the objects were built: setuptools links them itself. Run your setup.py or "
            "pip command again. If that starts a new build, use:"
        )
        yield _under_run(text, options)
    ninja = environment_ninja(build.torch)
    if generator == TORCH_JIT and ninja and not real_program("ninja"):
        text = "torch needs a ninja on PATH. Activate its environment, or:"
        yield str(render(SetVariable(text, "PATH", os.path.dirname(ninja), append=True)))
    if generator == TORCH_JIT and plan.context.variables and not build.machine.program("cl"):
        yield _under_run(
            "torch needs cl on PATH. Use the x64 Native Tools Command Prompt, or:", options
        )
    if any(ANSI_TEXT in source.corrected for source in build.original.manifest.sources.values()):
        text = "Your program will write the manifest in the wrong encoding again, unless you set:"
        yield str(render(SetVariable(text, "PYTHONUTF8", "1")))


def _under_run(text: str, policy: Policy) -> str:
    options = policy.as_arguments()
    return str(render(Manual(text, ("ninjafix", "run", *options, "--", "YOUR_COMMAND"))))
