"""A binary, or objects, that were built against another torch."""

from __future__ import annotations

import os
import re
from itertools import islice
from pathlib import Path

from ninjafix.failures.common import (
    LIBRARY,
    SYMBOL,
    BuildContext,
    Facts,
    Failure,
    Finding,
    Findings,
    Host,
    Manual,
    Messages,
    Missing,
    PackageContext,
    PipInstall,
    Rebuild,
    Remedy,
    Retry,
    recipe_for,
    reinstall,
)
from ninjafix.machine.binaries import defined_symbols, dynamic_strings
from ninjafix.machine.torch import Torch
from ninjafix.machine.torch_abi import compare_assertions, uses_cxx_abi
from ninjafix.model.versions import format_version, parse_version
from ninjafix.packages.origin import built_for_torch, noted_torch, source_arguments
from ninjafix.system.cache import memoize
from ninjafix.system.files import is_within, read_text
from ninjafix.system.text import plural

CODE = "stale-binary"


_REBUILD = Rebuild("Rebuild all of it.", clean=True)


_CHECKING_FILES = ("extension.py", "_extension.py", "_extension/utils.py")
_ONE_INSTALL = 3600  # seconds, within which packages come in any order
_COMPARES_MINOR = re.compile(r"ta_version != t_version|t_minor != tv_minor")


_FOR_NUMPY_1 = "A binary was built against NumPy 1, and NumPy 2 is installed."
_GET_NUMPY_1 = PipInstall("Go back to NumPy 1.", ("numpy<2",))
_NO_PROCEDURE = (
    "Thespecifiedprocedure|找不到指定的程序|DieangegebeneProzedur|Laprocéduresp|Nose.{0,30}?proce[sd]"
    "|Impossibiletrovarelaprocedura|Nãofoi.{0,30}?procedimento|Ненайденауказаннаяпроцедура"
    "|指定されたプロシージャ|지정된프로시저|Nie.{0,30}?procedury|Belirtilenyordam|Kanopgegevenprocedure"
)

FAILURE = Failure(
    CODE,
    rank=390,
    summary="The extension was built against another torch or Python than the one that loads it.",
    cure=Retry("Rebuild it from source in this environment.", download=True),
    wrong="Do not force -D_GLIBCXX_USE_CXX11_ABI: torch already passes the right value.",
    examples=("ImportError: ops.so: undefined symbol: _ZN3c106detail14torchCheckFailEPKcS2_jS2_",),
    details=["It needs {name}.", "It needs {library}."],
    messages=[
        Messages(
            "module compiled against API version <=0x[0-9a-f]{1,3}> but this version of numpy is",
            summary="A binary was built against a newer NumPy than the one installed.",
            cure=PipInstall(
                "Upgrade NumPy. With NumPy 2, leave out the limit.", ("--upgrade", "numpy<2")
            ),
        ),
        Messages(
            "<owner=xFormers> can't load C++/CUDA extensions",
            "OSError: Could not load this library",
            unless=("success",),
            weak=True,
        ),
        Messages(
            "A module that was compiled using NumPy 1.x cannot be run in",
            unless=("success",),
            weak=True,
            summary=_FOR_NUMPY_1,
            cure=_GET_NUMPY_1,
        ),
        Messages(
            "numpy.dtype size changed, may indicate binary incompatibility",
            summary=_FOR_NUMPY_1,
            cure=_GET_NUMPY_1,
        ),
        Messages(
            "ImportError: <clash=arg>(): could not convert default argument",
            "ImportError: <clash=generic_type>:",
            summary="Two compiled modules disagree on a C++ type: they are from "
            "different builds, or one is installed twice.",
        ),
        Messages(
            "<=Error:><lacked=\\w{1,80}?> miss<=(?:ing)?> in module",
            summary="The compiled module lacks {lacked}: it is from another "
            "release than its Python code.",
        ),
        Messages(
            "operator <owner=(?!aten:)\\w{1,40}>::<=\\w{1,80}> does not exist",
            "No such operator <owner=torchvision|torchaudio|xformers>::",
            "'_OpNamespace' '<owner=torchvision|torchaudio>' object has no attribute",
            "module '<owner=torchvision>' has no attribute 'extension'",
            "Couldn't load custom C++ ops. This can happen if your PyTorch and <owner=torchvision>",
            "Detected that PyTorch and <owner=\\w{1,40}?> were compiled with different CUDA",
            "Expected PyTorch version <=[\\d.]{3,6}> but found version",
            "The procedure entry point <=.{1,400}?> could not be located",
            f"DLL load failed<=.{{0,80}}?>: <={_NO_PROCEDURE}>",
            "WinError 127",
            "Symbol not found: _<name=_ZNK?(?:3c10|2at|5torch)\\w{1,900}>",
            "Python version mismatch: module was compiled for Python",
        ),
    ],
    missing=[
        Missing(SYMBOL, r"_Z[A-Z]{0,4}(?:3c10|2at|5torch|6caffe2|8pybind11).*"),
        Missing(
            SYMBOL,
            r"(?:_Z\d+)?(?:THP|THC|TH[A-Z][a-z]+(?:Tensor|Storage)_|_?Py[A-Z_]|(?:__)?cuda[A-Z]).*",
        ),
        Missing(LIBRARY, r"lib(?:torch_cuda_(?:cu|cpp)|(?:torch|c10)_hip|caffe2\w*)\.so"),
    ],
    of_package=True,
    is_wrong_result=True,
    when_built=True,
    of_machine=True,
)


def describe(host: Host, facts: Facts) -> str:
    text = "The binary needs a symbol that neither it nor its libraries define."
    return text if _was_just_built(host, facts) else ""


def remedy(host: Host, facts: Facts) -> Remedy:
    if facts["clash"]:
        text = (
            "Uninstall every copy of the package, such as its CPU and CUDA builds, and of its "
            "compiled dependencies. Then install one."
        )
        return reinstall.for_logged(host, facts, text, fix_sees_it=False)
    if facts["lacked"]:
        return reinstall.for_logged(host, facts, "Build it again.", fix_sees_it=False)
    if _was_just_built(host, facts):
        return Manual(
            "If a clean build does not help, a source file or library is missing from the link."
        )
    text = "Rebuild it against this torch, or install a release that was built for this torch."
    if facts["owner"] or (facts["packaged"] and not facts["jit"]):
        return reinstall.for_logged(host, facts, text)
    return FAILURE.with_warning(reinstall.for_unknown(text, host))


def _was_just_built(host: Host, facts: Facts) -> bool:
    return host.work.is_underway and bool(facts["name"]) and not facts["owner"]


def in_build(context: BuildContext) -> Findings:
    torch = context.torch
    for path in context.state.binaries:
        if not (torch and path.is_file()):
            continue
        missing = torch.missing_symbols(path)
        evidence = (
            f"undefined symbol: {missing[0]}"
            if missing
            else compare_assertions(path, torch).evidence
        )
        if evidence:
            message = f"{path.name} was built against another torch than {torch}."
            yield Finding(CODE, message, _REBUILD, evidence)
    if context.symptoms(CODE) and context.state.has_old_outputs and not context.clean:
        yield Finding(CODE, "Some objects were built against another torch.", _REBUILD)


def in_package(context: PackageContext) -> Findings:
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
        message = (
            f"{_built_for(context, torch)} {context.name_of(path)} may load with {torch}, "
            "but would misread its tensors."
        )
        yield Finding(CODE, message, context.remedy(), line)


def _rejects_cuda(context: PackageContext, torch: Torch) -> Findings:
    package = context.package
    recipe = recipe_for(package.name)
    if not (torch.cuda and recipe and recipe.checks_cuda):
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
        message = (
            f"{package} was built for CUDA {format_version(built)}, "
            f"so it rejects {torch.description}."
        )
        yield Finding(CODE, message, context.remedy())


def _has_no_library_for_cuda(context: PackageContext, torch: Torch) -> Findings:
    """bitsandbytes takes one of another minor version only from release 0.50 on."""
    package = context.package
    offered = context.cuda_versions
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
        message = (
            f"{context.name_of(path)} was built before {torch} was installed. If that was "
            "for another minor version, it may misread tensors."
        )
        source = source_arguments(package)
        text = "To be sure, build it again."
        cure = reinstall.build_again(package, text, source) if source else Manual(text)
        yield Finding(CODE, message, cure, advisory=True)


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
