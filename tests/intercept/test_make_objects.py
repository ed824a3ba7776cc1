"""Under make each call is repaired alone, and the objects of one link must still agree."""

import ctypes
import subprocess

import pytest

from tests.repair.test_mixed_objects import VERSIONS
from tests.repair.test_no_wrong_binary import by_standard
from tests.support import fakes, tools

pytestmark = pytest.mark.slow

MAKEFILE = """
ext.so: {order}
\tg++ -shared -Wl,--undefined=answer $^ -o $@ -L{home}/lib64 -Wl,-rpath,{home}/lib64 -lcudart
lib%.a: %.o
\tar rcs $@ $<
h.o: h.cpp
\tg++ -fPIC {flags} -I{home}/include -c h.cpp
k.o: k.cu
\t{home}/bin/nvcc -Xcompiler -fPIC {flags} {nvcc_flags} -c k.cu -o $@
"""


def project(folder, sources, home, flags="", nvcc_flags="", order="h.o k.o"):
    makefile = MAKEFILE.format(home=home, flags=flags, nvcc_flags=nvcc_flags, order=order)
    for name, text in {**sources, "Makefile": makefile}.items():
        (folder / name).write_text(text)


def answer(folder):
    return ctypes.CDLL(folder / "ext.so").answer()


def two_standards():
    """CUDA 13's Thrust needs C++17, and a macro hides the test that changes the struct."""
    sources = by_standard(17)
    header = "#define STANDARD __cplusplus\n" + sources["s.h"].replace("__cplusplus", "STANDARD")
    kernel = sources["b.cpp"] + "#include <cuda/std/cstddef>\n"
    return {"s.h": header, "h.cpp": sources["a.cpp"], "k.cu": kernel}


@pytest.mark.parametrize("order", ["h.o k.o", "k.o h.o"])
def test_host_files_follow_nvcc_to_its_toolkit(ninjafix, tmp_path, order):
    project(tmp_path, VERSIONS, tools.tool("cuda-11.8"), nvcc_flags="-arch=sm_100", order=order)
    ninjafix("run", "--gpu", "10.0", "make", cwd=tmp_path)
    assert answer(tmp_path) > 12000
    assert b"libcudart.so.11" not in (tmp_path / "ext.so").read_bytes()


def test_host_files_follow_nvcc_to_its_standard(ninjafix, tmp_path, cuda_home):
    project(tmp_path, two_standards(), cuda_home, "-std=c++14")
    ninjafix("run", "make", cwd=tmp_path)
    assert answer(tmp_path) == 42
    (tmp_path / "h.cpp").touch()
    ninjafix("run", "make", cwd=tmp_path)
    assert b"wrappers" not in (tmp_path / "ext.so").read_bytes()
    assert answer(tmp_path.rename(tmp_path.with_name(f"{tmp_path.name}-again"))) == 42


@pytest.mark.parametrize("order", ["h.o libk.a", "libh.a k.o"])
def test_an_archive_does_not_hide_the_difference(ninjafix, tmp_path, cuda_home, order):
    project(tmp_path, two_standards(), cuda_home, "-std=c++14", order=order)
    ninjafix("run", "make", cwd=tmp_path)
    assert answer(tmp_path) == 42


def test_a_host_file_that_cannot_follow_stops_the_link(ninjafix, tmp_path, cuda_home):
    sources = two_standards()
    sources["h.cpp"] += "void removed_in_17() throw(int);\n"
    project(tmp_path, sources, cuda_home, "-std=c++14")
    ninjafix("run", "make", cwd=tmp_path, status=2)
    assert not (tmp_path / "ext.so").exists()


@pytest.mark.parametrize("matters", [True, False])
def test_an_object_of_a_plain_make_stops_the_link_if_it_matters(
    ninjafix, tmp_path, cuda_home, matters
):
    sources = two_standards()
    if not matters:
        sources["h.cpp"] = 'extern "C" int answer() { return 42; }'
    project(tmp_path, sources, cuda_home, "-std=c++14")
    subprocess.run(["make", "h.o"], cwd=tmp_path, check=True)
    if matters:
        assert "rm h.o" in ninjafix("run", "make", cwd=tmp_path, status=2).err
        (tmp_path / "h.o").unlink()
    ninjafix("run", "make", cwd=tmp_path)
    assert answer(tmp_path) == 42


def test_a_call_for_torch_with_another_major_is_refused(ninjafix, tmp_path, cuda_home):
    project(tmp_path, VERSIONS, cuda_home, fakes.torch(tmp_path / "env", "2.4.0", "12.4"))
    assert "toolkit-mismatch" in ninjafix("run", "make", "k.o", cwd=tmp_path, status=2).err
    assert not (tmp_path / "k.o").exists()
