"""`fix` and `run` give a package its optional modules, with the real pip and uv."""

from types import SimpleNamespace

import pytest

from ninjafix.machine.python import Python
from ninjafix.packages.build_record import FILE, BuildRecord
from ninjafix.packages.candidates import Candidates
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.installer import Index
from ninjafix.packages.replay import variables_to_replay
from tests.support.recipes import BY_ARGUMENT, BY_VARIABLE, apex

slow = pytest.mark.slow
BACKEND = "[build-system]\nrequires = []\nbuild-backend = 'setuptools.build_meta'"


def compiled(env):
    return sorted(path.name.partition(".")[0] for path in env.site.glob("*_C.*.so"))


@pytest.fixture
def installed(tmp_path):
    info = tmp_path / "apex-0.1.dist-info"
    info.mkdir()
    (info / "RECORD").write_text("apex_C.so,,\namp_C.so,,\nfmhalib.so,,\n")
    return Distribution(info)


@slow
@pytest.mark.parametrize(
    ("light", "switches"),
    [("pip", BY_VARIABLE), ("pip", BY_ARGUMENT), ("uv", BY_ARGUMENT)],
    ids=["variable", "argument", "uv"],
    indirect=["light"],
)
def test_a_rebuild_has_the_modules_that_it_had(ninjafix, light, install_stale, tmp_path, switches):
    source = apex(tmp_path / "source", switches)
    if switches == BY_ARGUMENT:  # so that every installer passes the argument on
        (source / "pyproject.toml").write_text(BACKEND)
    options = ["--config-settings=--global-option=--cuda_ext"] if switches == BY_ARGUMENT else []
    install_stale(*options, source, APEX_CUDA_EXT="1")
    assert "APEX_CUDA_EXT=1" in ninjafix("fix", "--download", "--package", "apex").err
    assert light.output("import torch, amp_C; print(amp_C.answer)") == "42"
    assert compiled(light) == ["amp_C"]


@slow
@pytest.mark.parametrize(("value", "modules"), [("1", ["apex_C"]), ("0", []), (None, [])])
def test_run_gives_an_old_setup_py_only_what_the_user_asked_for(
    ninjafix, light, tmp_path, monkeypatch, value, modules
):
    if value:
        monkeypatch.setenv("APEX_CPP_EXT", value)
    ninjafix("run", "--", *light.pip, apex(tmp_path / "source", BY_ARGUMENT))
    assert compiled(light) == modules


def test_the_user_and_the_record_win(installed, monkeypatch):
    (installed.info / FILE).write_text(BuildRecord(variables={"APEX_FMHA": "yes"}).as_text())
    monkeypatch.setenv("APEX_CPP_EXT", "0")
    assert variables_to_replay(installed) == {"APEX_CUDA_EXT": "1", "APEX_FMHA": "yes"}


def test_pypi_is_not_asked_for_a_strangers_name(installed):
    installer = SimpleNamespace(indexes=lambda: [Index("https://pypi.org/simple")])
    reasons = []
    python = Python("python", "3.11.0", "/no/env", [], [])
    rules = SimpleNamespace(installer=installer)
    publishers = SimpleNamespace(rules=rules, python=python, wheels=lambda search: [])
    assert list(Candidates(installed, publishers, "2.14.1", reasons.append).find()) == []
    assert reasons == ["The apex on PyPI is someone else's project."]
