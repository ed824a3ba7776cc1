"""What the parts of the hook share: asking ninjafix, and patching a module as it is imported."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

HOOK_DIR = os.path.dirname(os.path.dirname(__file__))
FOLDER = os.path.dirname(HOOK_DIR)  # of the wrappers
HELPER = os.path.join(FOLDER, "setup-helper.exe" if os.name == "nt" else "setup-helper")
# These list the folders of projects, a line each.
UNISOLATED = "NINJAFIX_UNISOLATED"  # isolation was turned off for them
FROM_INDEX = "NINJAFIX_FROM_INDEX"
HASHED = "NINJAFIX_HASHED"  # the user has listed their hashes
TARGET = "NINJAFIX_TARGET"  # in an isolated build, the Python that will get the package


def ask(*question: str, env: "Any" = None) -> "Any":
    import json
    import subprocess

    argv = [HELPER, *question]
    return json.loads(subprocess.check_output(argv, stdin=subprocess.DEVNULL, env=env))


def note(variable: str, project: str) -> None:
    os.environ[variable] = os.environ.get(variable, "") + os.path.realpath(project) + "\n"


def is_torch(requirement: str) -> bool:
    import re

    return bool(re.match(r"(?i)torch(?![\w.-])", requirement))


class _Patches:
    """A finder that calls a module's patches once that has been imported."""

    def __init__(self) -> None:
        self.waiting: Any = {}

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        # pipenv has its own copies of pip and build.
        plain = name.replace("pipenv.patched.", "").replace("pipenv.vendor.", "")
        patches = self.waiting.get(plain)
        if not patches:
            return None
        finders = (f for f in sys.meta_path if f is not self and hasattr(f, "find_spec"))
        spec: Any = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        if spec and type(spec.loader).__name__ == "SourceFileLoader":
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: [step(module) for step in (execute, *patches)]
        return spec


_PATCHES = _Patches()


def after_import(name: str, patch: "Callable[[Any], None]") -> None:
    if not _PATCHES.waiting:
        sys.meta_path.insert(0, _PATCHES)
    _PATCHES.waiting.setdefault(name, []).append(patch)


def command_line() -> "Any":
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


def send(kind: str, data: bytes) -> None:
    """Leave an event for `run`, if that is still there."""
    folder = os.environ.get("NINJAFIX_EVENTS", "")
    if os.access(folder, os.W_OK):
        with open(os.path.join(folder, "%d.%s" % (os.getpid(), kind)), "ab") as event:
            event.write(data)
