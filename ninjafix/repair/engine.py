"""The one retry loop: run a job, examine its errors, apply new remedies, and run it again."""

from __future__ import annotations

from enum import Enum
from typing import Callable, Iterable, NamedTuple, Protocol

from ninjafix.builds.ninja import FailedStep
from ninjafix.failures.common.catalogue import catalogue
from ninjafix.model.findings import Finding, merged
from ninjafix.model.host import Host
from ninjafix.repair import build_output
from ninjafix.repair.verification import Verification

MAX_ATTEMPTS = 8

# These may show only once a retry makes the source compile, and that retry does not cure them.
_OF_SOURCES = ("arch-dropped", "meaning-changed")


def wrong_results(findings: Iterable[Finding]) -> list[Finding]:
    """Return the findings that say that a binary would be wrong, even if it builds and loads."""
    return [f for f in findings if f.blocks and catalogue()[f.code].is_wrong_result]


def as_errors(findings: Iterable[Finding]) -> str:
    """Return findings as the output of a build tool that refuses to go on."""
    return "".join(f"ninjafix: error: {f.code}: {f.message} {f.fix}\n" for f in findings)


class Attempt(NamedTuple):
    """One run of a job."""

    build_errors: list[FailedStep]
    verification: Verification

    @property
    def failures(self) -> list[FailedStep]:
        load_error = self.verification.load_error
        return [FailedStep("", load_error)] if load_error else self.build_errors


class Job(Protocol):
    """Something to build and repair: a manifest, a compiler call or an install."""

    def run(self) -> Attempt:
        """Build with all remedies so far, and verify the result."""

    def examine(self, failures: list[FailedStep]) -> list[Finding]:
        """Return the findings for these errors, and apply their remedies to the next run."""

    def host(self) -> Host: ...


class Outcome(Enum):
    SUCCEEDED = "succeeded"
    UNUSABLE = "built, but it failed verification"
    FAILED = "did not build"


class Result(NamedTuple):
    outcome: Outcome
    problems: list[Finding]  # why it did not succeed
    findings: list[Finding]  # everything that the rules reported
    attempt: Attempt  # the last one

    @property
    def reported(self) -> list[Finding]:
        """The findings to show. Predictions that did not come true become warnings."""
        if self.problems:
            return self.problems + [finding for finding in self.findings if not finding.blocks]
        return [f._replace(advisory=True) if f.blocks else f for f in self.findings]


def run_job(job: Job, predicted: list[Finding], notify: Callable[[str], None]) -> Result:
    """`predicted` are the findings from before the first run, whose remedies the job has."""
    findings = predicted
    for _ in range(MAX_ATTEMPTS):
        attempt = job.run()
        if not attempt.failures:
            break
        tried = {finding.remedy for finding in findings}
        found = job.examine(attempt.failures)
        findings = merged([finding for finding in findings if not finding.blocks], found)
        new = [finding for finding in found if finding.repairable and finding.remedy not in tried]
        if not new:
            break
        notify(f"trying again. {' '.join(f'{finding.message} {finding.fix}' for finding in new)}")
        # The new remedies may also cure errors that had no remedy of their own.
        findings = [f for f in findings if not f.blocks or f in predicted or f.code in _OF_SOURCES]
    problems = attempt.verification.findings + build_output.causes(
        attempt.failures, findings, job.host
    )
    problems = problems or wrong_results(f for f in findings if f.code in _OF_SOURCES)
    outcome = Outcome.UNUSABLE if problems else Outcome.SUCCEEDED
    return Result(Outcome.FAILED if attempt.build_errors else outcome, problems, findings, attempt)
