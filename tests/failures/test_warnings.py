from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from ninjafix.repair.warnings import warnings
from tests.failures.support import Case, cxx, nvcc, says, table

DEPENDS = {"a.cpp": "#if __cplusplus >= 201703L\nint extra;\n#endif\n"}
RAISED = Policy(min_std=(("a.cpp", 17),))

REPORTS = {
    "a named toolkit of another major version": (
        Case(nvcc("$cuda_13_2"), torch="$torch", options=Policy(nvcc="$cuda_12_4")),
        says(Manual, "Leave out --nvcc", "toolkit-mismatch"),
    ),
    "another major version, where one that fits is installed": (
        Case(nvcc("$cuda_12_4"), torch="$torch", installed=["$cuda_13_2"]),
        says(Manual, "ninjafix fix", "toolkit-mismatch"),
    ),
    "one file gets a new standard": (
        Case(cxx("-std=c++14"), files=DEPENDS, applied=RAISED),
        says(Manual, "add --std 17", "std-mixed", advisory=True),
    ),
}
SILENT = {
    "a named toolkit of torch's major version": Case(
        nvcc("$cuda_12_4"), torch="$torch", options=Policy(nvcc="$cuda_13_2")
    ),
    "the user chose the standard": Case(cxx("-std=c++14"), files=DEPENDS, options=Policy(std=17)),
    "code that does not depend on the standard": Case(
        cxx("-std=c++14"), files={"a.cpp": "int a;"}, applied=RAISED
    ),
}


def for_one_file(context):
    return warnings(context, whole_extension=False)


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(for_one_file, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(for_one_file, case, [])


def test_a_new_standard_for_the_whole_extension_is_no_warning(expect):
    expect(warnings, Case(cxx("-std=c++14"), files=DEPENDS, applied=RAISED), [])
