"""Prepares the process that runs a project's setup.py, before any of that has run."""

import atexit
import os
import sys

from . import numpy_distutils
from .common import TARGET, UNISOLATED, after_import, ask, command_line
from .compiling import announce_builds, forbid_builds, lock_builds
from .gpus import pretend, pretend_some_gpu
from .inputs import Inputs
from .parallel import use_cores
from .record import record_in_wheels

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_WITH_GPU = "NINJAFIX_WITH_GPU"  # this is the try in which setup.py is told of a GPU
_PLUGINS = ("setuptools.", "distutils.", "egg_info.")  # groups of entry points
_DIST = ("distutils.dist", "setuptools._distutils.dist")
_BUILD = ("distutils.command.build", "setuptools._distutils.command.build")
_BUILD_EXT = ("distutils.command.build_ext", "setuptools._distutils.command.build_ext")


def prepare_build(script: str) -> None:
    project = os.path.dirname(script)
    was_isolated = project in os.environ.get(UNISOLATED, "").split("\n")
    pythons = [sys.executable, os.environ.pop(TARGET, ""), str(os.getppid())]
    answer = ask("prepare", script, *pythons, "isolated" if was_isolated else "", *command_line())
    if answer["refusal"]:
        print(answer["refusal"], file=sys.stderr, flush=True)
        os._exit(1)
    if answer["is_answered"]:
        os._exit(0)
    if answer["keeps_wheel"]:
        inputs = Inputs(project)
        atexit.register(_hand_over_wheel, inputs, dict(os.environ))
        for name in _DIST:
            after_import(name, inputs.watch)
    if answer["no_build"]:
        os.environ[_WITH_GPU] = "1"  # there is no build to fall back from
        for name in _DIST:
            after_import(name, lambda module: forbid_builds(module, project))
    variables = answer["variables"]
    if answer["assumes_gpu"] and _WITH_GPU not in os.environ:
        _try_with_gpu(project, answer["target"])
        answer["rebuild_before"] = __import__("time").time()
    elif answer["assumes_gpu"]:
        variables["FORCE_CUDA"] = os.environ.get("FORCE_CUDA", "1")
        after_import("torch", pretend_some_gpu)
    for name in _BUILD_EXT:
        after_import(name, lambda module: _rebuild_older_outputs(module, answer["rebuild_before"]))
        if answer["announces"]:
            after_import(name, lambda module: announce_builds(module, project))
        if answer["announces"] and os.name != "nt":
            after_import(name, lock_builds)
        if answer["jobs"] > 1:
            after_import(name, lambda module: use_cores(module, answer["jobs"]))
    record_in_wheels(project)
    for name in answer["unset"]:
        os.environ.pop(name, None)
    os.environ.update(variables)
    sys.path[:] = answer["first"] + sys.path + answer["last"]
    if any(os.path.isdir(os.path.join(path, "_distutils_hack")) for path in answer["first"]):
        __import__("_distutils_hack").add_shim()  # what the .pth file of a supplied setuptools does
    if answer["unasked"]:
        after_import("setuptools._importlib", lambda each: _hide_plugins(each, answer["unasked"]))
    if answer["gpus"]:
        after_import("torch", lambda torch: pretend(torch, answer["gpus"]))
    if answer["numpy_distutils"]:
        after_import("numpy", numpy_distutils.restore)
    if answer["output_folder"]:
        for name in _BUILD:
            after_import(name, lambda module: _build_into(module, answer["output_folder"]))
    if answer["arguments"]:
        _add_arguments(answer["arguments"])


def _hand_over_wheel(inputs: Inputs, env: "Any") -> None:
    ask("built", inputs.project, "known" if inputs.are_all_known() else "", env=env)


def _try_with_gpu(project: str, target: str) -> None:
    """Run this same command as if there were a GPU. Return only if that fails."""
    import subprocess

    env = dict(os.environ, **{_WITH_GPU: "1", TARGET: target})
    status = subprocess.call([sys.executable] + command_line()[1:], env=env, close_fds=False)
    if status <= 0:
        os._exit(128 - status if status else 0)
    ask("fallback", project)


def _rebuild_older_outputs(module: "Any", moment: float) -> None:
    """setuptools skips an extension that is newer than its sources, whatever it was built for."""
    is_outdated = module.newer_group

    def patched(sources: "Any", target: str, *args: "Any", **more: "Any") -> "Any":
        is_old = os.path.exists(target) and os.path.getmtime(target) < moment
        return is_old or is_outdated(sources, target, *args, **more)

    module.newer_group = patched


def _hide_plugins(module: "Any", unasked: "Any") -> None:
    """One that the project does not declare, such as setuptools-scm, would change what it packs."""
    cls = module.metadata.Distribution
    listed = cls.entry_points.fget

    def patched(self: "Any") -> "Any":
        found = listed(self)
        if str(getattr(self, "_path", "")) not in unasked:
            return found
        return type(found)(each for each in found if not each.group.startswith(_PLUGINS))

    cls.entry_points = property(patched)


def _build_into(module: "Any", folder: str) -> None:
    initialize = module.build.initialize_options

    def patched(self: "Any") -> None:
        initialize(self)
        self.build_platlib = folder

    module.build.initialize_options = patched


def _add_arguments(arguments: "Any") -> None:
    """Wait until setup.py starts, since a build backend replaces sys.argv just before."""

    def on_event(frame: "Any", event: str, value: "Any") -> None:
        is_script = event == "call" and frame.f_code.co_name == "<module>"
        if is_script and os.path.basename(frame.f_globals.get("__file__") or "") == "setup.py":
            sys.setprofile(None)
            sys.argv += [word for word in arguments if word not in sys.argv]

    sys.setprofile(on_event)
