"""A source, or a Python package, that was written for another version of torch."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

from ninjafix.failures.common import (
    HEADER,
    NAME,
    PYTHON,
    Facts,
    Failure,
    Finding,
    Hit,
    Host,
    Manual,
    Messages,
    Missing,
    Remedy,
    RunAgain,
)

CODE = "torch-api-mismatch"
_MAIN_HEADERS = ("torch/extension.h", "torch/torch.h", "ATen/ATen.h")

FAILURE = Failure(
    CODE,
    rank=320,
    summary="The source was written for another version of torch.",
    cure=Manual(
        "Install the torch version that the project names, or a release of the project made "
        "for this torch, or change the source.",
        ("python", "-m", "pip", "show", "torch"),
    ),
    examples=("fatal error: ATen/cuda/CUDAGraphsUtils.cuh: No such file or directory",),
    details=[
        "Not found: {header}.",
        "This torch has no {name}.",
        "This torch has no {attribute}.{module}.",
    ],
    messages=[
        Messages(
            "<=(?:reference|parameter|to)(?:oftype)?'const><name=at::Type>&' from expression of type '<=(?:c10|at)>::ScalarType",
            "a reference of type 'const <name=at::Type> &' <=.{0,80}?>ScalarType",
            summary="The source needs a newer torch than this one.",
            cure=RunAgain("Install torch 1.1 or later, or an older release of the project."),
        ),
        Messages(
            "<name=torch\\.utils\\.ffi> is deprecated",
            "No module named '<name=torch\\.utils\\.ffi><='>",
            summary="{frame}, line {frame_line}, was written for torch 0.4 or older.",
            cure=RunAgain(
                "Use a branch of the project for torch 1.0 or later, or else torch 0.4.1."
            ),
        ),
        # Only in an installed package.
        Messages(
            "AttributeError: module '<attribute=torch(?:\\.[\\w.]{1,60})?>' has no attribute <='><module><='>",
            "ImportError: cannot import name <='><module>' from '<attribute=torch(?:\\.[\\w.]{1,60})?><='>",
            "ModuleNotFoundError: No module named <='><attribute=torch>.<module><='>",
            summary="The package {frame_package} was written for another version of torch.",
        ),
        Messages(
            r"<=torch[/\\]include[/\\][\w/\\.+-]{1,160}(?::[\d:]{1,12}|\(\d{1,6}\):)>error: static assertion failed",
            unless=("std-too-low", "host-compiler-clash", "host-compiler-unfit"),
            general=True,
            summary="One of torch's headers rejects what the source does.",
            cure=RunAgain(
                "Change the source as the assertion says, or use the torch that the project names."
            ),
        ),
    ],
    missing=[
        Missing(HEADER, r"(?:ATen|c10|torch|caffe2)/.*\.(?:h|cuh|hpp)"),
        Missing(NAME, r"(?:at|c10|torch|caffe2)::.*|(?:AT|C10|TORCH)_[A-Z_\d]+"),
    ],
)


def in_log(hit: Hit) -> Hit:
    """In the user's own code, a name that torch lacks may be a typing mistake."""
    is_own = "attribute" in hit.facts and "frame_package" not in hit.facts
    return hit._replace(code=PYTHON) if is_own else hit


def describe(host: Host, facts: Facts) -> str:
    return (
        "The compiler did not find one of torch's main headers."
        if facts["header"] in _MAIN_HEADERS
        else ""
    )


def remedy(host: Host, facts: Facts) -> Remedy | None:
    if facts["header"] not in _MAIN_HEADERS:
        return None
    return RunAgain(
        "Every torch since 1.0 has this header. Unless yours is older, the compiler was not given "
        "torch's include directories: build with torch.utils.cpp_extension, or pass its "
        "include_paths()."
    )


def against_pin(pin: str, host: Host) -> Finding:
    """For an install that failed because `run` holds torch at its version."""
    message = (
        f"The install needs another torch, and ninjafix holds yours at {pin}. "
        "Another one would break the extensions that are built for it."
    )
    text = (
        "To change torch, name the version that you want in the command. To keep it, "
        "install with --no-deps, and then the dependencies that you lack."
    )
    cure = RunAgain(text, ("--no-deps",)) if host.work.is_install else Manual(text)
    return Finding(CODE, message, cure, host=host)
