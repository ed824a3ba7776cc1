"""A source that still compiles, but that today's compiler or torch gives another meaning."""

from __future__ import annotations

import os
import re
from typing import Iterable

from ninjafix.command.call import Call
from ninjafix.command.flags import NVCC
from ninjafix.failures.common import (
    CHECK,
    BuildContext,
    Failure,
    Finding,
    Findings,
    Manual,
    Remedy,
    Source,
    Stage,
    edit,
)
from ninjafix.sources.compat.age import is_for_1_4, may_be_for_1_4
from ninjafix.sources.compat.catalogue import CONTIGUOUS, CONTIGUOUS_1_4, INTEGER_DIVISION, WRAPPERS
from ninjafix.sources.preprocessor import quote_line

CODE = "meaning-changed"


# With the first, g++ leaves the end of a function as g++ 7 did, at any -O. The second spares it
# the sanitizer's library.
_GCC_RETURNS = ("-fsanitize=unreachable", "-fsanitize-undefined-trap-on-error")
_RETURNS = {"gcc": _GCC_RETURNS, "clang": ("-fno-strict-return",)}
_OPTIMISES = re.compile(r"(?<![\w-])(-O(?![ =]?0)|--optimize)")
_SANITIZES_RETURNS = re.compile(r"-fsanitize=\S*(undefined|return|unreachable)")


FAILURE = Failure(
    CODE,
    rank=470,
    summary="Today's compiler, torch or GPU would make the source compute something else.",
    cure=Manual(
        "Build it so that it means what it meant for its author, or else change the source.", CHECK
    ),
    is_wrong_result=True,
    stage=Stage.SOURCES,
    when_built=True,
)


def in_build(context: BuildContext) -> Findings:
    sources = [source for source in context.sources() if source.call.compiles_cxx]
    for source in sources:
        yield from _missing_return(context, source)
    if context.torch and context.torch.version >= (1, 5):
        # All files of an extension were written for one torch.
        for_1_4 = any(is_for_1_4(each.unit, each.call.macros) for each in sources)
        for source in sources:
            yield from _layouts(context, source, for_1_4)
        if context.torch.version >= (1, 6):
            yield from _division(context, sources, for_1_4)


def _missing_return(context: BuildContext, source: Source) -> Findings:
    from ninjafix.sources.missing_return import missing_return  # slow, and not needed for a log

    flags = _flags_for_returns(context, source.call)
    added = tuple((source.name, flag) for flag in flags)
    if set(added) <= set(context.policy.source_flags):
        return
    if line := missing_return(source.unit, source.call.arguments):
        message = (
            f"A function of {_names([source])} can end without a return, and this compiler "
            "assumes that none does."
        )
        text = f"Compile {_names([source])} so that the function returns, as it once did."
        yield Finding(CODE, message, edit(text, source_flags=added), line)


def _flags_for_returns(context: BuildContext, call: Call) -> tuple[str, ...]:
    """Return the flags that let a function run off its end, or none if it already can."""
    host = context.host_compiler(call)
    arguments = " ".join(call.arguments)
    if not host or call.is_hip or _SANITIZES_RETURNS.search(arguments):
        return ()
    first_affected = (8,) if _OPTIMISES.search(arguments) else (13,)  # which traps even at -O0
    if host.kind == "gcc" and (host.version or (8,)) < first_affected:
        return ()
    prefix = "-Xcompiler=" if call.family == NVCC else ""
    return tuple(prefix + flag for flag in _RETURNS.get(host.kind, ()))


def _layouts(context: BuildContext, source: Source, for_1_4: bool) -> Findings:
    from ninjafix.sources.compat.layouts import sites  # slow, and not needed for a log

    shim = CONTIGUOUS_1_4 if for_1_4 else CONTIGUOUS
    if (source.name, shim) in context.policy.shims:
        return
    site = next(iter(sites(source.unit, for_1_4)), None)
    if site:
        message = (
            f"{_names([source])} needs a contiguous tensor from {site.name}, which since torch 1.5 "
            "keeps the strides of its argument."
        )
        remedy = _shim(context, shim, [source], "Add .contiguous() to the result.")
        yield Finding(CODE, message, remedy, quote_line(site.file, site.lines[0]))


def _division(context: BuildContext, sources: list[Source], for_1_4: bool) -> Findings:
    from ninjafix.sources.compat.division import divisions  # slow, and not needed for a log

    # Every file gets the header: the linker keeps only one copy of torch's inline functions.
    lacking = [s for s in sources if (s.name, INTEGER_DIVISION) not in context.policy.shims]
    if not (lacking and (for_1_4 or any(may_be_for_1_4(each.unit) for each in sources))):
        return
    found = [division for each in sources for division in divisions(each.unit)]
    of_integers = [division for division in found if division.of_integers]
    message = "Dividing integer tensors truncated up to torch 1.5, and now gives floats."
    change = 'Write at::div(a, b, "trunc") for the old result, or at::true_divide(a, b).'
    wrapped = WRAPPERS[INTEGER_DIVISION][0]
    if found and for_1_4 and any(each.unit.find(wrapped) for each in sources):
        remedy = _shim(context, INTEGER_DIVISION, lacking, change)
        if of_integers or not isinstance(remedy, Manual):
            yield Finding(CODE, message, remedy, (of_integers or found)[0].evidence)
    elif of_integers:
        yield Finding(CODE, message, Manual(change), of_integers[0].evidence)


def _shim(context: BuildContext, shim: str, sources: list[Source], change: str) -> Remedy:
    if context.windows:  # these headers need gcc's preprocessor
        return Manual(change)
    if context.policy.no_compat:
        return Manual(f"{change} Or leave out --no-compat: the header '{shim}' does that.")
    text = f"Add the compatibility header '{shim}' to {_names(sources)}."
    return edit(text, shims=tuple((source.name, shim) for source in sources))


def _names(sources: Iterable[Source]) -> str:
    return ", ".join(os.path.basename(source.name) for source in sources)
