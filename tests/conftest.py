import json
import os
import signal
import subprocess
import sys
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from tests.support import environments, fakes, tools
from tests.support.project import KERNEL, NEEDS_17, Project

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell starts background jobs with Ctrl-C ignored, and the commands under test would inherit that.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

_STEERING = ("CUDA_HOME", "CUDA_PATH", "TORCH_", "NVCC_", "XDG_", "CONDA_PREFIX", "VIRTUAL_ENV")


@pytest.fixture(scope="session")
def probes(tmp_path_factory):
    """What compilers say of themselves is asked once, and not in each test."""
    return tmp_path_factory.mktemp("probes")


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch, request, probes):
    """No test sees the caches, policy, compiler variables or GPU of whoever runs it."""
    home = tmp_path_factory.mktemp("home")
    (home / ".cache/ninjafix").mkdir(parents=True)
    (home / ".cache/ninjafix/probes").symlink_to(probes)
    for name in [name for name in os.environ if name.startswith(_STEERING)]:
        monkeypatch.delenv(name)
    for name in ("CC", "CXX", "MAX_JOBS", "LIBRARY_PATH", "PYTORCH_NVCC"):
        monkeypatch.delenv(name, raising=False)
    # Installers keep their own settings and downloads.
    real_home = os.path.expanduser("~")
    for name, path in (("PIP_CONFIG_FILE", ".config/pip/pip.conf"), ("PYENV_ROOT", ".pyenv")):
        if name not in os.environ and os.path.exists(f"{real_home}/{path}"):
            monkeypatch.setenv(name, f"{real_home}/{path}")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("tmp")))
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setenv("TORCH_NO_COMPILER_WRAPPER", "1")
    fakes.put_on_path(monkeypatch, tools.BIN)
    if "gpu" not in request.keywords:
        monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)  # containers find the driver by it
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        fakes.put_on_path(monkeypatch, fakes.script(home / "no-gpu/nvidia-smi", "true").parent)
    return home


class Result:
    def __init__(self, process):
        self.status, self.out, self.err = process.returncode, process.stdout, process.stderr
        self.text = self.out + self.err

    @property
    def builds(self):
        document = json.loads(self.out)
        assert document["schema"] == 1
        return document["builds"]

    @property
    def build(self):
        (build,) = self.builds
        return build

    @property
    def packages(self):
        """The finding codes of each package."""
        return {
            p["name"]: [f["code"] for f in p["findings"]] for p in json.loads(self.out)["packages"]
        }

    @property
    def codes(self):
        return [finding["code"] for finding in self.build["findings"]]


@pytest.fixture
def ninjafix():
    """Runs the command. It must end with `status`, unless that is None, and never in a traceback."""

    def run(*arguments, status=0, input="", **options):
        argv = [sys.executable, "-m", "ninjafix", *map(os.fspath, arguments)]
        process = subprocess.run(
            argv, capture_output=True, text=True, errors="replace", input=input, **options
        )
        result = Result(process)
        assert status in (None, result.status), result.text
        assert f'{os.sep}ninjafix{os.sep}cli{os.sep}__init__.py", line' not in result.err
        assert "without repairs" not in result.text
        return result

    return run


@pytest.fixture
def broken(tmp_path):
    """Needs C++17 and asks for 14. Repair: --std 17."""
    sources = {"a.cpp": NEEDS_17, "b.cpp": "int b;\n"}
    return Project(tmp_path, sources, cflags="-std=c++14")


@pytest.fixture
def repaired(broken, ninjafix):
    assert broken.load() is None
    ninjafix("rewrite", "--std", "17", broken)
    ninjafix("rebuild", broken)
    return broken


@pytest.fixture
def cuda_home(tmp_path):
    return tools.installer_toolkit(tmp_path / "cuda")


@pytest.fixture
def cuda_project(tmp_path):
    """Makes a CUDA project as torch would for a CUDA_HOME."""

    def make(home, flags="-arch=sm_80", sources=None, cflags="", **more):
        variables = {
            "nvcc": f"{home}/bin/nvcc",
            "cflags": f"{cflags} -isystem {home}/include",
            "cuda_cflags": f"{cflags} -isystem {home}/include {flags}",
            "ldflags": f"-L{home}/lib64 -lcudart",
        }
        return Project(tmp_path, sources or {"k.cu": KERNEL}, **{**variables, **more})

    return make


@pytest.fixture(scope="session")
def binaries(tmp_path_factory):
    """A Python module that this torch can load, and one that needs a symbol that it lacks."""
    folder = tmp_path_factory.mktemp("binaries")
    return {
        "good": environments.compiled(folder / "good.so"),
        "stale": environments.compiled(folder / "stale.so", "-DSTALE"),
    }


@pytest.fixture
def env(tmp_path, monkeypatch):
    """The active environment. Its installer sees only the wheels in `tmp_path / "index"`."""
    (tmp_path / "index").mkdir()
    for name, value in (("NO_INDEX", "1"), ("FIND_LINKS", str(tmp_path / "index"))):
        monkeypatch.setenv(f"PIP_{name}", value)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "env"))
    return environments.Env(tmp_path / "env")
