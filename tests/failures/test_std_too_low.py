import pytest

from ninjafix.failures.std_too_low import in_build
from ninjafix.model.policy import Policy
from tests.failures.support import Case, cxx, edits, nvcc, table
from tests.support import tools
from tests.support.project import KERNEL, PLAIN, Project

ATEN = {"a.cpp": "#include <ATen/ATen.h>"}
THRUST = {"k.cu": "#include <thrust/version.h>"}
ERROR = "a.cpp:2:6: note: 'std::optional' is only available from C++17 onwards"

REPORTS = {
    "torch's headers": (
        Case(cxx("-std=c++17"), files=ATEN, torch="$torch"),
        edits(min_std=(("a.cpp", 20),)),
    ),
    "Thrust of CUDA 13": (
        Case(nvcc("$cuda_13_2", "-std=c++14"), files=THRUST),
        edits(min_std=(("k.cu", 17),)),
    ),
    "an error in one of two files": (
        Case(cxx("-std=c++14"), cxx("-std=c++14", "b.cpp"), errors={"a.cpp.o": ERROR}),
        edits(min_std=(("a.cpp", 17),)),
    ),
    "another file has a higher standard": (
        Case(cxx("-std=c++14"), cxx("-std=c++20", "b.cpp"), errors={"a.cpp.o": ERROR}),
        edits(min_std=(("a.cpp", 17), ("", 20))),
    ),
}
SILENT = {
    "an older torch": Case(cxx("-std=c++14"), files=ATEN, torch="$torch_1_13"),
    "a header of torch that accepts it": Case(
        cxx("-std=c++17"), files={"a.cpp": "#include <c10/util/Half.h>"}, torch="$torch"
    ),
    "Thrust of CUDA 12": Case(nvcc("$cuda_12_8", "-std=c++14"), files=THRUST),
    "the standard is already raised": Case(
        cxx("-std=c++14"), errors=ERROR, applied=Policy(min_std=(("a.cpp", 17),))
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


@pytest.mark.slow
def test_a_standard_too_low_for_thrust(fixed, cuda_project, cuda_home):
    sources = {"k.cu": f"#include <thrust/version.h>\n#include <cuda/std/utility>\n{KERNEL}"}
    project = cuda_project(cuda_home, "-arch=sm_80 -std=c++14", sources)
    assert fixed(project, "--gpu", "A100") == ["std-too-low"]


@pytest.mark.parametrize(("header", "raised"), [("ATen/ATen.h", True), ("c10/util/Half.h", False)])
def test_the_standard_is_raised_only_for_torchs_guarded_headers(
    rewritten, tmp_path, header, raised
):
    sources = {"a.cpp": f"#include <{header}>", "b.cpp": PLAIN}
    project = Project(tmp_path, sources, cflags=f"-std=c++17 -I{tools.torch_dir()}/include")
    assert ["c++20" in line for line in rewritten(project).splitlines()] == [raised, raised, False]


@pytest.mark.slow
def test_a_standard_too_low_for_torch(fixed, tmp_path):
    flags = f"-std=c++17 -I{tools.torch_dir()}/include"
    project = Project(tmp_path, {"a.cpp": f"#include <ATen/ATen.h>\n{PLAIN}"}, cflags=flags)
    project.generate(
        ldflags=f"-L{tools.torch_dir()}/lib -lc10 -ltorch_cpu -Wl,-rpath,{tools.torch_dir()}/lib"
    )
    assert fixed(project) == ["std-too-low", "slow-build"]
