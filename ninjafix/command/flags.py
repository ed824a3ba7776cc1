"""How each family of compilers spells the options that ninjafix reads."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Callable, NamedTuple

NVCC = "nvcc"
GCC = "gcc"
HIPCC = "hipcc"
MSVC = "msvc"
UNKNOWN = "unknown"  # parsed like gcc, but gets no kind of flag that it does not already have

# A word's role is one of these, or the name of an option in the tables below.
INPUT = "input"
VALUE = "value"
OTHER = "other"

_FAMILIES = (
    (NVCC, re.compile(r"nvcc")),
    (HIPCC, re.compile(r"hipcc(\.bat|\.bin|\.pl)?")),
    (MSVC, re.compile(r"(clang-)?cl|(lld-)?link")),
    (GCC, re.compile(r"([\w.]+-)*(c\+\+|g\+\+|gcc|cc|clang(\+\+)?)(-?[\d.]+)?|mpic(c|xx|\+\+)")),
)
LAUNCHERS = frozenset(("ccache", "sccache", "distcc", "icecc", "buildcache"))


class Role(NamedTuple):
    name: str
    value_at: int = 0  # where the value starts in this word; -1: it is the next word


def _table(**spellings: str) -> dict[str, str]:
    return {word: name for name, words in spellings.items() for word in words.split()}


_GCC_VALUED = _table(
    include_dir="-I -isystem -iquote -idirafter",
    lib_dir="-L",
    library="-l",
    define="-D -U",
    output="-o",
    forced="-include",
    depfile="-MF -MT -MQ",
    language="-x",
    std="-std --std",
    offload="--offload-arch --amdgpu-target",
    linker="-Xlinker",
    passed="-Xclang -Xpreprocessor -Xassembler -arch -isysroot --sysroot -framework -undefined"
    " -z -target -mllvm -B -imacros -install_name --param",
)
_GCC_SWITCHES = _table(no_link="-c -E -S -M -MM -fsyntax-only", deps="-MD -MMD -MP")
_GCC_GLUED = re.compile(r"-(?:isystem|iquote|idirafter|M[FTQ]|[ILlDUx]|o(?!penmp|bj))|-Wl,")

_NVCC_VALUED = _table(
    include_dir="-I --include-path -isystem --system-include",
    lib_dir="-L --library-path",
    library="-l --library",
    define="-D --define-macro -U --undefine-macro",
    output="-o --output-file",
    forced="-include --pre-include",
    depfile="-MF --dependency-output -MT --dependency-target-name",
    language="-x --x",
    std="-std --std",
    gencode="-gencode --generate-code",
    arch="-arch --gpu-architecture",
    code="-code --gpu-code",
    ccbin="-ccbin --compiler-bindir",
    options_file="-optf --options-file",
    host="-Xcompiler --compiler-options",
    linker="-Xlinker --linker-options",
    passed="-Xptxas --ptxas-options -Xcudafe -Xfatbin -Xnvlink --nvlink-options -Xarchive -t"
    " --threads -maxrregcount --maxrregcount -odir --output-directory"
    " --keep-dir -keep-dir -Werror --Werror -diag-suppress --diag-suppress -cudart --cudart"
    " -rdc --relocatable-device-code --default-stream -default-stream --compress-mode"
    " -compress-mode --split-compile -split-compile -ftemplate-depth --ftemplate-depth",
)
_NVCC_SWITCHES = _table(
    no_link="-c --compile -dc --device-c -dw --device-w -dlink --device-link -E --preprocess -M"
    " -MM -ptx --ptx -cubin --cubin -fatbin --fatbin -cuda --cuda -lib --lib -optix-ir",
    deps="-MD -MMD -MP --generate-dependencies-with-compile",
    other="-lineinfo -link -lto -ltoir",
)
_NVCC_GLUED = re.compile(r"-(?:isystem|[ILlDU])")

_MSVC_GLUED = _table(
    std="std:", lib_dir="libpath:", output="out: Fo Fe", forced="FI", include_dir="I external:I"
)
_MSVC_OPTION = re.compile(r"[-/](std:|(?i:libpath:|out:)|F[oeI]|I(?![A-Z]{5})|external:I)")


def program_name(word: str) -> str:
    name = word.replace("\\", "/").rpartition("/")[2].lower()
    return name[:-4] if name.endswith(".exe") else name


@lru_cache(maxsize=1024)
def family_of(word: str) -> str | None:
    name = program_name(word)
    return next((family for family, pattern in _FAMILIES if pattern.fullmatch(name)), None)


def _reader(
    valued: dict[str, str], switches: dict[str, str], glued: re.Pattern[str]
) -> Callable[[str], Role]:
    @lru_cache(maxsize=8192)
    def role(word: str) -> Role:
        if not word.startswith("-"):
            return _INPUT
        if word in valued:
            return Role(valued[word], -1)
        if word in switches:
            return Role(switches[word])
        name = word.partition("=")[0]
        if name in valued:
            return Role(valued[name], len(name) + 1)
        match = glued.match(word)
        return Role(valued.get(match[0], "linker"), match.end()) if match else Role(OTHER)

    return role


@lru_cache(maxsize=8192)
def _msvc_role(word: str) -> Role:
    match = _MSVC_OPTION.match(word)
    if match:
        name = _MSVC_GLUED.get(match[1]) or _MSVC_GLUED[match[1].lower()]
        return Role(name, match.end() if match.end() < len(word) else -1)
    if not word.startswith(("-", "/")):
        return _INPUT
    return Role({"c": "no_link", "showIncludes": "deps"}.get(word[1:], OTHER))


_INPUT = Role(INPUT)
_gcc_role = _reader(_GCC_VALUED, _GCC_SWITCHES, _GCC_GLUED)
ROLES: dict[str, Callable[[str], Role]] = {
    NVCC: _reader(_NVCC_VALUED, _NVCC_SWITCHES, _NVCC_GLUED),
    MSVC: _msvc_role,
    GCC: _gcc_role,
    HIPCC: _gcc_role,
    UNKNOWN: _gcc_role,
}

CXX_STD = re.compile(r"(c|gnu)\+\+(\w+)")
_DRAFT_NAMES = {"98": 3, "0x": 11, "1y": 14, "1z": 17, "2a": 20, "2b": 23, "2c": 26, "latest": 26}


def std_number(value: str) -> int | None:
    """Return 17 for `c++17` or `gnu++1z`, and None for a C standard."""
    match = CXX_STD.fullmatch(value)
    if not match:
        return None
    return _DRAFT_NAMES.get(match[2]) or (int(match[2][:4]) if match[2].isdecimal() else None)
