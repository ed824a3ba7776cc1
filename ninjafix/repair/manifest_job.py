"""The job that builds a manifest with ninja, inside a transaction."""

from __future__ import annotations

import contextlib
import os

from ninjafix.builds.cached_edges import CachedEdges
from ninjafix.builds.inputs import all_inputs, fingerprints
from ninjafix.builds.journal import Transaction
from ninjafix.builds.ninja import FailedStep, Run, choose_ninja
from ninjafix.builds.object_cache import Compile
from ninjafix.builds.records import Built
from ninjafix.builds.seal import seal, unseal
from ninjafix.builds.watch import Watch
from ninjafix.manifest.ninja_log import NINJA_FILES, NinjaLog
from ninjafix.model.errors import InUseError
from ninjafix.model.findings import Finding
from ninjafix.model.host import Host
from ninjafix.model.remedies import Manual
from ninjafix.repair.apply import apply
from ninjafix.repair.build_output import errors_in
from ninjafix.repair.engine import Attempt
from ninjafix.repair.plan import Plan
from ninjafix.repair.request import Request
from ninjafix.repair.sealable import guards_for, why_not_sealable
from ninjafix.repair.verification import Verification
from ninjafix.repair.verify import loader, verify_outputs
from ninjafix.system.files import is_in_use, read_or_empty
from ninjafix.system.resources import default_jobs, has_jobserver
from ninjafix.system.text import plural


class ManifestJob:
    def __init__(self, change: Transaction, plan: Plan, request: Request) -> None:
        self.change = change
        self.plan = plan
        self.request = request
        log_version = NinjaLog(plan.edited.log_dir).version
        self.ninja = choose_ninja(request.ninja, plan.build.torch, log_version)
        self.runs: list[Run] = []
        self._cleaned = False
        self._foreseen: tuple[list[FailedStep], Plan] = [], plan  # errors so far, and their repair

    def run(self) -> Attempt:
        # Import torch while ninja builds. Not on a retry, when memory may be short.
        preload = not self.runs and self.plan.context.torch and self.plan.edited.libraries
        with loader(self.plan.context) if preload else contextlib.nullcontext() as ready:
            self._prepare()
            run = self._run_ninja()
            if run.status:
                return Attempt(run.failures, Verification())
            verification = verify_outputs(
                self.plan.context, self.plan.edited, self.plan.build.directory.joinpath, ready
            )
        files = self.plan.edited.manifest.files if self.plan.changes_anything else {}
        if any(read_or_empty(path) != data for path, data in files.items()):
            message = "ninja regenerated the manifest while building, and the edit is gone."
            remedy = Manual("Run ninja yourself, then run this again.")
            verification.findings.append(Finding("repair-outdated", message, remedy))
        verification.findings += self.plan.wrong_results
        return Attempt([], verification)

    def host(self) -> Host:
        return self.plan.context.host

    def examine(self, failures: list[FailedStep]) -> list[Finding]:
        if not self.request.automatic:
            return []
        self.plan = self.plan.diagnosed(errors_in(failures))
        return self.plan.findings

    def _prepare(self) -> None:
        """Write the manifest, and make ninja forget the outputs that it must not reuse."""
        change = self.change
        graph = self.plan.edited
        stale = [] if self.runs else self._stale_outputs()
        apply(change, self.plan)
        for product in graph.products:
            if is_in_use(change.store.writable_path(product)) and not self.request.intercepted:
                raise InUseError(graph.directory / product)
        # Back up the sealed objects, so that a failed attempt can restore them.
        change.record_outputs(graph.outputs, {*graph.products, *change.state.seals}, graph.log_dir)
        unseal(change, graph)
        log = NinjaLog(graph.log_dir)
        if self.plan.context.clean and not self._cleaned:
            self._cleaned = True
            log.update(dict.fromkeys(graph.outputs))
            # Delete only the outputs: some packages build next to their sources.
            for path in (graph.directory / output for output in graph.outputs):
                if os.path.isfile(path) and change.store.may_write(path):
                    path.unlink()
        else:
            log.update(dict.fromkeys(stale))

    def _stale_outputs(self) -> list[str]:
        stale = self.plan.build.stale_outputs(self.plan.edited)
        # A file that is newer than an object cannot be watched through that object.
        return stale + (self.watch.overtaken() if self.plan.changes_anything else [])

    @property
    def watch(self) -> Watch:
        return Watch(self.plan.edited, self.plan.build.torch, guards_for(self.plan).objects)

    def _run_ninja(self) -> Run:
        graph = self.plan.edited
        request = self.request
        jobs = self.plan.context.jobs
        # Keep going, so that the rules see every file's errors.
        arguments = ["-k", "0"] if request.automatic else []
        arguments += request.ninja_arguments
        # With -j, ninja ignores the jobserver of a make that started it.
        if request.jobs or not has_jobserver() or jobs < default_jobs():
            arguments += ["-j", str(jobs)]
        cached = CachedEdges(graph, self.ninja, self._cacheable())
        reused = 0 if request.clean else cached.restore(jobs)
        if reused:
            request.notify(f"{graph.name}: {plural(reused, 'object')} from an earlier build")
        with cached.keeping() as keep_finished:

            def progress(finished: int, total: int, seconds: float) -> None:
                keep_finished()
                request.progress(finished, total, seconds)

            variables = self.plan.context.variables
            run = self.ninja.run(graph.manifest, arguments, progress, self._is_doomed, variables)
        self.runs.append(run)
        depfiles = filter(None, (edge.value("depfile") for edge in graph.edges))
        logs = (graph.log_dir / name for name in NINJA_FILES)
        self.change.store.match_folder_owner([*graph.outputs, *depfiles, *logs])
        return run

    def _cacheable(self) -> dict[str, Compile]:
        context = self.plan.context
        commands = {edge.outputs[0]: edge.command for edge in self.plan.edited.edges}
        compiles = {
            output: Compile(commands[output], context.directory, context.helpers(call))
            for call, output in context.compile_steps
            if output in commands
        }
        return {output: each for output, each in compiles.items() if each.is_cacheable}

    def _is_doomed(self, failures: list[FailedStep]) -> bool:
        """Whether the remedies for these errors change every compile that is still to finish."""
        if not self.request.automatic:
            return False
        if self._foreseen[0] != failures:
            self._foreseen = failures, self.plan.diagnosed(errors_in(failures))
        graph = self.plan.edited
        failed = {failure.output for failure in failures}
        compiled = {step.output for step in self.plan.context.compile_steps}
        is_changed = [
            now.full_command != later.full_command
            for now, later in zip(graph.edges, self._foreseen[1].edited.edges)
            if " ".join(now.outputs) in compiled - failed
            and not (graph.directory / now.outputs[0]).exists()
        ]
        return bool(is_changed) and all(is_changed)

    def seal(self) -> str:
        """Seal the verified build. Return why it was not sealed, or "" if it was."""
        plan = self.plan
        repairs = self.change.state.repairs
        why = why_not_sealable(plan, self.ninja, self.runs[-1].did_work)
        why = why or seal(
            self.change, plan.build.original, self.watch, self.ninja, guards_for(plan)
        )
        inputs = {} if why else all_inputs(plan.edited, plan.build.torch_files)
        files = (file for each in inputs.values() for file in each)
        repairs[-1] = repairs[-1]._replace(inputs=fingerprints(files))
        return why

    def mark_built(self, why_unsealed: str) -> None:
        torch = self.plan.build.torch
        repairs = self.change.state.repairs
        built = Built(torch.release if torch else "", self.ninja.log_version, why_unsealed)
        repairs[-1] = repairs[-1]._replace(built=built)
