"""What a signature is.

A template is the message as a tool prints it. Case, spaces, line breaks and the kind of quote do
not matter. `<fact>` captures a value whose shape is in templates.toml, `<fact=regex>` gives it
another shape, and `<=regex>` matches without capturing. These regexes are case-sensitive and see
the log with no spaces, `>` or `|`, and with every quote as `'`. The longest literal part is what is
searched for, so it should be rare. In a regex, `{known}` stands for the modules of all recipes.
"""

from __future__ import annotations

from typing import NamedTuple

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


GAP = "<=.{0,160}?>"
NEAR = "<=.{0,40}?>"
SLASH = r"<=[/\\]{1,2}>"


def expanded(pattern: str) -> str:
    return (
        pattern.replace("{known}", f"(?:{known_modules().replace('_', '[_-]')})")
        if "{known}" in pattern
        else pattern
    )
