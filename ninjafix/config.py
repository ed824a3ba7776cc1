"""Reading a policy from command-line options and TOML files."""

from __future__ import annotations

import functools
import os
import re
import shlex
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from ninjafix.machine.settings_file import read_settings
from ninjafix.model.errors import PolicyError
from ninjafix.model.gpus import normalise_gpus
from ninjafix.model.host import Argv
from ninjafix.model.policy import TOOLS, Policy
from ninjafix.model.targets import parse_arch
from ninjafix.system.files import user_dir

_ALIASES = {
    **dict.fromkeys(("l", "lib_dir", "library_dir", "library_dirs"), "lib_dirs"),
    **dict.fromkeys(("i", "include_dir"), "include_dirs"),
    **{f"{key}s": key for key in ("map_path", "add_flag", "remove_flag", "gpu")},
    "cuda_home": "nvcc",
}
_DEPFILE_FLAG = re.compile(
    r"-M(M?D?|[FTQ].*)|[-/]showIncludes|--generate-(nonsystem-)?dependencies.*|--dependency-.*"
)
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")


def load_policy(options: Mapping[str, Any], file: str | os.PathLike[str] | None = None) -> Policy:
    """Merge the user's default policy file, `file` and `options`. Later ones win."""
    layers = list(map(_as_policy, _layers(options, file)))
    no_ptx = any(layer.no_ptx for layer in layers)
    return functools.reduce(Policy.then, layers)._replace(no_ptx=no_ptx)


def load_places(options: Mapping[str, Any], file: str | os.PathLike[str] | None = None) -> Argv:
    """Return `wheels_from`. It may hold a password, so it is no part of the stored policy."""
    layers = reversed(_layers(options, file))
    return tuple(dict.fromkeys(place for each in layers for place in each.get("wheels_from", ())))


def _layers(
    options: Mapping[str, Any], file: str | os.PathLike[str] | None
) -> list[dict[str, Any]]:
    default = user_dir("config") / "policy.toml"
    paths = [default] if os.path.isfile(default) else []
    if file is not None:
        paths.append(Path(file))
    return [*map(_read, paths), _parse(options, os.curdir)]


def parse_policy(values: Mapping[str, Any], base: str) -> Policy:
    """Validate raw option values. Relative paths are resolved against `base`."""
    return _as_policy(_parse(values, base))


def _as_policy(fields: dict[str, Any]) -> Policy:
    return Policy(**{key: value for key, value in fields.items() if key != "wheels_from"})


def _parse(values: Mapping[str, Any], base: str) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for typed, value in values.items():
        key = typed.lower().lstrip("-").replace("-", "_")
        key = _ALIASES.get(key, key)
        if key not in _PARSERS:
            raise _unknown_key(typed, key)
        if value is None or value in ((), []):
            continue
        try:
            if key in fields:
                raise PolicyError("is given twice")
            fields[key] = _PARSERS[key](_texts(value), base)
        except PolicyError as error:
            raise PolicyError(f"{typed.replace('_', '-')}: {error}", error.tip) from None
    return fields


def _read(path: Path) -> dict[str, Any]:
    return read_settings(path, lambda table: _parse(table, str(path.parent)))


def _unknown_key(typed: str, key: str) -> PolicyError:
    import difflib

    close = difflib.get_close_matches(key, [*_PARSERS, *_ALIASES], n=1)
    keys = [_ALIASES.get(close[0], close[0])] if close else _PARSERS
    names = ", ".join(keys).replace("_", "-")
    tip = f"Did you mean {names}?" if close else f"The keys, all at the top level, are: {names}."
    return PolicyError(f"unknown key {typed!r}", tip)


def _texts(value: Any) -> list[str]:
    items = value if isinstance(value, (list, tuple)) else [value]
    if any(not isinstance(item, (str, int, float, os.PathLike)) for item in items):
        raise PolicyError("expected text, a number or a list of them")
    texts = [str(item).strip() for item in items]
    if not all(texts):
        raise PolicyError("the value is empty")
    if any(re.search("[\x00-\x1f]", text) for text in texts):
        raise PolicyError("a value cannot contain a line break or another control character")
    return texts


def _one(texts: Sequence[str]) -> str:
    if len(texts) > 1:
        raise PolicyError(f"expected one value, not {len(texts)}")
    return texts[0]


def _switch(texts: Sequence[str], base: str) -> bool:
    word = _one(texts).lower()
    if word not in ("true", "false"):
        raise PolicyError(f"expected true or false, not {texts[0]!r}")
    return word == "true"


def _std(texts: Sequence[str], base: str) -> int:
    match = re.fullmatch(r"(?i)(?:(?:c|gnu)\+\+)?(11|14|17|20|23|26|29)(?:\.0)?", _one(texts))
    if not match:
        raise PolicyError(f"{texts[0]!r} is not a C++ standard", "Write 11, 14, 17, 20 or 23.")
    return int(match[1])


def _path(text: str, base: str) -> str:
    if _WINDOWS_PATH.match(text):
        return text
    return os.path.abspath(os.path.join(base, os.path.expanduser(text)))


def _paths(texts: Sequence[str], base: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_path(text, base) for text in texts))


def _place(text: str, base: str) -> str:
    from ninjafix.packages.publishers import known_publishers

    scheme, is_url, rest = text.partition("://")
    if text.lower() in known_publishers():
        return text.lower()
    if is_url and scheme.lower() == "https":
        return f"https://{rest}"
    if is_url and scheme.lower() == "file":
        from urllib.request import url2pathname

        return _path(url2pathname(rest), base)
    if is_url:
        tip = "Use HTTPS, or download the wheel yourself and name its folder."
        raise PolicyError(f"{text} is not HTTPS, so anyone on the way could change its wheels", tip)
    return _path(text, base)


def _program(texts: Sequence[str], base: str) -> str:
    """Parse a program. A name without a slash is left for the shell to find on PATH."""
    text = _one(texts)
    if re.match(r"[\w+.-]+ ", text) and not os.path.exists(os.path.join(base, text)):
        raise PolicyError(
            f"{text!r} is not one program", "Put the rest in --launcher or --add-flag."
        )
    return _path(text, base) if re.search(r"[/\\]", text) else text


def _nvcc(texts: Sequence[str], base: str) -> str:
    return "nvcc" if texts == ["nvcc"] else _path(_one(texts), base)


def _moves(texts: Sequence[str], base: str) -> tuple[tuple[str, str], ...]:
    pairs = [text.partition("=")[::2] for text in texts]
    for text, (old, new) in zip(texts, pairs):
        if not old.rstrip("/\\") or not new:
            raise PolicyError(f"{text!r} is not OLD=NEW")
    return tuple((os.path.expanduser(old).rstrip("/\\"), _path(new, base)) for old, new in pairs)


def _flags(texts: Sequence[str], base: str) -> tuple[tuple[str, str], ...]:
    pairs = []
    for text in texts:
        tool, _, flag = (part.strip() for part in text.partition(":"))
        if tool.lower() not in TOOLS or not flag:
            raise PolicyError(f"{text!r} is not TOOL:FLAG", "TOOL is nvcc, cxx or link.")
        try:
            shlex.split(flag)
        except ValueError:
            raise PolicyError(f"{text!r} has an unclosed quote or escape") from None
        pairs.append((tool.lower(), flag))
    return tuple(pairs)


def _removable_flags(texts: Sequence[str], base: str) -> tuple[tuple[str, str], ...]:
    pairs = _flags(texts, base)
    for _, flag in pairs:
        if flag.split()[0] in ("-c", "-o"):
            raise PolicyError(f"{flag} cannot be removed: ninja needs the output file")
        if any(map(_DEPFILE_FLAG.fullmatch, shlex.split(flag))):
            raise PolicyError(f"{flag} cannot be removed: edits to headers would not be detected")
    return pairs


_PARSERS: dict[str, Callable[[list[str], str], Any]] = {
    "arch": lambda texts, base: parse_arch(",".join(texts)),
    "std": _std,
    "nvcc": _nvcc,
    **dict.fromkeys(("no_ptx", "no_compat", "fast"), _switch),
    **dict.fromkeys(("ccbin", "cxx", "launcher"), _program),
    **dict.fromkeys(("lib_dirs", "include_dirs"), _paths),
    "wheels_from": lambda texts, base: tuple(_place(text, base) for text in texts),
    "map_path": _moves,
    "add_flag": _flags,
    "remove_flag": _removable_flags,
    "gpu": lambda texts, base: normalise_gpus(",".join(texts)),
}
