"""A flag that the compiler does not support."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

import re

from ninjafix.command.call import Call
from ninjafix.command.flags import GCC, INPUT, NVCC, VALUE
from ninjafix.failures.common import (
    NO_FILE,
    BuildContext,
    EditCommands,
    Failure,
    Finding,
    Findings,
    Manual,
    Messages,
    Remedy,
    Retry,
    Stage,
    edit,
)
from ninjafix.failures.common.switch_toolkit import switch_toolkit

CODE = "flag-unsupported"


# Newer nvcc options, with the release that added each.
_SINCE = {
    "generate-dependencies-with-compile": (10, 2),
    "threads": (11, 2),
    "compress-mode": (12, 6),
    "static-global-template-stub": (12, 8),
}
# They change speed, size or warnings, never what the code does.
_HARMLESS = re.compile(
    r"--?(t|threads|compress-mode|split-compile|diag-suppress|allow-unsupported-compiler)"
    r"|--?static-global-template-stub=false|-W(?![alp],).*|-f(no-)?diagnostics.*|-m(tune|arch)=native"
)
_MSVC_ONLY = re.compile(
    r"/(O[12xdb]\d?|W\w+|w[de]?\d*|M[DTP]d?\d*|EH\w+|Z[ic7]\S*|bigobj|utf-8|permissive-|nologo|GL|FS)"
)


_MSVC_FLAG = r"<flag=/(?:wd\d{4}|O[12dx]|MD|MT|EHsc|W\d|std:c\+\+\d\d|Z[ic][:\w]*|openmp|permissive-|bigobj|utf-8)>"


FAILURE = Failure(
    CODE,
    rank=220,
    summary="The compiler does not know a flag that the build passes.",
    cure=Retry("Use a newer toolkit or compiler, or drop the flag if it is known to be harmless."),
    examples=(
        "nvcc fatal : Unknown option '--generate-dependencies-with-compile'",
        "g++: error: /wd4624: No such file or directory",
    ),
    details=["It rejects {flag}."],
    messages=[
        Messages(
            "nvcc fatal : Unknown option '<flag>'",
            "<=(?:fatal|error)>: Unknown option '<flag>'",
            "Value '<=[^']{0,60}>' is not defined for option '<flag>'",
            "error: unrecognized command<=-?>line option '<flag>'",
            "error: unrecognized option '<flag>'",
            "<=ld(?:\\.\\w{3,4})?>: unrecognized option '<flag>'",
            "error: unknown argument<=:?> '<flag>'",
            "error: unsupported option '<flag>'",
            "Fehler: <=(?:nichterkannte|unbekannte)> Kommandozeilenoption '<flag>'",
            "错误: unrecognized command<=-?>line option '<flag>'",
            "D8021 : <=[^']{0,60}>'<flag>'",
            *(f"<=(?::|find)>{_MSVC_FLAG}: {phrase}" for phrase in NO_FILE),
            f"error: {_MSVC_FLAG}: linker input file not found",
            f"no such file or directory: '{_MSVC_FLAG}'",
            "A single input file is required for a non-link phase",
        )
    ],
    stage=Stage.FLAGS,
)


def in_build(context: BuildContext) -> Findings:
    unknown: dict[tuple[str, str], str] = {}
    for step in context.steps:
        call = step.call
        tool = "nvcc" if call.family == NVCC else "cxx" if call.compiles else "link"
        failed = {symptom.facts.get("flag") for symptom in context.symptoms(CODE, of=step)}
        for flag in _flags(call):
            if {flag, flag.partition("=")[0]} & failed or _is_known_to_fail(context, call, flag):
                unknown[tool, flag] = str(context.toolkit) if tool == "nvcc" else call.program

    for (tool, flag), compiler in unknown.items():
        message = f"{compiler} does not support {flag}."
        yield Finding(CODE, message, _without_it(context, tool, flag))


def _without_it(context: BuildContext, tool: str, flag: str) -> Remedy:
    name = flag.partition("=")[0]
    if _HARMLESS.fullmatch(flag) or _HARMLESS.fullmatch(name) or _MSVC_ONLY.fullmatch(flag):
        return edit("Drop it: it does not affect the results.", remove_flag=((tool, flag),))
    remedy = switch_toolkit(context, lambda toolkit: not toolkit.rejects(name), newer=True)
    if tool == "nvcc" and (isinstance(remedy, EditCommands) or name.lstrip("-") in _SINCE):
        return remedy
    return Manual(
        "If the code does not need it, add this option:", ("--remove-flag", f"{tool}:{flag}")
    )


def _flags(call: Call) -> list[str]:
    options = [option for option in call.all_options() if option.name != VALUE]
    own = [call.words(o)[0] for o in options if o.name != INPUT or _MSVC_ONLY.fullmatch(o.value)]
    forwarded = [word for value in call.values("host") for word in re.split("[, ]", value)]
    return own + [word for word in forwarded if _MSVC_ONLY.fullmatch(word)]


def _is_known_to_fail(context: BuildContext, call: Call, flag: str) -> bool:
    if _MSVC_ONLY.fullmatch(flag):
        return call.family in (GCC, NVCC) and not context.windows
    toolkit = context.toolkit
    name = flag.partition("=")[0]
    if call.family != NVCC or toolkit is None or not toolkit.version:
        return False
    if any("forward-unknown" in word for word in call.arguments):
        return False
    return toolkit.version < _SINCE.get(name.lstrip("-"), ()) or toolkit.rejects(name)
