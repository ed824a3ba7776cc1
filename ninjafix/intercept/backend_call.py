"""What pip or uv asks of a project's build backend, and answering that from a finished wheel."""

from __future__ import annotations

import ast
import contextlib
import json
import os
import re
import shutil
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

from ninjafix.packages.wheel import opened
from ninjafix.system.files import read_json_object
from ninjafix.system.python_source import parse_python
from ninjafix.system.text import decode, encode

REQUIREMENTS = "get_requires_for_build_wheel"
METADATA = "prepare_metadata_for_build_wheel"
WHEEL = "build_wheel"
EGG_INFO = "egg_info"  # pip's way to the metadata of a project with no pyproject.toml


class BackendCall(NamedTuple):
    hook: str
    folder: str  # for the result
    reply: Callable[[object], object]

    def answer(self, wheel: Path, version: str) -> None:
        """pip refuses metadata with another `version` than the source's, even by a label."""
        if self.hook == REQUIREMENTS:
            self.reply([])
        elif self.hook == WHEEL:
            os.makedirs(self.folder, exist_ok=True)
            shutil.copyfile(wheel, Path(self.folder, wheel.name))
            self.reply(wheel.name)
        else:
            self.reply(self._write_metadata(wheel, version))

    def _write_metadata(self, wheel: Path, version: str) -> str:
        name, own_version = wheel.name.split("-")[:2]
        version = version or own_version
        with opened(wheel) as archive:
            (entry,) = filter(
                re.compile(r"[^/]+\.dist-info/METADATA").fullmatch, archive.namelist()
            )
            text = decode(archive.read(entry))
        text = re.sub(r"(?m)^Version: [^\r\n]*", lambda _: f"Version: {version}", text, count=1)
        files = {"METADATA": text}
        info = Path(self.folder, f"{name}-{version}.dist-info")
        if self.hook == EGG_INFO:
            files = {"PKG-INFO": text, "requires.txt": _requires_txt(text)}
            info = Path(self.folder, f"{name}.egg-info")
        info.mkdir(parents=True, exist_ok=True)
        for file, content in files.items():
            (info / file).write_bytes(encode(content))
        return info.name


def backend_call(words: Sequence[str]) -> BackendCall | None:
    """Return None for any other command, and where the user has given the build settings."""
    for at, word in enumerate(words):
        if word.endswith("_in_process.py") and len(words) == at + 3:
            return _of_pip(words[at + 1], Path(words[at + 2]))
        if word == "-c" and words[at + 1 :]:
            return _of_old_pip(words[at + 2 :]) if words[at + 2 :] else _of_uv(words[at + 1])
    return None


def settings_of(words: Sequence[str]) -> object:
    """Return the --config-settings of a backend's command."""
    if "-c" in words and "bdist_wheel" in words:
        return _settings_of_old_pip(words[words.index("-c") + 2 :])
    control = "".join(words[-1:])  # pip's folder for the call, or uv's script
    if os.path.isdir(control):
        given = read_json_object(Path(control, "input.json")).get("kwargs", {})
        return given.get("config_settings")
    tree = parse_python(encode(control))
    nodes = ast.walk(tree) if tree else ()
    with contextlib.suppress(ValueError, StopIteration):
        return ast.literal_eval(next(n for n in nodes if isinstance(n, ast.Dict) and n.keys))
    return None


def _settings_of_old_pip(arguments: Sequence[str]) -> dict[str, list[str]]:
    """It calls setup.py with the global options, `bdist_wheel -d FOLDER` and the build options."""
    words = [word for word in arguments if word != "--no-user-cfg"]
    at = words.index("bdist_wheel")
    return {"--global-option": words[:at], "--build-option": words[at + 3 :]}


def _of_pip(hook: str, control: Path) -> BackendCall | None:
    given = read_json_object(control / "input.json").get("kwargs", {})
    if hook not in (REQUIREMENTS, METADATA, WHEEL) or given.get("config_settings"):
        return None

    def reply(value: object) -> None:
        (control / "output.json").write_text(
            json.dumps({"unsupported": False, "return_val": value})
        )

    return BackendCall(hook, given.get("wheel_directory") or given.get("metadata_directory"), reply)


def _of_old_pip(arguments: Sequence[str]) -> BackendCall | None:
    *start, folder = (word for word in arguments if word != "--no-user-cfg")
    hooks = {"egg_info --egg-base": EGG_INFO, "bdist_wheel -d": WHEEL}
    hook = hooks.get(" ".join(start))
    return BackendCall(hook, folder, lambda value: None) if hook else None


def _of_uv(script: str) -> BackendCall | None:
    """Its script calls one hook, and writes what that returns into a file."""
    hook = next((each for each in (METADATA, REQUIREMENTS, f".{WHEEL}") if each in script), "")
    tree = parse_python(encode(script))
    nodes = sorted(ast.walk(tree), key=_position) if tree else []
    values = [node.value for node in nodes if isinstance(node, ast.Constant)]
    texts = (os.fsdecode(each) for each in values if isinstance(each, (str, bytes)))
    paths = [each for each in texts if os.path.isabs(each) and not each.startswith(os.getcwd())]
    has_settings = any(isinstance(node, ast.Dict) and node.keys for node in nodes)
    if has_settings or not (hook and paths and paths[-1].endswith(".txt")):
        return None

    def reply(value: object) -> None:
        Path(paths[-1]).write_bytes(encode(value if isinstance(value, str) else json.dumps(value)))

    return BackendCall(hook.lstrip("."), paths[0], reply)


def _position(node: ast.AST) -> tuple[int, int]:
    return getattr(node, "lineno", 0), getattr(node, "col_offset", 0)


def _requires_txt(metadata: str) -> str:
    """Each requirement gets a section of its own, named for its extra and its marker."""
    plain = []
    sections = []
    for line in re.findall(r"(?m)^Requires-Dist: *([^\r\n]*)", metadata.partition("\n\n")[0]):
        requirement, _, marker = (part.strip() for part in line.partition(";"))
        extra = re.search(r"""(?: and )?extra *== *['"](.*?)['"]$""", marker)
        marker = marker[: extra.start()] if extra else marker
        title = f"{extra[1] if extra else ''}:{marker}".rstrip(":")
        if title:
            sections.append(f"[{title}]\n{requirement}")
        else:
            plain.append(requirement)
    return "\n".join([*plain, *sections, ""])
