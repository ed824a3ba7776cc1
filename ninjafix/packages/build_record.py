"""The record of how a wheel was built. It is a file in the wheel's metadata."""

from __future__ import annotations

import contextlib
import json
import os
import re
from typing import Mapping, NamedTuple, Sequence

from ninjafix.model.policy import Policy
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.recipes import recipe_named
from ninjafix.system.text import without_passwords

FILE = "ninjafix-build.json"
FORMAT = 1

# setuptools, CMake and nvcc read these on behalf of setup.py.
TOOL_VARIABLES = ["CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_ARGS"]
TOOL_VARIABLES += ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"]

# These describe a machine or a shell, and are no choice of what to build.
_OF_THE_MACHINE = re.compile(
    r"(PYTHON|PIP_|_?UV_|CONDA_|NINJAFIX_|LD_|LC_|XDG_|SSH_|SLURM_).*|PATH|HOME|USER|LOGNAME|PWD"
    r"|SHELL|TERM|LANG|TMPDIR|HOSTNAME|VIRTUAL_ENV|CC|CXX|MAX_JOBS|MAKEFILES"
    r"|CUDA_(HOME|PATH|VISIBLE_DEVICES)|CUDAARCHS|TORCH_CUDA_ARCH_LIST|CMAKE_LIBRARY_PATH"
)
_SECRET_NAME = re.compile(
    r"(?i)TOKEN|SECRET|PASSW|CREDENTIAL|COOKIE|PROXY|(^|_)(AUTH|PASS|PWD|PW|PAT)($|_)|KEYS?($|_)"
)
_SECRET_VALUE = re.compile(r"(?i)[a-z\d+]{20}|(token|secret|pass_?w|pwd|key)\w*=")


class BuildRecord(NamedTuple):
    torch: str = ""
    cuda: str = ""
    targets: Sequence[str] = ()
    source: str = ""  # the hash of the files that the binaries were built from
    variables: Mapping[str, str] = {}  # that setup.py read
    other_variables: Sequence[str] = ()  # that it read too, but that were unset or secret
    repairs: Sequence[str] = ()  # finding codes
    flags: Policy = Policy()  # that the user added or removed

    def as_text(self) -> str:
        fields = {**self._asdict(), "flags": self.flags.as_json()}
        return json.dumps({"format": FORMAT, **fields}, indent=1)

    def with_variables(self, read: Mapping[str, str | None]) -> BuildRecord:
        choices = {name: read[name] for name in sorted(read) if not _OF_THE_MACHINE.fullmatch(name)}
        kept = {
            name: value
            for name, value in choices.items()
            if value is not None and not _is_secret(name, value)
        }
        others = [name for name in choices if name not in kept and name not in TOOL_VARIABLES]
        return self._replace(variables=kept, other_variables=others)


def variables_to_replay(package: Distribution) -> dict[str, str]:
    """Return those of its first build: as recorded, or else as its compiled modules show.

    A variable that is set now wins, so that the user can change it.
    """
    modules = list(map(package.module_name, package.binaries))
    first = {**recipe_named(package.name).switches_for(modules), **record_of(package).variables}
    return {
        name: value
        for name, value in first.items()
        if name not in os.environ and (os.path.exists(value) or not _is_one_path(value))
    }


def _is_one_path(value: str) -> bool:
    return os.path.isabs(value) and os.pathsep not in value


def _is_secret(name: str, value: str) -> bool:
    has_password = without_passwords(value) != value
    return bool(has_password or _SECRET_NAME.search(name) or _SECRET_VALUE.search(value))


def record_of(package: Distribution) -> BuildRecord:
    """Return an empty record if the package has none that can be read."""
    with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        stored = json.loads(package.read(FILE))
        record = BuildRecord(**{key: stored[key] for key in BuildRecord._fields})
        texts = [record.torch, record.source, *record.other_variables]
        texts += [*record.variables, *record.variables.values()]
        if "\0" not in "".join(texts) and "=" not in "".join(record.variables):
            return record._replace(flags=Policy.from_json(stored["flags"]))
    return BuildRecord()
