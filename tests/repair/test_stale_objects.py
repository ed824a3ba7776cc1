"""Changes that ninja cannot see by itself never leave an old object in a binary."""

import os
import time

import pytest

from tests.support import fakes
from tests.support.project import NEEDS_17, PLAIN, Project

pytestmark = pytest.mark.slow

SITE = "env/lib/python3.8/site-packages"
FROM_HEADER = '#include "h.h"\n' + PLAIN.replace("42", "N")


def arrive(path, text):
    """Write a file as conda, uv, tar and `cp -p` do. Its size and time stamp can both stay."""
    time.sleep(0.02)
    old = path.stat().st_mtime_ns
    path.write_text(text)
    os.utime(path, ns=(old, old))


@pytest.fixture
def owner(tmp_path):
    return fakes.torch(tmp_path / "env", "2.1.0")


@pytest.mark.parametrize("command", [["rebuild"], ["run", "ninja", "-C"]])
@pytest.mark.parametrize("flag", ["", "/O2"], ids=["healthy", "repaired"])
def test_a_header_with_an_old_time_stamp(ninjafix, tmp_path, owner, command, flag):
    sources = {"a.cpp": FROM_HEADER, "b.cpp": "int b;", "h.h": "#define N 1"}
    project = Project(tmp_path, sources, cflags=f"{owner} {flag}")
    ninjafix("run", "ninja", "-C", project)
    before = project.stamps()
    arrive(project.src / "h.h", "#define N 2")
    ninjafix(*command, project)
    assert project.load() == 2
    assert project.stamps()["b_cpp.o"] == before["b_cpp.o"]


def test_check_names_a_source_with_an_old_time_stamp_only_if_it_differs(ninjafix, repaired):
    arrive(repaired.src / "a.cpp", NEEDS_17)
    ninjafix("check", repaired)
    arrive(repaired.src / "a.cpp", NEEDS_17.replace("42", "43"))
    assert "a.cpp has changed" in ninjafix("check", repaired, status=1).out


def test_the_first_repair_reuses_no_object_of_an_older_source(ninjafix, tmp_path):
    project = Project(tmp_path, {"a.cpp": PLAIN, "b.cpp": "uint32_t b;"})
    assert project.ninja("-k", "0").returncode
    arrive(project.src / "a.cpp", PLAIN.replace("42", "43"))
    ninjafix("fix", project)
    assert project.load() == 43


def test_an_unpacked_image_is_not_built_again(ninjafix, tmp_path):
    project = Project(tmp_path, {"a.cpp": PLAIN})
    assert project.load() == 42
    log = project.dir / ".ninja_log"
    for path in (*project.dir.iterdir(), *project.src.iterdir()):
        os.utime(path, (int(path.stat().st_mtime),) * 2)
    before = log.read_bytes()
    ninjafix("fix", project)
    assert log.read_bytes() == before


@pytest.mark.parametrize("upgraded", ["torch", "my_lib"])
def test_the_generator_sees_an_upgrade_with_old_time_stamps(ninjafix, tmp_path, owner, upgraded):
    site = tmp_path / SITE
    for name, file in (("torch", "torch/version.py"), ("my_lib", "ops/src/a.cpp")):
        (site / f"{name}-1.dist-info").mkdir()
        (site / f"{name}-1.dist-info/RECORD").write_text(f"{file},,\n")
    project = Project(site / "ops", {"a.cpp": NEEDS_17}, cflags=f"-std=c++14 {owner}")
    ninjafix("fix", project)
    assert project.load() == 42
    info = (site / f"{upgraded}-1.dist-info").rename(site / f"{upgraded}-2.dist-info")
    os.utime(info, (1, 1))
    assert project.load() is None


def test_a_projects_header_behind_isystem_is_watched(ninjafix, tmp_path):
    sources = {"a.cpp": FROM_HEADER.replace('"h.h"', "<h.h>"), "h.h": "#define N 1"}
    project = Project(tmp_path, sources, cflags=f"/O2 -isystem {tmp_path}/src")
    ninjafix("fix", project)
    project.edit("h.h", "#define N 2")
    assert project.load() is None
    ninjafix("rebuild")
    assert project.load() == 2


def without_nvcc_depfile(project):
    """As up to torch 1.7, and with TORCH_EXTENSION_SKIP_NVCC_GEN_DEPENDENCIES."""
    head, rule, tail = project.manifest.read_text().partition("rule cuda_compile")
    for text in ("-MD -MF $out.d", "  depfile = $out.d\n", "  deps = gcc\n"):
        tail = tail.replace(text, "", 1)
    project.manifest.write_text(head + rule + tail)
    project.generate = lambda: project.manifest.write_text(head + rule + tail)
    return project


def test_the_generator_sees_a_header_that_only_a_cu_file_includes(
    ninjafix, cuda_project, cuda_home
):
    sources = {"k.cu": FROM_HEADER, "a.cpp": "int a;", "h.h": "#define N 1"}
    project = without_nvcc_depfile(cuda_project(cuda_home, "-arch=sm_70", sources))
    ninjafix("fix", project)
    assert project.load() == 1
    project.edit("h.h", "#define N 2")
    assert project.load() is None
    ninjafix("rebuild")
    assert project.load() == 2
    project.edit("h.h", "#define N 3")
    assert project.load() is None


def test_headers_that_cannot_be_watched_are_named(ninjafix, cuda_project, cuda_home):
    sources = {"k.cu": FROM_HEADER, "h.h": "#define N 1"}
    project = without_nvcc_depfile(cuda_project(cuda_home, "-arch=sm_70", sources))
    assert "will not notice" in ninjafix("fix", project).out
