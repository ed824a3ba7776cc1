"""Lets wheels for several stacks share the folder of `pip wheel`, where each has the same name."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from ninjafix.intercept.reporting import send_message
from ninjafix.packages.build_record import BuildRecord, record_in


def make_room_for(wheel: Path, folder: str) -> None:
    """pip will overwrite its namesake. One for another stack first gets a build tag."""
    old = Path(folder, wheel.name)
    parts = wheel.name.split("-")
    if not (folder and old.is_file() and len(parts) == 5):
        return
    record = record_in(old)
    if record.torch and _tag(record) != _tag(record_in(wheel)):
        kept = old.with_name("-".join([*parts[:2], _tag(record), *parts[2:]]))
        with contextlib.suppress(OSError):
            old.replace(kept)
            send_message(f"{old} was built for another stack. It is now {kept.name}")


def _tag(record: BuildRecord) -> str:
    """A build tag starts with a digit."""
    targets = "".join(f"_{each}" for each in record.targets if each.startswith("sm_"))
    return re.sub(r"\W", "_", f"0_{record.label}{targets.replace('sm_', 'sm')}")[:150]
