"""A source that uses an interface which torch or CUDA has removed."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ninjafix.failures.common import (
    HEADER,
    NAME,
    NEAR,
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    Manual,
    Messages,
    Missing,
    Remedy,
    Retry,
    RunAgain,
    Stage,
    edit,
)
from ninjafix.sources.compat.catalogue import (
    CUDA_CHANGES,
    CUDA_HEADERS,
    OTHER_REMOVED_NAMES,
    SHIMS,
    TH_CHANGES,
    change_for,
)

CODE = "removed-api"

# One reading of the sources finds all three.
_CODES = (CODE, "missing-include", "torch-api-mismatch")

_MODULE_NAME = "TORCH_EXTENSION_NAME="


FAILURE = Failure(
    CODE,
    rank=310,
    summary="The source uses an interface that torch or CUDA has removed.",
    cure=Retry("Supply a compatibility header, or else change the source."),
    wrong="Do not replace every .type(): only those in AT_DISPATCH become .scalar_type().",
    examples=(
        "fatal error: THC/THC.h: No such file or directory",
        "error: cannot convert 'const at::DeprecatedTypeProperties' to 'c10::ScalarType'",
        "error: 'AT_CHECK' was not declared in this scope",
    ),
    details=["It includes {header}.", "It uses {name}."],
    messages=[
        Messages(
            "<=(?:convert|conversionfunctionfrom|conversionfrom|argument1from)>"
            "'<=(?:const)?>at::<name=DeprecatedTypeProperties>' to '<=(?:const)?(?:c10|at|torch::headeronly)>::ScalarType",
            "no matching function for call to '<name=[a-z]{3,8}>(<=(?:const)?>at::DeprecatedTypeProperties",
            "no instance of overloaded function '<=(?:at|torch)>::<name=[a-z]{3,8}>' matches the argument list "
            "argument types are: (<=(?:const)?>at::DeprecatedTypeProperties",
            # CUDA 13 changed the parameters of some functions.
            *(
                f"{phrase} <=(?:.{{0,90}}?to)?'(?:const)?><name=cudaMemLocation|cudaGraphEdgeData>"
                for phrase in (
                    *("exists to convert from", "incompatible with parameter of type"),
                    *("could not convert", "cannot convert", "invalid conversion from"),
                )
            ),
            "<=C2664:.{0,200}?>at::<name=DeprecatedTypeProperties>",
            "<=(?:Fehler|erreur|错误|エラー|ошибка):.{0,40}?>at::<name=DeprecatedTypeProperties>"
            f"{NEAR}<=c10|headeronly>::ScalarType",
        )
    ],
    missing=[
        Missing(HEADER, r"(?:TH|THC|THCUNN|THNN)/.*|THC\w*\.(?:h|cuh|hpp)|TH\.h"),
        Missing(HEADER, "|".join(map(re.escape, CUDA_HEADERS))),
        Missing(
            NAME,
            r"(?:\w+::)*(?:THC\w*|TH(?:[A-Z][a-z]|_|NN_)\w*|ScalarConvert|AT_CHECK|AT_ASSERTM|AT_ERROR"
            r"|AT_WARN|AT_INDEX_ERROR|IntList|getTHCState|lazyInitCUDA)",
        ),
        Missing(NAME, OTHER_REMOVED_NAMES),
    ],
    stage=Stage.SOURCES,
    when_built=True,
)


def describe(host: Host, facts: Facts) -> str:
    libraries = sorted({removal.library for removal in _removals(facts)}) or ["torch"]
    return f"The source uses an interface that was removed from {' and '.join(libraries)}."


def remedy(host: Host, facts: Facts) -> Remedy:
    if "DeprecatedTypeProperties" in facts.every["name"]:
        return FAILURE.with_warning(
            Retry("Pass x.scalar_type() to AT_DISPATCH, or let ninjafix add a header.")
        )
    removals = _removals(facts)
    changes = " ".join(dict.fromkeys(removal.change for removal in removals if removal.change))
    if all(removal.has_header for removal in removals):
        return Retry(
            f"Let ninjafix supply a compatibility header, or change the source. {changes}".rstrip()
        )
    return RunAgain(f"Change the source, or use an older release of CUDA. {changes}")


def _removals(facts: Facts) -> list[_Removal]:
    return list(map(_removal, facts.every["name"] + facts.every["header"]))


class _Removal(NamedTuple):
    library: str
    change: str
    has_header: bool = True  # whether a compatibility header may restore it


def _removal(name: str) -> _Removal:
    """`name` is a name or a header."""
    shim = next((shim for shim in SHIMS.values() if name in shim.names), None)
    if shim:
        return _Removal(shim.library, shim.change)
    if name in CUDA_HEADERS:
        return _Removal(CUDA_HEADERS[name][0], "Delete the #include.")
    if re.fullmatch(r"TH.*\.(?:h|cuh|hpp)", name):
        return _Removal("torch", "For TH and THC, include ATen/ATen.h and ATen/cuda/CUDAContext.h.")
    if change := change_for(name, CUDA_CHANGES):
        return _Removal("CUDA", change, has_header=False)
    if name.startswith(("cudaMemLocation", "cudaGraphEdgeData")):
        return _Removal("CUDA", "Pass the parameters that CUDA 13 takes.")
    return _Removal("torch", change_for(name, TH_CHANGES))


def in_build(context: BuildContext) -> Findings:
    from ninjafix.sources.compat.needs import Need, cxx20_needs, module_needs, needs  # slow

    torch_include = context.torch.include_dir if context.torch else None
    by_shim: dict[str, tuple[Need, list[str]]] = {}
    links = [step for step in context.steps if step.call.links]
    for step in context.compile_steps:
        errors = context.symptoms(*_CODES, of=step)
        defined = step.call.values("define")
        module = next((v.partition("=")[2] for v in defined if v.startswith(_MODULE_NAME)), "")
        for source in step.call.sources:
            unit = context.unit(step.call, source)
            found = (
                []
                if context.state.is_built
                else needs(unit, torch_include, errors, step.call.macros)
            )
            if not context.state.is_built and context.std(step.call) >= 20 and not context.windows:
                found += cxx20_needs(unit)
            # load() links the module itself. setuptools does that outside the manifest.
            if module and any(other.output.startswith(f"{module}.") for other in links):
                found += module_needs(unit, module, context.directory)
            for need in found:
                if not need.shim:
                    yield Finding(need.code, need.message, Manual(need.fix), need.evidence)
                elif (source, need.shim) not in context.policy.shims:
                    by_shim.setdefault(need.shim, (need, []))[1].append(source)

    for shim, (need, sources) in by_shim.items():
        names = ", ".join(os.path.basename(source) for source in sources)
        added = tuple((source, shim) for source in sources)
        cure: Remedy = edit(f"Add the compatibility header '{shim}' to {names}.", shims=added)
        if context.policy.no_compat:
            cure = Manual(f"Leave out --no-compat: the header '{shim}' restores it for {names}.")
        yield Finding(need.code, need.message, cure, need.evidence)
