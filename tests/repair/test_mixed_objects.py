"""One toolkit, one standard and the repair's targets: for all objects, or something fails."""

import os
import time

import pytest

from tests.repair.test_no_wrong_binary import GUARD, SIZE_IN_BOTH, by_standard
from tests.support import fakes, tools
from tests.support.project import KERNEL, NEEDS_17, Project

pytestmark = pytest.mark.slow


@pytest.fixture
def mismatched(cuda_project, cuda_home, tmp_path):
    """CUDA 13.0 for a torch of CUDA 12. No toolkit that fits can be found."""
    owner = fakes.torch(tmp_path / "env", "2.4.0", "12.4")
    return cuda_project(cuda_home, sources=SIZE_IN_BOTH, cflags=owner)


@pytest.mark.parametrize("named", [False, True])
def test_a_toolkit_of_another_major_builds_nothing(ninjafix, mismatched, named):
    options = ["--nvcc", tools.tool("cuda-13.2")] if named else []
    result = ninjafix("run", *options, "ninja", "-C", mismatched, status=1)
    assert "toolkit-mismatch" in result.err
    assert "toolkit-mismatch" in ninjafix("fix", "--json", *options, mismatched, status=1).codes
    assert "toolkit-mismatch" in ninjafix("rebuild", "--json", mismatched, status=1).codes
    assert not mismatched.binary.exists()


def test_a_finished_build_of_another_major_gets_the_toolkit_that_fits(ninjafix, mismatched):
    assert mismatched.ninja().returncode == 0
    assert "toolkit-mismatch" in ninjafix("check", "--json", mismatched, status=1).codes
    assert ninjafix("fix", "--json", "--nvcc", tools.tool("cuda-12.4"), mismatched).build["sealed"]
    assert b"libcudart.so.12" in mismatched.binary.read_bytes()
    mismatched.edit("k.cu")
    mismatched.edit("h.cpp")
    assert mismatched.load() is None


def test_a_failed_switch_does_not_fall_back_to_another_major(ninjafix, mismatched, monkeypatch):
    monkeypatch.setenv("CUDA_PATH", str(tools.tool("cuda-12.4")))
    mismatched.edit("k.cu", "static_assert(__CUDACC_VER_MAJOR__ > 12);")
    ninjafix("run", "ninja", "-C", mismatched, status=1)
    assert not mismatched.binary.exists()


def test_an_edit_does_not_drop_an_added_target(ninjafix, cuda_project, cuda_home):
    project = cuda_project(cuda_home)
    ninjafix("fix", "--gpu", "T4", project)
    project.edit("k.cu", KERNEL.replace("return 42", "return 43"))
    assert project.load() is None
    assert GUARD in project.ninja().stdout
    ninjafix("rebuild")
    assert project.load() == 43
    assert "sm_75" in tools.cuobjdump_targets(project.binary)

    other = Project(project.dir.parent, {"other.cu": KERNEL}, **project.variables)
    other.generate(cuda_cflags="-DTORCH_EXTENSION_NAME=other")
    assert other.ninja().returncode == 0
    ninjafix("revert", "--force", project)
    assert project.load() == 43


VERSIONS = {
    "k.cu": "int device() { return CUDART_VERSION; }\n__global__ void kernel() {}\n",
    "h.cpp": "#include <cuda_runtime.h>\nint device();\n"
    'extern "C" int answer() { return device() == CUDART_VERSION ? CUDART_VERSION : 0; }\n',
}


@pytest.mark.parametrize("options", [[], ["--gpu", "T4"]], ids=["healthy", "repaired"])
def test_a_toolkit_link_is_pointed_elsewhere(ninjafix, cuda_project, cuda_home, tmp_path, options):
    link, other = tmp_path / "link", tools.tool("cuda-11.8")
    link.symlink_to(cuda_home)
    flags = f"-arch=sm_80 -ccbin {tools.gcc_11()}"
    ldflags = f"-L{link}/lib64 -lcudart -Wl,-rpath,{cuda_home}/lib64:{other}/lib64"
    project = cuda_project(link, flags, VERSIONS, ldflags=ldflags)
    ninjafix("fix", *options, project)
    time.sleep(0.02)
    link.unlink()
    link.symlink_to(other)
    project.edit("h.cpp")
    if options:
        assert project.load() is None
    ninjafix("rebuild", project)
    assert project.load() == 11080


@pytest.mark.parametrize("version", ["1.13.1", "2.1.0"])
def test_a_new_file_joins_a_sealed_setuptools_build(ninjafix, tmp_path, version):
    sources = by_standard(17)
    sources["b.cpp"] += "#include <optional>\nstd::optional<int> o;\n"
    new, sources["a.cpp"] = sources["a.cpp"], "int a;"
    flags = f"-std=c++14 {fakes.torch(tmp_path / 'env', version)}"
    project = Project(tmp_path, sources, cflags=flags, links=False)
    assert ninjafix("fix", "--json", project).build["sealed"]
    project.generate()
    assert "no work to do" in project.ninja().stdout
    time.sleep(0.02)
    (project.src / "new.cpp").write_text(new)
    project.sources.append("new.cpp")
    assert project.load() is None
    ninjafix("rebuild")
    assert project.load() == 42


def test_a_sealed_setuptools_build_is_rebuilt_incrementally(ninjafix, tmp_path):
    project = Project(tmp_path, {"a.cpp": "int a;", "b.cpp": NEEDS_17}, links=False, cflags="/O2")
    ninjafix("fix", project)
    compiled = os.stat(project.objects[0]).st_mtime_ns
    project.edit("b.cpp")
    ninjafix("rebuild")
    assert project.load() == 42
    assert os.stat(project.objects[0]).st_mtime_ns == compiled


def test_fix_fails_where_the_generator_will_undo_it(ninjafix, tmp_path):
    project = Project(tmp_path, {"a.cpp": NEEDS_17}, cflags="-std=c++17")
    for _ in range(2):
        said = ninjafix("fix", "--std", "20", project, status=1).out
        assert "ninjafix run --std 20 -- YOUR_COMMAND" in said
        assert "Nothing was changed" not in said
    (project.dir / "CMakeCache.txt").touch()
    ninjafix("fix", "--std", "20", project)
