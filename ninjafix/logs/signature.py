"""What a signature is.

A template is the message as a tool prints it. Case, spaces, line breaks and the kind of quote do
not matter. `<fact>` captures a value whose shape is in SHAPES, `<fact=regex>` gives it another
shape, and `<=regex>` matches without capturing. These regexes are case-sensitive and see the log
with no spaces, `>` or `|`, and with every quote as `'`. The longest literal part is what is
searched for, so it should be rare. In a regex, `{known}` stands for the modules of all recipes.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ninjafix.packages.recipes import known_modules


class Signature(NamedTuple):
    code: str  # a finding's code, or one of the kinds below
    template: str
    needs: str = ""  # counts only where the log also has this clue, kind or code
    unless: tuple[str, ...] = ()  # and none of these
    whole: bool = False  # must not start or end inside a word
    weak: bool = False  # counts only if the log has no other cause and no compiler's error

    @property
    def claims(self) -> bool:
        """Whether its words are hidden from later signatures, which may be what is left of it."""
        return self.weak or not (self.needs or self.unless)


# Kinds of failure that are not findings, from the most informative to the least.
ERROR = "error"  # a compiler's or linker's error, of no known kind
MASK = "mask"  # a build failed, or its product is absent
PYTHON = "python"  # an exception
VAGUE = "vague"  # some program said "error"
WRAPPER = "wrapper"  # pip, Docker or the like passing a failure on
HARMLESS = "harmless"  # looks like one of the others, and is not
SIGNS = (ERROR, MASK, PYTHON, VAGUE, WRAPPER)

END = "\x03"  # marks the end of a log

SHAPES = {
    "header": r"(?:[A-Z]:)?[^:'(),;\[\]]{1,250}",
    "name": r"\w{1,200}(?:::\w{1,80}){0,6}",
    "scope": r"\w{1,80}(?:::\w{1,80}){0,6}",
    "library": r"[\w.+-]{1,80}",
    "target": r"(?:compute_|sm_|lto_|gfx)\d{1,4}[a-f]?",
    "std": r"(?:\d\d|[012][a-z])",
    "flag": r"[^']{1,120}",
    "version": r"\d{1,3}(?:\.\d{1,3}){0,2}",
    "wanted": r"\d{1,4}(?:\.\d{1,3}){0,2}",
    "module": r"[\w.]{1,80}",
    "package": r"[A-Za-z0-9][\w.-]{0,60}",
    "directory": r"(?:[A-Z]:\\|/)[^:',]{1,250}?",
    "owner": r"[A-Za-z_]\w{0,60}",  # the import name of the package at fault
    "torch": r"[0-3]\.\d\d?\.\d(?:a0|\.dev\d{8})?(?:\+(?:cpu|xpu|cu1\d\d|rocm\d\.\d))?",
    "root": r"[^']{0,200}?",
}

GAP = "<=.{0,160}?>"
NEAR = "<=.{0,40}?>"
SLASH = r"<=[/\\]{1,2}>"


def signatures(code: str, *templates: str, **conditions: Any) -> list[Signature]:
    return [Signature(code, template, **conditions) for template in templates]


def expanded(pattern: str) -> str:
    return (
        pattern.replace("{known}", f"(?:{known_modules().replace('_', '[_-]')})")
        if "{known}" in pattern
        else pattern
    )
