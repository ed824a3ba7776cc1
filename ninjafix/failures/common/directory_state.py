"""What rules know about the folder of a build."""

from pathlib import Path
from typing import NamedTuple, Sequence


class DirectoryState(NamedTuple):
    """What is known about a build directory. A single compiler call has only the defaults."""

    is_built: bool = False  # ninja has no work under the current policy
    binaries: Sequence[Path] = ()
    has_old_outputs: bool = False
    missing_sources: Sequence[str] = ()
    stale_lock: str = ""  # why the lock is known to be stale
    doubtful_lock: str = ""  # why it cannot be known whether the lock is stale
    outdated: str = ""  # why the last repair is no longer in effect
    same_name: str = ""  # a file of another extension that has this name
    shared_objects: Sequence[str] = ()  # objects that such an extension builds too
    no_ninja: bool = False
    in_use: Sequence[str] = ()  # binaries that a running program keeps from being replaced
    torch_changed: bool = False  # since the last repair
