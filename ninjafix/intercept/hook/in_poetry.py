"""In poetry: lets its isolated builds use the torch of the project's environment."""

import os

from .common import TARGET, ask, is_torch

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_target: "Any" = None  # the project's environment


def find_target(module: "Any") -> None:
    create = module.EnvManager.create_venv

    def patched(*args: "Any", **more: "Any") -> "Any":
        global _target
        _target = create(*args, **more)
        return _target

    module.EnvManager.create_venv = patched


def share_torch(module: "Any") -> None:
    """The build gets no torch of its own. `in_setup` shows it the target's."""
    cls = module.IsolatedEnv
    create = module.ephemeral_environment
    install = cls.install
    variables = cls.make_extra_environ

    def patched_create(executable: "Any" = None, **more: "Any") -> "Any":
        # While it locks, poetry would build with its own Python, which may be another version.
        return create(executable=_target.python if _has_torch() else executable, **more)

    def patched_install(self: "Any", requirements: "Any", **more: "Any") -> "Any":
        if _has_torch():
            requirements = {each for each in requirements if not is_torch(each)}
        return install(self, requirements, **more)

    def patched_variables(self: "Any") -> "Any":
        return (
            dict(variables(self), **{TARGET: str(_target.python)}) if _target else variables(self)
        )

    module.ephemeral_environment = patched_create
    cls.install = patched_install
    cls.make_extra_environ = patched_variables


def _has_torch() -> bool:
    folders = _target.sys_path if _target else []
    return any(os.path.isfile(os.path.join(f, "torch", "version.py")) for f in folders)


def install_wheels_first(module: "Any") -> None:
    """poetry installs in parallel, so a build could start before torch is there."""
    execute = module.Executor.execute

    def patched(self: "Any", operations: "Any") -> "Any":
        if not (_target and self._env.path == _target.path and self._enabled):
            return execute(self, operations)
        ask("installing", str(_target.python))
        built = [each for each in operations if _is_built(each)]
        first = [each for each in operations if not _is_built(each)]
        if built and any(each.package.name == "torch" and not each.skipped for each in first):
            return execute(self, first) or execute(self, built)
        return execute(self, operations)

    module.Executor.execute = patched


def _is_built(operation: "Any") -> bool:
    files = [each["file"] for each in operation.package.files]
    is_wheel = any(name.endswith(".whl") for name in files)
    return operation.job_type != "uninstall" and not (operation.skipped or is_wheel)
