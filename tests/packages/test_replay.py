"""What a package's build record asks of a rebuild, and of a wheel that is to replace it."""

import os

import pytest

from ninjafix.model.policy import Policy
from ninjafix.packages import replay
from ninjafix.packages.build_record import FILE, BuildRecord
from ninjafix.packages.distribution import Distribution

CONDAS = "-DNDEBUG -D_FORTIFY_SOURCE=2 -O2 -isystem {toolkit}/include"


@pytest.fixture
def fill(tmp_path):
    """Fills in a folder of the user's, and a toolkit."""
    for folder in ("own", "toolkit/bin", "toolkit/include"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "toolkit/bin/nvcc").touch()
    return lambda text: text.format(own=tmp_path / "own", toolkit=tmp_path / "toolkit")


@pytest.fixture
def built(tmp_path_factory, fill):
    def package(settings=None, flags=(), **variables):
        filled = {name: fill(value) for name, value in variables.items()}
        record = BuildRecord().with_variables(filled).with_settings(settings)
        record = record.with_flags(Policy(add_flag=flags))
        info = tmp_path_factory.mktemp("site") / "ops-1.0.dist-info"
        info.mkdir()
        (info / FILE).write_text(record.as_text())
        return Distribution(info)

    return package


@pytest.mark.parametrize(
    ("mine", "theirs", "option"),
    [
        ({}, {"WIDTH": "7"}, "WIDTH"),
        ({"WIDTH": "7"}, {}, "WIDTH"),
        ({"WIDTH": "7"}, {"WIDTH": "7"}, ""),
        ({"OPS_ABI_VERSION": "7"}, {}, "OPS_ABI_VERSION"),
        ({"CUDA_VERSION": "12.4", "NVCC_THREADS": "4"}, {"OPS_FORCE_BUILD": "TRUE"}, ""),
        ({"CPPFLAGS": "-DANSWER=7"}, {}, "CPPFLAGS"),
        ({"CPPFLAGS": "-I{own}"}, {}, "CPPFLAGS"),
        ({"CPPFLAGS": CONDAS}, {}, ""),
        ({"CPATH": "{own}"}, {}, "CPATH"),
        ({"CPATH": "{toolkit}/include"}, {}, ""),
        ({}, {"EOS_TOKEN": "endoftext"}, "EOS_TOKEN"),
        ({}, {"HF_TOKEN": "hunter2"}, ""),
        ({}, {"settings": {"wide": "1"}}, "--config-settings"),
    ],
)
def test_a_wheel_with_other_options(built, mine, theirs, option):
    assert replay.other_option(built(**theirs), built(**mine)) == option


@pytest.mark.parametrize(
    ("name", "first", "now", "replayed", "is_changed"),
    [
        ("WIDTH", "7", None, "7", False),
        ("WIDTH", "7", "80", None, True),
        ("CPPFLAGS", f"{CONDAS} -DN=7", CONDAS, f"-DN=7 {CONDAS}", False),
        ("CPPFLAGS", "-DN=7", "-DN=8", None, True),
        ("CPATH", "{toolkit}/include:{own}", None, "{own}", False),
        ("CPATH", "{own}", "/usr/include", "{own}:/usr/include", False),
    ],
)
def test_what_is_replayed(built, fill, monkeypatch, name, first, now, replayed, is_changed):
    monkeypatch.delenv(name, raising=False)
    if now:
        monkeypatch.setenv(name, fill(now))
    package = built(**{name: first})
    assert replay.variables_to_replay(package).get(name) == (replayed and fill(replayed))
    assert (name in replay.changed_variables(package)) == is_changed


@pytest.mark.parametrize(
    ("name", "value", "is_asked_for"),
    [
        ("CUDA_KERNELS", "{own}", True),
        ("CPPFLAGS", "-O2 -I{own}", True),
        ("OPS_INCLUDE", "{own}:/usr/include", True),
        ("CUDACXX", "{toolkit}/bin/nvcc", False),
        ("CPPFLAGS", "-I/never/there", False),
    ],
)
def test_a_path_that_is_gone(built, fill, monkeypatch, name, value, is_asked_for):
    package = built(**{name: value})
    os.rmdir(fill("{own}"))
    os.unlink(fill("{toolkit}/bin/nvcc"))
    asked = [fill(f"{name}, which named {{own}}, and that is gone")] if is_asked_for else []
    assert replay.lost_variables(package) == asked
    assert "CUDACXX" not in replay.variables_to_replay(package)
    monkeypatch.setenv(name, "")
    assert not replay.lost_variables(package)


def test_a_setting_whose_path_is_gone(built, fill):
    package = built({"--build-option": fill("--include={own}")})
    assert not replay.lost_arguments(package)
    os.rmdir(fill("{own}"))
    assert "is gone" in replay.lost_arguments(package)[0]


def test_secret_settings_and_flags_are_asked_for_and_not_kept(built):
    package = built({"sdk-key": "hunter2"}, (("cxx", "-DAPI_KEY=hunter2"),))
    assert "hunter2" not in package.read(FILE)
    assert replay.lost_arguments(package) == [
        "--add-flag, which may hold a secret",
        "--config-settings, which may hold a secret",
    ]
    assert not replay.lost_variables(package)
