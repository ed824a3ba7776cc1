import ctypes
import subprocess

import pytest

from tests.support import tools

SOURCE = """
#include <string>
namespace c10::detail { void torchCheckFail(const char*, const char*, unsigned, const std::string&); }
extern "C" int answer(int fail) { if (fail) c10::detail::torchCheckFail("", "", 0, std::string()); return 42; }
"""


@pytest.mark.parametrize(("value", "uses_torch"), [(0, True), (1, True), (0, False)])
def test_only_the_wrong_value_beside_torch_is_replaced(ninjafix, tmp_path, value, uses_torch):
    torch = tools.torch_dir()
    include = f"-I{torch}/include" if uses_torch else "-I/no/pybind11"
    (tmp_path / "a.cpp").write_text(SOURCE)
    (tmp_path / "Makefile").write_text(
        f"a.o:\n\tg++ -std=c++20 -fPIC -D_GLIBCXX_USE_CXX11_ABI={value} {include} -c a.cpp"
    )
    said = ninjafix("run", "make", cwd=tmp_path).err
    assert ("abi-flag" in said) == (value == 0 and uses_torch)
    link = f"g++ -shared a.o -L{torch}/lib -Wl,-rpath,{torch}/lib -lc10 -Wl,--no-undefined -o a.so"
    links = subprocess.run(link.split(), cwd=tmp_path, capture_output=True).returncode == 0
    assert links == uses_torch
    assert not links or ctypes.CDLL(str(tmp_path / "a.so")).answer(0) == 42
