"""Finds a compiled module that is missing, damaged, for another Python, or hidden by a checkout."""

from __future__ import annotations

from itertools import chain
from pathlib import Path
from typing import Iterable, Iterator

from ninjafix.model.findings import Finding
from ninjafix.model.remedies import Manual
from ninjafix.packages.imports import Import, imports_anywhere, is_missing
from ninjafix.rules.package_context import PackageContext
from ninjafix.rules.rule import Findings
from ninjafix.system.files import read_or_empty
from ninjafix.system.platform import WINDOWS

CODE = "extension-absent"
RUN_ELSEWHERE = Manual("Run your program from another folder, or rename that one.")

_MAGIC = b"MZ" if WINDOWS else b"\x7fELF\2\1"


def check(context: PackageContext) -> Findings:
    message = next(_unusable_binaries(context), "") or _missing_import(context)
    if message:
        yield Finding(CODE, message, context.remedy())
    for name, base in context.package.modules.items():
        checkout = Path(name).absolute()
        own = [path.relative_to(base) for path in context.loadable if base in path.parents]
        is_other = own and (checkout / "__init__.py").is_file() and not checkout.samefile(base)
        if is_other and not any((checkout / path).exists() for path in own):
            message = (
                f"The folder {checkout} hides the installed {name}, and has no compiled module."
            )
            yield Finding(CODE, message, RUN_ELSEWHERE)


def _unusable_binaries(context: PackageContext) -> Iterator[str]:
    stems = {path.with_name(path.name.partition(".")[0]) for path in context.loadable}
    for path in context.extensions:
        name, start = context.name_of(path), read_or_empty(path, len(_MAGIC))
        if path.with_name(path.name.partition(".")[0]) in stems or context.variants(path):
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
    package, python = context.package, context.machine.python
    imports: Iterable[Import] = context.imports
    if not context.extensions:
        imports = chain(imports, imports_anywhere(package.modules, package.files))
    provided = {name for each in context.neighbours if each.is_editable for name in each.modules}
    for each in imports:
        if each.module not in provided and is_missing(each, python.paths, python.suffixes):
            return f"{context.name_of(each.file)} imports {each.module}, which was not built."
    return ""
