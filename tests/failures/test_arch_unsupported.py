from ninjafix.failures.arch_unsupported import in_build
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, edits, gencode, gpu, nvcc, says, table
from tests.support import fakes, tools

REPORTS = {
    "a GPU newer than the only toolkit": (
        Case(nvcc("$cuda_12_4", gencode(120)), options=gpu("RTX 5090")),
        edits(drop_targets=("sm_120", "compute_120"), add_targets=("sm_90", "compute_90")),
    ),
    "an old target beside one for the GPU": (
        Case(nvcc("$cuda_13_2", gencode(70, 80)), options=gpu("A100")),
        edits(drop_targets=("sm_70", "compute_70")),
    ),
    "a new target that another toolkit knows": (
        Case(nvcc("$cuda_12_4", gencode(120)), installed=["$cuda_12_8"]),
        edits(nvcc="$cuda_12_8/bin/nvcc"),
    ),
    "only old targets and no GPU": (
        Case(nvcc("$cuda_13_2", gencode(70))),
        edits(drop_targets=("sm_70", "compute_70"), add_targets=("sm_75", "compute_75")),
    ),
    "a target with no number": (
        Case(nvcc("$cuda_12_4", gencode("")), options=gpu("A100")),
        edits(add_targets=("sm_80",)),
    ),
    "a target in a variable": (
        Case(nvcc("$cuda_12_4"), env={"NVCC_PREPEND_FLAGS": gencode(37)}),
        says(Manual, "Remove it from the variable NVCC_PREPEND_FLAGS"),
    ),
}
SILENT = {
    "the oldest and newest targets": Case(nvcc("$cuda_12_4", gencode(50, "90a"))),
    "a supported target in a variable": Case(
        nvcc("$cuda_12_4"), env={"NVCC_PREPEND_FLAGS": gencode(80)}
    ),
    "a toolkit that must be replaced anyway": Case(
        nvcc("$cuda_12_4", gencode(120)), torch="$torch"
    ),
    "the target is already dropped": Case(
        nvcc("$cuda_13_2", gencode(70, 80)), applied=Policy(drop_targets=("sm_70", "compute_70"))
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_a_dropped_target_goes_and_the_others_stay(fixed, cuda_project, cuda_home):
    project = cuda_project(cuda_home, gencode(70, 80))
    assert fixed(project, "--gpu", "8.6") == ["arch-unsupported"]
    assert tools.cuobjdump_targets(project.binary) == {"sm_80"}


def test_a_gpu_newer_than_nvcc_gets_a_toolkit_that_knows_it(
    fixed, cuda_project, tmp_path, monkeypatch
):
    monkeypatch.setenv("CUDA_PATH", str(tools.tool("cuda-12.8")))
    owner = fakes.torch(tmp_path / "env", "2.7.0", "12.8", [90, 120])
    project = cuda_project(tools.tool("cuda-12.4"), gencode(120), cflags=owner)
    assert "arch-unsupported" in fixed(project, "--gpu", "RTX 5090")
    assert tools.cuobjdump_targets(project.binary) == {"sm_120"}


def test_with_no_such_toolkit_it_gets_the_newest_ptx(fixed, cuda_project, tmp_path):
    owner = fakes.torch(tmp_path / "env", "2.7.0", "12.8", [90, 120])
    project = cuda_project(tools.tool("cuda-12.4"), gencode(120), cflags=owner)
    fixed(project, "--gpu", "12.0")
    assert tools.cuobjdump_targets(project.binary) == {"sm_90", "compute_90"}


def test_with_no_gpu_known_accepted_targets_are_kept(findings, rewritten, cuda_project, cuda_home):
    project = cuda_project(cuda_home, gencode(60, 75, 90))
    assert "No GPU is known" in findings(project)["arch-unsupported"]["fix"]
    assert f" {gencode(75, 90)} -c" in rewritten(project)


def test_a_gencode_typed_with_a_space(rewritten, cuda_project, cuda_home):
    project = cuda_project(cuda_home, "-gencode arch=compute_86, code=sm_86")
    assert f" {gencode(86)} -c" in rewritten(project)


def test_a_gpu_older_than_the_toolkit_is_not_dropped(ninjafix, cuda_project, cuda_home, tmp_path):
    owner = fakes.torch(tmp_path / "env", "2.9.0", "13.0", [70, 75])
    project = cuda_project(cuda_home, gencode(70, 80), cflags=owner)
    assert "No CUDA release fits" in ninjafix("fix", "--gpu", "V100", project, status=1).out


def test_rtx_3090_with_cuda_11_0(rewritten, cuda_project, old_cuda, tmp_path):
    owner = fakes.torch(tmp_path / "env", "1.7.0", "11.0", [37, 50, 60, 70, 75, 80])
    commands = rewritten(
        cuda_project(old_cuda("11.0"), gencode(86), cflags=owner), "--gpu", "RTX 3090"
    )
    assert f"{gencode(80)} -gencode=arch=compute_80,code=compute_80 -c" in commands
    assert "_86" not in commands.replace(str(tmp_path), "")


def test_a_target_from_the_environment_is_traced(findings, cuda_project, cuda_home, monkeypatch):
    monkeypatch.setenv("NVCC_APPEND_FLAGS", gencode(37))
    assert "NVCC_APPEND_FLAGS" in findings(cuda_project(cuda_home))["arch-unsupported"]["fix"]
