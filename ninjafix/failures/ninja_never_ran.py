"""A torch that was edited to run `ninja --version` instead of the build."""

from __future__ import annotations

from ninjafix.failures.common import (
    NO_FILE,
    BuildContext,
    Failure,
    Finding,
    Findings,
    MachineContext,
    Manual,
    Messages,
)

CODE = "ninja-never-ran"


FAILURE = Failure(
    CODE,
    rank=100,
    summary="ninja printed its version instead of building, so the outputs are missing.",
    cure=Manual(
        "In torch/utils/cpp_extension.py, change the build command ['ninja', '--version'] back "
        "to ['ninja', '-v'], or reinstall torch. The real error then shows.",
        ("python", "-c", "import torch.utils.cpp_extension as e; print(e.__file__)"),
    ),
    wrong="Do not replace -v with --version: -v means verbose, and the edit skips the build.",
    examples=(
        "1.11.1.git.kitware.jobserver-1\ng++: error: build/ops.o: No such file or directory",
    ),
    messages=[
        Messages(
            *(rf"<=\.o(?:bj)?>: {phrase}" for phrase in NO_FILE),
            r"cannot find <=[^:]{1,250}\.o>:",
            r"LNK1181: <=.{1,300}?\.obj>",
            ".so: cannot open shared object file",
            needs="ninja-version",
            unless=("ninja-ran",),
        ),
        # The same without ninja's version, which pip and short pastes leave out.
        Messages(
            *(
                rf"<=(?:error:|cannotfind)[^:]{{0,200}}?temp\.linux[^:]{{1,250}}\.o>: {phrase}"
                for phrase in NO_FILE[:2]
            ),
            r"fatal error LNK1181: <=.{1,200}?temp\.win.{1,250}?\.obj>",
            unless=("ninja-ran",),
            weak=True,
        ),
    ],
    when_built=True,
    of_machine=True,
)


def in_build(context: BuildContext | MachineContext) -> Findings:
    torch = context.torch
    if torch and torch.build_is_disabled:
        message = (
            f"{torch.extension_module} was edited to run `ninja --version`: it builds nothing."
        )
        yield Finding(CODE, message, FAILURE.usual_remedy, advisory=True)


in_machine = in_build
