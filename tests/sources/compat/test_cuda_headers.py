"""The shims for what CUDA 13 removed. CUDA 12's own headers are the reference."""

from __future__ import annotations

import sys
from pathlib import Path

import pytest

from ninjafix.sources.compat.needs import needs
from ninjafix.sources.includes import Unit
from tests.logs.corpus import symptoms
from tests.sources.compat.tools import (
    CUDA_INCLUDES,
    NVCC,
    PROGRAMS,
    link_flags,
    run,
    succeed,
    supply,
)
from tests.support import tools

pytestmark = pytest.mark.usefixtures("torch_with_cuda")

SOURCE = PROGRAMS / "cuda13.cu"
INCLUDES = tuple(path for each in CUDA_INCLUDES for path in (each, f"{each}/cccl"))
CUDA = (
    *("cub-device", "cub-operators", "cub-macros", "cub-iterators"),
    *("thrust-functional", "thrust-std", "cudaThread", "cuda-12-signatures"),
)


def needed(source: Path, errors: str = "", includes: tuple[str, ...] = INCLUDES) -> list[str]:
    found = needs(Unit(str(source), includes), None, symptoms(errors))
    return [need.shim or need.fix for need in found]


def cuda_12_includes() -> tuple[str, ...]:
    return tuple(map(str, tools.tool("cuda-12.8").glob("targets/*/include")))


def build(nvcc: str | Path, folder: Path, *flags: str) -> Path:
    compile_ = [nvcc, "-std=c++17", "-arch=sm_80", "-c", SOURCE, "-o", folder / "old.o"]
    succeed(*compile_, *flags)
    succeed("g++", folder / "old.o", *link_flags("cudart"), "-o", folder / "old")
    return folder / "old"


@pytest.fixture(scope="module")
def program(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("cuda13")
    shims = needed(SOURCE)
    errors = run(str(NVCC), "-c", SOURCE, "-o", folder / "old.o", *supply(shims, folder)).stderr
    shims += needed(SOURCE, errors)
    assert set(CUDA) <= set(shims)
    return build(str(NVCC), folder, *supply(shims, folder))


@pytest.mark.slow
def test_old_code_gives_the_results_that_it_gave_with_cuda_12(
    program: Path, tmp_path: Path
) -> None:
    succeed(program)
    host = tmp_path / "host.cu"
    host.write_text(f'#define main all\n#include "{SOURCE}"\n#undef main\nint main() {{ host(); }}')
    nvcc = tools.tool("cuda-12.8") / "bin/nvcc"
    succeed(nvcc, "-ccbin", tools.gcc_11(), "-std=c++17", host, "-o", tmp_path / "reference")
    succeed(tmp_path / "reference")


@pytest.mark.slow
@pytest.mark.gpu
def test_old_kernels_compute_correctly(request: pytest.FixtureRequest) -> None:
    if run(sys.executable, "-c", "import torch; assert torch.cuda.is_available()").returncode:
        pytest.skip("needs a GPU")
    succeed(request.getfixturevalue("program"), "gpu")


def test_cuda_12_gets_no_shim() -> None:
    assert needed(SOURCE, includes=cuda_12_includes()) == []


@pytest.mark.parametrize(
    "text",
    [
        "#if CUB_VERSION < 300000\nint x = cub::LaneId();\n#endif",
        "namespace cub { struct Max {}; }\ncub::Max largest;",
        "int x = hipcub::LaneId() + cub::ArgMax() + cub::MaxPolicy;",
        "#define CUB_MAX(a, b) a\nint x = CUB_MAX(1, 2);",
    ],
)
def test_code_that_needs_no_shim(text: str, tmp_path: Path) -> None:
    (tmp_path / "k.cu").write_text(text)
    assert needed(tmp_path / "k.cu") == []


ERRORS = {
    "cub-device": "int f() { return cub::LaneId(); }",
    "thrust-functional": "struct F : public thrust::binary_function<int, int, int> {};",
    "cudaThread": "int f() { return cudaThreadSynchronize(); }",
    "cuda-12-signatures": "int f(void* p) { return cudaMemPrefetchAsync(p, 1, 0, 0); }",
    "Ask cudaDeviceGetAttribute for it.": "int f(cudaDeviceProp p) { return p.clockRate; }",
}


@pytest.mark.parametrize("name", ["k.cu", "k.cpp"])
def test_each_compilers_errors_are_understood(name: str, tmp_path: Path) -> None:
    top = "#include <cuda_runtime_api.h>\nnamespace cub {}\nnamespace thrust {}\n"
    rows = {k: v for k, v in ERRORS.items() if name == "k.cu" or k != "thrust-functional"}
    lines = (line.replace(" f(", f" f{n}(") for n, line in enumerate(rows.values()))
    (tmp_path / name).write_text(top + "\n".join(lines))
    program = str(NVCC) if name == "k.cu" else "g++"
    flags = [f"-I{path}" for path in INCLUDES]
    errors = run(program, *flags, "-c", tmp_path / name, "-o", tmp_path / "k.o").stderr
    # With no text to read, only the errors can show the needs.
    (tmp_path / "empty.cu").write_text("")
    assert sorted(needed(tmp_path / "empty.cu", errors)) == sorted(rows), errors
