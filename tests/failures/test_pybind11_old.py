import subprocess
import sys
import sysconfig

import pytest

from tests.support import tools

MODULE = '#include <pybind11/pybind11.h>\nPYBIND11_MODULE(old, m) { m.attr("answer") = 42; }\n'


def headers(folder, pybind11, python):
    (folder / "own/pybind11/detail").mkdir(parents=True)
    (folder / "own/pybind11/detail/common.h").write_text(
        "#define PYBIND11_VERSION_MAJOR {}\n#define PYBIND11_VERSION_MINOR {}\n".format(*pybind11)
    )
    (folder / "patchlevel.h").write_text(
        "#define PY_MAJOR_VERSION {}\n#define PY_MINOR_VERSION {}\n".format(*python)
    )
    (folder / "a.cpp").write_text("")
    (folder / "Makefile").write_text("a.o:\n\tg++ -Iown -I. -Ipybind11 -c a.cpp")


@pytest.mark.parametrize(
    ("pybind11", "python", "is_old"),
    [((2, 9), (3, 11), True), ((2, 10), (3, 11), False), ((2, 6), (3, 10), False)],
)
def test_which_versions_do_not_fit(ninjafix, tmp_path, pybind11, python, is_old):
    headers(tmp_path, pybind11, python)
    assert ("pybind11-old" in ninjafix("run", "make", cwd=tmp_path).err) == is_old


@pytest.mark.slow
def test_a_real_old_pybind11_is_replaced_by_torchs(ninjafix, tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "-q", "-t", tmp_path, "pybind11==2.6.2"]
    subprocess.run(pip, check=True)
    (tmp_path / "old.cpp").write_text(MODULE)
    flags = f"-Ipybind11/include -I{sysconfig.get_path('include')} -shared -fPIC"
    (tmp_path / "Makefile").write_text(f"old.so:\n\tg++ {flags} old.cpp -o old.so")
    plain = subprocess.run(["make"], cwd=tmp_path, capture_output=True, text=True)
    assert ninjafix("explain", input=plain.stderr, status=1).out.startswith("pybind11-old")
    assert f"{tools.torch_dir()}/include" in ninjafix("run", "-v", "make", cwd=tmp_path).err
    answer = subprocess.check_output(
        [sys.executable, "-c", "import old; print(old.answer)"], cwd=tmp_path
    )
    assert answer == b"42\n"
