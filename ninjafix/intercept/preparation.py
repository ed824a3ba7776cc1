"""Works out how the hook must prepare the process that runs a project's setup.py."""

from __future__ import annotations

import os
import pickle
import re
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Sequence

from ninjafix.intercept.backend_call import WHEEL, BackendCall, backend_call
from ninjafix.intercept.events import send_event
from ninjafix.intercept.install_kind import PACKAGE
from ninjafix.intercept.installs import note_install
from ninjafix.intercept.nested import enter_session
from ninjafix.intercept.ready_wheel import ReadyWheel
from ninjafix.intercept.reporting import ProjectFacts, send_message, send_project
from ninjafix.intercept.settings import WrapperSettings
from ninjafix.intercept.supply import supplied_in, supply_for
from ninjafix.intercept.target_variables import ARCH_LIST, for_setup_py
from ninjafix.intercept.torch_first import running_command, waiting
from ninjafix.intercept.uv_environment import command_of_process, environment_of_process
from ninjafix.intercept.variables import absent_gpus, described, jobs_for
from ninjafix.machine.machine import Machine
from ninjafix.model.errors import NinjafixError, describe
from ninjafix.packages.distribution import installed
from ninjafix.packages.project import Project
from ninjafix.packages.recipes import Recipe, recipe_named
from ninjafix.system.platform import WINDOWS
from ninjafix.system.resources import default_jobs, has_jobserver, ninja_jobs
from ninjafix.system.wrappers import (
    EVENTS,
    FORCE_BUILD,
    PROJECT,
    STARTED,
    SUPPLIED,
    is_wrapper,
)
from ninjafix.toolchain.provide import COMPILER, TOOLKIT

_BUILD_ENVIRONMENT = re.compile(r"[\\/](builds-v\d+|(pip-)?build-env-\w+)([\\/]|$)")


@dataclass
class Reply:
    target: str = ""  # for an isolated build, the Python that will get the package
    refusal: str = ""  # why setup.py must not run yet
    is_answered: bool = False  # from a finished wheel, so that setup.py need not run
    keeps_wheel: bool = False
    no_build: bool = False
    announces: bool = False
    variables: dict[str, str] = field(default_factory=dict)
    unset: list[str] = field(default_factory=list)
    first: list[str] = field(default_factory=list)  # for sys.path
    last: list[str] = field(default_factory=list)
    unasked: list[str] = field(default_factory=list)  # metadata folders that come with those
    gpus: list[object] = field(default_factory=list)  # that torch must believe in
    assumes_gpu: bool = False  # first try it with some GPU
    rebuild_before: float = 0  # older outputs are out of date
    jobs: int = 1  # compilers that may run at once
    numpy_distutils: bool = False
    output_folder: str = ""
    arguments: list[str] = field(default_factory=list)


def preparation(
    settings: WrapperSettings,
    script: str,
    python: str,
    target: str,
    parent: str,
    isolated: str,
    *command: str,
) -> object:
    """`target` is given by an installer that the hook is in. `parent` is a process id."""
    before = dict(os.environ)
    project = Project(Path(script).parent, Path(script).name)
    reply = Reply(target, numpy_distutils="numpy.distutils" in project.setup)
    if not target and _BUILD_ENVIRONMENT.search(python):
        reply.target = environment_of_process(parent) or settings.python
    reply.no_build = settings.options.wheels.no_build
    call = backend_call(command) if EVENTS in os.environ else None
    if EVENTS in os.environ:
        reply.first += supplied_in(Path(os.environ[EVENTS], SUPPLIED))
    try:
        if project.uses_torch or os.environ.get(FORCE_BUILD):
            machine = _with_torch(
                settings, project, python, bool(isolated), command_of_process(parent), reply
            )
            if not reply.refusal:
                _answer_or_prepare(settings, project, machine, command, call, reply)
    except (NinjafixError, OSError) as error:
        send_message(f"{project.name}: {describe(error)}")
    is_building = call and call.hook == WHEEL and not reply.is_answered
    if reply.no_build and is_building and project.has_other_build_system:
        reply.refusal = refusal_to_build(project)
    reply.variables = {name: new for name, new in os.environ.items() if before.get(name) != new}
    reply.unset = [name for name in before if name not in os.environ]
    return asdict(reply)


def refusal_to_build(project: Project) -> str:
    return f"error: no wheel of {project.name} fits, and --no-build forbids compiling it"


def _with_torch(
    settings: WrapperSettings,
    project: Project,
    python: str,
    was_isolated: bool,
    caller: list[str],
    reply: Reply,
) -> Machine:
    """Return the machine with the Python that will get the package, and let the build see that."""
    machine = Machine(python, settings.policy)
    target = Machine(reply.target, settings.policy) if reply.target else machine
    uv = running_command()
    is_isolated = bool(reply.target)
    if (
        uv
        and project.builds_with_torch
        and uv.must_wait(project.name, target.python, caller, is_isolated)
    ):
        wanted = (project.name, waiting(project, settings.options))
        send_event("needs-torch", pickle.dumps(wanted))
        reply.refusal = f"ninjafix: {project.name} must wait until torch is installed."
    elif not is_isolated:
        # Our own rebuild is never isolated, and stands for one that would have been.
        is_rebuild = settings.options.isolates and FORCE_BUILD in os.environ
        reply.first += supply_for(settings, project, machine, was_isolated or is_rebuild)
    elif target.torch:
        (reply.first if machine.torch else reply.last).extend(target.python.paths)
        own = {each.key for each in installed(machine.python.paths)}
        others = (each for each in installed(target.python.paths) if each.key not in own)
        reply.unasked = [str(each.info) for each in others if each.key != "setuptools"]
        send_message(f"{project.name}: its isolated build is given your torch")
    return target


def _answer_or_prepare(
    settings: WrapperSettings,
    project: Project,
    machine: Machine,
    command: Sequence[str],
    call: BackendCall | None,
    reply: Reply,
) -> None:
    os.environ[PROJECT] = str(project.folder)
    wants_cuda = not project.has_cuda_turned_off(command)
    builds_cuda = wants_cuda and project.builds_cuda
    in_place = "build_ext" in command and bool({"--inplace", "-i"} & set(command))
    note_install(os.environ.get(EVENTS, ""), machine.python)
    send_project(project, ProjectFacts(project.name, builds_cuda, machine.python.prefix, in_place))
    forced = (
        _forced_build(project, recipe_named(project.name)) if os.environ.get(FORCE_BUILD) else {}
    )
    if call and machine.torch:
        reply.is_answered = ReadyWheel(settings, project, machine, call).serve(forced)
        reply.keeps_wheel = call.hook == WHEEL
    if not reply.is_answered:
        os.environ.update(forced)
        _prepare(settings, project, machine, wants_cuda, reply)


def _prepare(
    settings: WrapperSettings, project: Project, machine: Machine, wants_cuda: bool, reply: Reply
) -> None:
    reply.announces = True
    started = Path(os.environ.get(EVENTS, ""), STARTED)
    reply.rebuild_before = started.stat().st_mtime if started.exists() else time.time()
    recipe = recipe_named(project.name)
    reply.arguments = _arguments(project, recipe)
    reply.output_folder = project.expected_output_folder
    exact = project.needs_exact_toolkit or recipe.exact_toolkit
    # Downloads wait until here, where it is known that a project needs them.
    if exact or not _fits(settings, project, machine):
        needed = [TOOLKIT, COMPILER] if project.mentions_cuda else [COMPILER]
        needed = [] if reply.no_build else needed
        enter_session(settings, machine.python.executable, PACKAGE, needed, exact)
    chosen = list(jobs_for(recipe))
    if wants_cuda:
        chosen += for_setup_py(recipe, settings.policy, os.environ)
    for variable in chosen:
        os.environ[variable.name] = variable.value
        send_message(str(variable))
    # Parallel builds move the objects, which a script that names their folder may need.
    if not (WINDOWS or has_jobserver() or "build_temp" in project.setup):
        # Where memory is short, the session has set MAX_JOBS.
        reply.jobs = default_jobs() if os.environ.get("MAX_JOBS") else ninja_jobs()
    reply.gpus += map(described, absent_gpus(machine, settings.policy))
    # The targets that `run` has announced are built only if setup.py believes in a GPU.
    has_toolkit = ARCH_LIST in os.environ and (_has_our_toolkit() or not settings.lacks_toolchain)
    is_blind = machine.torch and machine.torch.cuda and not machine.driver.visible_gpus
    if wants_cuda and project.builds_cuda and project.looks_for_a_gpu and has_toolkit and is_blind:
        reply.assumes_gpu = not settings.policy.gpus


def _fits(settings: WrapperSettings, project: Project, machine: Machine) -> bool:
    """Whether the outer session was made for an install with this torch, and still holds."""
    if settings.options.install != PACKAGE or settings.lacks_toolchain:
        return False
    if machine.torch and machine.torch.directory != settings.torch:
        return False
    # The project's own script may have exported another CUDA_HOME since.
    is_wrapped = any(ours.endswith("/cuda") for ours, _ in settings.moves)
    return _has_our_toolkit() or not (is_wrapped and project.mentions_cuda)


def _has_our_toolkit() -> bool:
    return is_wrapper(os.path.join(os.environ.get("CUDA_HOME", ""), "bin/nvcc"))


def _forced_build(project: Project, recipe: Recipe) -> dict[str, str]:
    """Return the variables that make setup.py compile, and not download a prebuilt wheel."""
    forced = re.findall(r"\b[A-Z][A-Z\d_]*_FORCE_BUILD\b", project.setup)
    settled = {*os.environ, *recipe.optional}  # the old install decides on optional modules
    needed = {name: value for name, value in recipe.variables.items() if name not in settled}
    return {**dict.fromkeys(forced, "TRUE"), **needed}


def _arguments(project: Project, recipe: Recipe) -> list[str]:
    """Return the arguments that an old setup.py takes in place of variables that are set."""
    words = re.findall(r"[\w-]+", project.setup)
    return [
        argument
        for name, argument in recipe.arguments.items()
        if os.environ.get(name) == "1" and argument in words and name not in words
    ]
