from ninjafix.failures.toolkit_broken import in_build
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, edits, nvcc, says, table
from tests.support import fakes

ERROR = "ptxas k.ptx, line 9; fatal   : Unsupported .version 8.7; current version is '8.4'"
# As in Debian's package, ptxas is not beside nvcc.
DEBIAN = "usr/lib/nvidia-cuda-toolkit"


def debian(ptxas_dir, **more):
    setup = f"mkdir -p {DEBIAN}/bin usr/bin && cp $cuda_11_8/bin/nvcc $cuda_11_8/bin/nvcc.profile {DEBIAN}/bin && ln -s $cuda_11_8/bin/ptxas usr/bin"
    return Case(nvcc(f"$tmp/{DEBIAN}"), setup=setup, env={"PATH": ptxas_dir}, **more)


REPORTS = {
    "a link to the nvcc file": (
        Case(nvcc("$tmp"), setup="mkdir bin && ln -s $cuda_12_4/bin/nvcc bin"),
        edits(nvcc="$cuda_12_4/bin/nvcc"),
    ),
    "another toolkit's ptxas is first on PATH": (
        debian("$cuda_12_4/bin"),
        edits(nvcc_tool_dir="$tmp/usr/bin"),
    ),
    "an error, with another toolkit installed": (
        Case(nvcc("$cuda_12_8"), errors=ERROR, installed=["$cuda_12_8", "$cuda_12_4"]),
        edits(nvcc="$cuda_12_4/bin/nvcc"),
    ),
    "an error from another toolkit's headers": (
        Case(
            nvcc("$cuda_11_8", "-I$wheels/include/"),
            errors='k.stub.c:15:1570: error: macro "__cudaLaunch" requires 2 arguments, but only 1 given',
        ),
        edits(nvcc="$cuda_11_8/bin/nvcc"),
    ),
    "an error in the toolkit that the user named": (
        Case(
            nvcc("$cuda_12_8"),
            errors=ERROR,
            options=Policy(nvcc="$cuda_12_8"),
            installed=["$cuda_12_4"],
        ),
        says(Manual, "Leave out --nvcc"),
    ),
}
SILENT = {
    "a link to the whole toolkit": Case(nvcc("$tmp/cuda"), setup="ln -s $cuda_12_4 cuda"),
    "wheels that fit each other": Case(nvcc("$wheels")),
    "its own ptxas is first on PATH": debian("$tmp/usr/bin"),
    "nvcc's PATH is already set": debian(
        "$cuda_12_4/bin", applied=Policy(nvcc_tool_dir="$tmp/usr/bin")
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_a_link_to_the_nvcc_file(fixed, cuda_project, cuda_home, tmp_path):
    (tmp_path / "nvcc").symlink_to(cuda_home / "bin/nvcc")
    project = cuda_project(tmp_path / "nowhere", nvcc=tmp_path / "nvcc")
    assert "toolkit-broken" in fixed(project, "--gpu", "A100")


def test_wheels_that_do_not_fit_each_other(findings, cuda_project, tmp_path):
    root = fakes.toolkit(tmp_path / "site-packages/nvidia/cu13", "13.0")
    for name in ("nvidia_cuda_nvcc-13.0.88", "nvidia_nvvm-13.3.1"):
        (tmp_path / f"site-packages/{name}.dist-info").mkdir()
    assert "nvidia-nvvm 13.3" in findings(cuda_project(root))["toolkit-broken"]["message"]
