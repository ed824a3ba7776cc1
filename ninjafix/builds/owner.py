"""Which Python environment a build belongs to. Several share one cache, and may share torch."""

from __future__ import annotations

import os

from ninjafix.builds.build import Build
from ninjafix.command.call import Command
from ninjafix.system.files import is_within


def is_anothers(build: Build) -> bool:
    """Whether it lies in another environment, or its commands name another's torch or headers."""
    python = build.machine.python
    site = next((each for each in build.path.parents if each.name.endswith("-packages")), None)
    if site and not any(is_within(site, own) for own in python.site_packages):
        return True
    if not build.readable:
        return False
    if not all(is_within(prefix, python.prefix) for prefix in _virtual_environments(build)):
        return True
    torch = next(build.current.torch_dirs(), None)
    own = [*(os.path.join(path, "torch") for path in python.paths), *python.own_sites]
    return bool(torch and not any(is_within(build.absolute(torch), folder) for folder in own))


def _virtual_environments(build: Build) -> list[str]:
    """setuptools gives each compiler the `include` folder of the one that it runs in."""
    graph = build.current
    commands = (Command(edge.full_command, graph.manifest.windows) for edge in graph.edges[:1])
    calls = (call for command in commands for call in command.calls())
    above = (os.path.dirname(folder) for call in calls for folder in call.values("include_dir"))
    return [each for each in above if os.path.isfile(build.absolute(each) / "pyvenv.cfg")]
