"""A package whose new version the project's lock file would undo."""

from __future__ import annotations

from ninjafix.failures.common import Failure, Finding, Findings, Manual, Messages
from ninjafix.packages.lock_files import lock_for
from ninjafix.packages.requirements import public_version

CODE = "lock-outdated"

_FOLDER_OPTION = {"uv": "--project", "poetry": "--directory", "pdm": "--project"}

FAILURE = Failure(
    CODE,
    rank=495,
    summary="The project's lock file has another version, which its tool will put back.",
    cure=Manual("Put the version that works into the lock.", ("uv", "add", "PACKAGE==VERSION")),
    examples=("lock-outdated  uv.lock still has ops 1.0, and uv will put that back.",),
    # ninjafix's own finding, pasted back.
    messages=[Messages(CODE, whole=True)],
)


def after_replacing(name: str, version: str, prefix: str) -> Findings:
    lock = lock_for(name, prefix)
    version = public_version(version)
    if lock and version not in map(public_version, lock.versions):
        message = (
            f"{lock.file} still has {name} {lock.versions[0]}, and {lock.tool} will put that back."
        )
        pin = f"{name}=={version}"
        text = FAILURE.cure.description
        if lock.tool in _FOLDER_OPTION:
            folder = (_FOLDER_OPTION[lock.tool], str(lock.file.parent))
            cure = Manual(text, (lock.tool, "add", *folder, pin))
        else:
            cure = Manual(f"{text} In its folder:", (lock.tool, "install", pin))
        yield Finding(CODE, message, cure)
