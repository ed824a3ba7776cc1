"""`check` and `doctor` on installed packages, wheels and binaries."""

import json
import subprocess
import sys
import zipfile

import pytest

from tests.support import fakes, tools
from tests.support.environments import INIT, MODULE, SUFFIX, TAG, compiled, project, wheel
from tests.support.project import KERNEL, library, snapshot

pytestmark = pytest.mark.slow

OTHER_PYTHON = ".cpython-37m-x86_64-linux-gnu.so"
LAZY = {"__init__.py": "import torch\n"}


@pytest.fixture(scope="module")
def built(binaries, tmp_path_factory):
    folder, cuda = tmp_path_factory.mktemp("built"), tools.wheel_toolkit()
    nvcc = (cuda / "bin/nvcc", "-x", "cu", "-Xcompiler", "-fPIC", "-cudart", "none")
    found = dict(binaries)
    for target in ("75", "90a"):
        flag = f"-gencode=arch=compute_{target},code=sm_{target}"
        found[target] = compiled(
            folder / f"{target}.so", flag, source=MODULE + KERNEL, compiler=nvcc
        )
    for name in ("avcodec", "cudart_of_old"):
        flags = ("-Wl,--no-as-needed", f"-L{library(folder / name, name, 1)}", f"-l{name}")
        found[name] = compiled(folder / f"{name}.so", *flags)
    defines = "namespace c10 { int removed_long_ago() { return 1; } }"
    found["defines"] = compiled(folder / "defines.so", source=defines)
    string = compiled(
        folder / "string.so", source=f"{MODULE}#include <string>\nstd::string s(99, 1);"
    )
    found["glibc"] = string.replace(b"GLIBC_2.2.5", b"GLIBC_9.9.9")
    found["libstdc++"] = string.replace(b"GLIBCXX_3.4.21", b"GLIBCXX_9.9.99")
    found["truncated"] = found["good"][:3000]
    found["arm"] = found["good"][:18] + b"\xb7\0" + found["good"][20:]
    found["macos"] = b"\xcf\xfa\xed\xfe" + bytes(99)
    return found


REPORTS = {
    "another torch": ({"_C.so": "stale"}, "stale-binary", "1 symbol that torch"),
    "another torch, loaded later": (
        {**LAZY, "lib/libops.so": "stale"},
        "stale-binary",
        "ops/lib/libops.so",
    ),
    "every variant stale": (
        {**LAZY, "core4.so": "stale", "core5.so": "stale"},
        "stale-binary",
        "core4",
    ),
    "another GPU": ({"_C.so": "75"}, "arch-cannot-run", "sm_75, which A100"),
    "only for a newer GPU": ({"_C.so": "90a"}, "arch-cannot-run", "sm_90a"),
    "another CUDA": (
        {**LAZY, "a.so": "good", "b.so": "cudart_of_old"},
        "library-missing",
        "another CUDA",
    ),
    "an imported module's library": (
        {"_C.so": "avcodec", "b.so": "good"},
        "library-missing",
        "libavcodec.so",
    ),
    "a newer glibc": ({"_C.so": "glibc"}, "glibc-old", "GLIBC_9.9.9"),
    "a newer libstdc++": ({"_C.so": "libstdc++"}, "libstdcxx-old", "GLIBCXX_9.9.99"),
    "another Python": ({f"_C{OTHER_PYTHON}": "good"}, "extension-absent", "another Python"),
    "never built": ({}, "extension-absent", "imports ops._C"),
    "never built, used by a submodule": (
        {**LAZY, "nms.py": "from ops import _C"},
        "extension-absent",
        "ops/nms.py",
    ),
    "a top-level module never built": (
        {"__init__.py": "import torch, ops_cuda"},
        "extension-absent",
        "ops_cuda",
    ),
    "truncated": ({"_C.so": "truncated"}, "extension-absent", "truncated"),
    "another processor": ({"_C.so": "arm"}, "extension-absent", "processor"),
    "another system": ({"_C.so": "macos"}, "extension-absent", "system"),
}
SILENT = {
    "healthy": {f"_C{SUFFIX}": "good"},
    "one variant of several works": {**LAZY, "core4.so": "stale", "core5.so": "good"},
    "variants for other versions of torch": {
        **LAZY,
        "ops_torch24.so": "stale",
        "ops_torch25.so": "stale",
    },
    "one for each FFmpeg": {"_C.so": "good", "ffmpeg5.so": "avcodec", "ffmpeg6.so": "avcodec"},
    "an optional codec": {"_C.so": "good", "libsox.so": "avcodec"},
    "a bundled library": {"_C.so": "avcodec", "../ops.libs/libavcodec.so": "defines"},
    "an extra for one GPU": {**LAZY, "_C_cutlass_90a.so": "90a"},
    "an extra for another Python": {"_C.so": "good", f"_C_fp8{OTHER_PYTHON}": "stale"},
    "builds for several Pythons": {f"_C{SUFFIX}": "good", f"_C{OTHER_PYTHON}": "stale"},
    "builds for several processors": {**LAZY, "x86/a.so": "good", "arm/a.so": "arm"},
    "its own name in torch's namespace": {"_C.so": "stale", "libown.so": "defines"},
    "an optional module": {
        "__init__.py": "import torch\ntry:\n    from . import _C\nexcept ImportError:\n    pass"
    },
    "a module built at import": {
        "__init__.py": "import torch\n_C = load()\nfrom . import a",
        "a.py": "from . import _C",
    },
    "an import in a docstring": {"__init__.py": 'import torch\n"""\nfrom . import _C\n"""'},
}


def check(ninjafix, env, built, files, status):
    env.unpack("ops", {path: built.get(kind, kind) for path, kind in files.items()})
    before = snapshot(env.prefix / "lib")
    (report,) = json.loads(ninjafix("check", "--json", "--gpu", "A100", status=status).out)[
        "packages"
    ]
    assert snapshot(env.prefix / "lib") == before
    assert (report["name"], report["version"], report["ok"]) == ("ops", "1.0", not status)
    return report["findings"]


@pytest.mark.parametrize(("files", "code", "words"), REPORTS.values(), ids=REPORTS)
def test_reports(ninjafix, env, built, files, code, words):
    (finding,) = check(ninjafix, env, built, files, status=1)
    assert finding["code"] == code
    assert words in finding["message"]


@pytest.mark.parametrize("files", SILENT.values(), ids=SILENT)
def test_silent(ninjafix, env, built, files):
    assert check(ninjafix, env, built, files, status=0) == []


@pytest.mark.parametrize(
    ("version", "metadata"), [("1.0", "Requires-Dist: torch (==2.4)\r\n"), ("1.0+pt24cu121", "")]
)
def test_the_torch_that_it_was_built_for_is_named(ninjafix, env, built, version, metadata):
    env.unpack("ops", {"_C.so": built["stale"]}, version=version, metadata=metadata)
    assert "was built for torch 2.4." in ninjafix("check", status=1).out


def test_a_deleted_module_and_a_checkout_that_hides_one(ninjafix, env, built, tmp_path):
    folder, checkout = env.unpack("ops", {"_C.so": built["good"]}), project(tmp_path / "checkout")
    assert "hides the installed ops" in ninjafix("check", cwd=checkout, status=1).out
    (folder / "_C.so").unlink()
    assert "has been deleted" in ninjafix("check", status=1).out


@pytest.mark.parametrize("name", ["my-ops", "My_Ops", "my.ops", "my_ops._C"])
def test_any_spelling_names_a_package(ninjafix, env, built, name):
    env.unpack("my_ops", {"_C.so": built["good"]})
    env.unpack("other", {"_C.so": built["stale"]})
    assert ninjafix("check", "--json", "--package", name).packages == {"my_ops": []}


def test_a_damaged_record_does_not_stop_the_others(ninjafix, env, built):
    env.unpack("ops", {"_C.so": built["good"]})
    env.unpack("other", {"_C.so": built["stale"]})
    (env.site / "ops-1.0.dist-info/top_level.txt").write_text("ops")
    (env.site / "ops-1.0.dist-info/RECORD").write_bytes(b"\0\xff garbage")
    result = ninjafix("check", "--json", status=1)
    assert "RECORD is damaged" in result.err
    assert result.packages == {"ops": [], "other": ["stale-binary"]}
    assert "Did you mean ops?" in ninjafix("check", "--package", "opss", status=2).err


def test_an_egg(ninjafix, env, built):
    egg = env.site / "ops-1.0-py3.11-linux-x86_64.egg"
    (egg / "EGG-INFO").mkdir(parents=True)
    (egg / "EGG-INFO/PKG-INFO").write_text("Name: ops\nVersion: 1.0\n")
    (egg / "EGG-INFO/top_level.txt").write_text("ops_cuda\n")
    (egg / f"ops_cuda{SUFFIX}").write_bytes(built["stale"])
    (env.site / "easy-install.pth").write_text(f"./{egg.name}\n")
    assert ninjafix("check", "--json", status=1).packages == {"ops": ["stale-binary"]}


def test_conda_is_left_its_own_package(ninjafix, env, built):
    env.unpack("ops", {"_C.so": built["stale"]})
    (env.prefix / "conda-meta").mkdir()
    files = {"files": ["lib/python3.11/site-packages/ops-1.0.dist-info/RECORD"]}
    (env.prefix / "conda-meta/pytorch_ops-1.0-cuda_0.json").write_text(json.dumps(files))
    before = snapshot(env.site)
    assert "--force-reinstall pytorch_ops" in ninjafix("fix", "--download", status=1).out
    assert snapshot(env.site) == before


@pytest.mark.parametrize(
    ("kind", "tag", "codes", "words"),
    [
        ("good", TAG, [], ""),
        ("good", "cp38-abi3-manylinux_2_17_x86_64.manylinux2014_x86_64", [], ""),
        ("stale", TAG, ["stale-binary"], "another torch"),
        ("good", "cp37-cp37m-linux_x86_64", ["wheel-unfit"], "cp37"),
        ("good", TAG.replace("linux_x86_64", "win_amd64"), ["wheel-unfit"], "win_amd64"),
    ],
)
def test_a_wheel(ninjafix, env, built, tmp_path, kind, tag, codes, words):
    result = ninjafix(
        "check",
        "--json",
        wheel(tmp_path, "ops", {"_C.so": built[kind]}, tag=tag),
        status=len(codes),
    )
    assert result.packages == {"ops": codes}
    assert words in result.out


def test_bad_files_are_named_and_the_others_checked(ninjafix, env, built, tmp_path):
    escaping = wheel(tmp_path, "escapes", {})
    with zipfile.ZipFile(escaping, "a") as archive:
        archive.writestr("../../escaped.py", "")
    (tmp_path / "half.whl").write_bytes(escaping.read_bytes()[:200])
    (tmp_path / "half.so").write_bytes(built["truncated"])
    (tmp_path / "_C.so").write_bytes(built["stale"])
    result = ninjafix(
        "check", escaping, "half.whl", "half.so", "gone.so", "_C.so", cwd=tmp_path, status=2
    )
    for words in (
        "outside its own folder",
        "half.whl is not a valid wheel",
        "half.so is truncated",
        "gone.so: No such",
    ):
        assert words in result.err
    assert "stale-binary" in result.out
    assert list(tmp_path.parent.rglob("escaped.py")) == []


def test_an_installed_binary_leads_to_its_package(ninjafix, env, built):
    folder = env.unpack("ops", {"_C.so": built["stale"], "__init__.py": INIT})
    assert "fix --download --package ops" in ninjafix("check", folder / "_C.so", status=1).out
    assert ninjafix("doctor").out.endswith("These packages do not work: ops.\n")


def doctor(ninjafix, *options):
    return {
        f["code"]: f for f in json.loads(ninjafix("doctor", "--json", *options).out)["findings"]
    }


def test_doctor_checks_torch_against_the_gpu_and_driver(ninjafix, tmp_path, monkeypatch):
    fakes.gpu(tmp_path, monkeypatch, "NVIDIA RTX 5090", "12.0", driver="570.1")
    assert doctor(ninjafix)["driver-old"]["fix"].endswith("/cu128")
    cpu = fakes.torch(tmp_path / "cpu", "2.4.0+cpu").split()[1]
    monkeypatch.setenv("PYTHONPATH", f"{cpu}/../..")
    assert doctor(ninjafix)["torch-cpu-only"]["fix"].endswith("/cu128")
    with open(f"{cpu}/../version.py", "a") as version:
        version.write("\nhip = '6.1.40091'\n")
    assert "torch-cpu-only" not in doctor(ninjafix)


def test_doctor_finds_a_library_that_breaks_torch(ninjafix, tmp_path, monkeypatch):
    folder = library(tmp_path / "old", "nvJitLink", 1)
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{tools.wheel_toolkit()}/lib")
    assert "torch-broken" not in doctor(ninjafix)
    (folder / "libnvJitLink.so").rename(folder / "libnvJitLink.so.13")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{folder}:/other")
    assert doctor(ninjafix)["torch-broken"]["fix"].endswith("export LD_LIBRARY_PATH=/other")


def test_doctor_knows_that_torchs_rpath_wins(ninjafix, tmp_path, monkeypatch):
    folder = library(tmp_path / "old", "nccl", 1)
    (folder / "libnccl.so").rename(folder / "libnccl.so.2")
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    assert "torch-broken" not in doctor(ninjafix)


def test_real_packages(ninjafix, tmp_path, monkeypatch):
    def codes(folder, *names):
        pip = [
            sys.executable,
            "-m",
            "pip",
            "install",
            "-q",
            "--no-deps",
            "--no-compile",
            "-t",
            tmp_path / folder,
        ]
        subprocess.run([*pip, *names], check=True)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / folder))
        return ninjafix("check", "--json", "--gpu", "A100", status=None).packages

    stale = codes(
        "stale",
        "torchvision==0.20.1",
        "torchaudio==2.5.1",
        "xformers==0.0.28.post3",
        "torchtext==0.18.0",
        "torchao==0.9.0",
    )
    assert [found[0] for found in stale.values()] == ["stale-binary"] * 5
    healthy = codes("healthy", *(tools.REPOSITORY / "benchmarks/healthy.txt").read_text().split())
    assert {"torchao", "bitsandbytes", "fbgemm_gpu-cpu"} <= set(healthy)
    assert {name: found for name, found in healthy.items() if found} == {}
