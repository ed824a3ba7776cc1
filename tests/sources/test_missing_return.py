"""g++'s own warning is the reference."""

import subprocess

import pytest

from ninjafix.sources.includes import Unit
from ninjafix.sources.missing_return import missing_return

TOP = """void work(); int other(); extern "C" [[noreturn]] void abort();
#define DISPATCH(body) body()
#define CHECKED(x) if (x) return -1
#define GIVE_UP() throw 1
#define ON_HOST(statement) statement
"""
FALLS_OFF = [
    "int f() { work(); }",
    'extern "C" bool f(int x) { if (x) return true; work(); }',
    "static inline float* f(int n) { for (int i = 0; i < n; ++i) { work(); } }",
    "int f() { DISPATCH([&] { return other(); }); }",
    "int f(int x) { work(); CHECKED(x); }",
    "int f(int x) { if (x) { abort(); } }",
    "int f(int x) { if (x) return 1; else { work(); } }",
    "int f(int x) { switch (x) { case 1: work(); break; default: abort(); } }",
    "struct S { unsigned long f() const { work(); } };",
    "struct S { S& operator=(const S&) { work(); } };",
    "enum Status {}; Status\nf(\n  int x)\n{ try { work(); } catch (...) { throw; } }",
    "void g() { auto f = [](int x) -> int { work(); }; }",
    'void say(const char*); int f() { say("return }"); /* return 1; */ }',
]
RETURNS = [
    "void f() { work(); }",
    "int main() { work(); }",
    "auto f() { work(); }",
    "struct S { int x, y; explicit S(int) : x(1), y(2) { work(); } ~S() { work(); } };",
    "template <class T> struct S { S(); };\ntemplate <class T> inline S<T>::S() { work(); }",
    "int f(int x) { if (x) return 1; else if (x > 1) { return 2; } else return 3; }",
    "int f(int x) { if (x) return 1; abort(); }",
    "int f(int x) { if (x) return 1; GIVE_UP(); }",
    "[[noreturn]] void stop(); int f() { stop(); }",
    "int f() { ON_HOST(return 1;) }",
    "int f() { while (true) { if (other()) return 1; } }",
    "int f() { for (;;) work(); }",
    "int f() { do { return 1; } while (0); }",
    "int f(int x) { switch (x) { case 1: return 1; default: throw 1; } }",
    "int f() { try { return other(); } catch (int) { return 1; } catch (...) { throw; } }",
    "int f() {\n#ifdef X\n  work();\n#else\n  return 1;\n#endif\n}",
    "#if 0\nint f() { work(); }\n#endif",
    "#define VOID void\nVOID f() { work(); }",
]


@pytest.mark.parametrize("text", FALLS_OFF + RETURNS)
def test_it_agrees_with_the_compiler(tmp_path, text):
    source = tmp_path / "a.cpp"
    source.write_text(TOP + text)
    command = ["g++", "-Wreturn-type", "-S", "-fkeep-inline-functions", "-o", "-", source]
    warnings = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert ("-Wreturn-type" in warnings) == (text in FALLS_OFF)
    assert bool(missing_return(Unit(str(source), ()))) == (text in FALLS_OFF)


def test_brackets_that_cross_do_not_hang_it(tmp_path):
    (tmp_path / "a.cpp").write_text("int f() { return g( { ) ; } ; }")
    assert missing_return(Unit(str(tmp_path / "a.cpp"), ())) == ""
