"""Adding and removing individual flags."""

from __future__ import annotations

import shlex
from typing import Iterator, Sequence

from ninjafix.command.call import Call, Option


def add(call: Call, flags: Sequence[tuple[str, str]]) -> None:
    for words in _for(call, flags):
        if _add_beside_relative_dir(call, words):
            continue
        # Skip flags that are present, unless a later one overrides them, as -O0 does -O2.
        runs = _runs(call, words)
        later = call.command.values[runs[-1][-1].last + 1 : call.end] if runs else []
        if not runs or _name(words[0]) in map(_name, later):
            call.add(words)


def _add_beside_relative_dir(call: Call, words: list[str]) -> bool:
    """Give `-I/project/inc` the place and kind of `-Iinc`: the order decides which header wins."""
    if len(words) != 1 or not words[0].startswith("-I"):
        return False
    path = words[0][2:]
    options = call.options("include_dir")
    relative = [o for o in options if o.value and path.endswith((f"/{o.value}", f"\\{o.value}"))]
    if not relative:
        return False
    option = max(relative, key=lambda each: len(each.value))
    if path not in [each.value for each in options if each.first < option.first]:
        *flag, last = call.words(option)
        call.command.prepend(option.first, [*flag, last[: -len(option.value)] + path])
    return True


def remove(call: Call, flags: Sequence[tuple[str, str]]) -> None:
    for words in _for(call, flags):
        named = [[o] for o in _editable(call) if words == [call.words(o)[0].partition("=")[0]]]
        for run in _runs(call, words) + named:
            for option in run:
                call.remove(option)
        if len(words) == 1:
            _remove_forwarded(call, words[0])


def _for(call: Call, flags: Sequence[tuple[str, str]]) -> Iterator[list[str]]:
    for tool, flag in flags:
        if call.is_tool(tool):
            yield shlex.split(flag.replace("\\", "\\\\") if call.command.windows else flag)


def _name(flag: str) -> str:
    return "-O" if flag.startswith("-O") else flag.partition("=")[0].replace("-U", "-D", 1)


def _editable(call: Call) -> list[Option]:
    return [o for o in call.all_options() if o.name not in ("deps", "depfile", "output", "no_link")]


def _runs(call: Call, words: list[str]) -> list[list[Option]]:
    """Find each run of options that equals these words, whether written as `-a b` or `-a=b`."""
    options = _editable(call)
    runs = []
    for start, option in enumerate(options):
        own = call.words(option)
        if words in (["=".join(own)], ["".join(own)], own[0].split("=", 1)):
            runs.append([option])
            continue
        for end in range(start + 1, min(start + len(words), len(options)) + 1):
            if [word for each in options[start:end] for word in call.words(each)] == words:
                runs.append(options[start:end])
    return runs


def _remove_forwarded(call: Call, flag: str) -> None:
    """Remove a flag from the lists that nvcc passes to its host compiler."""
    for option in call.options("host"):
        listed = option.value.replace(",", " ").replace("'", "").split()
        if listed == [flag]:
            call.remove(option)
        elif flag in listed:
            call.set_value(option, ",".join(word for word in listed if word != flag))
