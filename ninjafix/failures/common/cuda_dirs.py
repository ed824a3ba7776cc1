"""Other directories with CUDA headers and libraries of the build's CUDA major version."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterable

from ninjafix.failures.common import BuildContext
from ninjafix.machine.libraries import find_in_dirs, soname_of, wheel_roots
from ninjafix.machine.private import private_prefixes
from ninjafix.machine.toolkits import Toolkit
from ninjafix.system.platform import WINDOWS

_CONDA_ROOT = "Library" if WINDOWS else ""  # has include and lib, in a conda prefix


def _toolkits(context: BuildContext) -> list[Toolkit]:
    """Return the toolkits of that major version, with the build's own first."""
    major = context.cuda_major
    others = context.machine.toolkits(context.torch)
    same = [t for t in others if not major or (t.version and t.version[0] == major)]
    return [context.toolkit, *same] if context.toolkit else same


def _other_roots(context: BuildContext) -> list[str]:
    """Return the folders of NVIDIA's wheels and of conda's CUDA packages."""
    torch = context.torch
    sites = [torch.site_packages] if torch else context.machine.python.site_packages
    companions = context.toolkit.companion_roots if context.toolkit else []
    conda = [
        f"{context.prefix}/targets/x86_64-linux",
        f"{context.prefix}/targets/sbsa-linux",
        str(Path(context.prefix, _CONDA_ROOT)),
    ]
    wheels = [root for site in sites for root in wheel_roots(site, context.cuda_major)]
    parts = private_prefixes(f"part-{context.cuda_major}.*")
    return (
        companions
        + wheels
        + conda
        + [str(d) for p in parts for d in (*p.glob("targets/*"), p / _CONDA_ROOT)]
    )


def toolkit_include_dirs(context: BuildContext) -> list[str]:
    return [directory for toolkit in _toolkits(context)[:1] for directory in toolkit.include_dirs]


def include_dirs(context: BuildContext) -> list[str]:
    others = [f"{root}/include{sub}" for root in _other_roots(context) for sub in ("", "/cccl")]
    rest = [directory for toolkit in _toolkits(context) for directory in toolkit.include_dirs]
    return [*toolkit_include_dirs(context), *others, *rest]


def library_dirs(context: BuildContext, named: Iterable[str]) -> list[str]:
    """Return candidate folders. For each `named` one, also try `lib`: conda has no `lib64`."""
    dirs = list(context.toolkit.lib_dirs) if context.toolkit else []
    dirs += [os.path.join(os.path.dirname(directory), "lib") for directory in named]
    dirs += [f"{root}/{lib}" for root in _other_roots(context) for lib in ("lib", "lib64")]
    dirs += [directory for toolkit in _toolkits(context) for directory in toolkit.lib_dirs]
    return dirs + [f"{directory}/stubs" for directory in dirs]


def is_right_runtime(context: BuildContext, library: str) -> bool:
    """False for a libcudart of another major version, which would link but fail at run time."""
    soname = soname_of(library) or ""
    version = context.toolkit and context.toolkit.version
    major = version[0] if version else context.cuda_major
    return not (major and soname.startswith("libcudart.")) or f".so.{major}." in f"{soname}."


def torch_loads(context: BuildContext, soname: str) -> bool:
    """Whether importing torch already loads this library."""
    torch = context.torch
    return bool(torch and torch.cuda and find_in_dirs(soname, torch.library_dirs))


def common_library_roots(context: BuildContext) -> list[str]:
    """Return the prefixes that may have a library such as Eigen, although they are not searched."""
    private = (str(each / _CONDA_ROOT) for each in private_prefixes("lib-*"))
    return [str(Path(context.prefix, _CONDA_ROOT)), "/usr/local", "/usr", *private]
