import re
import subprocess
import sysconfig

import pytest

from ninjafix.failures.slow_build import in_build
from ninjafix.model.policy import Policy
from ninjafix.sources.includes import Unit
from ninjafix.sources.light_headers import light_files, light_folder
from tests.failures.support import Case, cxx, edits, gencode, nvcc, table
from tests.support import tools
from tests.support.project import KERNEL, PLAIN, Project

FAST = Policy(fast=True)
LIGHT = Policy(light_headers=True)
PYTHONS = "-Wsign-compare -DNDEBUG -g -fwrapv -O3 -Wall -fPIC -Iinclude"
INCLUDE = "#include <torch/extension.h>\n"
TENSORS = {"a.cpp": f"{INCLUDE}torch::Tensor f() {{ return torch::zeros({{1}}, torch::kInt); }}"}


def targets(flags, *gpus, **policy):
    return Case(nvcc("$cuda_13_2", flags), options=Policy(fast=True, gpu=gpus, **policy))


def source(text):
    return Case(
        cxx(), files={"a.cpp": INCLUDE + text, "own.h": "torch::nn::Linear x;"}, options=FAST
    )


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
    "Python's -g": (Case(cxx(PYTHONS), options=FAST), edits(remove_flag=(("cxx", "-g"),))),
    "a file that uses only tensors": (
        Case(cxx(), files=TENSORS, options=FAST),
        edits(light_headers=True),
    ),
    "an error with the light header": (
        Case(cxx(), files=TENSORS, options=FAST, applied=LIGHT, errors={"a.cpp.o": "error: x"}),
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
    "the package's -g": Case(cxx(f"{PYTHONS} -g"), options=FAST),
    "the user's -g": Case(cxx(PYTHONS), env={"CFLAGS": "-O1 -g"}, options=FAST),
    "CMake's -g": Case(cxx("-O2 -g -DNDEBUG -fPIC -Iinclude"), options=FAST),
    "a name that means something else without the frontend": source("torch::cuda::device_count();"),
    "the same under another name": source("namespace t = torch;"),
    "the same from inside": source("namespace torch { int n = cuda::device_count(); }"),
    "the frontend in a header": source('#include "own.h"'),
    "an error in another file": Case(
        cxx(), files=TENSORS, options=FAST, applied=LIGHT, errors={"b.cpp.o": "error: x"}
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


@pytest.mark.parametrize(("body", "answer"), [("1", 1), ("only_in_the_full_header", 2)])
def test_the_light_header_gives_way_on_an_error(ninjafix, tmp_path, body, answer):
    headers = {
        "extension.h": "enum { only_in_the_full_header = 2, FULL };",
        "types.h": "",
        "library.h": "",
        "version.h": "",
        "all.h": "",
        "csrc/python_headers.h": "",
    }
    (tmp_path / "include/torch/csrc").mkdir(parents=True)
    for name, text in headers.items():
        (tmp_path / "include/torch" / name).write_text(text)
    sources = {"a.cpp": INCLUDE + PLAIN.replace("42", body)}
    project = Project(
        tmp_path, sources, cflags=f"-I{tmp_path}/include -I{sysconfig.get_path('include')}"
    )
    ninjafix("fix", "--fast", project)
    assert project.load() == answer
    assert ("tensors/torch/extension.h" in project.ninja("-t", "deps").stdout) == (answer == 1)


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        ("using namespace torch;", "tensors"),
        ("PYBIND11_MODULE(m, m) {}", "bindings"),
        ("#if PY_MAJOR_VERSION > 2\n#endif", "bindings"),
    ],
)
def test_python_stays_for_a_file_that_uses_it(tmp_path, text, folder):
    (tmp_path / "a.cpp").write_text(INCLUDE + text)
    assert light_folder(Unit(str(tmp_path / "a.cpp"), ())) == folder


@pytest.mark.slow
@pytest.mark.parametrize("header", ["torch/extension.h", "torch/torch.h"])
def test_the_light_header_keeps_the_standard_headers_and_pythons(tmp_path, header):
    for name, content in light_files("tensors").items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    torch = tools.torch_dir() / "include"
    folders = [torch, torch / "torch/csrc/api/include", sysconfig.get_path("include")]

    def read(*first):
        command = ["g++", "-std=c++20", "-xc++", "-M", "-", *(f"-I{d}" for d in (*first, *folders))]
        paths = subprocess.check_output(command, input=f"#include <{header}>", text=True).split()
        public = r"c\+\+/\d+/(\w+|math\.h|stdlib\.h)$|/Python\.h$"
        return {path for path in paths if re.search(public, path)}

    full = read()
    assert full and read(tmp_path / "tensors") == full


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
    result = ninjafix("run", "-v", "--fast", "--", "python", "-c", code, cwd=tmp_path)
    assert result.out == "torch.float64 tensor([2.])\n"
    assert "compat/bindings" in result.err
