"""C++ symbols are shown as their authors wrote them."""

import pytest

from ninjafix.system.demangle import demangled

FAIL = "_ZN3c106detail14torchCheckFailEPKcS2_j"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("It needs _ZN2at4_ops5zeros4callEv.", "It needs at::_ops::zeros::call()."),
        (
            f"{FAIL}RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
            "c10::detail::torchCheckFail(char const*, char const*, unsigned int, "
            "std::__cxx11::string const&)",
        ),
        ("_ZN3c10 is cut short", "_ZN3c10 is cut short"),
        ("/data/_Z3fooi/ops.so", "/data/_Z3fooi/ops.so"),
    ],
)
def test_text(text, shown):
    assert demangled(text) == shown


def test_explain(ninjafix):
    log = f"ImportError: ops.so: undefined symbol: {FAIL}S2_\n"
    assert "c10::detail::torchCheckFail(" in ninjafix("explain", input=log, status=1).out


def test_check_keeps_the_exact_name_in_json(ninjafix, env, binaries):
    env.unpack("ops", {"_C.so": binaries["stale"]})
    assert "symbol: c10::removed_long_ago()" in ninjafix("check", status=1).out
    assert "_ZN3c1016removed_long_agoEv" in ninjafix("check", "--json", status=1).out
