"""A binary that needs a newer libstdc++ than the one that Python loads."""

from __future__ import annotations

import os
from pathlib import Path

from ninjafix.failures.common import (
    SYMBOL,
    BuildContext,
    CondaInstall,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    Manual,
    Messages,
    Missing,
    PackageContext,
    Remedy,
    edit,
)
from ninjafix.machine.binaries import symbol_versions
from ninjafix.machine.libraries import libstdcxx_of
from ninjafix.machine.private import store
from ninjafix.model.versions import parse_version
from ninjafix.system.cache import data_beside
from ninjafix.system.files import is_within

CODE = "libstdcxx-old"


FAILURE = Failure(
    CODE,
    rank=370,
    summary="The libstdc++ loaded at run time is older than the compiler's.",
    cure=CondaInstall(
        "Install a newer libstdc++ in the conda environment, or build with conda's compiler.",
        ("libstdcxx-ng>=15",),
    ),
    wrong="Do not delete conda's libstdc++: its other packages need it.",
    examples=("libstdc++.so.6: version `GLIBCXX_3.4.32' not found",),
    details=["It lacks {wanted}."],
    messages=[Messages("<wanted=(?:GLIBCXX|CXXABI)_[\\d.]{3,9}>' not found")],
    missing=[Missing(SYMBOL, r"(?:_ZNK?St|_ZSt|__cxa_call_terminate).*")],
    of_package=True,
    when_built=True,
    of_machine=True,
)


def remedy(host: Host, facts: Facts) -> Remedy:
    # With no version, conda may be content with the copy that is installed.
    gcc = _gcc_with(facts["wanted"].rstrip("."))
    newer = CondaInstall(FAILURE.cure.description, (f"libstdcxx-ng>={gcc}",), facts["prefix"])
    return FAILURE.with_warning(newer)


def in_build(context: BuildContext) -> Findings:
    prefix = (context.torch and context.torch.prefix) or ""
    library = f"{prefix}/lib/libstdc++.so.6"
    offered = _versions(library) if prefix else set()
    binaries = context.state.binaries if context.state.is_built and offered else ()
    missing = {version for path in binaries for version in _versions(path) - offered}
    errors = context.symptoms(CODE)
    if not (missing or errors):
        return
    message = f"The binary needs a newer libstdc++ than {library if offered else 'Python loads'}."
    older = Manual("Build with an older compiler (--cxx, --ccbin), or load the newer one's module.")
    wanted = _newest(missing) if missing else errors[0].facts.get("wanted", "")
    cure = remedy(context.host, Facts(wanted=wanted, prefix=prefix)) if offered else older
    compilers = [step.call.program for step in context.steps if step.call.links]
    if errors and any(is_within(program, store()) for program in compilers):
        cure = edit(
            "Link the downloaded compiler's own statically.",
            add_flag=(("link", "-static-libstdc++"),),
        )
    yield Finding(CODE, message, cure, errors[0].line if errors else f"{wanted} not found")


def _gcc_with(symbol_version: str) -> str:
    return str(data_beside(__file__).get(symbol_version, "15"))


def _versions(path: str | Path) -> set[str]:
    return symbol_versions(path, "GLIBCXX|CXXABI")


def _newest(versions: set[str]) -> str:
    return max(versions, key=lambda name: parse_version(_gcc_with(name)))


def in_package(context: PackageContext) -> Findings:
    library = libstdcxx_of(context.machine.python)
    offered = _versions(library) if library else set()

    def missing(path: Path) -> set[str]:
        uses_it = offered and "libstdc++.so.6" in context.libraries(path)
        return _versions(path) - offered if uses_it else set()

    for path, versions in context.affected(missing).items():
        facts = Facts(wanted=_newest(versions), prefix=str(Path(str(library)).parents[1]))
        message = f"{context.name_of(path)} needs {facts['wanted']}, which {library} does not have."
        is_condas = os.path.isdir(Path(facts["prefix"], "conda-meta"))
        yield Finding(CODE, message, remedy(context.host, facts) if is_condas else context.remedy())
        return
