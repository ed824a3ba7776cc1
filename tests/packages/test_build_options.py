"""A wheel, a rebuild and the cache keep to the options and the inputs of a build."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ninjafix.intercept.backend_call import settings_of
from ninjafix.packages.build_record import BuildRecord, as_settings, record_of
from ninjafix.packages.choices import with_compiler_flags
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.named_variables import named_variables
from ninjafix.packages.project import Project
from ninjafix.packages.replay import config_settings, lost_variables, variables_to_replay
from ninjafix.packages.source_tree import source_hash
from tests.support.environments import MODULE, sdist

slow = pytest.mark.slow

TAKES_WIDE = "import sys\nwide = '--wide' in sys.argv and not sys.argv.remove('--wide')\n"


def answer_by(source, option, start=""):
    """Its answer is the macro ANSWER, from a flag or from answer.h."""
    default = "#if __has_include(<answer.h>)\n#include <answer.h>\n#endif\n"
    (source / "a.cpp").write_text(default + MODULE.replace("42", "ANSWER"))
    setup = (source / "setup.py").read_text()
    (source / "setup.py").write_text(start + setup.replace("libraries", f"{option}, libraries"))


def upgrade_torch(tmp_path):
    version = tmp_path / "shared/torch/version.py"
    text = version.read_text()
    version.unlink()
    version.write_text(text.replace("2.14.1", "2.15.0"))


@pytest.mark.parametrize(
    ("name", "value", "is_kept", "is_withheld"),
    [
        ("OPS_MAX_TOKENS", "4096", True, False),
        ("CPPFLAGS", "-DANSWER=7 -DMAX_TOKENS=4096", True, False),
        ("OPS_KINDS", "fp16,bf16", True, False),
        ("HF_TOKEN", "hunter2", False, False),
        ("EOS_TOKEN", "128001", False, True),
        ("PAD_TOKEN", "<|pad|>", False, True),
        ("CLS_TOKEN", "[CLS]", False, True),
        ("EOS_TOKEN", "endoftext", False, True),
        ("PAD_TOKEN", "-100", False, True),
        ("UNK_TOKEN", "0x02", False, True),
        ("DBPASS", "hunter2", False, True),
        ("OPS_BYPASS", "cache", True, False),
        ("SDK_CONF", '{"password": "hunter2"}', False, True),
        ("FETCH", "curl -H 'X-Api-Key: hunter2'", False, True),
        ("SDK_ARGS", "--pass=hunter2", False, True),
        ("SDK_LICENSE", "ABCD-1234-EFGH", False, True),
        ("GPG_PASSPHRASE", "correct horse", False, False),
        ("TWO_PASS", "1234", False, True),
        ("OPS_TOKENIZER", "bpe", False, True),
        ("SDK_HEADER", "Authorization: Bearer hunter2", False, True),
        ("FETCH_ARGS", "--user me:hunter2 -s", False, True),
        ("FETCH_ARGS", "--password hunter2", False, True),
        ("CXXFLAGS", "-O2 -Wl,-rpath=/a:/b -DKEY_DIM=64", True, False),
        ("AUTHORIZATION", "Basic bWU6aA==", False, False),
        ("ARTIFACTORY", "me:hunter2", False, True),
        ("CPPFLAGS", "-DAPI_KEY=hunter2", False, True),
        ("CPPFLAGS", "-DDB_PW=hunter2", False, True),
        ("NEXUS_PSW", "hunter2", False, True),
        ("NEXUS_PASS2", "hunter2", False, True),
        ("SDK_REPO", "https://me:a/hunter2@example.org/x", False, True),
        ("SDK_REPO", "git+https://example.org/x@v1", True, False),
        ("FETCH", "sshpass -p hunter2 scp", False, True),
        ("DB_ARGS", "-u me -phunter2", False, True),
        ("DB", "me/hunter2@orcl", False, True),
    ],
)
def test_what_the_record_holds(name, value, is_kept, is_withheld):
    record = BuildRecord().with_variables({name: value})
    assert (value in record.as_text(), name in record.withheld) == (is_kept, is_withheld)


def installed_with(tmp_path, variables):
    info = tmp_path / "ops-1.0.dist-info"
    info.mkdir()
    (info / "ninjafix-build.json").write_text(BuildRecord().with_variables(variables).as_text())
    return Distribution(info)


CONDAS = (
    "-fvisibility-inlines-hidden -fmessage-length=0 -march=nocona -mtune=haswell -ftree-vectorize "
    "-fPIC -fstack-protector-strong -fno-plt -O2 -ffunction-sections -pipe"
)


@pytest.mark.parametrize(
    ("name", "value", "chosen"),
    [
        ("CXXFLAGS", CONDAS, ""),
        ("CXXFLAGS", f"{CONDAS} -fopenmp -mavx2 -Ofast", "-fopenmp -mavx2 -Ofast"),
        ("CPATH", "vendor/include::/usr/include", "vendor/include"),
        ("LIBRARY_PATH", "vendor/lib:/usr/lib", "vendor/lib"),
        ("LDFLAGS", "-Wl,-O2 -L/usr/lib -Lvendor/lib", "-Lvendor/lib"),
        ("BLOCK_THREADS", "128", "128"),
        ("MODEL_ARCH", "wide", "wide"),
        ("NVCC_THREADS", "4", ""),
        ("NATTEN_CUDA_ARCH", "8.0", ""),
    ],
)
def test_what_chooses_the_program(name, value, chosen):
    assert BuildRecord().with_variables({name: value}).chosen(name) == chosen


def test_a_compilers_own_flags_are_replayed(tmp_path, monkeypatch):
    with monkeypatch.context() as then:
        then.setenv("CXX", "g++ -fopenmp")
        package = installed_with(tmp_path, with_compiler_flags({"CXXFLAGS": None}))
    monkeypatch.setenv("CXXFLAGS", CONDAS)
    assert variables_to_replay(package) == {"CXXFLAGS": f"-fopenmp {CONDAS}"}


def test_a_long_folder_name_is_no_secret(tmp_path, monkeypatch):
    folder = tmp_path / "MultiScaleDeformableAttention"
    folder.mkdir()
    monkeypatch.setenv("CPATH", "/usr/include")
    package = installed_with(tmp_path, {"CPATH": str(folder)})
    assert variables_to_replay(package) == {"CPATH": f"{folder}:/usr/include"}


@pytest.mark.parametrize(("now", "is_lost"), [(CONDAS, True), ("-DAPI_KEY=hunter2", False)])
def test_everyones_flags_do_not_give_a_secret_again(tmp_path, monkeypatch, now, is_lost):
    package = installed_with(tmp_path, {"CFLAGS": "-DAPI_KEY=hunter2"})
    monkeypatch.setenv("CFLAGS", now)
    assert bool(lost_variables(package)) == is_lost


def test_a_setting_that_uv_ignored_is_not_replayed(tmp_path):
    package = installed_with(tmp_path, {"OPS_N": "1"})
    (package.info / "uv_build.json").write_text('{"config_settings": {"wide": "1"}}')
    assert config_settings(package) == []
    (package.info / "ninjafix-build.json").unlink()
    assert config_settings(package) == ["wide=1"]


def test_the_options_of_an_old_pip_are_settings():
    words = ["python", "-u", "-c", "...", "--wide", "bdist_wheel", "-d", "/tmp/x", "--keep-temp"]
    assert as_settings(settings_of(words)) == [
        "--global-option=--wide",
        "--build-option=--keep-temp",
    ]


@slow
@pytest.mark.parametrize("light", ["uv"], indirect=True)
def test_an_editable_install_keeps_its_variables(light, source, install, ninjafix):
    answer_by(source, "extra_compile_args=['-DANSWER=' + os.environ.get('OPS_N', '42')]")
    install("-e", source, options=(), env={**os.environ, "OPS_N": "7"})
    stale = {**os.environ, "STALE": "1"}
    build = [light.python, "setup.py", "-q", "build_ext", "--inplace", "--force"]
    subprocess.run(build, cwd=source, env=stale, check=True)
    ninjafix("fix", "--download")
    assert light.answer() == "7"


@slow
@pytest.mark.parametrize("light", ["uv"], indirect=True)
def test_with_no_record_the_unknown_options_are_named(source, install_stale, ninjafix):
    install_stale(source)
    assert "If it had BUILD_FAILS, OPS_OPTION" in ninjafix("fix", "--download").out


@slow
@pytest.mark.parametrize("light", ["uv"], indirect=True)
def test_a_secret_setting_is_neither_logged_nor_printed(source, install_stale, ninjafix, tmp_path):
    setup = source / "setup.py"
    setup.write_text(f"{setup.read_text()}\nassert 'FAIL' not in os.environ")
    install_stale("--config-settings=password=hunter2", "--config-settings=wide=1", source)
    ninjafix("fix", "--download", status=1, env={**os.environ, "FAIL": "1"})
    (log,) = Path(os.environ["HOME"]).glob(".local/state/ninjafix/logs/ops-*.log")
    assert "password=****" in log.read_text() and "hunter2" not in log.read_text()
    (source / "a.cpp").write_text(f"{MODULE}// edited")
    said = ninjafix("fix", "--download", status=1).text
    assert "--config-settings=wide=1" in said and "hunter2" not in said


@slow
@pytest.mark.parametrize("light", ["pip", "uv"], indirect=True)
def test_a_rebuild_has_its_config_settings(light, source, install, ninjafix, tmp_path):
    answer_by(source, "define_macros=[('ANSWER', '7' if wide else '42')]", TAKES_WIDE)
    setup = source / "setup.py"
    setup.write_text(setup.read_text().replace("define_macros=stale, ", ""))
    backend = [] if "uv" in light.pip else ["--use-pep517"]
    install(*backend, "--config-settings=--build-option=--wide", source, options=())
    upgrade_torch(tmp_path)
    assert "Rebuilt ops" in ninjafix("fix", "--download").out
    assert light.answer() == "7"
    assert record_of(Distribution(next(light.site.glob("ops-*")))).settings == [
        "--build-option=--wide"
    ]


@pytest.mark.parametrize(
    ("file", "text", "is_named"),
    [
        ("setup.py", "os.environ.copy().get('OPS_WIDE')", True),
        ("setup.py", "[k for k in os.environ if k.startswith('OPS')]", True),
        ("setup.py", "dict(os.environ)[f'OPS_{kind}']", True),
        ("setup.py", "OPS_WIDE = 1  # a constant", False),
        ("CMakeLists.txt", "if($ENV{OPS_WIDE})", True),
        ("Makefile", "OPS_WIDE ?= 0", True),
        ("config.mk", "export OPS_WIDE ?= 0", True),
        ("GNUmakefile", "ifdef OPS_WIDE", True),
        ("notes.py", "os.getenv('OPS_WIDE')", False),
        ("build.sh", "nvcc -DW=${OPS_WIDE:-0}", True),
    ],
)
def test_variables_that_a_script_names(tmp_path, monkeypatch, file, text, is_named):
    monkeypatch.setenv("OPS_WIDE", "1")
    (tmp_path / file).write_text(text)
    assert named_variables(Project(tmp_path)) == ["OPS_WIDE"] * is_named


def test_variables_of_any_case_and_of_a_program_that_setup_starts(tmp_path, monkeypatch):
    names = ["IN_GEN", "N", "Ops_Width", "width"]
    for name in names:
        monkeypatch.setenv(name, "1")
    (tmp_path / "setup.py").write_text("subprocess.run([sys.executable, 'gen.py'])")
    (tmp_path / "gen.py").write_text("os.environ['IN_GEN']")
    (tmp_path / "Makefile").write_text("width ?= 1\nN ?= 1\n")
    (tmp_path / "a.cmake").write_text("set(W $ENV{Ops_Width})")
    assert named_variables(Project(tmp_path)) == names


@pytest.mark.parametrize(
    ("file", "counts"),
    [
        ("width.txt", True),
        ("helper.py", True),
        ("README.md", False),
        ("train.py", False),
        ("made.json", False),
        ("made.txt", False),
    ],
)
def test_the_source_includes_what_setup_reads(tmp_path, file, counts):
    reads = "import helper\nopen('README.md'), open('./width.txt', 'r')\n"
    writes = "open(join(here, 'made.json'), 'w'), (here / 'made.txt').write_text('')"
    (tmp_path / "setup.py").write_text(reads + writes)
    (tmp_path / file).write_text("1")
    before = source_hash(tmp_path)
    (tmp_path / file).write_text("2")
    assert (source_hash(tmp_path) != before) == counts


@slow
@pytest.mark.parametrize("light", ["uv"], indirect=True)
def test_a_rebuild_has_what_was_read_from_a_copy(light, source, install, ninjafix, tmp_path):
    answer_by(source, "extra_compile_args=['-DANSWER=' + os.environ.copy().get('OPS_N', '42')]")
    install(source, options=(), env={**os.environ, "OPS_N": "7"})
    upgrade_torch(tmp_path)
    assert "Rebuilt ops" in ninjafix("fix", "--download").out
    assert light.answer() == "7"


@slow
@pytest.mark.parametrize("light", ["uv"], indirect=True)
def test_a_rebuild_links_the_library_of_the_first_build(light, source, install, ninjafix, tmp_path):
    """Today's shell leads to another library of that name, in a conda environment."""
    for folder, answer in (("own/lib", 7), ("conda/lib", 42)):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "a.cpp").write_text(f"int answer() {{ return {answer}; }}")
        build = "g++ -fPIC -c a.cpp && ar rc libanswer.a a.o"
        subprocess.run(build, shell=True, cwd=tmp_path / folder, check=True)
    (tmp_path / "conda/conda-meta").mkdir()
    answer_by(source, "extra_objects=['-lanswer']")
    (source / "a.cpp").write_text("int answer();" + MODULE.replace("42", "answer()"))
    install(source, options=(), env={**os.environ, "LIBRARY_PATH": str(tmp_path / "own/lib")})
    upgrade_torch(tmp_path)
    today = {**os.environ, "LIBRARY_PATH": str(tmp_path / "conda/lib")}
    assert "Rebuilt ops" in ninjafix("fix", "--download", env=today).out
    assert light.answer() == "7"


@slow
@pytest.mark.parametrize("light", ["uv"], indirect=True)
def test_options_in_the_files_of_distutils(light, source, install, ninjafix, tmp_path):
    (source / "a.cpp").write_text(
        f"#ifndef WIDE\n#define WIDE 42\n#endif{MODULE.replace('42', 'WIDE')}"
    )
    extra = tmp_path / "extra.cfg"
    extra.write_text("[build_ext]\ndefine = WIDE\n")

    def answer(**variables):
        shutil.rmtree(source / "build", ignore_errors=True)
        install("--reinstall", source, options=(), env={**os.environ, **variables})
        return light.answer()

    assert answer() == "42"
    own = Path(shutil.copy(extra, Path.home() / ".pydistutils.cfg"))
    assert answer() == "1"
    own.unlink()
    assert answer(DIST_EXTRA_CONFIG=str(extra)) == "1"
    upgrade_torch(tmp_path)
    assert "Rebuilt ops" in ninjafix("fix", "--download").out
    assert light.answer() == "1"


@slow
@pytest.mark.parametrize("light", ["uv"], indirect=True)
def test_a_rebuild_asks_for_what_was_withheld(
    light, source, install, publish, ninjafix, tmp_path, monkeypatch
):
    """Nor does another release come in its place."""
    answer_by(source, "extra_compile_args=['-DANSWER=' + os.environ.get('EOS_TOKEN', '42')]")
    sdist(source, tmp_path / "index")
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path / "index"))
    install("ops", options=(), env={**os.environ, "EOS_TOKEN": "128001"})
    upgrade_torch(tmp_path)
    publish("2.0")
    assert "Its first build had EOS_TOKEN" in ninjafix("fix", "--download", status=1).out
    monkeypatch.setenv("EOS_TOKEN", "128001")
    ninjafix("fix", "--download", "--package", "ops")
    assert light.answer() == "128001"


@slow
@pytest.mark.parametrize("is_teams", [True, False])
def test_a_teams_wheel_that_is_asked_for_by_name(
    light, source, install, ninjafix, tmp_path, is_teams
):
    answer_by(source, "extra_compile_args=['-DANSWER=' + os.environ.get('WIDTH', '42')]")
    sdist(source, tmp_path / "index")
    chosen = {**os.environ, "WIDTH": "7"}
    team = tmp_path / "team"
    build = (light.python, "-m", "pip", "wheel", "--no-build-isolation", "-w", team, source)
    ninjafix("run", "--", *build, env=chosen if is_teams else None)
    install("ops", options=("--wheels-from", team), env=None if is_teams else chosen)
    assert light.answer() == ("42" if is_teams else "7")


@slow
@pytest.mark.parametrize("place", ["environment", "package", "home", "CMake's folder"])
def test_a_header_that_is_edited_by_hand(light, source, install, place):
    folders = {
        "environment": light.prefix / "include",
        "package": light.site / "kern",
        "home": Path(os.environ["HOME"], ".local/include"),
        "CMake's folder": source / "third_party/build",
    }
    for folder in folders.values():
        folder.mkdir(parents=True, exist_ok=True)
    (folders["CMake's folder"] / "CMakeCache.txt").touch()
    (light.site / "kern/__init__.py").touch()
    info = light.site / "vendor_kern-1.dist-info"
    info.mkdir()
    (info / "RECORD").write_text("kern/__init__.py,,\nkern/answer.h,,\n")
    answer_by(source, f"include_dirs=[{str(folders[place])!r}]", "import kern\n")
    for answer in "12":
        (folders[place] / "answer.h").write_text(f"#define ANSWER {answer}")
        install("--force-reinstall", source, options=())
        assert light.answer() == answer
