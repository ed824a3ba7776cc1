"""Finds a binary, or objects, that were built against another torch."""

from ninjafix.machine.torch_abi import compare_assertions
from ninjafix.model.remedies import Rebuild
from ninjafix.rules import BuildContext, Finding, Findings, Stage, rule

CODE = "stale-binary"

_REBUILD = Rebuild("Rebuild all of it.", clean=True)


@rule(Stage.DIRECTORY, when_built=True)
def check(context: BuildContext) -> Findings:
    torch = context.torch
    for path in context.state.binaries:
        missing = torch.missing_symbols(path) if torch and path.is_file() else []
        evidence = f"undefined symbol: {missing[0]}" if missing else ""
        if torch and path.is_file() and not missing:
            evidence = compare_assertions(path, torch).evidence
        if evidence:
            message = f"{path.name} was built against another torch than {torch}."
            yield Finding(CODE, message, _REBUILD, evidence)
    if context.symptoms(CODE) and context.state.has_old_outputs and not context.clean:
        yield Finding(CODE, "Some objects were built against another torch.", _REBUILD)
