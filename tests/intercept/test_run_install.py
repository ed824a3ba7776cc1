"""`run` around installs, with the real pip, uv, setuptools and make, and no GPU."""

import contextlib
import fcntl
import os
import shlex
import struct
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from ninjafix.intercept.install_kind import install_kind
from tests.support import extensions, fakes, tools
from tests.support.extensions import python
from tests.support.project import KERNEL

slow = pytest.mark.slow
OLD = ["-gencode", "arch=compute_37,code=sm_37"]
PIP = ["python", "-m", "pip", "install", "--no-deps", "--no-cache-dir"]
PLAIN_PIP = [*PIP, "--no-build-isolation"]

INSTALLS = {
    "no arch list": (PLAIN_PIP, {}),
    "hard-coded target": (PLAIN_PIP, {"nvcc_flags": [*OLD, "-g"]}),
    "low standard": (
        PLAIN_PIP,
        {
            "nvcc_flags": ["-arch=sm_86", "-std=c++14"],
            "source": f"#include <cuda/std/utility>\n{KERNEL}",
        },
    ),
    "no ninja": (
        PLAIN_PIP,
        {"nvcc_flags": [*OLD, "-g"], "builder": "BuildExtension.with_options(use_ninja=False)"},
    ),
    "isolated ninja": (PIP, {"nvcc_flags": [*OLD, "-g"], "requires": ["setuptools", "ninja"]}),
    "uv": (["uv", "pip", "install", "--no-deps", "--no-build-isolation"], {"nvcc_flags": OLD}),
}


def check_install(ninjafix, tmp_path, command):
    assert subprocess.run(command, capture_output=True).returncode
    result = ninjafix("run", "--gpu", "8.6", "--", *command)
    (binary,) = (tmp_path / "site").rglob("*.so")
    code = f"import torch, ctypes; print(ctypes.CDLL({str(binary)!r}).answer())"
    assert python("-c", code).stdout == "42\n"
    assert b"wrappers" not in binary.read_bytes()
    assert "sm_86" in tools.cuobjdump_targets(binary)
    return result


@slow
@pytest.mark.parametrize("kind", INSTALLS)
def test_installs(ninjafix, tmp_path, kind):
    installer, options = INSTALLS[kind]
    package = extensions.package(tmp_path / "demo", **options)
    check_install(ninjafix, tmp_path, [*installer, "--target", tmp_path / "site", package])


MAKEFILE = """
libdemo.so: k.o
\tg++ -shared k.o -L/usr/local/cuda-9.2/lib64 -lcudart -o $@
k.o: k.cu
\tnvcc -gencode arch=compute_37,code=sm_37 -Xcompiler -fPIC -c k.cu -o $@
"""
CALLS_MAKE = """
import subprocess
from setuptools import setup
subprocess.check_call("make && mkdir -p demo && cp libdemo.so demo", shell=True)
setup(name="demo", version="1", packages=["demo"], package_data={"demo": ["*.so"]})
"""


@slow
def test_a_package_with_a_makefile(ninjafix, tmp_path):
    package = extensions.package(tmp_path / "demo")
    (package / "Makefile").write_text(MAKEFILE)
    (package / "setup.py").write_text(CALLS_MAKE)
    result = check_install(ninjafix, tmp_path, [*PLAIN_PIP, "--target", tmp_path / "site", package])
    assert "arch-unsupported" in result.err


@slow
def test_a_single_call_is_tried_again_from_its_error(ninjafix, tmp_path):
    (tmp_path / "k.cu").write_text(f"float big = FLT_MAX;\n{KERNEL}")
    (tmp_path / "Makefile").write_text(MAKEFILE)
    said = ninjafix("run", "--gpu", "8.6", "make", cwd=tmp_path).err
    assert all(code in said for code in ("arch-unsupported", "missing-include", "library-missing"))
    (tmp_path / "k.cu").write_text("int x = ;")
    assert "Full log" in ninjafix("run", "--gpu", "8.6", "make", cwd=tmp_path, status=2).err


@pytest.mark.parametrize("installed", [True, False])
@pytest.mark.slow
def test_a_makefile_that_calls_nvcc_by_its_path(ninjafix, tmp_path, installed):
    root = tools.wheel_toolkit() if installed else "/usr/local/cuda-9.2"
    (tmp_path / "k.cu").write_text(KERNEL)
    (tmp_path / "Makefile").write_text(
        "HERE := $(dir $(firstword $(MAKEFILE_LIST)))\n"
        f"k.o:\n\tfor f in $(HERE)k.cu; do A=1 {root}/bin/nvcc \\\n\t  -arch=sm_37 -c $$f -o $@; done\n"
        f"\techo {root}/bin/nvcc -c k.cu > said"
    )
    assert subprocess.run(["make"], cwd=tmp_path, capture_output=True).returncode
    ninjafix("run", "--gpu", "8.6", "make", cwd=tmp_path)
    assert "sm_86" in tools.cuobjdump_targets(tmp_path / "k.o")
    assert (tmp_path / "said").read_text() == f"{root}/bin/nvcc -c k.cu\n"


def test_an_install_that_fails_before_any_build_gets_its_cause(ninjafix, tmp_path):
    (tmp_path / "setup.py").write_text("raise Exception('CPU version is not implemented')")
    said = ninjafix("run", "--", *PLAIN_PIP, ".", cwd=tmp_path, status=1).err
    pips, _, ours = said.partition("The output shows")
    assert "subprocess-exited-with-error" in pips
    assert "sees no GPU" in ours


def test_an_installer_keeps_its_terminal_and_the_order_of_its_output(tmp_path):
    (tmp_path / "setup.py").write_text(
        "import os\nfor n in range(2000): os.write(1 + n % 2, b'%d\\n' % n)\n"
        "print([os.isatty(n) for n in range(3)], os.get_terminal_size(2).columns)"
    )
    reader, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 30, 123, 0, 0))
    argv = [sys.executable, "-m", "ninjafix", "run", "python", "setup.py"]
    shown = b""
    with subprocess.Popen(argv, cwd=tmp_path, stdin=terminal, stdout=terminal, stderr=terminal):
        os.close(terminal)
        with contextlib.suppress(OSError), open(reader, "rb", buffering=0) as screen:
            for data in iter(lambda: screen.read(4096), b""):
                shown += data
    lines = [*map(str, range(2000)), "[True, True, True] 123", ""]
    assert "\r\n".join(lines) in shown.decode()


def test_a_daemon_that_an_installer_leaves_is_not_waited_for(tmp_path):
    daemon = "subprocess.Popen(['sleep', '40'], stdout=subprocess.DEVNULL)"
    (tmp_path / "setup.py").write_text(f"import subprocess; print({daemon}.pid)")
    run = [sys.executable, "-m", "ninjafix", "run", "python", "setup.py"]
    pid = int(subprocess.check_output(run, cwd=tmp_path, stderr=subprocess.DEVNULL))
    assert "sleep" in Path(f"/proc/{pid}/cmdline").read_text()
    os.kill(pid, 9)


def test_a_healthy_makefile_that_finds_the_toolkit_from_nvcc(ninjafix, tmp_path, monkeypatch):
    fakes.put_on_path(monkeypatch, tools.tool("cuda-12.4") / "bin")
    (tmp_path / "k.cu").write_text(KERNEL)
    (tmp_path / "Makefile").write_text(
        "C := $(shell dirname $$(dirname $$(which nvcc)))\nk.so:\n\ttest -e $C/include/cuda_runtime.h\n"
        "\t$C/bin/nvcc -arch=sm_80 -Xcompiler -fPIC -c k.cu\n"
        "\tg++ -shared k.o -o $@ -L$C/lib64 -lcudart -Wl,-rpath,$C/lib64"
    )
    assert "no repair beyond" in ninjafix("run", "make", cwd=tmp_path).err
    assert b"wrappers" not in (tmp_path / "k.so").read_bytes()


def test_a_makefiles_probes_get_true_answers(ninjafix, tmp_path):
    (tmp_path / "k.cu").write_text(KERNEL)
    probe = "for a in 35 80; do nvcc -arch=sm_$$a -c k.cu -o /dev/null && echo $$a; done"
    (tmp_path / "Makefile").write_text(f"all:\n\t@{probe}")
    result = ninjafix("run", "--gpu", "A100", "make", cwd=tmp_path)
    assert (result.out, "could not be repaired" in result.err) == ("80\n", False)


def test_a_cubin_for_two_gpus_is_built_for_the_lower_and_says_so(ninjafix, tmp_path):
    (tmp_path / "k.cu").write_text(KERNEL)
    nvcc = ["nvcc", "-cubin", "-arch=sm_35", "k.cu"]
    said = ninjafix("run", "--install", "--gpu", "A100,H100", "--", *nvcc, cwd=tmp_path).err
    assert "H100 (9.0) cannot run sm_80" in said


@pytest.mark.slow
def test_an_old_object_for_another_gpu_is_pointed_out(ninjafix, tmp_path):
    (tmp_path / "k.cu").write_text(KERNEL)
    (tmp_path / "Makefile").write_text(
        MAKEFILE.replace("compute_37,code=sm_37", "compute_,code=sm_")
    )
    ninjafix("run", "--gpu", "H100", "make", "k.o", cwd=tmp_path)
    said = ninjafix("run", "--gpu", "A100", "make", cwd=tmp_path, status=1).err
    assert "contains sm_90" in said and "make clean" in said


@slow
def test_cmake_inside_an_install(ninjafix, tmp_path):
    (tmp_path / "k.cu").write_text(KERNEL)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(k LANGUAGES CUDA)\n"
        "add_library(k SHARED k.cu)\nset_target_properties(k PROPERTIES CUDA_ARCHITECTURES 61)"
    )
    build = ["sh", "-c", "cmake -B b && cmake --build b"]
    assert "could not be" not in ninjafix("run", "--gpu", "8.6", "--", *build, cwd=tmp_path).err
    assert "sm_86" in tools.cuobjdump_targets(tmp_path / "b/libk.so")


def test_a_plain_makefile_keeps_its_toolkit_and_targets(ninjafix, tmp_path, monkeypatch):
    fakes.put_on_path(monkeypatch, tools.tool("cuda-12.4") / "bin")
    (tmp_path / "k.cu").write_text(KERNEL)
    flags = "-arch=sm_70 -gencode arch=compute_37,code=sm_37"
    (tmp_path / "Makefile").write_text(
        f"k.so:\n\tnvcc {flags} -Xcompiler -fPIC -dc k.cu\n\tnvcc {flags} -shared k.o -o $@\n"
    )
    ninjafix("run", "make", cwd=tmp_path)
    assert "sm_70" in tools.cuobjdump_targets(tmp_path / "k.so")


def test_an_install_gets_a_compiler_that_fits(ninjafix, monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", str(fakes.compiler(tmp_path / "g++", 99)))
    result = ninjafix("run", "--install", "sh", "-c", "$CXX -dumpversion")
    assert ", with gcc 1" in result.err
    assert result.out == subprocess.getoutput("/usr/bin/g++ -dumpversion") + "\n"


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pip3 install x", True),
        ("/env/bin/python -m pip -v wheel .", True),
        ("uv pip install x", True),
        ("python setup.py develop", True),
        ("make -j4", True),
        ("bash -c 'cd x&&pip install .'", True),
        ("python -mpip install .", True),
        ("env X=1 nice -n 5 make", True),
        ("uv run python train.py --task build", False),
        ("python train.py -m build", False),
        ("python train.py --mode make", False),
        ("uv run train.py", False),
        ("srun -p gpu --gres=gpu:1 pip install x", True),
        ("sudo -u me -H pip install x", True),
        ("conda run -n x python -m pip install .", True),
        ("conda env update -f env.yml", True),
        ("srun -p gpu python train.py", False),
        ("python -m torch.distributed.run train.py", False),
        ("torchrun install.py", False),
    ],
)
def test_which_commands_are_installs(command, expected):
    assert bool(install_kind(shlex.split(command))) == expected
