"""Writing the wrapper scripts into a folder that no other user can change."""

import contextlib
import hashlib
import os
import re
import shlex
import shutil
import stat
import sys
import tempfile
from pathlib import Path
from typing import Mapping, Sequence

from ninjafix.intercept.settings import FILE, WrapperSettings
from ninjafix.model.errors import NinjafixError
from ninjafix.system.files import make_dirs, stamp, user_dir
from ninjafix.system.platform import WINDOWS
from ninjafix.system.text import encode
from ninjafix.system.wrappers import MAKE_SHELL, MARK
from ninjafix.version import __version__

# make starts its shell for each line of a recipe, and starting Python for each would be slow.
_COMPILES = "*/nvcc*|*[/-][cg]++*|*/cc\\ *|*[/-]gcc*|*/clang*|*cmake_link_script*|*-P*_generated_*"
_SHELL_SHORTCUT = f'case "$*" in {_COMPILES}) ;; *) exec /bin/sh "$@" ;; esac\n'
_UNMAPPED = 65534  # how root's directories look from inside Apptainer and other user namespaces


def write_wrappers(
    settings: WrapperSettings, programs: Mapping[str, str], links: Mapping[str, str]
) -> Path:
    """Write `programs` as scripts and `links` as symbolic links, and return their folder.

    Both map a path in the folder to the real path. The folder is named by a hash of its content.
    """
    paths = [str(Path(__file__).parents[2]), *(p for p in sys.path if p.endswith("-packages"))]
    # Run with -I -S: pip's build environment changes PYTHONPATH, and may hide our package.
    start = f"import sys; sys.path += {paths!a}; import {__package__}.main as m; m.main()"
    content = [
        __version__,
        stamp(__file__),
        sys.executable,
        start,
        settings.as_text(),
        programs,
        links,
    ]
    folder = (
        _private_dir("data" if settings.options.is_saved else "cache")
        / hashlib.sha256(ascii(content).encode()).hexdigest()[:16]
    )
    if folder.is_dir():
        return folder

    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    try:
        (draft / FILE).write_text(settings.as_text())
        for name, real in {**links, **programs}.items():
            path = draft / name
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            if name not in programs:
                (shutil.copyfile if WINDOWS else os.symlink)(real, path)
            elif WINDOWS:
                arguments = [str(folder), path.name, real]
                _write_exe(path, f"import sys; sys.argv[1:1] = {arguments!a}; {start}")
            else:
                words = [sys.executable, "-I", "-S", "-c", start, str(folder), path.name, real]
                _write_script(path, words, real, _SHELL_SHORTCUT if name == MAKE_SHELL else "")
        try:
            draft.rename(folder)
        except OSError:
            if not folder.is_dir():  # else another process was first
                raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return folder


def _write_script(path: Path, words: Sequence[str], real: str, shortcut: str) -> None:
    # If ninjafix has been uninstalled, run the real program.
    exists = f"[ -x {shlex.quote(sys.executable)} ] && [ -f {shlex.quote(__file__)} ]"
    if real:
        shortcut += f'{exists} || exec {shlex.quote(real)} "$@"\n'
    script = f'#!/bin/sh\n{MARK}wrapper\n{shortcut}exec {shlex.join(words)} "$@"\n'
    path.write_bytes(encode(script))
    path.chmod(0o700)


def _write_exe(path: Path, code: str) -> None:
    """Windows starts only an .exe by a plain name. This is the kind that pip makes for scripts."""
    import io
    import pkgutil
    import zipfile

    with zipfile.ZipFile(script := io.BytesIO(), "w") as archive:
        archive.writestr("__main__.py", code)
        archive.writestr(f"{MARK}wrapper", "")
    launcher = pkgutil.get_data("distlib", "t64.exe") or b""
    shebang = encode(f'#!"{sys.executable}" -I -S\n')
    Path(f"{path}.exe").write_bytes(launcher + shebang + script.getvalue())


def _private_dir(kind: str) -> Path:
    if WINDOWS:  # where the user's own folders are closed to others
        make_dirs(user_dir(kind) / "wrappers")
        return user_dir(kind) / "wrappers"
    places = [user_dir(kind), Path(tempfile.gettempdir(), f"ninjafix-{os.geteuid()}")]
    for place in places:
        with contextlib.suppress(OSError):
            folder = place / "wrappers"
            for each in (place, folder):
                each.mkdir(0o700, parents=True, exist_ok=True)
            if _is_usable(folder):
                return folder
    tip = "Set XDG_CACHE_HOME to a folder that only you can write to, with no space in its path."
    raise NinjafixError(f"{places[0]} is not a safe place for executables", tip)


def _is_usable(folder: Path) -> bool:
    can_run = not os.statvfs(folder).f_flag & getattr(os, "ST_NOEXEC", 0)
    protected = all(map(_is_protected, [folder, *Path(os.path.realpath(folder)).parents]))
    is_own = not folder.is_symlink() and folder.stat().st_uid == os.geteuid()
    is_own = is_own and not folder.stat().st_mode & 0o022
    # Makefiles use $(CUDA_HOME) without quotes.
    is_one_word = re.fullmatch(r"[\w/.+@-]+", str(folder))
    return bool(can_run and protected and is_own and is_one_word and os.access(folder, os.W_OK))


def _is_protected(directory: Path) -> bool:
    """Whether we or root own the directory, and it is sticky or closed to other users."""
    status = directory.stat()
    own_group = status.st_gid in (os.getegid(), 0)
    is_open = status.st_mode & (stat.S_IWOTH if own_group else stat.S_IWOTH | stat.S_IWGRP)
    return status.st_uid in (os.geteuid(), 0, _UNMAPPED) and not (
        is_open and not status.st_mode & stat.S_ISVTX
    )
