"""The options of a package's first build, for a rebuild or for a wheel that is to replace it."""

from __future__ import annotations

import os

from ninjafix.packages.build_record import FLAGS, SETTINGS, BuildRecord, as_settings, record_of
from ninjafix.packages.choices import chosen_in, is_everyones, with_earlier_choice
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.recipes import recipe_named
from ninjafix.packages.secret_options import is_secret
from ninjafix.system.files import read_json_object


def config_settings(package: Distribution) -> list[str]:
    """Return each as KEY=VALUE. uv records them too, also secret ones and some that it ignored."""
    record = record_of(package)
    if record != BuildRecord() and SETTINGS not in record.withheld:
        return [*record.settings]
    return as_settings(read_json_object(package.info / "uv_build.json").get("config_settings"))


def shown_setting(setting: str) -> str:
    key, _, value = setting.partition("=")
    return f"{key}=****" if is_secret(key, value) else setting


def variables_to_replay(package: Distribution) -> dict[str, str]:
    """Return those that a rebuild must set: as recorded, or else as its compiled modules show."""
    record = record_of(package)
    modules = list(map(package.module_name, package.binaries))
    first = {**recipe_named(package.name).switches_for(modules), **record.variables}
    replayed = {}
    for name, value in first.items():
        if name in os.environ and not _gone_from(name, value, record):
            replayed[name] = with_earlier_choice(name, os.environ[name], record.chosen(name))
        elif name not in os.environ and not _is_gone(value):
            replayed[name] = value
    return {name: value for name, value in replayed.items() if value != os.environ.get(name)}


def changed_variables(package: Distribution) -> list[str]:
    """Return those that the user has now set to another choice."""
    record = record_of(package)
    now = {**os.environ, **variables_to_replay(package)}
    names = [name for name in (*record.variables, *record.other_variables) if name in os.environ]
    plain = {name: now[name] for name in names if not is_secret(name, now[name])}
    wanted = record.asking_for(plain)
    return [name for name in wanted.variables if record.chosen(name) != wanted.chosen(name)]


def lost_variables(package: Distribution) -> list[str]:
    """Describe each that the user must set again."""
    record = record_of(package)
    secrets = [name for name in record.withheld if name not in (FLAGS, SETTINGS)]
    secrets = [name for name in secrets if not _is_given(name)]
    lost = [f"{', '.join(secrets)}, which may hold a secret"] if secrets else []
    for name, value in record.variables.items():
        if name not in os.environ:
            lost += _gone_from(name, value, record)
    return lost


def lost_arguments(package: Distribution) -> list[str]:
    """Describe each option that only a new install can be given."""
    record = record_of(package)
    settings = config_settings(package)
    lost = []
    if FLAGS in record.withheld:
        lost.append(f"{FLAGS}, which may hold a secret")
    if SETTINGS in record.withheld and not settings:
        lost.append(f"{SETTINGS}, which may hold a secret")
    return lost + _gone_from(SETTINGS, " ".join(settings), record)


def other_option(wheel: Distribution, package: Distribution) -> str:
    """Name an option that the wheel was not built with as a rebuild of the package would be."""
    old = record_of(package)
    new = record_of(wheel)
    now = {**os.environ, **variables_to_replay(package)}
    variables = {name: now.get(name, "") for name in (*old.variables, *new.variables)}
    wanted = old.asking_for(variables)._replace(settings=config_settings(package))
    return new.differs_from(wanted)


def unknown_options(package: Distribution, rebuilt: Distribution) -> str:
    """Say which options may have been lost, if its first build left no record."""
    record = record_of(rebuilt)
    names = [name for name in record.other_variables if chosen_in(name, "1", ())]
    if record_of(package) != BuildRecord() or not names:
        return ""
    listed = ", ".join(names)
    return f"Its first build left no record. If it had {listed}, undo this and fix with those set."


def _is_given(name: str) -> bool:
    value = os.environ.get(name)
    return value is not None and (is_secret(name, value) or not is_everyones(name, value))


def _gone_from(option: str, value: str, record: BuildRecord) -> list[str]:
    gone = (path for path in dict.fromkeys(record.paths) if path in value and _is_gone(path))
    return [f"{option}, which named {path}, and that is gone" for path in gone]


def _is_gone(value: str) -> bool:
    return os.path.isabs(value) and os.pathsep not in value and not os.path.exists(value)
