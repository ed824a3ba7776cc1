"""`explain`: read a log, and if its paths exist on this machine, look there for the exact answer.

A log is untrusted, so nothing that it names is run, not even its Python.
"""

from __future__ import annotations

import contextlib
import os
import re
from typing import BinaryIO, NamedTuple

from ninjafix.failures.common.explain import explain, grouped
from ninjafix.failures.common.recognise import Errors
from ninjafix.logs.facts import Facts, clues_of, facts_of
from ninjafix.logs.host import host_of, typed_command
from ninjafix.logs.paste import read
from ninjafix.model.errors import NinjafixError
from ninjafix.model.findings import Finding
from ninjafix.model.host import Argv, Host


class Explanation(NamedTuple):
    findings: list[Finding]  # root cause first; empty if nothing failed
    report: dict[str, str]  # for a bug report, if the failure is not recognised


def explain_log(stream: BinaryIO) -> Explanation:
    errors = Errors(read(stream))
    clues = clues_of(errors.scan)
    findings = explain(errors, host_of(clues, errors.scan.head))
    if not findings:
        return Explanation([], {})
    facts = facts_of(grouped(errors)[0], clues)
    if _is_from_here(facts):
        from ninjafix.workflows.explain_here import look_here  # slow to import, and seldom needed

        # The log's own answer stands if the machine cannot be read.
        with contextlib.suppress(NinjafixError, OSError):
            findings = look_here(errors, findings, facts)
    if findings[0].code != "unrecognised":
        return Explanation(findings, {})
    return Explanation(
        findings, _bug_report(facts, findings[0].host, typed_command(errors.scan.head))
    )


def _is_from_here(facts: Facts) -> bool:
    paths = [facts[key] for key in ("site", "checkout", "frame", "directory", "script")]
    # On Windows, even asking whether a network path exists makes a connection.
    if any(re.match(r"[/\\]{2}", path) for path in (*paths, facts["wheel"])):
        return False
    return any(map(os.path.exists, (*filter(os.path.isabs, paths), facts["wheel"])))


def _bug_report(facts: Facts, host: Host, command: Argv) -> dict[str, str]:
    report = {
        "error": facts["error"],
        "in": facts.fill("{frame}:{frame_line}"),
        "command": " ".join(command),
        "package": facts["package"] or facts["failed-wheel"] or facts["extension"],
        "system": host.system,
        "python": host.python,
        "torch": host.torch,
        "gpu": ", ".join(map(str, host.gpus)),
        "cuda": facts["toolkit"],
        "compiler": facts.fill("MSVC {compiler}" if "." in facts["compiler"] else "gcc {compiler}"),
    }
    return {key: value for key, value in report.items() if value}
