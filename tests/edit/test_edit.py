"""One command, one policy: a table of what changes, and one of what must not."""

import shlex
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ninjafix.command.words import Words, apply_edits, quote
from ninjafix.config import parse_policy
from ninjafix.edit.editor import Editor
from ninjafix.failures.common.build_context import BuildContext
from ninjafix.machine.machine import Machine

SM86 = "-gencode=arch=compute_86,code=sm_86"
ONLY_86 = {"arch": "8.6", "no_ptx": True}


def edit(command, policy, windows=False):
    editor = BuildContext(
        Machine(),
        Path(),
        [(command, "")],
        None,
        user_policy=parse_policy(policy, "/"),
        windows=windows,
    ).editor()
    return apply_edits(command, editor.edits(command, windows))


@pytest.mark.parametrize(
    "spelling",
    [
        "-gencode=arch=compute_70,code=sm_70",
        "-gencode arch=compute_70,code=sm_70 -gencode arch=compute_80,code=sm_80",
        "--generate-code arch=compute_52,code=[compute_52,sm_52]",
        r"-gencode arch=compute_70,code=\"sm_70,compute_70\"",
        "'-gencode=code=sm_70,arch=compute_70'",
        "-gencode arch=compute_86, code=sm_86",
        "-arch sm_60",
        "-arch=compute_60 -code=sm_60,sm_61",
        "--gpu-architecture=native",
        "-arch=all-major",
        "-gencode=arch=compute_80,code=lto_80",
    ],
)
def test_every_spelling_of_a_target_is_replaced(spelling):
    assert edit(f"nvcc -O2 {spelling} -c a.cu", ONLY_86) == f"nvcc -O2 {SM86} -c a.cu"


CHANGES = [
    ("nvcc -O2 -c a.cu -o a.o", ONLY_86, f"nvcc -O2 {SM86} -c a.cu -o a.o"),
    ("nvcc -c a.cu >log 2>&1", ONLY_86, f"nvcc {SM86} -c a.cu >log 2>&1"),
    (
        "cd x && A=1 wrap nvcc -arch=sm_60 -c a.cu && :",
        ONLY_86,
        f"cd x && A=1 wrap nvcc {SM86} -c a.cu && :",
    ),
    ("my-nv -gencode x -c a.cu -o a.o", ONLY_86, f"my-nv {SM86} -c a.cu -o a.o"),
    (
        "nvcc -c a.cu",
        {"arch": "9.0a 7.5"},
        "nvcc -gencode=arch=compute_75,code=sm_75 -gencode=arch=compute_75,code=compute_75 "
        "-gencode=arch=compute_90a,code=sm_90a -c a.cu",
    ),
    (
        "hipcc --offload-arch=gfx906 -c a.hip",
        {"arch": "gfx90a"},
        "hipcc --offload-arch=gfx90a -c a.hip",
    ),
    ("nice -n 5 nvcc -arch=sm_60 -c a.cu # -O2", ONLY_86, f"nice -n 5 nvcc {SM86} -c a.cu # -O2"),
    ("nvcc -cubin a.cu", {"arch": "8.6 8.9"}, f"nvcc {SM86} -cubin a.cu"),
    ("CC=/bin/gcc ccache c++ -c a.cc", {"std": 17}, "CC=/bin/gcc ccache c++ -std=c++17 -c a.cc"),
    ("c++ -O2 -O0 -c a.cc", {"add_flag": "cxx:-O2"}, "c++ -O2 -O0 -O2 -c a.cc"),
    ("c++ -march=native -c a.cc", {"remove_flag": "cxx:-march"}, "c++ -c a.cc"),
    ("c++ a.o -L/a -Wl,-rpath,/a", {"L": "/b"}, "c++ a.o -L/b -L/a -Wl,-rpath,/b -Wl,-rpath,/a"),
    ("g++ -std=gnu++14 -c a.cc", {"std": 17}, "g++ -std=gnu++17 -c a.cc"),
    ("g++ -O2 -c a.cc", {"std": 17}, "g++ -O2 -std=c++17 -c a.cc"),
    ("nvcc --std gnu++14 -std=c++1z -c a.cu", {"std": 20}, "nvcc --std c++20 -std=c++20 -c a.cu"),
    (
        "nvcc -Xcompiler -fPIC,-std=gnu++14 -c a.cu",
        {"std": 17},
        "nvcc -Xcompiler -fPIC,-std=gnu++17 -std=c++17 -c a.cu",
    ),
    (
        "ccache /old/bin/nvcc -I/old/include -I/old/include/python3 -c a.cu",
        {"nvcc": "/new"},
        "ccache /new/bin/nvcc -I/new/include -I/old/include/python3 -c a.cu",
    ),
    (
        "c++ a.o -L/t/torch/lib -L/old/lib64 -lcudart -o a",
        {"nvcc": "/new/bin/nvcc"},
        "c++ a.o -L/t/torch/lib -L/new/lib64 -lcudart -Wl,-rpath,/new/lib64 -o a",
    ),
    ("c++ a.o -L/a -lx -o a", {"L": "/b"}, "c++ a.o -L/b -L/a -lx -Wl,-rpath,/b -o a"),
    ("c++ a.o -o a", {"L": "/b/stubs"}, "c++ a.o -L/b/stubs -o a"),
    ("c++ a.o -o a", {"L": "/a,b"}, "c++ a.o -L/a,b -Xlinker -rpath -Xlinker /a,b -o a"),
    ("c++ -isystem /a -c a.cc", {"I": "/b c"}, "c++ '-I/b c' -isystem /a -c a.cc"),
    (
        "/o/g++ -I/o -Wl,-rpath,/o/l:/o/m -DX=/o/x /o/a.o",
        {"map_path": "/o=/o/n"},
        "/o/n/g++ -I/o/n -Wl,-rpath,/o/n/l:/o/n/m -DX=/o/n/x /o/n/a.o",
    ),
    ("nvcc -ccbin=gcc -c a.cu", {"ccbin": "g++-11"}, "nvcc -ccbin=g++-11 -c a.cu"),
    ("ccache c++ -c a.cc", {"cxx": "clang++"}, "ccache clang++ -c a.cc"),
    ("ccache c++ -c a.cc", {"launcher": "sccache"}, "sccache c++ -c a.cc"),
    ("A=1 nvcc -c a.cu", {"launcher": "ccache"}, "A=1 ccache nvcc -c a.cu"),
    ("nvcc -O2 -c a.cu", {"add_flag": "nvcc:-Xptxas -v"}, "nvcc -O2 -Xptxas -v -c a.cu"),
    ("c++ -shared a.o -o a", {"add_flag": "link:-lm"}, "c++ -shared a.o -lm -o a"),
    ("nvcc --threads 4 -O2 -c a.cu", {"remove_flag": "nvcc:--threads"}, "nvcc -O2 -c a.cu"),
    ("c++ -D A -DB -c a.cc", {"remove_flag": "cxx:-DA"}, "c++ -DB -c a.cc"),
    (
        "nvcc -Xcompiler -Wall,-g -c a.cu",
        {"remove_flag": "nvcc:-g"},
        "nvcc -Xcompiler -Wall -c a.cu",
    ),
]
WINDOWS_CHANGES = [
    (
        "cl /std:c++14 /arch:AVX2 -c a.cpp /Foa.o",
        {"std": 17},
        "cl /std:c++17 /arch:AVX2 -c a.cpp /Foa.o",
    ),
    (
        r'C:\A B\v11\bin\nvcc "-IC:\A B\v11\include" -c a.cu',
        {"nvcc": r"D:\C D"},
        r'"D:\C D\bin\nvcc" "-ID:\C D\include" -c a.cu',
    ),
    (
        "link.exe a.o /DLL /out:a.pyd",
        {"L": r"D:\x y"},
        r'link.exe a.o /DLL "/LIBPATH:D:\x y" /out:a.pyd',
    ),
]
UNCHANGED = [
    ("clang -arch arm64 -march=native -c a.cc", ONLY_86),
    ("hipcc --offload-arch=gfx906 -c a.hip", ONLY_86),
    ("nvcc -arch=sm_60 -c a.cu", {"arch": "gfx90a"}),
    ("echo nvcc -arch=sm_60 -c a.cu", ONLY_86),
    ("cc -std=c99 -c a.c", {"std": 17, "cxx": "g++-11"}),
    ("c++ -x c -c a.cc", {"std": 17}),
    ("c++ a.o -o a.so", {"std": 17, "I": "/i", "add_flag": "cxx:-DX"}),
    ("c++ '-DTAG=\"-std=c++11\"' -std=c++17 -c a.cc", {"std": 17}),
    ("c++ -c a.cc", {"L": "/l", "add_flag": "nvcc:-G", "ccbin": "gcc"}),
    ("c++ -I/older -I/x/old -c src/old/a.cc", {"map_path": "/old=/new"}),
    ("c++ -c a.cc -o", {"remove_flag": "cxx:-g"}),
    ("CC=/bin/gcc make all && mkdir -p out/c++", {"cxx": "g++-11", "launcher": "ccache"}),
    ("c++ -Xlinker -g a.o", {"remove_flag": "link:-g"}),
]


@pytest.mark.parametrize(("command", "policy", "expected"), CHANGES + WINDOWS_CHANGES)
def test_changes_once(command, policy, expected):
    windows = (command, policy, expected) in WINDOWS_CHANGES
    assert edit(command, policy, windows) == expected
    assert edit(expected, policy, windows) == expected


@pytest.mark.parametrize(("command", "policy"), UNCHANGED)
def test_leaves_alone(command, policy):
    assert edit(command, policy) == command


words = st.lists(st.text(" \t'\"\\$;&|<>()`#aé=", max_size=6), min_size=1, max_size=4)


@given(values=words, windows=st.booleans())
def test_quoted_words_read_back(values, windows):
    assert Words(" ".join(quote(value, windows) for value in values), windows).values == values


@given(
    st.lists(st.sampled_from(["a", " ", "'b c'", '"d \\" \\e"', "\\ ", "\\'", "''"]), max_size=8)
)
def test_words_are_those_of_the_real_shell(parts):
    text = "x" + "".join(parts)
    printed = subprocess.check_output(["sh", "-c", f"printf '%s\\0' {text}"], text=True)
    assert Words(text).values == printed.split("\0")[:-1] == shlex.split(text)


INCIDENTALS = [
    "-DA",
    "-DB=1",
    "-I/x",
    "a.cu",
    "b.cu",
    "a.c",
    "x.o",
    "-DA,-std=c++14",
    "-DB,-std=c++11",
    "'-O2 -DA -std=c++14'",
    "'-O2 -DB=1 -std=c++14'",
    "-DA -DB=1",
]
OPTIONS = ["-c", "-o", "-Xcompiler", "-arch=sm_60", "-std=c++14", "-ccbin", "-x", "cu"]


@given(
    st.lists(st.lists(st.sampled_from(INCIDENTALS + OPTIONS), max_size=3), min_size=8, max_size=30)
)
def test_what_an_editor_has_seen_before_does_not_change_its_answer(commands):
    policy = parse_policy({"arch": "8.6", "std": 17, "ccbin": "g++"}, "/")
    practised = Editor(policy)
    for words in commands:
        for text in (f"nvcc {' '.join(words)} -c z.cu", f"nvcc -c -Xcompiler {' '.join(words)}"):
            assert practised.edits(text) == Editor(policy).edits(text)
