"""The job that runs the user's own command. Only a plain installer is ever repeated."""

from __future__ import annotations

from typing import Protocol

from ninjafix.builds.ninja import FailedStep
from ninjafix.failures import download_failed, torch_api_mismatch, torch_missing
from ninjafix.failures.common.explain import explain
from ninjafix.model.errors import DownloadError, UnfitError
from ninjafix.model.findings import Finding
from ninjafix.model.host import Argv, Host
from ninjafix.model.remedies import DisableIsolation, SupplyRequirement
from ninjafix.repair.build_output import errors_of
from ninjafix.repair.engine import Attempt
from ninjafix.repair.verification import Verification


class Command(Protocol):
    """The user's command, with the wrappers that repair its builds."""

    def run(self, arguments: Argv) -> str | None:
        """Run it with more arguments. Return its errors, if it failed outside any build."""

    def supply(self, requirement: str) -> None:
        """Install a build requirement for its later runs."""

    def put_torch_first(self) -> list[str]:
        """Return the packages that the last run could not build for want of torch."""

    def broken_pin(self, errors: str) -> str:
        """Return the pin that holds torch, if the last run failed because of it."""

    def host(self) -> Host: ...


class CommandJob:
    def __init__(self, command: Command) -> None:
        self.command = command
        self.added: Argv = ()

    def run(self) -> Attempt:
        errors = self.command.run(self.added)
        return Attempt([] if errors is None else [FailedStep("", errors)], Verification())

    def host(self) -> Host:
        host = self.command.host()
        return host._replace(work=host.work._replace(isolation_flag="")) if self.added else host

    def examine(self, failures: list[FailedStep]) -> list[Finding]:
        waiting = self.command.put_torch_first()
        if waiting:
            return [torch_missing.before_torch(name) for name in waiting]
        text = failures[0].text
        host = self.host()
        found = explain(errors_of(text), host)[:1]
        found = torch_missing.in_isolated_build(text, host) or found
        pin = self.command.broken_pin(text)
        if pin and not any(finding.repairable for finding in found):
            return [torch_api_mismatch.against_pin(pin, host)]
        return list(map(self._apply, found))

    def _apply(self, finding: Finding) -> Finding:
        remedy = finding.remedy
        if isinstance(remedy, DisableIsolation):
            self.added = (remedy.flag,)
        if isinstance(remedy, SupplyRequirement):
            try:
                self.command.supply(remedy.requirement)
            except (DownloadError, UnfitError) as error:
                return download_failed.of_error(error)
        return finding
