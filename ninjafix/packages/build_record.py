"""The record of how a wheel was built. It is a file in the wheel's metadata."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from typing import Mapping, NamedTuple, Sequence

from ninjafix.model.errors import PackageError
from ninjafix.model.policy import Policy
from ninjafix.packages.choices import TOOL_VARIABLES, chosen_in, is_a_choice, paths_in, to_record
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.secret_options import is_only_for_access, is_secret
from ninjafix.system.text import decode

FILE = "ninjafix-build.json"
FORMAT = 1
MAX_BYTES = 1 << 20
SETTINGS = "--config-settings"
FLAGS = "--add-flag"


class BuildRecord(NamedTuple):
    torch: str = ""
    cuda: str = ""
    targets: Sequence[str] = ()
    source: str = ""  # the hash of the files that the binaries were built from
    archive: str = ""  # the same from before the build, if they came in a source archive
    variables: Mapping[str, str] = {}  # that setup.py read
    other_variables: Sequence[str] = ()  # that it read too, but that were unset or secret
    withheld: Sequence[str] = ()  # options that were set, to what looks like a secret
    settings: Sequence[str] = ()  # of --config-settings
    paths: Sequence[str] = ()  # the user's files and folders that the options name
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

    def chosen(self, name: str) -> str:
        return chosen_in(name, self.variables.get(name, ""), self.paths)

    def asking_for(self, variables: Mapping[str, str]) -> BuildRecord:
        """Return a record of a build with just these. It may hold secrets, so it is not stored."""
        paths = [path for name, value in variables.items() for path in paths_in(name, value)]
        return self._replace(variables=variables, paths=paths)

    def differs_from(self, wanted: BuildRecord) -> str:
        """Name an option for which this build may be another program."""
        for option in (*self.withheld, *wanted.withheld):
            return option
        if self.flags != wanted.flags:
            return "flags"
        if list(self.settings) != list(wanted.settings):
            return SETTINGS
        names = sorted({*self.variables, *wanted.variables})
        return next((name for name in names if self.chosen(name) != wanted.chosen(name)), "")

    def with_variables(self, read: Mapping[str, str | None]) -> BuildRecord:
        choices = {name: to_record(name, read[name]) for name in sorted(read) if is_a_choice(name)}
        given = {name: value for name, value in choices.items() if value is not None}
        kept = {name: value for name, value in given.items() if not is_secret(name, value)}
        others = [name for name in choices if name not in kept and name not in TOOL_VARIABLES]
        unkept = (name for name in given if name not in kept)
        withheld = [name for name in unkept if not is_only_for_access(name, given[name])]
        return self.asking_for(kept)._replace(other_variables=others, withheld=withheld)

    def with_settings(self, given: object) -> BuildRecord:
        settings = as_settings(given)
        if any(is_secret(*each.split("=", 1)) for each in settings):
            return self._replace(withheld=[*self.withheld, SETTINGS])
        paths = (path for each in settings for path in paths_in(SETTINGS, each))
        return self._replace(settings=settings, paths=[*self.paths, *paths])

    def with_flags(self, policy: Policy) -> BuildRecord:
        if any(is_secret(FLAGS, flag) for _, flag in policy.add_flag):
            return self._replace(withheld=[*self.withheld, FLAGS])
        return self._replace(flags=Policy(add_flag=policy.add_flag, remove_flag=policy.remove_flag))


def as_settings(given: object) -> list[str]:
    pairs = given.items() if isinstance(given, dict) else ()
    listed = ((key, value if isinstance(value, list) else [value]) for key, value in pairs)
    return [
        f"{key}={each}" for key, values in listed for each in values if "\0" not in f"{key}{each}"
    ]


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
        texts += [record.archive, *record.paths]
        if "\0" not in "".join(texts) and "=" not in "".join(record.variables):
            flags, edits = (Policy.from_json(stored[key]) for key in ("flags", "edits"))
            return record._replace(flags=flags, edits=edits)
    return BuildRecord()
