import pytest

from ninjafix.failures.arch_cannot_run import in_build
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, edits, gencode, gpu, nvcc, says, table
from tests.support import fakes, tools

HOPPER_ONLY = {"k.cu": "#ifdef __CUDA_ARCH_FEAT_SM90_ALL\n#endif\n"}

REPORTS = {
    "machine code of another major version": (
        Case(nvcc("$cuda_12_4", gencode(75)), options=gpu("H100")),
        edits(add_targets=("sm_90",)),
    ),
    "a GPU that another toolkit knows": (
        Case(nvcc("$cuda_12_4", gencode(80)), options=gpu("RTX 5090"), installed=["$cuda_12_8"]),
        edits(nvcc="$cuda_12_8/bin/nvcc"),
    ),
    "PTX that is too new for the driver": (
        Case(nvcc("$cuda_12_8", "-arch=sm_75"), driver=("H100", "9.0", "550.54")),
        edits(add_targets=("sm_90",)),
    ),
    "a GPU older than the toolkit": (
        Case(nvcc("$cuda_13_2", gencode(80)), options=gpu("V100")),
        says(Manual, "toolchain install --cuda 12.9"),
    ),
    "a source for one target only": (
        Case(nvcc("$cuda_12_4", gencode("90a")), files=HOPPER_ONLY, options=gpu("A100")),
        says(Manual, "add: --arch 8.0"),
    ),
}
SILENT = {
    "machine code of the same major version": Case(
        nvcc("$cuda_12_4", gencode(80)), options=gpu("RTX 3090")
    ),
    "PTX that the driver loads": Case(
        nvcc("$cuda_12_8", "-arch=sm_75"), driver=("H100", "9.0", "570.86")
    ),
    "a target that nvcc rejects first": Case(nvcc("$cuda_13_2", gencode(70)), options=gpu("H100")),
    "the target is already added": Case(
        nvcc("$cuda_12_4", gencode(75)), options=gpu("H100"), applied=Policy(add_targets=("sm_90",))
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


@pytest.mark.slow
def test_a_green_build_without_code_for_the_gpu(fixed, findings, cuda_project, cuda_home):
    project = cuda_project(cuda_home, gencode(75))
    assert findings(project, "--gpu", "T4") == {}
    assert fixed(project, "--gpu", "H100", fails_before=False) == ["arch-cannot-run"]
    assert tools.cuobjdump_targets(project.binary) == {"sm_75", "sm_90"}
    fixed(project, "--gpu", "A100", fails_before=False)
    assert tools.cuobjdump_targets(project.binary) == {"sm_75", "sm_80", "sm_90"}


def test_ptx_is_not_relied_on_with_an_old_driver(
    findings, rewritten, cuda_project, tmp_path, monkeypatch
):
    project = cuda_project(tools.tool("cuda-13.2"), "-arch=sm_75")
    assert "arch-cannot-run" not in findings(project, "--gpu", "H100")
    fakes.gpu(tmp_path, monkeypatch, "NVIDIA H100", "9.0", driver="580.65.06")
    assert "too old for PTX" in findings(project)["arch-cannot-run"]["message"]
    assert gencode(90) in rewritten(project)


def test_given_targets_are_not_overruled(ninjafix, cuda_project, cuda_home):
    project = cuda_project(cuda_home)
    said = ninjafix("fix", "--arch", "7.5", "--no-ptx", "--gpu", "H100", project, status=1).out
    assert "leave out --arch" in said


def test_a_file_for_newer_gpus_beside_general_ones_is_left_alone(findings, cuda_project, cuda_home):
    project = cuda_project(cuda_home, gencode(80, 90), {"k.cu": "", "hopper.cu": ""})
    own_flags = f"hopper.cu\n  cuda_cflags = {gencode(90)}\n"
    project.manifest.write_text(project.manifest.read_text().replace("hopper.cu\n", own_flags))
    assert "arch-cannot-run" not in findings(project, "--gpu", "A100")
    assert "arch-cannot-run" in findings(project, "--gpu", "T4")
