"""`check` finds packages that load, and yet do not work with this torch, CUDA or GPU."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ninjafix.machine.torch import Torch
from ninjafix.machine.torch_abi import compare_assertions
from tests.support import environments, tools
from tests.support.environments import MODULE, TAG, compiled

slow = pytest.mark.slow
PUBLISHED = TAG.replace("linux", "manylinux_2_28")
STABLE = MODULE.replace(
    "namespace c10 { int removed_long_ago(); void initLogging(); }",
    'extern "C" void aoti_torch_dtype_float32();',
)
STABLE = STABLE.replace("c10::initLogging", "aoti_torch_dtype_float32")


def real(tmp_path, *names):
    folder = tmp_path / "real"
    install = ["uv", "pip", "install", "-q", "-p", sys.executable, "--no-deps", "--target", folder]
    subprocess.run([*install, *names], check=True)
    return folder


@pytest.mark.parametrize(
    ("evidence", "is_stale"),
    [
        ({"version": "1.0+pt210cu130"}, True),
        ({"version": "1.0+pt214cu130"}, False),
        ({"metadata": "Requires-Dist: torch==2.10.0\n", "tag": PUBLISHED}, True),
        ({"metadata": "Requires-Dist: torch==2.14.0\n", "tag": PUBLISHED}, False),
        ({"metadata": "Requires-Dist: torch>=2.10\n", "tag": PUBLISHED}, False),
        ({"version.py": "__torch_version__ = '2.10.0+cu130'\n"}, True),
    ],
    ids=str,
)
def test_a_binary_whose_symbols_all_resolve(ninjafix, env, binaries, evidence, is_stale):
    more = dict(evidence)
    env.unpack("ops", {"_C.so": binaries["good"], "version.py": more.pop("version.py", "")}, **more)
    assert (
        ninjafix("check", "--json", status=int(is_stale)).packages["ops"]
        == ["stale-binary"] * is_stale
    )


def test_the_stable_abi_survives(ninjafix, env, tmp_path):
    binary = compiled(tmp_path / "stable.so", "-ltorch_cpu", source=STABLE)
    env.unpack("ops", {"_C.so": binary}, version="1.0+pt210cu130")
    assert ninjafix("check", "--json").packages["ops"] == []


def test_an_install_date_is_only_a_suspicion(ninjafix, light, binaries):
    folder = light.unpack("ops", {"_C.so": binaries["good"]})
    assert "No findings" in ninjafix("check").out
    os.utime(folder / "_C.so", (time.time() - 86400,) * 2)
    assert "was built before torch" in ninjafix("check").out


@slow
def test_real_binaries_tell_by_their_assertions(tmp_path):
    """Both are from the makers' wheels, for torch 2.13 and 2.10. Nothing else names those."""
    other = Torch(str(next(tools.tool("torch-2.13").glob("lib/*/site-packages/torch"))))
    for version, name in (("0.28.0", "_C.so"), ("0.25.0", "image.so")):
        binary = real(tmp_path / version, f"torchvision=={version}") / "torchvision" / name
        assert compare_assertions(binary, Torch(str(tools.torch_dir()))).evidence
        assert bool(compare_assertions(binary, other).evidence) == (version == "0.25.0")


@slow
def test_a_module_built_with_other_headers(ninjafix, env, tmp_path):
    include = next(tools.tool("torch-2.13").glob("lib/*/site-packages/torch/include"))
    edited = shutil.copytree(include / "c10", tmp_path / "torch/include/c10")
    header = edited / "core/MemoryFormat.h"
    header.write_text("\n" * 7 + header.read_text())
    uses = "#include <c10/core/MemoryFormat.h>\n"
    uses += "auto f(c10::IntArrayRef a) { return c10::get_channels_last_strides_2d(a); }\n"
    for folder, status in ((tools.torch_dir() / "include", 0), (edited.parent, 1)):
        flags = ["-std=c++20", f"-I{folder}", f"-I{include}"]
        env.unpack("ops", {"_C.so": compiled(tmp_path / "a.so", *flags, source=uses + MODULE)})
        said = ninjafix("check", status=status).out
    assert "assertion from c10/core/MemoryFormat.h" in said and "undefined symbol" not in said


@slow
def test_real_packages_that_cannot_work_here(ninjafix, light, tmp_path, monkeypatch):
    folder = real(tmp_path, "torchaudio==2.11.0", "bitsandbytes==0.49.0", "torchcodec==1.0.0")
    torch = tmp_path / "shared/torch"
    shutil.rmtree(torch / "lib")
    for name in ("lib", "include"):
        (torch / name).symlink_to(tools.torch_dir() / name)
    torch.with_name("nvidia").symlink_to(tools.torch_dir().with_name("nvidia"))
    monkeypatch.setenv("PYTHONPATH", str(folder))

    def codes(*options):
        return ninjafix("check", "--json", *options, status=None).packages

    has_ffmpeg = any(Path("/usr/lib").glob("*/libavdevice.so.*"))
    codec = [] if has_ffmpeg else ["library-missing"]
    assert codes() == {"bitsandbytes": [], "torchaudio": [], "torchcodec": codec}
    assert all("torch-cannot-run" in found for found in codes("--gpu", "V100").values())
    text = (torch / "version.py").read_text()
    (torch / "version.py").unlink()
    (torch / "version.py").write_text(text.replace("'13.0'", "'13.2'"))
    assert codes()["torchaudio"] == codes()["bitsandbytes"] == ["stale-binary"]


@pytest.mark.slow
def test_the_code_of_one_file_does_not_stand_for_another(ninjafix, env, tmp_path):
    nvcc = [tools.wheel_toolkit() / "bin/nvcc", "-Xcompiler=-fPIC", "-c"]
    sources = {"75": "__global__ void a() {}", "80": "__global__ void b() {}", "90": "int c;"}
    for number, text in sources.items():
        (tmp_path / f"{number}.cu").write_text(text)
        target = f"-gencode=arch=compute_{number},code=sm_{number}"
        subprocess.run([*nvcc, target, f"{number}.cu"], cwd=tmp_path, check=True)
    both = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in (75, 80)]
    subprocess.run([*nvcc, *both, "80.cu", "-o", "both.o"], cwd=tmp_path, check=True)
    runtime = tools.wheel_toolkit() / "lib/libcudart.so.13"

    def check(gpu, *numbers):
        objects = [tmp_path / f"{number}.o" for number in numbers]
        env.unpack(
            "ops", {"_C.so": environments.compiled(tmp_path / "a.so", "-xnone", *objects, runtime)}
        )
        return ninjafix("check", "--json", "--gpu", gpu, status=None).packages["ops"]

    assert check("A100", "80", "90") == []
    assert check("H100", "80", "90") == ["arch-cannot-run"]  # its sm_90 has no kernel
    assert check("A100", "75", "80") == ["arch-cannot-run"]
    assert check("A100", "75", "both") == []  # as vllm has kernels for Turing alone
