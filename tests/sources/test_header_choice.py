"""The light headers give the same program as torch's own."""

import re
import subprocess
import sysconfig

import pytest

from ninjafix.sources.declarations import read_header, words_for_torch
from ninjafix.sources.includes import Unit
from ninjafix.sources.light_headers import light_headers
from tests.support import tools

# Each line leans on something that it does not include.
LEANS = """
float own_abs(float x) { return abs(x) + sqrt(x) + std::pow(x, 2); }
size_t own_text(int n) { std::stringstream s; s << std::setw(4) << n; return s.str().size(); }
int own_macro() { return TORCH_VERSION_MINOR + M_PI; }
torch::Tensor own_factory(torch::Tensor x) { return torch::zeros_like(x) * 2 + torch::ones({1}); }
torch::Tensor own_by_argument(torch::Tensor x) { return softmax(x, 0) / max(x, x); }
torch::Tensor own_slice(torch::Tensor x) { return x.index({torch::indexing::Slice(1)}); }
size_t own_namespace() { return torch::cuda::device_count(); }
void own_print(torch::Tensor x) { std::cout << x << x.sizes() << x.options(); }
"""

DECLARED = {
    "namespace a::b { int f(X x = {}); }": ("f", "a b"),
    "namespace a { struct API_MACRO S final : B { void member(); }; }": ("S", "a"),
    "template <class T = std::vector<int>> T g(T);": ("g", ""),
    "constexpr int MAX_SIZE = 1;": ("MAX_SIZE", ""),
    "namespace a { using Alias = b::Other; }": ("Alias", "a"),
    "namespace std { template <> struct hash<a::S> {}; }": ("hash", "std"),
    "namespace a { inline namespace v1 { int h(); } }": ("h", "a"),
    "enum struct Kind { input, output };": ("Kind", ""),
    "X operator+(X, X);": ("operator", ""),
    'extern "C" { int c(); }': ("c", ""),
    "class Forward; void S::member() { int local; } namespace torch { using at::Tensor; }": None,
}


@pytest.mark.parametrize(("code", "expected"), DECLARED.items())
def test_declarations(tmp_path, code, expected):
    (tmp_path / "a.h").write_text(code)
    found = [each[:2] for each in read_header(str(tmp_path / "a.h")).declarations]
    assert found == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("code", "is_torchs"),
    [
        ("torch::Tensor x = at::zeros({1}); int y = x.zeros(), zeros;", False),
        ("#include <torch/types.h>\nusing namespace torch::indexing; auto f = at::zeros;", False),
        ("auto x = torch :: zeros({1});", True),
        ("auto x = zeros(found_by_its_argument);", True),
        ("using namespace torch; auto f = &zeros;", True),
        ("namespace t = torch; auto x = t::zeros({1});", True),
        ("namespace torch::mine { auto f = &zeros; }", True),
        ("#define MAKE(f) \\\n torch::f({1})\nauto x = MAKE(zeros);", True),
        ("#define FILL zeros\nauto x = torch::FILL({1});", True),
    ],
)
def test_which_names_may_be_in_torchs_namespace(code, is_torchs):
    assert ("zeros" in words_for_torch(code)) == is_torchs


@pytest.mark.parametrize(
    ("line", "is_known"),
    [('#include "math.h"', True), ("#include GENERIC", False), ('#include "generated.h"', False)],
)
def test_a_file_with_code_that_cannot_be_read_keeps_the_full_header(tmp_path, line, is_known):
    (tmp_path / "a.cpp").write_text(line)
    assert Unit(str(tmp_path / "a.cpp"), ("/usr/include",)).is_all_known() == is_known


def compile_both(tmp_path, text, folders, *flags):
    """Return g++'s output with torch's own headers, and with the light ones."""
    (tmp_path / "a.cpp").write_text(text)
    light, files = light_headers(Unit(str(tmp_path / "a.cpp"), tuple(map(str, folders))), "")
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    commands = (
        ["g++", "-w", *(f"-I{d}" for d in (*first, *folders)), *flags, "a.cpp", "-o", "-"]
        for first in ([], [light])
    )
    return [subprocess.check_output(command, cwd=tmp_path, text=True) for command in commands]


def test_a_header_that_is_left_out_keeps_its_directives(tmp_path):
    headers = {
        "ATen/ATen.h": "#include <unused.h>\n#include <used.h>\n#include <by_macro.h>",
        "unused.h": "#ifdef WANTED\n#include <math.h>\n#define A 1\n#endif\nint unused();",
        "used.h": "int used(float);",
        "by_macro.h": "#define CALL hidden()\nint hidden();",
    }
    (tmp_path / "torch/ATen").mkdir(parents=True)
    for name, text in headers.items():
        (tmp_path / "torch" / name).write_text(text)
    source = "#include <ATen/ATen.h>\nint f() { return used(A) + CALL; }"
    full, light = compile_both(tmp_path, source, [tmp_path / "torch"], "-E", "-P", "-DWANTED")
    assert light == full.replace("int unused();\n", "") != full


def include_dirs(version):
    if version == "1.13":
        (torch,) = tools.tool("torch-1.13").glob("lib/*/site-packages/torch/include")
    else:
        torch = tools.torch_dir() / "include"
    return [torch, torch / "torch/csrc/api/include", sysconfig.get_path("include")]


def standard(version):
    return "-std=c++17" if version == "1.13" else "-std=c++20"


@pytest.mark.slow
@pytest.mark.parametrize("version", ["1.13", "newest"])
@pytest.mark.parametrize("header", ["torch/extension.h", "torch/script.h", "ATen/ATen.h"])
def test_every_macro_stays(tmp_path, version, header):
    """Each standard header has a macro that guards it, so these stay too."""
    folders = include_dirs(version)
    outputs = compile_both(
        tmp_path, f"#include <{header}>", folders, standard(version), "-E", "-dM"
    )
    full, light = ({m for m in text.splitlines() if "NINJAFIX_" not in m} for text in outputs)
    assert full == light


@pytest.mark.slow
@pytest.mark.parametrize("version", ["1.13", "newest"])
def test_the_same_functions_are_called(tmp_path, version):
    """With no optimisation, each overload that was chosen shows as a call."""
    source = f"#include <torch/torch.h>\n{LEANS}"
    outputs = compile_both(tmp_path, source, include_dirs(version), standard(version), "-S")
    unnumbered = (re.sub(r"\.L[A-Z]*\d+(-\d+)?", ".L", text) for text in outputs)
    own = r"(?ms)^(_Z\d+own_\w+):$(.*?)\.cfi_endproc"
    full, light = (dict(re.findall(own, text)) for text in unnumbered)
    assert len(full) == LEANS.count("own_")
    assert full == light
