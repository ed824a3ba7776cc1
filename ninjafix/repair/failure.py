"""Reading a failed build's output, and saving it as a log."""

from __future__ import annotations

import contextlib
import re
import tempfile
from pathlib import Path
from typing import Sequence

from ninjafix import logs
from ninjafix.builds import index
from ninjafix.builds.ninja import Failure
from ninjafix.logs.hints import hint
from ninjafix.model.advice import render
from ninjafix.model.findings import Finding, Symptom
from ninjafix.model.remedies import CondaInstall, Manual, PipInstall
from ninjafix.repair.request import Report
from ninjafix.rules.context import Error
from ninjafix.system.files import user_dir, write_file
from ninjafix.system.text import decode, encode, without_passwords

_UNDEFINED_SYMBOL = Finding(
    "stale-binary",
    "The binary needs a symbol that neither it nor its libraries define.",
    Manual("If a clean build does not help, a source file or library is missing from the link."),
)


def errors_in(failures: Sequence[Failure]) -> list[Error]:
    unknown = [Symptom("unrecognised", "", {})]
    return [Error(f.output, s) for f in failures for s in logs.symptoms(f.text) or unknown]


def causes(failures: Sequence[Failure], findings: Sequence[Finding]) -> list[Finding]:
    """Return why the build stopped: findings with no automatic remedy, or the log's errors."""
    # A successful build disproves the rules' predictions, except torch-cannot-run.
    blocking = [f for f in findings if f.blocks and (failures or f.code == "torch-cannot-run")]
    first = next(filter(None, (logs.first_error(failure.text) for failure in failures)), "")
    symptoms = [error.symptom for error in errors_in(failures) if error.symptom.line]
    if blocking:
        lines = [f.evidence or _line_for(f, symptoms) or first for f in blocking]
        return [finding._replace(evidence=line) for finding, line in zip(blocking, lines)]
    known = logs.findings_in("\n".join(failure.text for failure in failures)) if failures else []
    if known or not failures:
        return list(map(_after_attempt, known))
    first = first or failures[0].text.strip().partition("\n")[0]
    # uv prints the reason on the next line.
    reason = re.search(rf"{re.escape(first)}\s+(?:cause|Caused by)(: .*)", failures[0].text)
    first += reason[1] if reason else ""
    what = "binary does not load," if first.startswith("ImportError") else "build fails"
    message = f"The {what} with an error that ninjafix cannot repair."
    remedy = Manual(hint(first) or "Fix this error, then run the same command again.")
    return [Finding("unrecognised", message, remedy, first)]


def _after_attempt(finding: Finding) -> Finding:
    """Keep the advice of `explain`, but not a command that would only repeat this attempt."""
    if finding.code == _UNDEFINED_SYMBOL.code:
        return _UNDEFINED_SYMBOL._replace(evidence=finding.evidence)
    if isinstance(finding.remedy, (PipInstall, CondaInstall)):
        return finding
    return finding._replace(remedy=Manual(render(finding.remedy).text))


def _line_for(finding: Finding, symptoms: Sequence[Symptom]) -> str:
    """Return the error line that is about the same header or library as the finding."""
    words = set(re.findall(r"(?:-l)?([\w/+-]+(?:\.\w+)*)", finding.message))
    same = (s for s in symptoms if s.code == finding.code and words & set(s.facts.values()))
    return next((symptom.line for symptom in same), "")


def save(report: Report, suffix: str, data: bytes) -> Path | None:
    """Save a log outside the build directory, which pip or a rollback may clean."""
    data = encode(without_passwords(decode(data)))
    name = f"{report.name}-{index.key_of(report.path)[:8]}"
    file = re.sub(r"[^\w.-]", "_", name)[-100:] + suffix
    with contextlib.suppress(OSError):
        folder = user_dir("state") / "logs"
        folder.mkdir(parents=True, exist_ok=True)
        write_file(folder / file, data, durable=False)
        return folder / file
    with contextlib.suppress(OSError):
        path = Path(tempfile.mkdtemp(prefix="ninjafix-"), file)
        path.write_bytes(data)
        return path
    return None
