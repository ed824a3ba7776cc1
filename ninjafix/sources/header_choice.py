"""Chooses which of torch's headers a source file needs, of those that a big one brings."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from functools import cached_property
from typing import Iterable, Iterator

from ninjafix.sources.declarations import (
    OPERATOR,
    Declaration,
    Header,
    read_header,
    words_for_torch,
    words_in,
)
from ninjafix.system.cache import cached_on_disk, memoize
from ninjafix.system.files import stamp

API = "torch/csrc/api/include/"  # a second include directory, inside the first
# These mostly include others. Their own code is always kept.
LISTS_OF_OPERATORS = ("ATen/Functions.h", "ATen/NativeFunctions.h", "ATen/Operators.h")
BIG = (
    *LISTS_OF_OPERATORS,
    *("ATen/ATen.h", "torch/extension.h", "torch/script.h"),
    *(f"{API}torch/{name}.h" for name in ("types", "all", "torch")),
)
# Macros declare most of what these have.
_ALWAYS = ("ATen/core/Tensor.h", "ATen/Dispatch.h", "ATen/TensorOperators.h")
# Code can use what is in these without naming them.
_OPEN_NAMESPACES = {"at", "c10", "torch", "caffe2", "std", "headeronly"}
# Its members have the names of the operators, and call only at::_ops.
_GENERATED = re.compile(r"ATen/ops/|ATen/core/TensorBody\.h")
_OF_BINDINGS = re.compile(r"pybind11|py|PYBIND11_\w+")


class Headers:
    """Those under one torch's include directory, by their paths in it."""

    def __init__(self, root: str) -> None:
        self.root = root
        self._read: dict[str, Header] = {}
        self._includes: dict[str, list[str]] = {}
        stamps = [__file__, read_header.__code__.co_filename, *(f"{root}/{name}" for name in BIG)]
        stored = cached_on_disk("headers", stamps, self._read_all)
        for name, (stamped, fields) in stored.items():
            if stamped == stamp(f"{root}/{name}"):  # the user may have edited it
                self._read[name] = Header(*fields)

    def _read_all(self) -> dict[str, tuple[object, Header]]:
        names = self.closure(filter(self.exists, BIG), False)
        return {name: (stamp(f"{self.root}/{name}"), self[name]) for name in names}

    def __getitem__(self, name: str) -> Header:
        if name not in self._read:
            self._read[name] = read_header(f"{self.root}/{name}")
        return self._read[name]

    def exists(self, name: str) -> bool:
        return name in self._read or os.path.isfile(f"{self.root}/{name}")

    def resolve(self, includer: str, argument: str) -> str | None:
        """Return the header of an #include, or None if that is not one of torch's."""
        name = argument[1:-1]
        beside = (
            [os.path.normpath(f"{os.path.dirname(includer)}/{name}")] if '"' in argument else []
        )
        return next(filter(self.exists, [*beside, name, API + name]), None)

    def includes(self, name: str) -> list[str]:
        if name not in self._includes:
            named = (text for keyword, text, _ in self[name].directives if keyword == "include")
            found = (self.resolve(name, argument) for argument in named)
            self._includes[name] = list(filter(None, found))
        return self._includes[name]

    def closure(
        self, names: Iterable[str], stop_at_big: bool, known: Iterable[str] = ()
    ) -> set[str]:
        """Return these and all that they may include, but for the `known` ones."""
        skipped = set(known)
        found = set(names) - skipped
        pending = list(found)
        while pending:
            name = pending.pop()
            for other in () if stop_at_big and name in BIG else self.includes(name):
                if other not in found and other not in skipped:
                    found.add(other)
                    pending.append(other)
        return found


@memoize
def headers_in(root: str) -> Headers:
    return Headers(root)


class Choice:
    """`included` are the headers of torch that a file names, and `code` is all its own."""

    def __init__(self, headers: Headers, included: set[str], code: str) -> None:
        self.headers = headers
        self.brought = headers.closure(included, stop_at_big=False)
        self.kept: set[str] = set()
        self._words: set[str] = set()
        self._calls: set[str] = set()  # made by the headers that are kept
        self._for_torch: set[str] = set()  # the words that may mean something in `torch::`
        self._mention(words_in(code), words_for_torch(code))
        big = self.brought.intersection(BIG)
        new = {*included, *big, *self.brought.intersection(_ALWAYS)}
        while new:
            self._keep(new)
            new = set(filter(self._is_needed, self.brought - self.kept))

    def _keep(self, names: set[str]) -> None:
        for name in self.headers.closure(names, stop_at_big=True, known=self.kept):
            self.kept.add(name)
            header = self.headers[name]
            if not _GENERATED.match(name):
                self._calls.update(header.calls.split())
            # Such a header counts on all that the big one brings.
            big = set(self.headers.includes(name)).intersection(BIG).difference(LISTS_OF_OPERATORS)
            if big or name in BIG:
                words = set(header.words.split())
                self._mention(words, set() if name.startswith("ATen/") else words)

    def _mention(self, words: set[str], for_torch: set[str]) -> None:
        """A macro mentions the words of its text too."""
        self._for_torch |= for_torch
        while words - self._words:
            new = words - self._words
            self._words |= new
            words = {word for each in new for word in self._macros.get(each, ())}
            self._for_torch |= words

    @cached_property
    def _macros(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = defaultdict(list)
        for name in self.brought:
            for macro, words in self.headers[name].macros.items():
                found[macro] += words.split()
        return found

    @cached_property
    def _homes(self) -> dict[str, set[str]]:
        """For each class, the headers that define one of that name."""
        found = defaultdict(set)
        for name in self.brought:
            for each in self._declarations(name):
                if each.is_type:
                    found[each.name].add(name)
        return found

    def _declarations(self, name: str) -> Iterator[Declaration]:
        return (Declaration(*fields) for fields in self.headers[name].declarations)

    def _is_needed(self, name: str) -> bool:
        return bool(self.why_needed(name))

    def why_needed(self, name: str) -> str:
        # Macros open the namespaces of these two libraries, so each is taken as a whole.
        if name.startswith("fmt/"):
            return "fmt" if "fmt" in self._words else ""
        # A conversion that is missing would fail only when the function is called.
        if name.startswith("pybind11/") or "type_caster" in self.headers[name].words:
            return next(filter(_OF_BINDINGS.fullmatch, self._words), "")
        is_operator = name.startswith("ATen/ops/")
        for each in self._declarations(name):
            namespaces = set(each.namespace.split()) - _OPEN_NAMESPACES
            if is_operator and each.name in self._calls and not namespaces:
                return each.name
            if namespaces <= self._words and self._is_used(each):
                return f"{each.namespace} {each.name}"
        return ""

    def _is_used(self, declaration: Declaration) -> bool:
        words = self._for_torch if declaration.namespace == "torch" else self._words
        if declaration.name not in words and declaration.name not in (OPERATOR, ""):
            return False
        # An operator or a specialisation can be chosen only once its classes are there.
        homes = filter(None, map(self._homes.get, declaration.parameters.split()))
        return all(self.kept & each for each in homes)
