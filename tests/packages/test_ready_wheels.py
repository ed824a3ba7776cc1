"""`run` and `fix` take a wheel that exists, if it is proved, and compile only when none fits."""

import hashlib
import io
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from ninjafix.packages.cost import Cost
from ninjafix.system import result_cache
from tests.support import environments
from tests.support.environments import TAG, wheel

pytestmark = pytest.mark.slow

PAGE = "https://wheels.test/torch-2.14.html"
LABEL = "pt214cu130"


def recipe(text):
    file = Path(os.environ["HOME"], ".config/ninjafix/recipes.toml")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


@pytest.fixture
def offer(light, web, source, binaries, tmp_path, ran):
    """The index has only PyPI's source of ops 1.0. Its makers publish what this is given."""
    subprocess.run(
        [light.python, "setup.py", "-q", "sdist", "-d", tmp_path / "index"], cwd=source, check=True
    )
    ran()
    public = {path.name: path.read_bytes() for path in (tmp_path / "index").iterdir()}
    web.links("https://pypi.org/simple/ops/", public, "https://pypi.org/files")
    recipe('[ops]\nwheels = ["https://wheels.test/torch-{X.Y}.html"]')

    def publish(*kinds, files=(), version="1.0", **more):
        offered = {}
        for number, kind in enumerate(kinds):
            content = {"_C.so": binaries[kind], **dict(files)}
            path = wheel(tmp_path / "made", "ops", content, f"{version}+{LABEL}", **more)
            name = path.name.replace(f"-{TAG}", f".post{9 - number}-{TAG}")
            offered[name] = path.read_bytes()
        web.links(PAGE, offered)

    return publish


@pytest.mark.parametrize(
    ("light", "options"),
    [("pip", ()), ("pip", ("--use-pep517",)), ("uv", ("--no-config",))],
    indirect=["light"],
)
def test_a_wrong_wheel_is_refused_and_the_next_is_taken(
    light, offer, install, ran, publish, options
):
    needs = 'Author: Us\nRequires-Dist: helper\nRequires-Dist: absent; extra == "more"\n'
    offer("stale", "good", metadata=needs)
    publish("1.0", name="helper", metadata="")
    if "uv" in light.pip:  # it would not take the shared torch as installed
        options = (*options, "--no-deps")
    result = install("ops", *options)
    assert "that torch 2.14.1+cu130 does not have" in result.err
    assert "with no compile" in result.err and not ran()
    assert light.works() and (light.works("helper") or "uv" in light.pip)
    assert not list(light.site.glob("ops-*/direct_url.json"))


@pytest.mark.parametrize(
    ("how", "why"),
    [
        ({"files": {"__init__.py": "THEIRS = 1\n"}}, "is not that of the source"),
        ({"metadata": "Requires-Dist: torch<2\n"}, "it requires torch<2"),
        ({"version": "2.0"}, "has no wheel of ops 1.0"),
    ],
)
def test_with_no_fitting_wheel_it_is_compiled(light, offer, install, ran, how, why):
    offer("good", **how)
    result = install("ops")
    assert why in result.err and "ops: compiling 1 file, under a minute" in result.err
    assert ran() and light.works()


@pytest.mark.parametrize("limit", ["no download", "--no-index", "--no-binary", "hash", "folder"])
def test_the_users_limits_hold(light, offer, install, web, tmp_path, source, limit):
    offer("good")
    (archive,) = (tmp_path / "index").iterdir()
    hashed = hashlib.sha256(archive.read_bytes()).hexdigest()
    (tmp_path / "pins.txt").write_text(f"ops==1.0 --hash=sha256:{hashed}")
    arguments = {
        "no download": ["ops"],
        "--no-index": ["--no-index", "ops"],
        "--no-binary": ["--no-binary=:all:", "ops"],
        "hash": ["-r", tmp_path / "pins.txt"],
        "folder": [source],
    }
    install(*arguments[limit], options=() if limit == "no download" else ("--download",))
    assert PAGE not in web.asked and light.works()


def test_a_variable_of_the_users_needs_a_build(offer, install, ran, monkeypatch):
    offer("good")
    monkeypatch.setenv("OPS_OPTION", "1")
    assert "you have set OPS_OPTION" in install("ops").err and ran()


def test_no_build(light, offer, install):
    offer("stale")
    result = install("ops", options=("--download", "--no-build"), status=1)
    assert "No wheel of ops fits, and --no-build forbids compiling it." in result.err
    assert not list(light.site.glob("ops*"))


def test_no_build_holds_in_the_api_too(light, source):
    command = [*map(str, light.pip), "--no-build-isolation", str(source)]
    script = f"with ninjafix.run(no_build=True): subprocess.run({command})"
    ran = subprocess.run(
        [sys.executable, "-c", f"import ninjafix, subprocess\n{script}"],
        capture_output=True,
        text=True,
    )
    assert "--no-build forbids compiling it" in ran.stderr
    assert not list(light.site.glob("ops*"))


def test_fix_takes_a_published_wheel(light, offer, install_stale, ninjafix, ran):
    install_stale("ops")
    ran()
    before = light.files()
    offer("stale")
    assert "--no-build forbids" in ninjafix("fix", "--download", "--no-build", status=1).text
    assert light.files() == before
    ran()
    offer("stale", "good")
    assert "nothing is compiled" in ninjafix("fix", "--download", "--dry-run").out
    ninjafix("fix", "--download")
    assert light.works() and not ran()
    ninjafix("revert", "--all")
    assert light.files(times=False) == {name: (h, None) for name, (h, _) in before.items()}


def test_fix_takes_the_makers_next_release_last(light, offer, publish, ninjafix, tmp_path):
    next((tmp_path / "index").iterdir()).unlink()
    light.unzip(publish("0.9+pt24cu121", "stale", index="gone"))
    offer("good", files={"core.py": "VALUE = 2\n"})
    assert "is now 1.0" in ninjafix("fix", "--download").out and light.works()


def test_a_name_that_the_index_lacks(light, offer, install, tmp_path):
    next((tmp_path / "index").iterdir()).unlink()
    recipe(f'[ops]\nwheels = ["{PAGE}"]\norigin = "git+https://wheels.test/ops"')
    offer("good", metadata="Author: Us\n")
    assert "pip install git+https://wheels.test/ops" in install("ops<1", status=1).err
    install("ops")
    assert light.works()


@pytest.mark.parametrize("name", ["apex", "nunchaku"])
def test_a_strangers_project_is_not_fetched(light, web, install, publish, tmp_path, name):
    publish("1.0", name=name)
    (tmp_path / "all.txt").write_text(f"{name.upper()}>=0.1\n")
    result = install("-r", tmp_path / "all.txt", status=1)
    assert "someone else's project" in result.err and "git+https://github.com/" in result.err
    assert not list(light.site.glob(f"{name}*"))


def test_the_cache(light, second, source, install, ran, ninjafix, monkeypatch, tmp_path):
    def is_hit(*options):
        ran()
        result = install("--force-reinstall", source, into=second, options=options)
        assert second.works() and ran() != ("earlier, identical build" in result.err)
        return "earlier, identical build" in result.err

    install(source)
    assert is_hit("--no-build")
    assert f" MiB  {result_cache.folder()}" in ninjafix("doctor").out
    for name in ("TORCH_CUDA_ARCH_LIST", "OPS_OPTION"):
        with monkeypatch.context() as patch:
            patch.setenv(name, "8.6")
            assert not is_hit()
    assert is_hit()
    recipe("[ops]\ngb_per_job = 1")
    assert not is_hit()
    with open(source / "ops/__init__.py", "a") as file:
        file.write("EDITED = 1\n")
    assert not is_hit()
    assert second.output("import ops; print(ops.EDITED)") == "1"
    version = tmp_path / "shared/torch/version.py"
    text = version.read_text()
    version.unlink()
    version.write_text(text.replace("git_version = '", "git_version = '0"))
    assert not is_hit()


def test_no_cache_dir_neither_reads_nor_writes(source, install, ran):
    install("--no-cache-dir", source)
    assert result_cache.size() == 0
    install("--force-reinstall", source)
    ran()
    install("--force-reinstall", "--no-cache-dir", source)
    assert ran()


@pytest.mark.parametrize(
    "line",
    [
        "open('ops/version.py', 'w').write(f'PREFIX = {__import__(\"sys\").prefix!r}')",
        "os.environ.get('MY_TOKEN')",
        "os.environ.get('HEADERS')",
        "__import__('subprocess').check_call(['make', '--version'])",
    ],
)
def test_what_may_differ_is_never_a_hit(second, source, install, monkeypatch, line):
    monkeypatch.setenv("MY_TOKEN", "hunter2")
    monkeypatch.setenv("HEADERS", "/usr/include")
    (source / "setup.py").write_text(f"import os\n{line}\n{(source / 'setup.py').read_text()}")
    install(source)
    assert "compiling" in install(source, into=second).err


@pytest.mark.parametrize(
    ("folder", "how"),
    [
        ("../include", "option"),
        (".deps", "option"),
        ("../include", "CPATH"),
        ("../include", "read"),
    ],
)
def test_a_changed_header_is_a_miss_wherever_it_lies(
    light, source, install, monkeypatch, folder, how
):
    header = Path(os.path.normpath(source / folder), "answer.tpp")
    header.parent.mkdir()
    code = environments.MODULE.replace("42", "ANSWER")
    (source / "a.cpp").write_text(code if how == "read" else f"#include <answer.tpp>\n{code}")
    setup = (source / "setup.py").read_text()
    options = {
        "option": f"include_dirs=[os.path.abspath({folder!r})], libraries",
        "read": f"extra_compile_args=['-DANSWER=' + open('{folder}/answer.tpp').read()[-1]], libraries",
    }
    (source / "setup.py").write_text(setup.replace("libraries", options.get(how, "libraries")))
    monkeypatch.setenv("CPATH", str(header.parent) if how == "CPATH" else "")
    for answer in "12":
        header.write_text(f"#define ANSWER {answer}")
        install("--force-reinstall", source)
        assert light.output("import ops; print(ops._C.answer)") == answer


def test_a_teams_wheel_with_other_options_is_passed_over(
    light, source, install, ninjafix, tmp_path
):
    for name, value in (("OPS_OPTION", "64"), ("CPPFLAGS", "-DWIDTH=9")):
        team = tmp_path / name
        build = (light.python, "-m", "pip", "wheel", "--no-build-isolation", "-w", team, source)
        ninjafix("run", "--", *build, env={**os.environ, name: value})
        result = install(source, options=("--wheels-from", team, "--no-build"), status=1)
        assert "it was built with" in result.err and name in result.err


def test_a_script_fetches_no_strangers_project(light, web, ninjafix, publish):
    publish("1.0", name="apex")
    result = ninjafix(
        "run", "--", "sh", "-c", "$0 -m pip install apex; exit $?", light.python, status=1
    )
    assert "someone else's project" in result.err and not list(light.site.glob("apex*"))


def test_fix_takes_the_wheel_of_an_earlier_fix(light, source, install_stale, ninjafix, ran):
    install_stale(source)
    ninjafix("fix", "--download")
    ninjafix("revert", "--all")
    ran()
    ninjafix("fix", "--download", "--no-build")
    assert light.works() and not ran()


def test_a_teams_folder(light, second, source, install, ninjafix, ran, tmp_path, monkeypatch):
    team = tmp_path / "team"
    build = (light.python, "-m", "pip", "wheel", "--no-build-isolation", "-w", team, source)
    ninjafix("run", "--", *build)
    version = tmp_path / "shared/torch/version.py"
    text = version.read_text()
    version.unlink()
    version.write_text(text.replace("2.14.1", "2.13.0"))
    ninjafix("run", "--", *build)
    assert sorted(path.name for path in team.iterdir())[1] == f"ops-1.0-{TAG}.whl"
    version.write_text(text)
    shutil.rmtree(result_cache.folder())
    ran()
    for wanted in ("ops", source):
        result = install("-I", wanted, into=second, options=("--wheels-from", team, "--no-build"))
        assert "taking ops-1.0-0_torch2_14_1cu13_0" in result.err
        assert second.works() and not ran()
    (source / "a.cpp").write_text(environments.MODULE.replace("42", "43"))
    install("-I", source, into=second, options=("--wheels-from", team))
    assert second.output("import ops; print(ops._C.answer)") == "43"


def test_the_estimate_follows_the_pace():
    cost = Cost(files=20, targets=1, seconds=100, jobs=2)
    assert 80 < cost.left(0, 10, 10) < 110
    assert cost.left(10, 500, 20) == pytest.approx(410, abs=20)
    assert cost.left(cost.files - 1, 900, 800) == 400


@pytest.fixture(scope="module")
def xformers(tmp_path_factory):
    """PyPI's wheel, which needs CUDA 12's runtime, and a copy that is edited to load with 13's."""
    folder = tmp_path_factory.mktemp("xformers")
    download = ["pip", "download", "-q", "--no-deps", "--only-binary=:all:", "xformers==0.0.35"]
    subprocess.run([sys.executable, "-m", *download], cwd=folder, check=True)
    (real,) = folder.glob("*.whl")
    fitting = io.BytesIO()
    with zipfile.ZipFile(real) as old, zipfile.ZipFile(fitting, "w") as new:
        for name in old.namelist():
            data = old.read(name)
            if name.endswith(".so"):
                data = data.replace(b"libcudart.so.12", b"libcudart.so.13")
                data = data.replace(b"Properties_v2\0", b"Properties\0\0\0\0")
                data = data.replace(elf_hash(b"libcudart.so.12"), elf_hash(b"libcudart.so.13"))
            new.writestr(name, data)
    return real, fitting.getvalue()


def elf_hash(name):
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value.to_bytes(4, "little")


@pytest.mark.parametrize("command", ["fix", "run"])
def test_real_xformers(xformers, env, web, ninjafix, tmp_path, command):
    real, fitting = xformers
    shutil.copy(real, tmp_path / "index")
    offered = {real.name.replace("0.0.35", "0.0.35+cu130"): real.read_bytes(), real.name: fitting}
    web.links("https://download.pytorch.org/whl/cu130/xformers/", offered)
    if command == "fix":
        env.install("xformers")
        result = ninjafix("fix", "--download", "--no-build", "--package", "xformers")
    else:
        result = ninjafix("run", "--download", "--no-build", "--", *env.pip, "xformers")
    assert "needs libcudart.so.12" in result.text and len(web.downloads) == 2
    code = "import xformers._cpp_lib as lib; print(lib._cpp_library_load_exception)"
    assert env.output(code) == "None"
