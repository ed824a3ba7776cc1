"""`explain`, `check`, `doctor` and `fix` give one broken thing the same remedy."""

import json
import os
import time

import pytest

from ninjafix.failures.common.catalogue import catalogue
from tests.logs.test_cures import BUILDS, for_a_future_glibc
from tests.support import environments, fakes, tools
from tests.support.environments import MODULE, wheel
from tests.support.project import PLAIN, Project

NO_IMAGE = "RuntimeError: CUDA error: no kernel image is available for execution on the device"


def with_an_old_torchs_standard(root, *_):
    source = "#include <ATen/ATen.h>\n" + PLAIN
    return Project(
        root, {"a.cpp": source}, cflags=f"-std=c++14 -isystem {tools.torch_dir()}/include"
    )


def with_a_dead_lock(root, *_):
    project = Project(root, {"a.cpp": PLAIN}, cflags=fakes.torch(root / "env", "2.4.0"))
    (project.dir / "lock").touch()
    os.utime(project.dir / "lock", (time.time() - 86400,) * 2)
    return project


def with_a_lost_source(root, *_):
    project = Project(root, {"a.cpp": PLAIN})
    next(root.rglob("a.cpp")).unlink()
    return project


# The builds in which `check` sees the fault before any compiler has run.
SEEN_IN_BUILDS = {
    **{
        code: BUILDS[code]
        for code in (
            *("arch-unsupported", "flag-unsupported", "header-missing", "host-compiler-clash"),
            *("host-compiler-unfit", "library-missing", "nvcc-missing", "python-headers-missing"),
            *("removed-api", "std-unsupported", "toolkit-broken"),
        )
    },
    "std-too-low": with_an_old_torchs_standard,
    "stale-lock": with_a_dead_lock,
    "source-missing": with_a_lost_source,
}
IN_PACKAGES = ("stale-binary", "extension-absent", "glibc-old", "library-missing")
OF_TORCH = {
    # torch and its CUDA, the GPU, the driver, and what a log says of them
    "torch-cannot-run": (
        "2.9.1+cu126",
        "12.6",
        "RTX 5090",
        "12.0",
        "580.65.06",
        f"sm_120 is not compatible with the current PyTorch installation.\n{NO_IMAGE}",
    ),
    "torch-cpu-only": (
        "2.15.0+cpu",
        None,
        "RTX 3090",
        "8.6",
        "580.65.06",
        "AssertionError: Torch not compiled with CUDA enabled",
    ),
    "driver-old": (
        "2.9.1+cu130",
        "13.0",
        "RTX 3090",
        "8.6",
        "535.54.03",
        "RuntimeError: The NVIDIA driver on your system is too old (found version 12020).",
    ),
}


@pytest.fixture
def explained(ninjafix):
    """The words and the command that `explain` gives for a log's first finding."""

    def explain(log, code):
        finding = json.loads(ninjafix("explain", "--json", input=log, status=1).out)["findings"][0]
        assert finding["code"] == code
        return finding["fix"].replace(" Run: ", "\n")

    return explain


def fix_of(report, code):
    return next(finding["fix"] for finding in report["findings"] if finding["code"] == code)


@pytest.mark.slow
@pytest.mark.parametrize("code", SEEN_IN_BUILDS)
def test_a_build(code, ninjafix, explained, tmp_path, cuda_project, cuda_home):
    build = SEEN_IN_BUILDS[code](tmp_path, cuda_project, cuda_home)
    checked = fix_of(ninjafix("check", "--json", build, status=1).build, code)
    planned = fix_of(ninjafix("fix", "--dry-run", "--json", build, status=None).build, code)
    log = f"ninja: Entering directory `{build.dir}'\n{catalogue()[code].examples[0]}\n"
    words, _, command = explained(log, code).partition("\n")
    assert words == checked.partition("\n")[0] == planned.partition("\n")[0]
    assert command in (f"ninjafix fix {build.dir}", checked.partition("\n")[2])


@pytest.mark.parametrize("code", IN_PACKAGES)
@pytest.mark.slow
def test_a_package(code, ninjafix, explained, env, binaries, tmp_path):
    old_runtime = tmp_path / "libcudart.so.9"
    environments.compiled(old_runtime, "-Wl,-soname,libcudart.so.9")
    make = {
        "stale-binary": lambda: {"_C.so": binaries["stale"]},
        "extension-absent": dict,
        "glibc-old": lambda: {"_C.so": for_a_future_glibc(tmp_path)},
        "library-missing": lambda: {
            "_C.so": environments.compiled(
                tmp_path / "a.so", "-xnone", "-Wl,--no-as-needed", str(old_runtime), source=MODULE
            )
        },
    }
    env.unpack("ops", make[code]())
    log = env.output(
        "import traceback\ntry: import torch, ops\nexcept ImportError: print(traceback.format_exc())"
    )
    remedies = {
        fix_of(
            json.loads(ninjafix(command, "--json", "--package", "ops", status=1).out)["packages"][
                0
            ],
            code,
        )
        for command in ("check", "fix")
    }
    remedies |= {explained(log, code), explained(log.replace(str(env.prefix), "/elsewhere"), code)}
    (remedy,) = remedies
    assert remedy.endswith("\nninjafix fix --download --package ops")


@pytest.mark.parametrize("code", OF_TORCH)
def test_torch_itself(code, ninjafix, explained, tmp_path, monkeypatch):
    version, cuda, gpu, capability, driver, error = OF_TORCH[code]
    flags = fakes.torch(tmp_path / "env", version, cuda, [80, 90] if cuda else ())
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "env/lib/python3.8/site-packages"))
    fakes.gpu(tmp_path, monkeypatch, gpu, capability, driver)
    remedies = {fix_of(json.loads(ninjafix("doctor", "--json").out), code)}
    remedies.add(explained(f"PyTorch version: {version}\nNVIDIA GeForce {gpu}\n{error}\n", code))
    if code == "torch-cannot-run":
        build = Project(tmp_path, {"k.cu": ""}, cuda_cflags=flags, nvcc="nvcc")
        for command in ("check", "fix"):
            remedies.add(fix_of(ninjafix(command, "--json", build, status=1).build, code))
    (arguments,) = {remedy.rpartition(" -m pip install ")[2] for remedy in remedies}
    assert f"torch=={version.partition('+')[0]} " in arguments
    assert arguments.endswith("/cu126" if code == "driver-old" else "/cu130")


def test_a_wheel(ninjafix, explained, env, binaries, tmp_path):
    fitting = wheel(tmp_path, "ops", {"_C.so": binaries["good"]})
    other = wheel(tmp_path, "ops", {}, tag="cp36-cp36m-linux_x86_64")
    checked = json.loads(ninjafix("check", "--json", other, status=1).out)["packages"][0]
    log = f"ERROR: {other} is not a supported wheel on this platform.\n"
    assert explained(log, "wheel-unfit") == fix_of(checked, "wheel-unfit")
    assert fix_of(checked, "wheel-unfit").endswith(str(fitting))
