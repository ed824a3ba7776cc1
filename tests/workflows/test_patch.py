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
