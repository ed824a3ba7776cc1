"""Has the driver load GPU code. It runs as a script, since a driver can hang or crash.

It reads [path, start, size, capability] of each fatbin from stdin, as JSON. It prints the driver's
status and message for each, or null where no visible GPU has that capability.
"""

from __future__ import annotations

import ctypes
import json
import os
import sys
from typing import Any

# Device attributes.
_MAJOR = 75
_MINOR = 76


def _main() -> None:
    cuda = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")

    def message(status: int) -> str:
        text = ctypes.c_char_p()
        cuda.cuGetErrorString(status, ctypes.byref(text))
        return (text.value or b"unknown error").decode()

    def ask(function: Any, *arguments: Any, kind: Any = ctypes.c_int) -> Any:
        value = kind()
        status = function(ctypes.byref(value), *arguments)
        if status:
            sys.exit(message(status))
        return value

    status = cuda.cuInit(0)
    if status:
        sys.exit(message(status))
    devices: dict[int, int] = {}
    for device in range(ask(cuda.cuDeviceGetCount).value):
        major, minor = (ask(cuda.cuDeviceGetAttribute, key, device) for key in (_MAJOR, _MINOR))
        devices.setdefault(10 * major.value + minor.value, device)
    results: list[tuple[int, str] | None] = []
    for path, start, size, capability in json.load(sys.stdin):
        if capability not in devices:
            results.append(None)
            continue
        context = ask(cuda.cuDevicePrimaryCtxRetain, devices[capability], kind=ctypes.c_void_p)
        cuda.cuCtxSetCurrent(context)
        with open(path, "rb") as file:
            file.seek(start)
            status = cuda.cuModuleLoadData(ctypes.byref(ctypes.c_void_p()), file.read(size))
        results.append((status, message(status)))
    print(json.dumps(results), flush=True)
    os._exit(0)


if __name__ == "__main__":
    _main()
