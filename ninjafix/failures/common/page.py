"""Renders the catalogue as docs/findings.md."""

import textwrap

from ninjafix.failures.common.catalogue import catalogue
from ninjafix.model.advice import render
from ninjafix.model.host import YOUR_COMMAND, Host, Work

ANY_HOST = Host(work=Work((YOUR_COMMAND,), has_build=True))
_HEAD = """# Findings

Search this page for your error message, or let `ninjafix explain log.txt` do it. Root causes come
before their effects, and words in capitals are placeholders. `ninjafix explain --code CODE`
prints one section.

<!-- Generated from ninjafix/failures/ by scripts/findings_page.py. -->
"""


def section(code: str) -> str:
    failure = catalogue()[code]
    examples = textwrap.indent("\n".join(failure.examples), "    ")
    cure, command = render(failure.cure, ANY_HOST)
    prose = [_wrap(text) for text in (failure.summary, cure, failure.wrong)]
    parts = (f"## {code}", prose[0], examples, *prose[1:], f"Run: `{command}`")
    return "\n\n".join(filter(None, parts))


def page() -> str:
    return _HEAD + "".join(f"\n{section(code)}\n" for code in catalogue())


def _wrap(text: str) -> str:
    # Markdown would take the stars of a glob for emphasis.
    words = (f"`{word}`" if "*/" in word else word for word in text.split())
    return textwrap.fill(" ".join(words), 100, break_on_hyphens=False)
