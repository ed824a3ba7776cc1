"""A package is replaced only from where it came, and with the code and options that it had."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time

import pytest

from ninjafix.packages import source_tree
from tests.support import environments, tools
from tests.support.environments import commit, project, sdist
from tests.support.project import KERNEL, PLAIN, Project, snapshot

pytestmark = pytest.mark.slow
FIX = ["fix", "--download"]
with_uv = pytest.mark.parametrize("light", ["uv"], indirect=True)
both = pytest.mark.parametrize("light", ["pip", "uv"], indirect=True)
OPTIONAL = """
if os.environ.get("WITH_" + "EXTRA"):
    modules.append(Extension("ops.extra._C", ["a.cpp"], libraries=["c10"], library_dirs=module.library_dirs))
os.environ.get("API_TOKEN"), dict(os.environ), os.environ.copy()
"""


def change(file, old, new):
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))


def strangers(folder, marker):
    """The same name and version, and other code. Its setup.py leaves a mark."""
    project(folder)
    change(folder / "setup.py", "import os", f"import os\nopen({str(marker)!r}, 'w')")
    return folder


def source_of(kind, folder, index):
    if kind == "git":
        commit(folder)
        return [f"git+{folder.as_uri()}"]
    if kind in ("sdist", "archive"):
        archive = sdist(folder, index)
        return ["ops" if kind == "sdist" else archive]
    return ["-e", folder] if kind == "editable" else [folder]


@both
@pytest.mark.parametrize("kind", ["folder", "editable", "git", "sdist", "archive"])
def test_the_same_version_is_built_again_from_its_source(
    ninjafix, light, install_stale, tmp_path, kind
):
    """The folder keeps a `build/` that is newer than the sources, and the sdist's wheel is cached."""
    folder = project(tmp_path / "ops")
    change(
        folder / "setup.py",
        "author=",
        "entry_points={'console_scripts': ['ops = ops:_C.__dir__']}, author=",
    )
    (folder / "pyproject.toml").touch()
    install_stale(*source_of(kind, folder, tmp_path / "index"))
    info = light.site / "ops-1.0.dist-info"

    def origin():
        files = (info / name for name in ("direct_url.json", "INSTALLER", "REQUESTED"))
        return [file.read_text() if file.exists() else None for file in files]

    def state():
        """Python writes its caches whenever the test runs it."""
        files = {**light.files(), **snapshot(folder)}
        return {name: each for name, each in files.items() if "__pycache__" not in name}, origin()

    before = state()
    assert "Rebuilt ops 1.0 from source" in ninjafix(*FIX, "--package", "ops").out
    assert light.works() and origin() == before[1]
    assert "answer" in subprocess.getoutput(str(light.prefix / "bin/ops"))
    ninjafix("revert", "--package", "ops")
    assert state() == before


@both
@pytest.mark.parametrize("differs", ["code", "author"])
def test_a_private_package_is_not_replaced_by_its_namesake(
    ninjafix, light, publish, tmp_path, differs
):
    private = publish("1.0", "stale", index="private")
    light.install("-f", private.parent, "ops")
    folder = strangers(tmp_path / "ops", tmp_path / "ran")
    (folder / "ops/core.py").write_text("VALUE = 2\n" if differs == "code" else "VALUE = 1\n")
    if differs == "author":
        change(folder / "setup.py", "Us", "Them")
    sdist(folder, tmp_path / "index")
    (tmp_path / "ran").unlink()
    publish("2.0", files={"__init__.py": f"open('{tmp_path}/ran', 'w')"})
    before = light.files()
    said = ninjafix(*FIX, status=1).out
    assert "not the same project" in said and "FIND_LINKS" in said
    assert light.files() == before and not (tmp_path / "ran").exists()


@with_uv
def test_an_index_without_the_installed_version_proves_nothing(ninjafix, light, publish):
    light.unzip(publish("1.0", "stale", index="private"))
    publish("2.0", files={"core.py": "VALUE = 2\n"})
    assert "no 1.0 to show that it is the same project" in ninjafix(*FIX, status=1).out


def test_of_several_indexes_only_the_origin_is_asked(
    ninjafix, light, publish, tmp_path, monkeypatch
):
    """The fork differs from upstream in its compiled code alone."""
    light.unzip(publish("1.0", "stale", index="private"))
    publish("1.0")
    publish("1.5")
    publish("2.0", index="private")
    monkeypatch.setenv("PIP_FIND_LINKS", f"{tmp_path / 'index'} {tmp_path / 'private'}")
    assert "ops 1.0 is now 2.0" in ninjafix(*FIX).out


@with_uv
@pytest.mark.parametrize("fate", ["gone", "broken", "another project"])
def test_a_folder_is_never_replaced_from_an_index(
    ninjafix, light, install_stale, publish, tmp_path, monkeypatch, fate
):
    install_stale(project(tmp_path / "ops"))
    light.unpack("other", {"__init__.py": ""}, metadata="")
    publish("1.0")
    publish("2.0")
    if fate == "broken":
        monkeypatch.setenv("BUILD_FAILS", "1")
    else:
        shutil.rmtree(tmp_path / "ops")
    if fate == "another project":
        project(tmp_path / "ops", "other")
    before = light.files()
    cause = {"gone": "no longer holds it", "broken": "the source is broken"}.get(
        fate, "another project, other"
    )
    assert cause in ninjafix(*FIX, "--package", "ops", status=1).out
    assert light.files() == before


@both
def test_an_archive_must_still_be_the_same(ninjafix, light, install_stale, tmp_path):
    folder = project(tmp_path / "ops")
    archive = sdist(folder, tmp_path / "files")
    digest = subprocess.getoutput(f"sha256sum {archive}").split()[0]
    install_stale(archive)
    origin = light.site / "ops-1.0.dist-info/direct_url.json"
    origin.write_text(
        json.dumps({"url": archive.as_uri(), "archive_info": {"hashes": {"sha256": digest}}})
    )
    sdist(strangers(tmp_path / "theirs", tmp_path / "ran"), tmp_path / "files")
    (tmp_path / "ran").unlink()
    said = ninjafix(*FIX, status=1).out
    assert "hash" in said and "network" not in said
    assert not (tmp_path / "ran").exists()


@with_uv
@pytest.mark.parametrize("has_record", [True, False])
def test_an_archive_with_no_hash_and_other_kernels(ninjafix, light, tmp_path, has_record):
    folder = project(tmp_path / "ops")
    archive = sdist(folder, tmp_path / "files")
    command = [*light.pip, "--no-build-isolation", archive]
    stale = {**os.environ, "STALE": "1"}
    if has_record:
        ninjafix("run", "--", *command, env=stale, status=1)
    else:
        subprocess.run(command, env=stale, check=True)
    change(folder / "a.cpp", "42", "43")
    sdist(folder, tmp_path / "files")
    why = "its compiled sources are not those" if has_record else "was written after the install"
    assert why in ninjafix(*FIX, status=1).out


@with_uv
@pytest.mark.parametrize(
    "file", ["a.cpp", "ops/__init__.py", "ops/added.py", "ops/a.yaml", "../k.h"]
)
def test_an_edited_folder_is_built_only_by_the_printed_command(
    ninjafix, light, install_stale, tmp_path, file
):
    folder = project(tmp_path / "ops")
    (folder / "ops/a.yaml").touch()
    (tmp_path / "k.h").touch()
    change(folder / "a.cpp", "#include <Python.h>", '#include <Python.h>\n#include "../k.h"')
    change(folder / "setup.py", "author=", "package_data={'': ['*.yaml']}, author=")
    install_stale(folder)
    time.sleep(0.02)
    (folder / "train.py").write_text("# the user's own program is no part of the package")
    assert "can be repaired" in ninjafix("check", status=1).out
    with open(folder / file, "a") as source:
        source.write("\n#define A\n")
    said = ninjafix(*FIX, status=1).out
    assert f"{file} has changed in {folder} since the install" in said
    ninjafix(*shlex.split(re.search(r"ninjafix (run .*)", said)[1]))
    assert light.works()


@with_uv
def test_the_record_tells_an_edit_from_a_new_time_stamp(ninjafix, light, tmp_path):
    folder = project(tmp_path / "ops")
    ninjafix("run", "--", *light.pip, "--no-build-isolation", folder)
    next(light.site.glob("ops/_C*")).unlink()
    source, then = folder / "a.cpp", (folder / "a.cpp").stat()
    change(source, "42", "43")
    os.utime(source, ns=(then.st_atime_ns, then.st_mtime_ns))
    assert "has changed" in ninjafix(*FIX, status=1).out
    change(source, "43", "42")
    ninjafix(*FIX)


@both
def test_the_variables_of_the_first_build_are_replayed(ninjafix, light, tmp_path):
    folder = project(tmp_path / "ops")
    change(folder / "setup.py", "setup(name", f"modules = [module]{OPTIONAL}setup(name")
    change(folder / "setup.py", "ext_modules=[module]", "ext_modules=modules")
    change(folder / "a.cpp", "42", "ANSWER")
    first = {"WITH_EXTRA": "1", "API_TOKEN": "hunter2", "UNREAD": "1", "CPPFLAGS": "-DANSWER=42"}
    ninjafix("run", "--", *light.pip, "--no-build-isolation", folder, env={**os.environ, **first})
    record = light.site / "ops-1.0.dist-info/ninjafix-build.json"
    stored = json.loads(record.read_text())
    assert stored["variables"] == {"WITH_EXTRA": "1", "CPPFLAGS": "-DANSWER=42"}
    assert stored["torch"].startswith(environments.TORCH)
    next(light.site.glob("ops/_C*")).unlink()
    assert "WITH_EXTRA=1" in ninjafix(*FIX).err
    assert light.works() and list(light.site.glob("ops/extra/_C*"))
    assert json.loads(record.read_text()) == stored


@with_uv
def test_a_rebuild_must_have_each_module(
    ninjafix, light, install_stale, publish, tmp_path, monkeypatch
):
    """Nor may a release that lacks it come in its place."""
    folder = project(tmp_path / "ops")
    change(folder / "setup.py", "setup(name", f"modules = [module]{OPTIONAL}setup(name")
    change(folder / "setup.py", "ext_modules=[module]", "ext_modules=modules")
    sdist(folder, tmp_path / "index")
    install_stale("ops", WITH_EXTRA="1")
    publish("2.0")
    said = ninjafix(*FIX, status=1).out
    assert "has no compiled module ops.extra._C" in said and "WITH_EXTRA" in said
    monkeypatch.setenv("WITH_EXTRA", "1")
    assert "Rebuilt ops 1.0" in ninjafix(*FIX).out


@with_uv
@pytest.mark.parametrize(
    ("options", "targets"),
    [([], {"sm_75", "sm_80", "sm_90", "compute_90"}), (["--fast"], {"sm_90"})],
    ids=["default", "fast"],
)
def test_a_rebuild_keeps_the_code_for_other_gpus(
    ninjafix, light, install_stale, tmp_path, monkeypatch, options, targets
):
    """This setup.py has a variable of its own for targets, and no record says what it was."""
    monkeypatch.setenv("CUDA_HOME", str(tools.installer_toolkit(tmp_path / "cuda")))
    folder = project(tmp_path / "ops")
    (folder / "k.cu").write_text(KERNEL)
    nvcc = "$CUDA_HOME/bin/nvcc -Xcompiler -fPIC -c k.cu -o k.o ${CODES:--gencode=arch=compute_90,code=sm_90}"
    change(folder / "setup.py", "module = ", f"assert not os.system({nvcc!r})\nmodule = ")
    link = (
        "extra_link_args=['k.o', os.environ['CUDA_HOME'] + '/lib64/libcudart.so.13'], define_macros"
    )
    change(folder / "setup.py", "define_macros", link)
    codes = "-gencode=arch=compute_75,code=sm_75 -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=compute_90"
    install_stale(folder, CODES=codes)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "cuda/lib64"))
    ninjafix(*FIX, "--gpu", "H100", *options)
    assert tools.cuobjdump_targets(next(light.site.glob("ops/_C*"))) == targets


@with_uv
def test_the_copy_has_its_repository_git_and_data(ninjafix, light, install_stale, tmp_path):
    """The binary must still find its library in the checkout, when the copy is gone."""
    root = tmp_path / "repository"
    folder = project(root / "bindings/torch")
    (root / "value.h").write_text('extern "C" int value();')
    subprocess.run(
        "echo 'int value() { return 42; }' | cc -shared -fPIC -xc - -o libvalue.so",
        shell=True,
        cwd=root,
        check=True,
    )
    change(folder / "a.cpp", "#include <Python.h>", '#include <Python.h>\n#include "../../value.h"')
    change(folder / "a.cpp", "42", "value()")
    link = "extra_link_args=['-L../..', '-lvalue', '-Wl,-rpath,' + os.path.abspath('../..')], define_macros"
    change(folder / "setup.py", "define_macros", link)
    checks = "assert not os.system('git describe --always --dirty && git log -p >/dev/null')\n"
    checks += "assert 'STALE' in os.environ or os.path.islink('../../data' + '.bin')\n"
    change(folder / "setup.py", "module = ", f"{checks}module = ")
    commit(root)
    with open(root / "data.bin", "wb") as data:
        data.truncate(source_tree.LARGE_FILE + 1)
    install_stale(folder)
    before = snapshot(root)
    ninjafix(*FIX)
    assert light.works() and snapshot(root) == before


def test_a_setup_py_cannot_uninstall_the_package(
    ninjafix, light, install_stale, tmp_path, monkeypatch
):
    folder = project(tmp_path / "ops")
    change(
        folder / "setup.py",
        "import os",
        f"import os\nos.system('{light.python} -m pip uninstall -y ops')",
    )
    install_stale(folder)
    monkeypatch.setenv("BUILD_FAILS", "1")
    before = light.files()
    ninjafix(*FIX, status=1)
    assert light.files() == before


@with_uv
def test_a_rebuild_is_kept_if_only_another_package_is_missing(
    ninjafix, light, install_stale, tmp_path
):
    """Its old build folder is not repaired first, since the rebuild does without it."""
    folder = project(tmp_path / "ops")
    (folder / "ops/__init__.py").write_text(f"import absent_dependency\n{environments.INIT}")
    install_stale("-e", folder)
    Project(folder / "build/temp.linux", {"a.cpp": PLAIN}, cflags="/O2")
    result = ninjafix(*FIX, "--yes", "--json")
    assert (result.builds, result.packages) == ([], {"ops": ["stale-binary", "build-dep-missing"]})
    (light.site / "absent_dependency.py").touch()
    assert light.works()


@with_uv
def test_a_failed_build_of_an_sdist_falls_back_to_a_release(
    ninjafix, light, install_stale, publish, tmp_path, monkeypatch
):
    sdist(project(tmp_path / "ops"), tmp_path / "index")
    install_stale("ops")
    monkeypatch.setenv("BUILD_FAILS", "1")
    publish("2.0")
    assert "the source is broken" in ninjafix(*FIX).err
    assert light.works()


def test_an_egg_is_not_replaced_from_an_index(ninjafix, light, publish, binaries):
    folder = light.unpack("ops", {"_C.so": binaries["stale"]})
    info = (light.site / "ops-1.0.dist-info").rename(
        light.site / f"ops-1.0-py3.{sys.version_info[1]}.egg-info"
    )
    (info / "RECORD").unlink()
    (info / "top_level.txt").write_text(folder.name)
    publish("1.0")
    assert "Where it came from is not recorded" in ninjafix(*FIX, status=1).out


@with_uv
def test_an_editable_namespace_package(ninjafix, light, install_stale, tmp_path):
    folder = project(tmp_path / "ops")
    (folder / "acme").mkdir()
    (folder / "ops").rename(folder / "acme/ops")
    change(folder / "setup.py", '"ops._C"', '"acme.ops._C"')
    change(folder / "setup.py", '["ops"]', '["acme.ops"]')
    install_stale("-e", folder)
    names = set(snapshot(folder))
    ninjafix(*FIX)
    assert light.works("acme.ops") and set(snapshot(folder)) == names


@with_uv
def test_a_build_does_not_write_through_links(ninjafix, light, install_stale, tmp_path):
    """Nor does it lose data that is installed, and gone from the source."""
    folder, store = project(tmp_path / "ops"), tmp_path / "store"
    for name in ("build", "kernels"):
        (store / name).mkdir(parents=True)
        (folder / name).symlink_to(store / name)
    (folder / "ops/weights.pt").write_text("weights")
    writes = "open('kernels/tuned.json', 'w'), open('table.bin', 'w'), open('../store/log', 'w')"
    change(folder / "setup.py", "import os", f"import os\n{writes}")
    change(folder / "setup.py", "author=", "package_data={'': ['*.pt']}, author=")
    install_stale(folder)
    (folder / "ops/weights.pt").unlink()
    for name in ("kernels/tuned.json", "log"):
        (store / name).write_text("mine")
    os.truncate(folder / "table.bin", source_tree.LARGE_FILE + 1)
    before = snapshot(folder), snapshot(store)
    ninjafix(*FIX)
    assert (snapshot(folder), snapshot(store)) == before
    assert (light.site / "ops/weights.pt").read_text() == "weights"


@with_uv
@pytest.mark.parametrize("fork", ["core.py", "version_utils.py", "label", "no code", "no author"])
def test_a_fork_does_not_become_upstream(ninjafix, light, publish, tmp_path, fork):
    folder = strangers(tmp_path / "ops", tmp_path / "ran")
    tracker = "project_urls={'Bug Tracker': 'https://them.example'}"
    change(
        folder / "setup.py",
        "import os",
        "import os\nopen('version.py', 'w').write(open('ops/core.py').read())",
    )
    files = {"core.py": "VALUE = 1\n", "version_utils.py": "A = 1\n"}
    for name, text in files.items():
        (folder / "ops" / name).write_text(text)
    metadata = {
        "no code": "Author: Me\nProject-URL: Bug Tracker, https://me.example\n",
        "no author": "",
    }
    if fork in metadata:
        change(
            folder / "setup.py", 'author="Us"', tracker if fork == "no code" else "zip_safe=False"
        )
        files = dict.fromkeys(["__init__.py", "core.py"], "")
    elif fork in files:
        files[fork] = "MINE = 1\n"
    sdist(folder, tmp_path / "index")
    (tmp_path / "ran").unlink()
    version = "1.0+acme.1" if fork == "label" else "1.0"
    light.unzip(
        publish(version, "stale", files, "private", metadata=metadata.get(fork, "Author: Us\n"))
    )
    publish("2.0", files={"version_utils.py": "A = 1\n"})
    assert "No index shows that ops" in ninjafix(*FIX, status=1).out
    assert not (tmp_path / "ran").exists()


def test_an_old_pip_that_builds_no_wheel(ninjafix, light, tmp_path):
    """A new environment of Python 3.8 has such a pip, and no `wheel`."""
    shutil.rmtree(light.prefix)
    subprocess.run(
        [tools.tool("python-3.8") / "bin/python", "-m", "venv", light.prefix], check=True
    )
    (site,) = light.prefix.glob("lib/*/site-packages")
    (site / "torch").symlink_to(tmp_path / "shared/torch")
    sdist(project(tmp_path / "ops"), tmp_path / "index")
    subprocess.run([*light.pip, "-q", "ops"], env={**os.environ, "STALE": "1"}, check=True)
    assert list(site.glob("ops-*.egg-info"))
    before = light.files()
    ninjafix(*FIX)
    assert light.works()
    ninjafix("revert", "--all")
    assert light.files() == before
    ninjafix(*FIX)
    subprocess.run([light.python, "-m", "pip", "uninstall", "-qy", "ops"], check=True)
    assert not list(site.glob("ops*"))
