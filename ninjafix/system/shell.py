"""Writing words and variables for a POSIX shell, cmd or PowerShell."""

from __future__ import annotations

import re
import shlex

from ninjafix.system.platform import CMD, POWERSHELL, SHELL


def quote(word: str, shell: str = SHELL) -> str:
    if shell == POWERSHELL:
        # It splits a word like `-Ia.b` at the dot.
        is_plain = re.fullmatch(r"(?!-[^-].*[.:])[\w.:=+/\\-]+", word)
        return word if is_plain else _powershell_text(word)
    if shell == CMD or re.match(r"[A-Z]:\\", word):
        if re.fullmatch(r"[\w.:=+/-]+", word):
            return word
        # Quotes do not stop cmd from expanding %NAME%, so each % goes outside them.
        parts = (re.sub(r'(\\*)("|\Z)', r"\1\1\2\2", part) for part in word.split("%"))
        return "^%".join(f'"{part}"' for part in parts)
    return shlex.quote(word)


def assignment(name: str, value: str, shell: str = SHELL, join: str = "") -> str:
    """Set a variable. To add to a list such as PATH, `join` is "first" or "last"."""
    if shell == POWERSHELL:
        start = f"$env:{name} = "
        glue = " + ';' + "
        parts = [_powershell_text(value), f"$env:{name}"]
    elif shell != CMD:
        start = f"{name}="
        parts = [shlex.quote(value), f'"${name}"']
        glue = ":"
    elif join or not re.search('["%]', value):
        listed = {"first": f"{value};%{name}%", "last": f"%{name}%;{value}"}
        return f'set "{name}={listed.get(join, value)}"'
    else:
        return f"set {name}=" + re.sub(r'["%&|<>^()]', r"^\g<0>", value)
    return start + glue.join({"first": parts, "last": parts[::-1]}.get(join, parts[:1]))


def _powershell_text(text: str) -> str:
    return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", text) + "'"
