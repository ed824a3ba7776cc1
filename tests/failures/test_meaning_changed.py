import pytest

from ninjafix.failures.meaning_changed import in_build
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, cxx, edits, says, table
from tests.sources.compat.tools import (
    PROGRAMS,
    TORCH_INCLUDE,
    compiler,
    link_flags,
    succeed,
    supply,
)
from tests.support import extensions, tools
from tests.support.project import Project

NO_RETURN = """
__attribute__((noinline)) int fill(int* out, int count) {
  for (int i = 0; i < count; ++i) out[i] = 14 * i;
}
extern "C" int answer() { int out[4]; volatile int count = 4; fill(out, count); return out[3]; }
"""
DEBUG_RETURNS = "int f(int* p) { *p = 1;\n#ifdef DEBUG\nreturn 1;\n#endif\n}"
RETURNS = (("a.cpp", "-fsanitize=unreachable"), ("a.cpp", "-fsanitize-undefined-trap-on-error"))
FOR_1_4 = 'AT_CHECK(x.dim(), "");'
FILLED = "auto out = at::zeros_like(x); fill(out.data_ptr<float>());"
HALVED = "auto index = x.to(at::kLong); return index / 2;"
CONTIGUOUS = edits(shims=(("a.cpp", "contiguous-results"),))
CONTIGUOUS_1_4 = edits(shims=(("a.cpp", "contiguous-results-1.4"),))


def function(body, top="", **more):
    files = {"a.cpp": f"{top}\nvoid f(at::Tensor x, at::Tensor y) {{ {body} }}"}
    return Case(cxx("-isystem $torch/include"), files=files, torch="$torch", **more)


REPORTS = {
    "no return": (Case(cxx("-O2"), files={"a.cpp": NO_RETURN}), edits(source_flags=RETURNS)),
    "no return in this configuration": (
        Case(cxx("-O2 -DDEBUG -UDEBUG"), files={"a.cpp": DEBUG_RETURNS}),
        edits(source_flags=RETURNS),
    ),
    "the input is made contiguous too late": (
        function(f"{FILLED} x = x.contiguous(); read(x.data_ptr());"),
        CONTIGUOUS,
    ),
    "torch 1.4, too late": (
        function(f"{FOR_1_4} x = y.t(); {FILLED} x = x.contiguous(); read(x.data_ptr());"),
        CONTIGUOUS_1_4,
    ),
    "torch 1.4 transposes by hand": (
        function(f"{FOR_1_4} x = y.t(); {FILLED} read(x.data_ptr());"),
        CONTIGUOUS_1_4,
    ),
    "or through two names": (
        function(f"{FOR_1_4} auto t = y.t(); x = t.detach(); {FILLED} read(x.data_ptr());"),
        CONTIGUOUS_1_4,
    ),
    "a transposed tensor's like is filled": (function(f"x = x.t(); {FILLED}"), CONTIGUOUS),
    "or viewed": (
        function("x.transpose_(1, 2); auto out = at::zeros_like(x); out.view({-1});"),
        CONTIGUOUS,
    ),
    "the input may have any strides": (
        function(f"{FILLED} read(x.contiguous().data_ptr());"),
        CONTIGUOUS,
    ),
    "old spelling": (function("auto out = x.clone(); fill(out.data<float>());"), CONTIGUOUS),
    "torch 1.4, through a launcher": (
        function(f"{FOR_1_4} auto out = torch::ones_like(x); launch(x, out);"),
        CONTIGUOUS_1_4,
    ),
    "no headers allowed": (
        function(f"x = x.t(); {FILLED}", options=Policy(no_compat=True)),
        says(Manual, ".contiguous()"),
    ),
    "torch 1.4 divides": (
        function(f"{FOR_1_4} return x / y;"),
        edits(shims=(("a.cpp", "integer-division"),)),
    ),
    "integers are divided in code that may be for torch 1.4": (
        function(HALVED, "#include <THC/THC.h>"),
        says(Manual, '"trunc"'),
    ),
}
SILENT = {
    "no return, with a compiler that lets it": Case(cxx("-O0"), files={"a.cpp": NO_RETURN}),
    "no return, repaired": Case(
        cxx("-O2"), files={"a.cpp": NO_RETURN}, applied=Policy(source_flags=RETURNS)
    ),
    "a return in this configuration": Case(cxx("-O2 -DDEBUG"), files={"a.cpp": DEBUG_RETURNS}),
    "torch 1.4, one index into both": function(f"{FOR_1_4} {FILLED} read(x.data_ptr());"),
    "the user looks for it": Case(cxx("-O2 -fsanitize=undefined"), files={"a.cpp": NO_RETURN}),
    "nothing shows that strides could differ": function(FILLED),
    "a checked input": function(f"{FOR_1_4} CHECK_INPUT(x); {FILLED}"),
    "a contiguous input": function(f"x = x.t().contiguous(); {FILLED}"),
    "one index into both": function(f"x = x.t(); {FILLED} read(x.data_ptr());"),
    "the input's strides are used": function(f"x = x.t(); {FILLED} use(x.stride(0));"),
    "a launcher gets both": function("x = x.t(); auto out = at::empty_like(x); launch(x, out);"),
    "a layout is named": function(f"x = x.t().to(at::MemoryFormat::ChannelsLast); {FILLED}"),
    "only torch touches it": function(f"{FOR_1_4} auto out = x.t().clone(); y.add_(out);"),
    "ported": function("x = x.t(); auto o = at::zeros_like(x); o.view(s); o.contiguous();"),
    "another class's clone": function(f"{FOR_1_4} cv::Mat m; auto c = m.clone(); show(c);"),
    "modern code divides integers": function(HALVED),
    "AT_CHECK for an older torch only": function(f"\n#if OLD\n{FOR_1_4}\n#endif\nreturn x / y;"),
    "its own AT_CHECK": function(f"{FOR_1_4} return x / y;", "#define AT_CHECK TORCH_CHECK"),
    "numbers are divided": function(
        f"{FOR_1_4} auto n = x.nonzero().size(0); use(n / 2, count(x.to(at::kLong)) / 2);"
    ),
    "integers are made floats first": function(
        "auto index = x.to(at::kLong); index.to(at::kFloat) / 2; index / 2.0;",
        "#include <THC/THC.h>",
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


@pytest.mark.parametrize(
    ("program", "level"),
    [(tools.gcc_11, "-O2"), (lambda: "g++", "-O3"), (tools.gcc_15, "-O2"), (tools.gcc_15, "")],
)
@pytest.mark.slow
def test_a_function_without_its_return_comes_back(ninjafix, tmp_path, program, level):
    project = Project(tmp_path, {"a.cpp": NO_RETURN}, cxx=program(), cflags=level)
    assert project.load() != 42
    assert ninjafix("fix", "--json", project).codes == ["meaning-changed"]
    assert project.load() == 42
    assert ninjafix("check", "--json", project).codes == []


@pytest.mark.slow
def test_so_does_host_code_in_a_cu_file(fixed, cuda_project, cuda_home):
    project = cuda_project(cuda_home, "-arch=sm_80 -O2", {"k.cu": NO_RETURN})
    assert fixed(project) == ["meaning-changed"]


@pytest.mark.slow
def test_so_does_one_that_is_compiled_without_ninja(ninjafix, tmp_path):
    folder = extensions.package(
        tmp_path / "demo", ["-O2"], "BuildExtension.with_options(use_ninja=False)", NO_RETURN
    )
    ninjafix("run", "--gpu", "A100", "--", "python", "setup.py", "build_ext", "-i", cwd=folder)
    code = "import ctypes, sys, torch; print(ctypes.CDLL(sys.argv[1]).answer())"
    assert extensions.python("-c", code, next(folder.glob("demo*.so"))).stdout == "42\n"


@pytest.mark.slow
def test_code_for_torch_1_4_computes_what_it_did(ninjafix, tmp_path):
    names = ("torch_1_4.cpp", "torch_1_4.h", "expect.h")
    project = Project(
        tmp_path,
        {name: (PROGRAMS / name).read_text() for name in names},
        cflags=f"-std=c++20 -isystem {TORCH_INCLUDE}",
        ldflags=" ".join(link_flags("torch_cpu", "c10")),
    )
    ninjafix("fix", project)
    assert project.load() == 42


@pytest.mark.slow
def test_nvcc_takes_the_header_for_division(tmp_path):
    (tmp_path / "k.cu").write_text("#include <ATen/core/Tensor.h>")
    flags = supply(["integer-division"], tmp_path)
    succeed(*compiler(tmp_path / "k.cu"), *flags, "-ptx", "-o", tmp_path / "k.ptx")


@pytest.mark.parametrize("command", ["fix", "run"])
def test_a_division_of_unknown_meaning_is_refused(ninjafix, tmp_path, command):
    source = f"""#include <THC/THC.h>
    namespace at {{ enum {{ kLong }}; struct Tensor {{ int to(int) {{ return 7; }} }}; }}
    int half(at::Tensor x) {{ {HALVED} }}"""
    project = Project(tmp_path, {"a.cpp": source}, cflags=f"-Ilocal -isystem {TORCH_INCLUDE}")
    (project.dir / "local/THC").mkdir(parents=True)
    (project.dir / "local/THC/THC.h").touch()
    arguments = [project] if command == "fix" else ["--", "ninja", "-C", project]
    assert f"{project.src}/a.cpp:3" in ninjafix(command, *arguments, status=1).text
