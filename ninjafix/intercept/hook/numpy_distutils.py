"""Stands in for the two parts of numpy.distutils with which a setup.py finds its libraries.

NumPy has no such package from Python 3.12 on, and its own does not work with a new setuptools.
"""

import contextlib
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_LIBRARIES = {"mkl": "mkl_rt", "atlas": "satlas", "blas_opt": "openblas", "lapack_opt": "openblas"}


def restore(numpy: "Any") -> None:
    with contextlib.suppress(ImportError, TypeError):
        __import__("numpy.distutils.system_info")
        sys.modules["numpy.distutils.ccompiler"].new_compiler()
        return
    numpy.distutils = _module("numpy.distutils", __path__=[])
    numpy.distutils.system_info = _module("numpy.distutils.system_info", get_info=_get_info)
    numpy.distutils.misc_util = _module(
        "numpy.distutils.misc_util", get_numpy_include_dirs=lambda: [numpy.get_include()]
    )


def _module(name: str, **members: "Any") -> "Any":
    sys.modules[name] = type(sys)(name)
    vars(sys.modules[name]).update(members)
    return sys.modules[name]


def _get_info(name: str, notfound_action: int = 0) -> "Any":
    """Describe a library that can be linked with, or return {}."""
    import sysconfig

    library = _LIBRARIES.get(name, name)
    multiarch = "lib/" + (sysconfig.get_config_var("MULTIARCH") or "")
    for prefix in (sys.prefix, sys.base_prefix, "/usr/local", "/usr"):
        for folder in (os.path.join(prefix, each) for each in ("lib", "lib64", multiarch)):
            if os.path.exists(os.path.join(folder, "lib%s.so" % library)):
                headers = [os.path.join(prefix, "include")]
                return {"libraries": [library], "library_dirs": [folder], "include_dirs": headers}
    return {}
