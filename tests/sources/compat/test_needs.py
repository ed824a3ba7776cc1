"""Which files get which shims, against small imitations of an old and a new torch."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

import pytest

from ninjafix.model.findings import Symptom
from ninjafix.sources.compat.needs import Need, needs
from ninjafix.sources.includes import Unit
from tests.sources.compat.tools import foreseen

NEW = {
    "ATen/ATen.h": "",
    "ATen/Context.h": "void lazyInitCUDA();",
    "ATen/Dispatch.h": "// once took DeprecatedTypeProperties\nScalarType scalar_type(ScalarType);",
    "ATen/cuda/Atomic.cuh": "",
    "ATen/cuda/CUDAContext.h": "AT_CHECK(inside_torch);",
    "THC/THCAtomics.cuh": "",
    "c10/util/Exception.h": "// AT_CHECK is gone\n#define TORCH_CHECK(...)",
}
OLD = {
    **NEW,
    "ATen/Context.h": "THCState* lazyInitCUDA();",
    "ATen/Dispatch.h": "ScalarType scalar_type(const at::DeprecatedTypeProperties&);",
    "TH/THBlas.h": "",
    "THC/THC.h": "",
    "THC/THCTensor.h": "",
    "THC/THCGeneral.h": "struct THCState; THCudaCheck THCudaMalloc THCudaFree",
    "THC/THCDeviceUtils.cuh": "THCCeilDiv THCRoundUp",
    "THC/THCNumerics.cuh": "struct ScalarConvert;",
    "c10/util/Exception.h": "#define AT_CHECK(...)",
}
DISPATCH = 'AT_DISPATCH_FLOATING_TYPES(x.type(), "f", [&] {});'

BROKEN = [
    (DISPATCH, ["dispatch-on-type"]),
    ('AT_DISPATCH_ALL_TYPES_AND(kHalf,\n  xs[0]->type(),\n  "f", f);', ["dispatch-on-type"]),
    ("if (a) return; else AT_CHECK(b); AT_CHECK(c);", ["AT_CHECK"]),
    ("#define A(x) \\\n  AT_CHECK(x)\n#define B(x) A(x)\nvoid f() { B(1); }", ["AT_CHECK"]),
    ("#ifndef A_H\n#define A_H\nvoid f() { AT_CHECK(1); }\n#endif", ["AT_CHECK"]),
    ("#ifdef A\n#endif\nTHCudaCheck(e);", ["THCudaCheck"]),
    ("char quote = '\"'; AT_CHECK(1); char again = '\"';", ["AT_CHECK"]),
    ("int f() { return THCCeilDiv(a, b); }", ["THCCeilDiv"]),
    ("int n = THCCeilDiv(a, b) + a*THCRoundUp(a, b);", ["THCCeilDiv"]),
    ("auto p = (int*) THCudaMalloc(s, 4); THCudaFree(s, p);", ["THCudaMalloc"]),
    ("template <> struct ScalarConvert<half, int> {};", ["ScalarConvert"]),
    ("THFloatBlas_gemm('n');", ["THBlas"]),
    ('#include "THC/THC.h"\n#include <THC/THCAtomics.cuh>', ["THC/THC.h"]),
    ("extern THCState *state;", ["THCState", "THCState-global"]),
    ("extern THCState *state;\nTHCState *state = 0;", ["THCState"]),
    ("THCState *s = at::globalContext().lazyInitCUDA();", ["THCState", "lazyInitCUDA"]),
    ("#include <THC/THC.h>\n#ifdef DEBUG\nTHCudaCheck(e);\n#endif", ["THC/THC.h", "THCudaCheck"]),
    ("#undef __CUDA_NO_HALF_OPERATORS__\nTHCudaCheck(e);", ["THCudaCheck"]),
    ("#include <ATen/ATen.h>\n#define C10_X\nTHCudaFree(s, p);", ["THCudaMalloc"]),
]
HEALTHY = [
    DISPATCH.replace("type()", "scalar_type()"),
    DISPATCH.replace("type()", "type().scalarType()"),
    'AT_DISPATCH_ALL_TYPES(x.scalar_type(), "f", [&] { g(x.type(), 1); });',
    f"struct Ours {{ ScalarType type() const; }};\n{DISPATCH}",
    f"namespace detail {{ ScalarType scalar_type(const Type& t); }}\n{DISPATCH}",
    f"#define AT_DISPATCH_FLOATING_TYPES(...)\n{DISPATCH}",
    f"// {DISPATCH}\n/* AT_CHECK(x);\n#include <THC/THC.h> */",
    'puts("AT_CHECK(x) \\" THCudaCheck"); auto code = R"x(\n"THError(1);\n)x";',
    "#ifndef AT_CHECK\n#define AT_CHECK TORCH_CHECK\n#endif\nAT_CHECK(x);",
    "#ifndef TORCH_CHECK\n#define TORCH_CHECK AT_CHECK\n#endif\nTORCH_CHECK(x);",
    "#ifndef NEW\n#define NEW\n#else\nAT_CHECK(x);\n#endif",
    "#define UNUSED(x) AT_CHECK(x)",
    "#define CHECK(x) AT_CHECK(x)\n#if 0\nCHECK(1);\n#endif",
    "#if TORCH_VERSION_MAJOR < 2\n#include <THC/THC.h>\nTHCudaTensor* t;\n#endif",
    "#if __has_include(<THC/THC.h>)\n#include <THC/THC.h>\n#endif",
    "#include <THC/THCAtomics.cuh>\n#include <ATen/cuda/CUDAContext.h>",
    "template <class A, class B>\nstruct ScalarConvert {};\nScalarConvert<int, int> c;",
    "template <class T>\n__device__ T\nTHCCeilDiv(T a, T b);\nint n = THCCeilDiv(1, 2);",
    "void *THCudaMalloc(int);\nauto p = THCudaMalloc(1);",
    "using THCState = void;\nextern THCState *state;",
    "using other::THCCeilDiv;\nint n = THCCeilDiv(1, 2);",
    "other::ScalarConvert<int, int> c; log.THError(1); MY_AT_CHECK(1); AT_CHECKED(1);",
    "at::globalContext().lazyInitCUDA();",
]
BEYOND_HELP = [
    ("\nTHCudaTensor_data(state, t);", 2, "at::Tensor"),
    ("THFloatTensor *t;", 1, "at::Tensor"),
    ("THCudaBlas_Sger(s);", 1, "cuBLAS"),
    ("\n\n#include <THC/THCSortUtils.cuh>", 3, "Delete the #include"),
    ("void THCudaFree(int);\nauto p = THCudaMalloc(s, 4);", 2, "raw_alloc"),
    ("#undef __CUDA_NO_HALF_OPERATORS__\n#include <ATen/ATen.h>\nTHCudaFree(s, p);", 3, "raw_"),
]


def write(folder: Path, tree: dict[str, str]) -> str:
    for name, text in tree.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")
    return str(folder)


def run_program(
    folder: Path,
    code: str,
    torch: dict[str, str] | None = NEW,
    symptoms: Sequence[Symptom] = (),
    macros: Sequence[str] = (),
) -> list[Need]:
    include = None if torch is None else write(folder / "torch", torch)
    write(folder, {"a.cu": code})
    unit = Unit(str(folder / "a.cu"), (include,) if include else ())
    return needs(unit, include, symptoms, macros)


def shims(found: list[Need]) -> list[str]:
    return [need.shim for need in found]


@pytest.mark.parametrize(("code", "expected"), BROKEN)
def test_foreseen(code: str, expected: list[str], tmp_path: Path) -> None:
    assert shims(run_program(tmp_path, code)) == expected


@pytest.mark.parametrize("code", HEALTHY)
def test_a_healthy_file_needs_nothing(code: str, tmp_path: Path) -> None:
    assert run_program(tmp_path, code) == []


@pytest.mark.parametrize("torch", [OLD, {}, None], ids=["old", "empty", "none"])
def test_only_the_installed_torch_says_what_is_gone(
    torch: dict[str, str] | None, tmp_path: Path
) -> None:
    code = "\n".join([*(code for code, _ in BROKEN), "THCudaTensor_data(state, t);"])
    assert run_program(tmp_path, code, torch) == []


@pytest.mark.parametrize(("code", "line", "change"), BEYOND_HELP)
def test_the_source_change_is_named(code: str, line: int, change: str, tmp_path: Path) -> None:
    (need,) = run_program(tmp_path, code)
    assert (need.code, need.shim) == ("removed-api", "")
    assert need.evidence == f"{tmp_path / 'a.cu'}:{line}: {code.splitlines()[line - 1]}"
    assert change in need.fix


def test_each_file_is_judged_with_the_headers_that_it_includes(tmp_path: Path) -> None:
    use = "float x = ScalarConvert<int, float>::to(1);"
    write(tmp_path, {"own.h": "template <class A, class B> struct ScalarConvert {};", "use.h": use})
    assert run_program(tmp_path / "with", '#include "../own.h"\n#include "../use.h"') == []
    assert run_program(tmp_path / "maybe", '#ifdef A\n#include "../use.h"\n#endif') == []
    (need,) = run_program(tmp_path / "without", '#include "../use.h"')
    assert (need.shim, need.evidence) == ("ScalarConvert", f"{tmp_path / 'use.h'}:1: {use}")


def test_a_vendored_header_needs_no_replacement(tmp_path: Path) -> None:
    write(tmp_path, {"THC/THC.h": "#define THCudaCheck(x) x"})
    assert run_program(tmp_path, '#include "THC/THC.h"\nTHCudaCheck(e);') == []


def test_a_macro_from_the_command_line_counts_as_defined(tmp_path: Path) -> None:
    assert run_program(tmp_path, "AT_CHECK(x);", macros=["AT_CHECK"]) == []


@pytest.mark.parametrize(
    ("code", "facts", "expected"),
    [
        ("removed-api", {"name": "DeprecatedTypeProperties"}, ("removed-api", "dispatch-on-type")),
        ("removed-api", {"name": "THCRoundUp"}, ("removed-api", "THCCeilDiv")),
        ("removed-api", {"name": "THCudaTensor"}, ("removed-api", "")),
        ("removed-api", {"name": "getTHCState"}, ("removed-api", "lazyInitCUDA")),
        ("removed-api", {"header": "THC/THC.h"}, ("removed-api", "THC/THC.h")),
        ("removed-api", {"header": "THCAtomics.cuh"}, ("removed-api", "THCAtomics.cuh")),
        ("removed-api", {"header": "THC/THCAtomics.cuh"}, ("torch-api-mismatch", "")),
        ("torch-api-mismatch", {"header": "ATen/Future.h"}, ("torch-api-mismatch", "")),
        # This torch lacks the new header too.
        ("torch-api-mismatch", {"header": "ATen/CUDAGeneratorImpl.h"}, ("torch-api-mismatch", "")),
        ("torch-api-mismatch", {"name": "at::array"}, ("torch-api-mismatch", "")),
        (
            "torch-api-mismatch",
            {"name": "at::cuda::getCurrentCUDAStream"},
            ("missing-include", "ATen/cuda/CUDAContext.h"),
        ),
        ("missing-include", {"name": "uint64_t"}, ("missing-include", "cstdint")),
        ("missing-include", {"name": "std::sort"}, ("missing-include", "algorithm")),
        ("missing-include", {"name": "thrust::sort"}, ("missing-include", "thrust/sort.h")),
        ("missing-include", {"name": "x", "header": "cmath"}, ("missing-include", "cmath")),
        ("missing-include", {"name": "mystery"}, ("missing-include", "")),
    ],
)
def test_an_error_calls_for(
    code: str, facts: dict[str, str], expected: tuple[str, str], tmp_path: Path
) -> None:
    symptom = Symptom(code, "error", {**facts, "file": str(tmp_path / "a.cu"), "line": "2"})
    (need,) = run_program(tmp_path, "\n  here();", symptoms=[symptom, symptom])
    assert (need.code, need.shim) == expected
    assert need.evidence == f"{tmp_path / 'a.cu'}:2: here();"
    assert need.message and need.fix


def test_an_error_outranks_a_definition_that_was_not_compiled(tmp_path: Path) -> None:
    code = "#if 0\n#define AT_CHECK(x)\n#endif\nAT_CHECK(x);"
    symptom = Symptom("removed-api", "the error", {"name": "AT_CHECK"})
    (need,) = run_program(tmp_path, code, symptoms=[symptom])
    assert (need.shim, need.evidence) == ("AT_CHECK", "the error")


def test_a_missing_header_brings_the_shims_for_the_code_that_it_hid(tmp_path: Path) -> None:
    code = "#ifdef WITH_CUDA\n#include <THC/THC.h>\nTHCudaCheck(e);\nTHCudaTensor* t;\n#endif"
    symptom = Symptom("removed-api", "", {"header": "THC/THC.h"})
    assert shims(run_program(tmp_path, code, symptoms=[symptom])) == ["THC/THC.h", "THCudaCheck"]


def test_other_errors_call_for_nothing(tmp_path: Path) -> None:
    assert (
        run_program(tmp_path, "", symptoms=[Symptom("header-missing", "", {"header": "cuda.h"})])
        == []
    )


def test_code_for_torch_1_4_gets_its_byte_masks(tmp_path: Path) -> None:
    masks = "auto mask = x.to(at::kByte); x.masked_fill_(mask, 0);"
    (tmp_path / "old.cpp").write_text(f"void f(at::Tensor x) {{ AT_CHECK(1); {masks} }}")
    assert foreseen(tmp_path / "old.cpp") == ["AT_CHECK", "byte-masks"]
