"""Nothing of the user's is lost when a package is replaced, or when that is undone."""

import os
import shutil
import subprocess
import tarfile
from functools import partial

import pytest

from tests.support import tools
from tests.support.environments import project
from tests.support.forked import NO_FAULT_LEFT, finish, inject, start
from tests.support.project import snapshot

slow = pytest.mark.slow
FIX = ["fix", "--download"]
pytestmark = pytest.mark.parametrize("light", ["uv"], indirect=True)  # which is quick


def everything_in(folder):
    return [path.read_bytes() for path in folder.rglob("*") if path.is_file()]


def test_revert_leaves_what_the_user_added_or_edited(ninjafix, stale):
    ninjafix(*FIX)
    (stale.site / "ops/checkpoints").mkdir()
    mine = ["ops/checkpoints/best.pt", "ops/weights.pt", "ops/core.py", "mine.pth"]
    for name in mine:
        (stale.site / name).write_text("# mine")
    ninjafix("revert", "--package", "ops")
    assert {(stale.site / name).read_text() for name in mine} == {"# mine"}
    assert (stale.site / "ops/old.py").exists() and not (stale.site / "ops/new.py").exists()


def test_asking_uv_for_the_package_again_is_no_reinstall(ninjafix, stale):
    before = stale.files()
    ninjafix(*FIX)
    stale.install("ops")
    ninjafix("revert", "--all")
    assert {name: value for name, value in stale.files().items() if name != ".lock"} == before


def test_an_edit_in_the_way_stops_revert_and_force_keeps_it(ninjafix, stale):
    before = stale.files()
    ninjafix(*FIX)
    for name in ("both.py", "new.py"):
        (stale.site / "ops" / name).write_text(f"# my {name}")
    said = ninjafix("revert", "--package", "ops", status=2).err
    assert "ops/both.py was changed" in said and "add --force" in said
    kept = (
        ninjafix("revert", "--package", "ops", "--force")
        .out.partition("are kept in ")[2]
        .split()[0]
    )
    assert sorted(everything_in(stale.site / kept)) == [b"# my both.py", b"# my new.py"]
    assert stale.files() == before


def test_force_restores_over_the_users_own_install(ninjafix, stale, publish):
    before = stale.files(times=False)
    ninjafix(*FIX)
    stale.install(publish("3.0", files={"core.py": "VALUE = 3", "deep/third.py": "#"}))
    assert "was reinstalled" in ninjafix("revert", "--all", status=2).err
    ninjafix("revert", "--all", "--force")
    assert {
        name: value for name, value in stale.files(times=False).items() if name != ".lock"
    } == before
    assert sorted(os.listdir(stale.site / "ops")) == [
        "_C.so",
        "__init__.py",
        "both.py",
        "core.py",
        "old.py",
    ]
    assert b"VALUE = 3" in everything_in(stale.site / ".ninjafix")


def test_an_edit_stays_where_the_file_is_otherwise_the_same(ninjafix, stale):
    (stale.site / "ops/mine.py").write_text("VALUE = 7\n")
    (stale.site / "ops/core.py").write_text("from .mine import VALUE\n")
    (stale.site / "ops/__init__.py").write_text("import torch\nfrom . import _C, core\n")
    assert "Your edits stay in ops/__init__.py, ops/core.py" in ninjafix(*FIX).out
    assert stale.output("import ops; print(ops.core.VALUE, ops._C.answer)") == "7 42"


@pytest.mark.parametrize("name", ["both.py", "old.py"])
def test_another_edit_stops_the_repair(ninjafix, stale, name):
    (stale.site / "ops" / name).write_text("# mine")
    before = snapshot(stale.prefix)
    assert f"You have edited {stale.site}/ops/{name}" in ninjafix(*FIX, status=1).out
    assert snapshot(stale.prefix) == before
    (stale.site / "ops" / name).unlink()  # as it advises
    ninjafix(*FIX)


def test_a_second_fix_keeps_the_first_backup(ninjafix, stale, publish, binaries):
    (stale.site / "ops/new.py").write_text("# mine, under a name that 2.0 uses")
    before = snapshot(stale.prefix)
    assert "the undo brings back: ops/new.py" in ninjafix(*FIX).out
    (stale.site / "ops/_C.so").unlink()
    assert "Reinstalled ops 2.0" in ninjafix(*FIX).out
    ninjafix("revert", "--package", "ops")
    ninjafix("revert", "--package", "ops", "--force")
    assert snapshot(stale.prefix) == before


def test_a_file_that_uv_shares_with_another_environment_is_not_written_through(
    ninjafix, stale, tmp_path
):
    os.link(stale.site / "ops/both.py", tmp_path / "shared.py")
    ninjafix(*FIX)
    assert (tmp_path / "shared.py").read_text() == "VERSION = 1\n"


def test_owners_modes_and_empty_folders_survive_root(ninjafix, stale):
    if os.geteuid():
        pytest.skip("needs root")
    (stale.site / "ops/empty").mkdir()
    (stale.site / "ops-1.0.dist-info").chmod(0o750)
    subprocess.run(["chown", "-hR", "1234:2345", stale.prefix], check=True)

    def attributes():
        found = ((path, path.lstat()) for path in stale.prefix.rglob("*"))
        return {path: (each.st_uid, each.st_gid, each.st_mode) for path, each in found}

    before = attributes()
    ninjafix(*FIX, preexec_fn=lambda: os.umask(0o077))
    assert {value[:2] for value in attributes().values()} == {(1234, 2345)}
    assert (stale.site / "ops/new.py").stat().st_mode & 0o044 == 0o044
    ninjafix("revert", "--all")
    assert attributes() == before


@slow
@pytest.mark.parametrize("version", ["1.0", "2.0", "3.0"])
def test_what_the_user_does_after_a_kill_stays(ninjafix, stale, publish, tmp_path, version):
    """The kill comes at each file operation in turn. 2.0 is the very wheel that `fix` installs."""
    publish("3.0", files={"both.py": "VERSION = 3\n"})
    shutil.copytree(stale.site, tmp_path / "saved")
    said, installs = tmp_path / "said", 0
    for number in range(1, 200, 2):
        shutil.rmtree(stale.site)
        shutil.copytree(tmp_path / "saved", stale.site)
        if finish(start(FIX, said, lambda: inject(stale.site, number, "kill"))) == NO_FAULT_LEFT:  # noqa: B023
            break
        mine = ["mine.pth", "mine.py", "mine.egg-link", "mine-1.0.egg", "ops/weights.pt"]
        for name in mine:
            (stale.site / name).write_text("# mine")
        has_installed = not subprocess.run(
            [*stale.pip, "-q", "--no-deps", f"ops=={version}"]
        ).returncode
        installs += has_installed
        finish(start(["fix", "--yes"], said))
        assert {(stale.site / name).read_text() for name in mine} == {"# mine"}
        (info,) = stale.site.glob("ops-*")
        assert (stale.site / "ops/both.py").read_text() == f"VERSION = {info.name[4]}\n"
        assert {path.name for path in (stale.site / "ops").glob("[on]*.py")} == {
            "1": {"old.py"}, "2": {"new.py"}, "3": set()
        }[info.name[4]]  # fmt: skip
        if has_installed and version != "1.0":
            assert info.name[4:7] == version, (number, said.read_text())
    assert installs > 15


@slow
def test_an_install_after_a_killed_revert_stays(ninjafix, stale, publish, tmp_path):
    """The user installs the very version that the revert was taking away."""
    ninjafix(*FIX)
    publish("3.0", files={"both.py": "VERSION = 3\n"})
    stale.install("--link-mode=copy", "ops==3.0")
    shutil.copytree(stale.site, tmp_path / "saved")
    said = tmp_path / "said"
    for number in range(4, 20, 3):
        shutil.rmtree(stale.site)
        shutil.copytree(tmp_path / "saved", stale.site)
        kill = partial(inject, stale.site, number, "kill")
        assert finish(start(["revert", "--all", "--force"], said, kill)) != NO_FAULT_LEFT
        stale.install("--link-mode=copy", "--reinstall", "ops==3.0")
        finish(start(["fix", "--yes"], said))
        assert [path.name for path in stale.site.glob("ops-*")] == ["ops-3.0.dist-info"], number
        assert stale.works()


@slow
@pytest.mark.parametrize("fails", [True, False])
def test_a_checkout_is_built_in_a_copy(
    ninjafix, light, install_stale, tmp_path, monkeypatch, fails
):
    folder = project(tmp_path / "ops")
    (folder / "build/lib").mkdir(parents=True)
    (folder / "build/lib/mine.h").write_text("// mine")
    (folder / "a.cpp").write_text('#include "build/lib/mine.h"\n' + (folder / "a.cpp").read_text())
    generates = "import time\nopen('ops/version.py', 'w').write(f'built = {time.time()}')\n"
    generates += f"open('{light.site}/added.py', 'w')\n"
    (folder / "setup.py").write_text(generates + (folder / "setup.py").read_text())
    install_stale(folder)
    (light.site / "added.py").unlink()
    before = snapshot(folder)
    if fails:
        monkeypatch.setenv("BUILD_FAILS", "1")
    result = ninjafix(*FIX, status=int(fails))
    assert ("the source is broken" in result.out, light.works()) == (fails, not fails)
    assert snapshot(folder) == before
    assert (light.site / "added.py").exists()


@slow
def test_a_checkout_on_pythonpath_stays_one(ninjafix, light, tmp_path, monkeypatch):
    folder = project(tmp_path / "ops")
    build = [light.python, "setup.py", "-q", "egg_info", "build_ext", "--inplace"]
    subprocess.run(build, cwd=folder, env={**os.environ, "STALE": "1"}, check=True)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    environment, checkout = light.files(), snapshot(folder)
    ninjafix(*FIX)
    assert light.works() and light.files() == environment
    (changed,) = {name for name, _ in snapshot(folder).items() ^ checkout.items()}
    assert changed.startswith("ops/_C.")
    ninjafix("revert", "--all")
    assert snapshot(folder) == checkout


@pytest.mark.parametrize("state", ["saved", "pending", "pending, and the user's own install"])
def test_a_backup_of_format_1(ninjafix, light, publish, state):
    """The fixture is a site-packages in which 0.2.0 has replaced ops 1.0 with 2.0."""
    with tarfile.open(tools.REPOSITORY / "tests/data/package-format-1.tar") as archive:
        archive.extractall(light.site, filter="data")
    mine = ["ops/weights.pt", "ops/saved_before.pt", "ops/logs/today.txt", "mine.pth"]
    (light.site / "ops/logs").mkdir()
    for name in mine:
        (light.site / name).write_text("# mine")
    if state != "saved":
        backup = (light.site / ".ninjafix/ops.saved").rename(light.site / ".ninjafix/ops.pending")
        text = (backup / "backup.json").read_text()
        (backup / "backup.json").write_text(
            text[: text.index('"replacement"')] + '"replacement": ""}'
        )
    if state == "pending":
        for name in ("ops-2.0.dist-info/RECORD", "ops/new.py"):
            (light.site / name).unlink()
    has_installed = "own" in state
    ninjafix(*["fix", "--yes"] if has_installed else ["revert", "--all"], status=None)
    assert {(light.site / name).read_text() for name in mine} == {"# mine"}
    version, own = ("2.0", "new.py") if has_installed else ("1.0", "old.py")
    assert [path.name for path in light.site.glob("ops-*")] == [f"ops-{version}.dist-info"]
    assert (light.site / "ops/both.py").read_text() == f"VERSION = {version[0]}\n"
    assert [path.name for path in (light.site / "ops").glob("[on]*.py")] == [own]
