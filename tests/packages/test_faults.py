"""Whatever stops a replacement, the next command leaves the old package or the new one, whole."""

import itertools
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ninjafix.packages.swap import adopt_origin
from ninjafix.repair import replacement
from tests.support import environments
from tests.support.forked import CRASHED, NO_FAULT_LEFT, finish, inject, start
from tests.support.project import snapshot

pytestmark = pytest.mark.slow

KILLS = int(os.environ.get("NINJAFIX_KILLS", "20"))
FIX, REVERT = ["fix", "--download", "--package", "ops"], ["revert", "--package", "ops"]
NEXT = ["fix", "--yes"]  # it may not download, so it only recovers


class Bench:
    """ops 1.0 is stale and 2.0 fits. Of torch it has only libc10, which loads in a moment."""

    def __init__(self, env, binaries, root, uv=False, modules=1):
        if uv:
            shutil.rmtree(env.prefix)
            env = environments.Env(env.prefix, uv=True)
            settings = Path(os.environ["HOME"], ".config/uv/uv.toml")
            settings.parent.mkdir(parents=True)
            settings.write_text(f"no-index = true\nfind-links = ['{root / 'index'}']\n")
        self.env = env.lighten(root / "shared")
        self.said, self.saved = root / "said", root / "saved"

        def files(kind):
            return {
                "_C.so": binaries[kind],
                **{f"{kind}{n}.py": "#" * 5000 for n in range(modules)},
            }

        env.unpack("ops", files("stale"))
        environments.wheel(root / "index", "ops", files("stale"))
        environments.wheel(root / "index", "ops", files("good"), "2.0")
        shutil.copytree(env.site, self.saved)
        self.old = self.files()
        assert self.run(FIX) == 0, self.said.read_text()
        self.new = self.files()
        assert env.works()

    def files(self):
        """A .pyc file holds the time of its install, and each swap has its own mark in RECORD."""
        return {
            name: None if name.endswith(("RECORD", "ninjafix-swap")) else value
            for name, value in snapshot(self.env.site, times=False).items()
            if not name.startswith(".ninjafix/")
            and name != ".ninjafix"
            and "__pycache__" not in name
        }

    def reset(self):
        shutil.rmtree(self.env.site)
        shutil.copytree(self.saved, self.env.site)

    def run(self, arguments, prepare=lambda: None):
        status = finish(start(arguments, self.said, prepare))
        assert status != CRASHED, self.said.read_text()
        return status

    def check(self):
        """Return whether the new package is the one that stayed."""
        self.run(NEXT)
        is_new = self.files() == self.new
        if is_new:
            assert self.run(REVERT) == 0, self.said.read_text()
        assert self.files() == self.old
        assert not (self.env.site / ".ninjafix").exists()
        return is_new

    def start_replacing(self):
        self.reset()
        pid = start(FIX, self.said)
        while not (self.env.site / ".ninjafix").exists():
            assert os.waitpid(pid, os.WNOHANG) == (0, 0), self.said.read_text()
            time.sleep(0.001)
        return pid


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_random_kills(env, binaries, tmp_path, installer):
    bench, chance = Bench(env, binaries, tmp_path, installer == "uv", 300), random.Random(installer)
    pid, started = bench.start_replacing(), time.monotonic()
    finish(pid)
    duration, kills, half_replaced = time.monotonic() - started, 0, 0
    old = bench.env.site / "ops/stale0.py"
    while kills < KILLS // 2 or not half_replaced:
        pid = bench.start_replacing()
        if kills < KILLS // 2:
            time.sleep(chance.uniform(0, duration))
        else:  # chance has missed the worst moment
            while old.exists():
                pass
        os.kill(pid, signal.SIGKILL)
        kills += finish(pid) == -signal.SIGKILL
        half_replaced += not old.exists()
        bench.check()
    print(f"{kills} kills, {half_replaced} of them after the first old file was removed")


@pytest.mark.parametrize("kind", ["kill", "full disk"])
@pytest.mark.parametrize("step", [FIX, REVERT], ids=["fix", "revert"])
def test_a_fault_at_each_file_operation(env, binaries, tmp_path, step, kind):
    bench = Bench(env, binaries, tmp_path, uv=True)
    if step is REVERT:
        bench.saved = shutil.copytree(env.site, tmp_path / "replaced")
    for number in itertools.count(1):
        bench.reset()
        if bench.run(step, lambda: inject(env.site, number, kind)) == NO_FAULT_LEFT:  # noqa: B023
            break
        bench.check()
    assert number > 15


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_disk_that_really_fills(env, binaries, tmp_path, installer):
    """site-packages is a tmpfs, from too small for the backup to large enough for everything."""
    bench, outcomes = Bench(env, binaries, tmp_path, installer == "uv", 20), []
    script = """mount -t tmpfs -o size=$1 none "$2" && cp -a "$3/." "$2" || exit 99
        size=$1 site=$2 after=$4; shift 4; "$@"; status=$?; cp -a "$site" "$after"; exit $status"""
    for kilobytes in range(200, 1000, 60):
        paths = [env.site, bench.saved, tmp_path / "after"]
        argv = [f"{kilobytes}k", *paths, sys.executable, "-m", "ninjafix", *FIX]
        done = subprocess.run(
            ["unshare", "-rm", "sh", "-c", script, "sh", *argv], capture_output=True, text=True
        )
        text = done.stdout + done.stderr
        assert done.returncode == 0 or ("space" in text and "Traceback" not in text), text
        shutil.rmtree(env.site)
        paths[2].rename(env.site)
        outcomes.append(bench.check())
        assert outcomes[-1] == (done.returncode == 0)
        if outcomes[-1]:
            break
    assert outcomes[:2] == [False, False] and outcomes[-1]


def test_several_at_once_replace_it_once(env, binaries, tmp_path):
    bench = Bench(env, binaries, tmp_path)
    bench.reset()
    outputs = [tmp_path / f"said{number}" for number in range(4)]
    assert list(map(finish, [start(FIX, output) for output in outputs])) == [0] * 4
    assert sum("is now 2.0" in output.read_text() for output in outputs) == 1
    assert bench.check()


def test_another_replaces_it_during_the_proof(env, binaries, tmp_path):
    bench = Bench(env, binaries, tmp_path, uv=True)
    bench.reset()

    def after_another(new, old):
        subprocess.run([sys.executable, "-m", "ninjafix", *FIX], check=True)
        return adopt_origin(new, old)

    assert bench.run(FIX, lambda: setattr(replacement, "adopt_origin", after_another)) == 0
    assert "Another command has replaced it" in bench.said.read_text()
    assert bench.check()
