"""Tells the repairs that are about a project from those that are about one machine."""

from __future__ import annotations

import os
from typing import Iterable

from ninjafix.failures import slow_build
from ninjafix.model.findings import Finding
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import EditCommands

_BY_SOURCE = ("shims", "min_std", "virtual_targets", "emulated_targets", "source_flags")
_OF_PROJECT = (*_BY_SOURCE, "drop_targets", "add_targets", "remove_flag")


def project_edits(findings: Iterable[Finding], project: str) -> Policy:
    """Its sources are named from the project's folder."""
    edits = Policy()
    for finding in findings:
        if isinstance(finding.remedy, EditCommands) and finding.code != slow_build.CODE:
            edits = edits.then(finding.remedy.policy)
    fields = {name: getattr(edits, name) for name in _OF_PROJECT}
    for name in _BY_SOURCE:
        fields[name] = tuple((_relative(path, project), *rest) for path, *rest in fields[name])
    return Policy(**fields)


def _relative(path: str, project: str) -> str:
    return os.path.relpath(path, project) if os.path.isabs(path) else os.path.normpath(path)
