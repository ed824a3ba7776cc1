"""Telling from its name and value whether an option of a build may hold a secret."""

from __future__ import annotations

import os
import re

from ninjafix.system.text import without_passwords

_SECRET_NAME = re.compile(
    r"(?i)TOKEN|SECRET|PASS(W|PHRASE|CODE)|CRED(S|ENTIAL)|COOKIE|PROXY|AUTHORI[SZ]ATION|LOGIN|BEARER"
    r"|LICEN[CS]E|WEBHOOK|(^|_)(AUTH|PWD|PS?W|PAT|PIN|DSN|SESSION)($|_)|((?<!BY)PASS\d*|KEYS?)($|_)"
)
_PLAIN = r"(\d{1,5}|true|false|on|off|yes|no)(?![^\s'\"])"  # as in MAX_TOKENS=4096
_SECRET_VALUE = re.compile(
    rf"(?i)[a-z\d+]{{20}}|(token|secret|(?<![a-z])pass|pass_?w|pwd|_ps?w|key)\w*"
    rf"(=|['\"]?:\s*)(?!\s|{_PLAIN})"
    r"|(?<![^\s'\"=])[\w.@-]{2,}:[^\s/:]+(?!\S)|authorization:|bearer\s"
    r"|--[\w-]*(token|secret|pass(word)?|key)\s|sshpass|(?<!\S)-u ?\S+ +-p"
    r"|://[^\s/:]+:\S*@|^\w+/[^\s/]+@"
)
_PATH = re.compile(r"/[^\s:;,'\"]+")
# Other names that look secret may be options, like TWO_PASS.
_CREDENTIAL = re.compile(
    r"(?i)(.*_)?(SECRET|PASS(WORD|WD|PHRASE)|CREDENTIALS?|PROXY|AUTHORIZATION|API_?KEY)"
)
_TOKEN = re.compile(r"(?i)(.*_)?TOKEN")
# A vocabulary has tokens too, such as <pad>, endoftext or 128001.
_ISSUED = re.compile(r"(?i)(?=.*\d)(?=.*[a-z])[\w.+/=:~-]{6,}|[\w.+/=:~-]{16,}")


def is_secret(name: str, value: str) -> bool:
    if re.fullmatch(_PLAIN, value, re.I) and not re.search("PASS|PIN", name):
        return False
    has_password = without_passwords(value) != value
    # A folder's name may be as long as a key.
    rest = _PATH.sub(lambda path: "/" if os.path.exists(path[0]) else path[0], value)
    return bool(has_password or _SECRET_NAME.search(name) or _SECRET_VALUE.search(rest))


def is_only_for_access(name: str, value: str) -> bool:
    """Whether a rebuild can do without it."""
    if _TOKEN.fullmatch(name):
        return bool(_ISSUED.fullmatch(value))
    return bool(_CREDENTIAL.fullmatch(name))
