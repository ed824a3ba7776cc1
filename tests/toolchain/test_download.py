"""`--download` with the real conda-forge, on a machine that is made to look bare."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time

import pytest

from ninjafix.intercept import scripts
from tests.support import environments, extensions, fakes, tools
from tests.support.project import KERNEL, PLAIN, Project

slow = pytest.mark.slow
NINJAFIX = [sys.executable, "-m", "ninjafix"]
CURAND = f"#include <curand_kernel.h>\n#include <thrust/version.h>\n{KERNEL}"


@pytest.fixture(scope="module")
def shared_data(tmp_path_factory):
    """Each toolchain is downloaded once for all tests that only use it."""
    return tmp_path_factory.mktemp("data")


@pytest.fixture
def bare(shared_data, tmp_path, monkeypatch):
    """Runs a command in a mount namespace that hides every toolkit and conda program."""
    if subprocess.run(["unshare", "-rm", "true"]).returncode:
        tools.missing("unshare")
    monkeypatch.setenv("XDG_DATA_HOME", str(shared_data))
    nvccs = "/usr/local/cuda*/bin /usr/local/bin/nvcc /usr/bin/nvcc"
    hidden = (
        f"{nvccs} {tools.wheel_toolkit()}/bin /usr/local/cuda*/ $(which micromamba mamba conda)"
    )

    def run(*argv, no_compiler=False, status=0):
        compilers = "/usr/bin/*g++* /usr/bin/gcc* /usr/bin/c++ /usr/bin/cc" if no_compiler else ""
        hide = "mount -t tmpfs none $f 2>/dev/null || mount --bind /dev/null $f 2>/dev/null"
        script = f'for f in {hidden} {compilers}; do [ -e $f ] && {{ {hide}; }}; done; exec "$@"'
        done = subprocess.run(
            ["unshare", "-rm", "sh", "-c", script, "sh", *argv],
            capture_output=True,
            text=True,
            cwd=tmp_path,
        )
        assert (done.returncode != 0) == (status != 0), done.stdout + done.stderr
        return done

    return run


@slow
@pytest.mark.parametrize("compiler", ["fits", "missing", "too new"])
def test_an_install(bare, tmp_path, monkeypatch, compiler):
    package = extensions.package(tmp_path / "demo", source=CURAND)
    pip = ["python", "-m", "pip", "install", "--no-deps", "-t", "site", package]
    if compiler == "too new":
        for name in ("c++", "g++", "gcc"):
            fakes.put_on_path(monkeypatch, fakes.compiler(tmp_path / "new" / name, 99).parent)
    bare(*NINJAFIX, "run", "--download", "--gpu", "8.6", "--", *pip, no_compiler=compiler != "fits")
    (binary,) = (tmp_path / "site").glob("*.so")
    assert (
        bare(
            "python", "-c", f"import torch, ctypes; print(ctypes.CDLL({str(binary)!r}).answer())"
        ).stdout
        == "42\n"
    )
    assert "sm_86" in tools.cuobjdump_targets(binary)


@slow
def test_a_jit_build_and_saved_settings(bare, tmp_path):
    env = environments.Env(tmp_path / "env")
    (tmp_path / "k.cu").write_text(CURAND)
    train = extensions.program(tmp_path, "print(load('ext', 'k.cu'))")
    run = [*NINJAFIX, "run", "--download", "--gpu", "8.6", env.python, train]
    assert bare(*run, no_compiler=True).stdout == "42\n"
    again = bare(*run, no_compiler=True)
    assert (again.stdout, "Downloading" in again.stderr) == ("42\n", False)
    bare(env.python, train, no_compiler=True, status=1)
    bare(*NINJAFIX, "env", "--save", "--gpu", "8.6", "--python", env.python, no_compiler=True)
    assert bare(env.python, train, no_compiler=True).stdout == "42\n"


@slow
def test_a_cmake_project(bare, tmp_path):
    (tmp_path / "k.cu").write_text(
        KERNEL + "#include <curand.h>\nvoid f(int* v) { curandGetVersion(v); }"
    )
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(k LANGUAGES CXX CUDA)\nfind_package(CUDAToolkit REQUIRED)\n"
        "add_library(k SHARED k.cu)\ntarget_link_libraries(k CUDA::cudart CUDA::curand)\ninstall(TARGETS k)"
    )
    bare(
        *NINJAFIX,
        "run",
        "--download",
        "--gpu",
        "8.6",
        "--",
        "sh",
        "-c",
        "cmake -B b && cmake --build b && cmake --install b --prefix p",
    )
    assert "sm_86" in tools.cuobjdump_targets(tmp_path / "b/libk.so")
    assert b"/wrappers/" not in (tmp_path / "b/libk.so").read_bytes()
    assert (
        bare("python", "-c", "import ctypes; print(ctypes.CDLL('b/libk.so').answer())").stdout
        == "42\n"
    )


@slow
def test_a_v100_gets_cuda_12_and_outlives_the_cache(
    ninjafix, cuda_project, cuda_home, tmp_path, own_home
):
    torch = fakes.torch(tmp_path / "env", "2.4.0", "12.4", [70, 80])
    project = cuda_project(cuda_home, "-arch=sm_70", {"k.cu": CURAND}, torch)
    refused = ninjafix("fix", "--gpu", "V100", "--json", project, status=1).build
    command = refused["findings"][0]["fix"].splitlines()[-1]
    assert command == f"ninjafix fix --download --gpu V100 --json {project.dir}"
    assert not (own_home / ".local/share").exists()

    assert "Downloading cuda-12.4 (" in ninjafix(*shlex.split(command)[1:]).err
    shutil.rmtree(own_home / ".cache")
    assert project.load() == 42
    assert "sm_70" in tools.cuobjdump_targets(project.binary)
    listed = {
        t["name"]: t for t in json.loads(ninjafix("toolchain", "list", "--json").out)["toolchains"]
    }
    assert listed["cuda-12.4"]["used_by"] == [str(project.dir)]
    assert (
        f"warning: {project.dir} uses cuda-12.4"
        in ninjafix("toolchain", "remove", "--yes", "cuda-12.4").err
    )
    assert "cuda-12.4 " not in ninjafix("toolchain", "list").out.replace("part-", "")


@slow
@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("#include <Eigen/Core>", ""),
        ("#if 1\n#include <glm/glm.hpp>\n#include <google/dense_hash_map>\n#endif", ""),
        ("#include <cblas.h>\nfloat f(float* x) { return cblas_sasum(1, x, 1); }", "-lopenblas"),
        ("#include <Python.h>", ""),
    ],
)
def test_a_common_library(ninjafix, shared_data, tmp_path, monkeypatch, source, flags):
    monkeypatch.setenv("XDG_DATA_HOME", str(shared_data))
    project = Project(tmp_path, {"a.cpp": f"{source}\n{PLAIN}"}, ldflags=flags)
    ninjafix("fix", "--download", project)
    assert project.load() == 42


@slow
def test_killed_and_concurrent_installs_leave_one_whole_toolchain(ninjafix, own_home):
    install = [*NINJAFIX, "toolchain", "install", "--cuda", "12.6"]
    prefix = own_home / ".local/share/ninjafix/toolchains/cuda-12.6"
    with subprocess.Popen(install) as process:
        while not (prefix.parent / ".ninjafix-work/new/cuda-12.6").exists():
            assert process.poll() is None
            time.sleep(0.005)
        process.send_signal(signal.SIGKILL)
    assert "None is installed" in ninjafix("toolchain", "list").out
    processes = [subprocess.Popen(install, stderr=subprocess.PIPE, text=True) for _ in range(3)]
    assert sum("Downloading" in process.communicate()[1] for process in processes) == 1
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert "release 12.6" in subprocess.getoutput(f"{prefix}/bin/nvcc --version")


@slow
def test_a_bad_mirror_a_bad_checksum_and_a_full_disk(ninjafix, own_home, tmp_path, monkeypatch):
    install, store = (
        ["toolchain", "install", "--gcc", "12"],
        own_home / ".local/share/ninjafix/toolchains",
    )
    with monkeypatch.context() as mirror:
        mirror.setenv("CONDA_CHANNEL_ALIAS", (tmp_path / "mirror").as_uri())
        assert "cannot download gcc-12" in ninjafix(*install, status=2).err
    small = f'mount -t tmpfs -o size=5m none {store} && exec "$@"'
    full = subprocess.run(
        ["unshare", "-rm", "sh", "-c", small, "sh", *NINJAFIX, *install],
        capture_output=True,
        text=True,
    )
    assert (full.returncode, "is full" in full.stderr) == (2, True), full.stderr

    for folder, names in (("linux-64", ["gxx_impl_linux-64", "sysroot_linux-64"]), ("noarch", [])):
        channel = tmp_path / "mirror/conda-forge" / folder
        channel.mkdir(parents=True)
        packages = {}
        for name, version in zip(names, ["12", "2.17"]):
            file = f"{name}-{version}-0.tar.bz2"
            subprocess.run(["tar", "-cjf", channel / file, "-T", os.devnull], check=True)
            packages[file] = {
                "name": name,
                "version": version,
                "build": "0",
                "build_number": 0,
                "depends": [],
                "sha256": "0" * 64,
                "subdir": folder,
            }
        (channel / "repodata.json").write_text(json.dumps({"packages": packages}))
    server = [
        sys.executable,
        "-um",
        "http.server",
        "0",
        "-b",
        "127.0.0.1",
        "-d",
        tmp_path / "mirror",
    ]
    with subprocess.Popen(
        server, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as http:
        try:
            monkeypatch.setenv(
                "CONDA_CHANNEL_ALIAS", f"http://127.0.0.1:{http.stdout.readline().split()[5]}"
            )
            assert "wrong checksum" in ninjafix(*install, status=2).err
        finally:
            http.kill()
    assert [path.name for path in store.iterdir()] == []


@slow
def test_an_old_python_uses_the_users_conda(tmp_path, own_home, monkeypatch):
    old = tools.tool("python-3.8") / "bin/python"
    subprocess.run(
        [old, "-m", "pip", "install", "-q", "-t", tmp_path / "site", "click", "PyYAML", "tomli"],
        check=True,
    )
    monkeypatch.setenv("PYTHONPATH", f"{tools.REPOSITORY}:{tmp_path / 'site'}")
    subprocess.run(
        [old, "-m", "ninjafix", "toolchain", "install", "--cuda", "12.4", "--python", old],
        check=True,
    )
    assert (own_home / ".local/share/ninjafix/toolchains/cuda-12.4/lib64/libcudart.so").exists()


def test_cuda_11_is_not_downloaded(ninjafix):
    assert (
        "cuda-toolkit-archive" in ninjafix("toolchain", "install", "--cuda", "11.8", status=2).err
    )


def test_saved_settings_are_shown_harmless_and_can_be_forgotten(ninjafix, env, own_home):
    read = "import os; print(os.environ.get('TORCH_CUDA_ARCH_LIST'), os.system('ninja --version >/dev/null'))"
    ninjafix("env", "--save", "--gpu", "8.6")
    assert env.output(read) == "8.6+PTX 0"
    assert "TORCH_CUDA_ARCH_LIST=8.6+PTX" in ninjafix("doctor").out
    (wrapper,) = own_home.glob(".local/share/ninjafix/wrappers/*/ninja/ninja")
    wrapper.write_text(wrapper.read_text().replace(scripts.__file__, "/uninstalled"))
    assert env.output(read) == "8.6+PTX 0"
    ninjafix("env", "--forget")
    assert env.output(read) == "None 0"
