import pytest

from ninjafix.config import load_policy, parse_policy
from ninjafix.model.errors import PolicyError
from ninjafix.model.policy import Policy
from ninjafix.model.targets import Target, format_targets


@pytest.mark.parametrize(
    ("typed", "targets"),
    [
        ("7.5", "sm_75 compute_75"),
        ("75;sm_80, 8.6", "sm_75 sm_80 sm_86 compute_86"),
        ("7.5+PTX 9.0a", "sm_75 compute_75 sm_90a"),
        ("10.0f", "sm_100f"),
        ("ampere", "sm_80 sm_86 compute_86"),
        ("compute_90", "compute_90"),
    ],
)
def test_targets(typed, targets):
    assert format_targets(parse_policy({"arch": typed}, "/").targets) == targets


@pytest.mark.parametrize(
    ("target", "runs", "does_not"),
    [
        ("sm_80", [80, 86, 89], [75, 87, 90]),
        ("compute_75", [75, 90, 120], [70]),
        ("sm_90a", [90], [100]),
        ("compute_90a", [90], [100]),
        ("sm_100f", [100, 103], [120]),
    ],
)
def test_what_runs_where(target, runs, does_not):
    runs_on = Target.from_code(target).runs_on
    assert [capability for capability in runs + does_not if runs_on(capability)] == runs


@pytest.mark.parametrize(
    ("typed", "capabilities"),
    [
        ("RTX 3090", [86]),
        ("NVIDIA GeForce RTX 4060 Ti", [89]),
        ("NVIDIA A100-SXM4-80GB", [80]),
        ("a100, 8.6;sm_90", [80, 86, 90]),
        ("V100 T4", [70, 75]),
        ("RTX A6000,RTX 6000 Ada,Quadro RTX 6000", [86, 89, 75]),
    ],
)
def test_gpu_names(typed, capabilities):
    assert [gpu.capability for gpu in load_policy({"gpu": typed}).gpus] == capabilities


@pytest.mark.parametrize(
    "content",
    [
        b'arch = "7.5"\nstd = "17"\n',
        b"\xef\xbb\xbfarch = 7.5\r\nstd = 17",
        b'ARCH = ["SM_75"]\nStd = "C++17"\n',
        "arch = 75\nstd = 17.0\n".encode("utf-16"),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "p.toml").write_bytes(content)
    assert load_policy({}, tmp_path / "p.toml") == Policy(arch=("sm_75",), std=17)


@pytest.mark.parametrize(
    ("content", "cause", "tip"),
    [
        ("acrh = 7.5", "unknown key 'acrh'", "Did you mean arch?"),
        ("arch = 7.55", "'7.55' is not a GPU target", "8.6+PTX"),
        ("arch = sm_75", "not valid TOML", "quotes"),
        ("arch = 7.5\nstd =\xa017", r"'std =\xa017'", ""),
        ("std = 18", "'18' is not a C++ standard", "17"),
        ("std = [14, 17]", "expected one value", ""),
        ("no-ptx = 'maybe'", "expected true or false", ""),
        ("gpu = 'Voodoo 2'", "not a GPU that ninjafix knows", "nvidia-smi"),
        ("add-flag = '-O3'", "is not TOOL:FLAG", "nvcc, cxx or link"),
        ("remove-flag = 'cxx:-MMD'", "edits to headers would not be detected", ""),
        ("map-path = '/a'", "is not OLD=NEW", ""),
        ('cxx = "a\\nb"', "line break", ""),
    ],
)
def test_bad_files_are_named_with_the_cause(tmp_path, content, cause, tip):
    (tmp_path / "p.toml").write_text(content)
    with pytest.raises(PolicyError) as caught:
        load_policy({}, tmp_path / "p.toml")
    assert str(caught.value).startswith(f"{tmp_path}/p.toml: ")
    assert cause in str(caught.value)
    assert tip in caught.value.tip


def test_flags_beat_the_file_which_beats_the_users_own(tmp_path, own_home):
    (own_home / ".config/ninjafix").mkdir(parents=True)
    (own_home / ".config/ninjafix/policy.toml").write_text("arch = 7.5\nstd = 14\ncxx = 'g++'")
    (tmp_path / "p.toml").write_text("arch = 8.0\nstd = 17\nlib-dirs = ['lib']")
    assert load_policy({"arch": "9.0"}, tmp_path / "p.toml") == Policy(
        arch=("sm_90",), std=17, cxx="g++", lib_dirs=(f"{tmp_path}/lib",)
    )


def test_no_policy_comes_from_the_current_or_a_scanned_directory(ninjafix, broken):
    for name in ("policy.toml", "ninjafix.toml"):
        (broken.dir / name).write_text("std = 20")
    assert "Nothing to change" in ninjafix("rewrite", ".", cwd=broken.dir).out


def test_a_later_policy_acts_on_what_the_earlier_one_wrote():
    earlier = parse_policy({"map_path": "/old=/mid", "L": ["/mid/lib", "/gone"]}, "/")
    later = parse_policy(
        {"map_path": "/mid=/new", "L": "/first", "remove_flag": "link:-L/gone"}, "/"
    )
    both = earlier.then(later)
    assert (dict(both.map_path)["/old"], both.lib_dirs) == ("/new", ("/first", "/new/lib"))


def test_a_file_past_the_limit(ninjafix, tmp_path):
    (tmp_path / "p.toml").write_text("#" * (2 << 20))
    assert (
        "p.toml: it is over 1 MiB"
        in ninjafix("check", "--policy", tmp_path / "p.toml", status=2).err
    )
