"""In pdm: turns isolation off for torch extensions.

One that is built before torch is installed fails, and pdm then tries it again by itself.
"""

from .common import UNISOLATED, ask, note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def watch_builds(module: "Any") -> None:
    start = module.EnvBuilder.init_build_system

    def patched(self: "Any", build_system: "Any") -> "Any":
        project = str(self.src_dir)
        if self.isolated and ask("project", project, self.executable, "isolated")["end_isolation"]:
            self.isolated = False
            note(UNISOLATED, project)
        return start(self, build_system)

    module.EnvBuilder.init_build_system = patched


def watch_install(module: "Any") -> None:
    synchronize = module.Synchronizer.synchronize

    def patched(self: "Any") -> "Any":
        ask("installing", str(self.environment.interpreter.executable))
        return synchronize(self)

    module.Synchronizer.synchronize = patched
