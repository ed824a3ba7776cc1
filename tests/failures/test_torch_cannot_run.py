from ninjafix.failures.torch_cannot_run import in_build
from ninjafix.model.remedies import Manual, PipInstall
from tests.failures.support import Case, cxx, gencode, gpu, nvcc, says, table
from tests.support import fakes

KERNELS = nvcc("$cuda_11_8")

REPORTS = {
    "a GPU that is too new": (
        Case(KERNELS, torch="$torch_1_13", options=gpu("RTX 5090")),
        says(PipInstall, "whl/cu130"),
    ),
    "a GPU that is too old": (
        Case(KERNELS, torch="$torch", driver=("Tesla V100", "7.0")),
        says(PipInstall, "torch==2.14.1 --index-url https://download.pytorch.org/whl/cu126"),
    ),
    "a GPU that no recent torch has": (
        Case(KERNELS, torch="$torch", options=gpu("K80")),
        says(Manual, "(3.7): build it from source"),
    ),
    "one of two GPUs that the user named": (
        Case(KERNELS, torch="$torch", options=gpu("A100,V100")),
        says(PipInstall, "whl/cu126"),
    ),
    "an old card beside a supported GPU": (
        Case(KERNELS, torch="$torch", driver=("A100, 580.65.06, 8.0\nGTX 1050", "6.1")),
        says(PipInstall, "whl/cu126", advisory=True),
    ),
}
SILENT = {
    "code of the same major version": Case(KERNELS, torch="$torch_1_13", options=gpu("RTX 4090")),
    "no CUDA code": Case(cxx(), torch="$torch", options=gpu("V100")),
    "the build is for another machine": Case(
        KERNELS, torch="$torch", driver=("Tesla V100", "7.0"), options=gpu("A100")
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_rtx_3090_with_torch_1_4(ninjafix, cuda_project, old_cuda, tmp_path):
    owner = fakes.torch(tmp_path / "env", "1.4.0", "10.1")
    project = cuda_project(old_cuda("10.1"), gencode(86), cflags=owner)
    result = ninjafix("fix", "--gpu", "RTX 3090", "--json", project, status=1)
    assert result.codes == ["torch-cannot-run"]
    assert "pip install" in result.build["findings"][0]["fix"]
    assert result.build["state"] == "untouched"
