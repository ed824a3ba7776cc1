import pytest

from ninjafix.failures.glibc_clash import in_build
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, edits, nvcc, says, table
from tests.support import tools

# A compiler with its own glibc headers, in the layout of conda's.
GCC = "mkdir -p gcc/bin && printf '#!/bin/sh\\nexec $gcc_11 \"$@\"' > gcc/bin/g++ && chmod +x gcc/bin/g++"
ERROR = 'mathcalls.h(79): error: exception specification is incompatible with that of previous function "cospi"'


def declaring(function, home, flags="", **more):
    header = {
        "gcc/x86_64/sysroot/usr/include/bits/mathcalls.h": f"__MATHCALL ({function},, (_Mdouble_ __x));"
    }
    return Case(nvcc(home, f"{flags} -ccbin $tmp/gcc/bin/g++"), files=header, setup=GCC, **more)


def include(home):
    return f"{home}/targets/x86_64-linux/include"


def still_failing(*installed):
    flag = f"-isystem {include('$cuda_12_4')}"
    return declaring("cospi", "$cuda_12_4", flag, errors=ERROR, installed=installed)


AS_SYSTEM = edits(add_flag=(("nvcc", f"-isystem {include('$cuda_12_8')}"),))
REPORTS = {
    "glibc declares the function": (declaring("rsqrt", "$cuda_12_8"), AS_SYSTEM),
    "-I is not enough": (declaring("cospi", "$cuda_12_8", f"-I{include('$cuda_12_8')}"), AS_SYSTEM),
    "only the error shows it": (declaring("cos", "$cuda_12_8", errors=ERROR), AS_SYSTEM),
    "then a newer toolkit": (
        still_failing("$cuda_12_8", "$cuda_13_2", "$gcc_11"),
        edits(nvcc="$cuda_13_2/bin/nvcc"),
    ),
    "or a compiler with an older glibc": (still_failing("$gcc_11"), edits(ccbin="$gcc_11")),
    "or a download": (still_failing(), says(Manual, "ninjafix toolchain install --gcc")),
}
SILENT = {
    "an older glibc": declaring("cos", "$cuda_12_8"),
    "a toolkit that agrees with glibc": declaring("cospi", "$cuda_13_2"),
    "they are system headers": declaring(
        "cospi", "$cuda_12_8", f"-isystem {include('$cuda_12_8')}"
    ),
    "the compiler is already replaced": declaring(
        "cospi", "$cuda_12_8", applied=Policy(ccbin="$gcc_11")
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


@pytest.mark.slow
def test_a_math_header_that_declares_cospi(fixed, cuda_project, tmp_path):
    (tmp_path / "glibc").mkdir()
    (tmp_path / "glibc/math.h").write_text(
        '#include_next <math.h>\nextern "C" double cospi(double) noexcept(true);\n'
    )
    flags = f"-arch=sm_80 -isystem {tmp_path}/glibc"
    assert "glibc-clash" in fixed(cuda_project(tools.tool("cuda-12.8"), flags))
