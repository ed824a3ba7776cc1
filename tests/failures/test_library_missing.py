import os
import subprocess

import pytest

from ninjafix.failures.library_missing import in_build
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, edits, link, nvcc, says, table
from tests.support import fakes, tools

LIB = "$cuda_12_4/targets/x86_64-linux/lib"
KERNELS = nvcc("$cuda_12_4")

REPORTS = {
    "a wheel with only a versioned file": (
        Case(nvcc("$wheels"), link("-L$wheels/lib64 -lcudart")),
        edits(fallback_lib_dirs=("$wheels/lib",), library_files=(("cudart", "libcudart.so.13"),)),
    ),
    "a runtime of another major version": (
        Case(KERNELS, link("-L$cuda_13_2/lib -lcudart")),
        edits(fallback_lib_dirs=(LIB,), library_files=(("cudart", "libcudart.so.12"),)),
    ),
    "a runtime that links and cannot load": (
        Case(KERNELS, link(f"-L{LIB} -lcudart")),
        edits(rpaths=(LIB,)),
    ),
    "the driver's library has only a stub": (
        Case(KERNELS, link("-lcuda")),
        edits(fallback_lib_dirs=(f"{LIB}/stubs",)),
    ),
    "a library that the linker reported": (
        Case(link("-lfoo"), errors="/usr/bin/ld: cannot find -lfoo: No such file or directory"),
        says(Manual, "Install libfoo"),
    ),
}
SILENT = {
    "a runtime with an rpath": Case(KERNELS, link(f"-L{LIB} -lcudart -Wl,-rpath,{LIB}")),
    "a runtime that torch loads": Case(
        nvcc("$cuda_13_2"), link("-L$cuda_13_2/lib -lcudart"), torch="$torch"
    ),
    "another library with no error": Case(link("-lfoo")),
    "no driver on the build machine": Case(
        KERNELS,
        link(f"-L{LIB}/stubs -lcuda"),
        errors="ImportError: libcuda.so.1: cannot open shared object file",
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_the_wheels_layout(fixed, cuda_project):
    project = cuda_project(tools.wheel_toolkit())
    assert fixed(project, "--gpu", "A100") == ["library-missing"]
    libraries = subprocess.check_output(["ldd", project.binary], text=True)
    assert f"{tools.wheel_toolkit()}/lib/libcudart.so.13" in libraries


def test_a_build_that_links_and_cannot_load(fixed, cuda_project):
    home = tools.tool("cuda-12.4")
    project = cuda_project(home, ldflags=f"-L{home}/lib -lcudart")
    assert fixed(project, "--gpu", "A100") == ["library-missing"]


def test_a_runtime_of_another_major_is_not_linked(findings, cuda_project, cuda_home):
    project = cuda_project(tools.tool("cuda-12.4"), ldflags=f"-L{cuda_home}/lib64 -lcudart")
    assert "not from CUDA 12" in findings(project)["library-missing"]["message"]


def test_a_conda_torch_with_lib64(rewritten, cuda_project, old_cuda, tmp_path):
    owner = fakes.torch(tmp_path / "conda", "1.12.0", "11.3", [80])
    for name in ("libcudart.so", "libcudart.so.11.0"):
        (tmp_path / "conda/lib" / name).touch()
    home = old_cuda("11.3")
    (home / "lib64/libcudart.so").unlink()
    project = cuda_project(home, cflags=owner, ldflags=f"-L{tmp_path}/conda/lib64 -lcudart")
    assert f"-L{tmp_path}/conda/lib " in rewritten(project)


def test_the_driver_library_is_linked_by_its_stub_without_an_rpath(ninjafix, cuda_project):
    if os.path.isabs(subprocess.check_output(["c++", "-print-file-name=libcuda.so"])):
        pytest.skip("the linker finds this machine's own libcuda.so, and needs no stub")
    home = tools.tool("cuda-13.2")
    project = cuda_project(home, ldflags=f"-L{home}/lib -lcudart -Wl,--no-as-needed -lcuda")
    report = ninjafix("fix", "--json", project).build
    stubs = [flag for flag in report["added"] if "stubs" in flag]
    assert stubs == [f"-L{home}/targets/x86_64-linux/lib/stubs"]
    assert b"stubs" not in subprocess.check_output(["readelf", "-d", project.binary])
