import fcntl
import re
import sys

import pytest

from tests.support import fakes, tools
from tests.support.environments import Env
from tests.support.project import PLAIN, Project


def test_advice_is_for_this_build_and_its_python(ninjafix, cuda_project, tmp_path):
    owner = fakes.torch(tmp_path / "env", "2.4.0", "12.4")
    fakes.script(tmp_path / "env/bin/python", "")
    sources = {"k.cu": "#include <cusparse.h>\n#include <Python.h>"}
    project = cuda_project(tools.tool("cuda-12.4"), sources=sources, cflags=owner)
    said = ninjafix("check", "--gpu", "A100", project, status=1).out
    assert f"ninjafix fix --download --gpu A100 {project.dir}\n" in said
    assert "python3.8-dev" in said


def test_the_command_that_check_suggests_covers_the_same_builds(ninjafix, tmp_path):
    for number in range(4):
        Project(tmp_path / f"all/{number}", {"a.cpp": PLAIN}, cflags="/O2")
    said = ninjafix("check", "--python", sys.executable, tmp_path / "all", status=1).out
    assert said.endswith(f"Run: ninjafix fix --python {sys.executable} {tmp_path}/all\n")


@pytest.mark.parametrize(
    ("edges", "cycle"),
    [
        ("build a: r b\nbuild b: r a\ndefault a", "a -> b -> a"),
        ("build a: r || b\nbuild b: phony c\nbuild c: r | a\ndefault a", "a -> b -> c -> a"),
        ("build a: r a\ndefault a", "a -> a"),
        ("build a: r |@ b\nbuild b: r a\nbuild c: phony c\ndefault a c", None),
        ("build a: r b\nbuild b: r a\nbuild c: r\ndefault c", None),
    ],
)
def test_a_cycle_is_reported_where_ninja_reports_it(ninjafix, broken, edges, cycle):
    broken.manifest.write_text(f"rule r\n  command = touch $out\n{edges}\n")
    ours = ninjafix("check", broken, status=2 if cycle else 0).err
    said = [re.findall("dependency cycle: (.*)", text) for text in (ours, broken.ninja().stderr)]
    assert said == [[cycle] if cycle else []] * 2


def test_another_environments_build_is_left_out(ninjafix, env, tmp_path, monkeypatch):
    """The second shares this one's torch, as environments made from one base do."""
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path / "cache"))
    torch = f"-isystem {tools.torch_dir()}/include"
    sharing = Env(tmp_path / "sharing")
    builds = {
        name: Project(tmp_path / "cache" / name, {"a.cpp": PLAIN}, name, cflags=f"/O2 {flags}")
        for name, flags in (
            ("ours", f"{torch} -I{env.prefix}/include"),
            ("sharing", f"{torch} -I{sharing.prefix}/include"),
            ("other", fakes.torch(tmp_path / "other", "2.4.0")),
        )
    }
    for command in (["check"], ["fix", "--dry-run"]):
        result = ninjafix(*command, "--json", status=None)
        assert result.build["name"] == "ours"
        assert "Left out 2 builds of other environments" in result.err
    assert ninjafix("check", "--json", builds["other"], status=1).codes
    for build in builds.values():
        ninjafix("rewrite", "--add-flag", "cxx:-DA", build)
    assert ninjafix("revert", "--all", "--json").build["name"] == "ours"


def test_a_build_that_is_running_gets_no_advice(ninjafix, tmp_path):
    build = Project(tmp_path, {"a.cpp": PLAIN}, cflags="/O2")
    with open(build.dir / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        said = ninjafix("check", build).out
    assert "It is being built now" in said
    assert "ninjafix fix" not in said
    assert "ninjafix fix" in ninjafix("check", build, status=1).out
