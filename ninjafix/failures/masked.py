"""A log that shows that something failed, and not why."""

from __future__ import annotations

import re

from ninjafix.failures.common import (
    HEADER,
    LIBRARY,
    MASK,
    MODULE,
    WRAPPER,
    Facts,
    Failure,
    Host,
    Messages,
    Missing,
    Remedy,
    Retry,
    RunAgain,
)
from ninjafix.model.host import YOUR_COMMAND
from ninjafix.model.remedies import Raw

CODE = "masked"
BUILT_AT_IMPORT = r"fused|upfirdn2d|\w+_plugin\w*|\w+_op|\w+_v\d+|(?:fused|cpu)_adam"
_PIPE = (Raw("2>&1 |"), "ninjafix", "explain")

FAILURE = Failure(
    CODE,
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
    messages=[
        Messages(
            "Error building extension",
            "Error compiling objects for extension",
            "ninja: build stopped",
            "subcommand failed",
            "Command '['ninja', <=.{1,300}?>]' <=(?:returned|died)>",
            "<=(?:error:)?>command '<=[^']{1,250}>' failed with exit",
            "<=(?:collect2(?:\\.exe)?:error:)?>ld returned 1 exit status",
            "error: linker command failed",
            "cannot open shared object file",
            r"LNK1181: <=.{1,300}?\.obj>",
            "DLL load failed",
            "<=\\d>error<=s?> detected in the compilation of",
            "<=(?=FAILED)>FAILED: <=(?:\\[code=\\d+\\])?[^:]{1,250}?\\.(?:o|obj|so|pyd)>",
            kind=MASK,
            general=True,
        ),
        Messages(
            "No module named '<module>'",
            "UnicodeDecodeError",
            "[WinError 2]",
            needs="importing-build",
            kind=MASK,
            general=True,
        ),
        Messages(
            "error: subprocess-exited-with-error",
            "error: metadata-generation-failed",
            "error: legacy-install-failure",
            "error: failed-wheel-build",
            "<=(?:ERROR:)?>Failed building <=(?:wheel|editable)> for",
            "<=(?:ERROR:)*(?=F)>Failed to build",
            "ERROR: Could not build wheels",
            "ERROR: Command errored out",
            "ERROR: failed to <=(?:solve|build)>",
            "<=(?:ERROR:process.{1,400}?)?>did not complete successfully",
            "did not run successfully<=(?:\\.exitcode:\\d{1,3})?>",
            "returned a non-zero code",
            "<=(?:CalledProcessError:.{1,600}?)?>returned non-zero exit status",
            "<=(?:Error:)?>Process completed with exit code <=[1-9]>",
            "ERROR: Job failed",
            "ChildFailedError:",
            "make<=(?:\\[\\d+\\])?>: *** <=\\[.{1,200}?\\]>Error <=\\d>",
            "non-zero exit status",
            "finished with status 'error'",
            "Setting up PyTorch plugin <=.{1,60}?>... Failed!",
            # DeepSpeed's destructor, after whatever stopped its extension from loading.
            "<=(?:AttributeError:)?>'DeepSpeedCPUAdam' object has no attribute 'ds_opt_adam'",
            kind=WRAPPER,
            general=True,
        ),
    ],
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
