"""A fork keeps its own code, although its makers publish a wheel of the same name and version."""

import os
import shutil
import subprocess

import pytest

from ninjafix.packages import public_source
from ninjafix.packages.https import Connection
from tests.packages.test_build_options import upgrade_torch
from tests.support import environments
from tests.support.environments import MODULE, project, wheel
from tests.support.recipes import write_recipes

pytestmark = pytest.mark.slow

PAGE = "https://wheels.test/torch-2.14.html"
FORKED = MODULE.replace("42", "43")


@pytest.fixture
def archive(light, tmp_path):
    """Makes a source archive in a folder of that name."""

    def make(folder, place):
        build = [light.python, "setup.py", "-q", "sdist", "-d", tmp_path / place]
        subprocess.run(build, cwd=folder, check=True, capture_output=True)
        return next((tmp_path / place).iterdir())

    return make


@pytest.fixture
def makers(web, tmp_path, binaries):
    def publish(version="1.0", files=(), recipe=""):
        write_recipes(f'[ops]\nwheels = ["{PAGE}"]\n{recipe}')
        content = {"_C.so": binaries["good"], **dict(files)}
        label = f"{version}+pt214cu130"
        path = wheel(tmp_path / "made", "ops", content, label, metadata="Author: Us\n")
        web.links(PAGE, {path.name: path.read_bytes()})

    return publish


@pytest.fixture
def on_pypi(web, source, archive):
    public = archive(source, "public")
    files = {public.name: public.read_bytes()}
    web.links("https://pypi.org/simple/ops/", files, "https://pypi.org/files")


@pytest.mark.parametrize("sign", ["label", "module", "kernel"])
def test_run_compiles_a_fork(light, on_pypi, source, archive, makers, install, sign):
    if sign == "kernel":
        (source / "a.cpp").write_text(FORKED)
    elif sign == "module":
        (source / "ops/ours.py").write_text("OURS = 1\n")
    else:
        setup = source / "setup.py"
        setup.write_text(setup.read_text().replace('"1.0"', '"1.0+ourfork"'))
    archive(source, "index")
    makers()
    assert "compiling 1 file" in install("ops").err
    assert light.answer() == ("43" if sign == "kernel" else "42")


@pytest.mark.parametrize("page", [(503, {}, ""), "<html></html>"], ids=["down", "absent"])
def test_where_pypi_cannot_tell_it_may_be_a_fork(
    light, web, source, archive, makers, install, page
):
    web.pages["https://pypi.org/simple/ops/"] = page
    (source / "a.cpp").write_text(FORKED)
    archive(source, "index")
    makers()
    assert f"add --wheels-from {PAGE}" in install("ops").err
    assert light.answer() == "43"


def test_a_private_wheel_with_no_source_may_be_a_fork(light, publish, makers, ninjafix):
    light.unzip(publish("1.0", "stale"))
    before = light.files()
    for version in ("1.1", "1.0"):
        makers(version, {"core.py": "VALUE = 1\n"})
        assert f"add --wheels-from {PAGE}" in ninjafix("fix", "--download", status=1).err
        assert light.files() == before
    ninjafix("fix", "--download", "--wheels-from", PAGE)
    assert light.works()


def test_a_fork_that_is_not_built_gets_no_later_release(
    light, on_pypi, source, archive, makers, install_stale, ninjafix
):
    (source / "a.cpp").write_text(FORKED)
    archive(source, "index")
    install_stale("ops")
    before = light.files()
    makers("1.1")
    ninjafix("fix", "--download", "--no-build", status=1)
    assert light.files() == before


def test_any_file_can_make_a_fork(web, source, archive, tmp_path):
    names = ("kernel.tpp", "generate.py", "fast.cpp")
    for name in names:
        (source / name).write_text("1")
    (source / "MANIFEST.in").write_text(f"include {' '.join(names)}")
    public = archive(source, "public")
    web.links("https://pypi.org/simple/ops/", {public.name: public.read_bytes()})

    def changed(name, text):
        shutil.unpack_archive(public, tmp_path / f"with-{name}")
        (fork,) = (tmp_path / f"with-{name}").iterdir()
        (fork / name).write_text(text) if text else (fork / name).unlink()
        return public_source.changed_from_pypi(fork, "ops", Connection(), tmp_path)

    for name, text in zip((*names, "added.cu"), ("2", "2", None, "1")):
        assert changed(name, text) == name
    assert changed("ops/version.py", "WRITTEN_BY_A_BUILD = 1") == ""


def test_the_record_tells_which_index_has_the_source(
    light, on_pypi, source, archive, makers, install, publish, ninjafix, tmp_path
):
    archive(source, "index")
    (source / "a.cpp").write_text(FORKED)
    private = archive(source, "private")
    install("ops", options=(), env={**os.environ, "PIP_FIND_LINKS": str(private.parent)})
    upgrade_torch(tmp_path)
    makers()
    publish("2.0", metadata="")
    assert "No index shows that ops 1.0 came from it" in ninjafix("fix", "--download", status=1).out
    both = f"{tmp_path / 'index'} {private.parent}"
    ninjafix("fix", "--download", env={**os.environ, "PIP_FIND_LINKS": both})
    assert light.answer() == "43"


def test_a_source_that_the_build_writes_makes_no_fork(
    light, source, archive, install, ninjafix, tmp_path
):
    setup = source / "setup.py"
    setup.write_text(f"{setup.read_text()}\nopen('made.h', 'w').write(f'// {{os.getcwd()}}')")
    archive(source, "index")
    install("ops", options=())
    upgrade_torch(tmp_path)
    assert "Rebuilt ops" in ninjafix("fix", "--download").out


def test_between_two_sources_the_installer_chooses(
    light, web, on_pypi, source, archive, install_stale, ninjafix, monkeypatch
):
    (source / "a.cpp").write_text(FORKED)
    private = archive(source, "private")
    web.links("https://wheels.test/empty/ops/", {private.name: private.read_bytes()})
    monkeypatch.setenv("PIP_INDEX_URL", "https://pypi.org/simple/")
    install_stale("ops")
    assert "Your indexes differ in ops 1.0" in ninjafix("fix", "--download").err
    assert light.answer() == "43"


def test_an_index_that_is_down_may_have_a_fork(light, web, publish, makers, ninjafix):
    light.unzip(publish("1.0", "stale", index="private"))
    web.pages["https://wheels.test/empty/ops/"] = (401, {}, "")
    makers(files={"core.py": "VALUE = 1\n"})
    assert "Your ops may be a fork" in ninjafix("fix", "--download", status=1).err


def test_fix_rebuilds_a_fork(light, on_pypi, source, archive, makers, install_stale, ninjafix):
    (source / "a.cpp").write_text(FORKED)
    archive(source, "index")
    install_stale("ops")
    makers()
    assert "its a.cpp is not PyPI's" in ninjafix("fix", "--download").err
    assert light.answer() == "43"


def test_a_mirrors_copy_is_no_fork_and_pips_cache_stays_usable(
    second, web, on_pypi, makers, install, tmp_path
):
    web.pages["https://wheels.test/empty/ops/"] = web.pages["https://pypi.org/simple/ops/"]
    makers()
    assert "with no compile" in install("ops").err
    second.install("ops")
    assert second.works()


def test_the_users_own_index_comes_before_the_makers(light, makers, install, tmp_path):
    fork = environments.compiled(tmp_path / "fork.so", source=FORKED)
    wheel(tmp_path / "private", "ops", {"_C.so": fork}, metadata="Author: Fork\n")
    makers(recipe='origin = "git+https://wheels.test/ops"')
    install("--find-links", tmp_path / "private", "ops==1.0")
    assert light.answer() == "43"


@pytest.mark.parametrize("file", ["core.py", "jit/kernel.cu"])
def test_a_known_fork_gets_no_other_release(light, publish, makers, ninjafix, file):
    light.unzip(publish("1.0", "stale", {file: "# fork"}, index="private"))
    publish("1.0", files={file: "# public"})
    makers("1.1", {"core.py": "VALUE = 1\n"})
    before = light.files()
    assert "not the same project" in ninjafix("fix", "--download", status=1).err
    assert light.files() == before


def test_a_module_that_the_public_source_does_not_build(
    light, archive, install_stale, ninjafix, tmp_path
):
    public = project(tmp_path / "public")
    for name in "abcd":
        (public / f"ops/{name}.py").write_text(f"{name} = 1\n")
    fork = shutil.copytree(public, tmp_path / "fork")
    (fork / "ops/ours.py").write_text("OURS = 1\n")
    install_stale("-f", archive(fork, "private").parent, "ops")
    archive(public, "index")
    assert "it has no ops/ours.py" in ninjafix("fix", "--download", status=1).err


@pytest.mark.parametrize("is_fork", [True, False])
def test_fix_takes_a_teams_wheel_only_of_the_same_source(
    light, source, archive, install_stale, ninjafix, tmp_path, is_fork
):
    archive(source, "index")
    install_stale("ops")
    if is_fork:
        (source / "a.cpp").write_text(FORKED)
    wheels = ("wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path / "team", source)
    ninjafix("run", "--", light.python, "-m", "pip", *wheels)
    said = ninjafix("fix", "--download", "--wheels-from", tmp_path / "team").text
    assert light.answer() == "42"
    assert ("Building ops" in said) == is_fork
