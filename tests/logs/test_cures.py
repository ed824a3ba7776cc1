"""Break something for real, run the command that `explain` prints, and see that it is cured.

Two faults are staged: a new glibc's `cospi`, and a compiler that is killed for want of memory.
A code has no case here if it needs a GPU or Windows, if its cure is the user's own edit, or if its
file in tests/failures cures it.
"""

import json
import shutil
import socket
import subprocess
import sys

import pytest

from tests.support import environments, extensions, fakes, tools
from tests.support.environments import MODULE, project, wheel
from tests.support.project import KERNEL, NEEDS_17, PLAIN, Project

slow = pytest.mark.slow


def shell(command, cwd=None):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(["bash", "-c", command], cwd=cwd, text=True, **pipes)


@pytest.fixture
def advised(ninjafix):
    """Runs a command that must fail with this code. Returns the command that `explain` prints."""

    def advise(code, command, cwd=None, elsewhere=""):
        """With `elsewhere`, that folder is renamed in the log, as if it were another machine's."""
        failed = shell(command, cwd)
        assert failed.returncode, failed.stdout
        log = failed.stdout.replace(str(elsewhere), "/elsewhere") if elsewhere else failed.stdout
        result = ninjafix("explain", "--json", input=log, status=1, cwd=cwd)
        finding = json.loads(result.out)["findings"][0]
        assert finding["code"] == code, (finding, log)
        printed = finding["fix"].rpartition(" Run: ")[2]
        return printed.replace("YOUR_COMMAND", command).replace("YOUR_GPU", "8.6")

    return advise


def succeeds(command, cwd=None):
    done = shell(command, cwd)
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    return done.stdout


@pytest.fixture
def active(env, monkeypatch):
    fakes.script(env.prefix / "bin/pip", f'exec {env.python} -m pip "$@"')
    fakes.put_on_path(monkeypatch, env.prefix / "bin")
    return env


@pytest.fixture
def online(active, monkeypatch):
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.delenv("PIP_FIND_LINKS")
    return active


HIDDEN = {
    "use.cu": "template <class T> __global__ void k(T*);\nvoid f(int* x) { k<<<1, 1>>>(x); }\n",
    "def.cu": "template <class T> __global__ void k(T*) {}\ntemplate __global__ void k(int*);\n"
    + PLAIN,
}


def with_a_new_glibc(root, cuda, _):
    """glibc 2.41 declares cospi, as this header does."""
    (root / "glibc").mkdir()
    declaration = 'extern "C" double cospi(double) noexcept(true);'
    (root / "glibc/math.h").write_text(f"#include_next <math.h>\n{declaration}\n")
    return cuda(tools.tool("cuda-12.8"), f"-arch=sm_80 -isystem {root}/glibc")


def with_a_linked_nvcc(root, cuda, home):
    """nvcc looks for its other parts beside the link."""
    (root / "linked/bin").mkdir(parents=True)
    (root / "linked/bin/nvcc").symlink_to(home / "bin/nvcc")
    return cuda(home, nvcc=root / "linked/bin/nvcc")


# Each makes a build from a folder, the fixture `cuda_project` and a CUDA_HOME.
BUILDS = {
    "std-too-low": lambda root, *_: Project(root, {"a.cpp": NEEDS_17}, cflags="-std=c++14"),
    "missing-include": lambda root, *_: Project(
        root, {"a.cpp": "namespace std {}\nstd::uintptr_t p;\n" + PLAIN}
    ),
    "flag-unsupported": lambda root, *_: Project(root, {"a.cpp": PLAIN}, cflags="/wd4624"),
    "header-missing": lambda root, *_: Project(
        root, {"a.cpp": "#include <cuda_runtime.h>\n" + PLAIN}
    ),
    "arch-unsupported": lambda _, cuda, home: cuda(home, f"-arch=sm_80 {extensions.BAD_TARGET}"),
    "library-missing": lambda _, cuda, home: cuda(
        home, ldflags="-Wl,-nostdlib -lcudart -L/usr/lib/x86_64-linux-gnu"
    ),
    "hidden-symbol": lambda _, cuda, home: cuda(home, sources=HIDDEN),
    "std-unsupported": lambda _, cuda, home: cuda(
        tools.tool("cuda-11.8"), f"-std=c++20 -ccbin {tools.gcc_11()}"
    ),
    "host-compiler-clash": lambda _, cuda, home: cuda(
        tools.tool("cuda-12.4"), f"-arch=sm_80 -ccbin {tools.gcc_15()}"
    ),
    "host-compiler-unfit": lambda root, *_: Project(root, {"a.cpp": PLAIN}, cxx="/no/bin/g++"),
    "nvcc-missing": lambda _, cuda, home: cuda(home, nvcc="/no/cuda/bin/nvcc"),
    "glibc-clash": with_a_new_glibc,
    "toolkit-broken": with_a_linked_nvcc,
    "python-headers-missing": lambda root, *_: Project(
        root, {"a.cpp": "#include <Python.h>\n" + PLAIN}
    ),
    "removed-api": lambda root, *_: Project(
        root,
        {"a.cpp": '#include <c10/util/Exception.h>\nvoid f() { AT_CHECK(1, ""); }\n' + PLAIN},
        cflags=f"-std=c++20 -isystem {tools.torch_dir()}/include",
    ),
}


@slow
@pytest.mark.parametrize("code", BUILDS)
def test_a_build(code, advised, tmp_path, cuda_project, cuda_home):
    build = BUILDS[code](tmp_path, cuda_project, cuda_home)
    succeeds(advised(code, f"ninja -C {build.dir}"))
    assert build.load() == 42


def test_masked(advised, broken):
    """The log has no compiler's error, so only the build on this machine can give it."""
    hide = f"ninja -C {broken.dir} | grep '^ninja:'; false"
    succeeds(advised("masked", hide))
    assert broken.load() == 42


@slow
def test_repair_outdated(advised, repaired):
    repaired.edit("b.cpp")
    repaired.generate()
    succeeds(advised("repair-outdated", f"ninja -C {repaired.dir}"))
    assert repaired.load() == 42


@slow
def test_stale_lock(advised, tmp_path, monkeypatch):
    (tmp_path / "a.cpp").write_text(PLAIN)
    script = extensions.program(tmp_path, "print(load('ops', 'a.cpp'))")
    python = tools.tool("torch-2.13") / "bin/python"
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "cache"))
    succeeds(f"{python} {script}")
    (tmp_path / "cache/ops/lock").touch()
    succeeds(advised("stale-lock", f"timeout -s INT 12 {python} {script}"))
    assert succeeds(f"timeout 60 {python} {script}").endswith("42\n")


@slow
def test_arch_list(advised, tmp_path, monkeypatch, cuda_home):
    (tmp_path / "k.cu").write_text(KERNEL)
    monkeypatch.setenv("CUDA_HOME", str(cuda_home))
    script = extensions.program(tmp_path, "print(load('ops', 'k.cu'))")
    assert "42\n" in succeeds(advised("arch-list", f"python {script}"))


# Stands for the kernel, which kills a compiler when there is no memory for two.
ONE_AT_A_TIME = """
case "$*" in *" -c "*) ;; *) exec g++ "$@";; esac
mkdir "$0.busy" 2>/dev/null || exec g++ -wrapper sh,-c,'kill -9 $$' "$@"
sleep 1; g++ "$@"; rmdir "$0.busy"
"""


@slow
def test_out_of_memory(advised, tmp_path, monkeypatch):
    (tmp_path / "a.cpp").write_text(PLAIN)
    (tmp_path / "b.cpp").write_text("int b;\n")
    monkeypatch.setenv("CXX", str(fakes.script(tmp_path / "bin/g++", ONE_AT_A_TIME)))
    monkeypatch.setenv("MAX_JOBS", "2")
    script = tmp_path / "train.py"
    script.write_text(
        "from torch.utils.cpp_extension import load\n"
        "load('ops', ['a.cpp', 'b.cpp'], is_python_module=False)\n"
    )
    succeeds(advised("out-of-memory", f"python {script}", tmp_path), tmp_path)


@slow
def test_libstdcxx_old(advised, tmp_path, monkeypatch):
    micromamba = shutil.which("micromamba") or tools.missing("micromamba")
    fakes.put_on_path(
        monkeypatch, fakes.script(tmp_path / "bin/conda", f'exec {micromamba} "$@"').parent
    )
    prefix = tmp_path / "env"
    succeeds(f"conda create -y -p {prefix} --override-channels -c conda-forge libstdcxx-ng=9")
    monkeypatch.setenv("CONDA_PREFIX", str(prefix))
    (tmp_path / "a.cpp").write_text("#include <vector>\nint main() { std::vector<int> v(1); }\n")
    succeeds(f"g++ a.cpp -Wl,-rpath,{prefix}/lib -o program", tmp_path)
    succeeds(advised("libstdcxx-old", f"{tmp_path}/program"))
    succeeds(f"{tmp_path}/program")


@slow
def test_toolkit_mismatch(advised, active, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(tools.tool("cuda-12.4")))
    folder = extensions.package(tmp_path / "demo", ["-arch=sm_80"])
    succeeds(advised("toolkit-mismatch", "pip install --no-build-isolation .", folder), folder)
    assert list(active.site.glob("demo*.so"))


def test_source_missing(advised, tmp_path):
    git = "git -c user.name=a -c user.email=a@example.org -c protocol.file.allow=always"
    succeeds(
        f"git init -q lib && touch lib/lib.h && git -C lib add . && {git} -C lib commit -qm a && "
        f"git init -q top && {git} -C top submodule -q add ../lib && {git} -C top commit -qm a && "
        "git clone -q top clone && git config --global protocol.file.allow always",
        tmp_path,
    )
    build, clone = "echo '#include \"lib/lib.h\"' | g++ -xc++ -fsyntax-only -", tmp_path / "clone"
    succeeds(advised("source-missing", build, clone), clone)
    succeeds(build, clone)


def for_a_future_glibc(folder):
    (folder / "versions").write_text("GLIBC_9.9 { future; };")
    link = "-Wl,-soname,libm.so.6,--version-script,versions -o libfuture.so"
    succeeds(f"echo 'int future;' | cc -shared -xc - {link}", folder)
    source = MODULE + 'extern "C" int future;\nint* used_too = &future;\n'
    return environments.compiled(folder / "new.so", f"-L{folder}", "-lfuture", source=source)


def torch_project(folder):
    """`run` treats a project as an extension if its setup.py imports torch, which is slow."""
    setup = project(folder) / "setup.py"
    finds = "import importlib.util\nif not importlib.util.find_spec('torch'):\n    import torch\n"
    setup.write_text(finds + setup.read_text())
    return folder


IMPORT = "python -c 'import ops'"


@slow
@pytest.mark.parametrize("code", ["stale-binary", "extension-absent", "glibc-old"])
def test_an_installed_package_from_its_log_alone(code, advised, active, binaries, tmp_path):
    files = {"stale-binary": binaries["stale"], "glibc-old": for_a_future_glibc(tmp_path)}
    active.unpack("ops", {"_C.so": files[code]} if code in files else {})
    wheel(tmp_path / "index", "ops", {"_C.so": binaries["good"]}, "2.0")
    command = advised(code, IMPORT, elsewhere=active.prefix)
    assert command == "ninjafix fix --download --package ops"
    succeeds(command)
    assert active.works()


# Its setup.py leaves the GPU half out while NO_GPU is set, as real ones do when they see no GPU.
HALF_BUILT = {
    "symbol-not-built": ("void forward_cuda(int);\nauto used_too = forward_cuda;\n", "import ops"),
    "built-without-cuda": ("", "import ops; ops.forward()"),
}
FORWARD = """
def forward():
    import ctypes
    if not hasattr(ctypes.CDLL(_C.__file__), "_Z12forward_cudai"):
        raise RuntimeError("Not compiled with GPU support")
"""


@slow
@pytest.mark.parametrize("code", HALF_BUILT)
def test_a_package_without_its_gpu_half(code, advised, active, tmp_path):
    folder, (source, use) = torch_project(tmp_path / "source"), HALF_BUILT[code]
    (folder / "a.cpp").write_text(MODULE + source)
    (folder / "gpu.cpp").write_text("void forward_cuda(int) {}\n")
    (folder / "ops/__init__.py").write_text(environments.INIT + FORWARD)
    sources = '["a.cpp"] + ["gpu.cpp"] * ("NO_GPU" not in os.environ)'
    (folder / "setup.py").write_text(
        (folder / "setup.py").read_text().replace('["a.cpp"]', sources)
    )
    succeeds(f"NO_GPU=1 pip install --no-build-isolation {folder}")
    command = advised(code, f"python -c '{use}'")
    assert command.endswith(f" {folder}")
    assert f" {active.prefix}/bin/python" in command  # and not that of the torch which it shares
    succeeds(command)
    succeeds(f"python -c '{use}'")


@slow
def test_a_checkout_that_was_never_built(advised, active, tmp_path):
    folder = torch_project(tmp_path / "source")
    succeeds(advised("extension-absent", IMPORT, folder))
    succeeds(IMPORT, folder)


@slow
def test_torch_broken(advised, tmp_path, monkeypatch):
    """Newer releases of torch load their own libraries first, so this needs an old one."""
    other = "libcublasLt.so.11"
    succeeds(f"echo | cc -shared -xc - -Wl,-soname,{other} -o {other}", tmp_path)
    fakes.put_on_path(monkeypatch, tools.tool("torch-1.13") / "bin")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    succeeds(advised("torch-broken", "python -c 'import torch'"))


@slow
def test_wheel_unfit(advised, active, binaries, tmp_path):
    wheel(tmp_path, "ops", {"_C.so": binaries["good"]})
    other = wheel(tmp_path, "ops", {}, tag="cp36-cp36m-linux_x86_64")
    succeeds(advised("wheel-unfit", f"pip install --no-deps {other}", tmp_path), tmp_path)
    assert active.works()


@slow
def test_download_failed(advised, active, tmp_path):
    setup = torch_project(tmp_path / "source") / "setup.py"
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = (
            f"http://127.0.0.1:{closed.getsockname()[1]}/ops-1.0+cu13-cp311-cp311-linux_x86_64.whl"
        )
        setup.write_text(
            "import os, urllib.request\nif os.environ.get('OPS_FORCE_BUILD') != 'TRUE':\n"
            f"    print('Guessing wheel URL: ', {url!r})\n"
            f"    urllib.request.build_opener(urllib.request.ProxyHandler({{}})).open({url!r})\n"
            + setup.read_text()
        )
        succeeds(advised("download-failed", f"pip install --no-build-isolation {setup.parent}"))
    assert active.works()


@slow
@pytest.mark.parametrize(
    ("code", "module"), [("torch-missing", "torch"), ("build-dep-missing", "cpuinfo")]
)
def test_a_module_that_setup_imports(code, module, advised, online, tmp_path):
    setup = torch_project(tmp_path / "source") / "setup.py"
    setup.write_text(f"{setup.read_text()}\nimport {module}\n")
    (setup.parent / "pyproject.toml").write_text("[build-system]\nrequires = ['setuptools']\n")
    flag = "--no-build-isolation" * (module != "torch")
    succeeds(advised(code, f"pip install {flag} {setup.parent}"))
    assert online.works()


@slow
def test_python_unfit(advised, online, tmp_path):
    for name in ("one", "two"):
        (tmp_path / "source" / name).mkdir(parents=True)
    (tmp_path / "source/setup.py").write_text("from setuptools import setup\nsetup()\n")
    build = "python setup.py build"
    succeeds(advised("python-unfit", build, tmp_path / "source"))
    succeeds(build, tmp_path / "source")


@slow
def test_ninja_missing(advised, tmp_path, monkeypatch):
    succeeds(f"{sys.executable} -m venv bare", tmp_path)
    (tmp_path / "bare/bin/bash").symlink_to("/bin/bash")
    monkeypatch.setenv("PATH", str(tmp_path / "bare/bin"))
    succeeds(advised("ninja-missing", "ninja --version"))
    succeeds("ninja --version")
