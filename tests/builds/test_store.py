"""`.ninjafix/` folders that are old, damaged, newer, or planted by someone else."""

import json
import os
import shutil
import subprocess

import pytest

from ninjafix.builds.records import FORMAT, State
from tests.support import fakes, tools
from tests.support.project import PLAIN, Project, snapshot


@pytest.mark.parametrize(
    ("number", "previous"), [(1, "201402L\n"), (2, "previous\n"), (3, "previous\n")]
)
def test_each_format_opens_whole(ninjafix, tmp_path, number, previous):
    """Made by `fix --gpu A100 --std 17`; never regenerate them."""
    build = shutil.copytree(tools.REPOSITORY / f"tests/data/format-{number}", tmp_path / "build")
    (build / "ninjafix-folder").rename(build / ".ninjafix")
    assert ninjafix("scan", "--json", build).build["state"] == "outdated"
    ninjafix("rebuild", build)
    assert (build / "out").read_text() == "201703L\n"
    ninjafix("revert", build)
    assert (build / "out").read_text() == previous
    assert "/O2 -std=c++14" in (build / "build.ninja").read_text()


def test_format_1_lowered_the_standard_for_nvcc_alone():
    stored = json.loads(
        (tools.REPOSITORY / "tests/data/format-1/ninjafix-folder/state.json").read_text()
    )
    stored["repairs"][0]["derived"] = {"max_nvcc_std": 14, "min_std": [["host.cpp", 17]]}
    assert State.from_json(stored).repairs[0].automatic_policy.own_std == (("host.cpp", 17),)


def change_state(project, change):
    path = project.dir / ".ninjafix/state.json"
    state = json.loads(path.read_text())
    change(state)
    path.write_text(json.dumps(state))


DAMAGE = {
    "newer": lambda p: change_state(p, lambda state: state.update(format=FORMAT + 1)),
    "wrong types": lambda p: change_state(p, lambda state: state.update(repairs=[{"files": 3}])),
    "wrong policy": lambda p: change_state(
        p, lambda state: state["repairs"][0].update(given={"arch": 5})
    ),
    "cut short": lambda p: (p.dir / ".ninjafix/state.json").write_text('{"format": 1, "rep'),
    "no state": lambda p: (p.dir / ".ninjafix/state.json").unlink(),
    "bad backup": lambda p: next((p.dir / ".ninjafix").glob("?" * 64)).write_text("x"),
    "bad journal": lambda p: (p.dir / ".ninjafix/journal.json").write_text("[]"),
}


@pytest.mark.parametrize("kind", DAMAGE)
@pytest.mark.slow
def test_a_damaged_or_newer_folder_is_named_and_left_alone(ninjafix, broken, kind):
    ninjafix("rewrite", "--std", "17", broken)
    DAMAGE[kind](broken)
    before = snapshot(broken.dir)
    for command in (["revert"], ["rebuild"], ["rewrite", "--std", "20"]):
        assert f"{broken.dir}/.ninjafix/" in ninjafix(*command, broken, status=2).err
    ninjafix("scan", broken)
    assert snapshot(broken.dir) == before


@pytest.fixture
def victim(tmp_path):
    (tmp_path / "victim").mkdir()
    (tmp_path / "victim/file").write_text("flags = -std=c++14\n")
    before = snapshot(tmp_path / "victim")
    yield tmp_path / "victim/file"
    assert snapshot(tmp_path / "victim") == before


def test_looking_runs_nothing_that_a_manifest_names(ninjafix, cuda_project, tmp_path):
    trap = f"touch {tmp_path}/ran"
    home = fakes.toolkit(tmp_path / "theirs", "11.0")
    owner = fakes.torch(tmp_path / "env", "1.7.0", "11.0")
    for program in (
        home / "bin/nvcc",
        home / "bin/g++",
        tmp_path / "env/bin/python",
        tmp_path / "env/bin/ninja",
        tmp_path / "env/bin/nvcc",
    ):
        fakes.script(program, trap)
    sources = {"k.cu": "", "a.cpp": ""}
    project = cuda_project(
        home, f"-arch=sm_86 -ccbin {home}/bin/g++ `{trap}`", sources, owner, cxx=home / "bin/g++"
    )
    before = snapshot(project.dir)
    for command in (["scan"], ["check"], ["rewrite", "-n"], ["rewrite", "-n", "--arch", "8.0"]):
        ninjafix(*command, ".", status=None, cwd=project.dir)
    assert "nvcc 11.0 cannot compile" in ninjafix("check", project, status=1).out
    assert not (tmp_path / "ran").exists()
    assert snapshot(project.dir) == before


def test_an_include_outside_is_written_only_when_allowed(ninjafix, tmp_path):
    project = Project(tmp_path, {"a.cpp": PLAIN}, cflags="$flags")
    outside = tmp_path / "flags.ninja"
    outside.write_text("flags = -std=c++14\n")
    project.manifest.write_text(f"include ../flags.ninja\n{project.manifest.read_text()}")
    assert "--allow-outside" in ninjafix("rewrite", "--std", "17", project, status=2).err
    assert os.listdir(project.dir) == ["build.ninja"]
    ninjafix("rewrite", "--std", "17", "--allow-outside", project)
    assert "c++17" in outside.read_text()
    ninjafix("revert", project)
    assert "c++14" in outside.read_text()


def test_a_manifest_linked_to_a_file_outside(ninjafix, broken, tmp_path):
    real = broken.manifest.rename(tmp_path / "theirs.ninja")
    broken.manifest.symlink_to(real)
    assert "--allow-outside" in ninjafix("rewrite", "--std", "17", broken, status=2).err
    assert "c++14" in real.read_text()


@pytest.mark.parametrize(
    "name", [".ninjafix", "lock", ".ninjafix/journal.json", ".ninjafix/compat"]
)
def test_planted_links_lead_no_write_outside(ninjafix, tmp_path, victim, name):
    source = "void f() { AT_CHECK(1); }" if "compat" in name else PLAIN
    project = Project(tmp_path, {"a.cpp": source}, cflags=f"-I{tools.torch_dir()}/include")
    if "/" in name:
        ninjafix("rewrite", "--std", "17", project)
    (project.dir / name).symlink_to(victim if "lock" in name or "json" in name else victim.parent)
    ninjafix("fix", project, status=1 if name == "lock" else 2)
    ninjafix("revert", "--break-lock", project, status=None)


@pytest.mark.parametrize("keeps", [True, False])
def test_planted_records_lead_no_write_outside(ninjafix, broken, victim, keeps):
    ninjafix("rewrite", "--std", "17", broken)
    state = json.loads((broken.dir / ".ninjafix/state.json").read_text())
    blob = state["repairs"][0]["files"]["build.ninja"][0] if keeps else None
    planted = {
        name: {"stamp": [1, 1], "blob": blob, "mode": 0o644}
        for name in ("../victim/file", str(victim))
    }
    journal = {
        "format": 1,
        "state": state,
        "files": planted,
        "log_dir": ".",
        "log_version": 7,
        "entries": {},
    }
    (broken.dir / ".ninjafix/journal.json").write_text(json.dumps(journal))
    ninjafix("rewrite", "--std", "20", broken, status=2 if keeps else 0)
    subprocess.run(["rm", "-f", broken.dir / ".ninjafix/journal.json"])
    change_state(
        broken, lambda s: (s["before"].update(planted), s["repairs"][0]["outputs"].extend(planted))
    )
    ninjafix("revert", broken, status=2 if keeps else 0)


def test_odd_paths_stay_text(ninjafix, tmp_path):
    odd = tmp_path / "a b$(touch ran)'\";touch ran"
    odd.mkdir()
    (odd / "h.h").touch()
    project = Project(tmp_path, {"a.cpp": f"#include <h.h>\n{PLAIN}"}, cflags="/O2")
    moved = project.dir.rename(odd / "ext")
    suggested = ninjafix("check", "-I", odd, "-L", odd, moved, status=1).out.rpartition("Run: ")[2]
    subprocess.run(f"python -m {suggested}", shell=True, cwd=tmp_path)
    assert (moved / "ext.so").exists()
    assert not list(tmp_path.rglob("ran"))


def test_a_manifest_cannot_steer_the_terminal(ninjafix, broken):
    broken.manifest.write_text("a = \x1b[2J $!\n")
    assert "\x1b" not in ninjafix("check", broken, status=2).text
