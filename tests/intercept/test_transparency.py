"""Apart from repairs, a command under `run` behaves as it does without."""

import contextlib
import os
import pty
import shutil
import signal
import subprocess
import sys
import time

import pytest

from tests.support import fakes, tools
from tests.support.project import KERNEL, PLAIN, Project

RUN = [sys.executable, "-m", "ninjafix", "run"]
COUNTS_INTERRUPTS = """
import os, signal, time
got = []
signal.signal(signal.SIGINT, lambda *_: got.append(1))
print(os.getpid(), flush=True)
time.sleep(1)
exit(10 + len(got))
"""


def wait_for(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("on_terminal", [False, True])
def test_an_interrupt_arrives_once(send, on_terminal):
    argv = [*RUN, "python", "-c", COUNTS_INTERRUPTS]
    _, terminal = pty.openpty()
    launcher = ["setsid", "--ctty"] if on_terminal else ["setsid"]
    with subprocess.Popen([*launcher, *argv], stdin=terminal, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        send(process.pid, signal.SIGINT)
    assert process.returncode == 11


def test_sigkill_ends_the_command():
    code = "import time; print(flush=True); time.sleep(60)"
    with subprocess.Popen([*RUN, "python", "-c", code], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
        assert process.communicate(timeout=10)[0] == b""


@pytest.mark.parametrize("install", [[], ["--install"]])
def test_a_closed_or_unread_stderr_keeps_the_status(install):
    argv = [*RUN, *install, "sh", "-c", "exit 3"]
    assert subprocess.run(["sh", "-c", 'exec "$@" 2>&-', "sh", *argv]).returncode == 3
    reader, writer = os.pipe()
    os.close(reader)
    assert subprocess.run(argv, stderr=writer).returncode == 3


def test_a_script_without_a_first_line_and_the_c_locale(ninjafix, tmp_path, monkeypatch):
    for name in ("LC_ALL", "LC_CTYPE", "LANG"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "script").write_text('echo "${LC_CTYPE-unset}"')
    (tmp_path / "script").chmod(0o755)
    assert ninjafix("run", tmp_path / "script").out == "unset\n"


def test_a_makefile_keeps_a_healthy_cuda_home(ninjafix, cuda_home, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(cuda_home))
    (tmp_path / "Makefile").write_text("all:\n\t@echo $(CUDA_HOME)")
    assert ninjafix("run", "make", cwd=tmp_path).out == f"{cuda_home}\n"
    assert "CUDA_HOME is a folder of links" in ninjafix("run", "-v", "--install", "true").err


def test_a_space_in_home_does_not_reach_a_makefile(ninjafix, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "my home"))
    (tmp_path / "k.cu").write_text(KERNEL)
    (tmp_path / "Makefile").write_text("k.o:\n\t$(CUDA_HOME)/bin/nvcc -arch=sm_35 -c k.cu")
    ninjafix("run", "--install", "--gpu", "8.6", "make", cwd=tmp_path)
    assert "sm_86" in tools.cuobjdump_targets(tmp_path / "k.o")


@pytest.mark.slow
@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_cmake_outlives_our_cache_and_is_repaired_in_a_later_run(
    ninjafix, tmp_path, own_home, monkeypatch, generator
):
    fakes.put_on_path(monkeypatch, tools.tool("cuda-13.2") / "bin")
    (tmp_path / "k.cu").write_text(KERNEL)
    (tmp_path / "a.cpp").write_text(PLAIN)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(k LANGUAGES CXX CUDA)\nadd_library(a a.cpp)\n"
        "add_library(k STATIC k.cu)\nset_target_properties(k PROPERTIES CUDA_ARCHITECTURES 61)"
    )
    ninjafix("run", "--gpu", "8.6", "cmake", "-G", generator, "-B", "b", cwd=tmp_path)
    assert "/wrappers/" not in (tmp_path / "b/CMakeCache.txt").read_text()
    shutil.rmtree(own_home / ".cache/ninjafix/wrappers")
    subprocess.run(["cmake", "--build", "b", "--target", "a"], cwd=tmp_path, check=True)
    ninjafix("run", "--gpu", "8.6", "cmake", "--build", "b", cwd=tmp_path)
    assert "sm_86" in tools.cuobjdump_targets(tmp_path / "b/libk.a")


def test_ninja_joins_the_jobserver_of_make(ninjafix, tmp_path, monkeypatch):
    """With a jobserver that has no free slot, the files are compiled one at a time."""
    fakes.put_on_path(monkeypatch, tools.tool("ninja-1.13") / "bin")
    one_at_a_time = f'mkdir {tmp_path}/busy && sleep 0.3 && rmdir {tmp_path}/busy && exec g++ "$@"'
    compiler = fakes.script(tmp_path / "g++", f'[ "$1" = -MMD ] || exec g++ "$@"\n{one_at_a_time}')
    flags = fakes.torch(tmp_path / "env", "2.1.0")
    project = Project(tmp_path, {"a.cpp": PLAIN, "b.cpp": ""}, cxx=compiler, cflags=flags)
    os.mkfifo(tmp_path / "slots")
    with open(os.open(tmp_path / "slots", os.O_RDWR)):
        monkeypatch.setenv("MAKEFLAGS", f"-j2 --jobserver-auth=fifo:{tmp_path}/slots")
        ninjafix("run", "ninja", "-C", project)
    assert project.answer() == 42


def test_the_server_of_a_compiler_cache_does_not_hang_make(ninjafix, tmp_path, monkeypatch):
    server = f"sleep 60 </dev/null & echo $! >> {tmp_path}/servers"
    nvcc = fakes.script(
        tmp_path / "bin/nvcc", f'{server}\nexec {tools.wheel_toolkit()}/bin/nvcc "$@"'
    )
    (tmp_path / "k.cu").write_text(KERNEL)
    (tmp_path / "Makefile").write_text(f"k.o:\n\t{nvcc} -arch=sm_80 -c k.cu")
    ninjafix("run", "make", cwd=tmp_path, timeout=25)
    for pid in (tmp_path / "servers").read_text().split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(pid), signal.SIGKILL)


def test_an_installers_background_child_can_still_write(tmp_path):
    child = (
        "while [ ! -e go ]; do sleep 0.05; done; echo late >&2; sleep 0.1; echo >&2; touch alive"
    )
    (tmp_path / "setup.py").write_text(
        f"import subprocess; subprocess.Popen({child!r}, shell=True)"
    )
    with open(tmp_path / "log", "w") as log:
        subprocess.run([*RUN, "python", "setup.py"], cwd=tmp_path, stderr=log, check=True)
    (tmp_path / "go").touch()
    wait_for((tmp_path / "alive").exists)
    assert "late" in (tmp_path / "log").read_text()


def test_the_users_own_sitecustomize_still_runs(ninjafix, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("mine = 1")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    code = "import sitecustomize, sys; print(sitecustomize.mine, sys.path)"
    plain = subprocess.check_output(["python", "-c", code], text=True)
    assert ninjafix("run", "--install", "python", "-c", code).out == plain


def test_a_terminal_shows_progress(tmp_path):
    slow_compiler = fakes.script(tmp_path / "g++", '[ "$1" = -MMD ] && sleep 1.3; exec g++ "$@"')
    project = Project(
        tmp_path, {"a.cpp": PLAIN}, cxx=slow_compiler, cflags=fakes.torch(tmp_path / "env", "2.1.0")
    )
    screen, terminal = pty.openpty()
    subprocess.run([*RUN, "ninja", "-C", project], stderr=terminal, check=True)
    assert "ext: 0 of 2 files, 0:01" in os.read(screen, 1 << 16).decode()
