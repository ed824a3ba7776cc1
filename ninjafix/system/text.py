"""Lossless conversion between bytes and text, and text that is safe for a terminal."""

from __future__ import annotations

import re
import sys
from typing import Any

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_NAME = r"(?<![\w./-])[\w.-]{0,40}"  # the start of a word that is no part of a path
_IS = r"""(?:(?: ?= ?|\\?['"]: ?)\\?['"]|=)"""
# A URL's password, its user name where that is a token, conda's /t/TOKEN/, a query's, an option's.
_SECRETS = (
    re.compile(r"(://[^\s/:]*:)[^\s/]+(?=@)"),
    re.compile(r"(https?://)[^\s/:]+(?=@)"),
    re.compile(r"(https?://[^\s/]+/t/)[^\s/]+"),
    re.compile(
        r"(?i)([?&][\w-]{0,20}(?:token|key|secret|passw|sig|credential)[\w-]{0,20}=)[^\s&'\"\\]+"
    ),
    re.compile(r"(--proxy[= ]'?[^\s/:]+:)[^\s/]+(?=@)"),
    re.compile(rf"(?i)({_NAME}(?:password|passwd|secret|api[_-]?key){_IS})[^\s&'\"\\]+"),
    re.compile(rf"(?i)({_NAME}token{_IS})[\w.+=:~-]{{16}}[^\s&'\"\\]*"),
)


def decode(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def printable(text: str) -> str:
    """Hide passwords, and replace characters with which text could control the terminal."""
    return _UNPRINTABLE.sub("?", without_passwords(text))


def without_passwords(text: str) -> str:
    for secret in _SECRETS:
        text = secret.sub(r"\1****", text)
    return text


def plural(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def parse_toml(text: str) -> dict[str, Any]:
    """Floats stay text, so that a version like 8.10 keeps its digits. Raises ValueError."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    return dict(tomllib.loads(text.lstrip("\ufeff"), parse_float=str))
