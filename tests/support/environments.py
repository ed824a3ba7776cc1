"""Real virtual environments that share the tests' torch, and tiny packages that link against it."""

import base64
import hashlib
import posixpath
import subprocess
import sys
import sysconfig
import time
import zipfile

from tests.support import tools
from tests.support.project import snapshot

SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
TAG = "cp{0}{1}-cp{0}{1}-linux_x86_64".format(*sys.version_info)
TORCH = "2.14.1"
MODULE = """
#include <Python.h>
namespace c10 { int removed_long_ago(); void initLogging(); }
#ifdef STALE
int (*volatile used)() = c10::removed_long_ago;
#else
void (*volatile used)() = c10::initLogging;
#endif
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_C", nullptr, -1};
PyMODINIT_FUNC PyInit__C() {
  PyObject* module = PyModule_Create(&definition);
  PyModule_AddIntConstant(module, "answer", 42);
  return module;
}
"""
INIT = "import torch\nfrom . import _C\n"
# While STALE is set, it builds as if against an older torch.
SETUP = """
import os
from setuptools import Extension, setup
if "BUILD_FAILS" in os.environ:
    raise SystemExit("a.cpp:1:1: error: the source is broken")
stale = [("STALE", "1")] if "STALE" in os.environ else []
module = Extension("{name}._C", ["a.cpp"], define_macros=stale, libraries=["c10"], library_dirs=[{lib!r}])
setup(name="{name}", version="1.0", author="Us", packages=["{name}"], ext_modules=[module])
"""


def compiled(path, *flags, source=MODULE, compiler=("g++", "-xc++", "-fPIC")):
    """Returns the bytes of a library that is linked against the real libc10."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".src").write_text(source)
    torch = [f"-L{tools.torch_dir()}/lib", "-lc10", f"-I{sysconfig.get_path('include')}"]
    subprocess.run(
        [*compiler, "-shared", path.with_suffix(".src"), *torch, *flags, "-o", path], check=True
    )
    return path.read_bytes()


def contents(name, files, version="1.0", metadata="Requires-Dist: torch\nAuthor: Us\n", tag=TAG):
    """All files of a wheel. `files` go into the package's folder, beside a default __init__.py."""
    info = f"{name}-{version}.dist-info"
    files = {"__init__.py": INIT, **files}
    found = {posixpath.normpath(f"{name}/{path}"): data for path, data in files.items()}
    found[f"{info}/METADATA"] = (
        f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}"
    )
    found[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n"
    found = {path: data.encode() if isinstance(data, str) else data for path, data in found.items()}
    hashes = {
        p: base64.urlsafe_b64encode(hashlib.sha256(d).digest()).rstrip(b"=")
        for p, d in found.items()
    }
    rows = [f"{path},sha256={hashes[path].decode()},{len(data)}\n" for path, data in found.items()]
    return {**found, f"{info}/RECORD": "".join([*rows, f"{info}/RECORD,,\n"]).encode()}


def wheel(folder, name, files, version="1.0", tag=TAG, **more):
    folder.mkdir(exist_ok=True)
    path = folder / f"{name}-{version}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for file, data in contents(name, files, version, tag=tag, **more).items():
            archive.writestr(file, data)
    return path


def project(folder, name="ops"):
    (folder / name).mkdir(parents=True)
    (folder / name / "__init__.py").write_text(INIT)
    (folder / "a.cpp").write_text(MODULE)
    (folder / "setup.py").write_text(SETUP.format(name=name, lib=f"{tools.torch_dir()}/lib"))
    return folder


def sdist(folder, index):
    build = [sys.executable, "setup.py", "-q", "sdist", "-d", index]
    subprocess.run(build, cwd=folder, check=True, capture_output=True)
    return next(index.glob("*.tar.gz"))


def commit(folder):
    git = "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a"
    subprocess.run(git, shell=True, cwd=folder, check=True)


def wait_for(condition, seconds=120):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.01)


class Env:
    def __init__(self, prefix, uv=False):
        create = (
            ["uv", "venv", "-q", "-p", sys.executable]
            if uv
            else [sys.executable, "-m", "venv", "--without-pip"]
        )
        subprocess.run([*create, prefix], check=True)
        self.prefix, self.python = prefix, prefix / "bin/python"
        self.pip = (
            ["uv", "pip", "install", "-p", self.python]
            if uv
            else [self.python, "-m", "pip", "install"]
        )
        (self.site,) = prefix.glob("lib/*/site-packages")
        (self.site / "shared.pth").write_text(str(tools.torch_dir().parent))

    def lighten(self, folder):
        """Of torch it gets only libc10, which loads in a moment."""
        real = tools.torch_dir()
        (folder / "torch/lib").mkdir(parents=True)
        for name in ("version.py", "lib/libc10.so"):
            (folder / "torch" / name).symlink_to(real / name)
        load = "import ctypes; ctypes.CDLL(__path__[0] + '/lib/libc10.so')"
        (folder / "torch/__init__.py").write_text(load)
        for pattern in ("pip", "pip-*", "setuptools*", "_distutils_hack", "wheel*", "packaging*"):
            for path in real.parent.glob(pattern):
                (folder / path.name).symlink_to(path)
        (folder / f"torch-{TORCH}.dist-info").mkdir()
        (folder / f"torch-{TORCH}.dist-info/METADATA").write_text(
            f"Metadata-Version: 2.1\nName: torch\nVersion: {TORCH}\n"
        )
        (self.site / "shared.pth").write_text(str(folder))
        return self

    def files(self, times=True):
        """All that is in it, but for ninjafix's backups."""
        found = snapshot(self.prefix, times)
        return {name: value for name, value in found.items() if ".ninjafix" not in name}

    def install(self, *arguments):
        subprocess.run(
            [*self.pip, "-q", "--no-deps", "--no-build-isolation", *arguments], check=True
        )

    def unpack(self, name, files, **more):
        """The same as installing a wheel, without the second that pip takes."""
        for path, data in contents(name, files, **more).items():
            (self.site / path).parent.mkdir(parents=True, exist_ok=True)
            (self.site / path).write_bytes(data)
        return self.site / name

    def unzip(self, wheel):
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(self.site)

    def output(self, code):
        run = subprocess.run(
            [self.python, "-B", "-c", code], capture_output=True, text=True, cwd=self.prefix
        )
        return run.stdout.strip() if run.returncode == 0 else None

    def answer(self):
        return self.output("import ops; print(ops._C.answer)")

    def works(self, name="ops"):
        return self.output(f"import {name}; print({name}._C.answer)") == "42"
