"""The proof, for a wheel or an installed package in which the rules have found nothing."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping, Sequence

from ninjafix.failures.common.package_context import PackageContext
from ninjafix.machine.binaries import defined_symbols
from ninjafix.model.build_requirements import BUILD_REQUIREMENTS
from ninjafix.packages.distribution import canonical_name
from ninjafix.repair.prove_gpu_code import prove_gpu_code
from ninjafix.repair.prove_import import Task, importer, prove_import
from ninjafix.repair.verification import Verification
from ninjafix.sources import name_uses

_NOT_THE_PACKAGE = ("test", "tests", "docs", "examples", "benchmarks", "scripts", "tools")


def verify_package(
    context: PackageContext, paths: Sequence[str], variables: Mapping[str, str]
) -> Verification:
    """Import it by its own name after torch. `paths` come before the real environment's."""
    proved = Verification()
    binaries = [path for path in context.loadable if _is_sure_to_load(context, path)]
    modules = {path: _module_name(context, path) for path in binaries}
    names = list(dict.fromkeys([*_own_names(context), *filter(None, modules.values())]))
    old_names = str(name_uses.FOLDER)
    if context.machine.policy.no_compat:  # nor may it have those that were saved for it
        old_names = ""
        variables = {**variables, "NINJAFIX_NO_NAMES": "1"}
    result = _run(context, Task(modules=names, paths=paths, old_names=old_names), variables)
    proved.old_names = result.old_names
    if result.unverified:
        proved.unverified.append(f"importing it ({result.unverified[0]})")
        proved.absent_module = result.absent_module
    elif result.load_error:
        proved.load_error = result.load_error
        proved.traceback = result.traceback
        return proved
    # Its import may load these later, or swallow their errors.
    unproved = [str(path) for path in binaries if result.unverified or not modules[path]]
    has_loaded = False
    if unproved:
        loaded = _run(context, Task(libraries=_providers_first(context, unproved)), variables)
        if loaded.load_error and not _may_need_its_package(context, loaded.load_error):
            return loaded
        has_loaded = not (loaded.load_error or loaded.unverified)
    gpu_code = context.loadable or context.package.binaries
    if not context.cuda_versions:
        prove_gpu_code(gpu_code, context.gpus, context.machine, context.remedy(), proved)
    if context.has_gpu_code and not context.targets:
        proved.unverified.append("GPU code (its CUDA sources gave no kernels)")
    if names and not result.unverified:
        proved.verified.append(f"imports with {context.torch}")
    elif has_loaded and not names:
        proved.verified.append(f"loads after {context.torch}")
    return proved


def _run(context: PackageContext, task: Task, variables: Mapping[str, str]) -> Verification:
    package = context.package
    # An import of one of its own files, by a name that no longer finds it, is its own fault.
    files = [*map(Path, package.files), *(package.project.glob("*.py") if package.project else ())]
    own = {name.partition(".")[0] for name in package.modules}
    beside = {*package.modules.values(), package.project}
    own |= {path.stem for path in files if path.suffix == ".py" and path.parent in beside}
    own -= {name.replace("-", "_") for name in package.required_names} | set(BUILD_REQUIREMENTS)
    with importer(context.machine.python.executable, context.torch, None, variables) as ask:
        return prove_import(ask, task, context.machine, own)


def _is_sure_to_load(context: PackageContext, path: Path) -> bool:
    """The others are variants of which one is picked, or extras that need a missing library."""
    # Loading both halves would register their operators twice, which ends the process.
    if "cpu" in path.name and path.with_name(path.name.replace("cpu", "cuda")) in context.loadable:
        return False
    return len(context.variants(path)) == 1 and None not in context.libraries(path).values()


def _own_names(context: PackageContext) -> list[str]:
    """Return its top-level Python modules, without those that it carries along by accident."""
    package = context.package
    compiled = set(map(package.module_name, package.binaries))
    modules = {name: base for name, base in package.modules.items() if name not in compiled}
    names = [
        name
        for name, base in modules.items()
        if canonical_name(name) == package.key or any(base in p.parents for p in context.loadable)
    ]
    return names or [name for name in modules if name not in _NOT_THE_PACKAGE]


def _module_name(context: PackageContext, path: Path) -> str:
    """Return "" for a library that is no Python module."""
    name = context.package.module_name(path)
    return name if f"PyInit_{name.rpartition('.')[2]}" in defined_symbols(path) else ""


def _providers_first(context: PackageContext, paths: list[str]) -> list[str]:
    """A package loads those of its own libraries first that others need and have no rpath to."""
    own = set(map(str, context.package.binaries))
    needed = (file for path in paths for file in context.libraries(Path(path)).values())
    return list(dict.fromkeys([*(file for file in needed if file and file in own), *paths]))


def _may_need_its_package(context: PackageContext, error: str) -> bool:
    """Whether it lacks only what the package loads first. The rules look for missing files."""
    symbol = error.partition("undefined symbol: ")[2].partition(",")[0]
    if symbol:
        return any(symbol in defined_symbols(path) for path in context.package.binaries)
    return "cannot open shared object" in error or "Could not find module" in error
