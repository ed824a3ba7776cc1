import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ninjafix.manifest.ninja_log import NinjaLog
from tests.support import fakes, tools
from tests.support.environments import wait_for
from tests.support.project import KERNEL, NEEDS_17, PLAIN, Project, snapshot


def test_a_healthy_build_is_not_touched(ninjafix, cuda_project, cuda_home):
    project = cuda_project(
        cuda_home, ldflags=f"-L{cuda_home}/lib64 -lcudart -Wl,-rpath,{cuda_home}/lib64"
    )
    assert ninjafix("check", "--gpu", "A100", "--json", project).codes == []
    assert project.load() == 42
    before = snapshot(project.dir)
    for command in ("check", "rewrite", "fix"):
        assert ninjafix(command, "--gpu", "A100", "--json", project).codes == []
    assert snapshot(project.dir) == before


def test_a_hopeless_build_is_rolled_back(ninjafix, cuda_project, cuda_home):
    project = cuda_project(cuda_home, "-arch=sm_60", {"k.cu": KERNEL, "bad.cpp": "int x = ;"})
    before = snapshot(project.dir)
    said = ninjafix("fix", project, status=1).out
    assert "bad.cpp:1:9: error: expected primary-expression" in said
    assert {k: v for k, v in snapshot(project.dir).items() if not k.startswith(".ninja_")} == before
    assert NinjaLog(project.dir).entries == {}


@pytest.fixture
def cached(own_home):
    return Project(own_home / ".cache/torch_extensions", {"a.cpp": PLAIN}, cflags="/O2")


def test_with_no_path_it_asks_first(ninjafix, cached):
    before = snapshot(cached.dir)
    assert "--yes" in ninjafix("fix", status=2).err
    assert str(cached.dir) in ninjafix("fix", input="n\n", status=1).err
    assert snapshot(cached.dir) == before
    ninjafix("fix", input="y\n")
    assert cached.load() == 42


def test_another_users_build_is_skipped(ninjafix, cached):
    if os.geteuid():
        pytest.skip("only root can give a file away")
    os.chown(cached.dir, 4242, 4242)
    assert "another user" in ninjafix("fix", "--yes").out
    assert not cached.binary.exists()


def test_a_default_value_is_no_include_guard(ninjafix, tmp_path):
    source = f"#ifndef __linux__\n#define OTHER\n#include <cudnn_other.h>\n#endif\n{PLAIN}"
    project = Project(tmp_path, {"a.cpp": source}, cflags="/O2")
    assert ninjafix("fix", "--json", project).codes == ["flag-unsupported"]


def test_origin_in_an_rpath_is_the_binarys_folder(ninjafix, cuda_project, tmp_path):
    home = tools.tool("cuda-12.4")
    (tmp_path / "libs").symlink_to(home / "lib")
    project = cuda_project(home, ldflags=f"-L{home}/lib -lcudart '-Wl,-rpath,$$ORIGIN/../libs'")
    assert ninjafix("check", "--json", project).codes == []
    assert project.load() == 42
    assert ninjafix("check", "--json", project).codes == []


@pytest.mark.parametrize(("error", "is_doomed"), [(NEEDS_17, True), ("uint32_t n = 1;", False)])
@pytest.mark.slow
def test_a_compile_is_stopped_only_if_the_repair_repeats_it(ninjafix, tmp_path, error, is_doomed):
    """The slow file takes two seconds. A new standard changes its command, and an include does not."""
    log = tmp_path / "finished"
    script = f'case "$*" in *" -c "*slow.cpp*) sleep 2; echo "$*" >> {log};; esac; exec c++ "$@"'
    sources = {"a.cpp": f"#if 1\n{error}\n#endif", "slow.cpp": "int slow;"}
    project = Project(
        tmp_path, sources, cxx=fakes.script(tmp_path / "g++", script), cflags="-std=c++14"
    )
    assert "trying again" in ninjafix("fix", "-j", "2", project).err
    (command,) = log.read_text().splitlines()
    assert ("-std=c++17" in command) == is_doomed


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_build_leaves_no_temporary_files(tmp_path, number):
    compiler = fakes.script(
        tmp_path / "bin/g++", 'case "$*" in *a.cpp*) mktemp; sleep 60;; *) exec g++ "$@";; esac'
    )
    project = Project(tmp_path, {"a.cpp": PLAIN}, cxx=compiler, cflags="/O2")
    temporary = Path(os.environ["TMPDIR"])
    process = subprocess.Popen([sys.executable, "-m", "ninjafix", "fix", project])
    wait_for(lambda: list(temporary.glob("**/tmp.*")))
    process.send_signal(number)
    process.wait()
    wait_for(lambda: not os.listdir(temporary), 20)
