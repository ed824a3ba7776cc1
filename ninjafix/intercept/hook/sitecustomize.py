"""Runs at the start of each Python process under `ninjafix run`, through PYTHONPATH.

It works on Python 3.6 and imports nothing of ninjafix. It acts only in pip, where it turns build
isolation off for torch extensions and holds torch at its version, and in the process that runs a
project's setup.py.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

_HERE = os.path.dirname(__file__)
_FOLDER = os.path.dirname(_HERE)  # of the wrappers
_HELPER = os.path.join(_FOLDER, "setup-helper.exe" if os.name == "nt" else "setup-helper")
_UNISOLATED = "NINJAFIX_UNISOLATED"  # the projects for which pip's isolation was turned off
_WITH_GPU = "NINJAFIX_WITH_GPU"  # this is the try in which setup.py is told of a GPU
_BUILD_EXT = ("distutils.command.build_ext", "setuptools._distutils.command.build_ext")
_PIP_MODULES = ("pip._internal.distributions.sdist", "pip._internal.distributions.source")
_PIP_INSTALL = "pip._internal.commands.install"
_PIP_UNINSTALL = "pip._internal.commands.uninstall"


def _ask(*question: str, env: "Any" = None) -> "Any":
    import json
    import subprocess

    argv = [_HELPER, *question]
    return json.loads(subprocess.check_output(argv, stdin=subprocess.DEVNULL, env=env))


class _AfterImport:
    """A finder that calls `patch` with each of the named modules, once it has been imported."""

    def __init__(self, names: "Any", patch: "Callable[[Any], None]") -> None:
        self.names = names
        self.patch = patch

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if name not in self.names:
            return None
        finders = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        spec: Any = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        if spec and type(spec.loader).__name__ == "SourceFileLoader":
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (execute(module), self.patch(module))
        return spec


def _after_import(names: "Any", patch: "Callable[[Any], None]") -> None:
    sys.meta_path.insert(0, _AfterImport(names, patch))


def _patch_pip(module: "Any") -> None:
    """pip has no option to turn isolation off for one package only."""
    cls = getattr(module, "SourceDistribution", None)
    prepare: Any = getattr(cls, "prepare_distribution_metadata", None)

    def patched(
        self: "Any", installer: "Any", build_isolation: "Any", *args: "Any", **more: "Any"
    ) -> "Any":
        project = getattr(self.req, "unpacked_source_directory", None) or self.req.source_dir
        if build_isolation not in (False, "off") and _ask("uses-torch", project):
            build_isolation = "off" if isinstance(build_isolation, str) else False
            os.environ[_UNISOLATED] = (
                os.environ.get(_UNISOLATED, "") + os.path.realpath(project) + "\n"
            )
        return prepare(self, installer, build_isolation, *args, **more)

    if cls and prepare and prepare.__code__.co_varnames[2:3] == ("build_isolation",):
        cls.prepare_distribution_metadata = patched


def _hold_torch(module: "Any") -> None:
    """Add a constraint here, where pip has read its own from all its settings."""
    run = module.InstallCommand.run

    def patched(self: "Any", options: "Any", args: "Any") -> "Any":
        from importlib.util import find_spec

        if not find_spec("torch") or "pip-build-env" in (options.prefix_path or ""):
            return run(self, options, args)
        words = sys.argv[1:] + ["--constraint=" + file for file in options.constraints]
        pin, file = _ask("constraint", sys.executable, *words)
        if pin:
            options.constraints.append(file)
        try:
            return run(self, options, args)
        except Exception as error:
            causes = getattr(error.__cause__, "causes", ())
            if pin and "torch" in [cause.requirement.name for cause in causes]:
                _ask("conflict", pin)
            raise

    module.InstallCommand.run = patched


def _forbid_uninstall(module: "Any") -> None:
    """Some setup.py files uninstall their package, which must stay until the new one works."""
    module.UninstallCommand.run = lambda self, options, args: 0


def _watch_variables(project: str) -> "Any":
    """Return a set that collects the names of the variables that the project's own code reads."""
    names = set()
    listed = {}  # a copy of the whole environment reads every name, and chooses none
    cls: Any = type(os.environ)
    get = cls.__getitem__
    each = cls.__iter__

    def watched_iter(self: "Any") -> "Any":
        for name in each(self):
            listed[id(name)] = name
            yield name

    def watched_get(self: "Any", name: "Any") -> "Any":
        caller: Any = sys._getframe(1)
        while caller.f_back and caller.f_globals.get("__name__") in ("os", "collections.abc"):
            caller = caller.f_back
        file = os.path.abspath(caller.f_code.co_filename)
        is_own = file.startswith(project + os.sep) and "-packages" not in file[len(project) :]
        is_own = is_own and ("<" not in file or "setup" in caller.f_globals.get("__file__", ""))
        if is_own and isinstance(name, str) and id(name) not in listed:
            names.add(name)
        return get(self, name)

    cls.__getitem__ = watched_get
    cls.__iter__ = watched_iter
    return names


def _record_in_wheels(project: str) -> None:
    """Every build backend ends a wheel by writing its RECORD, so the build record goes in there."""
    import base64
    import hashlib
    import zipfile

    at_start = dict(os.environ)  # setup.py may change them
    names = _watch_variables(project)
    write: Any = zipfile.ZipFile.writestr

    def patched(self: "Any", entry: "Any", data: "Any", *args: "Any", **more: "Any") -> "Any":
        path = getattr(entry, "filename", entry)
        is_compiled = path.endswith(".dist-info/RECORD") and path.count("/") == 1
        if is_compiled and any(".so" in n or n.endswith(".pyd") for n in self.namelist()):
            torch = os.path.dirname(getattr(sys.modules.get("torch"), "__file__", ""))
            file, text = _ask("record", project, torch, *sorted(names), env=at_start)
            path = path[: -len("RECORD")] + file
            info = zipfile.ZipInfo(path)
            info.external_attr = 0o100644 << 16
            write(self, info, text)
            digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode()
            row = "%s,sha256=%s,%d\n" % (path, digest.rstrip("="), len(text))
            data = (row if isinstance(data, str) else row.encode()) + data
        return write(self, entry, data, *args, **more)

    setattr(zipfile.ZipFile, "writestr", patched)  # noqa: B010


class _Device:
    """A GPU that is not here. What is not known of it is not made up."""

    warp_size = 32

    def __init__(self, name: str, major: int, minor: int, multiprocessors: "Any") -> None:
        self.name = name
        self.major = major
        self.minor = minor
        if multiprocessors:
            self.multi_processor_count = multiprocessors

    def __getattr__(self, fact: str) -> "Any":
        if fact.startswith("_"):
            raise AttributeError(fact)
        text = "setup.py asks for the %s of %s, which only that GPU can tell. Build where it is."
        raise RuntimeError(text % (fact, self.name))


def _pretend_some_gpu(torch: "Any") -> None:
    """Which one is not known, so questions about it still raise."""
    vars(torch.cuda).update(is_available=lambda: True, device_count=lambda: 1)


def _pretend(torch: "Any", gpus: "Any") -> None:
    """Answer torch's questions about devices as if these GPUs were here."""

    def properties(device: "Any" = None) -> "Any":
        number = device if isinstance(device, int) else str(device).partition(":")[2] or 0
        return _Device(*gpus[int(number)])

    answers = {
        "is_available": lambda: True,
        "device_count": lambda: len(gpus),
        "current_device": lambda: 0,
        "init": lambda: None,
        "set_device": lambda device: None,
        "get_device_properties": properties,
        "get_device_name": lambda device=None: properties(device).name,
        "get_device_capability": lambda device=None: (
            properties(device).major,
            properties(device).minor,
        ),
        "is_bf16_supported": lambda *_, **__: gpus[0][1] >= 8,
    }
    vars(torch.cuda).update(answers)
    torch._C._cuda_getDeviceCount = answers["device_count"]
    if hasattr(torch, "accelerator"):
        vars(torch.accelerator).update(
            {name: answers[name] for name in ("is_available", "device_count")}
        )


def _rebuild_older_outputs(module: "Any", moment: float) -> None:
    """setuptools skips an extension that is newer than its sources, whatever it was built for."""
    is_outdated = module.newer_group

    def patched(sources: "Any", target: str, *args: "Any", **more: "Any") -> "Any":
        is_old = os.path.exists(target) and os.path.getmtime(target) < moment
        return is_old or is_outdated(sources, target, *args, **more)

    module.newer_group = patched


def _add_arguments(arguments: "Any") -> None:
    """Wait until setup.py starts, since a build backend replaces sys.argv just before."""

    def on_event(frame: "Any", event: str, value: "Any") -> None:
        is_script = event == "call" and frame.f_code.co_name == "<module>"
        if is_script and os.path.basename(frame.f_globals.get("__file__") or "") == "setup.py":
            sys.setprofile(None)
            sys.argv += [word for word in arguments if word not in sys.argv]

    sys.setprofile(on_event)


def _command_line() -> "Any":
    words = getattr(sys, "orig_argv", None)
    if not words and os.path.exists("/proc/self/cmdline"):
        with open("/proc/self/cmdline", "rb") as file:
            words = os.fsdecode(file.read()).split("\0")[:-1]
    if not words and sys.platform == "win32":
        import ctypes

        read = ctypes.WinDLL("kernel32").GetCommandLineW
        split = ctypes.WinDLL("shell32").CommandLineToArgvW
        read.restype = ctypes.c_wchar_p
        split.restype = ctypes.POINTER(ctypes.c_wchar_p)
        count = ctypes.c_int()
        words = split(read(), ctypes.byref(count))[: count.value]
    return words or []


def _project() -> str:
    """Return the source folder if this process runs a setup.py or a build backend, or else ""."""
    program = next((word for word in _command_line()[1:] if not word.startswith("-")), "")
    if os.path.basename(program) == "setup.py":
        return os.path.dirname(os.path.realpath(program))
    is_pips = program.endswith("_in_process.py") or (
        "setuptools" in program and "setup.py" in program
    )
    is_uvs = "sys.path" in program and (" as backend\n" in program or "import backend\n" in program)
    return os.path.realpath(os.curdir) if is_pips or is_uvs else ""


def _try_with_gpu(project: str) -> None:
    """Run this same command as if there were a GPU. Return only if that fails."""
    import subprocess

    env = dict(os.environ, **{_WITH_GPU: "1"})
    status = subprocess.call([sys.executable] + _command_line()[1:], env=env, close_fds=False)
    if status <= 0:
        os._exit(128 - status if status else 0)
    _ask("fallback", project)


def _prepare_build(project: str) -> None:
    isolated = "yes" if project in os.environ.get(_UNISOLATED, "").split("\n") else ""
    flags = [word for word in _command_line() if word.startswith("--")]
    answer = _ask("prepare", project, sys.executable, isolated, *flags)
    if answer["assumes_gpu"] and _WITH_GPU not in os.environ:
        _try_with_gpu(project)
        answer["rebuild_before"] = __import__("time").time()
    elif answer["assumes_gpu"]:
        answer["variables"]["FORCE_CUDA"] = os.environ.get("FORCE_CUDA", "1")
        _after_import(["torch"], _pretend_some_gpu)
    moment = answer["rebuild_before"]
    _after_import(_BUILD_EXT, lambda m: _rebuild_older_outputs(m, moment))
    _record_in_wheels(project)
    os.environ.update(answer["variables"])
    sys.path[:] = answer["first"] + sys.path + answer["last"]
    if any(os.path.isdir(os.path.join(path, "_distutils_hack")) for path in answer["first"]):
        __import__("_distutils_hack").add_shim()  # what the .pth file of a supplied setuptools does
    if answer["gpus"]:
        _after_import(["torch"], lambda torch: _pretend(torch, answer["gpus"]))
    if answer["arguments"]:
        _add_arguments(answer["arguments"])


def _run_next_sitecustomize() -> None:
    """The user or their Linux distribution may have one too, which this file hides."""
    from importlib.machinery import PathFinder

    spec: Any = PathFinder.find_spec("sitecustomize")
    if spec:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


def _main() -> None:
    # A nested `ninjafix run` has added a copy of this file too.
    sys.path[:] = [path for path in sys.path if os.path.basename(path) != os.path.basename(_HERE)]
    try:
        if "NINJAFIX_INSIDE" in os.environ:
            return
        # A launcher such as `uv run` puts its environment, with its own ninja, ahead of ours.
        folders = os.get_exec_path()
        ours = [folder for folder in folders if folder.startswith(_FOLDER)]
        os.environ["PATH"] = os.pathsep.join(ours + [each for each in folders if each not in ours])
        if os.path.exists(_HELPER):
            _after_import(_PIP_MODULES, _patch_pip)
            if "NINJAFIX_FORCE_BUILD" in os.environ:
                _after_import([_PIP_UNINSTALL], _forbid_uninstall)
            else:
                _after_import([_PIP_INSTALL], _hold_torch)
            if _project():
                _prepare_build(_project())
    finally:
        _run_next_sitecustomize()


if __name__ == "sitecustomize":
    _main()
