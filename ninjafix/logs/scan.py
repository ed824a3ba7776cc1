"""One pass over a log, keeping a bounded number of the lines that match a signature."""

from __future__ import annotations

import re
from itertools import islice
from typing import Callable, Container, Iterable, Iterator, Mapping, NamedTuple, Sequence

from ninjafix.logs.clues import clue_signatures
from ninjafix.logs.paste import clean, cleaned
from ninjafix.logs.signature import END, HARMLESS, SIGNS, VAGUE, Signature
from ninjafix.logs.templates import Match, template
from ninjafix.logs.window import Window, windows
from ninjafix.system.text import printable

MOST = 50  # distinct hits kept for each code
_MOST_WORDS = 1000  # matches of one word in a window; more are slow and add nothing
_WIDTH = 400  # of a line shown
_BEFORE = 4000  # characters kept before a hit, and from the start of the log
_PATHS = ("directory", "root", "script", "file")
_LIBRARIES = (
    r"cuda(?:rt(?:_static)?|devrt)?|cu(?:blas(?:Lt)?|rand|sparse|solver|fft|dnn|file|pti|tensor)"
    r"|nv(?:rtc|ToolsExt|JitLink|idia-ml|jpeg)|nccl|c10(?:_cuda|_hip)?|amdhip64|stdc\+\+"
    r"|torch(?:_cpu|_cuda|_hip|_python)?"
)
# Some programs log all of stderr at that level, so the line must also speak of a failure.
_LOGGED = re.compile(
    r"\bERROR\b(?!.{0,160}(?i:warn|dlerror|skipped \[))"
    r"[^\n]{0,120}?(?i:fail|could not|unable)[^\r\n]{0,200}"
)
_LOCATION = re.compile(
    r"(?P<file>^(?:[A-Za-z]:[\\/]|/)[^:]{1,300}?|[^\s:'(]{1,300})"
    r"(?::(?P<line>\d+)(?::\d+)?|\((?P<row>\d+)(?:,\d+)?\)) ?: "
)


class Hit(NamedTuple):
    code: str
    signature: Signature
    position: int
    line: str
    facts: dict[str, str]
    before: str = ""  # the text up to the match, where its traceback is
    after: str = ""  # the text from the match on
    shown: Container[str] = ()  # the clues and codes of the whole log, once that is read


class Scan:
    """The matches in a log: `hits` in order, and `clues` by name."""

    def __init__(
        self,
        chunks: Iterable[str],
        signatures: Sequence[Signature],
        classify: Callable[[str, Mapping[str, str]], str],
    ) -> None:
        """Of two signatures for the same words, the earlier wins.

        `classify` gets a signature's code and facts, and returns the hit's code, or "" for none.
        """
        self._signatures = signatures
        self._classify = classify
        self.hits: list[Hit] = []
        self.clues: dict[str, list[Hit]] = {}
        self._seen: dict[str, set[object]] = {}
        self._offset = 0
        self.head = ""  # where the command that was typed usually is
        self.logged: Hit | None = None  # the first line that a logger gives the level ERROR
        for window in windows(cleaned(map(self._note_level, chunks))):
            self.head = self.head or window.text[:_BEFORE].replace(END, "\n")
            self._read(window)
            self._offset += len(window.owned)
        self.hits.sort(key=lambda hit: hit.position)
        for hits in self.clues.values():
            hits.sort(key=lambda hit: hit.position)

    def _note_level(self, chunk: str) -> str:
        """Cleaning removes a logger's prefix, and with it the level."""
        found = None if self.logged or "ERROR" not in chunk else _LOGGED.search(chunk)
        if found:
            line = printable(clean(found[0]).strip())
            self.logged = Hit(VAGUE, Signature(VAGUE, ""), 0, line, {})
        return chunk

    def _read(self, window: Window) -> None:
        claimed = bytearray(len(window.dense))
        for signature in self._signatures:
            anchor = template(signature.template).anchor
            if not window.find(anchor):
                continue
            free = [at for at in window.find(anchor) if claimed.find(1, at, at + len(anchor)) < 0]
            for match in _matches(window, signature, free):
                facts = _dense_facts(window, match)
                code = self._classify(signature.code, facts)
                if code and signature.claims:
                    claimed[match.start : match.end] = b"\1" * (match.end - match.start)
                if code not in ("", HARMLESS) and match.anchor in window.owned:
                    self._keep(code, signature, window, match, facts)
        for signature in clue_signatures():
            # Backwards, as the latest clue is the nearest to the failure.
            places = window.find(template(signature.template).anchor)
            if not places:
                continue
            owned = [at for at in reversed(places) if at in window.owned]
            for match in islice(_matches(window, signature, owned), 1):
                hits = self.clues.setdefault(signature.code, [])
                hits.append(self._hit(signature.code, signature, window, match, ""))
                del hits[:-MOST]

    def _keep(
        self, code: str, signature: Signature, window: Window, match: Match, facts: dict[str, str]
    ) -> None:
        seen = self._seen.setdefault(code, set())
        wording = window.dense[match.end : match.end + 40] if code in SIGNS else ""
        key = (signature, wording, *facts.values())
        if key not in seen and len(seen) < MOST:
            seen.add(key)
            hit = self._hit(code, signature, window, match, _line(window, match))
            start = window.place(match.anchor)
            before = window.folded[max(start - _BEFORE, 0) : start]
            after = window.folded[start : start + 2 * _WIDTH]
            self.hits.append(hit._replace(before=before, after=after))

    def _hit(self, code: str, signature: Signature, window: Window, match: Match, line: str) -> Hit:
        position = self._offset + match.anchor - window.owned.start
        return Hit(code, signature, position, line, {**_location(line), **_facts(window, match)})


def _matches(window: Window, signature: Signature, places: list[int]) -> Iterator[Match]:
    matches = template(signature.template).find(window, places)
    if not signature.whole:
        return matches
    return (match for match in islice(matches, _MOST_WORDS) if _is_whole(window, match))


def _is_whole(window: Window, match: Match) -> bool:
    start, end = window.span(match.start, match.end)
    edges = window.folded[start - 1 : start + 1], window.folded[end - 1 : end + 1]
    return not any(re.fullmatch(r"[\w-]\w", edge) for edge in edges)


def _dense_facts(window: Window, match: Match) -> dict[str, str]:
    return _qualified({key: window.dense[slice(*span)] for key, span in match.facts.items()})


def _facts(window: Window, match: Match) -> dict[str, str]:
    facts = {}
    for key, (start, end) in match.facts.items():
        spaced = window.folded[slice(*window.span(start, end))] if end > start else ""
        if key in _PATHS or key == "header":
            value = re.sub(r" *\n *", "", spaced)
            if key == "header" and not re.match(r"/|[A-Z]:", value):
                value = value.replace(" ", "")
        elif _is_open(window, match, end):
            value = _first_word(spaced)
        else:
            value = "".join(spaced.split())
        facts[key] = printable(value.replace(END, "")).rstrip("'")
    return _qualified(facts)


def _is_open(window: Window, match: Match, end: int) -> bool:
    """Whether nothing marks the end of this value, so it may include the next word or line."""
    return end == match.end and "'" not in window.dense[end - 1 : end + 1]


def _qualified(facts: dict[str, str]) -> dict[str, str]:
    if "scope" in facts:
        facts["name"] = f"{facts.pop('scope')}::{facts['name']}"
    return facts


def _first_word(spaced: str) -> str:
    """Cut a value at its first space, unless joining the pieces gives a known name."""
    words = spaced.split()
    joined = ("".join(words[:count]) for count in range(min(len(words), 4), 1, -1))
    known = rf"{_LIBRARIES}|(?:compute_|sm_|gfx)\d{{2,3}}[af]?|\d\d"
    return next((word for word in joined if re.fullmatch(known, word)), "".join(words[:1]))


def _line(window: Window, match: Match) -> str:
    """Return the line with the match, or the part around the match if the line is long."""
    stops = (first + 1 for first, end in match.facts.values() if _is_open(window, match, end))
    start, end = window.span(match.start, next(stops, match.end))
    text = window.text
    first = text.rfind("\n", max(start - _WIDTH, 0), start) + 1
    last = text.find("\n", end, end + _WIDTH)
    if start - first > _WIDTH:
        first = max(text.rfind(" ", start - 100, max(start - 8, 0)) + 1, start - 100)
    if last < 0:
        last = len(text) if len(text) < end + _WIDTH else end + 100
    line = " ".join(text[first:last].replace(END, "").split())
    return printable(line if len(line) <= 2 * _WIDTH else f"{line[:_WIDTH]} ... {line[-200:]}")


def _location(line: str) -> dict[str, str]:
    found = _LOCATION.search(line)
    return {"file": found["file"], "line": found["line"] or found["row"]} if found else {}
