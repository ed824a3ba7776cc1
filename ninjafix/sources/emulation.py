"""A header that makes nvcc compile for a virtual target that it does not have."""

from __future__ import annotations

import os
from typing import Sequence

from ninjafix.model.targets import Target
from ninjafix.sources.lockstep import FIRST_WITHOUT_LOCKSTEP

# ptxas schedules a whole file for the last `.target` that it reads, even one inside a function.
# The machine code is then the same as from a real compute_60.
_LOCKSTEP = """\
static __device__ __attribute__((used)) void ninjafix_keep_warps_in_lockstep() {
  asm volatile(".target sm_60");
}"""


def carrier(virtual: Target, known: Sequence[Target]) -> Target:
    """Return the virtual target that nvcc is given instead. `known` are its plain targets."""
    older = [target for target in known if target.capability <= virtual.capability]
    return max(older, default=known[0]).ptx


def emulation(
    virtual: Target, known: Sequence[Target], folder: str
) -> tuple[list[str], dict[str, bytes]]:
    """Return the flags to add, and the header to write into `folder`."""
    given = carrier(virtual, known)
    lines = [
        f"// Compiles {given} as {virtual}, which this nvcc does not have.",
        f"#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ == {given.capability}0",
        "#undef __CUDA_ARCH__",
        f"#define __CUDA_ARCH__ {virtual.capability}0",
    ]
    if virtual.suffix:
        lines.append(f"#define __CUDA_ARCH_FAMILY_SPECIFIC__ {virtual.capability}0")
    if virtual.suffix == "a":
        lines.append(f"#define __CUDA_ARCH_SPECIFIC__ {virtual.capability}0")
        lines.append(f"#define __CUDA_ARCH_FEAT_SM{virtual.capability}_ALL 1")
    if virtual.capability < FIRST_WITHOUT_LOCKSTEP <= given.capability:
        lines.append(_LOCKSTEP)
    lines.append("#endif\n")
    name = f"{given}_as_{virtual}.h"
    return ["-include", os.path.join(folder, name)], {name: "\n".join(lines).encode()}
