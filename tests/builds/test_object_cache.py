"""An object is compiled once, and again only if its compiler, flags or inputs differ."""

import os
import shutil
import signal
import subprocess
import sys
import time

import pytest

from ninjafix.builds.object_cache import Compile
from ninjafix.system import result_cache
from ninjafix.system.cache import clear_caches
from tests.support import environments, fakes, tools
from tests.support.project import KERNEL, NEEDS_17, Project

# It takes long enough for its objects to be kept, and notes each compile.
SLOW = """
case "$*" in *" -c "*) echo "$*" >> {calls}; sleep 1;; esac
case "$*" in *" -c "*last.cpp*) [ -e {calls}.hang ] && sleep 100;; esac
exec /usr/bin/g++ "$@"
"""
COMMAND = "g++ -MMD -MF a.d -Ifirst -isystem second -c a.cpp -o a.o"


@pytest.fixture
def kept(tmp_path):
    """Makes a folder whose object is in the cache. Returns whether a command finds it there."""
    for folder in ("first", "second"):
        (tmp_path / folder).mkdir()
    (tmp_path / "second/a b.h").write_text("#define ANSWER 42\n")
    (tmp_path / "a.cpp").write_text("#include <a b.h>\nint answer = ANSWER;\n")
    subprocess.run(COMMAND, shell=True, cwd=tmp_path, check=True)
    Compile(COMMAND, tmp_path, []).keep(time.time_ns())
    return lambda command=COMMAND: Compile(command, tmp_path, []).restore()


def test_it_comes_back_with_its_depfile(kept, tmp_path):
    assert kept("g++ -MD -MF out/b.d -Ifirst -isystem second -c a.cpp -o out/b.o")
    assert (tmp_path / "out/b.o").read_bytes() == (tmp_path / "a.o").read_bytes()
    rules = (tmp_path / "out/b.d").read_text()
    assert rules.startswith("out/b.o: a.cpp") and r"second/a\ b.h" in rules


@pytest.mark.parametrize("file", ["a.cpp", "second/a b.h", "first/a b.h"])
def test_a_changed_or_hiding_file_is_a_miss(kept, tmp_path, file):
    (tmp_path / file).write_text("#define ANSWER 43\n")
    assert not kept()


def test_a_header_that_is_only_asked_for_counts(kept, tmp_path):
    (tmp_path / "a.cpp").write_text('#if __has_include("feature.h")\nint feature;\n#endif\n')
    Compile(COMMAND, tmp_path, []).keep(time.time_ns())
    assert kept()
    (tmp_path / "first/feature.h").touch()
    clear_caches()
    assert not kept()


def test_another_flag_variable_or_compiler_is_a_miss(kept, tmp_path, monkeypatch):
    assert not kept(f"{COMMAND} -O2")
    with monkeypatch.context() as patch:
        patch.setenv("NVCC_APPEND_FLAGS", "-G")
        assert not kept()
    assert kept()
    fakes.put_on_path(monkeypatch, fakes.script(tmp_path / "bin/g++", 'exec c++ "$@"').parent)
    assert not kept()


def test_a_damaged_object_is_a_miss(kept):
    (path,) = result_cache.folder().glob("*/*")
    path.write_bytes(path.read_bytes()[:-1])
    assert not kept()


def test_a_file_that_was_edited_during_the_compile_is_not_kept(kept, tmp_path):
    started = time.time_ns()
    time.sleep(0.02)
    (tmp_path / "a.cpp").write_text("int answer = 43;\n")
    Compile(COMMAND, tmp_path, []).keep(started)
    assert not kept()


def test_a_file_that_the_assembler_includes_is_not_kept(kept, tmp_path):
    (tmp_path / "a.cpp").write_text('asm(".incbin \\"a.d\\"");\n')
    Compile(COMMAND, tmp_path, []).keep(time.time_ns())
    assert not kept()


@pytest.mark.parametrize(
    "more", ["-march=native", "@flags", "--coverage", "b.cpp", "&& strip a.o", "-B/opt/bin"]
)
def test_commands_that_are_never_cached(tmp_path, more):
    assert Compile(f"{COMMAND} -B /conda/compiler_compat -O2", tmp_path, []).is_cacheable
    assert not Compile(f"{COMMAND} {more}", tmp_path, []).is_cacheable


@pytest.mark.parametrize(
    ("first", "second", "is_hit"),
    [
        (f"pip-install-abcdefg1/ops_{'0' * 32}", f"pip-install-abcdefg2/ops_{'1' * 32}", True),
        ("one-checkout", "another-checkout", False),
    ],
)
def test_only_a_temporary_folder_may_differ(tmp_path, first, second, is_hit):
    def compile_in(folder):
        source = tmp_path / folder / "a.cpp"
        source.parent.mkdir(parents=True)
        source.write_text("auto data = __FILE__;\n")
        return Compile(f"g++ -c {source} -o a.o", source.parent, [])

    earlier = compile_in(first)
    subprocess.run(earlier.text, shell=True, cwd=earlier.directory, check=True)
    earlier.keep(time.time_ns())
    assert compile_in(second).restore() == is_hit


@pytest.mark.slow
@pytest.mark.parametrize("test", ["#ifdef", "#ifndef"])
def test_nvcc_lists_the_headers_of_both_of_its_passes(tmp_path, cuda_home, test):
    (tmp_path / "k.cu").write_text(f'{test} __CUDA_ARCH__\n#include "k.h"\n#endif\n{KERNEL}')
    (tmp_path / "k.h").touch()
    command = Compile(f"{cuda_home}/bin/nvcc -arch=sm_80 -dc k.cu -o k.o", tmp_path, [])
    subprocess.run(command.text, shell=True, cwd=tmp_path, check=True)
    command.keep(time.time_ns())
    assert command.restore()
    (tmp_path / "k.h").write_text("// changed\n")
    assert not command.restore()


def test_the_least_recently_used_go_first(tmp_path, monkeypatch):
    monkeypatch.setattr(result_cache, "MAX_BYTES", 25)
    (tmp_path / "file").write_text("ten bytes.")
    for key in "abc":
        result_cache.keep(key, tmp_path / "file", "name")
        time.sleep(0.02)
        assert result_cache.fetch("a", "name", tmp_path / "copy")
    assert [key for key in "abc" if result_cache.names(key)] == ["a", "c"]
    assert result_cache.size() == 20


@pytest.fixture
def slow(tmp_path):
    calls = tmp_path / "calls"
    compiler = fakes.script(tmp_path / "bin/g++", SLOW.format(calls=calls))
    return compiler, lambda source: calls.read_text().count(source)


@pytest.mark.slow
def test_after_a_kill_at_the_last_file(ninjafix, tmp_path, slow):
    compiler, count = slow
    sources = {"a.cpp": f'#include "a.h"\n{NEEDS_17}', "a.h": "", "last.cpp": "int last;\n"}
    project = Project(tmp_path, sources, cxx=compiler, cflags="-std=c++14")
    (tmp_path / "calls.hang").touch()
    arguments = ("fix", "--yes", "--std", "17", project)
    process = subprocess.Popen([sys.executable, "-m", "ninjafix", *map(os.fspath, arguments)])
    environments.wait_for(result_cache.size)
    process.send_signal(signal.SIGKILL)
    process.wait()
    (tmp_path / "calls.hang").unlink()
    project.dir.rename(tmp_path / "gone")  # its ninja may still be ending
    project.dir.mkdir()
    project.generate()
    ninjafix(*arguments)
    assert count("-o a_cpp.o") == 1
    assert project.load() == 42
    assert "a.h" in project.ninja("-t", "deps").stdout
    ninjafix("rebuild", "--clean", project)
    assert count("-o a_cpp.o") == 2


@pytest.mark.slow
@pytest.mark.parametrize(("options", "compiles"), [((), 1), (("--no-cache-dir",), 2)])
def test_a_second_install_without_ninja(ninjafix, tmp_path, slow, options, compiles):
    compiler, count = slow
    source = tmp_path / "ops"
    source.mkdir()
    (source / "a.cpp").write_text("int a;\n")
    extension = f"Extension('a', ['a.cpp'], include_dirs=['{tools.torch_dir()}/include'])"
    setup = f"from setuptools import *\nsetup(name='ops', ext_modules=[{extension}])"
    (source / "setup.py").write_text(setup)
    env = {**os.environ, "CC": str(compiler), "CXX": str(compiler)}
    for _ in range(2):
        shutil.rmtree(source / "build", ignore_errors=True)
        pip = ("python", "-m", "pip", "wheel", "--no-build-isolation", *options, "./ops")
        ninjafix("run", "--", *pip, cwd=tmp_path, env=env, status=None)
        assert list(source.glob("build/lib*/a.*.so"))
    assert count("a.cpp") == compiles
