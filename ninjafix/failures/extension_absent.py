"""A compiled module that is missing, damaged, for another Python, or hidden by a folder."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

import re
from itertools import chain
from pathlib import Path
from typing import Iterable, Iterator

from ninjafix.failures.common import (
    CHECK,
    ERROR,
    MASK,
    MODULE,
    PYTHON,
    WRAPPER,
    Facts,
    Failure,
    Finding,
    Findings,
    Hit,
    Host,
    Manual,
    Messages,
    Missing,
    PackageContext,
    Remedy,
    ReplacePackage,
    RunAgain,
    recipe_for,
    reinstall,
)
from ninjafix.logs.owner import module_of
from ninjafix.packages.distribution import canonical_name, module_path
from ninjafix.packages.imports import Import, imports_anywhere, is_missing
from ninjafix.packages.recipes import Recipe
from ninjafix.system.cache import cached_on_disk
from ninjafix.system.files import read_or_empty
from ninjafix.system.platform import WINDOWS

CODE = "extension-absent"

RUN_ELSEWHERE = Manual("Run your program from another folder, or rename that one.")

_MAGIC = b"MZ" if WINDOWS else b"\x7fELF\2\1"


_COMPILED_PART = (
    r"[Kk]ernels|(?:CUDA|cuda|Cuda|C\+\+|[Cc]ompiled|[Nn]ative)(?:[Ee]xtensions?|[Oo]ps?|[Kk]ernel)"
)
_NOT_LOADED = (
    *("could not be loaded", "not found", "not installed", "not available", "not compiled"),
    *("not built", "needed to be installed", "failed to load"),
)

_COMPILED_MODULE = (
    r"(?!torch\.|(?:is|has|use|with|to|on|n|num)_\w+$)"
    r"(?:(?:\w+\.)*(?:_C(?:_\w+|UDA)?|_ext|_?csrc|\w+_(?:C|cuda|CUDA|[cg]pu|ext|kernels?|cpp)"
    r"|_backend|\w+Backend\._C|\w+_cuda_\w+)|\w+\.(?:_ext|cuda)\.\w+)"
)

FAILURE = Failure(
    CODE,
    rank=410,
    summary="The package's compiled module is not there, so it was not built for this Python.",
    cure=ReplacePackage(
        "Build the package again. If the current folder is its source checkout, that hides the "
        "installed package: run your program from another folder.",
        "PACKAGE",
    ),
    examples=(
        "ImportError: cannot import name '_C' from 'ops'",
        "NameError: name '_C' is not defined",
    ),
    messages=[
        # Python blames a circular import for any submodule that a package lacks while it starts.
        Messages(
            "cannot import name <='><module>' from partially initialized module '<parent={known}><='>"
        ),
        Messages(
            # A package's private module. Python 2 prints its name without quotes.
            r"<=from\.{1,3}_\w{1,60}import.{1,200}?Error:>No module named '<module=(?:\w+\.)*_(?!_?version)\w{1,60}>'",
            # The package that needs it has swallowed the ImportError.
            "ImportError: <=.{1,60}?>requires <=(?:the)?'?><owner={known}><=(?![_-])>",
            "<=find_spec\\(.{1,300}?|\\.origin\\).{1,120}?>'NoneType' object has no attribute 'origin'",
            "<=(?:[a-z]_cuda|_C|_ext|_backend)\\.\\w{1,60}\\(.{0,300}?>AttributeError: 'NoneType' object has no attribute",
            "<=getattr\\((?:_C|_ext|_backend),.{0,100}?>AttributeError: 'NoneType' object has no attribute",
            "'NoneType' object has no attribute '<module=\\w{1,40}?>_<=(?:fwd|bwd)'>",
            "Could not find module '<module=_\\w{1,40}_(?:cpu|cuda)>' in",
            "Cannot import <module=_C|_ext>",
            # The apex on PyPI is an unrelated web toolkit.
            "<=-packages[/\\\\]><owner=apex><=[/\\\\].{1,400}?>from 'pyramid.session",
            "<=Error:>Please compile <module=\\w{1,60}?> CUDA op",
            "Could not find compatible <owner=tinycudann> extension for compute capability",
            r"<=glob\(.{1,80}?\.(?:so|pyd|dll)\*?'\).{0,160}?>StopIteration",
            r"<=glob\(.{1,80}?\.(?:so|pyd|dll)\*?'\).{0,160}?>IndexError: list index",
            r"<=Error:(?i:(?:couldnot|cannot|unableto)(?:find|locate))[^:]{1,200}?>-packages<=[/\\][^:]{1,200}?\.(?:so|pyd|dll)(?![a-z])>",
            general=True,
        ),
        Messages(
            "<=\\.so:>invalid ELF header",
            "<=\\.so:>file too short",
            "<=\\.so:>wrong ELF class",
            summary="The compiled module is damaged, or is for another system.",
        ),
        Messages(
            "<=cannotimportname'\\w{1,80}>' from '<owner>' (unknown location)",
            summary="Python took a plain folder named {owner} for the package.",
            cure=RunAgain(
                "If the package is installed, a folder of its name hides it: rename that, or start "
                "the program elsewhere. Otherwise install the package from that folder."
            ),
        ),
        Messages(
            "packages that were not found in your environment: <reported=\\w{1,60}><=[.,]>",
            summary="Importing {reported} failed, and the reason is hidden: it "
            "may be installed, and broken.",
        ),
        Messages(
            "'_OpNamespace' '<owner=(?!aten')\\w{1,40}>' object has no attribute",
            "Failed to load custom C++ ops",
            "CUDA extension not installed",
            unless=("success",),
            weak=True,
            general=True,
        ),
        # A package's own words for an ImportError that it has swallowed.
        Messages(
            *(
                f"<=(?:Error|Exception):?[^(:]{{0,80}}?><={_COMPILED_PART}><=(?:is|are|was|were)?>{phrase}"
                for phrase in _NOT_LOADED
            ),
            *(
                f"<=(?:Error|Exception):[^(:]{{0,80}}?>{phrase}<=[^(:,.]{{0,50}}?><={_COMPILED_PART}>"
                for phrase in (
                    "failed to load",
                    "failed to import",
                    "unable to load",
                    "could not import",
                )
            ),
            unless=("success",),
            weak=True,
            general=True,
            summary="A package could not import its compiled kernels, and hid the reason.",
            cure=Manual(
                "If you have not installed them, install what the message names. If you have, they "
                "are probably for another torch: this finds those, and gives the repair.",
                CHECK,
            ),
        ),
    ],
    missing=[
        Missing(MODULE, r"{known}|mmcv\.ops"),
        Missing(MODULE, _COMPILED_MODULE, general=True),
    ],
    of_package=True,
)


def in_log(hit: Hit) -> Hit:
    module = hit.facts.get("module", "")
    # After a failed build, an absent module is only its effect.
    after_build = any(
        name in hit.shown for name in ("importing-build", "build-failed", ERROR, WRAPPER)
    )
    is_for_setup = "in_setup" in hit.facts
    if hit.code == CODE and ("in_load" in hit.facts or (after_build and not is_for_setup)):
        hit = hit._replace(code=MASK)
    if hit.code not in (CODE, MASK) or "NameError" not in hit.signature.template:
        return hit
    # Only a compiled module's own package swallows its ImportError.
    calls = rf"{re.escape(module)}\.(?:fwd|bwd|forward|backward)"
    is_compiled = re.search(r"^_|_(cuda|ext|C)$", module) or re.search(
        calls, hit.facts.get("frame_code", "")
    )
    if hit.code == CODE and is_compiled:
        return hit._replace(facts={**hit.facts, "unbound": "yes"})
    return hit._replace(code=PYTHON)


def describe(host: Host, facts: Facts) -> str:
    module = module_of(facts)
    absent = _not_installed(facts)
    text = FAILURE.summary
    if absent:
        return f"{absent.name} is not installed for this Python."
    if facts["unbound"]:
        text = (
            "The compiled module did not import, and the package hid why: it was never built, or "
            "it is for another torch."
        )
    if module:
        text += f" Not found: {module}."
    if facts["checkout"]:
        return (
            f"{text} Python took {facts['owner']} from a source checkout, where it was never built."
        )
    return text


def remedy(host: Host, facts: Facts) -> Remedy:
    owner = facts["owner"]
    absent = _not_installed(facts)
    if facts["reported"]:
        text = "This shows the real error. If it is only absent, the project's README names it."
        return Manual(text, (host.installers.python, "-c", f"import torch, {facts['reported']}"))
    if absent:
        return reinstall.install_known(
            absent, "Install it, or start the Python that has it.", facts
        )
    text = "Build the package again, with its compiled part."
    if facts["checkout"]:
        text = (
            f"If you installed {owner}, the checkout hides it: run your program from another "
            "folder. Otherwise build it in place."
        )
    elif not owner:
        text = "Build the project that it is part of, in this environment."
    # `fix` sees only imports that are written out, and builds no optional part that was not there.
    recipe = recipe_for(owner)
    is_seen = bool(facts["static"]) and not (recipe and recipe.optional)
    return reinstall.for_logged(host, facts, text, is_seen)


def _not_installed(facts: Facts) -> Recipe | None:
    recipe = None if facts["checkout"] else recipe_for(facts["owner"])
    return (
        recipe
        if recipe and canonical_name(module_of(facts)) == canonical_name(recipe.name)
        else None
    )


def in_package(context: PackageContext) -> Findings:
    message = next(_unusable_binaries(context), "") or _missing_import(context)
    if message:
        yield Finding(CODE, message, context.remedy())
    for name, base in context.package.modules.items():
        checkout = (context.folder / name).absolute()
        own = [path.relative_to(base) for path in context.loadable if base in path.parents]
        is_other = own and (checkout / "__init__.py").is_file() and not checkout.samefile(base)
        if is_other and not any((checkout / path).exists() for path in own):
            message = (
                f"The folder {checkout} hides the installed {name}, and has no compiled module."
            )
            yield Finding(CODE, message, RUN_ELSEWHERE)


def _unusable_binaries(context: PackageContext) -> Iterator[str]:
    stems = {module_path(path) for path in context.loadable}
    for path in context.extensions:
        name = context.name_of(path)
        start = read_or_empty(path, len(_MAGIC))
        if module_path(path) in stems or context.variants(path):
            continue  # it is fine, or another build of it is
        is_needed = not any(
            map(context.is_native, filter(context.is_for_this_python, context.extensions))
        )
        is_needed = is_needed or context.is_imported(path)
        if not context.is_for_this_python(path):
            if is_needed:
                yield f"{name} is for another Python; this is {context.machine.python.version}."
        elif not path.exists():
            yield f"{name} was installed with {context.package.name}, and has been deleted."
        elif not context.headers[path] and _MAGIC.startswith(start):
            yield f"{name} is truncated or damaged."
        elif is_needed and not context.is_native(path):
            yield f"{name} is not a library for this system and processor."


def _missing_import(context: PackageContext) -> str:
    """A large package takes seconds to read, so it is remembered that one lacks nothing."""
    package = context.package
    if not package.is_large:
        return _read_imports(context)
    files = [package.info / "RECORD", *package.binaries, *map(Path, context.machine.python.paths)]
    return cached_on_disk("imports", files, lambda: _read_imports(context), lambda text: not text)


def _read_imports(context: PackageContext) -> str:
    package = context.package
    python = context.machine.python
    imports: Iterable[Import] = context.imports
    if not context.extensions:
        imports = chain(imports, imports_anywhere(package.modules, package.files))
    provided = {name for each in context.neighbours if each.is_editable for name in each.modules}
    for each in imports:
        if each.module not in provided and is_missing(each, python.paths, python.suffixes):
            return f"{context.name_of(each.file)} imports {each.module}, which was not built."
    return ""
