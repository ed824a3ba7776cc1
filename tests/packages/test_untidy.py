"""Replacing a package in an environment that has a history."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import environments
from tests.support.environments import MODULE, sdist, wheel
from tests.support.project import snapshot

slow = pytest.mark.slow

FIX = ("fix", "--download")


@slow
@pytest.mark.parametrize("light", ["uv"], indirect=True)
def test_run_leaves_what_its_command_did_not_install(light, source, ninjafix, tmp_path):
    """uv marks a dependency as requested, once it is asked for."""
    sdist(source, tmp_path / "index")
    wheel(tmp_path / "index", "app", {"__init__.py": ""}, metadata="Requires-Dist: ops\n")
    uv = [*light.pip, "--no-build-isolation"]
    subprocess.run([*uv, "app"], env={**os.environ, "STALE": "1"}, check=True)
    before = snapshot(light.site / "ops")
    assert "ninjafix fix --download" in ninjafix("run", "--", *uv, "ops", status=1).err
    assert snapshot(light.site / "ops") == before


@slow
def test_a_binary_of_the_users_own_is_named(stale, ninjafix, tmp_path):
    own = environments.compiled(tmp_path / "own.so", "-DSTALE", source=MODULE.replace("42", "43"))
    (stale.site / "ops/_C.so").write_bytes(own)
    assert "which the undo brings back: ops/_C.so" in ninjafix(*FIX).out


def test_of_two_sets_of_metadata_the_later_counts(stale, publish, ninjafix):
    stale.unzip(publish("1.5", "stale", index="gone"))
    os.utime(stale.site / "ops-1.0.dist-info/RECORD", (1, 1))
    assert "ops 1.5" in ninjafix("check", status=1).out


@pytest.mark.parametrize("place", ["other/site-packages", "checkout"])
def test_a_link_into_another_place_is_not_written_through(stale, ninjafix, tmp_path, place):
    other = tmp_path / place
    other.mkdir(parents=True)
    (tmp_path / "checkout/.git").mkdir(parents=True)
    (stale.site / "ops").symlink_to(shutil.move(str(stale.site / "ops"), other))
    before = snapshot(other)
    assert "not this environment's to change" in ninjafix(*FIX, status=1).out
    assert snapshot(other) == before


@slow
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to another user")
def test_caches_that_another_user_has_left(stale):
    def without_privileges(*arguments):
        limits = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
        subprocess.run([*limits, sys.executable, "-m", "ninjafix", *arguments], check=True)

    subprocess.run([stale.python, "-m", "compileall", "-q", stale.site / "ops"], check=True)
    subprocess.run(["chown", "-R", "1234", stale.site / "ops/__pycache__"], check=True)
    before = stale.files(times=False)
    without_privileges(*FIX)
    assert stale.output("import ops.both; print(ops.both.VERSION)") == "2"
    without_privileges("revert", "--all")
    assert stale.files(times=False) == before


def test_advice_keeps_the_users_choice_of_wheels(stale, ninjafix, tmp_path):
    said = ninjafix("fix", "--wheels-from", tmp_path, "--no-build", status=1).out
    assert f"--package ops --wheels-from {tmp_path} --no-build" in said


@slow
def test_an_environment_whose_lib_is_on_another_disk(light, publish, ninjafix, tmp_path):
    script = "../ops-{}.data/scripts/ops-tool"
    (tmp_path / "disk").mkdir()
    (light.prefix / "lib").symlink_to(shutil.move(str(light.prefix / "lib"), tmp_path / "disk"))
    publish("1.0", "stale", {script.format("1.0"): "one"})
    light.install("ops")
    publish("2.0", files={script.format("2.0"): "two"})
    before = snapshot(tmp_path / "disk")
    ninjafix(*FIX)
    assert light.works() and (light.prefix / "bin/ops-tool").read_text() == "two"
    ninjafix("revert", "--all")
    assert (light.prefix / "bin/ops-tool").read_text() == "one"
    assert snapshot(tmp_path / "disk") == before
