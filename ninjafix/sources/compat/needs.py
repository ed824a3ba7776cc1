"""Finds the compatibility headers that a source file needs, from its text and its errors."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Collection, Iterator, NamedTuple, Sequence

from ninjafix.model.findings import Symptom
from ninjafix.model.standard_names import C_HEADERS
from ninjafix.sources.compat import catalogue
from ninjafix.sources.compat.age import is_for_1_4
from ninjafix.sources.compat.catalogue import DISPATCH, LAZY_INIT, SHIMS, change_for
from ninjafix.sources.compat.cuda_headers import has_removed
from ninjafix.sources.compat.module_lookup import import_after_load
from ninjafix.sources.compat.own_lerp import lerp_shims
from ninjafix.sources.compat.source_scan import SourceScan, Use
from ninjafix.sources.compat.torch_headers import TorchHeaders, torch_headers
from ninjafix.sources.includes import Include, Unit
from ninjafix.sources.preprocessor import code_of, quote_line

REMOVED = "removed-api"
MISSING = "missing-include"
MISMATCH = "torch-api-mismatch"

_SHIM_OF = {name: key for key, shim in SHIMS.items() for name in shim.names}
_OF_TORCH = [name for name, key in _SHIM_OF.items() if SHIMS[key].library == "torch"]
_OLD_NAME = rf"(?:{'|'.join((*_OF_TORCH, *catalogue.TH_CHANGES))})\b"
_OLD_CUDA_NAME = rf"(?:{'|'.join(name for name in _SHIM_OF if name not in _OF_TORCH)})\b"
_CUDA_SHIMS = {*catalogue.CUDA_HEADERS, *(k for k, s in SHIMS.items() if s.library != "torch")}
_TAKES_MASK = r"(?:\.|at::)masked_(?:fill_|scatter_|select_out)\s*\("
_ON_TYPE = r'AT_DISPATCH_\w+\s*\([^;{"]*?(?:\.|->)\s*type\s*\(\s*\)\s*,'
_EXTERN_STATE = r"extern\s+THCState\s*\*\s*state\s*;"
_TAKES_STATE = r"=\s*(?:\w*::)?globalContext\(\)\s*\.\s*(?:lazyInitCUDA|getTHCState)\b"
_TORCH_HEADER = re.compile(r"(ATen|c10|torch|THC?)/")
_OTHER_TORCH = "Install the torch version that this package asks for, or port the code."


class Need(NamedTuple):
    code: str
    shim: str  # empty if no header can restore the old behaviour
    message: str
    evidence: str
    fix: str


def needs(
    unit: Unit, torch_include: str | None, symptoms: Sequence[Symptom], macros: Collection[str] = ()
) -> list[Need]:
    """Return all that this file needs, even if already applied. `macros` come from its command."""
    torch = torch_headers(torch_include)
    scan = SourceScan(unit)
    found = [_need_from_error(symptom, scan, torch) for symptom in symptoms]
    of_cuda = list(_cuda_needs_from_text(scan, macros))
    # One error can hide the next, so a file that has one also gets shims for code under #if.
    is_old = any(need and need.shim in _CUDA_SHIMS for need in found)
    found += [need for need, certain in of_cuda if certain or (is_old and need.shim)]
    if torch:
        predicted = list(_needs_from_text(scan, torch, macros))
        found = [need for need, certain in predicted if certain] + found
        # A missing header stops the compile and hides later errors, and each attempt takes
        # minutes. So a file that certainly uses THC also gets shims for code under #if.
        if any(need and need.shim.startswith("THC") for need in found):
            found += [need for need, _ in predicted if need.shim]
        # Code of that age has byte masks, which compile and then throw.
        if any(need and need.shim == catalogue.FACTORIES for need in found):
            found += _byte_masks(scan)
        elif any(found) and is_for_1_4(unit, macros):
            found += [need for need in _byte_masks(scan) if need.shim]  # it may have bool ones
    unique: dict[str, Need] = {}
    for need in filter(None, found):
        unique.setdefault(need.shim or need.fix, need)
    return list(unique.values())


def module_needs(unit: Unit, module: str, build_dir: Path) -> list[Need]:
    """Return what a file needs even if it compiles, for Python to find its module."""
    line = import_after_load(unit, module, build_dir)
    message = "Since pybind11 3, load() does not leave the module where an import finds it."
    fix = f"Add the compatibility header {catalogue.SYS_MODULES}."
    return [Need(REMOVED, catalogue.SYS_MODULES, message, line, fix)] if line else []


def cxx20_needs(unit: Unit) -> list[Need]:
    """Return what a file that was written for an older standard needs under C++20."""
    message = "C++20 declares lerp, which would conflict with the file's own or replace it."
    return [Need(REMOVED, shim, message, line, "") for shim, line in lerp_shims(unit)]


def _cuda_needs_from_text(scan: SourceScan, macros: Collection[str]) -> Iterator[tuple[Need, bool]]:
    for include in scan.includes:
        if include.header in catalogue.CUDA_HEADERS and not include.found:
            need = _for_cuda_header(include.header, quote_line(include.file, include.line), scan)
            if need and not _is_probed(include):
                yield need, not include.conditional
    for use in scan.uses(_OLD_CUDA_NAME):
        name = use.text
        key = _SHIM_OF[name]
        if has_removed(SHIMS[key].library, scan.unit) and not (
            name in macros or scan.defines(name)
        ):
            yield _restore(key, name, use.evidence, scan), use.certain


def _is_probed(include: Include) -> bool:
    """Whether the file may ask for the header only if it exists."""
    return include.conditional and "__has_include" in code_of(include.file)


def _for_cuda_header(header: str, evidence: str, scan: SourceScan) -> Need | None:
    if not has_removed(catalogue.CUDA_HEADERS[header][0], scan.unit):
        return None
    fix = f"Add a replacement for {header}."
    return Need(REMOVED, header, f"CUDA 13 has removed {header}.", evidence, fix)


def _byte_masks(scan: SourceScan) -> Iterator[Need]:
    use = next(scan.uses(_TAKES_MASK), None)
    if use and any(scan.uses(r"(?:at|torch)::k(?:Byte|UInt8)\b")):
        yield _restore(catalogue.BYTE_MASKS, "byte masks", use.evidence, scan)


def _needs_from_text(
    scan: SourceScan, torch: TorchHeaders, macros: Collection[str]
) -> Iterator[tuple[Need, bool]]:
    """Yield each need that the text shows, and whether that code is certain to be compiled."""
    for include in scan.includes:
        header = include.header
        if include.found or header in catalogue.CUDA_HEADERS:
            continue
        if not (header in catalogue.REPLACEMENT_HEADERS or header.startswith(("TH/", "THC/"))):
            continue
        if not _is_probed(include) and not torch.has_header(header):
            evidence = quote_line(include.file, include.line)
            yield _for_header(header, evidence, torch), not include.conditional
    for use in scan.uses(_OLD_NAME):
        name = use.text
        if name in macros or torch.has_name(name) or scan.defines(name):
            continue
        is_glogs = _SHIM_OF.get(name) == catalogue.GLOG
        if not (is_glogs and scan.library_defines(name, os.path.normpath(torch.include))):
            yield _for_name(name, use.evidence, scan), use.certain
    for shim, what, use in _old_idioms(scan, torch):
        yield _restore(shim, what, use.evidence, scan), use.certain


def _old_idioms(scan: SourceScan, torch: TorchHeaders) -> Iterator[tuple[str, str, Use]]:
    """Yield uses of names that torch still has, in ways that it no longer allows."""
    for use in scan.uses(_ON_TYPE):
        own = (use.text.split("(")[0].strip(), "type", "scalar_type")
        if not torch.dispatches_on_type and not any(map(scan.defines, own)):
            yield DISPATCH, "AT_DISPATCH on tensor.type()", use
    if not torch.has_type_first_factories:
        for use in scan.uses(catalogue.TYPE_FIRST):
            yield catalogue.FACTORIES, "factories that take the type first", use
    if torch.has_state:
        return
    for use in scan.uses(_TAKES_STATE):
        yield LAZY_INIT, "the THCState of at::globalContext()", use
    declared = list(scan.uses(_EXTERN_STATE))
    defined = list(scan.uses(r"THCState\s*\*\s*state\s*[=;]"))
    if declared and len(defined) == len(declared) and not scan.defines("THCState"):
        yield catalogue.GLOBAL_STATE, "the global THCState", declared[0]


def _need_from_error(symptom: Symptom, scan: SourceScan, torch: TorchHeaders | None) -> Need | None:
    """Return the need behind a compile error. The error is trusted over our scan of the text."""
    if symptom.code not in (REMOVED, MISSING, MISMATCH):
        return None
    facts = symptom.facts
    header = facts.get("header", "")
    qualified = facts.get("name", "")
    name = qualified.rpartition("::")[2]
    line = facts.get("line", "")
    evidence = (
        quote_line(facts.get("file", ""), int(line) if line.isdecimal() else 0) or symptom.line
    )
    if need := _cuda_need_from_error(qualified, header, evidence, scan):
        return need
    if torch and symptom.code == REMOVED and re.fullmatch(catalogue.FACTORY_NAMES, name):
        return _restore(catalogue.FACTORIES, "factories that take the type first", evidence, scan)
    if torch and name == "DeprecatedTypeProperties":
        return _restore(DISPATCH, "AT_DISPATCH on tensor.type()", evidence, scan)
    if torch and name in ("lazyInitCUDA", "getTHCState") and not torch.has_state:
        return _restore(LAZY_INIT, "the THCState of at::globalContext()", evidence, scan)
    if torch and re.fullmatch(_OLD_NAME, name) and not torch.has_name(name):
        return _for_name(name, evidence, scan)
    if torch and header and not name and symptom.code != MISSING:
        return _for_header(header, evidence, torch)
    if wanted := _declaring_header(qualified, symptom, torch):
        return _force_include(wanted, qualified, evidence, scan)
    what = qualified or header or "an API that this file uses"
    if symptom.code == MISSING:
        return _undeclared(what, evidence)
    fix = change_for(name, catalogue.OTHER_CHANGES) or _OTHER_TORCH
    return Need(symptom.code, "", f"This torch does not declare {what} here.", evidence, fix)


def _cuda_need_from_error(name: str, header: str, evidence: str, scan: SourceScan) -> Need | None:
    if header in catalogue.CUDA_HEADERS and not name:
        return _for_cuda_header(header, evidence, scan)
    if re.fullmatch(_OLD_CUDA_NAME, name):
        library = SHIMS[_SHIM_OF[name]].library
        if has_removed(library, scan.unit):
            return _restore(_SHIM_OF[name], name, evidence, scan)
        return _undeclared(name, evidence)
    if name == "cudaMemLocation" or name.startswith("cudaGraphEdgeData"):
        what = "the old parameters of this function"
        return _restore(catalogue.CUDA_SIGNATURES, what, evidence, scan)
    change = change_for(name, catalogue.CUDA_CHANGES)
    return Need(REMOVED, "", f"This CUDA has removed {name}.", evidence, change) if change else None


def _undeclared(what: str, evidence: str) -> Need:
    fix = f"Include the header that declares {what}."
    return Need(MISSING, "", f"{what} is not declared.", evidence, fix)


def _for_header(header: str, evidence: str, torch: TorchHeaders) -> Need:
    if torch.has_header(header):
        fix = f"Add -I{torch.include} to the command."
        return Need(MISMATCH, "", f"The compiler did not find {header}.", evidence, fix)
    message = f"This torch has no {header}."
    replacements = [
        other
        for other in catalogue.REPLACEMENT_HEADERS.get(header, ())
        if _TORCH_HEADER.match(other)
    ]
    if header in catalogue.REPLACEMENT_HEADERS and all(map(torch.has_header, replacements)):
        return Need(REMOVED, header, message, evidence, f"Add a replacement for {header}.")
    if header.startswith("TH"):
        fix = "Delete the #include, and port what it declared to ATen."
        return Need(REMOVED, "", message, evidence, fix)
    return Need(MISMATCH, "", message, evidence, _OTHER_TORCH)


def _for_name(name: str, evidence: str, scan: SourceScan) -> Need:
    if name in _SHIM_OF:
        return _restore(_SHIM_OF[name], name, evidence, scan)
    return Need(
        REMOVED,
        "",
        f"This torch has removed {name}.",
        evidence,
        change_for(name, catalogue.TH_CHANGES),
    )


def _restore(key: str, what: str, evidence: str, scan: SourceScan) -> Need:
    shim = SHIMS[key]
    message = f"{'This torch' if shim.library == 'torch' else 'CUDA 13'} has removed {what}."
    if clashes := [name for name in shim.names if name != what and scan.declares(name)]:
        message += f" A header for it would conflict with the file's own {clashes[0]}."
    elif shim.loads_torch and scan.configures_torch:
        message += f" A header for it would load {shim.library} before the file's own #defines."
    else:
        return Need(REMOVED, key, message, evidence, f"Add the compatibility header {key}.")
    return Need(REMOVED, "", message, evidence, shim.change)


def _declaring_header(qualified: str, symptom: Symptom, torch: TorchHeaders | None) -> str | None:
    name = qualified if qualified.startswith("thrust::") else qualified.rpartition("::")[2]
    header = catalogue.header_declaring(name)
    if _TORCH_HEADER.match(header):
        return header if torch and torch.has_header(header) else None
    if symptom.code != MISSING:  # at::array is not std::array
        return None
    hint = symptom.facts.get("header")
    return header or (hint if hint in catalogue.INCLUDES or hint in C_HEADERS.values() else None)


def _force_include(header: str, name: str, evidence: str, scan: SourceScan) -> Need:
    if scan.unit.source.endswith(".c"):
        header = C_HEADERS.get(header, header)
    message = f"The file uses {name or 'a name'} without including <{header}>."
    if "/" in header and scan.configures_torch:
        return Need(MISSING, "", message, evidence, f"Add #include <{header}> after the #defines.")
    return Need(MISSING, header, message, evidence, f"Force-include <{header}>.")
