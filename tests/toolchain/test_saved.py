"""`env --save` gives a program that no shell starts what this shell has."""

import json
import os
import shutil
import subprocess

import pytest

from tests.support import fakes, tools

pytestmark = pytest.mark.slow


def without_a_shell(env, expression="dict(os.environ)"):
    code = f"import json, os, shutil, subprocess; print(json.dumps({expression}))"
    bare = {"PATH": "/usr/bin:/bin", "HOME": os.environ["HOME"]}
    return json.loads(subprocess.check_output([env.python, "-c", code], env=bare))


def test_exported_variables(ninjafix, env, cuda_home, tmp_path, monkeypatch):
    exported = {
        "CUDA_HOME": str(cuda_home),
        "TORCH_CUDA_ARCH_LIST": "8.0;9.0",
        "CXX": "/usr/bin/env g++",
        "CC": "gcc",
        "CPATH": f"{tmp_path}:{cuda_home}/include",
    }
    for name, value in {**exported, "MAX_JOBS": "3", "HF_TOKEN": "mine"}.items():
        monkeypatch.setenv(name, value)
    for _ in range(2):
        ninjafix("env", "--save")
        seen = without_a_shell(env)
        assert {name: seen.get(name) for name in exported} == exported
        assert not {"MAX_JOBS", "HF_TOKEN"} & set(seen)


def test_programs_on_this_shells_path(ninjafix, env, cuda_home, tmp_path, monkeypatch):
    fakes.script(tmp_path / "ninja/ninja", "echo 1.11.7")
    fakes.script(tmp_path / "gcc/c++", 'exec /usr/bin/g++ "$@"')
    fakes.script(tmp_path / "other/tool", "true")
    for folder in ("ninja", "gcc", "other", cuda_home / "bin"):
        fakes.put_on_path(monkeypatch, tmp_path / folder)
    fakes.compiler(tmp_path / "last/g++", 12)
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path}/last")
    ninjafix("env", "--save")
    assert without_a_shell(env)["CUDA_HOME"] == str(cuda_home)
    assert without_a_shell(env, "shutil.which('g++')") == "/usr/bin/g++"
    found = without_a_shell(env, "[shutil.which(name) for name in ('nvcc', 'c++', 'tool')]")
    assert found == [f"{cuda_home}/bin/nvcc", f"{tmp_path}/gcc/c++", None]
    assert without_a_shell(env, "subprocess.getoutput('ninja --version')") == "1.11.7"


def test_a_relative_path(ninjafix, env, cuda_home, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", "./cuda")
    ninjafix("env", "--save", cwd=tmp_path, env={**os.environ, "PYTHONPATH": str(tools.REPOSITORY)})
    assert without_a_shell(env)["CUDA_HOME"] == str(cuda_home)


def test_saving_again_from_inside_the_environment(env, monkeypatch):
    """There our own Python has run the saved file, and what that set is not the shell's."""
    monkeypatch.setenv("PYTHONPATH", str(tools.REPOSITORY))
    save = [env.python, "-m", "ninjafix", "env", "--save", "--gpu"]
    monkeypatch.setenv("CXX", "g++")
    for gpu in ("8.6", "9.0"):
        subprocess.run([*save, gpu], check=True)
        seen = without_a_shell(env)
        assert (seen["TORCH_CUDA_ARCH_LIST"], seen["CXX"]) == (f"{gpu}+PTX", "g++")
    monkeypatch.delenv("CXX")
    subprocess.run([*save, "9.0"], check=True)
    assert "CXX" not in without_a_shell(env)


def test_wrappers_in_the_cache_are_not_saved(env, cuda_home, own_home, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(cuda_home))
    monkeypatch.setenv("CXX", shutil.which("g++"))
    both = 'eval "$(python -m ninjafix env --install)" && python -m ninjafix env --save'
    subprocess.run(both, shell=True, check=True)
    seen = without_a_shell(env)
    assert (seen["CUDA_HOME"], seen["CXX"]) == (str(cuda_home), shutil.which("g++"))
    assert f"{own_home}/.cache" not in str(seen)
