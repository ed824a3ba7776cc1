"""`patch` prints a diff after which plain pip installs a project."""

import subprocess

import pytest

from tests.support import tools
from tests.support.environments import commit, project
from tests.support.project import snapshot

SOURCE = """#include <c10/util/Exception.h>\r
int checked(int x) { AT_CHECK(x > 0, "caf\xe9"); THAssert(x < 9); return x; }\r
"""


@pytest.fixture
def old(env, tmp_path):
    folder = project(tmp_path / "old ops")
    (folder / "b.cpp").write_bytes(SOURCE.encode("latin-1"))
    setup = (folder / "setup.py").read_text()
    more = f"['a.cpp', 'b.cpp'], include_dirs=['{tools.torch_dir()}/include'], extra_compile_args=['-O0', '-std=c++11']"
    (folder / "setup.py").write_text("import torch\n" + setup.replace('["a.cpp"]', more))
    with open(folder / "ops/__init__.py", "a") as file:
        file.write("from fractions import gcd\nfrom apex import amp\nf = lambda x: torch.rfft(x)")
    commit(folder)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("has_record", [False, True])
def test_the_plain_install_then_works(ninjafix, env, old, has_record):
    if has_record:
        ninjafix("run", "--", *env.pip, "--no-deps", "--no-build-isolation", old)
        ninjafix("revert", "--all")
    before = snapshot(old), env.files()
    ran = subprocess.run([tools.BIN / "ninjafix", "patch", old], capture_output=True)
    assert ran.returncode == 0, ran.stderr.decode()
    assert (snapshot(old), env.files()) == before
    assert (b"to find its repairs" in ran.stderr) != has_record
    assert b"ops/__init__.py, line 5, uses torch.rfft" in ran.stderr
    assert b'+int checked(int x) { TORCH_CHECK(x > 0, "caf\xe9")' in ran.stdout
    subprocess.run(["git", "apply"], input=ran.stdout, cwd=old, check=True)
    env.install("--force-reinstall", old)
    assert env.works() and env.output("import ops; print(ops.gcd(4, -6))") == "-2"


@pytest.mark.slow
def test_no_patch_is_printed_that_would_give_a_wrong_result(ninjafix, env, old):
    (old / "b.cpp").write_text("int f(int* p) {\n  *p = 1;\n}\n")
    (old / "setup.py").write_text((old / "setup.py").read_text().replace("-O0", "-O2"))
    result = ninjafix("patch", old, status=1)
    assert result.out == "" and "No patch can hold the repair of b.cpp" in result.err


def test_a_folder_with_no_project(ninjafix, tmp_path):
    assert "has no setup.py" in ninjafix("patch", tmp_path, status=2).err


@pytest.fixture
def light(env, tmp_path):
    return env.lighten(tmp_path / "light")


def with_source(folder, source):
    setup = project(folder) / "setup.py"
    more = f"['a.cpp', {source!r}], include_dirs=['{tools.torch_dir()}/include']"
    setup.write_text("import torch\n" + setup.read_text().replace('["a.cpp"]', more))
    return folder


@pytest.mark.slow
def test_files_beside_the_project(ninjafix, env, tmp_path):
    """The source is in its repository, and the header behind a link that leaves that."""
    repository = tmp_path / "repository"
    folder = with_source(repository / "ops", "../csrc/b.cpp")
    (repository / "csrc").mkdir()
    (repository / "csrc/b.cpp").write_text('#include "common/util.h"\n')
    (repository / "csrc/common").symlink_to(tmp_path / "shared")
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/util.h").write_bytes(SOURCE.encode("latin-1"))
    commit(repository)
    before = snapshot(tmp_path / "shared")
    result = ninjafix("patch", folder)
    assert snapshot(tmp_path / "shared") == before
    assert f"Apply it in {repository}" in result.err
    subprocess.run(["git", "apply"], input=result.out.encode(), cwd=repository, check=True)


@pytest.mark.slow
def test_a_renamed_package_and_a_file_that_git_ignores(ninjafix, light, tmp_path):
    folder = project(tmp_path / "ops")
    (folder / "ops").rename(folder / "src")
    setup = folder / "setup.py"
    setup.write_text(
        setup.read_text().replace("packages=", 'package_dir={"ops": "src"}, packages=')
    )
    (folder / "src/old.py").write_text("from fractions import gcd\n")
    commit(folder)
    (folder / "local.py").write_text("from collections import Mapping\nKEY = 'hunter2'\n")
    diff = ninjafix("patch", folder).out
    assert "hunter2" not in diff
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=folder, check=True)
    light.install(folder)
    assert light.output("import ops.old; print(ops.old.gcd(4, 6))") == "2"


@pytest.mark.slow
def test_names_that_were_saved_do_not_prove_a_patch(ninjafix, light, tmp_path):
    folder = project(tmp_path / "ops")
    with open(folder / "ops/__init__.py", "a") as file:
        file.write("import fractions\nfrom math import gcd\nx = fractions.gcd(4, 6)\n")
    ninjafix("run", "--", *light.pip, "--no-deps", "--no-build-isolation", folder)
    assert light.works()
    assert ninjafix("patch", folder, status=1).out == ""
