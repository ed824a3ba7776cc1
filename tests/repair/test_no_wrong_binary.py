"""After any repair, the binary that loads is right, or something fails loudly."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests.support import fakes, tools
from tests.support.project import KERNEL, NEEDS_17, PLAIN, Project, library

pytestmark = pytest.mark.slow

GUARD = "ninjafix: a source changed since this build was repaired. Run: ninjafix rebuild"
SIZE_IN_BOTH = {
    "k.cu": "int device_size() { return sizeof(cudaDeviceProp); }\n",
    "h.cpp": "#include <cuda_runtime.h>\nint device_size();\n"
    'extern "C" int answer() { return device_size() == sizeof(cudaDeviceProp) ? 42 : 0; }\n',
}


def by_standard(year):
    """Two files that agree on a struct only if both or neither are compiled as C++`year`."""
    return {
        "s.h": f"struct S {{\n#if __cplusplus >= 20{year}00L\nlong pad = 0;\n#endif\nint n = 42; }};\nS* make();\n",
        "a.cpp": '#include "s.h"\nextern "C" int answer() { return make()->n; }\n',
        "b.cpp": '#include "s.h"\nS* make() { return new S; }\n',
    }


def standards(project):
    words = tools.ninja_commands(project.dir).decode().split()
    return [word[-2:] for word in words if word.startswith("-std=")]


def test_objects_of_two_toolkits_are_never_linked(ninjafix, cuda_project, cuda_home, tmp_path):
    owner = fakes.torch(tmp_path / "env", "2.4.0", "12.4")
    project = cuda_project(cuda_home, sources=SIZE_IN_BOTH, cflags=owner)
    env = {**os.environ, "CUDA_PATH": str(tools.tool("cuda-12.4"))}
    assert ninjafix("fix", "--json", project, env=env).build["sealed"]
    assert project.load() == 42
    project.edit("h.cpp")
    assert GUARD in project.ninja().stdout
    assert project.load() is None
    ninjafix("rebuild")
    assert project.load() == 42


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_every_linker_stops_and_explain_says_why(ninjafix, broken, linker):
    linkers = tools.tool("linkers") / "bin"
    broken.generate(ldflags=f"-B{linkers} -fuse-ld={linker}")
    ninjafix("fix", broken)
    broken.edit("b.cpp")
    assert broken.load() is None
    assert ninjafix("explain", input=broken.ninja().stdout, status=1).out.startswith(
        "repair-outdated"
    )


def test_added_targets_leave_the_real_objects(ninjafix, cuda_project, cuda_home):
    project = cuda_project(cuda_home, sources={"k.cu": KERNEL, "h.cpp": "int h;"})
    project.generate(ldflags=f"{project.variables['ldflags']} -Wl,-rpath,{cuda_home}/lib64")
    assert ninjafix("fix", "--gpu", "T4", "--json", project).build["sealed"]
    project.edit("h.cpp")
    assert project.load() == 42
    assert "sm_75" in tools.cuobjdump_targets(project.binary)


def test_a_lost_backup_folder_costs_only_a_compile(ninjafix, repaired):
    repaired.generate()
    subprocess.run(["rm", "-r", repaired.dir / ".ninjafix"], check=True)
    repaired.edit("a.cpp", NEEDS_17.replace("42", "43"))
    ninjafix("fix", repaired)
    assert repaired.load() == 43


def test_setuptools_links_sealed_objects_only_all_together(ninjafix, tmp_path):
    sources = by_standard(17)
    sources["b.cpp"] += "#include <optional>\nstd::optional<int> o;\n"
    project = Project(tmp_path, sources, cflags="-std=c++14", links=False)
    assert ninjafix("fix", "--json", project).build["sealed"]
    assert project.load() == 42
    project.edit("a.cpp")
    assert project.load() is None
    ninjafix("rebuild")
    assert project.load() == 42


def test_a_raised_standard_is_raised_for_all_files(ninjafix, tmp_path):
    sources = by_standard(17)
    sources["b.cpp"] += "#include <optional>\nstd::optional<int> o;\n"
    project = Project(tmp_path, sources, cflags="-std=c++14")
    ninjafix("fix", project)
    assert standards(project) == ["17", "17"]
    assert project.load() == 42


@pytest.fixture
def nvcc_without_20(cuda_project, tmp_path):
    def make(sources):
        owner = fakes.torch(tmp_path / "env", "2.1.0", "11.8")
        flags = f"-arch=sm_80 -ccbin {tools.gcc_11()}"
        return cuda_project(tools.tool("cuda-11.8"), flags, sources, f"-std=c++20 {owner}")

    return make


def test_a_standard_lowered_for_nvcc_is_lowered_for_all_files(ninjafix, nvcc_without_20):
    sources = by_standard(20)
    sources["b.cu"] = sources.pop("b.cpp")
    project = nvcc_without_20(sources)
    ninjafix("fix", project)
    assert standards(project) == ["17", "17"]
    assert project.load() == 42


@pytest.mark.parametrize("shared", [False, True])
def test_a_host_file_keeps_a_standard_that_nvcc_lacks_unless_it_matters(
    ninjafix, nvcc_without_20, shared
):
    sources = by_standard(20 if shared else 11)
    sources["s.h"] = sources["s.h"] if shared else "struct S { int n = 42; };\nS* make();\n"
    sources["b.cu"] = sources.pop("b.cpp")
    sources["a.cpp"] += "template <class T> concept Any = true;\n"
    project = nvcc_without_20(sources)
    said = ninjafix("fix", project, status=int(shared)).out
    assert ("s.h:2" in said) == shared
    assert project.load() == (None if shared else 42)


@pytest.mark.parametrize("shared", [False, True])
def test_a_file_that_a_raised_standard_breaks_keeps_its_own_unless_it_matters(
    ninjafix, tmp_path, shared
):
    sources = by_standard(17)
    sources["s.h"] = sources["s.h"] if shared else "struct S { int n = 42; };\nS* make();\n"
    sources["a.cpp"] += "void removed_in_17() throw(int);\n"
    sources["b.cpp"] += "#include <optional>\nstd::optional<int> o;\n"
    project = Project(tmp_path, sources, cflags="-std=c++14")
    said = ninjafix("fix", project, status=int(shared)).out
    assert ("s.h:2" in said) == shared
    assert project.load() == (None if shared else 42)


@pytest.mark.parametrize("original_builds", [True, False])
def test_a_chosen_standard_is_never_mixed(ninjafix, tmp_path, original_builds):
    sources = by_standard(20)
    sources["b.cpp"] += "" if original_builds else "template <class T> concept Any = true;\n"
    project = Project(tmp_path, sources, cflags="-std=c++17")
    report = ninjafix("fix", "--std", "20", "--json", project, status=int(original_builds)).build
    assert report["sealed"] != original_builds
    project.edit("a.cpp")
    assert project.load() == (42 if original_builds else None)


USES_PART = 'extern "C" int part(); extern "C" int answer() { return part(); }'


@pytest.mark.parametrize("how", ["-L", "--add-flag"])
def test_a_link_choice_that_can_be_lost_is_not_called_lasting(ninjafix, tmp_path, how):
    old, new = (library(tmp_path / f"v{n}", "part", n) for n in (1, 2))
    project = Project(tmp_path, {"a.cpp": USES_PART}, ldflags=f"-L{old} -lpart -Wl,-rpath,{old}")
    choice = {"-L": new, "--add-flag": "link:-Wl,--build-id=none"}[how]
    said = ninjafix("fix", how, choice, project, status=1).out
    assert project.answer() == (2 if how == "-L" else 1)
    assert f"ninjafix run {how}" in said
    assert "unchanged" not in said


def test_a_link_choice_is_sealed_where_the_original_does_not_load(ninjafix, tmp_path):
    folder = library(tmp_path / "lib", "part", 42)
    project = Project(tmp_path, {"a.cpp": USES_PART}, ldflags=f"-L{folder} -lpart")
    assert ninjafix("fix", "-L", folder, "--json", project).build["sealed"]
    assert project.load() == 42


def test_recovery_keeps_a_manifest_written_since_the_kill(ninjafix, tmp_path):
    body = f'[ "$1" = -MMD -a ! -e {tmp_path}/began ] && touch {tmp_path}/began && exec sleep 60\nexec c++ "$@"'
    project = Project(
        tmp_path,
        {"a.cpp": PLAIN.replace("42", "VALUE")},
        cflags="/O2 -DVALUE=1",
        cxx=fakes.script(tmp_path / "g++", body),
    )
    with subprocess.Popen([sys.executable, "-m", "ninjafix", "fix", project]) as process:
        while not (tmp_path / "began").exists():
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    project.generate(cflags="/O2 -DVALUE=2")
    ninjafix("fix", project)
    assert project.answer() == 2


@pytest.fixture
def upgradable(tmp_path):
    """Its answer comes from a header of torch's, which `-MMD` does not list."""

    def install(version, number):
        time.sleep(0.02)
        flag = fakes.torch(tmp_path / "env", version)
        (tmp_path / "env/lib/python3.8/site-packages/torch/include/n.h").write_text(
            f"#define N {number}"
        )
        return flag

    source = "#include <n.h>\n" + PLAIN.replace("42", "N")
    project = Project(tmp_path, {"a.cpp": source}, cflags=install("2.1.0", 1))
    project.install = install
    return project


@pytest.mark.parametrize("command", ["rebuild", "fix", "run"])
@pytest.mark.parametrize("flag", ["", "/O2"])
def test_a_new_torch_gets_new_objects(ninjafix, upgradable, command, flag):
    upgradable.generate(cflags=f"{upgradable.variables['cflags']} {flag}")
    again = ["run", "ninja", "-C"] if command == "run" else [command]
    ninjafix(*(again if command == "run" else ["fix"]), upgradable)
    assert upgradable.load() == 1
    upgradable.install("2.2.0", 2)
    ninjafix(*again, upgradable)
    assert upgradable.load() == 2


def test_a_new_torch_with_old_time_stamps_gets_new_objects(ninjafix, upgradable, tmp_path):
    upgradable.generate(cflags=f"{upgradable.variables['cflags']} /O2")
    ninjafix("fix", upgradable)
    upgradable.install("2.2.0", 2)
    for path in (tmp_path / "env").rglob("*"):
        os.utime(path, (1, 1))
    ninjafix("rebuild")
    assert upgradable.load() == 2


def test_the_generator_does_not_load_a_repair_made_for_another_torch(ninjafix, upgradable):
    upgradable.generate(cflags=f"{upgradable.variables['cflags']} /O2")
    ninjafix("fix", upgradable)
    upgradable.install("2.2.0", 2)
    assert upgradable.load() is None


@pytest.mark.parametrize("command", ["rebuild", "fix"])
@pytest.mark.parametrize("include", ['#include "h.h"', '#define H "h.h"\n#include H'])
@pytest.mark.parametrize("rule", ["", "  depfile = $out.d\n  deps = gcc\n"])
def test_a_header_edit_is_seen_without_a_depfile(ninjafix, tmp_path, command, include, rule):
    """torch 1.4's nvcc rule names no depfile. torch 1.13's names one that is never written."""
    (tmp_path / "h.h").write_text("#define N 1")
    (tmp_path / "a.cpp").write_text(f"{include}\n{PLAIN.replace('42', 'N')}")
    project = Project(tmp_path, {})
    project.manifest.write_text(
        f"rule cc\n  command = c++ /O2 -fPIC -c $in -o $out\n{rule}rule link\n"
        f"  command = c++ -shared $in -o $out\nbuild a.o: cc {tmp_path}/a.cpp\nbuild ext.so: link a.o\n"
    )
    ninjafix("fix", project)
    time.sleep(0.02)
    (tmp_path / "h.h").write_text("#define N 2")
    assert "h.h has changed" in ninjafix("check", project, status=1).out
    ninjafix(command, project)
    assert project.answer() == 2


HOPPER_ONLY = KERNEL.replace(
    "*x = 42;", "\n#if defined(__CUDA_ARCH_FEAT_SM90_ALL)\n*x = 42;\n#endif\n"
)
SM_90A = "-gencode=arch=compute_90a,code=sm_90a"


@pytest.mark.parametrize("command", [["fix"], ["run", "ninja", "-C"]])
def test_native_keeps_a_target_for_that_very_gpu(ninjafix, cuda_project, cuda_home, command):
    project = cuda_project(cuda_home, f"-arch=sm_80 {SM_90A}", {"k.cu": HOPPER_ONLY})
    ninjafix(command[0], "--arch", "native", "--gpu", "9.0", *command[1:], project)
    assert tools.cuobjdump_targets(project.binary) == {"sm_90a"}


@pytest.mark.parametrize("options", [[], ["--arch", "native"]])
def test_code_for_one_gpu_is_not_built_for_another(ninjafix, cuda_project, cuda_home, options):
    project = cuda_project(cuda_home, SM_90A, {"k.cu": HOPPER_ONLY})
    said = ninjafix("fix", "--gpu", "10.0", *options, project, status=1).out
    assert "k.cu:3" in said
    assert "sm_90a" in said
    assert not project.binary.exists()


def test_plain_code_that_was_built_for_90a_is_built_for_another_gpu(
    ninjafix, cuda_project, cuda_home
):
    project = cuda_project(cuda_home, SM_90A)
    ninjafix("fix", "--gpu", "10.0", project)
    assert tools.cuobjdump_targets(project.binary) == {"sm_90a", "sm_100"}


def test_a_file_for_one_gpu_gets_no_empty_kernel_for_another(ninjafix, cuda_project, cuda_home):
    hopper = HOPPER_ONLY.replace("kernel", "k2").replace("launch", "l2").replace("answer", "a2")
    project = cuda_project(
        cuda_home, "-gencode=arch=compute_80,code=sm_80", {"k.cu": KERNEL, "hopper.cu": hopper}
    )
    text = project.manifest.read_text()
    project.manifest.write_text(
        text.replace("hopper.cu\n", f"hopper.cu\n  cuda_cflags = {SM_90A}\n")
    )
    ninjafix("fix", "--gpu", "10.0", project)
    commands = tools.ninja_commands(project.dir).decode().splitlines()
    assert ["sm_100" in command for command in commands] == [True, False, False]


def test_a_test_for_a_dropped_target_is_pointed_out_until_nvcc_is_asked(
    ninjafix, cuda_project, cuda_home
):
    source = f"#if __CUDA_ARCH__ == 800\n#endif\n#if __CUDA_ARCH__ == 700\n#endif\n{KERNEL}"
    flags = "-gencode=arch=compute_70,code=sm_70 -gencode=arch=compute_80,code=sm_80"
    project = cuda_project(cuda_home, flags, {"k.cu": source})
    said = ninjafix("rewrite", "--arch", "8.0", project).out
    assert "k.cu:3" in said
    assert "k.cu:1" not in said
    assert "arch-dropped" not in ninjafix("rebuild", project).out


@pytest.mark.parametrize("found_by", ["-L", "LIBRARY_PATH", "$ORIGIN"])
def test_a_folder_added_for_cuda_shadows_no_other_library(
    ninjafix, cuda_project, tmp_path, monkeypatch, found_by
):
    real, conda = tools.tool("cuda-12.4"), library(tmp_path / "conda/lib", "part", 1).parent
    for name in ("bin", "nvvm", "lib/libcudart.so", "lib/libcudart.so.12"):
        (conda / name).symlink_to(real / name)
    (conda / "include").symlink_to(real / "targets/x86_64-linux/include")
    own = library(tmp_path / "own", "part", 42)
    flags = {
        "-L": f"-L{own} -Wl,-rpath,{own}",
        "$ORIGIN": f"-L{own} '-Wl,-rpath,$$ORIGIN/../own'",
        "LIBRARY_PATH": f"-Wl,-rpath,{own}",
    }[found_by]
    monkeypatch.setenv("LIBRARY_PATH", str(own) if found_by == "LIBRARY_PATH" else "")
    (conda / "lib/libpart.so").write_bytes(
        (library(tmp_path / "v", "other", 1) / "libother.so").read_bytes()
    )
    ldflags = f"{flags} -lpart -L{conda}/lib64 -lcudart"
    source = f"{USES_PART}\n__global__ void kernel() {{}}"
    project = cuda_project(conda, sources={"k.cu": source}, ldflags=ldflags)
    assert f"{conda}/lib" in ninjafix("fix", project).out
    assert project.load() == 42


SETTINGS = {
    "NDEBUG": ("#define NDEBUG\n", "assert(false); return 42;"),
    "_GLIBCXX_DEBUG": (
        "#define _GLIBCXX_DEBUG\n",
        "return sizeof(std::vector<int>) > 3 * sizeof(int*) ? 42 : 0;",
    ),
    "in a header": ('#include "config.h"\n', "assert(false); return 42;"),
    "under a condition": (
        "#define size 0\n#if !size\n#define NDEBUG\n#endif\n#undef size\n",
        "assert(false); return std::vector<int>(42).size();",
    ),
    "not taken": (
        "#ifdef FAST\n#define NDEBUG\n#endif\n",
        "int n = 0; assert((n = 42)); return n;",
    ),
}


@pytest.mark.parametrize("kind", SETTINGS)
def test_a_forced_include_comes_after_the_files_own_settings(ninjafix, tmp_path, kind):
    settings, body = SETTINGS[kind]
    sources = {
        "a.cpp": f'{settings}extern "C" int answer() {{ {body} }}\n',
        "config.h": "#ifndef CONFIG_H\n#define CONFIG_H\n#define NDEBUG\ntypedef int T;\n#endif\n",
    }
    project = Project(tmp_path, sources, cflags="-Werror")
    assert "missing-include" in ninjafix("fix", project).out
    assert project.load() == 42


def test_an_edited_setting_reaches_the_forced_include(ninjafix, tmp_path):
    body = 'extern "C" int answer() { int n = 1; assert((n = 2)); return n; }'
    project = Project(tmp_path, {"a.cpp": f"#define NDEBUG\n{body}"})
    ninjafix("fix", project)
    assert project.load() == 1
    project.edit("a.cpp", body)
    ninjafix("rebuild")
    assert project.load() == 2
