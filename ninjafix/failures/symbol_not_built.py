"""A binary that lacks one of the package's own functions."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

from ninjafix.failures.common import (
    SYMBOL,
    Facts,
    Failure,
    Host,
    Messages,
    Missing,
    Remedy,
    Retry,
    RunAgain,
    reinstall,
)
from ninjafix.model.symbols import names_in

FAILURE = Failure(
    "symbol-not-built",
    rank=400,
    summary="The binary lacks one of the package's own functions.",
    cure=Retry(
        "The file that defines it was left out, as .cu files are when setup.py sees no GPU or "
        "toolkit. Build it again with both. If that does not help, add the file to setup.py's "
        "sources, and check that the function's declaration matches its definition.",
        download=True,
        from_start=True,
    ),
    examples=("ImportError: ops.so: undefined symbol: _Z12forward_cudaN2at6TensorE",),
    messages=[
        Messages(
            "module '<module=(?!torch\\.)[\\w.]{0,60}?(?:\\._C|\\._ext|_cuda|_kernels?|_cpp)>' has no attribute <='><name=\\w{1,80}><='>"
        )
    ],
    missing=[
        Missing(SYMBOL, r"_ZN?K?\d+(?!\d|cv\d|google|boost|fmt\d|tensorflow|tvm|absl|nv).*"),
        Missing(SYMBOL, r"(?!cu|nv)\w*(?:_cuda|_gpu|[lL]aunch|[fF]orward|[bB]ackward)\w*"),
    ],
    of_package=True,
)


def describe(host: Host, facts: Facts) -> str:
    return f"{FAILURE.summary} It lacks {'::'.join(names_in(facts['name']))}."


def remedy(host: Host, facts: Facts) -> Remedy:
    if facts["module"]:
        text = (
            "It is probably an old build, or another project's module of that name. Build it again."
        )
        return reinstall.for_logged(host, facts, text, fix_sees_it=False)
    if facts["jit"] and not facts["owner"]:
        return RunAgain(
            "Add the file that defines it to load(), and check that its declaration matches."
        )
    return reinstall.for_logged(host, facts, FAILURE.cure.description, fix_sees_it=False)
