"""Projects that build through CMake 4, make, or a script of their own."""

import ctypes
import subprocess
import sys

import pytest

from tests.support import fakes, tools
from tests.support.environments import project
from tests.support.project import KERNEL, PLAIN

FIND_CUDA = """
cmake_minimum_required(VERSION 2.8)
project(k)
find_package(CUDA REQUIRED)
set(CUDA_NVCC_FLAGS "-gencode arch=compute_35,code=sm_35")
cuda_add_library(k SHARED k.cu)
"""
RUN = ("run", "--gpu", "8.6", "--")


@pytest.fixture
def old_project(tmp_path, monkeypatch):
    fakes.put_on_path(monkeypatch, tools.tool("cmake-4") / "bin")
    fakes.put_on_path(monkeypatch, tools.tool("cuda-13.2") / "bin")
    (tmp_path / "k.cu").write_text(KERNEL)
    (tmp_path / "CMakeLists.txt").write_text(FIND_CUDA)
    (tmp_path / "build.py").write_text("import os\nexit(os.system('cmake -B b && make -C b') != 0)")
    (tmp_path / "build.sh").write_text("mkdir b\ncd b\ncmake ..\nmake\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize(
    "commands",
    [
        ["cmake -B b", "make -C b"],
        ["cmake -B b", "cmake --build b"],
        ["sh build.sh"],
        ["python build.py"],
    ],
    ids=" and ".join,
)
def test_an_old_project_with_find_cuda(ninjafix, old_project, commands):
    assert subprocess.run(["cmake", "-B", "plain"], capture_output=True).returncode
    for command in commands:
        said = ninjafix(*RUN, *command.split()).err
    assert "arch-unsupported" in said
    assert "sm_86" in tools.cuobjdump_targets(old_project / "b/libk.so")
    assert ctypes.CDLL(str(old_project / "b/libk.so")).answer() == 42
    named = subprocess.getoutput("grep -rlI /wrappers/ b --exclude=*.yaml --exclude=*.log")
    assert named == ""


@pytest.mark.slow
def test_objects_for_another_gpu_are_no_success(ninjafix, old_project):
    ninjafix("run", "--gpu", "H100", "--", "sh", "build.sh")
    (old_project / "b/libk.so").unlink()
    assert "arch-cannot-run" in ninjafix(*RUN, "make", "-C", "b", status=1).err


@pytest.mark.slow
def test_a_host_compiler_is_repaired_in_a_later_run(ninjafix, old_project):
    (old_project / "a.cpp").write_text(f"#include <cuda_runtime.h>\n{PLAIN}")
    flags = fakes.torch(old_project / "env", "2.1.0")
    (old_project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.10)\nproject(a CXX)\nadd_library(a SHARED a.cpp)\n"
        f'set(CMAKE_CXX_FLAGS "{flags}")'
    )
    ninjafix(*RUN, "cmake", "-B", "b")
    assert subprocess.run(["make", "-C", "b"], capture_output=True).returncode
    assert "header-missing" in ninjafix(*RUN, "make", "-C", "b").err
    assert ctypes.CDLL(str(old_project / "b/liba.so")).answer() == 42


def test_a_script_that_calls_nvcc(ninjafix, old_project):
    (old_project / "make.sh").write_text("nvcc -c k.cu -arch=sm_35\n")
    ninjafix(*RUN, "sh", "make.sh")
    assert "sm_86" in tools.cuobjdump_targets(old_project / "k.o")


def test_a_script_that_exports_a_cuda_home_that_is_not_there(ninjafix, tmp_path):
    setup = (
        "import os  # cpp_extension, CUDA\nexit(os.system('$CUDA_HOME/bin/nvcc --version') != 0)"
    )
    (tmp_path / "setup.py").write_text(setup)
    (tmp_path / "setup.sh").write_text("export CUDA_HOME=/no/cuda-10.2 && python3 setup.py install")
    result = ninjafix(*RUN, "sh", "setup.sh", cwd=tmp_path)
    assert "release 13" in result.out
    assert "with nvcc 13.0 from " in result.err


@pytest.mark.slow
def test_a_setup_script_of_another_name(ninjafix, env, tmp_path):
    folder = project(tmp_path / "ops")
    asks = "import torch\nassert torch.cuda.get_device_capability() == (8, 6)\n"
    (folder / "setup_cuda.py").write_text(asks + (folder / "setup.py").read_text())
    (folder / "setup.py").unlink()
    said = ninjafix(*RUN, env.python, "setup_cuda.py", "install", cwd=folder).err
    assert "Verified: it imports" in said
    assert env.works()


def test_a_makefile_that_names_the_output_folder_of_another_python(ninjafix, tmp_path):
    (tmp_path / "a.c").write_text("")
    (tmp_path / "setup.py").write_text(
        "from setuptools import *  # cpp_extension\nsetup(name='a', ext_modules=[Extension('a', ['a.c'])])"
    )
    (tmp_path / "Makefile").write_text(
        "all:\n\tpython setup.py build\n\tmv build/lib.linux-x86_64-3.6/*.so ."
    )
    ninjafix(*RUN, "make", cwd=tmp_path)
    assert list(tmp_path.glob("a.*.so"))


def test_a_program_with_an_install_command_is_no_setup_script(ninjafix, tmp_path):
    (tmp_path / "app.py").write_text("import os  # cpp_extension\nprint(os.getenv('FORCE_CUDA'))")
    assert ninjafix(*RUN, "python", "app.py", "install", cwd=tmp_path).out == "None\n"


def test_numpy_distutils_finds_a_library(ninjafix, env, tmp_path):
    """NumPy's own, where it still has one, does not work with today's setuptools."""
    (env.prefix / "lib/libopenblas.so").touch()
    (tmp_path / "setup.py").write_text(
        "import setuptools, numpy.distutils.system_info as info\n"
        "from numpy.distutils.misc_util import get_numpy_include_dirs\n"
        "print(info.get_info('openblas')['libraries'], info.get_info('absent'))\n"
        "open(get_numpy_include_dirs()[0] + '/numpy/arrayobject.h')"
    )
    assert subprocess.run([env.python, "setup.py"], cwd=tmp_path, capture_output=True).returncode
    assert ninjafix(*RUN, env.python, "setup.py", cwd=tmp_path).out == "['openblas'] {}\n"


def test_a_program_sees_no_module_of_ninjafix_but_the_hook(ninjafix):
    code = "import sys; print(sorted(m for m in sys.modules if 'ninjafix_hook' in m))"
    loaded = ninjafix("run", "--", sys.executable, "-c", code).out
    assert (
        loaded
        == "['_ninjafix_hook', '_ninjafix_hook.common', '_ninjafix_hook.old_names', '_ninjafix_hook.start']\n"
    )
