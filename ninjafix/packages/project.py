"""A source tree that is about to be built, read without running its setup.py."""

from __future__ import annotations

import ast
import contextlib
import os
import re
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping, Sequence

from ninjafix.packages.distribution import requirement_name
from ninjafix.system.files import read_text
from ninjafix.system.python_source import constants_in, statements_in
from ninjafix.system.text import parse_toml

_MAX_ENTRIES = 20_000
_BUILDS_WITH_TORCH = re.compile(r"cpp_extension|find_package\(\s*Torch")
# apex and DeepSpeed compare the toolkit's minor version with torch's.
_CHECKS_MINOR = re.compile(
    r"cuda_torch_binary_vs_bare_metal|assert_no_cuda_mismatch|\bop_builder\b"
)
_CMAKE_CUDA = re.compile(r"(?i)cuda_add_library|enable_language\(\s*CUDA")
_OUTPUT_FOLDER = re.compile(r"\bbuild/lib\.linux-\w+-(?:[23]\.\d+|cpython-\d+)(?=[/\s])")
_CUDA_OFF = re.compile(
    r"(^|_)(NO|SKIP|DISABLE|WITHOUT)_(CUDA|GPU)|NOCOMPILE"
    r"|^CPU$|CPU_(ONLY|BUILD|MODE)|(ONLY|FORCE|USE)_CPU"
)
_CUDA_ON = re.compile(r"(USE|WITH|FORCE|BUILD|ENABLE)_(CUDA|GPU|OPS)|CUDA_EXT")


class Project:
    def __init__(self, folder: Path, script: str = "setup.py") -> None:
        self.folder = folder
        self.scripts = _with_own_imports(folder / script)
        self.setup = "\n".join(map(read_text, self.scripts))

    @cached_property
    def _statements(self) -> list[ast.stmt]:
        return [node for file in self.scripts for node in statements_in(file)]

    @cached_property
    def _nodes(self) -> list[ast.AST]:
        return [node for statement in self._statements for node in ast.walk(statement)]

    @cached_property
    def _pyproject(self) -> dict[str, Any]:
        with contextlib.suppress(ValueError):  # the installer will report that
            return parse_toml(read_text(self.folder / "pyproject.toml"))
        return {}

    @cached_property
    def declared_name(self) -> str:
        """Its name if that can be read without running it, or else ""."""
        metadata = read_text(self.folder / "PKG-INFO") + read_text(self.folder / "setup.cfg")
        named = re.search(r"(?im)^name *[:=] *([\w.-]+)", metadata)
        stated = self._pyproject.get("project", {}).get("name") or (named and named[1])
        return str(stated or self._name_in_setup() or "")

    def _name_in_setup(self) -> object:
        for node in self._nodes:
            # The function is `setup`, or `setuptools.setup`.
            if isinstance(node, ast.Call) and "setup" in vars(node.func).values():
                for keyword in node.keywords:
                    if keyword.arg == "name" and isinstance(keyword.value, ast.Constant):
                        return keyword.value.value
        constants = constants_in(self._statements)
        return constants.get("PACKAGE_NAME") or constants.get("NAME")

    @property
    def name(self) -> str:
        return self.declared_name or re.sub(r"_[0-9a-f]{32}$", "", self.folder.name)  # pip's suffix

    @property
    def declared_requirements(self) -> list[str]:
        """What an isolated build would install first."""
        declared = self._pyproject.get("build-system", {}).get("requires", ["setuptools", "wheel"])
        return list(map(str, declared))

    @property
    def uses_torch(self) -> bool:
        names = (requirement_name(each) for each in self.declared_requirements)
        text = self.setup + read_text(self.folder / "CMakeLists.txt")
        if "torch" in names or _BUILDS_WITH_TORCH.search(text):
            return True
        return any(parts[0] == "torch" for parts in _imports(self._nodes))

    @property
    def needs_torch(self) -> bool:
        """Whether it cannot be built at all without torch."""
        declared = map(requirement_name, self.declared_requirements)
        return "torch" in {*self.imported_modules(), *declared}

    @property
    def builds_with_torch(self) -> bool:
        """Whether it would build less without torch. Some import that only to look for it."""
        return self.needs_torch or bool(_BUILDS_WITH_TORCH.search(self.setup)) or self.builds_cuda

    @property
    def requirements(self) -> list[str]:
        """What it requires once it is installed, as far as its files state that."""
        lines = re.findall(r"(?m)^Requires-Dist: (.*)", read_text(self.folder / "PKG-INFO"))
        lines += self._pyproject.get("project", {}).get("dependencies", [])
        for node in self._nodes:
            if isinstance(node, ast.keyword) and node.arg == "install_requires":
                lines += _sure_texts_in(node.value, self._nodes)
        return [line for line in dict.fromkeys(map(str, lines)) if "extra" not in line]

    @property
    def needs_exact_toolkit(self) -> bool:
        return bool(_CHECKS_MINOR.search(self.setup))

    @property
    def mentions_cuda(self) -> bool:
        return bool(re.search(r"CUDA|nvcc", self.setup + read_text(self.folder / "CMakeLists.txt")))

    @property
    def builds_cuda(self) -> bool:
        """Whether its setup.py can build CUDA sources that it has."""
        files = (name for _, _, names in os.walk(self.folder) for name in names)
        has_sources = any(name.endswith(".cu") for name in islice(files, _MAX_ENTRIES))
        by_cmake = _CMAKE_CUDA.search(read_text(self.folder / "CMakeLists.txt"))
        if by_cmake and "cmake" in self.setup and self.looks_for_a_gpu:
            return True
        return "CUDAExtension" in self.setup and has_sources

    @property
    def looks_for_a_gpu(self) -> bool:
        """Whether its setup.py may leave the CUDA sources out where it sees no GPU."""
        return bool(re.search(r"is_available\(|device_count\(|FORCE_CUDA", self.setup))

    @property
    def expected_output_folder(self) -> str:
        """The folder of another Python from which its own scripts take what was built, or ""."""
        scripts = [self.folder / "Makefile", *self.folder.glob("*.sh")]
        named = {name for file in scripts for name in _OUTPUT_FOLDER.findall(read_text(file))}
        return named.pop() if len(named) == 1 else ""

    def has_cuda_turned_off(self, arguments: Sequence[str]) -> bool:
        """Whether the user has, by a variable that setup.py knows or by one of its arguments."""
        given = {name: value for name, value in os.environ.items() if name in self.setup}
        flags = (
            word.lstrip("-").replace("-", "_").upper() for word in arguments if word[:2] == "--"
        )
        return turns_cuda_off({**given, **dict.fromkeys(flags, "1")})

    def mentioned_modules(self) -> set[str]:
        """The top-level modules that setup.py imports anywhere."""
        return {parts[0] for parts in _imports(self._nodes)}

    @property
    def has_other_build_system(self) -> bool:
        """Whether it compiles without setuptools."""
        backend = str(self._pyproject.get("build-system", {}).get("build-backend", ""))
        return backend.startswith(("scikit_build_core", "mesonpy", "maturin", "py_build_cmake"))

    def imported_modules(self) -> set[str]:
        """The top-level modules that setup.py imports unconditionally."""
        return {parts[0] for parts in _imports(self._statements)}


def turns_cuda_off(variables: Mapping[str, str]) -> bool:
    for name, value in variables.items():
        is_no = value.lower() in ("0", "false", "off", "no", "n")
        if _CUDA_OFF.search(name):
            if value and not is_no:
                return True
        elif is_no and _CUDA_ON.search(name):
            return True
    return False


def _sure_texts_in(value: ast.expr, nodes: list[ast.AST]) -> list[str]:
    """Return the texts in a list, or in the one list that is assigned to this name."""
    values = [value]
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(value, ast.Name):
            values += [node.value for each in node.targets if vars(each).get("id") == value.id]
    items = (item for each in values for item in getattr(each, "elts", []))
    texts = [str(item.value) for item in items if isinstance(item, ast.Constant)]
    # Of several lists only one holds, but each is likely to have torch.
    return [text for text in texts if len(values) < 3 or requirement_name(text) == "torch"]


def _imports(nodes: Iterable[ast.AST]) -> Iterator[list[str]]:
    """Yield the parts of each module's name. Relative imports are left out."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.split(".")


def _with_own_imports(setup: Path) -> list[str]:
    """Return setup.py and the project's modules that it imports, since they run with it."""
    modules = _imports(statements_in(setup))
    paths = {setup.parent.joinpath(*parts[: n + 1]) for parts in modules for n in range(len(parts))}
    files = (f"{path}{end}" for path in sorted(paths) for end in (".py", "/__init__.py"))
    return [str(setup), *filter(os.path.isfile, files)]
