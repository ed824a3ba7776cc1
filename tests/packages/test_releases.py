"""Which release takes the place of a package from an index, and what comes with it."""

import contextlib
import http.server
import os
import shutil
import threading
from pathlib import Path

import pytest

from ninjafix.machine.python import Python
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.origin import built_for_torch, torch_index
from tests.support.environments import TORCH, wheel
from tests.support.project import snapshot

slow = pytest.mark.slow
FIX = ["fix", "--download"]
with_uv = pytest.mark.parametrize("light", ["uv"], indirect=True)
both = pytest.mark.parametrize("light", [pytest.param("pip", marks=slow), "uv"], indirect=True)


def requires(*lines):
    return {"metadata": "Author: Us\n" + "".join(f"Requires-Dist: {line}\n" for line in lines)}


def library(tmp_path, name, version, *lines):
    return wheel(tmp_path / "index", name, {"__init__.py": ""}, version, **requires(*lines))


@both
def test_the_nearest_release_that_fits_is_taken(ninjafix, stale, publish):
    publish("0.9")
    publish("1.0.post1", "stale")
    publish("1.0.post2", **requires("torch>=99"))
    publish("1.0.post3", files={"__init__.py": "raise OSError('no')"})
    publish(
        "1.0.post4",
        **requires("torch==1.4; python_version < '3'", f"torch=={TORCH}; python_version > '3'"),
    )
    result = ninjafix(*FIX)
    assert "ops 1.0 is now 1.0.post4" in result.out
    assert "it requires torch>=99" in result.err and "OSError: no" in result.err


@with_uv
@pytest.mark.parametrize(
    ("pin", "outcome"), [("2.3.0", "ops 1.0 needs torch 2.3.0"), ("99", "is now 0.9")]
)
def test_an_older_release_is_taken_only_for_an_older_torch(ninjafix, light, publish, pin, outcome):
    light.unzip(publish("1.0", "stale", **requires(f"torch=={pin}")))
    publish("0.8")
    publish("0.9")
    assert outcome in ninjafix(*FIX, status=None).out


@both
def test_missing_dependencies_come_and_go_with_it(ninjafix, stale, publish, tmp_path):
    stale.unzip(library(tmp_path, "there", "1.0"))
    library(tmp_path, "there", "2.0")
    library(tmp_path, "helper", "1.0", "there", "torch", "deep; extra == 'more'")
    library(tmp_path, "helper", "2.0", "there>=2")
    library(tmp_path, "deep", "1.0")
    publish("1.1", **requires("there>=2"))
    publish("1.2", **requires("nowhere"))
    publish("1.3", **requires("helper[more]", "unwanted; sys_platform == 'win32'"))
    before = snapshot(stale.prefix)
    result = ninjafix(*FIX)
    assert "with ops 1.3, and add helper 1.0, deep 1.0." in result.err
    assert stale.output("import helper, deep, ops; print(ops._C.answer)") == "42"
    ninjafix("revert", "--package", "ops")
    assert snapshot(stale.prefix) == before


@with_uv
def test_another_packages_pin_is_not_broken(ninjafix, stale, publish, tmp_path):
    stale.unzip(library(tmp_path, "app", "1.0", "ops!=2.0,<3"))
    publish("3.0")
    assert "app 1.0 requires ops" in ninjafix(*FIX, status=1).out
    publish("2.1")
    assert "is now 2.1" in ninjafix(*FIX).out


@slow
def test_a_relative_constraint_holds(ninjafix, stale, publish, tmp_path, monkeypatch):
    publish("3.0")
    (tmp_path / "pins.txt").write_text("ops!=2.0\n")
    (tmp_path / "random.py").write_text("raise SystemExit('the user has a file of this name')")
    monkeypatch.setenv("PIP_CONSTRAINT", "pins.txt")
    script = shutil.which("ninjafix")
    assert os.system(f"cd {tmp_path} && {script} fix --download") == 0
    assert (stale.site / "ops-3.0.dist-info").exists()


@with_uv
@pytest.mark.parametrize(("file", "table"), [("uv.toml", ""), ("pyproject.toml", "[tool.uv]\n")])
def test_uvs_settings_in_the_current_folder_hold(ninjafix, stale, tmp_path, file, table):
    Path(os.environ["HOME"], ".config/uv/uv.toml").unlink()
    (tmp_path / file).write_text(f"{table}no-index = true\nfind-links = ['index']\n")
    ninjafix(*FIX, cwd=tmp_path)
    assert stale.works()


@contextlib.contextmanager
def forbidding_server():
    class Forbids(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

    with http.server.HTTPServer(("127.0.0.1", 0), Forbids) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://me:hunter2@127.0.0.1:{server.server_port}/simple"
        server.shutdown()


@both
def test_an_index_that_refuses_is_named_without_its_password(ninjafix, stale, monkeypatch):
    Path(os.environ["HOME"], ".config/uv/uv.toml").unlink(missing_ok=True)
    shutil.rmtree(os.environ["PIP_FIND_LINKS"])
    monkeypatch.delenv("PIP_NO_INDEX")
    with forbidding_server() as url:
        for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "UV_DEFAULT_INDEX"):
            monkeypatch.setenv(name, url)
        result = ninjafix(*FIX, status=1)
    assert "download-failed" in result.out and "403" in result.out
    stored = [path.read_bytes() for path in Path(os.environ["HOME"]).rglob("*") if path.is_file()]
    assert "hunter2" not in result.text and not any(b"hunter2" in data for data in stored)


@pytest.mark.parametrize(
    ("version", "metadata", "torch"),
    [
        ("0.17.3+torch250cu124", "", "2.5"),
        ("0.15.1+torch210cu121", "", "2.1"),
        ("0.21.6+torch2100cu128", "", "2.10"),
        ("0.14.6+torch1130cu117", "", "1.13"),
        ("2.1.2+pt24cu121", "", "2.4"),
        ("2.1.2+pt210cu128", "", "2.10"),
        ("2.1.1+pt113cu117", "", "1.13"),
        ("2.8.3+cu12torch2.8cxx11abiTRUE", "", "2.8"),
        ("2.8.3+cu.12.8.torch.2.11", "", "2.11"),
        ("1.0+cu121", "", ""),
        ("1.0", "Requires-Dist: torch (==2.5.1+cu121)", "2.5.1"),
        (
            "1.0",
            "Requires-Dist: torch==2.2; python_version>'3'\nRequires-Dist: torch==1.0; os_name=='x'",
            "2.2",
        ),
    ],
)
def test_the_torch_that_a_package_was_built_for(tmp_path, version, metadata, torch):
    (tmp_path / "METADATA").write_text(f"Name: ops\nVersion: {version}\n{metadata}")
    assert built_for_torch(Distribution(tmp_path), Python("", "3.11.7", "", [], [])) == torch


@pytest.mark.parametrize(
    ("torch", "path"),
    [
        ("2.5.1+cu118", "/whl/cu118"),
        ("2.15.0.dev20261201+cu130", "/whl/nightly/cu130"),
        ("2.6.0a0+df5bbc0", ""),
    ],
)
def test_torchs_own_index(torch, path):
    assert torch_index(torch).replace("https://download.pytorch.org", "") == path


def test_a_wheel_with_its_files_under_data(ninjafix, light, publish, tmp_path):
    path = publish("1.0", "stale")
    shutil.unpack_archive(path, tmp_path / "x", "zip")
    (tmp_path / "x/ops-1.0.data/platlib").mkdir(parents=True)
    (tmp_path / "x/ops").rename(tmp_path / "x/ops-1.0.data/platlib/ops")
    record = tmp_path / "x/ops-1.0.dist-info/RECORD"
    record.write_text(record.read_text().replace("ops/", "ops-1.0.data/platlib/ops/"))
    os.replace(shutil.make_archive(tmp_path / "w", "zip", tmp_path / "x"), path)
    assert "ops/_C.so needs 1 symbol" in ninjafix("check", path, status=1).out
    assert ".data" not in ninjafix("check", path, status=1).out


@with_uv
def test_revert_keeps_a_dependency_that_a_newer_package_needs(ninjafix, stale, publish, tmp_path):
    library(tmp_path, "helper", "1.0", "deep")
    library(tmp_path, "deep", "1.0")
    library(tmp_path, "other", "1.0")
    publish("1.1", **requires("helper", "other"))
    ninjafix(*FIX)
    stale.install(library(tmp_path, "app", "1.0", "helper"))
    assert "came with its replacement: other." in ninjafix("revert", "--all").out
    assert stale.output("import helper, deep; print(1)") and not stale.output(
        "import other; print(1)"
    )
