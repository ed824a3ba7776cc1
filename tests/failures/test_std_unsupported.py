from ninjafix.failures.std_unsupported import in_build
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, cxx, edits, gencode, nvcc, says, table
from tests.support import fakes

TOO_NEW = nvcc("$cuda_11_8", "-std=c++20")

REPORTS = {
    "another toolkit has it": (
        Case(TOO_NEW, installed=["$cuda_12_4"]),
        edits(nvcc="$cuda_12_4/bin/nvcc"),
    ),
    "torch allows a lower one": (
        Case(TOO_NEW, torch="$torch_1_13", installed=["$cuda_12_4"]),
        edits(max_nvcc_std=17),
    ),
    "torch needs it": (
        Case(TOO_NEW, torch="$torch"),
        says(Manual, "toolchain install --cuda 13.0"),
    ),
    "a GNU dialect": (Case(nvcc("$cuda_12_4", "-std=gnu++17")), edits(own_std=(("k.cu", 17),))),
}
SILENT = {
    "the newest that nvcc has": Case(nvcc("$cuda_11_8", "-std=c++17")),
    "only a C++ file has it": Case(nvcc("$cuda_11_8", "-std=c++17"), cxx("-std=gnu++20")),
    "the standard is already lowered": Case(TOO_NEW, applied=Policy(max_nvcc_std=17)),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_rtx_2080_with_cuda_10_2_keeps_its_standard(
    findings, rewritten, cuda_project, old_cuda, tmp_path
):
    owner = fakes.torch(tmp_path / "env", "2.1.0", "11.8", [75])
    project = cuda_project(old_cuda("10.2"), f"{gencode(75)} -std=c++17", cflags=owner)
    assert "Install CUDA 11.8" in findings(project, "--gpu", "RTX 2080")["std-unsupported"]["fix"]
    assert "c++17" in rewritten(project, "--gpu", "RTX 2080")
    newer = old_cuda("11.8")
    commands = rewritten(project, "--gpu", "RTX 2080")
    assert f"{newer}/bin/nvcc" in commands
    assert "c++17" in commands


def test_the_standard_is_lowered_where_torch_allows(rewritten, cuda_project, old_cuda, tmp_path):
    owner = fakes.torch(tmp_path / "env", "1.10.0", "10.2", [75])
    project = cuda_project(old_cuda("10.2"), f"{gencode(75)} -std=c++17", cflags=owner)
    assert "c++14" in rewritten(project)
