import pytest

from ninjafix.failures.hidden_symbol import in_build
from tests.failures.support import Case, cxx, edits, link, nvcc, table
from tests.support.project import PLAIN

ERROR = "ld: ext.so: hidden symbol `_Z4fillIiEvPT_' isn't defined"
OLD_DEFAULT = edits(add_flag=(("nvcc", "-static-global-template-stub=false"),))

REPORTS = {
    "CUDA 13": (Case(nvcc("$cuda_13_2"), link(), errors=ERROR), OLD_DEFAULT),
    "the first nvcc that has the flag": (
        Case(nvcc("$cuda_12_8"), link(), errors=ERROR),
        OLD_DEFAULT,
    ),
}
SILENT = {
    "an nvcc without the flag": Case(nvcc("$cuda_12_4"), link(), errors=ERROR),
    "no CUDA code": Case(cxx(), link(), errors=ERROR),
    "another link error": Case(
        nvcc("$cuda_13_2"), link(), errors="ld: undefined reference to `fill'"
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


@pytest.mark.slow
def test_a_kernel_template_that_cuda_13_hides(fixed, cuda_project, cuda_home):
    declared = "template <class T> __global__ void fill(T* x)"
    sources = {
        "a.cu": f"{declared} {{ *x = 1; }}\ntemplate __global__ void fill<int>(int*);\n{PLAIN}",
        "b.cu": f"{declared};\nvoid start(int* x) {{ fill<int><<<1, 1>>>(x); }}\n",
    }
    assert fixed(cuda_project(cuda_home, sources=sources)) == ["hidden-symbol"]
