"""Reading a failed build's output, and saving it as a log."""

from __future__ import annotations

import contextlib
import re
import tempfile
from pathlib import Path
from typing import Callable, Sequence

from ninjafix.builds import index
from ninjafix.builds.ninja import FailedStep
from ninjafix.failures import unrecognised
from ninjafix.failures.common.build_context import Error
from ninjafix.failures.common.explain import explain
from ninjafix.failures.common.recognise import Errors
from ninjafix.logs.paste import CHUNK
from ninjafix.model.findings import Finding, Symptom
from ninjafix.model.host import Host
from ninjafix.repair.request import Report
from ninjafix.system.files import try_to_write, user_dir
from ninjafix.system.text import decode, encode, without_passwords


def errors_of(text: str) -> Errors:
    return Errors(text[at : at + CHUNK] for at in range(0, len(text), CHUNK))


def errors_in(failures: Sequence[FailedStep]) -> list[Error]:
    found = []
    for failure in failures:
        hits = errors_of(failure.text).causes()
        symptoms = [Symptom(hit.code, hit.line, hit.facts) for hit in hits]
        for symptom in symptoms or [Symptom("unrecognised", "", {})]:
            found.append(Error(failure.output, symptom))
    return found


def causes(
    failures: Sequence[FailedStep], findings: Sequence[Finding], host: Callable[[], Host]
) -> list[Finding]:
    """Return why the build stopped: findings with no automatic remedy, or the log's errors."""
    if not failures:  # which disproves every prediction but this one
        return [f for f in findings if f.blocks and f.code == "torch-cannot-run"]
    text = "\n".join(failure.text for failure in failures)
    errors = errors_of(text)
    first = errors.first_line()
    blocking = [finding for finding in findings if finding.blocks]
    if blocking:
        symptoms = [error.symptom for error in errors_in(failures) if error.symptom.line]
        return [
            f._replace(evidence=f.evidence or _line_for(f, symptoms) or first) for f in blocking
        ]
    known = explain(errors, host())
    if errors.causes():
        return known
    first = first or text.strip().partition("\n")[0]
    # uv prints the reason on the next line.
    reason = re.search(rf"{re.escape(first)}\s+(?:cause|Caused by)(: .*)", text)
    first += reason[1] if reason else ""
    if known and known[0].code == unrecognised.CODE:
        return [known[0]._replace(evidence=first)]
    return [
        Finding(unrecognised.CODE, unrecognised.FAILURE.summary, unrecognised.FAILURE.cure, first)
    ]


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
    path = user_dir("state") / "logs" / file
    if try_to_write(path, data, durable=False):
        return path
    with contextlib.suppress(OSError):
        path = Path(tempfile.mkdtemp(prefix="ninjafix-"), file)
        path.write_bytes(data)
        return path
    return None
