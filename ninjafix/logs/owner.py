"""Reads in a traceback where an error was raised, and which package it is about."""

from __future__ import annotations

import re
from typing import Mapping

from ninjafix.logs.scan import Hit
from ninjafix.logs.tracebacks import Frame, binary_in, checkout_of, frames_in, slashed
from ninjafix.logs.window import squeeze
from ninjafix.packages.recipes import recipe_for
from ninjafix.system.text import printable

_ABSOLUTE_IMPORT = re.compile(r"^,in<modulefrom(\w+)\.(\w+?)(?:\.|import)")
_STATIC_IMPORT = re.compile(r",in<module(?:from[\w.]+)?import")


def with_traceback(hit: Hit, find_owner: bool) -> Hit:
    """Add the facts below to a hit, as far as its traceback has them.

    `owner` is the import name of the package at fault, and `site` or `checkout` its folder.
    """
    frames = frames_in(hit.before)
    binary = binary_in(hit.before, hit.after)
    inner = _innermost(frames)
    facts = {
        "frame": inner.path,  # the innermost place outside torch and Python
        "frame_line": inner.line,
        "frame_code": inner.code,
        "frame_package": inner.package,
        "site": next((frame.site for frame in reversed(frames) if frame.site), ""),
        "binary": binary.path.rpartition("/")[2] if binary else "",
        "in_torch": _is_torch(frames, binary),
        "in_setup": any(frame.path.endswith(("setup.py", "/build_meta.py")) for frame in frames),
        "in_load": any("cpp_extension" in frame.path for frame in frames),
    }
    owner = _owner(hit, frames, binary) if find_owner else {}
    found = {key: printable(str(value)) for key, value in (*facts.items(), *owner.items()) if value}
    return hit._replace(facts={**hit.facts, **found})


def module_of(facts: Mapping[str, str]) -> str:
    """Return the full name of the module that an error is about."""
    return ".".join(filter(None, map(facts.get, ("parent", "module"))))


def _is_torch(frames: list[Frame], binary: Frame | None) -> bool:
    if binary and re.search(
        r"/torch/(lib/(\.\./.*)?|_C\.)[^/]*$|/nvidia/\w+/lib/[^/]*$", binary.path
    ):
        return True
    inner = [frame for frame in frames if not frame.is_bystander or frame.package == "torch"]
    return bool(inner) and inner[-1].path.endswith("/torch/__init__.py")


def _innermost(frames: list[Frame]) -> Frame:
    return next((frame for frame in reversed(frames) if not frame.is_bystander), Frame(""))


def _owner(hit: Hit, frames: list[Frame], binary: Frame | None) -> dict[str, str]:
    inner = _innermost(frames)
    if binary:
        return {**_owner_of_file(binary, frames), "static": "yes"}
    module = module_of(hit.facts)
    named = hit.facts.get("owner", "").replace("-", "_")
    recipe = recipe_for(named)
    if recipe and recipe.name == named.lower():  # a message may write TorchAudio
        named = recipe.name
    if "." in module or recipe_for(module):
        named = module.partition(".")[0]
    if not named or named.startswith("_"):
        found = _owner_of_file(inner, frames)
        # `import ops_cuda` in a checkout may be of any other project's module.
        is_foreign = "No module" in hit.signature.template and not module.startswith("_")
        if is_foreign and "checkout" in found and found["owner"] not in module:
            return {}
        return {**found, "static": _is_static(module, inner, frames)}
    files = re.findall(r"\(([^()]{1,300}__init__\.py)\)", squeeze(hit.after))
    paths = [slashed(file) for file in files] + [frame.path for frame in frames]
    site = next((Frame(path).site for path in paths if Frame(path).package == named), "")
    checkout = "" if site else _whole(checkout_of(named, paths), hit)
    static = _is_static(module, inner, frames) if site else ""
    return {"owner": named, "site": site, "checkout": checkout, "static": static}


def _owner_of_file(file: Frame, frames: list[Frame]) -> dict[str, str]:
    if file.package:
        return {"owner": file.package, "site": file.site}
    # The outermost __init__.py above the file is that of its top-level package.
    folders = [f.path[: -len("/__init__.py")] for f in frames if f.path.endswith("/__init__.py")]
    # One that was imported earlier has no frame, but `from ops.layers import` names it.
    for name, child in (pair for f in frames for pair in _ABSOLUTE_IMPORT.findall(f.code)):
        root, found, _ = file.path.rpartition(f"/{name}/{child}/")
        if found:
            folders.append(f"{root}/{name}")
    top = min((f for f in folders if file.path.startswith(f"{f}/")), key=len, default="")
    root, _, name = top.rpartition("/")
    return {"owner": name, "checkout": root or "."} if name.isidentifier() else {}


def _is_static(module: str, inner: Frame, frames: list[Frame]) -> str:
    """Whether `check` sees this import: any of `_C` or `_ext`, and others if they run at start."""
    at_start = any(frame.path == f"{inner.site}/{inner.package}/__init__.py" for frame in frames)
    names = r"(?:_C|_ext|_cuda|_[cg]pu|_kernels?)$" if at_start else r"\.(?:_C|_ext)$"
    return "yes" if _STATIC_IMPORT.match(inner.code) and re.search(names, module) else ""


def _whole(folder: str, hit: Hit) -> str:
    """Frames lose their spaces, so a folder counts only if the log has it as it is."""
    return folder if folder in slashed(hit.before + hit.after) else "."
