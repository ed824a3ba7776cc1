"""The calls to Windows' own API that Python's standard library does not wrap."""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import wintypes
from typing import Callable, Iterator

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
for _name in ("CreateToolhelp32Snapshot", "CreateFileW", "CreateJobObjectW", "OpenProcess"):
    getattr(_kernel, _name).restype = wintypes.HANDLE

_SNAPSHOT_OF_PROCESSES = 2
_GENERIC_READ = 0x80000000
_OPEN_EXISTING = 3
_SHARING_VIOLATION = 32
_SET_QUOTA_AND_TERMINATE = 0x101
_EXTENDED_LIMITS = 9
_KILL_ON_CLOSE = 0x2000


class _ProcessEntry(ctypes.Structure):
    _fields_ = (
        ("size", wintypes.DWORD),
        ("usage", wintypes.DWORD),
        ("pid", wintypes.DWORD),
        ("heap", ctypes.c_void_p),
        ("module", wintypes.DWORD),
        ("threads", wintypes.DWORD),
        ("parent", wintypes.DWORD),
        ("priority", wintypes.LONG),
        ("flags", wintypes.DWORD),
        ("name", wintypes.WCHAR * 260),
    )


def ancestors() -> Iterator[str]:
    """Yield the program names of this process and its parents, in lower case."""
    snapshot = wintypes.HANDLE(_kernel.CreateToolhelp32Snapshot(_SNAPSHOT_OF_PROCESSES, 0))
    entry = _ProcessEntry(ctypes.sizeof(_ProcessEntry))
    processes = {}
    read = _kernel.Process32FirstW
    while read(snapshot, ctypes.byref(entry)):
        processes[entry.pid] = (entry.parent, entry.name.lower())
        read = _kernel.Process32NextW
    _kernel.CloseHandle(snapshot)
    pid = os.getpid()
    while pid in processes:
        pid, name = processes.pop(pid)
        yield name


def is_open(path: str) -> bool:
    """Whether any process has the file open: then it cannot be opened without sharing."""
    access = wintypes.DWORD(_GENERIC_READ)
    handle = _kernel.CreateFileW(path, access, 0, None, _OPEN_EXISTING, 0, None)
    if handle == wintypes.HANDLE(-1).value:
        return ctypes.get_last_error() == _SHARING_VIOLATION
    _kernel.CloseHandle(wintypes.HANDLE(handle))
    return False


def put_in_job(pid: int) -> Callable[[], object]:
    """Make a process and its future children end when we do. Return a function that ends them."""
    job = wintypes.HANDLE(_kernel.CreateJobObjectW(None, None))
    limits = (wintypes.DWORD * 36)()  # JOBOBJECT_EXTENDED_LIMIT_INFORMATION
    limits[4] = _KILL_ON_CLOSE
    _kernel.SetInformationJobObject(job, _EXTENDED_LIMITS, limits, ctypes.sizeof(limits))
    process = wintypes.HANDLE(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
    _kernel.AssignProcessToJobObject(job, process)
    _kernel.CloseHandle(process)
    return lambda: _kernel.TerminateJobObject(job, 1)
