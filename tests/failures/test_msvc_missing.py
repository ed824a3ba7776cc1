from ninjafix.failures.msvc_missing import in_build
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, says, table
from tests.support import tools

NO_CL = {"PATH": "$tmp/bin"}
INSTALL = says(Manual, "Install Visual Studio Build Tools")

REPORTS = {
    "a C++ file": (Case("cl -c a.cpp -o a.obj", windows=True, env=NO_CL), INSTALL),
    "only CUDA files": (Case("nvcc -c k.cu -o k.obj", windows=True, env=NO_CL), INSTALL),
}
SILENT = {
    "cl is on PATH": Case(
        "cl -c a.cpp -o a.obj",
        windows=True,
        env=NO_CL,
        files={"bin/cl": ""},
        setup="chmod +x bin/cl",
    ),
    "a Linux build": Case("c++ -c a.cpp -o a.o", env=NO_CL),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_a_windows_build_is_not_moved_to_this_machines_toolkit(findings):
    assert list(findings(tools.REPOSITORY / "tests/data/manifests/windows-unquoted")) == [
        "msvc-missing"
    ]
