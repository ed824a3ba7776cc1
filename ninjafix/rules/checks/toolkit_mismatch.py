"""Finds a toolkit whose CUDA major version differs from torch's."""

from ninjafix.machine.binaries import read_binary
from ninjafix.rules import BuildContext, Finding, Findings, Stage, rule
from ninjafix.rules.switch_toolkit import describe_mismatch, switch_toolkit


@rule(Stage.TOOLKIT, when_built=True)
def check(context: BuildContext) -> Findings:
    """The two disagree on structs such as cudaDeviceProp, so no option allows it."""
    toolkit, torch = context.toolkit, context.torch
    if toolkit and torch and context.requirements.mismatches(toolkit) and not _was_right(context):
        message = describe_mismatch(toolkit, torch)
        yield Finding("toolkit-mismatch", message, switch_toolkit(context))


def _was_right(context: BuildContext) -> bool:
    """Whether the build is finished, and dates from when that path led to a toolkit that fits."""
    cuda = context.torch and context.torch.cuda
    if not (cuda and context.state.is_built):
        return False
    binaries = (read_binary(path, gpu_code=False) for path in context.state.binaries)
    return any(binary and f"libcudart.so.{cuda[0]}" in binary.needed for binary in binaries)
