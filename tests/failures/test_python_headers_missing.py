import sysconfig

from ninjafix.failures.python_headers_missing import in_build
from ninjafix.model.remedies import Retry
from tests.failures.support import Case, cxx, says, table

SOURCE = {"a.cpp": "#include <Python.h>"}

REPORTS = {
    "Python.h": (Case(cxx(), files=SOURCE), says(Retry, "headers of Python 3.12")),
    "the version is that of torch's Python": (
        Case(cxx(), files={"a.cpp": "#include <torch/extension.h>"}, torch="$torch_1_13"),
        says(Retry, "headers of Python 3.10"),
    ),
    "only the error shows it": (
        Case(cxx(), errors="a.h:1:10: fatal error: Python.h: No such file or directory"),
        says(Retry, "python3.12-dev"),
    ),
}
SILENT = {
    "it is on the include path": Case(
        cxx("-isystem python"), files={**SOURCE, "python/Python.h": ""}
    ),
    "a header that needs no Python": Case(cxx(), files={"a.cpp": "#include <torch/library.h>"}),
    "a guarded include": Case(cxx(), files={"a.cpp": "#ifdef BIND\n#include <Python.h>\n#endif"}),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_a_build_that_names_another_pythons_headers_gets_this_ones(ninjafix, tmp_path):
    (tmp_path / "a.cpp").write_text(SOURCE["a.cpp"])
    (tmp_path / "Makefile").write_text("a.o:\n\tg++ -I/no/python3.7 -I/no/pybind11 -c a.cpp")
    assert sysconfig.get_path("include") in ninjafix("run", "make", cwd=tmp_path).err
