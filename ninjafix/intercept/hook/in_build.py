"""In PyPA's `build`, and pipenv's copy of it: lets isolated builds use this Python's torch."""

import sys

from .common import HOOK_DIR, TARGET, is_torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def share_torch(module: "Any") -> None:
    """The build gets no torch of its own. `in_setup` shows it this one."""
    from importlib.util import find_spec

    cls: Any = getattr(module, "DefaultIsolatedEnv", None)
    if not cls:  # before 1.0, or a project's own module of that name
        return
    install = cls.install
    variables = cls.make_extra_environ

    def patched_install(self: "Any", requirements: "Any", *args: "Any", **more: "Any") -> "Any":
        if find_spec("torch"):
            requirements = [each for each in requirements if not is_torch(each)]
        return install(self, requirements, *args, **more)

    def patched_variables(self: "Any") -> "Any":
        found = dict(variables(self), **{TARGET: sys.executable})
        if "PYTHONPATH" in found:  # newer versions empty it, and the hook would go too
            found["PYTHONPATH"] = HOOK_DIR
        return found

    cls.install = patched_install
    cls.make_extra_environ = patched_variables
