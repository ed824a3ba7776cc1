from ninjafix.failures.flag_unsupported import in_build
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, cxx, edits, nvcc, says, table
from tests.support.project import PLAIN, Project

NEW_FLAG = "--static-global-template-stub=true"
UNKNOWN_WARNING = "g++: error: unrecognized command-line option '-Wmost'"

REPORTS = {
    "an MSVC flag for gcc": (Case(cxx("/O2")), edits(remove_flag=(("cxx", "/O2"),))),
    "a harmless flag of a newer nvcc": (
        Case(nvcc("$cuda_12_4", "--compress-mode=size")),
        edits(remove_flag=(("nvcc", "--compress-mode=size"),)),
    ),
    "a flag that matters and another toolkit has": (
        Case(nvcc("$cuda_12_4", NEW_FLAG), installed=["$cuda_12_8"]),
        edits(nvcc="$cuda_12_8/bin/nvcc"),
    ),
    "a flag that no toolkit has": (
        Case(nvcc("$cuda_12_4", "--make-it-right"), installed=["$cuda_12_8"]),
        says(Manual, "--remove-flag nvcc:--make-it-right"),
    ),
    "a warning flag that gcc rejected": (
        Case(cxx("-Wmost"), errors=UNKNOWN_WARNING),
        edits(remove_flag=(("cxx", "-Wmost"),)),
    ),
}
SILENT = {
    "an MSVC flag on Windows": Case("nvcc -Xcompiler /O2 -c k.cu -o k.o", windows=True),
    "the first nvcc that has the flag": Case(nvcc("$cuda_12_8", NEW_FLAG)),
    "unknown flags go to the host compiler": Case(
        nvcc("$cuda_12_4", "-forward-unknown-to-host-compiler --make-it-right")
    ),
    "the error is of another step": Case(cxx("-Wmost"), errors={"b.cpp.o": UNKNOWN_WARNING}),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_msvc_flags_given_to_gcc(fixed, tmp_path):
    assert set(fixed(Project(tmp_path, {"a.cpp": PLAIN}, cflags="/O2 /wd4819"))) == {
        "flag-unsupported"
    }


def test_an_unknown_flag_that_may_matter_is_not_dropped(ninjafix, cuda_project, cuda_home):
    project = cuda_project(cuda_home, "-arch=sm_80 --make-it-right")
    assert "--remove-flag nvcc:--make-it-right" in ninjafix("fix", project, status=1).out
