"""The modules that setup.py files often import without declaring them."""

from __future__ import annotations

# Each with the distribution that provides it. For any other module, a distribution with the same
# name could be someone else's, so it is never installed automatically.
BUILD_REQUIREMENTS = {
    "pkg_resources": "setuptools<81",
    "distutils": "setuptools",
    "Cython": "Cython",
    "yaml": "PyYAML",
    "skbuild": "scikit-build",
    "cpuinfo": "py-cpuinfo",
    **{
        name: name
        for name in (
            "setuptools",
            "wheel",
            "packaging",
            "psutil",
            "numpy",
            "ninja",
            "pybind11",
            "cffi",
            "requests",
            "setuptools_scm",
            "cmake",
            "jinja2",
        )
    },
}
