"""g++'s own warning is the reference."""

import subprocess

import pytest

from ninjafix.sources.includes import Unit
from ninjafix.sources.missing_return import missing_return

TOP = """void work(...); int other(); extern "C" [[noreturn]] void abort();
#define DISPATCH(body) body()
#define CHECKED(x) if (x) return -1
#define GIVE_UP() throw 1
#define ON_HOST(statement) statement
#define CUDA_CHECK_RETURN(x) { if (x) { work("fatal ERROR"); abort(); } }
#define HANDLE_ERROR(x) (work(x))
#define LOG_ERROR(x) work(x)
#define STOP() do { work(); GIVE_UP(); } while (0)
#define CASE(n) case n: return n;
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
    "int f(int x) { CUDA_CHECK_RETURN(x); work(); }",
    "int f(int x) { HANDLE_ERROR(x); }",
    "int f(int x) { LOG_ERROR(x); }",
    "void throw_if(int); int f(int x) { throw_if(x); }",
    "template <class T> T g(T x) { work(); }\nint f() { return g(1); }",
    "template <typename T> struct S { T g() { work(); } };\ntemplate struct S<int>;",
    "int f() {\n#ifdef DEBUG\n  return 1;\n#else\n  work();\n#endif\n}",
    "int f() {\n#if DEBUG\n  return 1;\n#elif !defined(X)\n  work();\n#else\n  throw;\n#endif\n}",
    "#define SLOW 0\nint f() {\n  work();\n#if SLOW\n  return 1;\n#endif\n}",
    "#define FAST\nint f() {\n  work();\n#ifndef FAST\n  return 1;\n#endif\n}",
    "int f(int x) { switch (x) { case 1 ... 9: work(); break; default: return -1; } }",
    "int f(int x) { switch (x) { case 1: if (other()) break; return 1; default: return 2; } }",
    "int f(int x) { switch (x) { case 1: return 1; default: work(); } }",
    "int f() { while (true) { if (other()) break; } }",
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
    "int f(int x) { switch (x) { case 1: { return 1; } break; default: abort(); break; } }",
    "int f(int x) { switch (x) { case 1: for (;;) break; default: return 1; } }",
    "int f(int x) { switch (x) { CASE(1) CASE(2) default: STOP(); } }",
    "int f() { STOP(); }",
    "template <class T> T g(T x) { if constexpr (sizeof x == 4) return x;"
    " else if constexpr (sizeof x == 8) return -x; }\nint f() { return g(1); }",
    "template <class T> T g(T x) { if constexpr (sizeof x == 4) return x;"
    " else { static_assert(sizeof x == 0); } }\nint f() { return g(1); }",
    "int f() {\n  work();\n#ifdef __GNUC__\n  return 1;\n#endif\n}",
    "#include <stdio.h>\nint f() {\n  work();\n#ifdef SEEK_SET\n  return 1;\n#endif\n}",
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
    assert bool(missing_return(Unit(str(source), ("/usr/include",)))) == (text in FALLS_OFF)


def test_brackets_that_cross_do_not_hang_it(tmp_path):
    (tmp_path / "a.cpp").write_text("int f() { return g( { ) ; } ; }")
    assert missing_return(Unit(str(tmp_path / "a.cpp"), ())) == ""
