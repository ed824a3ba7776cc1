"""A problem with a build, and an error recognised in a log."""

from __future__ import annotations

from typing import Iterable, Mapping, NamedTuple

from ninjafix.model.advice import render
from ninjafix.model.host import Host
from ninjafix.model.remedies import Automatic, Remedy


class Finding(NamedTuple):
    code: str
    message: str  # the cause, with the facts that show it
    remedy: Remedy
    evidence: str = ""  # a line of a log or a source file
    advisory: bool = False  # a warning: the build can still succeed
    host: Host = Host()  # on which the remedy's command will be run

    @property
    def fix(self) -> str:
        """The remedy in words. Its command, if it has one, is the last line."""
        return str(render(self.remedy, self.host))

    @property
    def repairable(self) -> bool:
        return isinstance(self.remedy, Automatic)

    @property
    def blocks(self) -> bool:
        return not (self.repairable or self.advisory)

    def as_json(self) -> dict[str, object]:
        keys = ("code", "message", "fix", "evidence", "repairable")
        return {key: getattr(self, key) for key in keys}


def merged(earlier: Iterable[Finding], later: Iterable[Finding]) -> list[Finding]:
    """Join two lists of findings. A repeated finding keeps its later version."""
    return list({(f.code, f.message): f for f in (*earlier, *later)}.values())


class Symptom(NamedTuple):
    """One recognised error in a log."""

    code: str
    line: str
    facts: Mapping[str, str]  # such as header, name, library, target, std, flag, file, line
