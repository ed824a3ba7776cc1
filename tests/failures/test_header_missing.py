import pytest

from ninjafix.failures.header_missing import in_build
from ninjafix.model.remedies import Retry
from tests.failures.support import Case, cxx, edits, nvcc, says, table
from tests.support import tools
from tests.support.project import KERNEL

INCLUDE = "$cuda_13_2/targets/x86_64-linux/include"
RUNTIME = {"a.cpp": "#include <cuda_runtime.h>"}
SPARSE = {"k.cu": "#include <cusparse.h>"}
GUARDED = {"k.cu": "#ifdef SPARSE\n#include <cusparse.h>\n#endif"}
ERROR = "k.cu:2:10: fatal error: cusparse.h: No such file or directory"

REPORTS = {
    "conda's layout": (
        Case(nvcc("$cuda_13_2"), cxx("-I$cuda_13_2/include"), files=RUNTIME),
        edits(header_dirs=(INCLUDE,)),
    ),
    "Thrust moved in CUDA 13": (
        Case(
            nvcc("$cuda_13_2"), cxx(f"-I{INCLUDE}"), files={"a.cpp": "#include <thrust/version.h>"}
        ),
        edits(header_dirs=(f"{INCLUDE}/cccl",)),
    ),
    "a guarded header that torch's wheels have": (
        Case(nvcc("$cuda_13_2"), files=GUARDED, errors=ERROR, torch="$torch"),
        edits(header_dirs=("$wheels/include",)),
    ),
    "only another major version has it": (
        Case(nvcc("$cuda_12_4"), files=SPARSE, installed=["$wheels"]),
        says(Retry, "libcusparse-dev for CUDA 12.4"),
    ),
}
SILENT = {
    "it is on the include path": Case(nvcc("$cuda_13_2"), cxx(f"-I{INCLUDE}"), files=RUNTIME),
    "a guarded header with no error": Case(nvcc("$cuda_12_4"), files=GUARDED),
    "not a CUDA header": Case(cxx(), files={"a.cpp": '#include "cuda_helpers.h"'}),
    "nvcc itself is missing": Case(nvcc("$tmp/gone"), files=SPARSE),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


@pytest.mark.slow
def test_the_headers_that_cuda_13_moved(fixed, cuda_project, cuda_home):
    sources = {"k.cu": KERNEL, "h.cpp": "#include <cuda/std/cstdint>\n"}
    assert fixed(cuda_project(cuda_home, sources=sources), "--gpu", "A100") == ["header-missing"]


@pytest.mark.parametrize("guard", ["{}", "#if 1\n{}\n#endif"])
@pytest.mark.slow
def test_a_header_that_pip_has_is_foreseen_or_learnt_from_the_error(fixed, cuda_project, guard):
    sources = {"k.cu": guard.format("#include <cusparse.h>") + KERNEL}
    assert "header-missing" in fixed(cuda_project(tools.tool("cuda-13.2"), sources=sources))


def test_a_header_of_another_major_is_not_taken(findings, cuda_project):
    project = cuda_project(tools.tool("cuda-12.4"), sources={"k.cu": "#include <cusparse.h>"})
    assert "libcusparse-dev for CUDA 12.4" in findings(project)["header-missing"]["fix"]
