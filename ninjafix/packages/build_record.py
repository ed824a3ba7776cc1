"""The record of how a wheel was built. It is a file in the wheel's metadata."""

from __future__ import annotations

import contextlib
import json
import os
import re
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

from ninjafix.model.errors import PackageError
from ninjafix.model.policy import Policy
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.recipes import recipe_named
from ninjafix.system.files import read_json_object
from ninjafix.system.text import decode, without_passwords

FILE = "ninjafix-build.json"
FORMAT = 1
MAX_BYTES = 1 << 20
_SETTINGS = "--config-settings"

# setuptools, CMake and nvcc read these on behalf of setup.py.
TOOL_VARIABLES = ["CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_ARGS"]
TOOL_VARIABLES += ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"]

# These describe a machine or a shell, and are no choice of what to build.
_OF_THE_MACHINE = re.compile(
    r"(PYTHON|PIP_|_?UV_|CONDA_|NINJAFIX_|LD_|LC_|XDG_|SSH_|SLURM_).*|PATH|HOME|USER|LOGNAME|PWD"
    r"|SHELL|TERM|LANG|TMPDIR|HOSTNAME|VIRTUAL_ENV|CC|CXX|MAX_JOBS|MAKEFILES"
    r"|CUDA_(HOME|PATH|VISIBLE_DEVICES)|CUDAARCHS|TORCH_CUDA_ARCH_LIST|CMAKE_LIBRARY_PATH"
    r"|M(AKE)?FLAGS|CMAKE_POLICY_VERSION_MINIMUM|TORCH_(HOME|EXTENSIONS_DIR)"
)
# These choose how to compile, or are set by every conda environment that has a compiler.
_HARMLESS = re.compile(
    r"FORCE_CUDA|CI|OS|CMAKE_ARGS|(C|CXX|CPP|LD)FLAGS|NVCC_PREPEND_FLAGS"
    r"|.*_(THREADS|JOBS|WORKERS|ARCHS|ARCH_LIST|ARCH|ARCHITECTURES|VERSION)"
)
_OF_THE_TOOLKIT = re.compile(r"CUDA|NVCC|ROCM")  # a rebuild chooses its own
_SECRET_NAME = re.compile(
    r"(?i)TOKEN|SECRET|PASS(W|PHRASE|CODE)|CRED(S|ENTIAL)|COOKIE|PROXY|AUTHORI[SZ]ATION|LOGIN|BEARER"
    r"|(^|_)(AUTH|PASS|PWD|PW|PAT|PIN|DSN|SESSION)($|_)|KEYS?($|_)"
)
# A rebuild can do without these. Other names that look secret may be options, like TWO_PASS.
_ONLY_FOR_ACCESS = re.compile(
    r"(?i)(.*_)?(TOKEN|SECRET|PASS(WORD|WD|PHRASE)|CREDENTIALS?|PROXY|AUTHORIZATION|API_?KEY)"
)
_OF_A_VOCABULARY = re.compile(r"\d+|[A-Za-z]{1,5}|[<\[].*[>\]]")  # as in PAD_TOKEN=<pad>
_PLAIN = r"(\d{1,5}|true|false|on|off|yes|no)(?![^\s'\"])"  # as in MAX_TOKENS=4096
_SECRET_VALUE = re.compile(
    rf"(?i)[a-z\d+]{{20}}|(token|secret|pass_?w|pwd|key)\w*=(?!{_PLAIN})"
    r"|(?<![^\s'\"=])[\w.@-]{2,}:[^\s/:]+(?!\S)|authorization:|bearer\s"
    r"|--[\w-]*(token|secret|password|key)\s"
)


class BuildRecord(NamedTuple):
    torch: str = ""
    cuda: str = ""
    targets: Sequence[str] = ()
    source: str = ""  # the hash of the files that the binaries were built from
    variables: Mapping[str, str] = {}  # that setup.py read
    other_variables: Sequence[str] = ()  # that it read too, but that were unset or secret
    withheld: Sequence[str] = ()  # options that were set, to what looks like a secret
    settings: Sequence[str] = ()  # of --config-settings
    repairs: Sequence[str] = ()  # finding codes
    flags: Policy = Policy()  # that the user added or removed
    edits: Policy = Policy()  # the repairs that the project would need on any machine

    @property
    def label(self) -> str:
        """Its torch and CUDA, as publishers write them."""
        device = f"cu{self.cuda}" if self.cuda else self.torch.partition("+")[2]
        return f"torch{self.torch.partition('+')[0]}{device}"

    def holds_in(self, variables: Mapping[str, str]) -> bool:
        """Whether setup.py would now read the same values."""
        is_same = all(variables.get(name) == value for name, value in self.variables.items())
        is_unknown = self.withheld or any(name in variables for name in self.other_variables)
        return is_same and not is_unknown

    def as_text(self) -> str:
        fields = {**self._asdict(), "flags": self.flags.as_json(), "edits": self.edits.as_json()}
        return json.dumps({"format": FORMAT, **fields}, indent=1)

    def with_variables(self, read: Mapping[str, str | None]) -> BuildRecord:
        choices = {name: read[name] for name in sorted(read) if is_a_choice(name)}
        kept = {
            name: value
            for name, value in choices.items()
            if value is not None and not _is_secret(name, value)
        }
        others = [name for name in choices if name not in kept and name not in TOOL_VARIABLES]
        withheld = [
            name
            for name, value in choices.items()
            if value is not None and name not in kept and not _is_only_for_access(name, value)
        ]
        return self._replace(variables=kept, other_variables=others, withheld=withheld)

    def with_settings(self, given: object) -> BuildRecord:
        settings = _as_settings(given)
        if any(_is_secret(*each.split("=", 1)) for each in settings):
            return self._replace(withheld=[*self.withheld, _SETTINGS])
        return self._replace(settings=settings)


def config_settings(package: Distribution) -> list[str]:
    """Return those of its build, each as KEY=VALUE. uv records them itself."""
    of_uv = read_json_object(package.info / "uv_build.json").get("config_settings")
    return [*record_of(package).settings] or _as_settings(of_uv)


def _as_settings(given: object) -> list[str]:
    pairs = given.items() if isinstance(given, dict) else ()
    listed = ((key, value if isinstance(value, list) else [value]) for key, value in pairs)
    return [
        f"{key}={each}" for key, values in listed for each in values if "\0" not in f"{key}{each}"
    ]


def variables_to_replay(package: Distribution) -> dict[str, str]:
    """Return those of its first build: as recorded, or else as its compiled modules show.

    A variable that is set now wins, so that the user can change it.
    """
    modules = list(map(package.module_name, package.binaries))
    first = {**recipe_named(package.name).switches_for(modules), **record_of(package).variables}
    unset = {name: value for name, value in first.items() if name not in os.environ}
    return {name: value for name, value in unset.items() if not _is_gone(value)}


def why_not_replayable(package: Distribution) -> str:
    """Name an option of its first build that the user must give again."""
    record = record_of(package)
    if _SETTINGS in record.withheld:
        return (
            f"its first build had {_SETTINGS}, which may hold a secret. "
            "Install it again as you did then, with `ninjafix run --` before your command."
        )
    lost = dict.fromkeys(record.withheld, "may hold a secret")
    for name, value in record.variables.items():
        if _is_gone(value) and not _OF_THE_TOOLKIT.search(name):
            lost[name] = f"was {value}, and that is gone"
    name = next((name for name in lost if name not in os.environ), "")
    return name and f"its first build had {name}, which {lost[name]}. Set it again."


def is_a_choice(variable: str) -> bool:
    return not _OF_THE_MACHINE.fullmatch(variable)


def changes_the_program(variable: str) -> bool:
    """Whether a wheel that others have built without it would not do."""
    return is_a_choice(variable) and not _HARMLESS.fullmatch(variable)


def _is_gone(value: str) -> bool:
    return os.path.isabs(value) and os.pathsep not in value and not os.path.exists(value)


def _is_secret(name: str, value: str) -> bool:
    if re.fullmatch(_PLAIN, value, re.I) and not re.search("PASS|PIN", name):
        return False
    has_password = without_passwords(value) != value
    return bool(has_password or _SECRET_NAME.search(name) or _SECRET_VALUE.search(value))


def _is_only_for_access(name: str, value: str) -> bool:
    if name.upper().endswith("TOKEN") and _OF_A_VOCABULARY.fullmatch(value):
        return False
    return bool(_ONLY_FOR_ACCESS.fullmatch(name))


def record_of(package: Distribution) -> BuildRecord:
    """Return an empty record if the package has none that can be read."""
    return _parse(package.read(FILE))


def record_in(wheel: Path) -> BuildRecord:
    """The same for a wheel file."""
    from ninjafix.packages.wheel import opened

    with contextlib.suppress(PackageError, OSError), opened(wheel) as archive:
        for name in archive.namelist():
            if name.endswith(f".dist-info/{FILE}") and name.count("/") == 1:
                with archive.open(name) as file:
                    return _parse(decode(file.read(MAX_BYTES)))
    return BuildRecord()


def _parse(text: str) -> BuildRecord:
    with contextlib.suppress(ValueError, TypeError, KeyError, AttributeError, RecursionError):
        stored = json.loads(text[:MAX_BYTES])
        record = BuildRecord(**{key: stored[key] for key in BuildRecord._fields if key in stored})
        texts = [record.torch, record.cuda, record.source, *record.targets, *record.other_variables]
        texts += [*record.variables, *record.variables.values(), *record.withheld, *record.settings]
        if "\0" not in "".join(texts) and "=" not in "".join(record.variables):
            flags, edits = (Policy.from_json(stored[key]) for key in ("flags", "edits"))
            return record._replace(flags=flags, edits=edits)
    return BuildRecord()
