"""A build.ninja that ninja rejects."""

from __future__ import annotations

from ninjafix.failures.common import CHECK, Facts, Failure, Host, Manual, Messages, Remedy

FAILURE = Failure(
    "manifest-invalid",
    rank=160,
    summary="ninja rejects build.ninja.",
    cure=Manual(
        "Correct the line that ninja names. In a generated file the usual causes are a $ or a "
        "line break in a flag, and two sources with one base name.",
        CHECK,
    ),
    examples=(
        "ninja: error: build.ninja:7: lexing error",
        "ninja: error: build.ninja:28: multiple rules generate ops.o",
    ),
    details=["See {file}, line {line}."],
    messages=[
        Messages(
            r"ninja: <=(?:error|fatal)>: <file=[^:]{0,200}\.ninja>:<line=\d{1,7}>:",
            "ninja: error: dependency cycle",
            "ninja: error: multiple rules generate",
            "ninja: error: manifest 'build.ninja' still dirty",
        )
    ],
    is_wrong_result=True,
)


def remedy(host: Host, facts: Facts) -> Remedy:
    return Manual(FAILURE.cure.description, (*CHECK, *filter(None, [host.work.directory])))
