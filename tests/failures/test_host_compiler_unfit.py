import os
import subprocess

import pytest

from ninjafix.failures.host_compiler_unfit import in_build
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, cxx, edits, nvcc, printed_command, says, table
from tests.support import fakes
from tests.support.project import PLAIN, Project

NO_CC1PLUS = {"g++": "#!/bin/sh\necho \"cannot execute 'cc1plus'\"; exit 1"}
NEEDS_GCC_15 = {"$torch_1_10/include/c10/util/C++17.h": "#error We need GCC 15 or later."}

REPORTS = {
    "a compiler that does not exist": (
        Case(cxx(program="$tmp/gone/g++"), installed=["$gcc_11"]),
        edits(cxx="$gcc_11"),
    ),
    "a host compiler without C++": (
        Case(
            nvcc("$cuda_12_4", "-ccbin $tmp/g++"),
            files=NO_CC1PLUS,
            setup="chmod +x g++",
            installed=["$gcc_15", "$gcc_11"],
        ),
        edits(ccbin="$gcc_11"),
    ),
    "too old for the standard": (
        Case(cxx("-std=c++26"), installed=["$gcc_11", "$gcc_15"]),
        edits(cxx="$gcc_15"),
    ),
    "a clang that is too old, and a gcc with a lower number": (
        Case(
            cxx("-std=c++23", program="$tmp/clang++"),
            files={"clang++": '#!/bin/sh\necho "#define __clang_major__ 16"'},
            setup="chmod +x clang++",
            installed=["$gcc_11"],
        ),
        edits(cxx="$gcc_11"),
    ),
    "too old for torch": (
        Case(cxx(), torch="$torch_1_10", files=NEEDS_GCC_15, installed=["$gcc_11"]),
        says(Manual, "toolchain install --gcc 15"),
    ),
    "only the error shows it": (
        Case(
            cxx(),
            errors="error: #error You're trying to build PyTorch with a too old version of GCC.",
            installed=["$gcc_11"],
        ),
        says(Manual, "toolchain install --gcc 12"),
    ),
}
SILENT = {
    "the first gcc that has the standard": Case(cxx("-std=c++23")),
    "the oldest gcc that torch accepts": Case(
        cxx(program="$gcc_15"), torch="$torch_1_10", files=NEEDS_GCC_15
    ),
    "a C file needs no C++": Case(
        cxx(source="a.c", program="$tmp/gcc"), files=NO_CC1PLUS, setup="chmod +x g++ && mv g++ gcc"
    ),
    "a Windows build": Case("nvcc -c k.cu -o k.o", windows=True),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


@pytest.mark.parametrize("body", [None, "echo \"cannot execute 'cc1plus'\"; exit 1"])
def test_a_compiler_that_is_missing_or_incomplete(fixed, broken, tmp_path, body):
    if body:
        fakes.script(tmp_path / "g++", body)
    broken.generate(cxx=tmp_path / "g++", cflags="-std=c++17")
    assert fixed(broken) == ["host-compiler-unfit"]


def test_a_compiler_too_old_for_the_standard(findings, broken, tmp_path, monkeypatch):
    fakes.put_on_path(monkeypatch, fakes.compiler(tmp_path / "old/c++", 4).parent)
    broken.generate(cflags="-std=c++17")
    assert "too old for C++17" in findings(broken)["host-compiler-unfit"]["message"]


@pytest.mark.slow
def test_the_printed_command_installs_a_compiler_that_fits(ninjafix, tmp_path):
    """This torch asks for a newer gcc than any that is installed. C++23 rules out hipcc's clang."""
    owner = fakes.torch(tmp_path / "env", "2.9.0", "13.0", [80])
    header = tmp_path / "env/lib/python3.8/site-packages/torch/include/c10/util/C++17.h"
    header.parent.mkdir(parents=True)
    header.write_text("#if __GNUC__ < 15\n#error We need GCC 15 or later.\n#endif\n")
    sources = {"a.cpp": f"#include <c10/util/C++17.h>\n{PLAIN}"}
    project = Project(tmp_path, sources, cflags=f"{owner} -std=c++23")
    subprocess.run(
        printed_command(ninjafix, project, "host-compiler-unfit"), shell=True, check=True
    )
    assert os.path.isdir(os.path.expanduser("~/.local/share/ninjafix/toolchains/gcc-15"))
    assert project.load() == 42
