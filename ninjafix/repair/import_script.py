"""Imports modules and loads libraries after torch, in the user's Python, which may be 3.6.

It imports torch at once, which takes seconds, and then reads its task from stdin. Its last line is
the result, as JSON. It imports nothing of ninjafix.
"""

import sys

sys.path[:] = [entry for entry in sys.path if entry]  # the user's folder may have a json.py

import builtins
import ctypes
import importlib
import importlib.machinery
import importlib.util
import json
import os
import traceback

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_BUILDERS = ("ninja", "make", "cmake")
_NAMES = "_ninjafix_names"
_old_names: "list[object]" = []


def _finish(**result: "Any") -> None:
    """Exit without running destructors, since CUDA's can crash where there is no driver."""
    os.write(1, ("\nninjafix:" + json.dumps(dict(result, old_names=_old_names)) + "\n").encode())
    os._exit(0)


def _fail(stage: str, error: BaseException) -> None:
    absent = (error.name or "") if isinstance(error, ModuleNotFoundError) else ""
    frames = traceback.extract_tb(error.__traceback__)
    _finish(
        stage=stage,
        error="%s: %s" % (type(error).__name__, " ".join(str(error).split())),
        line=frames[-1].line or "",
        traceback=traceback.format_exc(),
        absent="" if "." in absent else absent,
    )


def _stop_at_builds() -> None:
    """Exit before torch takes a lock, and where no `except` of the package's can carry on."""
    import subprocess

    def stop(*arguments: "Any", **keywords: "Any") -> None:
        _finish(stage="build")

    def watched_import(*arguments: "Any", **keywords: "Any") -> "Any":
        module = real_import(*arguments, **keywords)
        extension = sys.modules.get("torch.utils.cpp_extension")
        if extension and "_jit_compile" in vars(extension):
            vars(extension).update(load=stop, load_inline=stop, _jit_compile=stop)
        return module

    def watched_start(self: "Any", args: "Any", *arguments: "Any", **keywords: "Any") -> None:
        words = list(map(str, args)) if isinstance(args, (list, tuple)) else str(args).split()
        if words and os.path.basename(words[0]) in _BUILDERS and "--version" not in words:
            stop()
        real_start(self, args, *arguments, **keywords)

    real_import: Any = builtins.__import__
    real_start: Any = subprocess.Popen.__init__
    vars(builtins).update(__import__=watched_import)
    setattr(subprocess.Popen, "__init__", watched_start)  # noqa: B010


def _supply_old_names(folder: str) -> None:
    """The environment may have a copy of that code already, with the projects that it allows."""
    if _NAMES not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(_NAMES, folder + "/__init__.py")
        sys.modules[_NAMES] = importlib.util.module_from_spec(spec)
    entry = importlib.import_module(_NAMES + ".importlib_bootstrap")
    entry.allow_any(lambda *use: _old_names.append(use))


def _import_file(path: str) -> None:
    name = os.path.basename(path).partition(".")[0]
    loader = importlib.machinery.ExtensionFileLoader(name, path)
    spec: Any = importlib.util.spec_from_loader(name, loader)
    loader.exec_module(importlib.util.module_from_spec(spec))


def _load(path: str) -> None:
    try:
        ctypes.CDLL(path, getattr(os, "RTLD_NOW", 0))
    except OSError as error:
        raise ImportError(error) from None


def _import_from(name: str, paths: "Any") -> None:
    file = getattr(importlib.import_module(name), "__file__", None)
    if paths and file and not file.startswith(tuple(paths)):
        raise ImportError("Python takes %s from %s, not from the new files" % (name, file))


def _main() -> None:
    site = sys.argv.pop()
    if site:
        if site not in sys.path:
            sys.path.insert(0, site)
        try:
            importlib.import_module("torch")
        except BaseException as error:
            _fail("torch", error)
    task = json.loads(sys.stdin.read() or "{}")
    paths = task.get("paths", [])
    sys.path[:0] = paths
    if task.get("old_names"):
        _supply_old_names(task["old_names"])
    _stop_at_builds()
    steps: Any = {
        "libraries": _load,
        "files": _import_file,
        "modules": lambda name: _import_from(name, paths),
    }
    for stage in ("libraries", "files", "modules"):
        for name in task.get(stage, []):
            try:
                steps[stage](name)
            except BaseException as error:
                # On Windows, a library for torch.ops.load_library has a PyInit_ that returns NULL.
                if "failed without raising an exception" not in str(error) or "." not in name:
                    _fail(stage, error)
    _finish()


if __name__ == "__main__":
    _main()
