"""ninjafix reads pip's and uv's settings as they do, and keeps their files and secrets in place."""

import os
import sys
from pathlib import Path

import pytest

from ninjafix.model.errors import DownloadError
from ninjafix.model.host import Installers
from ninjafix.packages.install_request import InstallRequest
from ninjafix.packages.installer import Index, Installer, Wanted
from ninjafix.packages.installer_settings import pip_settings, uv_settings
from ninjafix.system.scratch import Scratch
from tests.support import fakes


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.slow
def test_the_environments_file_wins_over_the_users(env, own_home, monkeypatch):
    monkeypatch.delenv("PIP_CONFIG_FILE", raising=False)
    write(own_home / ".config/pip/pip.conf", "[global]\nretries = 1\n")
    write(env.prefix / "pip.conf", "[global]\nretries = 2\n")
    assert pip_settings(Installers(python=str(env.python)))["retries"] == "2"


def test_uvs_lists_add_up_unless_one_file_is_named(own_home, tmp_path):
    write(own_home / ".config/uv/uv.toml", "no-binary-package = ['ops']")
    write(tmp_path / "uv.toml", "no-binary-package = ['other']")
    write(tmp_path / "named.toml", "offline = true")
    assert uv_settings((), tmp_path)["no-binary-package"] == "ops other"
    named = uv_settings(["--config-file", "named.toml"], tmp_path)
    assert (named["offline"], named.get("no-binary-package")) == ("True", None)


@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("sync --extra cu128", []),
        ("sync --offline --no-binary", ["--no-binary", ":all:", "--offline"]),
        (
            "--no-index -C --build-option=a ops",
            ["--config-settings", "--build-option=a", "--no-index"],
        ),
    ],
)
def test_options_that_argparse_would_misread(words, options):
    request = InstallRequest(words.split())
    assert (request.is_complete, request.index_options) == (True, options)


def test_a_dependency_group_is_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pyproject.toml").write_text("[dependency-groups]\ngpu = ['torch==2.6.0']")
    assert InstallRequest(["--group", "gpu"]).names("torch")
    assert not InstallRequest(["--group", "other"]).is_complete


def test_no_password_is_on_a_command_line(tmp_path):
    note = f'echo "$* | $UV_EXTRA_INDEX_URL" > {tmp_path}/seen; echo No solution found; exit 1'
    uv = fakes.script(tmp_path / "uv", note)
    url = "https://me:hunter2@wheels.test/"
    wanted = Wanted("ops", Index(arguments=("--extra-index-url", url)))
    assert Installer(Installers(uv=str(uv)), Scratch(tmp_path)).wheel(wanted) is None
    arguments, _, variable = (tmp_path / "seen").read_text().partition(" | ")
    assert "hunter2" not in arguments and url in variable


@pytest.mark.slow
def test_a_folder_that_the_settings_name_is_not_written_to(env, publish, tmp_path, monkeypatch):
    publish("1.0")
    write(tmp_path / "pip.conf", f"[install]\nroot = {tmp_path}/own\n")
    write(tmp_path / "uv.toml", f"[pip]\ntarget = '{tmp_path}/own'\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    assert Installer(Installers(python=sys.executable), Scratch(tmp_path)).wheel(Wanted("ops"))
    with pytest.raises(DownloadError, match="target"):
        Installer(Installers(uv="uv"), Scratch(tmp_path)).wheel(Wanted("ops"))
    assert not os.path.exists(tmp_path / "own")
