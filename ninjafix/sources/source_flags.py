"""The flags and headers that a policy gives to single source files."""

from __future__ import annotations

import os
from typing import Iterable

from ninjafix.command.call import Call
from ninjafix.command.flags import MSVC
from ninjafix.model.policy import Policy
from ninjafix.sources.compat.header_files import flags_and_files, for_msvc
from ninjafix.sources.includes import Unit
from ninjafix.sources.light_headers import light_headers, may_be_light


def flags_and_headers(
    sources: Iterable[tuple[Call, str, Unit]], policy: Policy, folder: str, windows: bool
) -> tuple[dict[str, list[str]], dict[str, bytes]]:
    flags: dict[str, list[str]] = {}
    files: dict[str, bytes] = {}
    if not (policy.shims or policy.light_headers or policy.source_flags):
        return flags, files
    for call, source, unit in sources:
        shims = [shim for name, shim in policy.shims if name == source]
        flags[source], headers = flags_and_files(shims, folder, unit, windows)
        if call.family == MSVC:
            flags[source] = for_msvc(flags[source])
        files.update(headers)
        if policy.light_headers and source not in policy.full_headers and may_be_light(call, unit):
            added = b"\n".join(headers.values()).decode() + " ".join(call.values("define"))
            light, contents = light_headers(unit, added)
            flags[source].append(f"-I{os.path.join(folder, light)}")
            files.update(contents)
        flags[source] += [flag for name, flag in policy.source_flags if name == source]
    return flags, files
