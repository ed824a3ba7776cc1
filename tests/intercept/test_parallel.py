"""A package's extensions and files are compiled at the same time, within MAX_JOBS."""

import ctypes
import os

import pytest

from tests.support import environments, fakes

SETUP = """
from setuptools import Extension, setup  # and no cpp_extension, which is slow to import
from setuptools.command.build_ext import build_ext
{more}
def module(name, answer, **more):
    return Extension(name, ["a.c", "b.c"], define_macros=[("ANSWER", answer)], **more)
setup(name="ops", ext_modules=[{modules}], cmdclass={{"build_ext": build_ext}})
"""
TWO = 'module("one", "1"), module("two", "2")'
OWN_STEP = """
class build_ext(build_ext):
    def build_extension(self, extension):
        super().build_extension(extension)
"""
PLUGIN = """
from setuptools.command.build_ext import build_ext
class build_ext(build_ext):
    def run(self):
        super().run()
"""
# It notes how many calls of itself are running.
COUNTING = """
case "$*" in *" -c "*)
  touch running/$$; sleep 0.5; ls running | wc -l >> counts; rm running/$$;;
esac
exec /usr/bin/gcc "$@"
"""


@pytest.fixture
def build(ninjafix, tmp_path):
    (tmp_path / "running").mkdir()
    (tmp_path / "a.c").write_text("int answer() { return ANSWER; }")
    (tmp_path / "b.c").write_text("#if ANSWER == 3\n#error three\n#endif")
    compiler = fakes.script(tmp_path / "bin/counting", COUNTING)

    def run(modules, jobs, more="", status=0):
        (tmp_path / "setup.py").write_text(SETUP.format(modules=modules, more=more))
        env = {**os.environ, "CC": f"sh {compiler}", "MAX_JOBS": str(jobs)}
        command = ("python", "setup.py", "build_ext", "-b", "out")
        ninjafix("run", "--", *command, cwd=tmp_path, env=env, status=status)
        return max(map(int, (tmp_path / "counts").read_text().split()))

    return run


def answers(folder):
    return [ctypes.CDLL(str(path)).answer() for path in sorted(folder.glob("out/*.so"))]


@pytest.mark.parametrize("jobs", [1, 3])
def test_one_source_with_other_macros_in_each_extension(build, tmp_path, jobs):
    assert build(TWO, jobs) == jobs
    assert answers(tmp_path) == [1, 2]


@pytest.mark.slow
def test_an_extension_that_needs_another_waits_for_it(build, tmp_path):
    needs = 'module("libone", "1"), module("two", "2", extra_link_args=["-Lbuild"])'
    assert build(needs, 4) == 2
    assert answers(tmp_path) == [1, 2]


@pytest.mark.slow
def test_a_build_step_of_the_projects_own_stays_serial(build):
    assert build(TWO, 4, OWN_STEP) == 1


@pytest.mark.slow
def test_a_plugin_that_wraps_every_build_does_not(build, tmp_path):
    """scikit-build-core does that, wherever it is installed."""
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages/plugin.py").write_text(PLUGIN)
    more = "import sys; sys.path.append('site-packages'); from plugin import build_ext"
    assert build(TWO, 4, more) > 2


@pytest.mark.slow
def test_an_error_fails_the_build_unless_its_extension_is_optional(build, tmp_path):
    build('module("one", "1"), module("three", "3")', 4, status=1)
    build('module("one", "1"), module("three", "3", optional=True)', 4)
    assert answers(tmp_path) == [1]


@pytest.mark.slow
def test_a_build_is_locked_until_it_is_linked(ninjafix, env, tmp_path):
    """`revert` would otherwise delete the objects once ninja has ended."""
    env.lighten(tmp_path / "shared")
    folder = environments.project(tmp_path / "ops")
    (folder / "setup.py").write_text("import torch\n" + (folder / "setup.py").read_text())
    probe = f'flock -n build/temp*/lock true || touch {tmp_path}/held; exec "$@"'
    variables = {**os.environ, "LDFLAGS": f"-wrapper {fakes.script(tmp_path / 'link', probe)}"}
    ninjafix("run", env.python, "setup.py", "build", cwd=folder, env=variables)
    assert (tmp_path / "held").exists()
    assert not list(folder.rglob("lock"))


@pytest.mark.slow
def test_a_script_that_names_the_folder_of_its_objects_stays_serial(build):
    assert build(TWO, 4, "# it will look in build_temp") == 1
