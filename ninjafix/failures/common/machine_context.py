"""What is examined of the machine itself: its torch, and the tools chosen for it."""

from __future__ import annotations

from typing import NamedTuple

from ninjafix.machine.torch import Torch
from ninjafix.model.host import Host
from ninjafix.toolchain.choose import Toolchain


class MachineContext(NamedTuple):
    torch: Torch
    chosen: Toolchain
    host: Host
    wants_gpu: bool  # one is here or named, or an error shows that the program needs one

    @property
    def builds_cuda(self) -> bool:
        return bool(self.torch.cuda) and not self.host.has_amd_gpu
