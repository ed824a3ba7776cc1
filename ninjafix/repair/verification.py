"""The result of the proof that builds, wheels and installed packages all get."""

from __future__ import annotations

from dataclasses import dataclass, field

from ninjafix.model.findings import Finding
from ninjafix.sources.name_uses import Use


@dataclass
class Verification:
    verified: list[str] = field(default_factory=list)
    unverified: list[str] = field(default_factory=list)  # what could not be checked, and why
    findings: list[Finding] = field(default_factory=list)
    load_error: str = ""
    traceback: str = ""  # of that error
    absent_module: str = ""  # another Python package, for want of which the import is unchecked
    old_names: list[Use] = field(default_factory=list)  # that the import had to be given

    @property
    def passed(self) -> bool:
        return not (self.findings or self.load_error)
