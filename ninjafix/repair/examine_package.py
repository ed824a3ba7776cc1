"""Looking for each failure in a distribution."""

from __future__ import annotations

from ninjafix.failures import torch_missing
from ninjafix.failures.common.catalogue import catalogue
from ninjafix.failures.common.package_context import PackageContext
from ninjafix.failures.extension_absent import RUN_ELSEWHERE
from ninjafix.model.findings import Finding


def examine_package(context: PackageContext) -> list[Finding]:
    if context.torch is None and context.extensions:
        return [torch_missing.in_python(context.machine.python)]
    checks = (failure.in_package for failure in catalogue().values() if failure.in_package)
    found = [f._replace(host=context.host) for check in checks for f in check(context)]
    # Another torch explains most other findings, so it comes first.
    return sorted(found, key=lambda finding: finding.code != "stale-binary")


def stops_it(context: PackageContext, finding: Finding) -> bool:
    """Whether a finding means that a new install does not work."""
    if finding.code == "torch-cannot-run" and not context.has_gpu_code:
        return False
    # `pip install .` always leaves the user in a checkout that hides the package.
    is_about_cwd = finding.code == "extension-absent" and finding.remedy == RUN_ELSEWHERE
    return not (finding.advisory or is_about_cwd)
