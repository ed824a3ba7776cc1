"""The new text of each file that a project's repairs change."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from pathlib import Path

from ninjafix.failures import source_missing
from ninjafix.machine.machine import Machine
from ninjafix.machine.python import Python
from ninjafix.packages.build_record import BuildRecord
from ninjafix.packages.project import Project
from ninjafix.packages.source_tree import files_in, repository_of
from ninjafix.sources.name_uses import names_in_file, names_set_in
from ninjafix.sources.old_names.table import CHANGES, SUCCESSORS
from ninjafix.sources.patch import compat_module
from ninjafix.sources.patch.cxx import Sources
from ninjafix.sources.patch.flags import without_dead_flags
from ninjafix.sources.patch.include_dirs import with_absolute_includes
from ninjafix.sources.patch.names import NamePatch
from ninjafix.system.process import run_program

_ABOVE_PACKAGES = ("src", "lib", "python")
# Prints the names that this Python lacks. Of a library that is not installed, nothing is known.
_ABSENT = """
import importlib, json, sys
def find(name):
    owner, _, last = name.rpartition(".")
    try:
        return importlib.import_module(name)
    except Exception:
        return getattr(find(owner), last, None) if owner else None
names, modules = json.loads(sys.argv[1])
known = [name for name in names if name.split(".")[0] in modules or find(name.split(".")[0])]
print("\\nninjafix:" + json.dumps([name for name in known if find(name) is None]) + "\\n")
"""


class PatchFiles:
    def __init__(self, project: Path, machine: Machine, record: BuildRecord) -> None:
        self.project = project
        self.notes: list[str] = []
        files = [path for path in files_in(project) if path.is_file() and not path.is_symlink()]
        self._setup = Project(project).setup
        self._sources = Sources(project, repository_of(project), files, record.edits.shims)
        modules = _tracked(project, [file for file in files if file.suffix == ".py"])
        self._python = self._with_new_names(modules, machine.python)
        setup = project / "setup.py"
        gpus = [gpu.capability for gpu in machine.gpus(machine.policy)]
        script = without_dead_flags(
            self._python.get(setup) or setup.read_bytes(), record.edits, gpus
        )
        is_misplaced = source_missing.CODE in record.repairs
        self._python[setup] = with_absolute_includes(script) if is_misplaced else script

    def changed(self, with_successors: bool) -> dict[Path, bytes]:
        files = {**self._python, **self._sources.patched(with_successors)}
        return {
            p: new for p, new in sorted(files.items()) if not p.exists() or p.read_bytes() != new
        }

    def _with_new_names(self, files: list[Path], python: Python) -> dict[Path, bytes]:
        used = {file: names_in_file(file) for file in files}
        absent = _absent(python, {name for names in used.values() for name in names})
        absent.difference_update(*map(names_set_in, files))
        changed = {}
        stand_ins: dict[Path, set[str]] = defaultdict(set)
        for file in (file for file in files if absent.intersection(used[file])):
            compat = self._compat_for(file, files)
            name = self._import_name(compat, file) if compat else ""
            patch = NamePatch(file.read_bytes(), absent, name)
            changed[file] = patch.result
            if compat and patch.stand_ins:
                stand_ins[compat] |= patch.stand_ins
            for line, old in patch.left:
                change = CHANGES.get(old, "Change it by hand, if that line runs.")
                self.notes.append(
                    f"{file.relative_to(self.project)}, line {line}, uses {old}. {change}"
                )
        for compat, names in stand_ins.items():
            changed[compat] = compat_module.compat_module(sorted(names)).encode()
        return changed

    def _import_name(self, compat: Path, file: Path) -> str:
        """A package may be installed under another name than its folder's. Empty if unclear."""
        top = compat.parent
        folder = re.escape(top.name)
        is_renamed = re.search(rf"""['"][\w.]+['"] *: *['"][\w./]*\b{folder}['"]""", self._setup)
        if not is_renamed and (top.parent == self.project or top.parent.name in _ABOVE_PACKAGES):
            return f"{top.name}.{compat.stem}"
        if top not in file.parents or b"__main__" in file.read_bytes():
            return ""
        return "." * len(file.relative_to(top).parts) + compat.stem

    def _compat_for(self, file: Path, files: list[Path]) -> Path | None:
        """It lies in the file's own package. A script takes that of the largest package."""
        if file == self.project / "setup.py":
            return None  # which runs before any package can be imported
        tops = [top for top in map(self._top_package, files) if top and "test" not in top.name]
        top = self._top_package(file) or max(dict.fromkeys(tops), key=tops.count, default=None)
        if not top:
            return None
        name = compat_module.NAME
        while (top / name).exists() or (top / f"{name}.py").exists():
            name = f"_{name}"
        return top / f"{name}.py"

    def _top_package(self, file: Path) -> Path | None:
        inside = (folder for folder in reversed(file.parents) if self.project in folder.parents)
        return next((folder for folder in inside if (folder / "__init__.py").exists()), None)


def _tracked(project: Path, files: list[Path]) -> list[Path]:
    """A file that git does not track is the user's own, and may hold their secrets."""
    listed = run_program(["git", "ls-files", "-z"], cwd=project).text.split("\0")
    tracked = {project / name for name in listed}
    return [file for file in files if file in tracked] if project / "setup.py" in tracked else files


def _absent(python: Python, names: set[str]) -> set[str]:
    if not names:
        return set()
    members = [old for old in SUCCESSORS if old.rpartition(".")[0] in names]
    task = json.dumps([[*names, *members], [old for old in SUCCESSORS if "." not in old]])
    answer = run_program([python.executable, "-B", "-c", _ABSENT, task], 300, python.prefix)
    return set(json.loads(answer.text.partition("\nninjafix:")[2].partition("\n")[0] or "[]"))
