from ninjafix.failures.host_compiler_clash import in_build
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, cxx, edits, nvcc, says, table
from tests.support import tools

TOO_NEW = nvcc("$cuda_12_4", "-ccbin $gcc_15")
UNCHECKED = nvcc("$cuda_12_4", "-ccbin $gcc_15 -allow-unsupported-compiler")
ERROR = "std_function.h:435:145: error: parameter packs not expanded with '...':"

REPORTS = {
    "an older gcc is preferred to a newer toolkit": (
        Case(TOO_NEW, installed=["$gcc_11", "$cuda_13_2"]),
        edits(ccbin="$gcc_11"),
    ),
    "only a newer toolkit is installed": (
        Case(TOO_NEW, installed=["$cuda_12_8", "$cuda_13_2"]),
        edits(nvcc="$cuda_13_2/bin/nvcc"),
    ),
    "the user chose the compiler": (
        Case(TOO_NEW, options=Policy(ccbin="$gcc_15"), installed=["$gcc_11", "$cuda_13_2"]),
        edits(nvcc="$cuda_13_2/bin/nvcc"),
    ),
    "an error with the version check off": (
        Case(UNCHECKED, errors=ERROR, installed=["$gcc_11"]),
        edits(ccbin="$gcc_11"),
    ),
    "a supported gcc whose library fails": (
        Case(nvcc("$cuda_11_8", "-ccbin $gcc_11"), errors=ERROR, installed=["$gcc_11"]),
        says(Manual, "toolchain install --gcc 9"),
    ),
}
SILENT = {
    "the newest supported gcc": Case(nvcc("$cuda_11_8", "-ccbin $gcc_11")),
    "no error with the version check off": Case(UNCHECKED),
    "the new gcc compiles only C++ files": Case(
        nvcc("$cuda_12_4", "-ccbin $gcc_11"), cxx(program="$gcc_15")
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_a_gcc_too_new_for_nvcc(fixed, cuda_project):
    project = cuda_project(tools.tool("cuda-12.4"), f"-arch=sm_80 -ccbin {tools.gcc_15()}")
    assert "host-compiler-clash" in fixed(project, "--gpu", "A100")
