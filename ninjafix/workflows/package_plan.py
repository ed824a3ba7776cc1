"""The words for what `fix` will do to a package, and for why it could not."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from typing import Sequence

from ninjafix.failures import download_failed
from ninjafix.model.advice import render
from ninjafix.model.findings import Finding
from ninjafix.model.host import Host
from ninjafix.model.remedies import Manual, PipInstall, Remedy
from ninjafix.model.versions import parse_version
from ninjafix.packages import origin
from ninjafix.packages.candidates import Candidate
from ninjafix.packages.cost import cost_of_rebuild
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.origin import Origin, origin_of
from ninjafix.packages.recipes import recipe_named
from ninjafix.packages.requirements import public_version
from ninjafix.packages.swap import EditConflict
from ninjafix.repair.environment import Environment
from ninjafix.repair.replacement import ReplacementSearch
from ninjafix.repair.request import PackageReport, Request
from ninjafix.system.text import plural

_API_MAY_CHANGE = "With another version, its API may change too."
_REASONS_SHOWN = 3


def before_asking(environment: Environment, package: Distribution, request: Request) -> str:
    """Return the plan as far as it is known without the network."""
    kind = origin_of(package)
    fitting = f"the nearest release that fits {environment.machine.torch}. {_API_MAY_CHANGE}"
    if kind is Origin.WHEEL:
        return f"Will install {package} again from {package.direct_url['url']}."
    if kind is not Origin.INDEX:
        return _rebuild(package, str(package.project or package.direct_url["url"]), request)
    has_others = recipe_named(package.name).wheels or request.wheels_from
    has_wheel = "a publisher has" if has_others else "its index has"
    if request.no_build or (has_others and not origin.source_arguments(package)):
        return f"Will replace {package} with a wheel of it that fits, or else with {fitting}"
    if not origin.source_arguments(package):
        return f"Will replace {package} with {fitting}"
    return (
        f"Will rebuild {package} from source, unless {has_wheel} a wheel of it that fits. "
        f"{_cost(package)} Failing both, will take {fitting}"
    )


def _rebuild(package: Distribution, place: str, request: Request) -> str:
    if request.no_build:
        return f"Will replace {package} only if a wheel was already built from {place}."
    return f"Will rebuild {package} from source, from {place}. {_cost(package)}"


def _cost(package: Distribution) -> str:
    return f"By its old binaries, a build has {cost_of_rebuild(package)}."


def after_asking(
    package: Distribution,
    candidate: Candidate,
    dependencies: Sequence[Distribution],
    request: Request,
) -> str:
    if not candidate.wheel:
        return _rebuild(package, candidate.place, request)
    change = version_change(package, candidate.wheel, dependencies)
    return f"{change} It comes from {candidate.place}, and nothing is compiled."


def version_change(
    old: Distribution, new: Distribution, dependencies: Sequence[Distribution]
) -> str:
    text = f"Will replace {old} with {new}"
    if dependencies:
        text += f", and add {', '.join(map(str, dependencies))}"
    is_same = public_version(old.version) == public_version(new.version)
    return f"{text}." if is_same else f"{text}. {_API_MAY_CHANGE}"


def way_back(environment: Environment, packages: Sequence[Distribution]) -> str:
    """Return the advice to go back to one torch, if several of these were built for it."""
    python = environment.machine.python
    torch = environment.machine.torch
    built_for = {each: origin.built_for_torch(each, python) for each in packages}
    minors = Counter(parse_version(version)[:2] for version in built_for.values() if version)
    for minor, count in minors.most_common(1):
        if count < 2 or not torch or minor == torch.version[:2]:
            break
        same = [each for each in packages if parse_version(built_for[each])[:2] == minor]
        version = max((built_for[each] for each in same), key=parse_version)
        arguments = [f"torch=={version}" if version.count(".") > 1 else f"torch=={version}.*"]
        index = next(filter(None, map(origin.index_of_build, same)), "")
        if index:
            arguments += ["--index-url", index]
        names = ", ".join(each.name for each in same)
        text = f"{plural(count, 'package')} were built for torch {version}: {names}. "
        text += "To keep them as they are, go back to it instead:"
        using = environment.installer_of(environment.find("torch") or same[0])
        return str(render(PipInstall(text, tuple(arguments)), Host(installers=using)))
    return ""


def unrepaired(report: PackageReport, remedy: Remedy, *causes: Finding) -> PackageReport:
    """Put `remedy` in the place of the repair that was not made."""
    findings = [f._replace(remedy=remedy) if f.repairable else f for f in report.findings]
    return replace(report, ok=False, findings=[*findings, *causes])


def edit_in_the_way(conflict: EditConflict, report: PackageReport) -> PackageReport:
    text = f"{conflict} Move it elsewhere, and run this again:"
    host = report.findings[0].host
    command = ("ninjafix", "fix", "--download", "--package", report.name)
    return unrepaired(report, Manual(text, (*command, *host.options, *host.work.wheel_options)))


def none_found(search: ReplacementSearch, report: PackageReport) -> PackageReport:
    package = search.package
    candidates = search.candidates
    causes = list(search.build_failure)
    causes += map(download_failed.of_error, candidates.errors[-1:])
    errors = set(map(str, candidates.errors))
    reasons = [reason for reason in search.passed_over if reason not in errors]
    if len(reasons) > _REASONS_SHOWN:
        reasons[_REASONS_SHOWN - 1 : -1] = ["..."]
    if search.build_failure and origin_of(package) is not Origin.INDEX:
        reasons = []
    advice = "Tried to replace the package." if causes else _advice(search)
    return unrepaired(report, Manual("\n".join([advice, *reasons])), *causes)


def _advice(search: ReplacementSearch) -> str:
    package = search.package
    built_for = origin.built_for_torch(package, search.machine.python)
    if origin_of(package) is not Origin.INDEX:
        text = f"{package} is replaced only from where it came, and that gave nothing that works."
    elif search.candidates.has_origin:
        text = f"No release of {package.name} works with {search.machine.torch} here."
    else:
        names = "PIP_INDEX_URL or PIP_FIND_LINKS"
        if search.installer.using.uv:
            names = "UV_INDEX or UV_FIND_LINKS"
        text = (
            f"No index shows that {package} came from it. If it came from another, set {names} to "
            "that one, and run this again."
        )
    if built_for:
        text += f" {package} needs torch {built_for}: use it in an environment with that torch."
    source = recipe_named(package.name).origin or "its source"
    return f"{text} Or install {source} under `ninjafix run`."
