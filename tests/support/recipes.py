"""The user's own recipes, and a project whose setup.py has optional modules as apex's has."""

from ninjafix.system.cache import clear_caches
from ninjafix.system.files import user_dir
from tests.support import environments, tools

BY_VARIABLE = 'os.environ.get("APEX_CPP_EXT") == "1", os.environ.get("APEX_CUDA_EXT") == "1"'
BY_ARGUMENT = 'take("--cpp_ext"), take("--cuda_ext")'
_SETUP = """
import os, sys
from setuptools import Extension, setup
if False:
    import torch
def take(word):
    return word in sys.argv and not sys.argv.remove(word)
stale = [("STALE", "1")] if "STALE" in os.environ else []
modules = [
    Extension(name, [name + ".cpp"], define_macros=stale, libraries=["c10"], library_dirs=[{lib!r}])
    for name, is_on in zip(["apex_C", "amp_C"], [{switches}]) if is_on
]
setup(name="apex", version="0.1", author="Us", packages=["apex"], ext_modules=modules)
"""


def write_recipes(text, encoding="utf-8"):
    file = user_dir("config") / "recipes.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(text.encode(encoding))
    clear_caches()
    return file


def apex(folder, switches):
    (folder / "apex").mkdir(parents=True)
    (folder / "apex/__init__.py").write_text("import torch\n")
    for name in ("apex_C", "amp_C"):
        source = environments.MODULE.replace("PyInit__C", f"PyInit_{name}")
        (folder / f"{name}.cpp").write_text(source)
    setup = _SETUP.format(lib=f"{tools.torch_dir()}/lib", switches=switches)
    (folder / "setup.py").write_text(setup)
    return folder
