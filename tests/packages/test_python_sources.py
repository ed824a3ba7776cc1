"""What is read from a package's Python files, whatever state they are in."""

import pytest

from ninjafix.machine.torch import Torch
from ninjafix.packages.imports import imports_at_start, is_missing
from ninjafix.packages.project import Project

UNPARSABLE = [
    b"print 'Python 2'",
    b"lazy type X = future syntax",
    b"x = '\xff'",
    b"\0",
    b"x = " + b"(" * 5000,
    b"x = " + b"-" * 50_000 + b"1",
    b"x = 1\n" * 200_000 + b"_C = None",
]


def missing(tmp_path, source):
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops/__init__.py").write_bytes(source)
    found = imports_at_start({"ops": tmp_path / "ops"})
    return [each.module for each in found if is_missing(each, [], [".so"])]


@pytest.mark.parametrize(
    "source",
    [
        b"from . import _C",
        b"\xef\xbb\xbfimport os; from ops import (\r\n  _C as C,  # compiled\r\n)",
        b"# coding: latin-1\nfrom . import _C\nx = '\xe9\\d'\n_C.start()",
        b"import ops._C\ndef f():\n    print 'only the imports are parsed'",
        b'import ops._C\nx = """\ndef in_a_string():\n"""',
        b"def f(): pass\nfrom ._C import f",
    ],
)
def test_an_absent_compiled_module_is_found(tmp_path, source, recwarn):
    assert missing(tmp_path, source) == ["ops._C"]
    assert not recwarn.list


@pytest.mark.parametrize(
    "source",
    [
        b'"""\nimport ops._C\n"""',
        b"try:\n    from . import _C\nexcept ImportError:\n    pass",
        b"_C = None\nfrom . import _C",
        b"from torch import _C\nfrom . import _C",
        b"from other import *\nfrom . import _C",
        b"def __getattr__(name): pass\nfrom . import _C",
        b"__path__.append('x')\nfrom . import _C",
        b"globals()['_C'] = 1\nfrom . import _C",
        *(b"from . import _C\ndef f(): pass\n" + rest for rest in UNPARSABLE),
    ],
    ids=len,
)
def test_a_module_that_may_exist_is_not_missing(tmp_path, source):
    assert missing(tmp_path, source) == []


@pytest.mark.parametrize(
    ("source", "name", "modules", "uses_torch"),
    [
        (
            "import os, torch.nn\nsetup(ext=[E(name='x._C')], name='ops')",
            "ops",
            {"os", "torch"},
            True,
        ),
        ("def f():\n    import torch\nsetuptools.setup(name='ops')", "ops", set(), True),
        ("'''\nimport torch\n'''\n# setup(name='old')\nNAME: str = 'ops'", "ops", set(), False),
        ("from .torch import x\nsetup(name=compute())", "", set(), False),
    ],
)
def test_setup_py(tmp_path, source, name, modules, uses_torch):
    (tmp_path / "setup.py").write_text(source)
    project = Project(tmp_path)
    assert project.declared_name == name
    assert project.imported_modules() == modules
    assert project.uses_torch == uses_torch


@pytest.mark.parametrize("source", UNPARSABLE, ids=len)
def test_a_file_that_does_not_parse_gives_only_its_words(tmp_path, source):
    (tmp_path / "setup.py").write_bytes(b"from torch.utils import cpp_extension\n" + source)
    (tmp_path / "version.py").write_bytes(source)
    assert Project(tmp_path).uses_torch
    assert Project(tmp_path).declared_name == ""
    assert Torch(str(tmp_path)).release == ""


def test_torchs_version_file(tmp_path):
    source = "__version__ = '2.5.1+rocm6.2'\ncuda: Optional[str] = None\nhip: Optional[str] = '6.2'"
    (tmp_path / "version.py").write_text(source)
    torch = Torch(str(tmp_path))
    assert (torch.version, torch.cuda, torch.hip) == ((2, 5, 1), None, True)
