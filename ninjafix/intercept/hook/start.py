"""Decides where the hook acts: in installers, and in the process that runs a project's setup.py."""

import os
import sys

from .common import FOLDER, HELPER, HOOK_DIR, after_import, command_line
from .old_names import supply_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# For a module, the part of the hook and its function that patch it.
_PATCHES = {
    "pip._internal.commands.install": "in_pip.watch_install",
    "pip._internal.commands.uninstall": "in_pip.forbid_uninstall",
    "pip._internal.distributions.sdist": "in_pip.watch_builds",
    "pip._internal.distributions.source": "in_pip.watch_builds",
    "pip._internal.resolution.resolvelib.provider": "in_pip.leave_out_dependencies",
    "pip._internal.wheel_builder": "in_pip.cache_only_builds",
    "poetry.utils.env.env_manager": "in_poetry.find_target",
    "poetry.utils.isolated_build": "in_poetry.share_torch",
    "poetry.installation.executor": "in_poetry.install_wheels_first",
    "pdm.builders.base": "in_pdm.watch_builds",
    "pdm.installers.synchronizers": "in_pdm.watch_install",
    "build.env": "in_build.share_torch",
    "torch": "gpus.in_program",
}
_SETUP_COMMANDS = {"install", "develop", "build", "build_ext", "bdist_wheel", "bdist_egg"}


def main() -> None:
    is_wanted = "NINJAFIX_INSIDE" not in os.environ and os.path.exists(HELPER)
    if is_wanted:
        supply_names()
    # A nested session has added a copy of the hook too.
    sys.path[:] = [p for p in sys.path if os.path.basename(p) != os.path.basename(HOOK_DIR)]
    try:
        if is_wanted:
            _start()
    finally:
        _run_next_sitecustomize()


def _start() -> None:
    # A launcher such as `uv run` puts its environment, with its own ninja, ahead of ours.
    folders = os.get_exec_path()
    ours = [folder for folder in folders if folder.startswith(FOLDER)]
    os.environ["PATH"] = os.pathsep.join(ours + [each for each in folders if each not in ours])
    for name, patch in _PATCHES.items():
        after_import(name, _lazily(*patch.split(".")))
    script = _setup_script()
    if script:
        from .in_setup import prepare_build

        prepare_build(script)


def _lazily(part: str, function: str) -> "Any":
    """Most processes need none of the parts, so each is imported when it is first called."""

    def patch(module: "Any") -> None:
        imported = __import__(__package__ + "." + part, fromlist=[function])
        getattr(imported, function)(module)

    return patch


def _setup_script() -> str:
    """Return the setup.py that this process runs, by itself or as a build backend, or else ""."""
    words = iter(command_line()[1:])
    program = ""
    for word in words:
        if word in ("-W", "-X"):
            next(words, "")
        elif not word.startswith("-"):
            program = word
            break
    is_pips = program.endswith("_in_process.py") or (
        "setuptools" in program and "setup.py" in program
    )
    is_uvs = "sys.path" in program and (" as backend\n" in program or "import backend\n" in program)
    if is_pips or is_uvs:
        return os.path.join(os.path.realpath(os.curdir), "setup.py")
    has_command = _SETUP_COMMANDS.intersection(words)
    if os.path.basename(program) == "setup.py" or (has_command and _calls_setup(program)):
        return os.path.realpath(program)
    return ""


def _calls_setup(program: str) -> bool:
    if not (program.endswith(".py") and os.path.isfile(program)):
        return False
    with open(program, "rb") as file:
        text = file.read()
    return b"setup(" in text and (b"setuptools" in text or b"distutils" in text)


def _run_next_sitecustomize() -> None:
    """The user or their Linux distribution may have one too, which this file hides."""
    from importlib.machinery import PathFinder

    spec: Any = PathFinder.find_spec("sitecustomize")
    if spec:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])
