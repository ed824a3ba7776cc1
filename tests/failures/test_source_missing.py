import pytest

from ninjafix.failures.source_missing import in_build
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, cxx, edits, says, table
from tests.support import tools
from tests.support.project import PLAIN, Project

CUTLASS = {"a.cpp": "#include <cutlass/cutlass.h>"}
ERROR = "a.cpp:1:10: fatal error: cutlass/cutlass.h: No such file or directory"
PROJECT = {"p/setup.py": "", "p/src/a.cpp": '#include "own.h"', "p/inc/own.h": ""}
RELATIVE = cxx("-Iinc", "$tmp/p/src/a.cpp")
ABSOLUTE = (("cxx", "-I$tmp/p/inc"),)

REPORTS = {
    "-I relative to setup.py": (Case(RELATIVE, files=PROJECT), edits(add_flag=ABSOLUTE)),
    "the same, for a guarded #include": (
        Case(
            RELATIVE,
            files={**PROJECT, "p/src/a.cpp": '#ifdef X\n#include "own.h"\n#endif'},
            errors="a.cpp:2:10: fatal error: own.h: No such file or directory",
        ),
        edits(add_flag=ABSOLUTE),
    ),
    "the same, although a later -I names that folder": (
        Case(
            cxx("-Iinc -Ilib -Iother -I$tmp/p/lib", "$tmp/p/src/a.cpp"),
            files={**PROJECT, "p/lib/config.h": ""},
        ),
        edits(add_flag=(*ABSOLUTE, ("cxx", "-I$tmp/p/lib"))),
    ),
    "a source file": (Case(cxx(), missing_sources=["a.cpp"]), says(Manual, "--map-path OLD=NEW")),
    "a submodule's header is only a warning": (
        Case(cxx(), files=CUTLASS),
        says(Manual, "-I DIR", advisory=True),
    ),
    "after the error it blocks": (Case(cxx(), files=CUTLASS, errors=ERROR), says(Manual, "-I DIR")),
}
SILENT = {
    "a relative -I that works": Case(RELATIVE, files={**PROJECT, "inc/own.h": ""}),
    "a relative -I that was repaired": Case(
        RELATIVE, files=PROJECT, applied=Policy(add_flag=ABSOLUTE)
    ),
    "the submodule is there": Case(
        cxx("-Ivendor"), files={**CUTLASS, "vendor/cutlass/cutlass.h": ""}
    ),
    "a header that the compiler may find": Case(cxx(), files={"a.cpp": "#include <vector>"}),
    "the compiler stopped at something else": Case(
        cxx(), files=CUTLASS, errors="a.cpp:9:1: error: expected ';'"
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_a_source_that_is_gone(findings, tmp_path):
    project = Project(tmp_path, {"a.cpp": PLAIN})
    (project.src / "a.cpp").unlink()
    assert "a.cpp does not exist" in findings(project)["source-missing"]["message"]


@pytest.mark.parametrize(
    ("flags", "winner"),
    [
        ("-Iinc -I{other}", "inc"),
        ("-I{other} -Iinc", "other"),
        ("-I ./inc/ -I{other}", "inc"),
        ("-isystem inc -I{other}", "other"),
    ],
)
def test_a_repaired_relative_directory_keeps_its_place(ninjafix, tmp_path, flags, winner):
    source = '#include "own.h"\n#include "config.h"\n' + PLAIN.replace("42", "VALUE")
    cflags = flags.format(other=tmp_path / "other")
    project = Project(tmp_path / "build", {"a.cpp": source}, cflags=cflags)
    values = {"inc": 1, "other": 2}
    for folder in (project.src / "inc", tmp_path / "other"):
        folder.mkdir()
        (folder / "config.h").write_text(f"#define VALUE {values[folder.name]}")
    (project.src / "inc/own.h").touch()
    (project.src / "setup.py").touch()
    ninjafix("fix", project)
    assert project.load() == values[winner]


def test_the_projects_own_copy_of_a_library_wins(ninjafix, tmp_path):
    source = "#include <cub/version.cuh>\n" + PLAIN.replace("42", "CUB_VERSION")
    project = Project(tmp_path, {"a.cpp": source}, cflags=f"-Ivendor -I{tools.torch_dir()}/include")
    (project.src / "vendor/cub").mkdir(parents=True)
    (project.src / "vendor/cub/version.cuh").write_text("#define CUB_VERSION 7")
    (project.src / "setup.py").touch()
    ninjafix("fix", project)
    assert project.load() == 7
