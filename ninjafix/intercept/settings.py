"""The settings of the wrappers, stored in a file in their folder."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, NamedTuple, Sequence, cast

from ninjafix.model.policy import Policy
from ninjafix.system.wrappers import INDEX_OPTIONS, WHEEL_OPTIONS, remove_wrappers_from_path

FILE = "settings.json"


class WheelOptions(NamedTuple):
    places: Sequence[str] = ()  # of --wheels-from
    no_build: bool = False
    has_hashes: bool = False  # the command lists those of the files that it trusts
    started_in: str = ""
    output_folder: str = ""  # of `pip wheel`


class RunOptions(NamedTuple):
    install: str | None = None  # the kind of install, if the command is one
    download: bool = False
    builds_wheel: bool = False  # so the result must also load on other machines
    index_options: Sequence[str] = ()  # from the installer's command line and files
    is_saved: bool = False  # by `env --save`, so the wrappers must not be in a cache
    watches: bool = False  # for installs that start later, as `run` does
    uv: str | None = None  # the program, if that is the installer
    prebuild: bool = False  # the command is told that it has the named GPUs
    wheels: WheelOptions = WheelOptions()
    verbose: bool = False  # tell of each variable, even before an install
    isolates: bool = False  # the installer would download what a build declares


class WrapperSettings(NamedTuple):
    policy: Policy
    python: str
    torch: str | None  # its directory
    options: RunOptions
    moves: tuple[tuple[str, str], ...]  # (path in the wrapper folder, real path)
    lacks_toolchain: bool  # no toolkit or no compiler fits

    def as_text(self) -> str:
        options = self.options._replace(index_options=(), wheels=WheelOptions())
        return json.dumps({**self._asdict(), "policy": self.policy.as_json(), "options": options})

    @classmethod
    def load(cls, folder: str) -> WrapperSettings:
        stored = cls(**json.loads(Path(folder, FILE).read_bytes()))
        moves = tuple((f"{folder}/{ours}", real) for ours, real in stored.moves)
        policy = Policy.from_json(cast(Any, stored.policy))
        index_options = json.loads(os.environ.get(INDEX_OPTIONS, "[]"))
        wheels = WheelOptions(*json.loads(os.environ.get(WHEEL_OPTIONS, "[]")))
        options = RunOptions(*stored.options)._replace(index_options=index_options, wheels=wheels)
        return stored._replace(policy=policy, options=options, moves=moves)

    def use_real_programs(self) -> None:
        """Make this process and its children see the real compilers and toolkit."""
        remove_wrappers_from_path("nvcc")
        remove_wrappers_from_path("c++")
        real = dict(self.moves)
        os.environ.update({name: real[path] for name, path in os.environ.items() if path in real})
