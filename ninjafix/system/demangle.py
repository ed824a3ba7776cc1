"""C++ symbols as their authors wrote them."""

import re
import sys

from ninjafix.system.process import run_program

_MANGLED = re.compile(r"(?<![\w/.-])_?(_Z\w{3,2000})(?![\w/])")
_STRING = re.compile(r"basic_string<char, std::char_traits<char>, std::allocator<char> ?>")
# libstdc++ is wherever torch is, unlike c++filt. A damaged symbol can crash it or take forever.
_ASK = """
import ctypes, sys
demangle = ctypes.CDLL("libstdc++.so.6").__cxa_demangle
demangle.restype = ctypes.c_char_p
print(demangle(sys.argv[1].encode(), None, None, None).decode()[:2000])
"""


def demangled(text: str) -> str:
    """A symbol that cannot be read stays as it is."""
    return _MANGLED.sub(_readable, text, count=4)


def _readable(symbol: "re.Match[str]") -> str:
    answer = run_program([sys.executable, "-IS", "-c", _ASK, symbol[1]], timeout=2)
    return symbol[0] if answer.status else _STRING.sub("string", answer.text.strip())
