"""A lock names a private index, whose package differs from the public one only in C++."""

import base64
import functools
import http.server
import json
import os
import shutil
import subprocess
import threading

import pytest

from tests.support.environments import project, sdist

pytestmark = pytest.mark.slow

LOCKS = {
    "uv.lock": '[[package]]\nname = "ops"\nversion = "1.0"\nsource = { registry = "URL" }',
    "poetry.lock": '[[package]]\nname = "ops"\nversion = "1.0"\nsource = { type = "legacy", url = "URL" }',
    "Pipfile.lock": json.dumps(
        {
            "_meta": {"sources": [{"name": "own", "url": "URL"}]},
            "default": {"ops": {"index": "own", "version": "==1.0"}},
        }
    ),
}


class WithLogin(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        if self.headers.get("Authorization") == f"Basic {base64.b64encode(b'me:hunter2').decode()}":
            return super().send_head()
        return self.send_error(401)

    def log_message(self, *_):
        pass


@pytest.fixture
def private(light, install_stale, tmp_path, monkeypatch):
    """The URL of the index that the installed fork came from."""
    folder = project(tmp_path / "ops")
    sdist(folder, tmp_path / "index")
    (folder / "a.cpp").write_text((folder / "a.cpp").read_text().replace("42", "77"))
    install_stale(sdist(folder, tmp_path / "private/ops"))
    (light.site / "ops-1.0.dist-info/direct_url.json").unlink()
    monkeypatch.setenv("PIP_NO_INDEX", "0")
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "index").as_uri())
    monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
    handler = functools.partial(WithLogin, directory=tmp_path / "private")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("lock", LOCKS)
def test_no_other_index_stands_in_for_it(ninjafix, light, private, lock, own_home):
    (light.prefix.parent / lock).write_text(LOCKS[lock].replace("URL", private))
    assert "~/.netrc" in ninjafix("fix", "--download", status=1).out
    (own_home / ".netrc").write_text("machine 127.0.0.1 login me password hunter2")
    ninjafix("fix", "--download")
    assert light.answer() == "77"


def test_its_login_may_be_in_the_installers_settings(ninjafix, light, private, monkeypatch):
    (light.prefix.parent / "poetry.lock").write_text(LOCKS["poetry.lock"].replace("URL", private))
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.replace("//", "//me:hunter2@"))
    assert "hunter2" not in ninjafix("fix", "--download").text
    assert light.answer() == "77"


def test_a_lock_of_the_main_index_may_be_out_of_date(
    ninjafix, light, private, tmp_path, monkeypatch
):
    """The fork was installed since, from an index that the settings add."""
    main = (tmp_path / "main").as_uri()
    shutil.copytree(tmp_path / "index", tmp_path / "main/ops")
    (tmp_path / "main/ops/index.html").write_text('<a href="ops-1.0.tar.gz">a</a>')
    (light.prefix.parent / "uv.lock").write_text(LOCKS["uv.lock"].replace("URL", main))
    monkeypatch.setenv("PIP_INDEX_URL", main)
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.replace("//", "//me:hunter2@"))
    assert "settings differ in ops 1.0" in ninjafix("fix", "--download", status=None).text
    assert light.answer() is None


@pytest.fixture
def pylock(light, tmp_path, monkeypatch):
    """uv has locked the fork, and has installed it stale. Its settings give the public one."""
    folder = project(tmp_path / "ops")
    sdist(folder, tmp_path / "index")
    (folder / "a.cpp").write_text((folder / "a.cpp").read_text().replace("42", "77"))
    sdist(folder, tmp_path / "private")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UV_NO_BUILD_ISOLATION", "1")
    lock = ["uv", "pip", "compile", "--no-config", "--no-index", "--no-deps", "-f", "private"]
    stale = {**os.environ, "STALE": "1"}
    subprocess.run([*lock, "-", "-o", "pylock.toml"], input=b"ops", env=stale, check=True)
    subprocess.run(["uv", "pip", "install", "-r", "pylock.toml"], env=stale, check=True)
    assert light.answer() is None
    return tmp_path / "pylock.toml"


with_uv = pytest.mark.parametrize("light", ["uv"], indirect=True)
UV_LOCK = '[[package]]\nname = "ops"\nversion = "1.0"\nsource = { registry = "private" }\n'
PYLOCK = '[[packages]]\nname = "ops"\nversion = "1.0"\n'


@with_uv
def test_a_cached_wheel_is_rebuilt_from_the_archive_of_a_pylock(ninjafix, light, pylock):
    subprocess.run(["uv", "pip", "uninstall", "ops"], check=True)
    ninjafix("run", "--", "uv", "pip", "install", "-r", pylock)
    assert light.answer() == "77"


@with_uv
@pytest.mark.parametrize("kind", ["plain", "from Windows", "of uv"])
def test_a_lock_names_the_archive(ninjafix, light, pylock, kind):
    if kind == "from Windows":
        pylock.write_text(pylock.read_text(), "utf-8-sig", newline="\r\n")
    if kind == "of uv":
        pylock.unlink()
        pylock.with_name("uv.lock").write_text(UV_LOCK + 'sdist = { path = "ops-1.0.tar.gz" }')
    ninjafix("fix", "--download")
    assert light.answer() == "77"


@with_uv
@pytest.mark.parametrize(
    ("name", "entry", "cause"),
    [
        ("pylock.toml", 'sdist = { path = "gone/ops-1.0.tar.gz" }', "gone/ops-1.0.tar.gz"),
        ("pylock.toml", 'wheels = [{ path = "ops-1.0-py3-none-any.whl" }]', "only as a wheel"),
        ("pylock.toml", "<<<<<<< HEAD", "pylock.toml is damaged"),
        ("pylock.ci.toml", 'sdist = { path = "index/ops-1.0.tar.gz" }', "lock files differ"),
    ],
)
def test_no_index_stands_in_for_a_locks_file(ninjafix, light, pylock, name, entry, cause):
    pylock.with_name(name).write_text(PYLOCK + entry)
    assert cause in ninjafix("fix", "--download", status=None).text
    assert light.answer() is None
