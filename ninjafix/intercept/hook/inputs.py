"""Notices a build that reads the user's files outside its project. No key covers those."""

import os
import re
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SYSTEM = re.compile(
    r"/(proc|sys|dev|etc|run|var/run|s?bin|lib\w*|usr/(local/)?(s?bin|include|lib\w*|share|cuda[^/]*))"
    r"(/|$)"
)
_SEARCH_PATH = re.compile(r"CPATH|\w*INCLUDE_PATH|LIBRARY_PATH|\w*FLAGS")
_PATH_FLAG = re.compile(r"^-(I|L|isystem|iquote|include)")


class Inputs:
    def __init__(self, project: str) -> None:
        self.project = project
        self.started = time.time()
        self.libraries = [sys.prefix, sys.base_prefix, *filter(_is_library, sys.path)]
        self.settings = os.path.expanduser("~/.")  # and caches, which any program may open
        self.paths: Any = set()
        for name in filter(_SEARCH_PATH.fullmatch, list(os.environ)):
            self._add(re.split(r"[\s%s]" % os.pathsep, os.environ[name]))
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(self._on_event)

    def watch(self, module: "Any") -> None:
        """`module` is distutils' dist. What the compiler reads shows only in its options."""
        run = module.Distribution.run_commands

        def patched(distribution: "Any") -> None:
            run(distribution)
            self._add((distribution.package_dir or {}).values())
            for each in distribution.ext_modules or ():
                flags = each.extra_compile_args or []
                for words in flags.values() if isinstance(flags, dict) else [flags]:
                    self._add(words)
                self._add([*each.sources, *each.include_dirs, *each.library_dirs])
                self._add([*each.extra_objects, *each.extra_link_args])

        module.Distribution.run_commands = patched

    def _add(self, words: "Any") -> None:
        self.paths.update(os.path.abspath(_PATH_FLAG.sub("", str(word))) for word in words)

    def _on_event(self, event: str, arguments: "Any") -> None:
        if event == "open" and isinstance(arguments[0], str):
            path = os.path.abspath(arguments[0])
            if not path.startswith(self.settings):
                self.paths.add(path)

    def are_all_known(self) -> bool:
        homes = [os.environ.get("CUDA_HOME") or self.project, self.project, *self.libraries]
        known = [os.path.join(form(each), "") for each in homes for form in (str, os.path.realpath)]
        others = (path for path in list(self.paths) if not (path + os.sep).startswith(tuple(known)))
        is_from_cmake = any(map(self._is_cmakes, list(self.paths)))
        return not (is_from_cmake or any(map(self._is_the_users, others)))

    def _is_cmakes(self, path: str) -> bool:
        """The project's own files are in the key, but for the folders that CMake builds in."""
        while path.startswith(self.project + os.sep):
            if os.path.exists(os.path.join(path, "CMakeCache.txt")):
                return True
            path = os.path.dirname(path)
        return False

    def _is_the_users(self, path: str) -> bool:
        if _SYSTEM.match(path) or "site-packages" in path or not os.path.exists(path):
            return False
        # An installer's temporary files are newer than its start, and so are the build's own.
        is_temporary = re.search(r"[\\/](pip-[\w-]+|ninjafix-\w+|_?ninjafix_\w+)[\\/]", path)
        return not is_temporary and os.stat(path).st_ctime < self.started


def _is_library(folder: str) -> bool:
    return folder.endswith(("-packages", ".egg")) or os.path.isdir(os.path.join(folder, "torch"))
