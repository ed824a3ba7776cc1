"""Finds a package that was built against another torch."""

from __future__ import annotations

import os
import re
from itertools import islice
from pathlib import Path

from ninjafix.machine.binaries import defined_symbols, dynamic_strings
from ninjafix.machine.torch import Torch
from ninjafix.machine.torch_abi import compare_assertions, uses_cxx_abi
from ninjafix.model.findings import Finding
from ninjafix.model.remedies import Manual
from ninjafix.model.versions import format_version, parse_version
from ninjafix.packages.origin import built_for_torch, noted_torch, source_arguments
from ninjafix.rules.package_context import PackageContext
from ninjafix.rules.rule import Findings
from ninjafix.system.cache import memoize
from ninjafix.system.files import is_within, read_text
from ninjafix.system.text import plural
from ninjafix.toolchain.install import installers_for

CODE = "stale-binary"

# These compare their CUDA version with torch's when they are imported, and raise.
_CHECK_CUDA = re.compile(r"torch-?(vision|audio|scatter|sparse|cluster|spline-conv)|pyg-lib")
_CHECKING_FILES = ("extension.py", "_extension.py", "_extension/utils.py")
_ONE_INSTALL = 3600  # seconds, within which packages come in any order
_COMPARES_MINOR = re.compile(r"ta_version != t_version|t_minor != tv_minor")


def check(context: PackageContext) -> Findings:
    torch = context.torch
    if torch:
        tests = (
            _lacks_symbols,
            _is_for_other_minor,
            _rejects_cuda,
            _has_no_library_for_cuda,
            _predates_torch,
        )
        found = (finding for test in tests for finding in test(context, torch))
        yield from islice(found, 1)


def _lacks_symbols(context: PackageContext, torch: Torch) -> Findings:
    stale = context.affected(lambda path: _missing_symbols(context, torch, path))
    if stale:
        path, symbols = max(stale.items(), key=lambda item: len(item[1]))
        message = (
            f"{_built_for(context, torch)} "
            f"{context.name_of(path)} needs {plural(len(symbols), 'symbol')} "
            f"that {torch} does not have."
        )
        yield Finding(CODE, message, context.remedy(), f"undefined symbol: {symbols[0]}")


def _built_for(context: PackageContext, torch: Torch) -> str:
    named = built_for_torch(context.package, context.machine.python)
    version = parse_version(named)
    if version and version != torch.version[: len(version)]:
        return f"{context.package} was built for torch {named}."
    return f"{context.package} was built for another torch."


def _is_for_other_minor(context: PackageContext, torch: Torch) -> Findings:
    package = context.package
    named = parse_version(built_for_torch(package, context.machine.python))[:2]
    # A source may pin the torch that its authors had, whichever it is built with.
    is_certain = bool(noted_torch(package) or package.is_published)
    if len(named) < 2 or package.is_editable:
        named = ()
    if named == torch.version[:2] and is_certain and not torch.is_nightly:
        return

    def evidence(path: Path) -> str:
        assertions = compare_assertions(path, torch)
        is_named = named not in ((), torch.version[:2]) and (is_certain or not assertions.matching)
        if is_named and uses_cxx_abi(path):
            return assertions.evidence or f"Its metadata names torch {format_version(named)}."
        return assertions.evidence

    for path, line in islice(context.affected(evidence).items(), 1):
        message = f"{_built_for(context, torch)} {context.name_of(path)} may load with {torch}, "
        message += "but would misread its tensors."
        yield Finding(CODE, message, context.remedy(), line)


def _rejects_cuda(context: PackageContext, torch: Torch) -> Findings:
    package = context.package
    if not (torch.cuda and _CHECK_CUDA.fullmatch(package.key)):
        return
    needed = " ".join(name for path in context.loadable for name in context.libraries(path))
    runtime = re.search(r"(?:libcudart\S*\.so\.|cudart64_)(\d\d?)", needed)
    if not runtime:
        return
    built: tuple[int, ...] = (int(runtime[1]),)
    for base in package.modules.values():
        label = re.search(r"\+cu(\d\d)(\d)\b", read_text(base / "version.py") + package.version)
        if label and any(_COMPARES_MINOR.search(read_text(base / n)) for n in _CHECKING_FILES):
            built = (built[0], int(label[2]))
    if built != torch.cuda[: len(built)]:
        message = f"{package} was built for CUDA {format_version(built)}, "
        yield Finding(CODE, f"{message}so it rejects {torch.description}.", context.remedy())


def _has_no_library_for_cuda(context: PackageContext, torch: Torch) -> Findings:
    """bitsandbytes takes one of another minor version only from release 0.50 on."""
    package, offered = context.package, context.cuda_versions
    is_bitsandbytes = package.key == "bitsandbytes"
    if not (offered and torch.cuda) or (is_bitsandbytes and "BNB_CUDA_VERSION" in os.environ):
        return
    digits = 2 if is_bitsandbytes and parse_version(package.version) < (0, 50) else 1
    if torch.cuda[:digits] not in [version[:digits] for version in offered]:
        versions = ", ".join(map(format_version, offered))
        message = f"{package} has libraries for CUDA {versions}, and none for {torch.description}."
        yield Finding(CODE, message, context.remedy())


def _predates_torch(context: PackageContext, torch: Torch) -> Findings:
    """Only a suspicion: the torch before may have had the same minor version."""
    package = context.package
    infos = [each.info for each in context.neighbours if each.key == "torch"]
    if not infos or package.is_published or noted_torch(package) or package.installer == "conda":
        return
    replaced_at = os.stat(infos[0]).st_mtime - _ONE_INSTALL
    older = (path for path in context.loadable if path.stat().st_mtime < replaced_at)
    for path in islice(filter(uses_cxx_abi, older), 1):
        message = f"{context.name_of(path)} was built before {torch} was installed. If that was "
        message += "for another minor version, it may misread tensors."
        install = installers_for(context.machine.python.executable).pip_install
        afresh = ("--force-reinstall", "--no-deps", "--no-cache-dir", *source_arguments(package))
        command = ("ninjafix", "run", "--", *install, *afresh) if source_arguments(package) else ()
        yield Finding(CODE, message, Manual("To be sure, build it again.", command), advisory=True)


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
