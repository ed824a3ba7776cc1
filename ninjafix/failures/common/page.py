"""Renders the catalogue, for `explain --code` and as docs/findings.md."""

import textwrap

from ninjafix.failures.common.catalogue import catalogue
from ninjafix.model.advice import render
from ninjafix.model.host import YOUR_COMMAND, Host, Work

ANY_HOST = Host(work=Work((YOUR_COMMAND,), has_build=True))
_HEAD = """# Findings

Each code, its cause and one of its messages. Root causes come before their effects.
`ninjafix explain --code CODE` prints the other messages, the cure and what not to do.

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
    lines = [_HEAD]
    for code, failure in catalogue().items():
        lines.append(f"- **{code}**: {failure.summary}")
        if failure.examples:
            message = failure.examples[0].splitlines()[-1].replace("`", "'")
            lines.append(f"  `{message.strip()}`")
    return "\n".join(lines) + "\n"


def _wrap(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), 100, break_on_hyphens=False)
