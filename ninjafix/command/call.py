"""The compiler calls in a command line: read by role, and edited word by word."""

from __future__ import annotations

import os
import re
from typing import Iterator, NamedTuple, Sequence

from ninjafix.command import flags
from ninjafix.command.flags import GCC, HIPCC, INPUT, MSVC, NVCC, UNKNOWN, VALUE
from ninjafix.command.words import OPERATORS, Edit, Words, quote, requote

NVCC_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")

_SOURCE = re.compile(r"\.(c|cc|cp|cpp|cxx|c\+\+|C|cu|hip|mm?|S|s|sycl)$")
_NOT_CXX = (".c", ".m", ".S", ".s")
_NOT_COMPILERS = frozenset(("cp", "mv", "ln", "rm", "echo", "test", "mkdir", "cd", "sh", "bash"))
_WRAPPERS = frozenset(("env", "nice", "ionice", "time", "timeout", "taskset", "xcrun", "cmake"))
_ASSIGNMENT = re.compile(r"\w+=")
_REDIRECTION = re.compile(r"\d?[<>]")
# New flags are added after the last word that has none of these roles.
_NOT_FLAGS = frozenset((INPUT, VALUE, "output", "no_link", "deps", "depfile", "language"))


class Option(NamedTuple):
    name: str
    value: str
    first: int  # indices of its words
    last: int


class Command:
    """A whole command line, and the changes made to it so far."""

    def __init__(self, text: str, windows: bool = False) -> None:
        self.windows = windows
        self.words = Words(text, windows)
        self.values = self.words.values
        self.replaced: dict[int, str] = {}  # as written; empty for a removed word
        self.appended: dict[int, list[str]] = {}

    def calls(self) -> list[Call]:
        calls = (Call.between(self, start, end) for start, end in self._simple_commands())
        return [call for call in calls if call]

    def _simple_commands(self) -> Iterator[tuple[int, int]]:
        start = 0
        for index, word in enumerate(self.words.raw):
            is_comment = word.startswith("#") and not self.windows
            if word in OPERATORS or is_comment:
                yield start, index
                start = index + 1
            if is_comment:
                return
        yield start, len(self.words.raw)

    def set(self, index: int, value: str) -> None:
        if value != self.values[index] and self.replaced.get(index) != "":
            self.values[index] = value
            raw = self.words.raw[index]
            old = self.words.values[index]
            self.replaced[index] = requote(raw, old, value, self.windows)

    def replace(self, first: int, last: int, words: Sequence[str] = ()) -> None:
        self.replaced.update(dict.fromkeys(range(first, last + 1), ""))
        self.replaced[first] = " ".join([quote(word, self.windows) for word in words])

    def prepend(self, index: int, words: Sequence[str]) -> None:
        self.prepend_text(index, " ".join(quote(word, self.windows) for word in words))

    def prepend_text(self, index: int, shell_text: str) -> None:
        kept = self.replaced.get(index, self.words.raw[index])
        self.replaced[index] = f"{shell_text} {kept}".strip()

    def append(self, index: int, words: Sequence[str]) -> None:
        self.appended.setdefault(index, []).extend([quote(word, self.windows) for word in words])

    def edits(self) -> list[Edit]:
        changed = sorted({*self.replaced, *self.appended})
        starts = self.words.starts() if changed else []
        raw = self.words.raw
        edits: list[Edit] = []
        for index in changed:
            new = self.replaced.get(index, raw[index])
            added = " ".join(self.appended.get(index, ()))
            start = starts[index]
            end = start + len(raw[index])
            if new != raw[index]:
                new = " ".join(filter(None, [new, added]))
                spaced = index and starts[index - 1] + len(raw[index - 1]) < start
                edits.append((start - 1 if spaced and not new else start, end, new))
            elif added:
                edits.append((end, end, f" {added}"))
        return edits


class Call:
    """One run of a compiler or linker, with any launcher before it."""

    def __init__(self, command: Command, start: int, at: int, end: int, family: str) -> None:
        self.command = command
        self.start = start
        self.at = at  # the index of the program
        self.end = end
        self.family = family
        self._roles = roles = list(map(flags.ROLES[family], command.values[at + 1 : end]))
        self._names = names = [role[0] for role in roles]
        for index in [i for i, role in enumerate(roles[:-1]) if role[1] < 0]:
            if names[index] != VALUE:
                names[index + 1] = VALUE
        if roles and roles[-1][1] < 0 and names[-1] != VALUE:
            names[-1] = flags.OTHER  # its value is missing
            roles[-1] = flags.Role(flags.OTHER)
        self.sources = [o.value for o in self.options(INPUT) if _SOURCE.search(o.value)]

    @classmethod
    def between(cls, command: Command, start: int, end: int) -> Call | None:
        """Return the compiler call in a range of words, or None if they run no compiler."""
        values = command.values
        first = next((i for i in range(start, end) if not _ASSIGNMENT.match(values[i])), end - 1)
        name = flags.program_name(values[first]) if start < end else ""
        if end - first < 2 or name in _NOT_COMPILERS:
            return None
        for at in range(first, end - 1):
            word = values[at]
            if _SOURCE.search(word) or (word.startswith("-") and name not in _WRAPPERS):
                break
            family = None if _ASSIGNMENT.match(word) else flags.family_of(word)
            if family and (at == first or any(w[:1] in "-/@" for w in values[at + 1 : end])):
                return cls(command, start, at, end, family)
        # Recognise a compiler with an unknown name by its arguments.
        words = values[first:end]
        if name in _WRAPPERS or "-o" not in words or not ("-c" in words or "-shared" in words):
            return None
        is_nvcc = any(w.startswith(("-gencode", "--compiler-options", "-Xcompiler")) for w in words)
        at = first + (name in flags.LAUNCHERS)
        return cls(command, start, at, end, NVCC if is_nvcc else UNKNOWN)

    @property
    def program(self) -> str:
        return self.command.values[self.at]

    @property
    def launchers(self) -> list[str]:
        return self.command.values[self.start : self.at]

    @property
    def arguments(self) -> list[str]:
        return self.command.values[self.at + 1 : self.end]

    @property
    def links(self) -> bool:
        return "no_link" not in self._names and INPUT in self._names

    @property
    def compiles(self) -> bool:
        return bool(self.sources) or ("no_link" in self._names and "language" in self._names)

    @property
    def compiles_cxx(self) -> bool:
        language = self.value("language")
        if language:
            return self.compiles and language in ("c++", "cu", "cuda", "hip", "objective-c++")
        return any(not source.endswith(_NOT_CXX) for source in self.sources)

    @property
    def is_hip(self) -> bool:
        offloads = any(target.startswith("gfx") for target in self.values("offload"))
        return self.family == HIPCC or offloads

    @property
    def is_host_compiler(self) -> bool:
        is_linker = self.family == MSVC and flags.program_name(self.program).endswith("link")
        return self.family in (GCC, MSVC, UNKNOWN) and not is_linker and not self.is_hip

    @property
    def std(self) -> int | None:
        return flags.std_number(self.value("std") or "")

    @property
    def macros(self) -> list[str]:
        """The names that it defines or undefines."""
        return [re.split("[=(]", value)[0] for value in self.values("define")]

    def is_tool(self, tool: str) -> bool:
        """Whether this call is what a policy means by "nvcc", "cxx" or "link"."""
        if tool == "link":
            return self.links
        is_device = self.family == NVCC or self.is_hip
        if tool == "nvcc":
            return is_device and (self.compiles or not self.links)
        return self.compiles and not is_device

    def options(self, name: str) -> list[Option]:
        values = self.command.values
        found = []
        index = -1
        for _ in range(self._names.count(name)):
            index = self._names.index(name, index + 1)
            at = self.at + 1 + index
            value_at = self._roles[index].value_at
            if value_at < 0:
                found.append(Option(name, values[at + 1], at, at + 1))
            else:
                found.append(Option(name, values[at][value_at:], at, at))
        return found

    def all_options(self) -> list[Option]:
        options = [o for name in set(self._names) - {VALUE} for o in self.options(name)]
        return sorted(options, key=lambda option: option.first)

    def values(self, name: str) -> list[str]:
        return [option.value for option in self.options(name)]

    def value(self, name: str) -> str | None:
        """Return an option's last value, which is the one that the compiler uses."""
        return self.options(name)[-1].value if name in self._names else None

    def words(self, option: Option) -> list[str]:
        return self.command.values[option.first : option.last + 1]

    def set_value(self, option: Option, value: str) -> None:
        word = self.command.values[option.last]
        self.command.set(option.last, word[: len(word) - len(option.value)] + value)

    def remove(self, option: Option) -> None:
        self.command.replace(option.first, option.last)

    def add(self, words: Sequence[str], before: str | None = None) -> None:
        """Add flags after the others, or ahead of the first option called `before`."""
        if not words:
            return
        if before and before in self._names:
            self.command.prepend(self.options(before)[0].first, words)
            return
        index = len(self._names) - 1
        skipped = _NOT_FLAGS - {INPUT} if self.links else _NOT_FLAGS
        for position, word in enumerate(self.command.words.raw[self.at + 1 : self.end]):
            if _REDIRECTION.match(word):
                index = position - 1
                break
        while index >= 0 and self._names[index] in skipped:
            index -= 1
        takes_next = index >= 0 and self._names[index + 1 : index + 2] == [VALUE]
        self.command.append(self.at + 1 + index + takes_next, words)


def with_nvcc_variables(call: Call) -> list[Call]:
    """Return an nvcc call, between calls for NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS."""
    texts = [os.environ.get(name) for name in NVCC_VARIABLES]
    before, after = (Command(f"nvcc {text}").calls() if text else [] for text in texts)
    return [*before, call, *after]
