"""Reading GPU targets, needed libraries and symbols from an ELF file, or on Windows a DLL."""

from __future__ import annotations

import contextlib
import io
import mmap
import os
import re
import struct
from pathlib import Path
from typing import IO, TYPE_CHECKING, Iterator, NamedTuple

from ninjafix.model.targets import Target, sorted_targets
from ninjafix.system.files import open_regular
from ninjafix.system.platform import WINDOWS
from ninjafix.system.text import decode, encode

if TYPE_CHECKING:
    from ninjafix.machine.pe import Pe

_FATBIN_MAGIC = struct.pack("<I", 0xBA55ED50)
_BUNDLE_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
_FATBIN_KINDS = {1: "compute", 2: "sm"}
_SUFFIX_FLAGS = {0x100000: "a", 0x200000: "f"}
_COMPRESSED = 0xA000  # the flags for LZ4 and zstd
_SMALL_ENTRY = 1 << 16
_CONCATENATED = 0x100  # the kind of entry that nvcc's --concat writes
_ENTRY = "<H2xIQ12xI8xQ"  # kind, header size, payload size, capability, flags
_DT_NEEDED = 1
_DT_SONAME = 14
_DT_RPATH = 15
_DT_RUNPATH = 29
_GLOBAL = 1  # the binding of a symbol that is not weak
_NOBITS = 8  # the type of a section that takes no room in the file, like .bss
_MAX_NAME = 1 << 14
_FIRST_SEARCH = 1 << 8  # bytes that `find` reads at a time
_LARGEST_SEARCH = 1 << 20


class Fatbin(NamedTuple):
    targets: tuple[Target, ...]
    start: int
    size: int


class Binary(NamedTuple):
    fatbins: tuple[tuple[Target, ...], ...]  # the targets of each CUDA source that has kernels
    needed: tuple[str, ...]
    rpaths: tuple[str, ...]
    soname: str
    processor: int  # the file format's machine number
    amd_targets: tuple[str, ...] = ()  # such as gfx90a
    is_cuda: bool = False  # nvcc compiled a part of it, though perhaps no kernel

    @property
    def targets(self) -> tuple[Target, ...]:
        return sorted_targets(target for fatbin in self.fatbins for target in fatbin)


def read_binary(path: str | Path, gpu_code: bool = True) -> Binary | None:
    """Return None unless the file is a well-formed, 64-bit library of this operating system."""
    with _File(path) as data:
        if WINDOWS:
            return _read_dll(data, path, gpu_code)
        return _read_elf(data, path, gpu_code)
    return None


def _read_dll(data: _File, path: str | Path, gpu_code: bool) -> Binary:
    pe = _pe(data)
    folder, name = os.path.split(os.path.abspath(path))
    kernels = pe.sections.get(".nv_fatb") if gpu_code else None
    fatbins = tuple(dict.fromkeys(each.targets for each in _fatbins(data, kernels)))
    is_cuda = ".nv_fatb" in pe.sections
    return Binary(fatbins, tuple(pe.imports), (folder,), name.lower(), pe.processor, (), is_cuda)


def _read_elf(data: _File, path: str | Path, gpu_code: bool) -> Binary:
    spans = _sections(data)
    names = spans.get(".dynstr", range(0)).start
    dynamic = list(struct.iter_unpack("<qQ", data.read(spans.get(".dynamic"))))

    def strings(*tags: int) -> list[str]:
        return [_string(data, names + at) for tag, at in dynamic if tag in tags]

    rpaths = [each for listed in strings(_DT_RPATH, _DT_RUNPATH) for each in listed.split(":")]
    kernels = spans if gpu_code else {}
    return Binary(
        fatbins=tuple(dict.fromkeys(f.targets for f in _fatbins(data, kernels.get(".nv_fatbin")))),
        needed=tuple(strings(_DT_NEEDED)),
        rpaths=tuple(expand_origin(each, path) for each in rpaths),
        soname=next(iter(strings(_DT_SONAME)), ""),
        processor=data.unpack("<H", 18)[0],
        amd_targets=tuple(sorted(set(_amd_targets(data, kernels.get(".hip_fatbin"))))),
        is_cuda=".nv_fatbin" in spans,
    )


def fatbins_of(path: str | Path) -> list[Fatbin]:
    """Return those that have kernels."""
    with _File(path) as data:
        span = _pe(data).sections.get(".nv_fatb") if WINDOWS else _sections(data).get(".nv_fatbin")
        return list(_fatbins(data, span))
    return []


def constants(path: str | Path) -> Iterator[bytes]:
    """Yield its string constants, in overlapping pieces."""
    with _File(path) as data:
        span = _pe(data).sections.get(".rdata") if WINDOWS else _sections(data).get(".rodata")
        if not span:
            return
        for start in span[::_LARGEST_SEARCH]:
            yield data[start : min(start + _LARGEST_SEARCH + _MAX_NAME, span.stop)]


def sections(path: str | Path) -> dict[str, range]:
    """Return the bytes of the file that each section takes. Empty unless it is 64-bit ELF."""
    with _File(path) as data:
        return _sections(data)
    return {}


def expand_origin(rpath: str, binary: str | Path) -> str:
    """Replace `$ORIGIN` in an rpath with the binary's own directory."""
    return re.sub(
        r"\$ORIGIN\b|\$\{ORIGIN\}", lambda _: os.path.dirname(os.path.abspath(binary)), rpath
    )


def undefined_symbols(path: str | Path) -> list[str]:
    """Return the undefined symbols that are not weak, and so must be found at load time."""
    return _symbols(path, defined=False)


def defined_symbols(path: str | Path) -> list[str]:
    return _symbols(path, defined=True)


def _symbols(path: str | Path, defined: bool) -> list[str]:
    with _File(path) as data:
        if WINDOWS:
            pe = _pe(data)
            imported = [name for names in pe.imports.values() for name in names]
            return decode(pe.exports).split("\0") if defined else imported
        spans = _sections(data)
        names = data.read(spans.get(".dynstr"))
        symbols = struct.iter_unpack("<IBBHQQ", data.read(spans.get(".dynsym")))
        return [
            _string(names, name)
            for name, info, _, section, _, _ in symbols
            if name and (section != 0 if defined else section == 0 and info >> 4 == _GLOBAL)
        ]
    return []


def symbol_versions(path: str | Path, prefix: str) -> set[str]:
    """Return the versions, such as `GLIBC_2.32`, that a library defines or needs."""
    pattern = rb"\0((?:%s)_[\d.]+)(?=\0)" % prefix.encode()
    return set(map(decode, re.findall(pattern, dynamic_strings(path))))


def dynamic_strings(path: str | Path) -> bytes:
    """Return the NUL-separated names of all symbols and versions that a library defines or uses."""
    with _File(path) as data:
        if WINDOWS:
            pe = _pe(data)
            imported = (name for dll, names in pe.imports.items() for name in (dll, *names))
            return pe.exports + encode("\0".join(["", *imported, ""]))
        return data.read(_sections(data).get(".dynstr"))
    return b""


def imports_by_dll(path: str | Path) -> dict[str, list[str]]:
    """Unlike ELF, Windows looks for each name in one library only."""
    with _File(path) as data:
        return _pe(data).imports
    return {}


def _pe(data: _File) -> Pe:
    from ninjafix.machine.pe import read_pe

    # pefile needs the whole file as a buffer. Windows has no `ulimit -v`.
    with mmap.mmap(data.file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        return read_pe(mapped)


class _File:
    """A file that is read in pieces: under `ulimit -v`, a large one cannot be memory-mapped.

    If the file is missing or malformed, the `with` block just ends.
    """

    def __init__(self, path: str | Path) -> None:
        self.file: IO[bytes] = io.BytesIO()
        with contextlib.suppress(OSError, ValueError):
            self.file = open_regular(path)
        self.size = self.file.seek(0, os.SEEK_END)

    def __enter__(self) -> _File:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        self.file.close()
        return isinstance(error, (struct.error, ValueError, IndexError, OverflowError))

    def __getitem__(self, part: slice) -> bytes:
        start, stop, _ = part.indices(self.size)
        self.file.seek(start)
        return self.file.read(max(stop - start, 0))

    def read(self, span: range | None) -> bytes:
        return self[span.start : span.stop] if span else b""

    def unpack(self, layout: str, at: int) -> tuple[int, ...]:
        return struct.unpack(layout, self[at : at + struct.calcsize(layout)])

    def find(self, wanted: bytes, start: int, stop: int) -> int:
        """Like `bytes.find`. What is wanted is usually near, so the first reads are small."""
        stop = min(stop, self.size)
        step = _FIRST_SEARCH
        while start < stop:
            at = self[start : min(start + step + len(wanted), stop)].find(wanted)
            if at >= 0:
                return start + at
            start += step
            step = min(2 * step, _LARGEST_SEARCH)
        return -1


def _sections(data: _File) -> dict[str, range]:
    if data[:6] != b"\x7fELF\x02\x01":
        raise ValueError("not ELF")
    table, size, count, names_index = data.unpack("<Q10xHHH", 40)
    listed = data[table : table + count * size]
    headers = [struct.unpack_from("<II16xQQ", listed, number * size) for number in range(count)]
    if not headers:
        return {}
    _, _, start, length = headers[names_index]
    names = data[start : start + length]
    found = {}
    for name, kind, start, length in headers[1:]:  # the first is a placeholder
        stop = start if kind == _NOBITS else min(start + length, data.size)
        found[_string(names, name)] = range(start, stop)
    return found


def _string(data: _File | bytes, start: int) -> str:
    end = data.find(b"\0", start, start + _MAX_NAME)
    if end < 0:
        raise ValueError("unterminated name")
    return decode(data[start:end])


def _fatbins(data: _File, span: range | None) -> Iterator[Fatbin]:
    """The format is undocumented; tests check with cuobjdump."""
    if not span:
        return
    at = data.find(_FATBIN_MAGIC, span.start, span.stop)
    while at >= 0:
        start = at
        header, size = data.unpack("<HQ", at + 6)
        at += max(header, 16)
        end = min(at + size, span.stop)
        targets = []
        while at < end:
            kind, header, payload, _, _ = data.unpack(_ENTRY, at)
            if kind == _CONCATENATED:
                entries = list(_parts(data, at, min(at + header, end)))
            else:
                entries = [] if _has_no_kernel(data, at) else [at]
            for entry in entries:
                kind, _, _, capability, flags = data.unpack(_ENTRY, entry)
                suffix = "".join(letter for bit, letter in _SUFFIX_FLAGS.items() if flags & bit)
                if kind in _FATBIN_KINDS:
                    targets.append(Target(capability, suffix, _FATBIN_KINDS[kind]))
            at += max(header, 48) + payload
        if targets:
            yield Fatbin(sorted_targets(targets), start, end - start)
        at = data.find(_FATBIN_MAGIC, end, span.stop)


def _has_no_kernel(data: _File, entry: int) -> bool:
    """nvcc's link adds such an entry, for its default target."""
    kind, header, payload, capability, flags = data.unpack(_ENTRY, entry)
    is_ptx = _FATBIN_KINDS.get(kind) == "compute"
    if flags & _COMPRESSED:  # less than an empty kernel takes, as measured with nvcc 12 and 13
        smallest = 80 if is_ptx else 3000 if capability >= 100 else 1800
        return data.unpack("<Q", entry + 56)[0] < smallest
    if payload > _SMALL_ENTRY:
        return False
    code = data[entry + header : entry + header + payload]
    return (b".entry" if is_ptx else b".text.") not in code


def _parts(data: _File, start: int, end: int) -> Iterator[int]:
    """Yield the offsets of the entry headers, of varying size, inside a concatenated entry."""
    at = start + 72
    while at + 64 <= end:
        is_part = data[at : at + 4] in (b"\1\0\1\1", b"\2\0\1\1")  # a kind, and version 1.1
        if is_part:
            yield at
        at += 64 if is_part else 8


def _amd_targets(data: _File, span: range | None) -> Iterator[str]:
    """Yield the targets in each of clang's offload bundles. Compressed ones are not read."""
    if not span:
        return
    at = data.find(_BUNDLE_MAGIC, span.start, span.stop)
    while at >= 0:
        (count,) = data.unpack("<Q", at + len(_BUNDLE_MAGIC))
        at += len(_BUNDLE_MAGIC) + 8
        for _ in range(count):
            (length,) = data.unpack("<16xQ", at)
            name = data[at + 24 : at + 24 + min(length, _MAX_NAME)]
            yield from map(decode, re.findall(rb"amdhsa--?(gfx[\w-]+)", name))
            at += 24 + length
        at = data.find(_BUNDLE_MAGIC, at, span.stop)
