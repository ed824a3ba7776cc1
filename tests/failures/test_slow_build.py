import os

import pytest

from ninjafix.failures.slow_build import in_build
from ninjafix.model.policy import Policy
from tests.failures.support import Case, cxx, edits, gencode, nvcc, table
from tests.support import tools
from tests.support.project import KERNEL, PLAIN, Project

FAST = Policy(fast=True)
LIGHT = Policy(light_headers=True)
PYTHONS = "-Wsign-compare -DNDEBUG -g -fwrapv -O3 -Wall -fPIC -Iinclude"
INCLUDE = "#include <torch/extension.h>\n"
TORCH = "-Iinclude"
TENSORS = {"a.cpp": INCLUDE, "include/torch/extension.h": "", "include/ATen/ATen.h": ""}


def targets(flags, *gpus, **policy):
    return Case(nvcc("$cuda_13_2", flags), options=Policy(fast=True, gpu=gpus, **policy))


REPORTS = {
    "the newest machine code that runs is kept": (
        targets(f"{gencode(75, 80, 86, 90)} -gencode=arch=compute_90,code=compute_90", "8.9"),
        edits(drop_targets=("sm_75", "sm_80", "sm_90", "compute_90")),
    ),
    "each GPU keeps its own": (
        targets(gencode(75, 80, 90), "T4", "H100"),
        edits(drop_targets=("sm_80",)),
    ),
    "PTX, where no machine code runs": (
        targets(f"{gencode(75, 80)} -gencode=arch=compute_80,code=compute_80", "H100"),
        edits(drop_targets=("sm_75", "sm_80")),
    ),
    "a GPU's own features": (targets(gencode(90, "90a"), "H100"), edits(drop_targets=("sm_90",))),
    "a build that is repaired anyway": (
        Case(cxx(TORCH), files=TENSORS, applied=Policy(std=17)),
        edits(light_headers=True),
    ),
    "an error with the light header": (
        Case(
            cxx(TORCH), files=TENSORS, options=FAST, applied=LIGHT, errors={"a.cpp.o": "error: x"}
        ),
        edits(full_headers=("a.cpp",)),
    ),
}
SILENT = {
    "without --fast": Case(
        nvcc("$cuda_13_2", gencode(75, 80)), cxx(PYTHONS), options=Policy(gpu=("T4",))
    ),
    "no GPU is known": targets(gencode(75, 80)),
    "the user chose the targets": targets("", "T4", arch=("sm_75", "sm_80")),
    "a file for another GPU": targets(gencode("90a", "100a"), "A100"),
    "a healthy build at import": Case(cxx(TORCH), files=TENSORS),
    "an object that is finished": Case(
        cxx(TORCH), files={**TENSORS, "a.cpp.o": ""}, applied=Policy(lib_dirs=("/lib",))
    ),
    "--no-compat": Case(cxx(TORCH), files=TENSORS, options=Policy(std=17, no_compat=True)),
    "a header that is forced in": Case(
        cxx(f"{TORCH} -include a.h"), files=TENSORS, options=Policy(std=17)
    ),
    "an error in another file": Case(
        cxx(TORCH), files=TENSORS, options=FAST, applied=LIGHT, errors={"b.cpp.o": "error: x"}
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_only_this_gpus_target_is_built(ninjafix, cuda_project, cuda_home):
    project = cuda_project(cuda_home, gencode(70, 75, 80, 90))
    ninjafix("fix", "--fast", "--gpu", "A100", project)
    assert (project.load(), tools.cuobjdump_targets(project.binary)) == (42, {"sm_80"})


def test_a_finished_build_is_left_alone(ninjafix, cuda_project, cuda_home):
    project = cuda_project(
        cuda_home, gencode(75, 80), ldflags="", sources={"k.cu": KERNEL}, links=False
    )
    project.ninja()
    built = project.objects[0].stat().st_mtime_ns
    ninjafix("fix", "--fast", "--gpu", "A100", project)
    assert project.objects[0].stat().st_mtime_ns == built


@pytest.mark.slow
def test_it_is_suggested_for_many_targets(ninjafix, cuda_project, cuda_home):
    project = cuda_project(cuda_home, gencode(75, 80, 86, 90), {"k.cu": KERNEL})
    assert ninjafix("fix", "--gpu", "A100", project).err.count("--fast leaves them out") == 1


@pytest.mark.parametrize(("body", "answer"), [("1", 1), ("PASTED(only_in_, the_full_header)", 2)])
def test_the_light_header_gives_way_on_an_error(ninjafix, tmp_path, body, answer):
    headers = {
        "ATen/ATen.h": "",
        "torch/extension.h": "#include <torch/more.h>",
        "torch/more.h": "enum { only_in_the_full_header = 2 };",
    }
    for name, text in headers.items():
        (tmp_path / "include" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "include" / name).write_text(text)
    sources = {"a.cpp": f"{INCLUDE}#define PASTED(a, b) a##b\n{PLAIN.replace('42', body)}"}
    project = Project(tmp_path, sources, cflags=f"-I{tmp_path}/include")
    assert "python-headers-missing" in ninjafix("fix", project).out
    assert project.load() == answer
    assert ("torch/more.h" in project.ninja("-t", "deps").stdout) == (answer == 2)


@pytest.mark.slow
def test_bindings_with_the_light_header_convert_as_before(ninjafix, tmp_path):
    (tmp_path / "a.cpp").write_text(
        f"{INCLUDE}torch::Tensor f(std::vector<torch::Tensor> x, std::optional<torch::Dtype> t) {{\n"
        '  TORCH_CHECK_VALUE(t, "no type");\n  return torch::cat(x).to(*t);\n}\n'
        'PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("f", &f); }'
    )
    code = (
        "import torch, pytest; from torch.utils.cpp_extension import load; f = load('e', ['a.cpp']).f;"
        "x = torch.ones(1, requires_grad=True); pytest.raises(ValueError, f, [x], None);"
        "y = f([x, x], torch.double); y.sum().backward(); print(y.dtype, x.grad)"
    )
    result = ninjafix("run", "-v", "--install", "--", "python", "-c", code, cwd=tmp_path)
    assert result.out == "torch.float64 tensor([2.])\n"
    assert "compat/light_" in result.err


@pytest.mark.parametrize(
    ("flags", "variables", "is_dropped"),
    [
        (PYTHONS, {}, True),
        (f"{PYTHONS} -g", {}, False),
        (PYTHONS, {"CFLAGS": "-O1 -g"}, False),
        ("-O2 -g -DNDEBUG -fPIC", {}, False),
    ],
)
@pytest.mark.slow
def test_an_install_drops_only_pythons_debug_flag(ninjafix, tmp_path, flags, variables, is_dropped):
    (tmp_path / "a.cpp").write_text(PLAIN)
    command = f"g++ {flags} -Ipybind11 -c a.cpp".split()
    said = ninjafix("run", "--install", *command, cwd=tmp_path, env={**os.environ, **variables}).err
    assert (b".debug_info" not in (tmp_path / "a.o").read_bytes()) == is_dropped
    assert "repaired" not in said
