"""Builds that need more than one rule."""

import pytest

from tests.failures.support import gencode
from tests.support import fakes, tools
from tests.support.project import KERNEL, Project

pytestmark = pytest.mark.slow

HOST = "#include <cuda_runtime.h>\nint devices(int* n) { return cudaGetDeviceCount(n); }\n"


@pytest.mark.parametrize("version", ["12.4", "13.2"])
def test_condas_layout(fixed, cuda_project, version):
    project = cuda_project(tools.tool(f"cuda-{version}"), sources={"k.cu": KERNEL, "h.cpp": HOST})
    assert fixed(project, "--gpu", "A100") == ["header-missing", "library-missing"]


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("#include <glm/glm.hpp>", "header-missing"),
        ("#include <cutlass/cutlass.h>", "source-missing"),
    ],
)
def test_what_only_an_install_can_bring(ninjafix, findings, tmp_path, source, code):
    project = Project(tmp_path, {"a.cpp": source})
    assert list(findings(project)) == [code]
    assert ninjafix("fix", "--json", project, status=1).codes == [code]


def test_a_namesake_and_an_edited_torch_are_pointed_out(findings, broken, tmp_path):
    broken.generate(cflags=fakes.torch(tmp_path / "env", "2.1.0"))
    (broken.dir / "ext_v1.so").touch()
    module = tmp_path / "env/lib/python3.8/site-packages/torch/utils/cpp_extension.py"
    module.write_text("command = ['ninja', '--version']")
    assert set(findings(broken)) == {"name-collision", "ninja-never-ran"}


def test_several_at_once(fixed, cuda_project, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_PATH", str(tools.tool("cuda-12.4")))
    owner = fakes.torch(tmp_path / "env", "2.4.0", "12.4", [80, 90])
    sources = {"k.cu": KERNEL, "host.cpp": "#include <cuda_runtime.h>\nuint32_t n;\n#include <new>"}
    flags = f"{gencode(35, 80)} --compress-mode=size -ccbin {tools.gcc_15()}"
    project = cuda_project("/gone", flags, {**sources, "old.cpp": "float big = FLT_MAX;"}, owner)
    (project.dir / "lock").touch()
    assert set(fixed(project, "--gpu", "H100")) >= {
        *("nvcc-missing", "arch-unsupported", "host-compiler-clash", "flag-unsupported"),
        *("missing-include", "stale-lock"),
    }
    assert tools.cuobjdump_targets(project.binary) == {"sm_80", "sm_90"}
