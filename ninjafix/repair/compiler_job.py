"""The job that runs one compiler call, for builds that have no manifest."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Sequence

from ninjafix.builds.ninja import FailedStep
from ninjafix.builds.object_cache import WORTH_KEEPING, Compile
from ninjafix.builds.status import REPAIRED, UNTOUCHED
from ninjafix.command.call import Call, Command
from ninjafix.command.flags import INPUT
from ninjafix.command.torch_dir import torch_dir_in
from ninjafix.command.words import Edit, Words, apply_edits
from ninjafix.failures.common.build_context import BuildContext
from ninjafix.machine.machine import Machine
from ninjafix.model.findings import Finding, merged
from ninjafix.model.host import Host
from ninjafix.model.policy import Policy
from ninjafix.repair import build_output
from ninjafix.repair.diagnose import diagnose
from ninjafix.repair.engine import Attempt, Outcome, Result, as_errors, run_job, wrong_results
from ninjafix.repair.plan import flags_changed, replacements, resolve_native
from ninjafix.repair.request import Report
from ninjafix.repair.verification import Verification
from ninjafix.repair.verify import verify
from ninjafix.repair.warnings import warnings
from ninjafix.system.digest import digest
from ninjafix.system.files import read_or_empty, user_dir, write_file
from ninjafix.system.text import decode, encode
from ninjafix.system.wrappers import BYPASS

_PYTHON_MODULE = re.compile(r"\.(cpython-[\w-]+|abi3)\.so$")


class Repaired(NamedTuple):
    process: subprocess.CompletedProcess[bytes]
    report: Report
    command: str = ""  # as it was run, if that differs from the build's own


class CompilerJob:
    process: subprocess.CompletedProcess[bytes]  # of the last run

    def __init__(self, context: BuildContext, call: Call, is_extension: bool) -> None:
        self.context = context
        self.call = call
        self.is_extension = is_extension
        self.text, self.output = context.commands[0]
        self.edits: list[Edit] = []

    def run(self) -> Attempt:
        self.edits = self.context.editor(_write_compat_headers(self.context)).edits(self.text)
        edited = apply_edits(self.text, self.edits)
        self.process = process = self._run_once(edited)
        if process.returncode:
            # A compiler that the kernel killed prints nothing itself.
            killed = "Killed\n" if process.returncode == -9 else ""
            text = f"{decode(process.stderr + process.stdout)}{killed}FAILED: \n"
            return Attempt([FailedStep(self.output, text)], Verification())
        binaries = [self.context.directory / self.output]
        named = (Path(name) for name in self.call.values("depfile") if name.endswith(".d"))
        _forget_compat_headers(next(named, Path(f"{os.path.splitext(binaries[0])[0]}.d")))
        if self.call.links and self.is_extension:
            return Attempt([], verify(self.context, binaries, binaries, must_load=True))
        problems = verify(self.context, binaries, [], False).findings if self.call.links else []
        return Attempt([], Verification(findings=problems))

    def _run_once(self, text: str) -> subprocess.CompletedProcess[bytes]:
        needs_shell = self.context.policy.nvcc_tool_dir  # that edit assigns PATH
        argv = ["/bin/sh", "-c", text] if needs_shell else Words(text).values
        helpers = self.context.helpers(self.context.steps[0].call)
        cached = Compile(text, self.context.directory, helpers)
        if cached.is_cacheable and cached.restore():
            return subprocess.CompletedProcess(argv, 0, b"", b"")
        started = time.time_ns()
        process = _run(argv)
        is_slow = time.time_ns() - started >= WORTH_KEEPING * 1e9
        if cached.is_cacheable and is_slow and not process.returncode:
            cached.keep(started)
        return process

    def host(self) -> Host:
        return self.context.host

    def examine(self, failures: list[FailedStep]) -> list[Finding]:
        self.context, findings = diagnose(self.context, build_output.errors_in(failures))
        return findings


def repair_call(
    argv: Sequence[str], machine: Machine, policy: Policy, for_torch: bool
) -> Repaired | None:
    """Run a compiler call with repairs. Return None, and run nothing, if it is only a query.

    `for_torch` means that the environment's torch will load the result, even if it is not named.
    """
    text = shlex.join(argv)
    call = next(filter(_builds_something, Command(text).calls()[:1]), None)
    if call is None:
        return None
    output = call.value("output") or "".join(call.sources[:1])
    torches = [machine.torch_at(os.path.abspath(path)) for path in torch_dir_in([text], False)]
    named = next(filter(None, torches), None)
    torch = named or (machine.torch if for_torch else None)
    context = BuildContext(machine, Path.cwd(), [(text, output)], torch)
    policy = resolve_native(policy, machine, context)
    context, findings = diagnose(replace(context, requested=policy, user_policy=policy))
    # Up to torch 1.4, the command that links an extension does not name torch.
    is_module = named or (torch and _PYTHON_MODULE.search(output))
    job = CompilerJob(context, call, "-shared" in call.arguments and bool(is_module))
    wrong = _wrong_results(context, findings, uses_torch=bool(named))
    if wrong:
        return refuse(argv, output, wrong)
    result = run_job(job, findings, notify=lambda line: None)
    # A retry may have chosen other targets.
    was_retried = job.context is not context
    wrong = _wrong_results(job.context, result.findings, bool(named)) if was_retried else []
    if wrong and result.outcome is not Outcome.FAILED:
        (context.directory / output).unlink(missing_ok=True)
        return refuse(argv, output, wrong)
    command = job.context.texts[0] if job.edits else ""
    return Repaired(job.process, _report(job, result), command)


def _wrong_results(
    context: BuildContext, findings: list[Finding], uses_torch: bool
) -> list[Finding]:
    found = merged(warnings(context, whole_extension=False), findings)
    # Code that does not use torch's headers shares no struct of CUDA's with it.
    return [f for f in wrong_results(found) if uses_torch or f.code != "toolkit-mismatch"]


def refuse(argv: Sequence[str], output: str, findings: list[Finding]) -> Repaired:
    """Fail as a compiler would, since the result of this call would be wrong."""
    path = Path.cwd() / output
    report = Report(path, UNTOUCHED, path.name, findings=findings, ok=False, action="failed")
    errors = encode(as_errors(findings))
    return Repaired(subprocess.CompletedProcess(argv, 1, b"", errors), report)


def _report(job: CompilerJob, result: Result) -> Report:
    path = job.context.directory / job.output
    verification = result.attempt.verification
    report = Report(path, UNTOUCHED, path.name, ok=result.outcome is Outcome.SUCCEEDED)
    torch = job.context.torch
    report.torch, report.environment = (torch.description, torch.environment) if torch else ("", "")
    # The compiler succeeding disproves the rules' other predictions, but not these two.
    risks = ("arch-cannot-run", "toolkit-mismatch")
    findings = [f for f in result.findings if not f.blocks or f.code in risks]
    report.findings = result._replace(findings=findings).reported
    warned = warnings(job.context, whole_extension=False)
    report.findings += [f for f in warned if not f.blocks]  # `repair_call` has judged the others
    report.removed, report.added = flags_changed(replacements(job.text, job.edits))
    report.verified = verification.verified
    report.unverified = verification.unverified
    report.state = REPAIRED if report.ok and job.edits else UNTOUCHED
    report.action = "failed" if result.outcome is Outcome.FAILED else "built"
    for each in result.attempt.failures:
        log = f"{shlex.join(job.process.args)}\n{each.text}"
        report.log = build_output.save(report, ".log", encode(log))
    return report


def _builds_something(call: Call) -> bool:
    """Makefiles and CMake also call a compiler to test a flag or to print a path."""
    inputs = call.values(INPUT)
    if os.devnull in (*inputs, call.value("output")):
        return False
    return bool(call.compiles or call.options("output") or any(map(os.path.exists, inputs)))


def _run(argv: list[str]) -> subprocess.CompletedProcess[bytes]:
    env = {**os.environ, BYPASS: "1"}
    try:
        # Not pipes: a daemon that the compiler starts, like a cache's server, would keep them open.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            status = subprocess.call(argv, stdout=out, stderr=err, env=env, close_fds=False)
            out.seek(0)
            err.seek(0)
            return subprocess.CompletedProcess(argv, status, out.read(), err.read())
    except OSError as error:
        return subprocess.CompletedProcess(argv, 127, b"", encode(f"{argv[0]}: {error.strerror}\n"))


def _write_compat_headers(context: BuildContext) -> dict[str, list[str]]:
    """Write them to a lasting folder, as debug information names it. Return each source's flags."""
    headers = context.compat_headers("")[1]
    folder = user_dir("state") / "compat" / digest(b"".join(headers.values()))[:12]
    for name, data in headers.items():
        if read_or_empty(folder / name) != data:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_file(folder / name, data, durable=False)
    return context.compat_headers(str(folder))[0]


def _forget_compat_headers(depfile: Path) -> None:
    """make would refuse to go on once they are deleted."""
    folder = os.fsencode(user_dir("state") / "compat").replace(b" ", b"\\ ")
    text, count = re.subn(re.escape(folder) + rb"/\S+", b"", read_or_empty(depfile))
    if count:
        write_file(depfile, text, durable=False)
