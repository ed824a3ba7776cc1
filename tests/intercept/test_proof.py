"""`run` succeeds only if what its command built or installed works."""

import os
import shlex
import subprocess

import pytest

from ninjafix.machine.machine import Machine
from ninjafix.model.remedies import Manual
from ninjafix.repair.prove_gpu_code import prove_gpu_code
from ninjafix.repair.verification import Verification
from tests.support import environments, extensions, tools
from tests.support.environments import INIT, project, sdist, wheel
from tests.support.project import KERNEL

slow = pytest.mark.slow
# It has torch's conditions, and does without the seconds that torch takes.
OPTIONAL_GPU = """
import os, subprocess, torch
from setuptools import Extension, setup  # and CUDAExtension
objects = []
if not os.environ.get("OPS_NO_CUDA") and (torch.cuda.is_available() or os.environ.get("FORCE_CUDA") == "1"):
    codes = ["-gencode=arch=compute_{{0}},code=sm_{{0}}".format(a[:3].replace(".", "")) for a in os.environ["TORCH_CUDA_ARCH_LIST"].split(";")[:2]]
    subprocess.check_call([os.environ["CUDA_HOME"] + "/bin/nvcc", "-Xcompiler=-fPIC", *codes, "-c", "k.cu"])
    objects = ["k.o", {runtime!r}]
module = Extension("ops._C", ["a.cpp"], libraries=["c10"], library_dirs=[{lib!r}], extra_objects=objects, runtime_library_dirs=[os.path.dirname({runtime!r})])
setup(name="ops", version="1.0", packages=["ops"], ext_modules=[module])
"""


@pytest.fixture
def light(env, tmp_path):
    env.lighten(tmp_path / "shared")
    with open(tmp_path / "shared/torch/__init__.py", "a") as torch:
        torch.write("\nimport types; cuda = _C = types.SimpleNamespace(is_available=lambda: False)")
    env.uv = ["uv", "pip", "install", "-p", env.python, "--no-deps", "--no-build-isolation"]
    return env


@pytest.fixture
def optional_gpu(tmp_path, monkeypatch, cuda_home):
    monkeypatch.setenv("CUDA_HOME", str(cuda_home))
    folder = project(tmp_path / "ops")
    runtime = str(tools.wheel_toolkit() / "lib/libcudart.so.13")
    (folder / "setup.py").write_text(
        OPTIONAL_GPU.format(lib=f"{tmp_path}/shared/torch/lib", runtime=runtime)
    )
    (folder / "k.cu").write_text(KERNEL)
    return folder


@pytest.mark.parametrize(
    ("code", "status", "words"),
    [
        ("import torch._thnn", 1, "No module named 'torch._thnn'"),
        ("from . import gone", 1, "cannot import name 'gone'"),
        ("import os; os.abort()", 1, "signal 6"),
        ("assert 'NINJAFIX_EVENTS' in __import__('os').environ", 1, "AssertionError"),
        ("import helpers", 1, "No module named 'helpers'"),
        ("raise ImportError('the CUDA extension not found')", 1, "extension not found"),
        ("import elsewhere", 0, "it needs elsewhere, which is not installed"),
        ("assert torch.cuda.is_available()", 0, "it needs a GPU"),
        (
            "import os\ntry: __import__('subprocess').run('ninja')\nexcept BaseException: os.abort()",
            0,
            "would start a build",
        ),
    ],
    ids=range(9),
)
@pytest.mark.slow
def test_the_package_must_import(ninjafix, light, binaries, tmp_path, code, status, words):
    path = wheel(
        tmp_path / "index",
        "ops",
        {"_C.so": binaries["good"], "__init__.py": INIT + code, "helpers.py": ""},
    )
    said = ninjafix("run", "--", *light.uv, path, status=status).err
    assert words in said and "it imports with" not in said
    assert ("will not work" in said) == bool(status)


def test_a_library_with_no_init_function_is_only_loaded(ninjafix, light, tmp_path):
    def install(source):
        uses_torch = "namespace c10 { void initLogging(); }\nvoid f() { c10::initLogging(); }\n"
        library = environments.compiled(tmp_path / "a.so", source=uses_torch + source)
        path = wheel(tmp_path / "index", "ops", {"_C.so": library, "__init__.py": ""})
        return ninjafix("run", "--", *light.uv, "--reinstall", "--no-cache", path, status=None)

    assert install("").status == 0
    result = install("void never_built(); void (*volatile g)() = never_built;")
    assert result.status == 1 and "never_built" in result.err


@slow
def test_an_import_that_would_build_leaves_no_lock(ninjafix, env, binaries, tmp_path):
    code = "from torch.utils.cpp_extension import load\nload('x', [__file__], build_directory=__path__[0])"
    path = wheel(tmp_path / "index", "ops", {"_C.so": binaries["good"], "__init__.py": code})
    assert "would start a build" in ninjafix("run", "--", *env.pip, "--no-deps", path).err
    assert not (env.site / "ops/lock").exists()


@slow
def test_a_wheel_gets_the_same_proof(ninjafix, light, tmp_path):
    folder = project(tmp_path / "ops")
    pip = [
        light.python,
        "-m",
        "pip",
        "wheel",
        "--no-build-isolation",
        "-w",
        tmp_path / "out",
        folder,
    ]
    assert "it imports with torch" in ninjafix("run", "-v", "--", *pip).err
    (folder / "ops/__init__.py").write_text("from torch._six import PY3")
    assert "torch._six" in ninjafix("run", "--", *pip, status=1).err


def test_a_build_that_does_not_work_fails_the_command(ninjafix, cuda_project, cuda_home):
    built = cuda_project(cuda_home, "-gencode=arch=compute_90,code=sm_90")
    said = ninjafix(
        "run", "--arch", "9.0", "--gpu", "A100", "--", "ninja", "-C", built.dir, status=1
    ).err
    assert "will not work" in said


def test_a_failed_test_of_the_compiler_does_not(ninjafix, cuda_home, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(cuda_home))
    (tmp_path / "probe.cu").write_text("no such thing")
    (tmp_path / "Makefile").write_text("all:\n\t-nvcc -c probe.cu\n")
    assert "will not work" not in ninjafix("run", "make", cwd=tmp_path).err


@slow
@pytest.mark.parametrize("case", ["built", "broken", "turned off", "broken, with a GPU named"])
def test_the_gpu_half_with_no_gpu_visible(ninjafix, light, optional_gpu, monkeypatch, case):
    if "broken" in case:
        (optional_gpu / "k.cu").write_text("no such thing")
    if case == "turned off":
        monkeypatch.setenv("OPS_NO_CUDA", "1")
    gpu = ["--gpu", "A100"] * (case not in ("built", "broken"))
    said = ninjafix("run", *gpu, "--", *light.uv, optional_gpu, status=int("named" in case)).err
    assert light.works() == ("named" not in case)
    assert ("Trying without it" in said) == ("it has no GPU code" in said) == (case == "broken")
    assert ("Verified: it contains sm_75" in said) == (case == "built")
    ninjafix("check", *gpu)


@slow
def test_an_old_build_folder_is_not_reused(ninjafix, light, optional_gpu):
    """Its module is newer than the sources, and has no GPU half."""
    subprocess.run([light.python, "setup.py", "-q", "build"], cwd=optional_gpu, check=True)
    ninjafix("run", "--gpu", "A100", "--", *light.uv, optional_gpu)
    assert tools.cuobjdump_targets(next(light.site.glob("ops/_C*"))) >= {"sm_80"}


@slow
def test_a_cached_module_that_does_not_link_against_torch(ninjafix, env, tmp_path, monkeypatch):
    folder = extensions.package(tmp_path / "demo")
    sdist(folder, tmp_path / "index")
    monkeypatch.setenv("PIP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("LDFLAGS", "-Wl,--as-needed")
    monkeypatch.delenv("PIP_NO_CACHE_DIR", raising=False)
    ninjafix("run", "--gpu", "9.0", "--no-ptx", "--", *env.pip, "demo")
    (binary,) = env.site.glob("demo*.so")
    assert "libc10" not in subprocess.check_output(["readelf", "-d", binary], text=True)
    subprocess.run([env.python, "-m", "pip", "uninstall", "-qy", "demo"], check=True)
    result = ninjafix("run", "--gpu", "8.0", "--", *env.pip, "demo")
    assert "Using cached demo" in result.out and "came from a cache" in result.err
    assert "sm_80" in tools.cuobjdump_targets(binary)


@slow
def test_setup_py_gets_no_invented_facts(ninjafix, tmp_path):
    code = "import torch\nfor n in 0, 1: print(torch.cuda.get_device_properties(n).multi_processor_count)"
    (tmp_path / "setup.py").write_text(code)
    result = ninjafix("run", "--gpu", "T4,8.6", "python", "setup.py", cwd=tmp_path, status=1)
    assert result.out == "40\n" and "only that GPU can tell" in result.err


@pytest.mark.gpu
def test_the_driver_loads_the_code(ninjafix, cuda_project, tmp_path):
    if not subprocess.getoutput("nvidia-smi -L").startswith("GPU"):
        pytest.skip("needs a GPU")
    home = os.path.dirname(os.path.dirname(os.path.realpath(subprocess.getoutput("which nvcc"))))
    built = cuda_project(home, "-gencode=arch=compute_75,code=sm_75")
    assert any(
        fact.startswith("loads on") for fact in ninjafix("fix", "--json", built).build["verified"]
    )
    # PTX that the driver rejects, although its header names a target that fits.
    ninjafix("revert", built)
    built = cuda_project(home, "-gencode=arch=compute_75,code=compute_75 -Xfatbin -compress=false")
    assert built.load() == 42
    built.binary.write_bytes(built.binary.read_bytes().replace(b"\nret;", b"\nrot;"))
    machine, result = Machine(), Verification()
    prove_gpu_code([built.binary], machine.driver.gpus, machine, Manual(""), result)
    assert "The driver cannot load compute_75" in result.findings[0].message


@slow
@pytest.mark.parametrize(
    "command",
    [
        "{uv} build --wheel --no-build-isolation -p {python}",
        "sh -c '{python} -m pip wheel --no-build-isolation -wout .'",
        "{uv} pip install -p {python} --no-build-isolation --prefix ../there .",
        "{python} setup.py build_ext --inplace",
    ],
)
def test_other_ways_to_build_get_it_too(ninjafix, light, tmp_path, command):
    folder = project(tmp_path / "ops")
    (folder / "setup.py").write_text("import torch" + (folder / "setup.py").read_text())
    argv = shlex.split(command.format(uv=tools.BIN / "uv", python=light.python))
    ninjafix("run", "--", *argv, cwd=folder)
    (folder / "ops/__init__.py").write_text("import torch._thnn")
    (folder / "setup.py").touch()
    assert "torch._thnn" in ninjafix("run", "--", *argv, cwd=folder, status=1).err


@slow
def test_kernels_that_are_all_compiled_out(ninjafix, light, optional_gpu):
    (optional_gpu / "k.cu").write_text(f"#ifdef WITH_CUDA{KERNEL}#endif\n")
    said = ninjafix("run", "--gpu", "A100", "--", *light.uv, optional_gpu, status=1).err
    assert "built-without-cuda" in said


@slow
def test_a_package_that_loads_one_of_two_halves(ninjafix, light, tmp_path):
    """As torch-scatter does. Each half registers the same operators."""
    once = """
    #include <cstdlib>
    namespace c10 { void initLogging(); }
    void (*volatile used)() = c10::initLogging;
    static int registered = getenv("REGISTERED") ? (abort(), 0) : setenv("REGISTERED", "1", 1);
    """
    half = environments.compiled(tmp_path / "half.so", source=once)
    load = "import ctypes, torch; ctypes.CDLL(__path__[0] + '/_a_cuda.so')"
    wheel(tmp_path / "index", "ops", {"__init__.py": load, "_a_cpu.so": half, "_a_cuda.so": half})
    assert "checked 1 package" in ninjafix("run", "--", *light.pip, "ops").err
