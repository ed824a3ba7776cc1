"""Finds a package that needs a shared library which is not on this machine."""

from __future__ import annotations

import os
import re
from pathlib import Path

from ninjafix.machine.libraries import CUDA_LIBRARY
from ninjafix.model.findings import Finding
from ninjafix.model.remedies import CondaInstall, Manual, Raw, Remedy
from ninjafix.rules.package_context import PackageContext, names_gpu_target
from ninjafix.rules.rule import Findings
from ninjafix.system.platform import WINDOWS
from ninjafix.toolchain.install import installers_for

_TORCH_OR_CUDA = re.compile(rf"(lib)?(c10|torch|caffe2|{CUDA_LIBRARY.pattern})")


def check(context: PackageContext) -> Findings:
    def missing(path: Path) -> list[str]:
        return [name for name, file in context.libraries(path).items() if file is None]

    broken = context.affected(missing) if context.torch else {}
    for path, names in broken.items():
        # Codecs and other system libraries are often for a part that is loaded only if they exist.
        is_chosen_at_run_time = len(context.variants(path)) > 1 or names_gpu_target(
            context.name_of(path)
        )
        is_essential = len(broken) == len(context.loadable) or any(map(_TORCH_OR_CUDA.match, names))
        is_core = bool(re.search(r"[_-]core\d*\.", path.name))  # as torchcodec has for each FFmpeg
        if context.is_imported(path) or is_core or (is_essential and not is_chosen_at_run_time):
            yield _finding(context, path, names)
            return


def _ffmpeg(context: PackageContext, path: Path) -> Remedy:
    """Its variants are numbered by the major version of FFmpeg."""
    python = context.machine.python
    numbers = (re.search(r"(\d+)\.", each.name) for each in context.variants(path))
    newest = max((int(number[1]) for number in numbers if number), default=0)
    wanted = f"ffmpeg<{newest + 1}" if newest else "ffmpeg"
    using = installers_for(python.executable)
    if os.path.isdir(os.path.join(python.prefix, "conda-meta")):
        return CondaInstall("Install FFmpeg:", (wanted,), using, python.prefix)
    text = "With root, install the system's ffmpeg. Or install it like this, and then add "
    text += "~/.local/ffmpeg/lib to LD_LIBRARY_PATH:"
    return CondaInstall(text, (wanted,), using, Raw("~/.local/ffmpeg"), create=True)


def _finding(context: PackageContext, path: Path, names: list[str]) -> Finding:
    message = f"{context.name_of(path)} needs {', '.join(names[:4])}, which the loader cannot find."
    how = (
        "give its folder to os.add_dll_directory"
        if WINDOWS
        else "add its folder to LD_LIBRARY_PATH"
    )
    remedy: Remedy = Manual(f"Install {names[0]}, or {how}.")
    if any(name.startswith("libav") for name in names):
        remedy = _ffmpeg(context, path)
    if context.torch and any(map(_TORCH_OR_CUDA.match, names)):
        cuda = (
            f"another CUDA than {context.torch.description}"
            if context.torch.cuda
            else "a torch with CUDA"
        )
        message, remedy = f"{message} It was built for {cuda}.", context.remedy()
    return Finding("library-missing", message, remedy)
