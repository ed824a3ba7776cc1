"""Which operating system and shell the user has."""

from __future__ import annotations

import os
import sys

WINDOWS = os.name == "nt"
EXE = ".exe" if WINDOWS else ""
SH = "sh"
CMD = "cmd"
POWERSHELL = "powershell"

_SHELLS = {"cmd.exe": CMD, "powershell.exe": POWERSHELL, "pwsh.exe": POWERSHELL}
# Windows' ninja counts in 100 ns from 400 years after Windows' own epoch. This is 1970 to then.
_NINJA_EPOCH = (12_622_770_400 - 11_644_473_600) * 10**7


def _shell() -> str:
    if sys.platform == "win32":
        from ninjafix.system.windows import ancestors

        return next((_SHELLS[name] for name in ancestors() if name in _SHELLS), CMD)
    return SH


SHELL = _shell()  # the one that printed commands are for


def host_name() -> str:
    return os.environ.get("COMPUTERNAME", "") if WINDOWS else os.uname().nodename


def ninja_time(nanoseconds: int) -> int:
    """Convert a file's time stamp to the form in which ninja logs it."""
    return nanoseconds // 100 - _NINJA_EPOCH if WINDOWS else nanoseconds


def ninja_path(path: str) -> str:
    """Convert a manifest's path to the form in which ninja logs it."""
    return os.path.normpath(path).replace("\\", "/") if WINDOWS else path
