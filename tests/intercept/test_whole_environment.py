"""One command brings torch and a package that needs it to be built. The installers are real.

torch is a small wheel with the real libc10, in two versions, on an index of the test's own.
"""

import functools
import http.server
import os
import shutil
import subprocess
import sys
import threading
import zipfile

import pytest

from tests.support import environments, fakes, tools
from tests.support.environments import TORCH, project, sdist

pytestmark = pytest.mark.slow

NEWER = "99.0"
PROVED = "Verified: it imports with torch"
IMPORTS_TORCH = (
    "import torch\nopen('ops/built_for.py', 'w').write(f'torch = {torch.__version__!r}')\n"
)
PROJECT = """
[project]
name = "app"
version = "1"
requires-python = "==3.{minor}.*"
dependencies = {dependencies}
[tool.poetry]
package-mode = false
source = [{{ name = "own", url = "{url}" }}]
[tool.pdm]
distribution = false
source = [{{ name = "pypi", url = "{url}" }}]
"""


def write_wheel(index, name, version, files, metadata=""):
    with zipfile.ZipFile(index / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, data in environments.contents(
            name, files, version, metadata, "py3-none-any"
        ).items():
            archive.writestr(path, data)


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    """`vision` pins the older torch, `app` needs `ops`, and `ops` has only its source."""
    root = tmp_path_factory.mktemp("index")
    files = root / "files"
    files.mkdir()
    for version in (TORCH, NEWER):
        load = f"import ctypes\nctypes.CDLL(__path__[0] + '/lib/libc10.so')\n__version__ = {version!r}\n"
        contents = {
            "__init__.py": load,
            "version.py": f"__version__ = {version!r}\ncuda = None\n",
            "lib/libc10.so": (tools.torch_dir() / "lib/libc10.so").read_bytes(),
        }
        write_wheel(files, "torch", version, contents)
    write_wheel(files, "vision", "1.0", {"__init__.py": ""}, f"Requires-Dist: torch=={TORCH}\n")
    write_wheel(
        files, "model", "1.0", {"__init__.py": ""}, "Requires-Dist: ops\nRequires-Dist: vision\n"
    )
    write_wheel(files, "light", "2.0", {"__init__.py": ""}, "Requires-Dist: torch<50\n")
    write_wheel(files, "light", "0.1", {"__init__.py": ""}, "Requires-Dist: torch\n")
    sdist(source(root / "ops"), files)
    download = [sys.executable, "-m", "pip", "download", "-q", "-d", files]
    subprocess.run([*download, "setuptools", "wheel", "build"], check=True, capture_output=True)
    for file in files.iterdir():
        folder = root / file.name.partition("-")[0].replace("_", "-")
        folder.mkdir(exist_ok=True)
        with open(folder / "index.html", "a") as page:
            page.write(f'<a href="../files/{file.name}">{file.name}</a>\n')
    shutil.rmtree(root / "ops/ops")
    handler = functools.partial(Quiet, directory=root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def source(folder, more=""):
    setup = project(folder) / "setup.py"
    text = setup.read_text().replace(repr(f"{tools.torch_dir()}/lib"), "torch.__path__[0] + '/lib'")
    setup.write_text(IMPORTS_TORCH + text.replace("author=", f"{more}author="))
    return folder


@pytest.fixture
def work(index, tmp_path, monkeypatch):
    """A folder to work in, where every installer reads only the test's index."""
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    settings = {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": index,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "UV_DEFAULT_INDEX": index,
        "UV_PYTHON": sys.executable,
        "POETRY_VIRTUALENVS_IN_PROJECT": "true",
        "POETRY_KEYRING_ENABLED": "false",
        "PDM_CHECK_UPDATE": "false",
        "PIPENV_VENV_IN_PROJECT": "1",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


def empty_environment(work, monkeypatch):
    """It has the tests' own pip, and nothing else."""
    env = environments.Env(work / ".venv")
    (env.site / "shared.pth").unlink()
    for path in tools.torch_dir().parent.glob("pip*"):
        (env.site / path.name).symlink_to(path)
    fakes.put_on_path(monkeypatch, env.prefix / "bin")
    monkeypatch.delenv("UV_PYTHON")
    return env


def write_project(work, index, *dependencies):
    text = PROJECT.format(minor=sys.version_info[1], dependencies=list(dependencies), url=index)
    (work / "pyproject.toml").write_text(text)


def torches(prefix):
    """The installed torch, and the one that `ops` was built against."""
    code = "import torch, ops.built_for as b, ops; print(ops._C.answer, torch.__version__, b.torch)"
    answer, *versions = subprocess.check_output(
        [prefix / "bin/python", "-Ic", code], text=True
    ).split()
    assert answer == "42"
    return set(versions)


@pytest.mark.parametrize("installer", ["python -m pip", "uv pip"])
@pytest.mark.parametrize(
    "lines", ["./ops\ntorch\nvision", "-e ./ops\nvision", "ops\nvision", "model"]
)
def test_the_torch_of_the_same_file_comes_first(ninjafix, work, monkeypatch, installer, lines):
    env = empty_environment(work, monkeypatch)
    source(work / "ops")
    (work / "r.txt").write_text(lines)
    said = ninjafix("run", "--", *installer.split(), "install", "-r", "r.txt").err
    assert torches(env.prefix) == {TORCH}
    assert "ops needs torch to be built" in said
    assert said.endswith("; no repair beyond the changes above.\n")


@pytest.mark.parametrize("installer", ["python -m pip", "uv pip"])
def test_a_package_that_requires_torch_itself(ninjafix, work, monkeypatch, installer):
    env = empty_environment(work, monkeypatch)
    source(work / "ops", 'install_requires=["torch<50"], ')
    said = ninjafix("run", "--", *installer.split(), "install", ".", cwd=work / "ops").err
    assert torches(env.prefix) == {TORCH}
    assert "extension-absent" not in said
    assert "Run your program from another folder" in said


def test_a_torch_that_nothing_asks_for_needs_consent(ninjafix, work, monkeypatch):
    env = empty_environment(work, monkeypatch)
    pip = [*env.pip, source(work / "ops")]
    assert "ninjafix run --download --" in ninjafix("run", "--", *pip, status=1).err
    assert env.output("import torch") is None
    ninjafix("run", "--download", "--", *pip)
    assert torches(env.prefix) == {NEWER}


def test_a_dry_run_installs_no_torch(ninjafix, work, monkeypatch):
    env = empty_environment(work, monkeypatch)
    for pip in (env.pip, ["uv", "pip", "install"]):
        ninjafix("run", "--download", "--", *pip, "--dry-run", "torch", "ops", status=None)
    assert env.output("import torch") is None


@pytest.mark.parametrize(
    "command",
    [
        "python -W ignore -m pip install ./ops vision",
        "python install.py",
        "python as_library.py",
        "python with_uv.py",
    ],
)
def test_an_install_is_recognised_as_it_happens(ninjafix, work, monkeypatch, command):
    env = empty_environment(work, monkeypatch)
    source(work / "ops")
    once = "import os\nos.mkdir('once')\n"
    (work / "install.py").write_text(
        f"{once}exit(os.system('python -m pip install ./ops vision') != 0)"
    )
    call = "from pip._internal.cli.main import main\nexit(main(['install', './ops', 'vision']))"
    (work / "as_library.py").write_text(once + call)
    steps = "uv venv -q other && uv pip install -p other vision && uv pip install -p other ./ops"
    (work / "with_uv.py").write_text(f"exit(__import__('os').system({steps!r}) != 0)")
    said = ninjafix("run", "--", *command.split()).err
    assert torches(work / "other" if "uv" in command else env.prefix) == {TORCH}
    assert PROVED in said


@pytest.mark.parametrize("is_locked", [True, False])
def test_uv_sync_from_nothing(ninjafix, work, index, is_locked):
    write_project(work, index, "ops", "vision")
    if is_locked:
        subprocess.run(["uv", "pip", "install", "-t", "site", "torch"], check=True)
        subprocess.run(
            ["uv", "lock"], check=True, env={**os.environ, "PYTHONPATH": str(work / "site")}
        )
        subprocess.run(["uv", "cache", "clean"], check=True)
    ninjafix("run", "--", "uv", "sync", *(["--frozen"] if is_locked else []))
    assert torches(work / ".venv") == {TORCH}


@pytest.mark.parametrize("tool", ["uv", "poetry", "pdm"])
def test_adding_a_package_and_installing_its_lock_from_nothing(
    ninjafix, work, index, tool, own_home
):
    program = tool if tool == "uv" else tools.tool(tool) / f"bin/{tool}"
    install = "sync" if tool == "uv" else "install"
    write_project(work, index, "vision")
    subprocess.run([program, install], check=True)
    folder = source(work.parent / "ops")
    requires = "requires = ['setuptools', 'torch']\nbuild-backend = 'setuptools.build_meta'"
    (folder / "pyproject.toml").write_text(
        f"[build-system]\n{requires}\n" if tool == "poetry" else ""
    )
    said = ninjafix("run", "--", program, "add", folder).err
    assert torches(work / ".venv") == {TORCH}
    assert said.endswith("; no repair beyond the changes above.\n")
    shutil.rmtree(work / ".venv")
    for cache in own_home.glob(".cache/[up]*"):
        shutil.rmtree(cache)
    ninjafix("run", "--", program, install)
    assert torches(work / ".venv") == {TORCH}


def pins_another_torch(folder):
    """No index has that torch, so the build works only with the user's."""
    requires = "requires = ['setuptools', 'torch==0.0.1']\nbuild-backend = 'setuptools.build_meta'"
    (source(folder) / "pyproject.toml").write_text(f"[build-system]\n{requires}\n")


@pytest.mark.parametrize(
    ("resolver", "package"), [("pure-python", "ops"), ("pure-python", "./ops"), ("pip", "ops")]
)
def test_pipenv(ninjafix, work, index, monkeypatch, resolver, package):
    pipenv = tools.tool("pipenv") / "bin/pipenv"
    monkeypatch.setenv("PIPENV_RESOLVER", resolver)
    if package == "./ops":
        pins_another_torch(work / "ops")
    (work / "Pipfile").write_text(
        f'[[source]]\nname = "pypi"\nurl = "{index}"\nverify_ssl = false\n'
    )
    subprocess.run([pipenv, "install", "--python", sys.executable, "vision"], check=True)
    assert PROVED in ninjafix("run", "--", pipenv, "install", package).err
    assert torches(work / ".venv") == {TORCH}


@pytest.mark.parametrize("write", [source, pins_another_torch])
def test_python_m_build(ninjafix, work, monkeypatch, write):
    env = empty_environment(work, monkeypatch)
    subprocess.run([*env.pip, "-q", "vision", "build"], check=True)
    write(work / "ops")
    said = ninjafix("run", "--", "python", "-m", "build", "ops").err
    assert "its isolated build is given your torch" in said
    subprocess.run([*env.pip, "-q", *work.glob("ops/dist/*.whl")], check=True)
    assert torches(env.prefix) == {TORCH}


@pytest.mark.parametrize(
    "command", ["pyproject-build -w -o out ops", "uv --directory ops build --wheel -o out"]
)
def test_a_wheel_is_proved_in_any_folder(ninjafix, work, monkeypatch, command):
    env = empty_environment(work, monkeypatch)
    subprocess.run([*env.pip, "-q", "vision", "build"], check=True)
    (source(work / "ops") / "a.cpp").write_text(environments.MODULE.replace("Init__C", "Init_X"))
    said = ninjafix("run", "--", *command.split(), status=1).err
    assert "importing it fails" in said


def test_an_isolated_build_gets_no_plugin_of_the_environment(ninjafix, work, monkeypatch):
    """This one finds files for the archive, as setuptools-scm does."""
    env = empty_environment(work, monkeypatch)
    subprocess.run([*env.pip, "-q", "vision", "build"], check=True)
    info = env.site / "finder-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: finder\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[setuptools.file_finders]\nfinder = finder:find")
    (env.site / "finder.py").write_text("find = lambda folder: ['notes.txt']")
    (source(work / "ops") / "notes.txt").touch()
    ninjafix("run", "--", "python", "-m", "build", "--sdist", "ops")
    listed = subprocess.check_output(["tar", "tf", "ops/dist/ops-1.0.tar.gz"], text=True)
    assert "a.cpp" in listed and "notes.txt" not in listed


@pytest.mark.parametrize("torch", [TORCH, NEWER])
def test_uv_installs_a_pylock(ninjafix, work, monkeypatch, torch):
    env = empty_environment(work, monkeypatch)
    subprocess.run(["uv", "pip", "install", "-q", f"torch=={TORCH}", "setuptools"], check=True)
    lock = ["uv", "pip", "compile", "-q", "--no-build-isolation", "-", "-o", "pylock.toml"]
    subprocess.run(lock, input=f"ops\ntorch=={torch}".encode(), check=True)
    ninjafix("run", "--", "uv", "pip", "install", "-r", "pylock.toml")
    assert torches(env.prefix) == {torch}


@pytest.mark.parametrize("file", ["pylock.toml", "r.txt"])
@pytest.mark.parametrize("command", ["sync", "install --exact -r"])
def test_the_first_pass_removes_nothing(ninjafix, work, monkeypatch, command, file):
    """`mine` is in the lock as a folder, `vision` is not in it, and the build of `ops` fails."""
    env = empty_environment(work, monkeypatch)
    (work / "mine").mkdir()
    (work / "mine/pyproject.toml").write_text("[project]\nname = 'mine'\nversion = '1'")
    (work / "mine/mine.py").touch()
    subprocess.run(["uv", "pip", "install", "-q", "vision", "setuptools", "./mine"], check=True)
    lock = ["uv", "pip", "compile", "-q", "--no-build-isolation", "-", "-o", file]
    subprocess.run(lock, input=f"./mine\nops\ntorch=={NEWER}".encode(), check=True)
    monkeypatch.setenv("BUILD_FAILS", "1")
    ninjafix("run", "--", "uv", "pip", *command.split(), file, status=1)
    assert env.output("import torch; print(torch.__version__)") == NEWER
    assert (env.site / "mine.py").exists() and (env.site / "vision").exists()


def test_a_package_that_the_command_leaves_broken(ninjafix, work, monkeypatch):
    empty_environment(work, monkeypatch)
    uv = ("run", "--", "uv", "pip", "install")
    ninjafix(*uv, "ops", f"torch=={TORCH}")
    said = ninjafix(*uv, f"torch=={NEWER}").err
    assert "torch has changed, and ops 1.0 no longer works" in said
    assert "ops" not in ninjafix(*uv, "wheel").err
    for harmless in ("--dry-run ops", "ops;os_name=='nt'", "--refresh-package ops wheel"):
        ninjafix(*uv, *harmless.split())
    ninjafix("run", "--", "sh", "-c", "python -m pip install ops", status=1)
    assert "ninjafix fix --download --package ops" in ninjafix(*uv, "ops", status=1).err


def test_a_cached_wheel_is_built_again_with_what_it_declares(ninjafix, work, monkeypatch):
    """The environment has no setuptools, which the user's isolated build would have fetched."""
    env = empty_environment(work, monkeypatch)
    uv = ("run", "--", "uv", "pip", "install")
    ninjafix(*uv, "ops", f"torch=={TORCH}")
    subprocess.run(["uv", "pip", "uninstall", "-q", "ops"], check=True)
    assert "It came from a cache" in ninjafix(*uv, "ops", f"torch=={NEWER}").err
    assert torches(env.prefix) == {NEWER}


def test_a_conda_environment_file(ninjafix, work):
    shutil.which("micromamba") or tools.missing("micromamba")
    source(work / "ops")
    (work / "env.yml").write_text(
        "channels: [conda-forge]\ndependencies:\n- python=3.11\n- pip\n- pip:\n  - ./ops\n  - vision\n"
    )
    said = ninjafix(
        "run", "--", "micromamba", "create", "-qy", "-p", work / "env", "-f", "env.yml"
    ).err
    assert torches(work / "env") == {TORCH}
    assert PROVED in said


@pytest.mark.parametrize(
    "command",
    [
        "uv pip sync r.txt",
        f"uv add ops torch=={TORCH}",
        "uv run python -c __import__('os').mkdir('once')",
    ],
)
def test_other_commands_of_uv(ninjafix, work, index, monkeypatch, command):
    write_project(work, index, *(["ops", "vision"] if "run" in command else []))
    subprocess.run(["uv", "venv", "-q"], check=True)
    monkeypatch.delenv("UV_PYTHON")
    (work / "r.txt").write_text(f"ops\ntorch=={TORCH}")
    assert PROVED in ninjafix("run", "--", *command.split()).err
    assert torches(work / ".venv") == {TORCH}


@pytest.mark.parametrize("installer", ["python -m pip", "uv pip"])
def test_a_command_that_changes_torch_builds_against_the_new_one(
    ninjafix, work, monkeypatch, installer
):
    env = empty_environment(work, monkeypatch)
    subprocess.run([*env.pip, "-q", "vision"], check=True)
    ninjafix("run", "--", *installer.split(), "install", "ops", f"torch=={NEWER}")
    assert torches(env.prefix) == {NEWER}


@pytest.mark.parametrize("option", ["--no-build-isolation", "--directory=sub"])
def test_torch_comes_first_with_other_options_of_uv(ninjafix, work, monkeypatch, option):
    env = empty_environment(work, monkeypatch)
    subprocess.run([*env.pip, "-q", "vision", "setuptools"], check=True)
    folder = work / option.partition("=")[2]
    source(folder / "ops")
    (folder / "r.txt").write_text(f"./ops\nsetuptools\ntorch=={NEWER}")
    ninjafix("run", "--", "uv", "pip", "sync", option, "r.txt")
    assert torches(env.prefix) == {NEWER}


def test_a_command_that_reads_a_pipe_is_not_repeated(ninjafix, work, monkeypatch):
    env = empty_environment(work, monkeypatch)
    ninjafix(
        "run", "--", "uv", "pip", "install", "--exact", "-r", "-", input="torch\nops", status=1
    )
    assert env.output("import pip") == ""


def test_what_uv_takes_from_its_cache_for_a_new_environment_is_proved(ninjafix, work, index):
    write_project(work, index, "ops", "vision")
    ninjafix("run", "--", "uv", "sync")
    shutil.rmtree(work / ".venv")
    assert "checked 2 packages" in ninjafix("run", "--", "uv", "sync").err


def test_fix_looks_on_the_index_that_the_lock_names(ninjafix, work, index, monkeypatch):
    write_project(work, index, "ops", "vision")
    monkeypatch.setenv("STALE", "1")
    ninjafix("run", "--", "uv", "sync", status=1)
    monkeypatch.delenv("STALE")
    for name in ("UV_DEFAULT_INDEX", "PIP_INDEX_URL"):
        monkeypatch.setenv(name, f"{index}/empty")
    said = ninjafix("fix", "--download", "--dry-run").out
    assert index.partition("//")[2] in said and "No index shows" not in said


@pytest.mark.parametrize("installer", ["python -m pip", "uv pip"])
def test_the_packages_other_requirements_limit_torch(ninjafix, work, monkeypatch, installer):
    env = empty_environment(work, monkeypatch)
    source(work / "ops", 'install_requires=["light", "torch"], ')
    ninjafix("run", "--", *installer.split(), "install", "./ops")
    assert torches(env.prefix) == {TORCH}
    assert (env.site / "light-2.0.dist-info").exists()


def test_uvs_first_pass_keeps_the_rest_of_the_command(ninjafix, work, index, monkeypatch):
    """`model` needs `vision`, which the user has forked. No token may show, or be copied."""
    env = empty_environment(work, monkeypatch)
    source(work / "ops")
    (work / "fork").mkdir()
    fork = "[project]\nname = 'vision'\nversion = '3'\ndependencies = ['torch<50']"
    (work / "fork/pyproject.toml").write_text(fork)
    private = index.replace("//", "//me:${TOKEN}@")
    typed = index.replace("//", "//me:hunter2@")
    lines = f"--extra-index-url {private}\n--extra-index-url {typed}\n--prefer-binary\nmodel\n-e ./fork\n./ops\n"
    (work / "r.txt").write_text(lines)
    monkeypatch.setenv("TOKEN", "hunter2")
    look = 'for each; do echo "$each"; case $each in /*.txt) cat "$each";; esac; done'
    spy = fakes.script(work / "bin/uv", f'{look} >> {work}/seen; exec {tools.BIN}/uv "$@"')
    said = ninjafix(
        "run", "--", spy, "pip", "install", "--cache-dir", work / "c", "-r", "r.txt"
    ).err
    assert torches(env.prefix) == {TORCH}
    assert "vision==1.0" not in said and "hunter2" not in (work / "seen").read_text()
    assert "--extra-index-url" in (work / "seen").read_text()


@pytest.mark.parametrize("command", ["sync --extra gpu", "run --project app --extra gpu true"])
def test_uvs_first_pass_is_for_the_same_project(ninjafix, work, index, command):
    """The folder above it is a project too, and no workspace."""
    write_project(work, index, "light")
    subprocess.run(["uv", "lock", "-q"], check=True)
    (work / "app").mkdir()
    write_project(work / "app", index, "ops")
    source(work / "ops")
    with open(work / "app/pyproject.toml", "a") as file:
        file.write("[project.optional-dependencies]\ngpu = ['vision']\n")
        file.write("[tool.uv.sources]\nops = { path = '../ops' }\n")
    ninjafix("run", "--", "uv", *command.split(), cwd=work if "run" in command else work / "app")
    assert torches(work / "app/.venv") == {TORCH}
    assert not (work / ".venv").exists()


def test_a_failed_build_gives_the_way_back_to_the_old_torch(ninjafix, work, monkeypatch):
    env = empty_environment(work, monkeypatch)
    subprocess.run(["uv", "pip", "install", "-q", f"torch=={TORCH}"], check=True)
    (source(work / "ops") / "a.cpp").write_text("this does not compile")
    (work / "r.txt").write_text(f"torch=={NEWER}\n./ops\n")
    said = ninjafix("run", "--", "uv", "pip", "sync", "r.txt", status=1).err
    assert env.output("import torch; print(torch.__version__)") == NEWER
    subprocess.run(said.splitlines()[-1], shell=True, check=True)
    assert env.output("import torch; print(torch.__version__)") == TORCH
