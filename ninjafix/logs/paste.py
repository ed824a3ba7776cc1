"""Undo what terminals, loggers, notebooks and editors do to a log."""

from __future__ import annotations

import codecs
import html
import re
from typing import BinaryIO, Iterable, Iterator

from ninjafix.model.errors import NinjafixError

CHUNK = 1 << 17

_ARCHIVES = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"\x89PNG", b"\x7fELF")
_UNICODE = "utf_8 utf_16 utf_16_le utf_16_be utf_32 utf_32_le utf_32_be"
# Each one more adds wrong guesses: with cp949, short Chinese messages are read as Korean.
_CODE_PAGES = "gbk cp932 cp866 cp1251 cp1252 cp850"
# In cp1252 and GBK. Alone they look like letters of cp850; undecoded, they still count as quotes.
_CURLY_QUOTE = re.compile(rb"[\x91-\x94]|\xa1[\xae-\xb1]")

_ESCAPE = re.compile(
    r"""\\(?:
        (?P<path>(?<=\b[A-Z]:\\)\w[^\s'":]{0,250}?\.(?:c(?:c|pp|uh?)?|h(?:pp)?|py)\b)  # C:\a\new.cu
      | n",\s{0,20}"                                # between two lines of a notebook
      | (?<!bin\\)(?<!ipts\\)(?:r\\)?n(?![\w.-]{1,40}\\[^nrtux\\'"\s])  # not C:\new\bin\nvcc
      | [\\'"] | u[0-9a-fA-F]{4} | x[0-9a-f]{2}(?:\\x[0-9a-f]{2}){0,11} | 033 | t(?![a-z])
    )""",
    re.VERBOSE,
)
_ENTITY = re.compile(r"&(?:quot|apos|amp|lt|gt|nbsp|[lr][sd]quo|#\d{2,5}|#x[0-9a-fA-F]{2,4});")
# What a terminal's "copy as HTML" leaves. A bare <span> is the C++ header.
_TAG = re.compile(r"</?(?:b|pre)>|</(?:font|span)>|<(?:font color|span style)=[^<>\n]{1,120}>")
# UTF-8 quotes read as Windows-1252, Latin-1 or code page 437.
_MOJIBAKE = re.compile("â(?:€[˜™œ\x9d]|\x80[\x98\x99\x9c\x9d])|ΓÇ[ÿÖ£¥]")
_COLOUR = re.compile(r"\x1b(?:\[[\d;?]{0,30}[A-Za-z]|\][^\x07\x1b\n]{0,300}(?:\x07|\x1b\\)|\(B)")
# Wraps fall inside colour codes too, and the escape character itself is often lost or spelled out.
_WRAPPED_COLOUR = re.compile(r"\x1b[\s>|]{0,40}\[[\d;\s>|]{0,60}[mK]")
_DEAD_COLOUR = re.compile(r"(?:\^\[|[␛←\ufffd])?\[(?:\d\d?(?:;\d{1,3}){0,5}m|[mK](?![a-z\]]))")
_SPACE = re.compile("[\t\xa0\u2002-\u200a\u202f\u3000│┃]")
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u200b-\u200f\u2060]")

_LEVEL = r"(?:DEBUG|INFO|WARN(?:ING)?|ERROR|CRITICAL|std(?:out|err))"
_CLOCK = r"\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_TIME = rf"(?:\d{{4}}[-/]\d\d[-/]\d\d[T ])?{_CLOCK}"
_SOURCE = r"\[[\w.:/-]{1,60}\]"
# These cannot be part of a message, so they are removed even inside joined lines.
_PLAIN_PREFIX = rf"""
    \#\d{{1,3}}\ \d{{1,5}}\.\d{{1,3}}(?=\s)         # Docker
  | \[(?:rank|default)\ ?\d{{1,5}}\]:? | \[\d+,\d+\]<std(?:out|err)>:
  | \([\w.]{{1,40}}\ pid=\d+[^)\n]{{0,40}}\)        # Ray, vLLM
  | (?:\[{_TIME}\]|{_TIME})(?:\ -\ [\w.]{{1,40}}(?=\ -\ ))?
        (?:[ |-]{{1,3}}\[?{_LEVEL}\]?(?:\ {_SOURCE}|\ [\w.]{{1,40}}:(?=\ ))?(?::|\ -(?=\ ))?)?
  | {_LEVEL}(?::[\w.]{{1,40}}:|\ \d\d-\d\d\ {_CLOCK}(?:\ {_SOURCE})?)
  | [IWE]\d{{4}}\ {_CLOCK}\ \d+\ [\w./-]{{1,99}}:\d+\]   # torch's own logger
  | \[{_LEVEL}\]:? | \#\#\[\w{{1,9}}\] | E(?=\ \ \ )
"""
_LINE_PREFIX = r"""
    \#\d{1,3}(?=\ ) | (?:\d\.\d{3}|\d\d\.\d\d|\d{3,5}\.\d)(?=\ ) | =>(?:\ \#)? | >+ | E(?=\ \ )
  | \d{1,3}> | remote: | (?:DEBUG|INFO)(?=\ ) | [\w.-]{1,40}[-_]\d{1,2}\ +\|
"""
_AT_START = re.compile(rf"\n(?:\ {{0,40}}(?:{_PLAIN_PREFIX}|{_LINE_PREFIX})){{1,8}}", re.VERBOSE)
_WITHIN = re.compile(rf"""[ '"](?=[\#\[(\dDIWEC])(?:{_PLAIN_PREFIX})""", re.VERBOSE)
# The number in `Error: 0.031` is a measure, and not Docker's time.
_JOINED = re.compile(rf"(?!(?<=\ Error[:：])\ 0\.)\ (?:{_LINE_PREFIX})", re.VERBOSE)


def read(stream: BinaryIO) -> Iterator[str]:
    """Yield the text of a stream in chunks."""
    data = stream.read(CHUNK)
    if data.startswith(_ARCHIVES):
        raise NinjafixError("this is a compressed or binary file, not a log", "Give it as text.")
    while data and data.isascii() and b"\0" not in data:  # which shows no encoding yet
        yield data.decode()
        data = stream.read(CHUNK)
    decoder = codecs.getincrementaldecoder(_encoding(data))("replace")
    while data:
        yield decoder.decode(data)
        data = stream.read(CHUNK)
    yield decoder.decode(b"", True)


def _encoding(start: bytes) -> str:
    head = start.replace(bytes(8), b"")[:4096]  # a rotated log starts with a hole
    if head.count(0, 0, 400) > 8:  # as in UTF-16 and UTF-32
        sample = head.replace(b"\x1b", b" ")  # colour codes would count against the right one
        candidates = _UNICODE
    elif _is_mostly_utf8(start):
        return "utf-8"
    else:
        # The library probes only a few places, and most lines of any log are ASCII.
        lines = [line for line in start.splitlines() if not _CURLY_QUOTE.sub(b"", line).isascii()]
        sample = b"\n".join(lines[:20])
        candidates = _CODE_PAGES

    from charset_normalizer import from_bytes  # slow to import

    guess = from_bytes(
        sample,
        cp_isolation=candidates.split(),
        threshold=100,  # no log looks like prose, so only rank them
        language_threshold=0,  # there may be only one short message
        preemptive_behaviour=False,  # a quoted `coding: latin-1` says nothing of the log
    ).best()
    return guess.encoding if guess else "utf-8"


def _is_mostly_utf8(start: bytes) -> bool:
    """The library rules UTF-8 out for one stray byte, and logs often have some."""
    valid = len(start.decode("utf-8", "ignore").encode())
    beyond_ascii = valid - len(start.decode("ascii", "ignore"))
    allowance = 8 if len(start) == CHUNK else 0  # so few must not decide how the rest is read
    return len(start) - valid <= beyond_ascii + allowance


def cleaned(chunks: Iterable[str]) -> Iterator[str]:
    """Yield cleaned text. Chunks are cut only where no escape or prefix would be split."""
    rest = "\n"
    for chunk in chunks:
        text = rest + chunk
        near = max(len(text) - 4096, 0)
        breaks = (text.rfind(mark, near) for mark in ("\n", "\r", "\\n", " "))
        cut = next((at for at in breaks if at >= 0), len(text))
        rest = text[cut:]
        yield clean(text[:cut])
    yield clean(rest)


def clean(text: str) -> str:
    text = text.replace("\x00", "").replace("\r\n", "\n").replace("\r", "\n")
    text = _ENTITY.sub(lambda found: html.unescape(found[0]), _TAG.sub("", text))
    text = _COLOUR.sub("", _ESCAPE.sub(_unescape, text))
    if "\x1b" not in text and ("[0m" in text or "[K" in text):
        text = _DEAD_COLOUR.sub("", text)
    if not text.isascii():
        text = _MOJIBAKE.sub("'", text)
    text = _unprefixed(_SPACE.sub(" ", text.replace("\ufeff", "")))
    return _INVISIBLE.sub("", _WRAPPED_COLOUR.sub("", text))


def _unprefixed(text: str) -> str:
    joined = text.count("\n") == 1 and _AT_START.match(text)
    text = _WITHIN.sub(lambda found: found[0][0], _AT_START.sub("\n", text))
    return _JOINED.sub(" ", text) if joined else text


def _unescape(found: re.Match[str]) -> str:
    escape = found[0][1:]
    if found["path"]:
        return found[0]
    if escape[0] == "x":
        return bytes.fromhex(found[0].replace("\\x", "")).decode("utf-8", "replace")
    if escape[0] == "u":
        return chr(int(escape[1:], 16))
    return {"n": "\n", "r": "\n", "t": " ", "0": "\x1b"}.get(escape[0], escape)
