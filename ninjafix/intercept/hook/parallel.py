"""Builds a package's extensions at the same time, and its files too where ninja is off.

setuptools and torch change their objects as they go, and CUDA does not survive a fork. So threads
take turns: only one runs Python, until it waits for a compiler, and each gets back the state that
it left.
"""

import contextlib
import os
import re
import subprocess
import sys
import threading
import traceback

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Iterator

_LIBRARIES = ("builtins", "abc", "distutils", "setuptools", "torch", "Cython")
_STEPS = {"run", "build_extensions", "build_extension"}


def use_cores(module: "Any", jobs: int) -> None:
    """`module` is distutils' build_ext."""
    serially = module.build_ext._build_extensions_serial

    def patched(command: "Any") -> None:
        if any(map(_has_unknown_step, type(command).__mro__)):
            serially(command)
        else:
            _Build(command, jobs).run()

    module.build_ext._build_extensions_serial = patched


def _has_unknown_step(kind: "Any") -> bool:
    """A plugin such as scikit-build-core wraps the `run` of every project, which does no harm."""
    if kind.__module__.split(".")[0] in _LIBRARIES:
        return False
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    is_plugin = kind.__module__ != "__main__" and re.search("/(site|dist)-packages/", file)
    steps = {"build_extension"} if is_plugin else _STEPS
    return not steps.isdisjoint(vars(kind))


def _are_independent(extensions: "Any") -> bool:
    names = "|".join(re.escape(each.name.rpartition(".")[2]) for each in extensions)
    of_another = re.compile(r"(?<!\w)(lib|-[lL])?(%s|build)(?!\w)" % names)
    for each in extensions:
        linked = [*each.libraries, *each.extra_objects, *each.extra_link_args, *each.library_dirs]
        # The object of such a source lies outside its extension's own folder.
        is_outside = any(str(source).startswith("..") for source in each.sources)
        # ninja runs in that folder, and an object that is not there yet is another extension's.
        is_outside = is_outside or "../" in str(each.extra_compile_args)
        if not all(map(os.path.exists, each.extra_objects)):
            return False
        if is_outside or type(each).__name__ == "Library" or of_another.search(str(linked)):
            return False
    return True


def _is_importing() -> bool:
    """Another thread could then wait for the same module, and never give its turn back."""
    frames = traceback.walk_stack(None)
    return any("importlib._bootstrap" in frame.f_code.co_filename for frame, _ in frames)


class _Build:
    def __init__(self, command: "Any", jobs: int) -> None:
        self.command = command
        self.compiler = command.compiler
        self.compile = command.compiler.compile
        self.jobs = jobs
        self.free = jobs
        self.errors: Any = []
        self.turn = threading.Condition(threading.Lock())
        self.own = threading.local()  # `has_turn`

    def run(self) -> None:
        extensions = self.command.extensions
        waits = {name: getattr(subprocess.Popen, name) for name in ("wait", "communicate")}
        for name, wait in waits.items():
            setattr(subprocess.Popen, name, self._letting_others_run(wait))
        self.compiler.compile = self._compile
        try:
            with self._in_turn():
                if len(extensions) > 1 and _are_independent(extensions):
                    largest_first = sorted(extensions, key=lambda each: -len(each.sources))
                    self._together(self._build_apart, largest_first, self.errors)
                else:
                    for extension in extensions:
                        self._build(extension)
        finally:
            self.compiler.compile = self.compile
            for name, wait in waits.items():
                setattr(subprocess.Popen, name, wait)

    def _build(self, extension: "Any") -> None:
        with self.command._filter_build_errors(extension):
            self.command.build_extension(extension)

    def _build_apart(self, extension: "Any") -> None:
        """Two extensions may compile one source, with other macros."""
        self.command.build_temp = os.path.join(self.command.build_temp, extension.name)
        self._build(extension)

    def _compile(self, sources: "Any", *args: "Any", **more: "Any") -> "Any":
        errors: Any = []

        def compile_with_jobs(files: "Any") -> "Any":
            with self._jobs_for(len(files)):
                if errors:
                    raise errors[0]
                return self.compile(files, *args, **more)

        if getattr(self.command, "use_ninja", False):
            return compile_with_jobs(sources)
        objects = self._together(compile_with_jobs, [[source] for source in sources], errors)
        return [each for listed in objects for each in listed]

    @contextlib.contextmanager
    def _jobs_for(self, files: int) -> "Iterator[None]":
        # With fewer than half, its last files would run alone.
        least = (min(files, self.jobs) + 1) // 2
        state = self._state()
        self.turn.wait_for(lambda: self.free >= least)
        self._restore(state)
        if self.errors:
            raise self.errors[0]
        taken = max(min(files, self.free), 1)
        self.free -= taken
        os.environ["MAX_JOBS"] = str(taken)
        try:
            yield
        finally:
            self.free += taken
            self.turn.notify_all()

    def _together(self, function: "Any", items: "Any", errors: "Any") -> "Any":
        state = self._state()
        results = [None] * len(items)

        def call(number: int) -> None:
            with self._in_turn():
                self._restore(state)
                try:
                    results[number] = function(items[number])
                except BaseException as error:
                    errors.append(error)

        threads = [threading.Thread(target=call, args=[n], daemon=True) for n in range(len(items))]
        with self._out_of_turn():
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        if errors:
            raise errors[0]
        return results

    def _letting_others_run(self, wait: "Any") -> "Any":
        def patched(*args: "Any", **more: "Any") -> "Any":
            if not getattr(self.own, "has_turn", False) or _is_importing():
                return wait(*args, **more)
            with self._out_of_turn():
                return wait(*args, **more)

        return patched

    @contextlib.contextmanager
    def _in_turn(self) -> "Iterator[None]":
        with self.turn:
            self.own.has_turn = True
            yield
            self.own.has_turn = False

    @contextlib.contextmanager
    def _out_of_turn(self) -> "Iterator[None]":
        state = self._state()
        self.own.has_turn = False
        self.turn.release()
        try:
            yield
        finally:
            self.turn.acquire()
            self.own.has_turn = True
            self._restore(state)

    def _state(self) -> "Any":
        changing = (vars(self.command), vars(self.compiler), os.environ)
        return [(each, dict(each)) for each in changing]

    def _restore(self, state: "Any") -> None:
        for current, saved in state:
            for name in set(current) - set(saved):
                del current[name]
            current.update(saved)
