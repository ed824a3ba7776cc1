"""In the toolchains folder, ninjafix deletes only what it wrote and finds unchanged."""

import hashlib
import json
import os
import pty
import shutil
import subprocess
import sys

import pytest

from ninjafix.machine.private import store
from tests.support import fakes
from tests.support.project import snapshot
from tests.toolchain import channels

pytestmark = pytest.mark.slow

INSTALL = ("toolchain", "install", "--gcc", "12")
REMOVE = ("toolchain", "remove", "gcc-12")


@pytest.fixture(autouse=True)
def channel(mirror, env, monkeypatch):
    monkeypatch.delenv("PIP_NO_INDEX")
    mirror(channels.GCC + channels.cuda("12.4"))


@pytest.fixture
def downloaded(ninjafix, rattler):
    ninjafix(*INSTALL)
    return store() / "gcc-12"


@pytest.fixture
def format_1():
    """A toolchain as earlier releases wrote it: only conda's own records list its files."""
    prefix = store() / "gcc-12"
    compiler = "bin/x86_64-conda-linux-gnu-g++"
    files = {compiler: "g++", "lib/specs": f"{prefix}/lib", "lib/libgcc.so": "", "include/a.h": "a"}
    paths = [{"_path": "lib/libgcc.so.1", "path_type": "softlink"}]
    for name, text in files.items():
        key = "sha256_in_prefix" if str(prefix) in text else "sha256"
        checksum = hashlib.sha256(text.encode()).hexdigest()
        paths.append({"_path": name, "path_type": "hardlink", "sha256": "0", key: checksum})
    files["conda-meta/gxx-12-0.json"] = json.dumps({"paths_data": {"paths": paths}})
    files["conda-meta/history"] = ""
    files["CACHEDIR.TAG"] = "Signature: 8a477f597d28d172789f06886806bc55"
    files["ninjafix.json"] = json.dumps({"format": 1, "packages": ["gxx_impl_linux-64=12"]})
    for name, text in files.items():
        (prefix / name).parent.mkdir(parents=True, exist_ok=True)
        (prefix / name).write_text(text)
    (prefix / "lib/libgcc.so.1").symlink_to("libgcc.so")
    fakes.script(prefix / "bin/g++", f'exec {prefix / compiler} -idirafter /usr/include "$@"')
    return prefix


@pytest.fixture(params=["downloaded", "format_1"])
def gcc(request):
    return request.getfixturevalue(request.param)


def test_a_toolchain_is_made_for_its_final_place_and_removed_whole(ninjafix, downloader):
    ninjafix(*INSTALL)
    prefix = store() / "gcc-12"
    assert (prefix / "lib/specs").read_text() == f"-rpath {prefix}/lib\n"
    library = f"\0{prefix}/lib".ljust(len(channels.PLACEHOLDER) + 5, "\0") + "\0end"
    assert (prefix / "lib/libgcc.so").read_text() == library
    assert f"exec {prefix}/bin/x86_64" in (prefix / "bin/g++").read_text()
    ninjafix(*REMOVE)
    assert os.listdir(store()) == []


def test_the_users_folders_stay(ninjafix, rattler):
    for name in ("cuda-11.8", ".downloads"):
        fakes.toolkit(store() / name, "11.8")
    (store() / "empty").mkdir()
    before = snapshot(store())
    ninjafix(*INSTALL)
    ninjafix(*REMOVE)
    assert snapshot(store()) == before
    assert (store() / "empty").is_dir()


@pytest.mark.parametrize("kind", ["folder", "file", "dead link"])
def test_a_name_that_the_user_has_taken(ninjafix, rattler, kind):
    taken = store() / "gcc-12"
    store().mkdir()
    if kind == "dead link":
        taken.symlink_to("unmounted")
    else:
        fakes.script(taken / "bin/g++" if kind == "folder" else taken, "true")
    before = snapshot(store())
    error = ninjafix(*INSTALL, status=2).err
    assert f"{taken} is in the way" in error
    assert (snapshot(store()), os.listdir(store())) == (before, ["gcc-12"])
    subprocess.run(error.splitlines()[-1], shell=True, check=True)
    ninjafix(*INSTALL)


def test_a_toolchain_is_listed_and_removed(ninjafix, gcc):
    assert "gcc-12 " in ninjafix("toolchain", "list").out
    assert "already installed" in ninjafix(*INSTALL).out
    assert ninjafix(*REMOVE).text == "Removed gcc-12.\n"
    assert os.listdir(store()) == []


def test_what_the_user_added_or_changed_stays(ninjafix, gcc, tmp_path):
    (gcc / "lib/libcudnn.so").write_text("added")
    (gcc / "lib/specs").write_text("edited")
    (gcc / "bin/g++").write_text("edited")
    (gcc / "mine").mkdir()
    (gcc / "lib/libgcc.so").unlink()
    (gcc / "lib/libgcc.so").symlink_to("/usr/lib")
    (gcc / "include").rename(tmp_path / "include")
    (gcc / "include").symlink_to(tmp_path / "include")
    assert f"Kept in {gcc}" in ninjafix(*REMOVE).text
    left = {str(path.relative_to(gcc)) for path in gcc.rglob("*")} - {"include/a.h"}
    assert left == {
        "bin",
        "bin/g++",
        "lib",
        "lib/libcudnn.so",
        "lib/specs",
        "lib/libgcc.so",
        "mine",
        "include",
    }
    assert (tmp_path / "include/a.h").exists()
    assert "None is installed" in ninjafix("toolchain", "list").out


def test_a_link_to_a_toolchain_is_not_followed(ninjafix, gcc, tmp_path):
    gcc.rename(tmp_path / "big-disk")
    gcc.symlink_to(tmp_path / "big-disk")
    before = snapshot(gcc)
    assert "is a link" in ninjafix(*REMOVE, status=2).err
    assert "is a link" in ninjafix("toolchain", "remove", "--all").err
    assert snapshot(gcc) == before


def test_a_copy_of_a_toolchain_is_the_users(ninjafix, downloaded):
    copy = shutil.copytree(downloaded, store() / "gcc-12-mine")
    before = snapshot(copy)
    ninjafix("toolchain", "remove", "--all")
    assert (snapshot(copy), downloaded.exists()) == (before, False)


@pytest.mark.parametrize("marker", ["", "[]", '{"format": 3}', '{"format": 2, "name": "gcc-12"}'])
def test_a_marker_that_cannot_be_read(ninjafix, format_1, marker):
    (format_1 / "ninjafix.json").write_text(marker)
    before = snapshot(format_1)
    assert "ninjafix.json" in ninjafix(*REMOVE, status=2).err
    assert snapshot(format_1) == before


@pytest.fixture
def in_use(ninjafix, downloaded, env):
    ninjafix("toolchain", "install", "--cuda", "12.4")
    (env.site / "ninjafix-env.pth").write_text(f"# {downloaded}/bin/g++\n")


def test_with_no_terminal_one_in_use_needs_yes(ninjafix, in_use):
    before = snapshot(store())
    for arguments in (["gcc-12"], ["cuda-12.4", "gcc-12"], ["--all"]):
        error = ninjafix("toolchain", "remove", *arguments, status=2, input="y\n").err
        assert ("gcc-12 is in use" in error, "--yes" in error) == (True, True)
        assert snapshot(store()) == before
    ninjafix("toolchain", "remove", "--all", "--yes")
    assert os.listdir(store()) == []


def test_a_terminal_is_asked(in_use):
    ours, theirs = pty.openpty()
    for answer, left in ((b"n\n", ["gcc-12"]), (b"y\n", [])):
        os.write(ours, answer)
        remove = [sys.executable, "-m", "ninjafix", "toolchain", "remove", "--all"]
        subprocess.run(remove, stdin=theirs, check=True)
        assert os.listdir(store()) == left
    os.close(ours)
    os.close(theirs)
