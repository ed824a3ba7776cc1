"""`fix` and `revert` on installed packages, with the real pip and uv: consent, plans and places."""

import fcntl
import json
import os
import shutil
import subprocess
import sys

import pytest

import ninjafix as api
from tests.support import environments, fakes
from tests.support.environments import Env, project
from tests.support.project import NEEDS_17, Project, snapshot

slow = pytest.mark.slow
both = pytest.mark.parametrize("light", ["pip", "uv"], indirect=True)


@slow
@both
def test_a_release_that_fits_is_installed_and_can_be_reverted(ninjafix, stale):
    before = snapshot(stale.prefix)
    result = ninjafix("fix", "--download")
    assert "ops 1.0 is now 2.0" in result.out
    assert "Will replace ops 1.0 with ops 2.0. With another version, its API may" in result.err
    assert stale.works()
    assert "Nothing to repair" in ninjafix("fix", "--download").out
    assert "Reverted 1 package." in ninjafix("revert", "--all").out
    assert snapshot(stale.prefix) == before


@pytest.mark.parametrize("options", [[], ["--yes"], ["--package", "ops"]])
def test_nothing_is_replaced_without_consent(ninjafix, stale, options):
    before = snapshot(stale.site)
    said = ninjafix("fix", *options, input="y\n", status=1).out
    assert "ninjafix fix --download --package ops" in said
    assert [report.ok for report in api.fix(python=str(stale.python))] == [False]
    assert snapshot(stale.site) == before


@pytest.mark.parametrize(("answer", "status"), [("n", 1), pytest.param("y", 0, marks=slow)])
def test_a_terminal_is_shown_the_plan_and_asked(stale, answer, status):
    keyboard, terminal = os.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    run = subprocess.run(
        [sys.executable, "-m", "ninjafix", "fix"], stdin=terminal, capture_output=True, text=True
    )
    assert run.stderr.startswith("Will rebuild ops 1.0 from source")
    assert "its API may change" in run.stderr.partition("[y/N]")[0]
    assert (run.returncode, (stale.site / "ops/new.py").exists()) == (status, not status)


def test_a_dry_run_shows_the_plan_and_runs_nothing(ninjafix, stale, tmp_path):
    build = Project(tmp_path, {"a.cpp": NEEDS_17}, cflags="/O2")
    (tmp_path / "shared/pip").unlink()
    (tmp_path / "shared/pip").mkdir()
    (tmp_path / "shared/pip/__init__.py").write_text(f"open('{tmp_path}/ran', 'w')")
    before = snapshot(tmp_path)
    said = ninjafix("fix", "--dry-run", build, "--package", "ops").out
    assert "Would build it, from 1 source file." in said
    assert "Will rebuild ops 1.0 from source" in said
    assert "1 build and 1 package would be repaired; nothing was changed." in said
    assert [report.action for report in api.fix(dry_run=True)] == ["planned"]
    assert snapshot(tmp_path) == before


@slow
def test_a_dry_run_that_may_download_names_the_release(ninjafix, stale, publish, tmp_path):
    imported = f"open('{tmp_path}/ran', 'w')"
    publish("1.5", files={"__init__.py": imported})
    before = snapshot(tmp_path)
    said = ninjafix("fix", "--dry-run", "--download").out
    assert "Will replace ops 1.0 with ops 1.5." in said
    assert f"It comes from {tmp_path / 'index'}" in said
    assert snapshot(tmp_path) == before


@slow
def test_revert_keeps_to_this_environment(ninjafix, stale, tmp_path):
    other = Env(tmp_path / "other")
    (other.site / "shared.pth").unlink()
    builds = {
        name: Project(tmp_path / name, {"a.cpp": NEEDS_17}, cflags=f"-std=c++14 {flag}")
        for name, flag in (
            ("ours", f"-isystem {tmp_path}/shared/torch/include"),
            ("nobodys", ""),
            ("theirs", fakes.torch(tmp_path / "third", "2.4.0")),
        )
    }
    for build in builds.values():
        ninjafix("rewrite", "--std", "17", build)
    ninjafix("fix", "--download", "--package", "ops")

    def repaired():
        names = [name for name, build in builds.items() if (build.dir / ".ninjafix").exists()]
        return names + ["ops"] * stale.works()

    before = snapshot(tmp_path)
    assert "Would revert 2 builds and 1 package." in ninjafix("revert", "--all", "--dry-run").out
    assert snapshot(tmp_path) == before
    assert "--everywhere" in ninjafix("revert", "--all", "--python", other.python).err
    assert repaired() == ["ours", "theirs", "ops"]
    with open(builds["theirs"].dir / ".ninjafix-lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        ninjafix("revert", "--all", timeout=60)
    assert repaired() == ["theirs"]
    ninjafix("fix", "--download", "--package", "ops")
    ninjafix("revert", "--all", "--everywhere", "--python", other.python)
    assert repaired() == []


def test_a_package_outside_the_environment_is_refused(ninjafix, stale, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV")
    monkeypatch.setenv("PYTHONPATH", str(stale.site))
    for command in (["check"], ["fix", "--download"]):
        said = ninjafix(*command, status=1).out
        assert "outside the environment" in said
        assert "can be repaired" not in said


@pytest.mark.parametrize(
    ("url", "details", "why"),
    [
        ("https://example.org/ops-1.0-py3-none-any.whl", {}, "installing that again would not"),
        ("file:///no/such/ops-1.0.tar.gz", {"hash": "sha256=00"}, "which is gone"),
    ],
)
def test_an_origin_that_can_give_nothing_is_no_repair(ninjafix, stale, url, details, why):
    origin = {"url": url, "archive_info": details}
    (stale.site / "ops-1.0.dist-info/direct_url.json").write_text(json.dumps(origin))
    said = ninjafix("check", status=1).out
    assert why in said
    assert "1 package cannot be repaired" in said


@slow
def test_a_record_that_leaves_the_environment_is_refused(ninjafix, stale, tmp_path):
    (tmp_path / "precious").write_text("mine")
    with open(stale.site / "ops-1.0.dist-info/RECORD", "a") as record:
        record.write("../../../../precious,,\n")
    assert "which is outside" in ninjafix("fix", "--download", status=2).err
    assert (tmp_path / "precious").read_text() == "mine"


@slow
def test_an_odd_virtual_environment(ninjafix, light, publish, tmp_path, monkeypatch):
    """It lies under PYTHONUSERBASE, has its .pyc files elsewhere and no pip, and is moved."""
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path))
    monkeypatch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path / "pyc"))
    light.install(publish("1.0", "stale").name.partition("-")[0])
    assert "/pyc/" in (light.site / "ops-1.0.dist-info/RECORD").read_text()
    publish("2.0")
    for path in (tmp_path / "shared").glob("pip*"):
        path.unlink()
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    before = light.files()
    ninjafix("fix", "--download")
    assert light.works()
    (tmp_path / "deeper").mkdir()
    moved = light.prefix.rename(tmp_path / "deeper/env")
    ninjafix("revert", "--package", "ops", "--python", moved)
    assert snapshot(moved) == before


@slow
def test_a_borrowed_package_is_hidden_and_not_replaced(
    ninjafix, light, publish, tmp_path, monkeypatch
):
    """The base Python sees the user site too, perhaps with the torch that it was built for."""
    monkeypatch.setenv("PYTHONUSERBASE", str(tmp_path / "user"))
    settings = light.prefix / "pyvenv.cfg"
    settings.write_text(settings.read_text().replace("packages = false", "packages = true"))
    user_site = tmp_path / "user" / light.site.relative_to(light.prefix)
    shutil.unpack_archive(publish("1.0", "stale"), user_site, "zip")
    (user_site / "ops/weights.pt").write_text("mine")
    publish("2.0")
    before = snapshot(user_site), snapshot(light.prefix)
    assert "The old one stays" in ninjafix("fix", "--download", "--package", "ops").out
    assert light.works()
    assert (light.site / "ops/weights.pt").read_text() == "mine"
    ninjafix("revert", "--all")
    assert (snapshot(user_site), snapshot(light.prefix)) == before


@slow
def test_an_externally_managed_python(ninjafix, env, publish, tmp_path, monkeypatch):
    """torch's official images are such, and set the variable."""
    home = tmp_path / "system"
    library = home / env.site.relative_to(env.prefix).parent
    (library / "site-packages").mkdir(parents=True)
    for path in (sys.base_prefix / library.relative_to(home)).iterdir():
        if not (library / path.name).exists():
            (library / path.name).symlink_to(path)
    (library / "EXTERNALLY-MANAGED").unlink(missing_ok=True)
    (library / "EXTERNALLY-MANAGED").write_text("[externally-managed]\n")
    python = fakes.script(
        home / "bin/python", f'PYTHONHOME={home} exec {sys._base_executable} "$@"'
    )
    env.site = library / "site-packages"
    env.lighten(tmp_path / "shared").unzip(publish("1.0", "stale"))
    publish("2.0")
    fix = ["fix", "--download", "--python", python]
    assert "PIP_BREAK_SYSTEM_PACKAGES=1" in ninjafix(*fix, status=1).out
    (tmp_path / "pip.conf").write_text("[install]\nbreak-system-packages = yes\n")
    for name, value in (("BREAK_SYSTEM_PACKAGES", "1"), ("CONFIG_FILE", tmp_path / "pip.conf")):
        variables = {**os.environ, f"PIP_{name}": str(value)}
        assert "would be repaired" in ninjafix(*fix, "--dry-run", env=variables).out


def test_a_file_that_conda_never_installed_is_not_missing(ninjafix, env, binaries):
    folder = env.unpack("ops", {"_C.so": binaries["good"], "tests.so": "", "gone.so": ""})
    (env.site / "ops-1.0.dist-info/INSTALLER").write_text("conda")
    site = env.site.relative_to(env.prefix)
    listed = [f"{site}/{name}" for name in ("ops-1.0.dist-info/RECORD", "ops/_C.so", "ops/gone.so")]
    (env.prefix / "conda-meta").mkdir()
    (env.prefix / "conda-meta/ops-1.0-0.json").write_text(json.dumps({"files": listed}))
    (folder / "tests.so").unlink()
    (folder / "gone.so").write_bytes(binaries["good"])
    ninjafix("check", "--package", "ops")
    (folder / "gone.so").unlink()
    assert "gone.so was installed" in ninjafix("check", "--package", "ops", status=1).out


@slow
def test_several_packages_for_one_torch_get_the_way_back(ninjafix, light, binaries):
    files = {"_C.so": binaries["stale"]}
    light.unpack("one", files, metadata="Requires-Dist: torch==2.5.1\n")
    light.unpack("two", files, version="1.0+torch251cu124")
    said = ninjafix("fix", "--yes", status=1).err
    assert f"{light.python} -m pip install torch==2.5.1 --index-url" in said
    assert "/whl/cu124" in said


@slow
def test_an_interrupted_build_leaves_nothing(light, install_stale, tmp_path):
    """Like ninja, this setup.py gives its compiler a process group of its own."""
    folder = project(tmp_path / "ops")
    compiler = "echo $$ > $TMPDIR/cc.s; cp $TMPDIR/cc.s $PID_FILE; exec sleep 600"
    hangs = "import os, subprocess\nif 'PID_FILE' in os.environ:\n"
    hangs += f"    subprocess.run({compiler!r}, shell=True, start_new_session=True)\n"
    (folder / "setup.py").write_text(hangs + (folder / "setup.py").read_text())
    install_stale(folder)
    before = light.files()
    for number in (2, 9):
        pid_file = tmp_path / f"pid{number}"
        fix = [sys.executable, "-m", "ninjafix", "fix", "--download"]
        process = subprocess.Popen(fix, env={**os.environ, "PID_FILE": str(pid_file)})
        environments.wait_for(lambda: pid_file.exists() and pid_file.read_text())  # noqa: B023
        assert light.files() == before and not (light.site / ".ninjafix-lock").exists()
        process.send_signal(number)
        process.wait()
        status = f"/proc/{int(pid_file.read_text())}/environ"
        environments.wait_for(lambda: not subprocess.getoutput(f"cat {status} 2>/dev/null"))  # noqa: B023
        environments.wait_for(lambda: not os.listdir(os.environ["TMPDIR"]))


@slow
@pytest.mark.parametrize(("uv", "build"), [(False, ""), (True, "+cu121")], ids=["pip", "uv +cu121"])
def test_torchvision(ninjafix, env, monkeypatch, uv, build):
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.delenv("PIP_FIND_LINKS")
    if uv:
        shutil.rmtree(env.prefix)
        env = Env(env.prefix, uv=True)
    env.install("torchvision==0.20.1", "pillow")
    if build:
        info = env.site / "torchvision-0.20.1.dist-info"
        for file in (info / "METADATA", info / "RECORD", env.site / "torchvision/version.py"):
            text = (
                file.read_text()
                .replace("0.20.1+cu124", "0.20.1")
                .replace("0.20.1", f"0.20.1{build}")
            )
            file.unlink()
            file.write_text(text)
        info.rename(env.site / f"torchvision-0.20.1{build}.dist-info")
    nms = "import torch, torchvision; print(torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5))"
    before = snapshot(env.prefix / "lib")
    assert env.output(nms) is None
    ninjafix("fix", "--download")
    assert env.output(nms) == "tensor([0])"
    ninjafix("revert", "--package", "torchvision")
    assert snapshot(env.prefix / "lib") == before
