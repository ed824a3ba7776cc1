"""A source that gcc compiles and Microsoft's compiler does not."""

# ruff: noqa: E501  (a message is easier to find on one line)

from __future__ import annotations

from ninjafix.failures.common import Facts, Failure, Host, Manual, Messages, Remedy, RunAgain
from ninjafix.sources.compat.catalogue import change_for

# What to write for MSVC, by a pattern for the name, header or error code.
_PORTABLE = {
    "C2121|pragma|#": "Move the #pragma or #if out of the macro's arguments, or use __pragma().",
    "and|or|not": "Write &&, || and !, or include <iso646.h>.",
    "uint|ushort|ssize_t": "Write unsigned int, unsigned short or ptrdiff_t.",
    "C2131": "If it is an array whose size is a variable, use std::vector.",
    "long": "long has 32 bits on Windows: write int64_t.",
    r".*[./].*": "Remove that #include, and replace what the source uses from it.",
}

FAILURE = Failure(
    "source-unportable",
    rank=300,
    summary="The source uses something that gcc has and Microsoft's compiler does not.",
    cure=Manual("Change the source, or build it on Linux under WSL.", ("wsl", "--install")),
    examples=("ops.cpp(3): fatal error C1083: Cannot open include file: 'unistd.h'",),
    details=["See {file}, line {line}."],
    messages=[
        Messages(
            "error <name=C2121>",
            "C2065: '<name=pragma|and|or|not|uint|ushort|ssize_t|__attribute__|__restrict__|__int128>':",
            "C3861: '<name=__builtin_\\w{1,30}|__attribute__|and|or|not>':",
            "C2146: <=[^:]{0,30}:[^:]{0,80}?'><name=and|or|not><='>",
            "error <name=C2131>",
            "C1083: <=[^:]{0,70}:'+><header=(?:unistd|pthread|dlfcn|alloca|sys/(?:time|mman|resource)|x86intrin|cxxabi)\\.h|parallel/algorithm|bits/stdc\\+\\+\\.h><='>",
            "unresolved external symbol <=.{0,60}?at::Tensor(?:Base)?::(?:mutable_|const_)?data(?:_ptr)?<><name=long><=\\(|,>",
        ),
        Messages(
            "error: '<name=#>' not expected here",
            "matches the argument list argument types are: (long long, <name=long>)",
            "error: identifier '<name=and|or|not|uint|ushort|ssize_t>' is undefined",
            needs="windows",
        ),
    ],
)


def remedy(host: Host, facts: Facts) -> Remedy:
    word = facts["name"] or facts["header"]
    change = change_for(word, _PORTABLE) or f"Replace {word}."
    return RunAgain(f"{change} Then build again. Or build it unchanged under WSL.")
