"""Tells torch of GPUs that are not here, or notes what a program did without one."""

import os
import sys

from .common import send

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def in_program(torch: "Any") -> None:
    if not getattr(getattr(torch, "version", None), "cuda", None):
        return
    if "NINJAFIX_PREBUILD" in os.environ:
        import json

        pretend(torch, json.loads(os.environ["NINJAFIX_PREBUILD"]))
    elif "NINJAFIX_NO_GPU" in os.environ:
        import atexit

        atexit.register(_list_modules, os.path.dirname(torch.__file__) + os.sep)


def _list_modules(torch_dir: str) -> None:
    """`run` searches them for GPU code that would have been built at import."""
    # Not getattr: that would make a lazy module import itself.
    modules = (each for each in list(sys.modules.values()) if type(each) is type(sys))
    files = filter(None, [*sys.argv[:1], *(vars(each).get("__file__") for each in modules)])
    own = [os.path.abspath(file) for file in files if not file.startswith(torch_dir)]
    send("modules", b"".join(os.fsencode(file) + b"\0" for file in own))


class _Device:
    """A GPU that is not here. What is not known of it is not made up."""

    warp_size = 32

    def __init__(self, name: str, major: int, minor: int, multiprocessors: "Any") -> None:
        self.name = name
        self.major = major
        self.minor = minor
        if multiprocessors:
            self.multi_processor_count = multiprocessors

    def __getattr__(self, fact: str) -> "Any":
        if fact.startswith("_"):
            raise AttributeError(fact)
        text = "The program asks for the %s of %s, which only that GPU can tell. Build where it is."
        raise RuntimeError(text % (fact, self.name))


def pretend_some_gpu(torch: "Any") -> None:
    """Which one is not known, so questions about it still raise."""
    vars(torch.cuda).update(is_available=lambda: True, device_count=lambda: 1)


def pretend(torch: "Any", gpus: "Any") -> None:
    """Answer torch's questions about devices as if these GPUs were here."""

    def properties(device: "Any" = None) -> "Any":
        number = device if isinstance(device, int) else str(device).partition(":")[2] or 0
        return _Device(*gpus[int(number)])

    answers = {
        "is_available": lambda: True,
        "device_count": lambda: len(gpus),
        "current_device": lambda: 0,
        "init": lambda: None,
        "set_device": lambda device: None,
        "get_device_properties": properties,
        "get_device_name": lambda device=None: properties(device).name,
        "get_device_capability": lambda device=None: (
            properties(device).major,
            properties(device).minor,
        ),
        "is_bf16_supported": lambda *_, **__: gpus[0][1] >= 8,
    }
    vars(torch.cuda).update(answers)
    torch._C._cuda_getDeviceCount = answers["device_count"]
    if hasattr(torch, "accelerator"):
        vars(torch.accelerator).update(
            {name: answers[name] for name in ("is_available", "device_count")}
        )
