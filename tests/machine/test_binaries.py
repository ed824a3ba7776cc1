import os
import re
import struct
import subprocess
import sys

import pytest

from ninjafix.machine import binaries
from ninjafix.model.targets import Target
from tests.support.project import library

GIGABYTE = 1 << 30


def fatbin_start(capability, size=8):
    """The start of a fatbin with `size` bytes of code for one GPU."""
    entry = struct.pack("<H2xIQ12xI8xQ", 2, 48, size, capability, 0)
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entry) + size) + entry + b".text.k\0"


def with_kernels(folder, parts):
    """A real library with a sparse `.nv_fatbin` section. `parts` maps offsets in it to bytes."""
    source = '__attribute__((section(".nv_fatbin"))) char code[] = "HERE"; int f(); int g() { return f(); }'
    path = folder / "big.so"
    build = ["cc", "-shared", "-fPIC", "-Wl,-soname,big.so", "-xc", "-", "-o", path]
    subprocess.run(build, input=source, text=True, check=True)
    data = path.read_bytes()
    with path.open("r+b") as file:
        for offset, part in parts.items():
            file.seek(len(data) + offset)
            file.write(part)
        size = file.tell() - len(data)
        file.seek(data.rindex(struct.pack("<QQ", data.index(b"HERE"), 5)))
        file.write(struct.pack("<QQ", len(data), size))
    return path


def test_a_binary_larger_than_the_address_space_is_read(tmp_path):
    parts = {0: fatbin_start(80, 2 * GIGABYTE), 2 * GIGABYTE + 64: fatbin_start(90)}
    path = with_kernels(tmp_path, parts)
    code = f"""
from ninjafix.machine.binaries import *
path = {str(path)!r}
print(*read_binary(path).targets, read_binary(path).soname, undefined_symbols(path))
print("g" in defined_symbols(path), b"big.so" in dynamic_strings(path))
print(len(sections(path)[".nv_fatbin"]) >> 30)
"""
    limited = ["sh", "-c", 'ulimit -v 500000 && exec "$@"', "sh", sys.executable, "-c", code]
    assert subprocess.check_output(limited, text=True) == "sm_80 sm_90 big.so ['f']\nTrue True\n2\n"


def test_a_fatbin_is_found_after_any_padding(tmp_path):
    parts = {}
    end = 0
    for capability, padding in enumerate([*range(250, 260), *range(760, 772), 3 << 20], 50):
        parts[end + padding] = fatbin_start(capability)
        end += padding + 72
    found = binaries.read_binary(with_kernels(tmp_path, parts)).targets
    assert found == tuple(Target(50 + number) for number in range(len(parts)))


def test_sections_agree_with_readelf(tmp_path):
    path = library(tmp_path / "lib", "one", 1) / "libone.so"
    listing = subprocess.check_output(["readelf", "-SW", path], text=True)
    expected = {}
    for name, kind, start, size in re.findall(r"\] (\.\S+) +(\w+) +\w+ (\w+) (\w+)", listing):
        length = 0 if kind == "NOBITS" else int(size, 16)
        expected[name] = range(int(start, 16), int(start, 16) + length)
    assert {".text", ".bss"} <= set(expected)
    assert binaries.sections(path) == expected


@pytest.mark.parametrize("content", [b"", b"INPUT(libx.so.1)", b"\x7fELF\x02\x01"])
def test_other_files_have_no_sections(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    os.mkfifo(tmp_path / "fifo")
    for name in ("file", "fifo", "missing", "."):
        assert binaries.sections(tmp_path / name) == {}
        assert binaries.read_binary(tmp_path / name) is None
