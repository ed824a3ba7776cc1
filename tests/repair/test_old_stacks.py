"""Real torch 1.13 and nvcc 11.8, and what differs on such stacks."""

import fcntl
import shutil
import subprocess
import sys

import pytest

from tests.support import extensions, fakes, tools
from tests.support.extensions import python
from tests.support.project import KERNEL, PLAIN, Project, library

pytestmark = pytest.mark.slow

TOO_NEW = "-gencode=arch=compute_100,code=sm_100"


@pytest.fixture
def old_python(monkeypatch):
    """torch 1.13.1 (CUDA 11.7), with CUDA 11.8 and a g++ 11 installed."""
    fakes.put_on_path(monkeypatch, tools.gcc_11().parent)
    fakes.put_on_path(monkeypatch, tools.tool("torch-1.13") / "bin")
    monkeypatch.setenv("CUDA_HOME", str(tools.tool("cuda-11.8")))
    return tools.tool("torch-1.13") / "bin/python"


def test_fix_rescues_a_load(ninjafix, old_python, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "8.6")
    (tmp_path / "h.h").write_text("#define N 42")
    (tmp_path / "k.cu").write_text('#include "h.h"\n' + KERNEL.replace("return 42", "return N"))
    train = extensions.program(tmp_path, f"print(load('ext', 'k.cu', {TOO_NEW!r}))")
    assert "Unsupported gpu architecture" in python(train, executable=old_python).stderr
    assert "Left out 1 build of other environments" in ninjafix("check").text
    fixed = ninjafix("fix", "--yes", "--gpu", "8.6", "--json", "--python", old_python)
    assert "arch-unsupported" in fixed.codes
    assert python(train, executable=old_python).stdout == "42\n"

    # This torch does not track the headers of a .cu file.
    (tmp_path / "h.h").write_text("#define N 43")
    assert python(train, executable=old_python).returncode
    ninjafix("rebuild")
    assert python(train, executable=old_python).stdout == "43\n"


@pytest.mark.parametrize(
    "builder", ["BuildExtension", "BuildExtension.with_options(use_ninja=False)"]
)
def test_run_rescues_an_install(ninjafix, old_python, tmp_path, monkeypatch, builder):
    # This torch has its libcudart under another name, so the loader needs the toolkit's.
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tools.tool("cuda-11.8") / "lib64"))
    package = extensions.package(tmp_path / "demo", [TOO_NEW], builder, paths=[])
    site = tmp_path / "site"
    pip = [
        "pip",
        "install",
        "--no-deps",
        "--no-cache-dir",
        "--no-build-isolation",
        "-t",
        site,
        package,
    ]
    assert subprocess.run(pip, capture_output=True).returncode
    said = ninjafix("run", "--gpu", "8.6", "--", *pip).err
    assert "loads after torch 1.13.1" in said
    assert "library-missing" not in said
    (binary,) = site.rglob("*.so")
    code = f"import torch, ctypes; print(ctypes.CDLL({str(binary)!r}).answer())"
    assert python("-c", code, executable=old_python).stdout == "42\n"
    assert "sm_86" in tools.cuobjdump_targets(binary)


@pytest.mark.parametrize(("old", "abi"), [(True, ", pre-C++11 ABI"), (False, ", C++11 ABI")])
def test_doctor_names_the_abi(ninjafix, old, abi):
    interpreter = tools.tool("torch-1.13") / "bin/python" if old else sys.executable
    assert abi in ninjafix("doctor", "--python", interpreter).out


def test_the_runtime_is_known_by_its_soname(ninjafix, cuda_project):
    home = tools.tool("cuda-11.8")
    flags = f"-arch=sm_80 -ccbin {tools.gcc_11()}"
    project = cuda_project(home, flags, ldflags=f"-L{home}/lib64 -lcudart -Wl,-rpath,{home}/lib64")
    assert ninjafix("check", "--json", project).codes == []
    project.generate(ldflags=f"-L{home}/lib64 -lcudart")
    assert "needs libcudart.so.11.0," in ninjafix("fix", project).out
    assert project.load() == 42


@pytest.fixture
def debian(tmp_path, monkeypatch):
    """nvcc 11.8 laid out as Debian does, behind the ptxas of CUDA 13 on PATH."""
    real, usr = tools.tool("cuda-11.8"), tmp_path / "usr"
    private = usr / "lib/nvidia-cuda-toolkit/bin"
    private.mkdir(parents=True)
    shutil.copy(real / "bin/nvcc", private)
    fakes.script(usr / "bin/nvcc", f'exec {private}/nvcc "$@"')
    for name in ("ptxas", "fatbinary", "cudafe++", "nvlink"):
        (usr / "bin" / name).symlink_to(real / "bin" / name)
    for name, path in (("cicc", "nvvm/bin/cicc"), ("crt", "bin/crt")):
        (private / name).symlink_to(real / path)
    for name in ("gcc", "g++"):
        fakes.script(private / name, f'exec {tools.gcc_11()} "$@"')
    (usr / "include").symlink_to(real / "include")
    (usr / "lib/x86_64-linux-gnu").symlink_to(real / "lib64")
    (private / "nvcc.profile").write_text(
        f"NVVMIR_LIBRARY_DIR = {real}/nvvm/libdevice\nPATH += {private}:\nINCLUDES += -I{usr}/include\n"
    )
    fakes.put_on_path(monkeypatch, usr / "bin")
    fakes.put_on_path(monkeypatch, tools.wheel_toolkit() / "bin")
    return usr


@pytest.mark.parametrize("target", ["70", "80"])
@pytest.mark.parametrize("command", [["fix"], ["run", "ninja", "-C"]])
def test_debians_nvcc_gets_its_own_ptxas(ninjafix, cuda_project, debian, target, command):
    project = cuda_project(debian, f"-gencode=arch=compute_{target},code=sm_{target}")
    said = ninjafix(*command, project).text
    assert "ptxas" in said
    assert "arch-unsupported" not in said
    assert project.load() == 42
    assert tools.cuobjdump_targets(project.binary) == {f"sm_{target}"}
    assert b"release 13" not in project.binary.read_bytes()


def test_debians_nvcc_gets_its_own_ptxas_in_a_makefile(ninjafix, debian, tmp_path):
    (tmp_path / "k.cu").write_text(KERNEL)
    (tmp_path / "Makefile").write_text(f"k.o:\n\t{debian}/bin/nvcc -arch=sm_70 -c k.cu\n")
    ninjafix("run", "make", cwd=tmp_path)
    assert "sm_70" in tools.cuobjdump_targets(tmp_path / "k.o")


def test_a_named_toolkit_of_another_major_is_refused(ninjafix, cuda_project, cuda_home, tmp_path):
    project = cuda_project("/gone", cflags=fakes.torch(tmp_path / "env", "1.8.1", "10.2"))
    options = ["--nvcc", cuda_home, "--json", project]
    assert ninjafix("fix", *options, status=1).codes == ["toolkit-mismatch"]
    ninjafix("rewrite", *options, status=None)
    assert "toolkit-mismatch" in ninjafix("rebuild", "--json", project, status=1).codes
    assert project.load() is None


def test_an_install_is_seen_and_refused_where_no_toolkit_fits(
    ninjafix, cuda_home, tmp_path, monkeypatch
):
    """As torch 1.4 does it: no ninja, and a link that does not name torch."""
    flag = fakes.torch(tmp_path / "env", "1.4.0", "10.1")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "env/lib/python3.8/site-packages"))
    monkeypatch.setenv("CUDA_HOME", str(cuda_home))
    (tmp_path / "k.cu").write_text(KERNEL)
    script = (
        f"$CUDA_HOME/bin/nvcc {flag} -arch=sm_75 -Xcompiler -fPIC -c k.cu && "
        "g++ -shared k.o -L$CUDA_HOME/lib64 -lcudart -o demo.cpython-36m-x86_64-linux-gnu.so"
    )
    said = ninjafix(
        "run", "--install", "--gpu", "T4", "sh", "-c", script, cwd=tmp_path, status=1
    ).err
    assert "toolkit-mismatch" in said
    assert not list(tmp_path.glob("*.so"))


def test_ninja_does_not_wait_for_the_lock_of_its_own_caller(ninjafix, tmp_path):
    """torch 2.16's setuptools path holds flock on `lock` while it runs ninja."""
    flags = f"/O2 {fakes.torch(tmp_path / 'env', '2.16.0', baton=False)}"
    project = Project(tmp_path, {"a.cpp": PLAIN}, cflags=flags, links=False)
    command = ["flock", project.dir / "lock", "ninja", "-C", project]
    ninjafix("run", "--install", "--", *command, timeout=60)
    assert project.objects[0].exists()


def test_the_lock_of_a_new_torch_is_stale_for_an_old_one(ninjafix, tmp_path):
    project = Project(
        tmp_path, {"a.cpp": PLAIN}, cflags=fakes.torch(tmp_path / "env", "2.14.0", baton=False)
    )
    assert project.load() == 42
    old = ["--python", tools.tool("torch-1.13") / "bin/python", "--json", project]
    with open(project.dir / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert ninjafix("check", *old).codes == []
    assert ninjafix("check", "--json", project).codes == []
    assert ninjafix("fix", *old).codes == ["stale-lock"]
    assert not (project.dir / "lock").exists()


def test_a_named_toolkit_leaves_pythons_library_folder_in_a_link(ninjafix, cuda_home, tmp_path):
    """setuptools writes all -L flags and then all -l flags."""
    owner = fakes.torch(tmp_path / "env", "1.4.0", "10.1")
    lib = library(tmp_path / "python/lib", "python", 1)
    (tmp_path / "a.cpp").write_text(PLAIN)
    link = f"g++ {owner} -shared a.cpp -L{cuda_home}/lib64 -L{lib} -lcudart -lpython -o a.so"
    said = ninjafix("run", "--install", "--nvcc", cuda_home, "sh", "-c", link, cwd=tmp_path).err
    assert "not from CUDA" not in said
    assert (tmp_path / "a.so").exists()
