"""A mirror's and a proxy's passwords are sent to them, and go nowhere else."""

import base64
import os
import subprocess
import sys
import traceback
from pathlib import Path

import pytest

from ninjafix.machine.python import find_python
from ninjafix.model.errors import DownloadError
from ninjafix.system.scratch import run_to_end
from ninjafix.toolchain.conda_settings import read_settings
from ninjafix.toolchain.fetch import Fetcher
from ninjafix.toolchain.remedies import gcc_download
from tests.toolchain import channels

pytestmark = pytest.mark.slow

SECRET = "s3cr3t"
INDEX = "import asyncio, os, sys, rattler.index as i; asyncio.run(i.index_fs(sys.argv[1], write_shards=True)); os._exit(0)"


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


LOGIN = basic(f"me:{SECRET}@x")
# The settings, the channel's path on the server, and the headers that the server demands.
WAYS = {
    "password": ("channel_alias: http://me:${TOKEN}%40x@HOST", "", {"Authorization": LOGIN}),
    "token as user": (
        "channel_alias: http://${TOKEN}:@HOST",
        "",
        {"Authorization": basic(f"{SECRET}:")},
    ),
    "token in path": ("channels:\n- http://HOST/t/${TOKEN}/conda-forge", f"t/{SECRET}", {}),
    "proxy": (
        "channel_alias: http://HOST\nproxy_servers:\n  http: http://me:${TOKEN}%40x@HOST",
        "",
        {"Proxy-Authorization": LOGIN},
    ),
}


def install():
    said = []
    Fetcher(lambda: find_python(None), said.append, lambda *progress: None).install(
        gcc_download(12)
    )
    return "\n".join(said)


def leaks(folder):
    secrets = (SECRET.encode(), LOGIN.split()[1].encode())
    files = [Path(top, name) for top, _, names in os.walk(folder) for name in names]
    return [f for f in files if any(s in bytes(f) + f.read_bytes() for s in secrets)]


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def no_command_line_has_the_secret(monkeypatch):
    def run(argv, *more):
        assert SECRET not in " ".join(argv)
        return run_to_end(argv, *more)

    monkeypatch.setattr("ninjafix.toolchain.fetch.run_to_end", run)


def download_leaks_nothing(way, tmp_path, own_home, prepare=lambda channel: None):
    settings, path, headers = WAYS[way]
    channels.write_channel(tmp_path / path / "conda-forge", channels.GCC)
    prepare(tmp_path / path / "conda-forge")

    def allows(request):
        return all(request.headers[name] == value for name, value in headers.items())

    with channels.served(tmp_path, allows) as host:
        (own_home / ".condarc").write_text(settings.replace("HOST", host))
        assert SECRET not in install()
    assert leaks(own_home) == []


@pytest.mark.parametrize("way", WAYS)
def test_a_download(way, downloader, tmp_path, own_home):
    if (downloader, way) in (("micromamba", "token in path"), ("conda", "token as user")):
        pytest.skip("that program does not send this kind of token")
    download_leaks_nothing(way, tmp_path, own_home)


@pytest.mark.parametrize("way", ["password", "token in path"])
def test_a_channel_with_a_sharded_index(way, rattler, rattler_folder, tmp_path, own_home):
    def shard(channel):
        env = {"PYTHONPATH": str(rattler_folder)}
        subprocess.run([sys.executable, "-c", INDEX, channel], env=env, check=True)
        for whole in channel.glob("*/repodata.json*"):
            whole.unlink()

    download_leaks_nothing(way, tmp_path, own_home, shard)


@pytest.mark.parametrize("way", WAYS)
def test_a_refusal(way, downloader, tmp_path, own_home):
    with channels.served(tmp_path, lambda request: False) as host:
        (own_home / ".condarc").write_text(WAYS[way][0].replace("HOST", host))
        with pytest.raises(DownloadError, match="cannot download gcc-12 from http://127") as raised:
            install()
    shown = traceback.format_exception(raised.type, raised.value, raised.tb)
    assert "403" in str(raised.value)
    assert SECRET not in "".join(shown) + raised.value.tip
    assert leaks(own_home) == []


def test_other_spellings_in_a_programs_output(monkeypatch):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"https://me:a%2F{SECRET}@m.example/a/t/{SECRET}")
    monkeypatch.setenv("HTTPS_PROXY", f"me:{SECRET}@p.example:1")
    said = f"https://me:a/{SECRET}@m.example/a/t/{SECRET}/x by me:{SECRET}@p.example:1"
    hidden = "https://****@m.example/a/t/****/x by ****@p.example:1"
    assert read_settings().without_secrets(said) == hidden
