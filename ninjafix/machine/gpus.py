"""The GPUs of this machine, and their driver."""

from __future__ import annotations

import os
import re
import sys
from typing import NamedTuple

from ninjafix.machine.releases import cuda_of_driver
from ninjafix.model.gpus import Gpu, capability_of
from ninjafix.model.versions import format_version, parse_version
from ninjafix.system.process import TIMED_OUT, run_program, which

DRIVER_TIMEOUT = 10

# For machines without nvidia-smi, such as Jetson. Runs in a subprocess, as a driver can hang.
_ASK_LIBCUDA = """
import ctypes as c, os
cuda = c.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
def number(function, *more):
    value = c.c_int()
    assert function(c.byref(value), *more) == 0
    return value.value
assert cuda.cuInit(0) == 0
print("CUDA Version: %d.%d" % divmod(number(cuda.cuDriverGetVersion) // 10, 100))
for device in range(number(cuda.cuDeviceGetCount)):
    name = c.create_string_buffer(100)
    cuda.cuDeviceGetName(name, 100, device)
    major, minor = (number(cuda.cuDeviceGetAttribute, key, device) for key in (75, 76))
    print("%s, , %d.%d" % (name.value.decode(), major, minor))
"""


class Driver(NamedTuple):
    gpus: tuple[Gpu, ...] = ()
    version: str = ""
    cuda: tuple[int, ...] | None = None  # the newest toolkit whose PTX it can load
    problem: str = ""
    devices: int = 0  # how many; `gpus` has each model once

    @property
    def visible_gpus(self) -> tuple[Gpu, ...]:
        """CUDA stops reading CUDA_VISIBLE_DEVICES at its first invalid entry."""
        first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0].strip()
        is_valid = (
            int(first) < self.devices if first.isdecimal() else first.startswith(("GPU-", "MIG-"))
        )
        return self.gpus if is_valid else ()

    def why_too_old(self, major: int | None) -> str:
        if major and self.cuda and self.cuda[0] < major:
            return f"the driver supports CUDA up to {format_version(self.cuda)}, not CUDA {major}"
        return ""


def read_driver() -> Driver:
    smi = which("nvidia-smi")
    if smi is None:
        if not any(map(os.path.exists, ("/dev/nvidiactl", "/dev/nvmap", "/dev/dxg"))):
            return Driver()
        return _parse(run_program([sys.executable, "-I", "-c", _ASK_LIBCUDA], DRIVER_TIMEOUT).text)
    # Older drivers do not have the last field. The capability then comes from the name.
    for fields in ("name,driver_version,compute_cap", "name,driver_version"):
        answer = run_program(
            [smi, f"--query-gpu={fields}", "--format=csv,noheader"], DRIVER_TIMEOUT
        )
        if answer.status == 0:
            # Only a report's header names the CUDA version. Driver 535 has no `--version`.
            header = run_program([smi, "-q", "-d", "COMPUTE"], DRIVER_TIMEOUT).text
            return _parse(f"{answer.text}\n{header.replace(',', '')}")
        if answer.status == TIMED_OUT:
            break
    return Driver(problem=answer.text.strip().partition("\n")[0])


def _parse(text: str) -> Driver:
    gpus = []
    version = ""
    for name, listed, number in re.findall(
        r"^([^,\n]+), (?:([\d.]*)|\[?N/A\]?)(?:, (.*))?$", text, re.M
    ):
        capability = capability_of(number) or capability_of(name)
        version = listed or version
        if capability:
            gpus.append(Gpu(capability, re.sub(r"^NVIDIA ", "", name)))
    stated = re.search(r"(?i)CUDA (?:UMD )?Version\s*: (\d+\.\d+)", text)
    branch = parse_version(version)
    cuda = parse_version(stated[1]) if stated else cuda_of_driver(branch[0]) if branch else None
    return Driver(tuple(dict.fromkeys(gpus)), version, cuda, devices=len(gpus))
