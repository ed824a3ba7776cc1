"""Random fixes, reverts and kills, while the user installs, adds and edits.

No byte that the user wrote is ever gone, and the package is always one whole version.
"""

import os
import random
import re
import shutil
import signal
import subprocess
import time

import pytest

from tests.support.environments import project
from tests.support.forked import CRASHED, finish, inject, start

STEPS = int(os.environ.get("NINJAFIX_MODEL_STEPS", "60"))
STEPS_IN_A_LIFE = 60
VERSIONS = {"1.0": "stale", "2.0": "good", "3.0": "good"}
FIX = ["fix", "--download", "--yes"]


class World:
    """`ops` is from an index, and `dev` is an editable checkout."""

    def __init__(self, env, root, chance):
        self.env, self.root, self.chance = env, root, chance
        self.checkout, self.said = root / "dev", root / "said"
        self.written = {}  # each mark that the user wrote, and where
        self.is_interrupted = False
        self.counts = dict.fromkeys(("replaced", "reverted", "killed"), 0)

    def run(self, arguments, prepare=lambda: None):
        status = finish(start(arguments, self.said, prepare))
        text = self.said.read_text()
        assert status != CRASHED, text
        self.is_interrupted = status == -signal.SIGKILL
        self.counts["replaced"] += text.count("To undo it")
        self.counts["reverted"] += text.count("Restored its files")
        self.counts["killed"] += self.is_interrupted

    def command(self):
        package = ["--package", self.chance.choice(["ops", "ops", "ops", "dev"])]
        force = ["--force"] * (self.chance.random() < 0.3)
        if self.chance.random() < 0.55:
            return [*FIX, *package]
        return ["revert", *self.chance.choice([package, ["--all"]]), *force]

    def fix_or_revert(self):
        self.run(self.command())

    def kill_at_a_file_operation(self):
        number = self.chance.randint(1, 60)
        self.run(self.command(), lambda: inject(self.env.site, number, "kill"))

    def kill_at_any_time(self):
        pid = start(self.command(), self.said)
        time.sleep(self.chance.uniform(0, 0.4))
        os.kill(pid, signal.SIGKILL)
        self.is_interrupted |= finish(pid) == -signal.SIGKILL

    def install(self):
        """What the user's own installer overwrites or removes is not ninjafix's doing."""
        version = self.chance.choice(["1.0", "1.0", "1.0", "2.0", "3.0"])
        before = self.marks_in_place()
        command = [
            *self.env.pip,
            "-q",
            "--no-deps",
            "--link-mode=copy",
            "--reinstall",
            f"ops=={version}",
        ]
        has_installed = not subprocess.run(command, capture_output=True).returncode
        for mark in before - self.marks_in_place():
            del self.written[mark]
        if has_installed and self.is_interrupted:
            self.run(["fix", "--yes"])
            assert self.version() == version

    def write(self, path):
        mark = f"# mark {self.chance.getrandbits(64):x}.\n"
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists() and self.chance.random() < 0.5:  # as some editors save
            text = path.read_text()
            path.unlink()
            path.write_text(text)
        with open(path, "a") as file:
            file.write(mark)
        self.written[mark] = path

    def add(self):
        site, checkout = self.env.site, self.checkout
        folders = [
            site,
            site / "ops",
            site / "ops/logs",
            site / "ops/in_2.0",
            self.env.prefix / "bin",
        ]
        folders += [checkout, checkout / "dev", checkout / "build/lib"]
        name = self.chance.choice(
            ["a.pth", "a.egg-link", "a.egg", "weights.pt", "mine.py", "only_3.py"]
        )
        self.write(self.chance.choice(folders) / name)

    def edit(self):
        files = sorted([*self.env.site.glob("ops/*.py"), *self.env.site.glob("helper/*.py")])
        self.write(self.chance.choice([*files, self.checkout / "dev/__init__.py"]))

    def marks_in_place(self):
        return {m for m, path in self.written.items() if path.exists() and m in path.read_text()}

    def version(self):
        (info,) = self.env.site.glob("ops-*.dist-info")
        return info.name[4:7]

    def check(self, binaries):
        missing = set(self.written) - self.marks_in_place()
        backups = (path for path in self.env.site.glob(".ninjafix/**/*") if path.is_file())
        saved = b"".join(path.read_bytes() for path in backups) if missing else b""
        assert [self.written[mark] for mark in missing if mark.encode() not in saved] == []
        # Only a file under a name that some version has can be in a swap's way.
        assert all(
            re.fullmatch(r"__init__|core|both|only_\d", self.written[m].stem) for m in missing
        )
        if self.is_interrupted:
            return
        version, folder = self.version(), self.env.site / "ops"
        assert (folder / "_C.so").read_bytes() == binaries[VERSIONS[version]]
        assert (folder / "both.py").read_text().startswith(f"VERSION = {version}")
        own = {path.name for path in folder.glob("only_*") if path.read_text().startswith("ONLY")}
        assert own == {f"only_{version[0]}.py"}
        for row in (self.env.site / f"ops-{version}.dist-info/RECORD").read_text().splitlines():
            assert (self.env.site / row.partition(",")[0]).exists()
        assert len(list(self.checkout.glob("dev/_C*"))) == 1


@pytest.mark.slow
@pytest.mark.parametrize("light", ["uv"], indirect=True)
def test_random_steps(light, publish, install_stale, binaries, tmp_path):
    for version, kind in VERSIONS.items():
        files = {"both.py": f"VERSION = {version}\n", f"only_{version[0]}.py": "ONLY = 1\n"}
        files[f"in_{version}/data.txt"] = version
        needs = "Requires-Dist: helper\n" * (version == "2.0")
        publish(version, kind, files, metadata=f"Author: Us\n{needs}")
    publish("1.0", name="helper")
    light.install("--link-mode=copy", "ops==1.0")
    install_stale("-e", project(tmp_path / "dev", "dev"))
    places = {light.prefix: tmp_path / "first env", tmp_path / "dev": tmp_path / "first dev"}
    for place, copy in places.items():
        shutil.copytree(place, copy, symlinks=True)
    seed, totals = int(os.environ.get("NINJAFIX_MODEL_SEED", "0")), {}
    for life in range(seed, seed + -(-STEPS // STEPS_IN_A_LIFE)):
        for place, copy in places.items():
            shutil.rmtree(place)
            shutil.copytree(copy, place, symlinks=True)
        world, history = World(light, tmp_path, random.Random(life)), []
        steps = [world.fix_or_revert, world.kill_at_a_file_operation, world.kill_at_any_time]
        steps += [world.install, world.add, world.edit]
        for step in world.chance.choices(steps, [8, 7, 1, 3, 3, 1], k=STEPS_IN_A_LIFE):
            history.append(step.__name__)
            try:
                step()
                world.check(binaries)
            except (AssertionError, ValueError, OSError) as error:
                raise AssertionError(f"seed {life}: {history}\n{world.said.read_text()}") from error
        totals = {name: totals.get(name, 0) + count for name, count in world.counts.items()}
    print(totals)
    assert all(totals.values())
