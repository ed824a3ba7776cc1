"""When a log's paths exist here, `explain` looks at them, and neither changes nor runs anything."""

import json

import pytest

from tests.support import fakes
from tests.support.environments import Env, project
from tests.support.project import snapshot


def traceback(file, error):
    return f'Traceback (most recent call last):\n  File "{file}", line 2, in f\n    f()\n{error}\n'


@pytest.fixture
def first(ninjafix):
    def explain(log):
        return json.loads(ninjafix("explain", "--json", input=log, status=1).out)["findings"][0]

    return explain


def test_a_swallowed_import_gets_its_real_cause(first, env, binaries):
    log = traceback(env.site / "ops/__init__.py", "NameError: name '_C' is not defined")
    assert first(log)["code"] == "extension-absent"
    env.unpack("ops", {"_C.so": binaries["stale"]})
    found = first(log)
    assert (found["code"], found["evidence"]) == ("stale-binary", log.splitlines()[-1])
    assert found["fix"].endswith("Run: ninjafix fix --download --package ops")


def test_another_environment_is_read_but_its_python_is_not_run(first, env, binaries, tmp_path):
    other = Env(tmp_path / "other")
    other.unpack("ops", {"_C.so": binaries["stale"]})
    other.python.unlink()
    fakes.script(other.python, f"touch {tmp_path}/ran")
    before = snapshot(other.prefix)
    found = first(traceback(other.site / "ops/__init__.py", "RuntimeError: ops is unusable"))
    assert found["code"] == "stale-binary"
    assert found["fix"].endswith(f"--package ops --python {other.python}")
    assert not (tmp_path / "ran").exists()
    assert snapshot(other.prefix) == before


def test_a_package_that_was_repaired_since(first, env, binaries):
    binary = env.unpack("ops", {"_C.so": binaries["good"]}) / "_C.so"
    found = first(f"ImportError: {binary}: undefined symbol: _ZN2at4goneEv\n")
    assert "ops 1.0 now looks right" in found["message"]
    assert not found["repairable"]


def test_a_checkout_that_hides_the_installed_package(first, env, binaries, tmp_path):
    env.unpack("ops", {"_C.so": binaries["good"]})
    init = project(tmp_path / "source") / "ops/__init__.py"
    log = traceback(init, f"ImportError: cannot import name '_C' from 'ops' ({init})")
    found = first(log)
    assert "hides the installed ops" in found["message"]
    assert "pip" not in found["fix"]


def test_the_setup_py_of_an_unbuilt_module_is_found(first, env, tmp_path):
    (tmp_path / "app/lib/knn").mkdir(parents=True)
    (tmp_path / "app/lib/knn/setup.py").write_text("CUDAExtension('knn_cuda', ['k.cu'])")
    (tmp_path / "app/setup.py").write_text("setup(name='app')")
    (tmp_path / "app/a.py").touch()
    log = traceback(tmp_path / "app/a.py", "ModuleNotFoundError: No module named 'knn_cuda'")
    assert first(log)["fix"].endswith(f"-e {tmp_path}/app/lib/knn")


@pytest.mark.parametrize(("cuda", "code"), [(None, "torch-cpu-only"), ("12.4", "nvcc-missing")])
def test_the_installed_torch_decides_about_cuda_home(first, tmp_path, cuda, code):
    fakes.torch(tmp_path / "old", "2.4.1", cuda)
    fakes.script(tmp_path / "old/bin/python", "false")
    file = tmp_path / "old/lib/python3.8/site-packages/torch/utils/cpp_extension.py"
    error = "OSError: CUDA_HOME environment variable is not set."
    assert first(traceback(file, error))["code"] == code


def test_the_build_gives_the_cause_that_the_log_hides(first, cuda_project, cuda_home):
    build = cuda_project(cuda_home, "-arch=sm_70")
    found = first(f"ninja: Entering directory `{build.dir}'\nninja: build stopped: failed.\n")
    assert found["code"] == "arch-unsupported"
    assert found["fix"].endswith(f"Run: ninjafix fix {build.dir}")
