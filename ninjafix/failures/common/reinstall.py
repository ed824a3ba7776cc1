"""The remedy for a package that must be built again or replaced. Several failures share it."""

from __future__ import annotations

from ninjafix.logs.facts import Facts
from ninjafix.logs.host import safe
from ninjafix.logs.owner import module_of
from ninjafix.model.host import Argv, Host
from ninjafix.model.remedies import (
    CondaInstall,
    InstallPackage,
    Manual,
    Remedy,
    ReplacePackage,
    Retry,
)
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.origin import (
    Origin,
    conda_name,
    origin_of,
    source_arguments,
    torch_index,
    why_origin_is_no_cure,
)
from ninjafix.packages.recipes import WHEELS, Recipe, recipe_for, recipe_named
from ninjafix.packages.replay import (
    config_settings,
    lost_arguments,
    lost_variables,
    shown_setting,
    variables_to_replay,
)
from ninjafix.packages.same_code import why_edited, why_rewritten

_IN_ITS_FOLDER = "Run this in the folder that has its setup.py."


def for_installed(
    package: Distribution, torch: Distribution | None, prefix: str, host: Host
) -> Remedy:
    """`prefix` is that of its environment."""
    owner = conda_name(package, prefix)
    if owner:
        packages = ["--force-reinstall", owner]
        conda_torch = torch and conda_name(torch, prefix)
        if torch and conda_torch:
            packages.append(f"{conda_torch}=={torch.version.partition('+')[0]}")
        text = "conda installed it. Let conda choose a build for this torch:"
        return CondaInstall(text, tuple(packages), prefix)
    source = source_arguments(package)
    folder = package.project
    here = ("-e", ".") if package.is_editable else (".",)
    if folder and not source:
        text = f"It was installed from {folder}, which no longer holds it. Get that source again."
        return build_again(package, f"{text} {_IN_ITS_FOLDER}", here)
    if origin_of(package) is Origin.UNKNOWN:
        return build_again(package, f"Where it came from is not recorded. {_IN_ITS_FOLDER}", here)
    obstacle = why_origin_is_no_cure(package)
    if obstacle:
        recipe = recipe_for(package.name)
        if recipe and recipe.pypi != WHEELS:
            text = f"{obstacle} To take its makers' latest code instead:"
            return build_again(package, text, (recipe.requirement,))
        text = f"{obstacle} Install a wheel for this torch, or get its source. {_IN_ITS_FOLDER}"
        return build_again(package, text, here)
    arguments = lost_arguments(package)
    variables = lost_variables(package)
    had = f"Its first build had {'; '.join([*arguments, *variables])}."
    if arguments:
        text = f"{had} Give that again, and any index that you named then, with this command:"
        return build_again(package, text, source or here)
    if variables:
        again = ("ninjafix", "fix", "--download", "--package", package.name)
        command = (*again, *host.options, *host.work.wheel_options)
        return Manual(f"{had} Set that again, and run:", command)
    edited = why_edited(package, folder) if folder and not package.is_editable else ""
    edited = edited or why_rewritten(package)
    if edited:
        text = f"{edited}, so a rebuild would be other code. To build it as it is now:"
        return build_again(package, text, source)
    return _replace(package.name, bool(source), host)


def build_again(package: Distribution, text: str, source: Argv, *modules: str) -> InstallPackage:
    """Build it with the options of its first build, and the variables that give these modules."""
    variables = {
        **recipe_named(package.name).variables_for(modules),
        **variables_to_replay(package),
    }
    settings = [f"--config-settings={shown_setting(each)}" for each in config_settings(package)]
    if settings and package.installer == "pip":
        variables["PIP_USE_PEP517"] = "1"  # before 24.0, it would drop them for a bare setup.py
    return InstallPackage(text, (*settings, *source), tuple(variables.items()), afresh=True)


def for_logged(host: Host, facts: Facts, cure: str, fix_sees_it: bool = True) -> Remedy:
    """`fix` knows where a package came from, so it is best wherever it can see the fault."""
    owner = facts["owner"]
    recipe = recipe_for(owner)
    if host.work.is_underway:
        return Manual(cure)
    if facts["checkout"]:
        source: Argv = ("-e", safe(facts["checkout"], ".", host.windows))
        return _from(Recipe(owner), source, cure, facts)
    if not owner:
        return _from(Recipe(""), (".",), cure, facts)
    has_source = not recipe or recipe.pypi != WHEELS
    if fix_sees_it or (host.system == "Jetson" and not has_source):
        return _replace(owner, has_source, host)
    if recipe and not has_source:
        index = torch_index(host.torch) if recipe.torch_index else ""
        source = ("--upgrade", recipe.name, *(["--index-url", index] if index else []))
        return _from(recipe, source, "Install a CUDA release that fits your torch.", facts, False)
    if not recipe:
        # Its import name may be a stranger's project on PyPI.
        text = f"{cure} For SOURCE, write the folder, URL or name that you installed {owner} from."
        return _from(Recipe(owner), ("--no-binary", ":all:", "SOURCE"), text, facts)
    source = (recipe.requirement,)
    if recipe.requirement == recipe.name:
        source = ("--no-binary", recipe.name, recipe.name)
    return _from(recipe, source, cure, facts)


def for_unknown(cure: str, host: Host) -> Remedy:
    """The binary already exists, so `run` would see no build."""
    if host.work.directory or host.work.is_underway:
        return Retry(cure)
    return ReplacePackage(cure)


def install_known(recipe: Recipe, cure: str, facts: Facts) -> InstallPackage:
    return _from(recipe, (recipe.requirement,), cure, facts, afresh=False)


def _replace(name: str, from_source: bool, host: Host) -> Remedy:
    recipe = recipe_for(name)
    if host.system == "Jetson" and recipe and recipe.pypi == WHEELS and recipe.origin:
        text = (
            "Its published wheels are not for a Jetson's torch. Build it from source: for TAG, "
            "write the release that belongs to your torch."
        )
        return InstallPackage(text, (f"{recipe.origin}@TAG",), afresh=True)
    text = "Rebuild it from source" if from_source else "Install a release that fits"
    return ReplacePackage(f"{text}. torch and other packages are not changed.", name)


def _from(
    recipe: Recipe, source: Argv, cure: str, facts: Facts, afresh: bool = True
) -> InstallPackage:
    where = _IN_ITS_FOLDER if source[-1] == "." else ""
    variables = recipe.variables_for([module_of(facts)])
    text = " ".join(filter(None, [cure, where, recipe.note]))
    return InstallPackage(text, source, tuple(variables.items()), afresh)
