import subprocess

import pytest

from ninjafix.failures.nvcc_missing import in_build
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, cxx, edits, nvcc, printed_command, says, table
from tests.support import fakes, tools

REPORTS = {
    "a toolkit of torch's major version is installed": (
        Case(nvcc("$tmp/gone"), torch="$torch", installed=["$cuda_12_4", "$cuda_13_2"]),
        edits(nvcc="$cuda_13_2/bin/nvcc"),
    ),
    "CUDA_HOME joined like PATH": (
        Case(nvcc("$tmp/gone:$cuda_12_4"), installed=["$cuda_12_8"]),
        edits(nvcc="$cuda_12_4/bin/nvcc"),
    ),
    "no toolkit is installed": (
        Case(nvcc("$tmp/gone"), torch="$torch"),
        says(Manual, "toolchain install --cuda 13.0"),
    ),
    "hipcc": (Case("$tmp/rocm/bin/hipcc -c k.hip -o k.o"), says(Manual, "Set ROCM_HOME")),
}
SILENT = {
    "nvcc exists": Case(nvcc("$cuda_12_4")),
    "hipcc exists": Case("$tmp/hipcc -c k.hip -o k.o", setup="touch hipcc && chmod +x hipcc"),
    "no CUDA code": Case(cxx("-I$tmp/gone/include")),
    "the user named another toolkit": Case(nvcc("$tmp/gone"), options=Policy(nvcc="$cuda_12_4")),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_a_dead_path(fixed, cuda_project):
    assert fixed(cuda_project("/usr/local/cuda-9.2"), "--gpu", "A100") == ["nvcc-missing"]


def test_a_path_joined_with_a_colon_leads_to_the_toolkit_meant(fixed, cuda_project):
    project = cuda_project(f":{tools.tool('cuda-12.4')}")
    assert fixed(project, "--gpu", "A100") == ["nvcc-missing"]
    assert b"libcudart.so.12" in project.binary.read_bytes()


@pytest.mark.slow
def test_the_printed_command_installs_a_toolkit_that_fits(ninjafix, cuda_project, tmp_path):
    project = cuda_project("/gone", cflags=fakes.torch(tmp_path / "env", "2.4.0", "12.4", [80]))
    subprocess.run(printed_command(ninjafix, project, "nvcc-missing"), shell=True, check=True)
    assert project.load() == 42
