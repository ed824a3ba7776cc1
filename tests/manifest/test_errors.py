import os
import subprocess
import sys

import pytest

from ninjafix.manifest.parser import parse
from ninjafix.model.errors import ManifestError

RULE = "rule r\n  command = c\n"


def error_of(tmp_path, text):
    (tmp_path / "build.ninja").write_bytes(text.encode())
    with pytest.raises(ManifestError) as caught:
        parse(tmp_path / "build.ninja")
    return str(caught.value).replace(f"{tmp_path}/", "")


def test_an_error_has_file_line_and_caret(tmp_path):
    assert error_of(tmp_path, "a = 1\nb = x $(y)\n") == (
        "build.ninja:2: bad $-escape (a literal $ must be written as $$)\nb = x $(y)\n      ^"
    )


def test_a_long_line_is_cut_around_the_caret(tmp_path):
    _, excerpt, caret = error_of(tmp_path, f"a = {'x' * 900}$!{'y' * 900}\n").split("\n")
    assert len(excerpt) < 90
    assert excerpt[len(caret) - 1] == "$"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rule r\n\tcommand = c\n", "1: expected a 'command =' line"),
        (f"{RULE}\tdeps = gcc\n", "3: tabs are not allowed"),
        ("a = 1\rb = 2\n", "1: a carriage return without a line feed"),
        ("a\0 = 1\n", "1: a NUL byte"),
        ("build a: nothing b\n", "1: unknown build rule 'nothing'"),
        (f"{RULE}build a: r\nbuild a: r\n", "4: multiple rules generate a"),
        (f"{RULE}build a r\n", "3: expected ':'"),
        (f"{RULE}build a: r C:/b\n", "3: unexpected ':' ($ also escapes ':')"),
        (f"{RULE}{RULE}", "3: duplicate rule 'r'"),
        (f"{RULE}  flags = x\n", "3: unexpected variable 'flags'"),
        (f"{RULE}\n  depfile = x\n", "4: unexpected indent"),
        (f"{RULE}build a: r\n  pool = p\n", "3: unknown pool name 'p'"),
        ("default a\n", "1: unknown target 'a'"),
        ("include gone.ninja\n", "1: loading 'gone.ninja': No such file"),
        ("subninja ./build.ninja\n", "1: 'build.ninja' includes itself"),
        ("rule r\n  command = $depfile\n  depfile = $command\nbuild a: r\n", "2: cycle in rule"),
    ],
)
def test_faults_are_named(tmp_path, text, message):
    assert error_of(tmp_path, text).startswith(f"build.ninja:{message}")


def doubling(count):
    return "v0 = xxxxxxxx\n" + "".join(f"v{n + 1} = $v{n}$v{n}\n" for n in range(count))


def include_chain(directory, count, times):
    for number in range(count):
        (directory / f"{number}.ninja").write_text(f"include {number + 1}.ninja\n" * times)
    (directory / f"{count}.ninja").write_text("")
    return "include 0.ninja\n"


def huge(directory):
    with open(directory / "huge.ninja", "wb") as file:
        file.truncate(8 << 30)
    return "include huge.ninja\n"


def fifo(directory):
    os.mkfifo(directory / "fifo")
    return "include fifo\n"


def rule(edges=1, inputs="", **bindings):
    lines = [f"  {name} = {value}" for name, value in {"command": "c", **bindings}.items()]
    lines += [f"build o{number}: r {inputs}" for number in range(edges)]
    return lambda directory: doubling(17) + "\n".join(["rule r", *lines, ""])


BEYOND_LIMITS = {
    "doubling": (lambda directory: doubling(60), "expands to more than"),
    "many edges": (rule(5000, command="$v17"), "expands to more than"),
    "many depfiles": (rule(5000, depfile="$v17/$out"), "expands to more than"),
    "a rule's variable": (rule(command="$deps" * 500_000, deps="$v17 "), "expands to more than"),
    "$in": (rule(inputs="$v17 a", command="$in" * 500_000), "expands to more than"),
    "empty variables": (rule(100_000, command="$e" * 900_000), "expands to more than"),
    "many words": (rule(85, command="g++ " + "-Da " * 500_000), "words"),
    "many calls": (rule(3000, command="g++ -c a.cc;" * 4096), "words"),
    "chained": (lambda directory: "v = -O2\n" + "v = $v\n" * 100_000, "other variables"),
    "deep": (lambda directory: include_chain(directory, 2000, 1), "deep"),
    "fanning out": (lambda directory: include_chain(directory, 30, 2), "in number"),
    "huge": (huge, "is over"),
    "many lines": (lambda directory: "a=1\n" * 3_000_000, "lines"),
    "device": (lambda directory: "include /dev/zero\n", "not a regular file"),
    "fifo": (fifo, "not a regular file"),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", BEYOND_LIMITS)
def test_beyond_the_limits_is_exit_2_within_a_gigabyte(tmp_path, kind):
    make, cause = BEYOND_LIMITS[kind]
    (tmp_path / "build.ninja").write_text(make(tmp_path))
    command = f'ulimit -v 1000000; "{sys.executable}" -m ninjafix rewrite --std 17 "{tmp_path}"'
    run = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=60)
    assert (run.returncode, cause in run.stderr) == (2, True), run.stderr
