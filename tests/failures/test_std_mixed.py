from ninjafix.failures.std_mixed import in_build
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, cxx, edits, nvcc, says, table

OLD, NEW = cxx("-std=c++14", "old.cpp"), cxx("-std=c++14", "new.cpp")
RAISED = Policy(min_std=(("new.cpp", 17),))
OLD_FAILS = {
    "old.cpp.o": "old.cpp:1:9: error: ISO C++17 does not allow dynamic exception specifications"
}
DEPENDS = "#if __cplusplus >= 201703L\nint extra;\n#endif\n"
BY_MACRO = "#define STANDARD (__cplusplus)\n" + DEPENDS.replace("__cplusplus", "STANDARD")
IS_CXX = "#ifdef __cplusplus\n#elif !defined(__cplusplus)\n#endif\n#if __cplusplus\n#endif\n"
BOTH = ("old.cpp", "new.cpp")

REPORTS = {
    "a file fails with the raised standard": (
        Case(OLD, NEW, applied=RAISED, errors=OLD_FAILS),
        edits(own_std=(("old.cpp", 14),)),
    ),
    "only that file depends on the standard": (
        Case(OLD, NEW, applied=RAISED, errors=OLD_FAILS, files={"old.cpp": DEPENDS}),
        edits(own_std=(("old.cpp", 14),)),
    ),
    "both files depend on the standard": (
        Case(
            OLD,
            NEW,
            applied=RAISED,
            errors=OLD_FAILS,
            files={"old.cpp": DEPENDS, "new.cpp": DEPENDS},
        ),
        says(Manual, "Change that file"),
    ),
    "both test the standard through a macro": (
        Case(OLD, NEW, applied=RAISED, errors=OLD_FAILS, files=dict.fromkeys(BOTH, BY_MACRO)),
        says(Manual, "Change that file"),
    ),
    "both only tell C++ from C": (
        Case(OLD, NEW, applied=RAISED, errors=OLD_FAILS, files=dict.fromkeys(BOTH, IS_CXX)),
        edits(own_std=(("old.cpp", 14),)),
    ),
    "a C++ file needs more than nvcc has": (
        Case(
            nvcc("$cuda_11_8", "-std=c++20"),
            cxx("-std=c++20"),
            applied=Policy(max_nvcc_std=17, min_std=(("a.cpp", 20),)),
        ),
        edits(own_std=(("a.cpp", 20),)),
    ),
}
SILENT = {
    "no error": Case(OLD, NEW, applied=RAISED),
    "the file that needs the standard fails": Case(
        OLD, NEW, applied=RAISED, errors={"new.cpp.o": "new.cpp:1:1: error: expected ';'"}
    ),
    "the user chose the standard": Case(OLD, NEW, options=Policy(std=17), errors=OLD_FAILS),
    "a CUDA file needs more than nvcc has": Case(
        nvcc("$cuda_11_8", "-std=c++20"), applied=Policy(max_nvcc_std=17, min_std=(("k.cu", 20),))
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])
