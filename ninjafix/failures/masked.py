"""A log that shows that something failed, and not why. logs/signs.toml has its messages."""

from __future__ import annotations

import re

from ninjafix.failures.common import (
    HEADER,
    LIBRARY,
    MODULE,
    Facts,
    Failure,
    Host,
    Missing,
    Remedy,
    Retry,
    RunAgain,
)
from ninjafix.model.host import YOUR_COMMAND
from ninjafix.model.remedies import Raw

BUILT_AT_IMPORT = r"fused|upfirdn2d|\w+_plugin\w*|\w+_op|\w+_v\d+|(?:fused|cpu)_adam"
_PIPE = (Raw("2>&1 |"), "ninjafix", "explain")

FAILURE = Failure(
    "masked",
    rank=500,
    summary="The log shows that something failed, but not why.",
    cure=RunAgain(
        "Get the compiler's own output: build again in a fresh process, with verbose=True in "
        "load() or -v for pip, and keep both stdout and stderr from the first line on.",
        _PIPE,
    ),
    examples=(
        "RuntimeError: Error building extension 'fused'",
        "ninja: build stopped: subcommand failed.",
        "ImportError: No module named 'fused'",
        "ImportError: fused.so: cannot open shared object file: No such file or directory",
    ),
    missing=[
        Missing(HEADER, r".*\.(?:o|obj)"),
        Missing(LIBRARY, ".*", general=True),
        Missing(MODULE, BUILT_AT_IMPORT),
    ],
)


def remedy(host: Host, facts: Facts) -> Remedy:
    work = host.work
    if work.has_build and not work.is_underway:
        return Retry(
            "Run the build again by itself: that shows the real error, and repairs a known one."
        )
    text = FAILURE.cure.description
    if re.search(r"\.o(bj)?\b", facts["error"]) and "FAILED" not in facts["error"]:
        text += " If torch's ['ninja', '-v'] was edited to --version, undo that first."
    is_quiet = work.is_install and not {YOUR_COMMAND, "-v"} & {*work.command, *work.arguments}
    verbose = ("-v",) if is_quiet else ()
    return RunAgain(text, verbose if work.is_underway else (*verbose, *_PIPE))
