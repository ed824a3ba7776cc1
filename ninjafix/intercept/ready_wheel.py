"""Gives an installer a wheel that exists, where it was about to compile one."""

from __future__ import annotations

import contextlib
import os
import pickle
import re
import shutil
from pathlib import Path
from typing import Iterator

from ninjafix.intercept.backend_call import WHEEL, BackendCall
from ninjafix.intercept.hook.common import FROM_INDEX, HASHED
from ninjafix.intercept.reporting import send_message
from ninjafix.intercept.session import users_value
from ninjafix.intercept.settings import WrapperSettings
from ninjafix.intercept.shared_folder import make_room_for
from ninjafix.intercept.target_variables import ARCH_LIST, listed_targets
from ninjafix.intercept.torch_first import running_command
from ninjafix.intercept.users_installer import publishers_under
from ninjafix.intercept.wheel_options import check_options
from ninjafix.machine.machine import Machine
from ninjafix.model.errors import PackageError, UnfitError
from ninjafix.model.targets import Target, format_capability
from ninjafix.packages import same_code
from ninjafix.packages.build_record import record_of
from ninjafix.packages.distribution import Distribution, canonical_name
from ninjafix.packages.named_variables import named_variables
from ninjafix.packages.origin import has_build_label
from ninjafix.packages.project import Project
from ninjafix.packages.published import Search
from ninjafix.packages.requirements import public_version
from ninjafix.packages.source_tree import source_hash
from ninjafix.packages.wheel import unpacked
from ninjafix.packages.wheel_cache import Key, WheelCache
from ninjafix.repair.environment import Environment
from ninjafix.repair.wheel_proof import OTHER_FILES, examine_wheel, prove_published
from ninjafix.system.digest import digest
from ninjafix.system.files import read_text
from ninjafix.system.scratch import scratch_space
from ninjafix.system.text import encode
from ninjafix.system.wrappers import EVENTS, FORCE_BUILD
from ninjafix.toolchain.choose import choose_toolchain

_TAKEN = "taken.txt"
_FROM_UVS_INDEX = re.compile(r"[\\/]sdists-v\d+[\\/](pypi|index)[\\/]")


class ReadyWheel:
    def __init__(
        self, settings: WrapperSettings, project: Project, machine: Machine, call: BackendCall
    ) -> None:
        self.settings = settings
        self.options = settings.options
        self.project = project
        self.machine = machine
        self.call = call
        self.source = Distribution(project.folder)  # an sdist has PKG-INFO
        self.version = next(iter(self.source.fields("Version")), "")
        self.events = Path(os.environ[EVENTS])
        self.cache = WheelCache(project, machine)

    def serve(self, forced: dict[str, str]) -> bool:
        """Return whether the call is answered. `forced` are variables that a rebuild will set."""
        key = self.cache.key([forced, *self._settings()])
        name = digest(encode(repr([self.project.folder, self.machine.python.prefix, key.name])))
        folder = self.events / f"wheel-{name}"  # one install makes several calls
        if not folder.is_dir():
            folder.mkdir()
            taken = self._from_cache(key, folder) or self._from_publishers(folder)
            (folder / _TAKEN).write_bytes(encode(taken))
        wheel = next(folder.glob("*.whl"), None)
        if wheel and self.call.hook == WHEEL:  # an editable install asks only for its metadata
            send_message(f"{self.project.name}: {read_text(folder / _TAKEN)}")
            make_room_for(wheel, self.options.wheels.output_folder)
        if wheel:
            _served(self.project.folder).touch()
            self.call.answer(wheel, self.version)
        elif self.call.hook == WHEEL:
            note = (key, self.machine.python.executable, self.call.folder)
            _noted(self.project.folder).write_bytes(pickle.dumps(note))
        if not key.name and not self._is_from_index:
            shutil.rmtree(folder)  # nothing would tell that the source has changed
        return bool(wheel)

    def _settings(self) -> Iterator[object]:
        policy = self.settings.policy
        machine = self.machine
        gpus = sorted({gpu.capability for gpu in machine.gpus(policy)})
        targets = [str(each) for each in listed_targets()] or [str(Target(each)) for each in gpus]
        yield policy._replace(gpu=policy.amd_gpus), gpus, targets, self.options.builds_wheel
        with _real_programs(self.settings):
            _, toolkit, compiler, _ = choose_toolchain(machine, policy)
        # Without a toolkit, one of torch's version is downloaded.
        yield toolkit.version[:2] if toolkit else machine.torch and machine.torch.cuda
        for name in ("CC", "CXX"):
            program, _, flags = os.environ.get(name, "").partition(" ")
            yield str(compiler), os.path.basename(program), flags

    def _from_cache(self, key: Key, folder: Path) -> str:
        """Put a wheel into the folder, and return the words for it. With none, return ""."""
        wheel = self.cache.fetch(key, folder)
        if not wheel:
            return ""
        try:
            with unpacked(wheel) as package:
                examine_wheel(self._environment().context(package, OTHER_FILES), False)
        except (PackageError, UnfitError):
            wheel.unlink()
            return ""
        return "taking the wheel of an earlier, identical build"

    def _from_publishers(self, folder: Path) -> str:
        name = self.project.name
        torch = self.machine.torch
        places = self.options.wheels.places
        asked = self.events / f"asked-{digest(os.fsencode(f'{self.project.folder}{torch}'))}"
        if not torch or self._has_hashes or asked.exists():
            return ""
        if not self._is_from_index:
            places = list(filter(os.path.isabs, places))  # only there are build records at hand
        search = Search(name, public_version(self.version), asks_makers=self._is_from_index)
        search = search._replace(source=self.project.folder)
        with scratch_space() as scratch:
            publishers = publishers_under(self.options, places, self.machine, scratch, send_message)
            wheel = publishers.first(search, self._prove)
            if wheel:
                shutil.move(str(wheel.file), folder)
                return wheel.taken
        asked.touch()
        return ""

    def _prove(self, wheel: Distribution) -> None:
        self._check_is_same_code(wheel)
        check_options(wheel, self.settings.policy, named_variables(self.project))
        needs_gpu_code = self.project.builds_cuda and not self.project.has_cuda_turned_off([])
        prove_published(self._environment(), wheel, needs_gpu_code)

    def _check_is_same_code(self, wheel: Distribution) -> None:
        folder = self.project.folder
        recorded = record_of(wheel).source
        is_same_version = public_version(self.version) in ("", public_version(wheel.version))
        if wheel.key != canonical_name(self.project.name) or not is_same_version:
            raise UnfitError(f"it holds {wheel}.")
        # Only an index's source can be the release that others have built.
        if recorded != source_hash(folder) and (recorded or not self._is_from_index):
            raise UnfitError("nothing shows that it was built from this source.")
        changed = same_code.changed_in_source(wheel, folder) or same_code.left_out_of(wheel, folder)
        if not (changed or self._is_from_index):
            changed = same_code.added_in(wheel, folder) or same_code.other_data(wheel, folder)
        if changed:
            raise UnfitError(f"its {changed} is not that of the source.")

    def _environment(self) -> Environment:
        """The targets that the user has asked for stand for GPUs."""
        policy = self.settings.policy
        asked = policy.targets or (listed_targets() if users_value(ARCH_LIST) else ())
        if policy.arch or not self.machine.gpus(policy):
            more = (format_capability(target.capability) for target in asked)
            policy = policy._replace(gpu=tuple(dict.fromkeys([*policy.gpu, *more])))
        return Environment(self.machine, policy)

    @property
    def _is_from_index(self) -> bool:
        folder = str(self.project.folder)
        is_index = _is_noted(folder, FROM_INDEX) or _FROM_UVS_INDEX.search(folder)
        is_release = self.version and has_build_label(self.source)  # and none like `+ourfork`
        return bool(is_index and is_release) and not os.environ.get(FORCE_BUILD)

    @property
    def _has_hashes(self) -> bool:
        """The user then trusts only the files that have them."""
        if _is_noted(str(self.project.folder), HASHED):
            return True
        uv = running_command()
        if not _FROM_UVS_INDEX.search(str(self.project.folder)):
            return False
        if not uv:
            return not self.options.uv or self.options.wheels.has_hashes
        strict = {"--require-hashes", "--frozen", "--locked"}
        is_set = any(os.environ.get(f"UV_{each[2:].upper().replace('-', '_')}") for each in strict)
        return self.options.wheels.has_hashes or is_set or not strict.isdisjoint(uv.arguments)


def keep_wheel(project: Path, wheel_folder: str, is_sound: bool) -> None:
    """The backend has ended. `wheel_folder` is where the installer will put its wheel."""
    if not _noted(project).exists():
        return
    key, python, folder = pickle.loads(_noted(project).read_bytes())
    _noted(project).unlink()
    for wheel in Path(folder).glob("*.whl"):
        make_room_for(wheel, wheel_folder)
        if is_sound:
            WheelCache(Project(project), Machine(python)).keep(key, wheel)


def was_served(project: Path) -> bool:
    return _served(project).exists()


def _served(project: Path) -> Path:
    return Path(os.environ.get(EVENTS, ""), f"served-{digest(os.fsencode(project))}")


def _noted(project: Path) -> Path:
    return Path(os.environ[EVENTS], f"building-{digest(os.fsencode(project))}")


def _is_noted(folder: str, variable: str) -> bool:
    return folder in os.environ.get(variable, "").split("\n")


@contextlib.contextmanager
def _real_programs(settings: WrapperSettings) -> Iterator[None]:
    before = dict(os.environ)
    settings.use_real_programs()
    try:
        yield
    finally:
        os.environ.update(before)
