"""Under `run`, a retry downloads no more than the command would, and torch stays as it is."""

import hashlib
import os
import subprocess

import pytest

from ninjafix.intercept.install_options import install_request
from ninjafix.machine.python import Python
from ninjafix.packages.install_request import InstallRequest
from ninjafix.system.text import without_passwords
from tests.support import environments, fakes
from tests.support.environments import TORCH, project, sdist, wheel

slow = pytest.mark.slow
PYTHON = Python("", "3.11.7", "", [], [])


@pytest.fixture
def light(env, tmp_path):
    return env.lighten(tmp_path / "shared")


def library(folder, name, version, *needs):
    metadata = "".join(f"Requires-Dist: {line}\n" for line in needs)
    return wheel(folder, name, {"__init__.py": ""}, version, metadata=metadata)


@pytest.fixture
def stranger(tmp_path, env, monkeypatch):
    """The default index has an ops 1.0 that is someone else's. Returns the mark that it leaves."""
    setup = project(tmp_path / "theirs") / "setup.py"
    setup.write_text(f"open('{tmp_path}/ran', 'w')\n{setup.read_text()}")
    archive = sdist(setup.parent, tmp_path / "public/ops")
    archive.with_name("index.html").write_text(f'<a href="{archive.name}">{archive.name}</a>')
    monkeypatch.delenv("PIP_NO_INDEX")
    for name in ("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL"):
        monkeypatch.setenv(name, (tmp_path / "public").as_uri())
    (tmp_path / "ran").unlink()
    return tmp_path / "ran"


@slow
@pytest.mark.parametrize("place", ["environment", "target"])
def test_a_cached_wheel_is_built_again_as_the_requirements_file_says(
    ninjafix, light, stranger, tmp_path, monkeypatch, place
):
    archive = sdist(project(tmp_path / "ops"), tmp_path / "lists/private")
    digest = hashlib.sha256(archive.read_bytes()).hexdigest()
    lines = f"--no-index\n-f private  # ours\nops==1.0 \\\n  --hash=sha256:{digest}\n"
    (tmp_path / "lists/inner.txt").write_text(lines, "utf-16", newline="\r\n")
    (tmp_path / "r.txt").write_text("-r lists/inner.txt\n")
    monkeypatch.setenv("PIP_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.delenv("PIP_NO_CACHE_DIR", raising=False)
    pip = [*light.pip, "--no-build-isolation", "--require-hashes", "-r", tmp_path / "r.txt"]
    subprocess.run([*pip, "-t", tmp_path / "first"], env={**os.environ, "STALE": "1"}, check=True)
    srun = fakes.script(tmp_path / "bin/srun", 'shift 2; exec "$@"')
    target = ["--target", tmp_path / "there"] * (place == "target")
    result = ninjafix("run", "--", srun, "-t", "30", *pip, *target, cwd=tmp_path)
    assert "Using cached ops" in result.out and "came from a cache" in result.err
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "there"))
    assert light.works()
    assert not any(path.exists() for path in (stranger, tmp_path / "30", light.site / ".ninjafix"))


@slow
@pytest.mark.parametrize("download", [[], ["--download"]])
def test_a_private_wheel_is_not_rebuilt_from_its_namesake(
    ninjafix, light, stranger, binaries, tmp_path, download
):
    wheel(tmp_path / "private", "ops", {"_C.so": binaries["stale"], "secret.py": "A = 1"})
    said = ninjafix(
        "run", *download, "--", *light.pip, "-f", tmp_path / "private", "ops", status=None
    ).err
    assert "will not work" in said and not stranger.exists()


@slow
@pytest.mark.parametrize("installer", ["pip", "uv", "uv with constraints", "script"])
def test_torch_is_held_unless_the_user_asks_for_another(ninjafix, env, tmp_path, installer):
    index = tmp_path / "index"
    (env.site / "shared.pth").unlink()
    (env.site / "pip").symlink_to(environments.tools.torch_dir().with_name("pip"))
    env.unzip(library(index, "torch", "2.5.1"))
    library(index, "torch", "2.4.0")
    library(index, "picky", "1.0", "torch==2.4.0")
    library(index, "easy", "1.0", "torch")
    library(index, "easy", "2.0", "torch==2.4.0")
    (tmp_path / "c.txt").write_text("easy<9\n")
    uv = ["uv", "pip", "install", "--no-index", "-f", index]
    script = ["sh", "-c", f'{env.python} -m pip install "$@"', "sh"]
    pip = {"pip": env.pip, "uv": uv, "script": script}.get(
        installer, [*uv, "-c", tmp_path / "c.txt"]
    )

    def versions():
        return sorted(path.stem for path in env.site.glob("*.dist-info"))

    ninjafix("run", "--", *pip, "easy")
    said = ninjafix("run", "--", *pip, "picky", status=1).err
    assert "ninjafix holds yours at torch==2.5.1" in said
    assert "holds yours" not in ninjafix("run", "--", *pip, "absent", status=1).err
    assert versions() == ["easy-1.0", "torch-2.5.1"]
    (tmp_path / "r.txt").write_text("picky\nTorch == 2.4.0\n")
    ninjafix("run", "--", *pip, "-r", tmp_path / "r.txt")
    assert versions() == ["easy-1.0", "picky-1.0", "torch-2.4.0"]


@slow
def test_a_build_requirement_brings_no_second_torch(ninjafix, light, tmp_path):
    library(tmp_path / "index", "torch", "99")
    library(tmp_path / "index", "tool", "1.0", "torch", "part")
    library(tmp_path / "index", "part", "1.0")
    folder = project(tmp_path / "ops")
    check = f"import tool, part, torch\nassert torch.__file__.startswith('{tmp_path}/shared')\n"
    (folder / "setup.py").write_text(check + (folder / "setup.py").read_text())
    (folder / "pyproject.toml").write_text("[build-system]\nrequires = ['setuptools', 'tool']\n")
    ninjafix("run", "--", *light.pip, folder)
    assert light.works() and light.output("import tool") is None


def test_a_password_in_the_command_is_neither_shown_nor_stored(ninjafix, light, tmp_path, own_home):
    pip = fakes.script(
        tmp_path / "bin/pip",
        "echo 'OSError: CUDA_HOME environment variable is not set.' >&2; exit 1",
    )
    url = "https://me:hunter2@mirror.invalid/simple"
    settings = ("-C", "password=hunter2", "--config-settings=sdk_token=hunter2hunter2hunter2")
    result = ninjafix("run", "--", pip, "install", "-i", url, *settings, "ops", status=1)
    assert "password=****" in result.err
    assert "me:****@mirror.invalid" in result.err and "hunter2" not in result.text
    files = (path for path in own_home.rglob("*") if path.is_file() and not path.is_symlink())
    assert not any(b"hunter2" in path.read_bytes() for path in files)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('password="hunter2"', 'password="****"'),
        ("db_password = 'hunter2'", "db_password = '****'"),
        ('{"api_key": "hunter2"}', '{"api_key": "****"}'),
        (r'"a": "password=\"hunter2\""', r'"a": "password=\"****\""'),
        ("/runs/lr=1,token=bpe/venv/bin/python", "/runs/lr=1,token=bpe/venv/bin/python"),
        ("/runs/secret=1/venv", "/runs/secret=1/venv"),
    ],
)
def test_a_password_is_hidden_and_a_path_is_not(text, shown):
    assert without_passwords(text) == shown


@pytest.mark.parametrize(
    ("words", "asks"),
    [
        ("ops torchvision torch-scatter", False),
        ("torch>=2", False),
        (f"torch=={TORCH}", False),
        ("-U ops", False),
        ("torch==1.0;python_version<'3'", False),
        ("--find-links torch ops", False),
        ("torch<2", True),
        ("-qU torch", True),
        ("--force-reinstall torch", True),
        ("--upgrade-package torch ops", True),
        ("./torch-2.4.0-cp311-cp311-linux_x86_64.whl", True),
        ("torch@https://example.org/torch.whl", True),
        ("-r https://example.org/requirements.txt", True),
    ],
)
def test_what_counts_as_asking_for_another_torch(words, asks):
    assert InstallRequest(words.split()).asks_for_another("torch", TORCH, PYTHON) == asks


@pytest.mark.parametrize(
    ("words", "asks"),
    [("--requirements-from-script s.py", True), ("--only-deps .[gpu]", True), (".", False)],
)
def test_a_file_whose_requirements_the_command_names(words, asks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "s.py").write_text('# /// script\n# dependencies = ["torch<2"]\n# ///\n')
    (tmp_path / "pyproject.toml").write_text('[project]\ndependencies = ["torch<2"]\n')
    assert InstallRequest(words.split()).asks_for_another("torch", TORCH, PYTHON) == asks


@pytest.mark.parametrize(
    ("command", "target", "options"),
    [
        ("srun -t 30 -i none pip install ops", "", []),
        ("timeout -f 9 python -m pip install -t lib --no-index ops", "lib", ["--no-index"]),
        (
            "uv pip install --target=lib -ihttps://a.example ops",
            "lib",
            ["--index-url", "https://a.example"],
        ),
    ],
)
def test_a_launchers_options_are_not_the_installers(command, target, options):
    request = install_request(command.split())
    assert (request.target, request.index_options) == (target, options)


@pytest.mark.parametrize(
    ("option", "file", "text", "asks"),
    [
        ("-Uc", "c.txt", "torch>=2", False),
        ("-c", "c.txt", "torch<2", True),
        ("-Ur", "r.txt", "torch>=2", True),
        ("-r", "pyproject.toml", "[project]\ndependencies = ['ops>=1']", False),
        ("-r", "pyproject.toml", "[project]\ndependencies = ['torch == 1.4']", True),
        ("-r", "pylock.toml", '[[packages]]\nname = "torch"\nversion = "1.4.0"', True),
    ],
)
def test_what_a_file_asks_of_torch(tmp_path, option, file, text, asks):
    (tmp_path / file).write_text(text)
    request = InstallRequest([option, str(tmp_path / file), "app"])
    assert request.asks_for_another("torch", TORCH, PYTHON) == asks
