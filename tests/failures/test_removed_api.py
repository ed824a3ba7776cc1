import pytest

from ninjafix.failures.removed_api import in_build
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, cxx, edits, link, says, table
from tests.support import fakes, tools
from tests.support.project import PLAIN, Project, snapshot

CHECKS = 'void f() { AT_CHECK(1, "x"); }'


def compiling(source, torch="$torch", flags="", **more):
    return Case(cxx(f"-I{torch}/include {flags}"), files={"a.cpp": source}, torch=torch, **more)


def loading(python, torch="$torch", **more):
    files = {
        "ops/a.cpp": "PYBIND11_MODULE(ext, m) {}",
        "loader.py": f"import cpp_extension\n{python}",
    }
    flags = f"-I{torch}/include -DTORCH_EXTENSION_NAME=ext"
    # The build is in $tmp, so this source counts as a copy of itself.
    env = {"PYTHONPATH": "$tmp"}
    return Case(cxx(flags, "ops/a.cpp"), link(), files=files, torch=torch, env=env, **more)


IMPORTS = "cpp_extension.load(name)\nimportlib.import_module(name)"
REGISTERS = edits(shims=(("ops/a.cpp", "sys-modules"),))

REPORTS = {
    "import_module after load": (loading(IMPORTS), REGISTERS),
    "an import by name of a module that load has returned": (
        loading("ext = load('ext')\nfrom ext import f"),
        REGISTERS,
    ),
    "an import after load, already built": (
        loading("load('ext')\nimport ext", is_built=True),
        REGISTERS,
    ),
    "a removed macro": (compiling(CHECKS), edits(shims=(("a.cpp", "AT_CHECK"),))),
    "a removed header": (compiling("#include <THC/THC.h>"), edits(shims=(("a.cpp", "THC/THC.h"),))),
    "a missing standard header": (
        compiling("uint32_t n;", errors="a.cpp:1:1: error: 'uint32_t' does not name a type"),
        edits("missing-include", shims=(("a.cpp", "cstdint"),)),
    ),
    "a type that no header can restore": (
        compiling("THCudaTensor* x;"),
        says(Manual, "Port this code to at::Tensor"),
    ),
    "compatibility headers are turned off": (
        compiling(CHECKS, options=Policy(no_compat=True)),
        says(Manual, "Leave out --no-compat"),
    ),
}
SILENT = {
    "the result of load is used": loading("ext = load(name)\nimportlib.import_module(other)"),
    "another module is imported": loading("load('ext')\nimport os"),
    "pybind11 2 registers the module": loading(IMPORTS, "$torch_1_13"),
    "a torch that still has the idiom": compiling(
        'void f() { AT_DISPATCH_ALL_TYPES(x.type(), "f", [] {}); }', "$torch_1_13"
    ),
    "the source defines the macro": compiling(f"#define AT_CHECK TORCH_CHECK\n{CHECKS}"),
    "the command defines the macro": compiling(CHECKS, flags="-DAT_CHECK=TORCH_CHECK"),
    "a guarded use": compiling(f"#ifdef OLD_TORCH\n{CHECKS}\n#endif"),
    "the header is already added": compiling(
        CHECKS, applied=Policy(shims=(("a.cpp", "AT_CHECK"),))
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_a_missing_include_goes_to_its_file_only_and_good_objects_are_kept(ninjafix, tmp_path):
    counting = fakes.script(tmp_path / "g++", f'echo "$@" >> {tmp_path}/calls; exec g++ "$@"')
    project = Project(tmp_path, {"a.cpp": PLAIN, "b.cpp": "uint32_t n;"}, cxx=counting)
    assert "--no-compat" in ninjafix("fix", "--no-compat", project, status=1).out
    (finding,) = ninjafix("fix", "--json", project).build["findings"]
    assert finding["fix"] == "Add the compatibility header 'cstdint' to b.cpp."
    assert (tmp_path / "calls").read_text().count("/a.cpp") == 1
    assert project.load() == 42


@pytest.mark.slow
def test_a_removed_api_gets_a_header_beside_the_build(ninjafix, tmp_path):
    source = (
        '#include <c10/util/Exception.h>\nextern "C" int answer() { AT_CHECK(1, "x"); return 42; }'
    )
    lib = tools.torch_dir() / "lib"
    variables = {
        "cflags": f"-std=c++20 -I{lib.parent}/include",
        "ldflags": f"-L{lib} -lc10 -Wl,-rpath,{lib}",
    }
    project = Project(tmp_path, {"a.cpp": source}, **variables)
    sources = snapshot(project.src)
    assert project.load() is None
    assert ninjafix("fix", "--json", project).codes == ["removed-api"]
    assert list((project.dir / ".ninjafix/compat").glob("*.h"))
    assert project.load() == 42
    assert snapshot(project.src) == sources


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.cpp", "a.cu"])
def test_a_files_own_lerp_is_the_one_called_in_cxx20(fixed, cuda_project, cuda_home, name):
    own = "inline float lerp(float a, float b, const float t) { return a + b + t; }"
    source = f'#include <math.h>\n{own}\nextern "C" int answer() {{ return lerp(40.f, 1.f, 1.f); }}'
    project = cuda_project(cuda_home, sources={name: source}, cflags="-std=c++20")
    assert fixed(project) == ["removed-api"]


LERP = "T lerp(T a, T b, T t) { return a + b + t; }"
RIVALS = {
    "a template": f"#include <math.h>\ntemplate <class T> {LERP}",
    "a double": "#include <math.h>\nint lerp(float a, float b, double t) { return a + b + t; }",
    "std is open": f"#include <cmath>\nusing namespace std;\ntemplate <typename T>\n{LERP}",
    "its namespace is open": (
        f"#include <math.h>\nnamespace own {{ template <class T> {LERP} }}\nusing namespace own;"
    ),
    "under #if": f"#include <math.h>\n#ifndef OTHER\ntemplate <class T> {LERP}\n#endif",
}


@pytest.mark.parametrize("own", RIVALS.values(), ids=list(RIVALS))
@pytest.mark.slow
def test_a_lerp_that_the_standards_would_silently_replace(ninjafix, tmp_path, own):
    source = f'{own}\nextern "C" int answer() {{ return lerp(40.f, 1.f, 1.f); }}'
    needs_20 = "#error C++20 or later compatible compiler is required to use PyTorch."
    guard = f"#if __cplusplus < 202002L\n{needs_20}\n#endif"
    project = Project(tmp_path, {"a.cpp": source, "b.cpp": guard}, cflags="-std=c++17")
    assert "std-too-low" in ninjafix("fix", "--json", project).codes
    assert project.load() == 42


@pytest.mark.slow
def test_thrusts_limits_know_a_type_that_only_the_standards_do(fixed, cuda_project, cuda_home):
    source = """#include <thrust/limits.h>
    #include <c10/util/Half.h>
    extern "C" int answer() { return thrust::numeric_limits<c10::Half>::lowest() + 65546.f; }"""
    flags = f"-std=c++20 -isystem {tools.torch_dir()}/include"
    project = cuda_project(cuda_home, sources={"k.cu": source}, cflags=flags)
    assert set(fixed(project)) == {"removed-api"}


def test_a_forced_header_brings_the_overloads_for_float(fixed, tmp_path):
    project = Project(tmp_path, {"a.cpp": PLAIN.replace("42", "floor(abs(-0.5f) * 84)")})
    assert fixed(project) == ["missing-include"]


@pytest.mark.parametrize(
    "text",
    [
        "namespace own {\nfloat lerp(float a, float b, float t);\n}",
        "#if __cplusplus < 202002L\nfloat lerp(float a, float b, float t);\n#endif",
        "float3 lerp(float3 a, float3 b, float t);",
        "template <class T> Vec<T> lerp(Vec<T> a, Vec<T> b, T t);",
        "float f(float a, float b, float t) { return lerp(a, b, t); }",
    ],
)
def test_a_lerp_that_does_not_conflict(expect, text):
    expect(in_build, Case(cxx("-std=c++20"), files={"a.cpp": text}), [])
