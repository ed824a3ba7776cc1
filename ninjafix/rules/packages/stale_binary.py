"""Finds a package that was built against another torch."""

from __future__ import annotations

import re
from pathlib import Path

from ninjafix.machine.binaries import defined_symbols, dynamic_strings
from ninjafix.machine.torch import Torch
from ninjafix.model.findings import Finding
from ninjafix.packages.distribution import canonical_name
from ninjafix.packages.origin import built_for_torch
from ninjafix.rules.package_context import PackageContext
from ninjafix.rules.rule import Findings
from ninjafix.system.cache import memoize
from ninjafix.system.files import is_within
from ninjafix.system.text import plural

CODE = "stale-binary"

# These compare their CUDA major version with torch's when they are imported, and raise.
_CHECK_CUDA = re.compile(r"torch-?(vision|audio|scatter|sparse|cluster|spline-conv)|pyg-lib")


def check(context: PackageContext) -> Findings:
    torch, package = context.torch, context.package
    if torch is None:
        return
    stale = context.affected(lambda path: _missing_symbols(context, torch, path))
    if stale:
        path, symbols = max(stale.items(), key=lambda item: len(item[1]))
        built_for = built_for_torch(package, context.machine.python)
        is_other = built_for and not f"{torch.release}.".replace("+", ".").startswith(
            f"{built_for}."
        )
        message = (
            f"{package} was built for {f'torch {built_for}' if is_other else 'another torch'}. "
            f"{context.name_of(path)} needs {plural(len(symbols), 'symbol')} "
            f"that {torch} does not have."
        )
        yield Finding(CODE, message, context.remedy(), f"undefined symbol: {symbols[0]}")
    elif torch.cuda and _CHECK_CUDA.fullmatch(canonical_name(package.name)):
        needed = " ".join(name for path in context.loadable for name in context.libraries(path))
        runtime = re.search(r"(?:libcudart\S*\.so\.|cudart64_)(\d\d?)", needed)
        if runtime and int(runtime[1]) != torch.cuda[0]:
            message = (
                f"{package} was built for CUDA {runtime[1]}, so it rejects {torch.description}."
            )
            yield Finding(CODE, message, context.remedy())


def _missing_symbols(context: PackageContext, torch: Torch, path: Path) -> list[str]:
    libraries = context.libraries(path)
    missing = torch.missing_symbols(path)
    if not missing or any(file is None and "c10" in name for name, file in libraries.items()):
        return []  # a whole library of torch's is missing, which another rule reports
    # A package can define names in torch's namespaces, in one of its own libraries.
    others = [
        *context.loadable,
        *(f for f in libraries.values() if f and not is_within(f, torch.directory)),
    ]
    return [s for s in missing if not any(s in _torch_names(str(other)) for other in others)]


@memoize
def _torch_names(path: str) -> frozenset[str]:
    mentions_torch = re.search(rb"3c10|2at|5torch|torch_|\0TH", dynamic_strings(path))
    return frozenset(defined_symbols(path) if mentions_torch else ())
