"""`fix` in a project whose lock file decides the versions. Its `.venv` is not activated."""

import json
import subprocess
import sys

import pytest

from ninjafix.failures.lock_outdated import after_replacing
from ninjafix.packages.lock_files import lock_for
from tests.support.environments import Env, project, sdist, wheel

LOCK = '[[package]]\nname = "My_Ops"\nversion = "1.0+cu121"\n'


@pytest.mark.parametrize("tool", ["uv", "poetry", "pdm"])
def test_only_another_version_than_the_locked_one_is_reported(tmp_path, tool):
    (tmp_path / f"{tool}.lock").write_text(LOCK)
    prefix = str(tmp_path / ".venv")
    (finding,) = after_replacing("my-ops", "2.0+cu130", prefix)
    assert finding.remedy.command[:2] == (tool, "add")
    assert finding.remedy.command[-2:] == (str(tmp_path), "my-ops==2.0")
    assert list(after_replacing("my-ops", "1.0", prefix)) == []
    assert list(after_replacing("other", "2.0", prefix)) == []
    assert list(after_replacing("my-ops", "2.0", str(tmp_path / "elsewhere/env"))) == []


def test_uv_may_keep_the_environment_elsewhere(tmp_path, monkeypatch):
    (tmp_path / "app").mkdir()
    (tmp_path / "app/pyproject.toml").touch()
    (tmp_path / "app/uv.lock").write_text(LOCK)
    monkeypatch.chdir(tmp_path / "app")
    assert not lock_for("my-ops", str(tmp_path / "env"))
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", "../env")
    assert lock_for("my-ops", str(tmp_path / "env"))


def test_pipenvs_lock_is_found_from_its_environment(tmp_path, monkeypatch):
    (tmp_path / "envs/app").mkdir(parents=True)
    (tmp_path / "envs/app/.project").write_text(str(tmp_path))
    lock = {
        "_meta": {"sources": [{"name": "own", "url": "https://${HOST}/simple"}]},
        "default": {"My_Ops": {"index": "own", "version": "==1.0"}},
    }
    (tmp_path / "Pipfile.lock").write_text(json.dumps(lock))
    monkeypatch.setenv("HOST", "example.org")
    prefix = str(tmp_path / "envs/app")
    assert lock_for("my-ops", prefix).url == "https://example.org/simple"
    (finding,) = after_replacing("my-ops", "2.0", prefix)
    assert finding.remedy.command == ("pipenv", "install", "my-ops==2.0")


@pytest.mark.parametrize(
    "text",
    ["", "[]", "[" * 100_000, '{"_meta": 1}', '{"_meta": {"sources": []}, "a": {"ops": 1}}'],
    ids=len,
)
def test_a_damaged_lock_of_pipenv_is_none(tmp_path, text):
    (tmp_path / "Pipfile.lock").write_text(text)
    assert lock_for("ops", str(tmp_path / ".venv")) is None


@pytest.fixture
def locked(tmp_path, monkeypatch):
    """A uv project that needs ops, from an index of its own."""
    app = tmp_path / "app"
    env = Env(app / ".venv", uv=True).lighten(tmp_path / "shared")
    (env.site / "torch").symlink_to(tmp_path / "shared/torch")
    (app / "pyproject.toml").write_text(
        f'[project]\nname = "app"\nversion = "1"\nrequires-python = "==3.{sys.version_info[1]}.*"\n'
        f'dependencies = ["ops"]\n[tool.uv]\nno-index = true\nfind-links = ["{tmp_path}/index"]\n'
        "no-build-isolation = true\n"
    )
    monkeypatch.chdir(app)
    return env


def uv_run():
    code = "import ops, importlib.metadata as m; print(ops._C.answer, m.version('ops'))"
    return subprocess.run(
        ["uv", "run", "python", "-c", code], capture_output=True, text=True
    ).stdout


@pytest.mark.slow
def test_the_printed_command_makes_another_version_last(ninjafix, locked, binaries, tmp_path):
    wheel(tmp_path / "index", "ops", {"_C.so": binaries["stale"]}, metadata="Author: Us\n")
    assert uv_run() == ""
    wheel(tmp_path / "index", "ops", {"_C.so": binaries["good"]}, "2.0", metadata="Author: Us\n")
    said = ninjafix("fix", "--download", status=1).out
    assert "unchanged" not in said
    (command,) = (line for line in said.splitlines() if line.strip().startswith("uv add"))
    subprocess.run(command, shell=True, check=True)
    assert uv_run() == "42 2.0\n"


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["index", "folder"])
def test_the_locked_version_is_kept_where_it_can_be_rebuilt(
    ninjafix, locked, binaries, tmp_path, monkeypatch, origin
):
    folder = project(tmp_path / "ops")
    sdist(folder, tmp_path / "index")
    with monkeypatch.context() as old:
        old.setenv("STALE", "1")
        subprocess.run(["uv", "add", "ops" if origin == "index" else folder], check=True)
    assert uv_run() == ""
    wheel(tmp_path / "index", "ops", {"_C.so": binaries["good"]}, "2.0", metadata="Author: Us\n")
    assert "Run your own command again, unchanged" in ninjafix("fix", "--download").out
    assert uv_run() == "42 1.0\n"
