"""Replaces torch's big headers, for one source file, with copies that leave unused code out.

A header that is left out keeps its preprocessor lines, in their place. So the file gets the same
macros and the same standard headers as before, without which abs(-0.5f) could be 0.
"""

from __future__ import annotations

import os
import re
from itertools import islice
from pathlib import Path

from ninjafix.command.call import Call
from ninjafix.sources.header_choice import API, BIG, Choice, headers_in
from ninjafix.sources.includes import Unit
from ninjafix.sources.preprocessor import as_compiled, code_of, directives_in
from ninjafix.system.cache import memoize
from ninjafix.system.digest import digest
from ninjafix.system.text import encode

_INCLUDE = re.compile(r"#\s*include(?:_next)?\s*(<.*?>)")
_OF_TORCH = ("ATen", "c10", "torch")
_LOOKED_AT = 500  # files in such a folder
_ONLY_A_CONDITION = re.compile(r"#(if|el|endif)")


def may_be_light(call: Call, unit: Unit) -> bool:
    """A header that is forced in, named by a macro or yet to be written could need anything."""
    if call.options("forced") or not unit.is_all_known() or _included(unit).isdisjoint(BIG):
        return False
    own = (folder for folder in unit.include_dirs if unit.is_own(os.path.join(folder, "")))
    return not any(_overrides(folder, _root(unit)) for folder in own)


@memoize
def _overrides(folder: str, root: str) -> bool:
    """Whether it has its own version of one of torch's headers, which would not be read."""
    found = (path for top in _OF_TORCH for path in islice(Path(folder, top).rglob("*"), _LOOKED_AT))
    pairs = ((path, Path(root, path.relative_to(folder))) for path in found)
    return any(torchs.is_file() and not torchs.samefile(own) for own, torchs in pairs)


@memoize
def light_headers(unit: Unit, added: str) -> tuple[str, dict[str, bytes]]:
    """Return a folder to search first, and the files of it. `added` is more code that it has."""
    headers = headers_in(_root(unit))
    code = "\n".join([added, *map(code_of, unit.possible_inputs())])
    more = (headers.resolve("", argument) for argument in _INCLUDE.findall(added))
    choice = Choice(headers, _included(unit) | set(filter(None, more)), code)
    texts = {}
    for name in filter(choice.brought.__contains__, BIG):
        texts[_short(name)] = _copy(choice, name)
        if name.startswith(API):  # torch includes these by both names
            texts[name] = f"#include <{_short(name)}>\n"
    # Named for its content, so that ninja sees a change as a new command.
    folder = f"light_{digest(encode(repr(texts)))[:12]}"
    return folder, {f"{folder}/{name}": encode(text) for name, text in texts.items()}


def _root(unit: Unit) -> str:
    return os.path.dirname(os.path.dirname(unit.find("ATen/ATen.h") or ""))


@memoize
def _included(unit: Unit) -> set[str]:
    """Return the headers of torch that the source and the project's own headers name."""
    root = _root(unit)
    found = (include.found for include in unit.includes(unit.is_own))
    return {
        path[len(root) + 1 :] for path in found if root and path and path.startswith(f"{root}/")
    }


def _short(name: str) -> str:
    return name[len(API) :] if name.startswith(API) else name


def _copy(choice: Choice, name: str) -> str:
    """Return the text of a big header, with all that it includes treated by `_lines_for`."""
    code = as_compiled(f"{choice.headers.root}/{name}")
    done = {name}
    parts = []
    end = 0
    for directive in directives_in(code):
        if directive.keyword == "include":
            seen = set(done) if directive.conditional else done
            parts += [
                code[end : directive.start],
                *_lines_for(choice, name, directive.argument, seen),
            ]
            end = directive.end
    return re.sub(r"\n\s*\n", "\n", "\n".join([*parts, code[end:], ""]))


def _lines_for(choice: Choice, includer: str, argument: str, done: set[str]) -> list[str]:
    """Return what stands for one #include. `done` has those that are sure to be there."""
    name = choice.headers.resolve(includer, argument)
    if (name or argument) in done:
        return []
    done.add(name or argument)
    if not name:
        return [f"#include {argument}"]
    if name in choice.kept:
        return [f"#include <{_short(name)}>"]
    lines = []
    for keyword, text, is_conditional in choice.headers[name].directives:
        if keyword == "include":
            lines += _lines_for(choice, name, text, set(done) if is_conditional else done)
        else:
            lines.append(f"#{keyword} {text}")
    if all(map(_ONLY_A_CONDITION.match, lines)):
        return []
    guard = "NINJAFIX_READ_" + re.sub(r"\W", "_", name)
    return [f"#ifndef {guard}", f"#define {guard}", *lines, "#endif"]
