"""The light headers follow the user's own changes. torch's tree is a small imitation here."""

import shutil
import subprocess

import pytest

pytestmark = pytest.mark.slow

TREE = {
    "ATen/ATen.h": "#pragma once\n#include <ATen/Config.h>\n#include <ATen/Core.h>\n",
    "ATen/Config.h": "#pragma once\n#define AT_SETTING 1\n",
    "ATen/Core.h": "#pragma once\nnamespace at { inline int one() { return 1; } }\n",
}
MAKEFILE = """main: main.o
\t$(CXX) main.o -o main
main.o: main.cpp
\t$(CXX) -std=c++20 -MMD -Iown -Ilight/torch/include -c main.cpp -o main.o
-include main.d
"""


@pytest.fixture
def make(ninjafix, env, tmp_path, monkeypatch):
    """Builds afresh under `run`, and returns the program's exit status."""
    monkeypatch.chdir(tmp_path)
    env.lighten(tmp_path / "light")
    (tmp_path / "light/torch/include/ATen").mkdir(parents=True)
    for name, text in TREE.items():
        (tmp_path / "light/torch/include" / name).write_text(text)
    main = "#include <ATen/ATen.h>\nint main() { return AT_SETTING * at::one(); }\n"
    (tmp_path / "main.cpp").write_text(main)
    (tmp_path / "Makefile").write_text(MAKEFILE)

    def run():
        said = ninjafix("run", "-v", "--", "make", "-B").err
        return subprocess.call("./main"), "include all of torch" in said

    return run


def test_a_header_that_is_edited_or_overridden(make, tmp_path):
    assert make() == (1, True)
    (tmp_path / "light/torch/include/ATen/Config.h").write_text("#define AT_SETTING 22\n")
    assert make() == (22, True)
    (tmp_path / "own/ATen").mkdir(parents=True)
    (tmp_path / "own/ATen/Config.h").write_text("#define AT_SETTING 7\n")
    assert make() == (7, False)


def test_plain_make_does_not_need_them(make, own_home):
    assert make() == (1, True)
    shutil.rmtree(own_home / ".local/state/ninjafix")
    subprocess.run(["make"], check=True)
