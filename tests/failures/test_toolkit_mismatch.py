from ninjafix.failures.toolkit_mismatch import in_build
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import CondaInstall, Manual
from tests.failures.support import Case, edits, gencode, nvcc, says, table
from tests.support import fakes

REPORTS = {
    "a toolkit older than torch's": (
        Case(nvcc("$cuda_12_4"), torch="$torch", installed=["$cuda_12_8", "$cuda_13_2"]),
        edits(nvcc="$cuda_13_2/bin/nvcc"),
    ),
    "a toolkit newer than torch's": (
        Case(nvcc("$cuda_12_4"), torch="$torch_1_13", installed=["$cuda_11_8"]),
        edits(nvcc="$cuda_11_8/bin/nvcc"),
    ),
    "the right one can be downloaded": (
        Case(nvcc("$cuda_12_4"), torch="$torch"),
        says(Manual, "toolchain install --cuda 13.0"),
    ),
    "the user named the toolkit": (
        Case(nvcc("$cuda_12_4"), torch="$torch", options=Policy(nvcc="$cuda_12_4")),
        says(Manual, "Leave out --nvcc"),
    ),
    "conda has the right one": (
        Case(nvcc("$cuda_12_4"), torch="$torch_1_13"),
        says(CondaInstall, "nvidia/label/cuda-11.7.0"),
    ),
}
SILENT = {
    "only the minor version differs": Case(nvcc("$cuda_13_2"), torch="$torch"),
    "no torch": Case(nvcc("$cuda_12_4")),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_rtx_4060_ti_moves_to_the_toolkit_of_torchs_major(
    rewritten, cuda_project, old_cuda, tmp_path
):
    newer, older = old_cuda("12.2"), old_cuda("11.5")
    owner = fakes.torch(tmp_path / "env", "2.1.0", "12.1", [80, 86, 90])
    commands = rewritten(cuda_project(older, gencode(89), cflags=owner), "--gpu", "RTX 4060 Ti")
    assert f"{newer}/bin/nvcc" in commands
    assert f"-L{newer}/lib64" in commands
    assert gencode(89) in commands
    assert str(older) not in commands
