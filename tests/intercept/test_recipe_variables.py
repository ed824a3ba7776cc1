"""What a real setup.py sees under `run` because of its recipe."""

import sys

import pytest

from ninjafix.intercept.target_variables import ARCH_LIST, for_setup_py
from ninjafix.model.policy import Policy
from ninjafix.model.targets import CHOSEN_TARGETS
from ninjafix.packages.recipes import recipe_named
from tests.support.recipes import write_recipes

SETUP = """
import os, sys
if False:
    import torch
    setup(name="{name}"), "--cpp_ext", "FLASH_ATTENTION_SKIP_CUDA_BUILD"
print({shown})
"""
ARCHS = "FLASH_ATTN_CUDA_ARCHS"


@pytest.fixture
def setup_py(ninjafix, tmp_path):
    def run(name, shown, *options, arguments=()):
        (tmp_path / "setup.py").write_text(SETUP.format(name=name, shown=shown))
        command = [sys.executable, "setup.py", *arguments]
        return ninjafix("run", *options, "--", *command, cwd=tmp_path)

    return run


@pytest.mark.parametrize(
    ("name", "chosen", "values"),
    [
        ("flash-attn", "8.6;8.9;9.0+PTX", ["80;90"]),
        ("flash-attn", "10.3;12.1", ["100;120"]),
        ("flash-attn", "7.5+PTX", []),
        ("tinycudann", "7.5;8.6+PTX", ["75,86"]),
        ("natten", "8.6;10.0+PTX", ["8.6;10.0"]),
        ("ops", "8.6", []),
    ],
)
def test_targets_are_written_as_the_package_reads_them(name, chosen, values):
    env = {ARCH_LIST: chosen, CHOSEN_TARGETS: "sm_86"}
    found = for_setup_py(recipe_named(name), Policy(gpu=("8.6",)), env)
    assert [variable.value for variable in found] == values


@pytest.mark.slow
def test_the_packages_own_variable_is_set_and_announced(setup_py):
    result = setup_py("flash_attn", f"os.getenv({ARCHS!r})", "--gpu", "8.6")
    assert result.out == "80\n"
    assert result.err.count(f"{ARCHS}=80 (for the GPUs given)") == 1


@pytest.mark.parametrize(
    ("options", "variables"),
    [
        ([], {}),
        (["--gpu", "8.6"], {ARCHS: "90"}),
        (["--gpu", "8.6"], {ARCHS: ""}),
        (["--gpu", "8.6"], {"FLASH_ATTENTION_SKIP_CUDA_BUILD": "TRUE"}),
    ],
)
@pytest.mark.slow
def test_it_is_left_alone(setup_py, monkeypatch, options, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    result = setup_py("flash_attn", f"os.getenv({ARCHS!r})", *options)
    assert result.out == f"{variables.get(ARCHS)}\n"


@pytest.mark.parametrize(("users", "jobs"), [("", "1"), ("7", "7")])
@pytest.mark.slow
def test_jobs_follow_the_recipes_memory(setup_py, monkeypatch, users, jobs):
    write_recipes("[ops]\ngb_per_job = 100_000")
    monkeypatch.setenv("MAX_JOBS", users)
    result = setup_py("ops", "os.getenv('MAX_JOBS')", "--fast")  # with which `run` sets it first
    assert result.out == f"{jobs}\n"
    assert ("needs 100000 GB" in result.err) == (not users)


@pytest.mark.parametrize("typed", [[], ["--cpp_ext"]])
@pytest.mark.slow
def test_an_old_setup_py_gets_its_argument_once(setup_py, monkeypatch, typed):
    monkeypatch.setenv("APEX_CPP_EXT", "1")
    monkeypatch.setenv("APEX_CUDA_EXT", "1")  # this setup.py does not know its argument
    assert setup_py("apex", "*sys.argv[1:]", arguments=typed).out == "--cpp_ext\n"
