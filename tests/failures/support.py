"""The rows of the rules' tables, and helpers that several files use.

In any text of a row, `$name` stands for one of the paths in `PLACES`.
"""

import re
from typing import NamedTuple

import pytest

from ninjafix.failures.common.directory_state import DirectoryState
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import EditCommands
from tests.support import fakes, tools


def fake_torch(tmp):
    """An old torch in $tmp/env, whose files a case may change."""
    fakes.torch(tmp / "env", "1.10.0", "10.2", [60, 70, 75])
    return tmp / "env/lib/python3.8/site-packages/torch"


PLACES = {
    "tmp": lambda tmp: tmp,  # the build directory
    "cuda_11_8": lambda tmp: tools.tool("cuda-11.8"),  # in the layout of NVIDIA's installer
    "cuda_12_4": lambda tmp: tools.tool("cuda-12.4"),  # these three are in conda's layout
    "cuda_12_8": lambda tmp: tools.tool("cuda-12.8"),
    "cuda_13_2": lambda tmp: tools.tool("cuda-13.2"),
    "wheels": lambda tmp: tools.wheel_toolkit(),
    "gcc_11": lambda tmp: tools.gcc_11(),
    "gcc_15": lambda tmp: tools.gcc_15(),
    "torch": lambda tmp: tools.torch_dir(),  # for CUDA 13 and C++20
    "torch_1_13": lambda tmp: tools.tool("torch-1.13") / "lib/python3.10/site-packages/torch",
    "torch_1_10": fake_torch,
}


class Case:
    """A build, and the machine that it is on.

    commands   each one's output is the word after -o
    files      the text of each file to write, by path
    setup      a shell command to run after that
    errors     what the last attempt printed, or a dict of that by output
    installed  the toolkits and compilers that a rule can choose from; by default none
    driver     the name, capability and driver version of the machine's GPU; by default none
    options    the user's policy
    applied    the policy that rules have chosen so far

    Other keywords are fields of `DirectoryState` or of `BuildContext`.
    """

    def __init__(
        self,
        *commands,
        files=(),
        setup="",
        errors="",
        torch=None,
        installed=(),
        driver=(),
        env=(),
        options=None,
        applied=None,
        **fields,
    ):
        self.commands, self.files, self.setup = commands, dict(files), setup
        self.errors = {"": errors} if errors and isinstance(errors, str) else dict(errors)
        self.torch, self.installed, self.driver, self.env = torch, installed, driver, dict(env)
        self.options, self.applied = options or Policy(), applied or Policy()
        self.state = {name: fields.pop(name) for name in DirectoryState._fields if name in fields}
        self.fields = fields


class Expected(NamedTuple):
    kind: type
    detail: object
    code: str  # empty for the code that the rule's file is named for
    advisory: bool


def edits(code="", **fields):
    """A finding whose remedy is exactly this policy."""
    return Expected(EditCommands, Policy(**fields), code, False)


def says(kind, text, code="", advisory=False):
    """A finding whose remedy has exactly this type, and `text` in its words or its command."""
    return Expected(kind, text, code, advisory)


def expander(tmp):
    """Returns a function that replaces each `$name` in a value, however deep."""
    paths = {}

    def path(match):
        if match[1] not in paths:
            paths[match[1]] = str(PLACES[match[1]](tmp))
        return paths[match[1]]

    def expand(value):
        if isinstance(value, str):
            return re.sub(r"\$([a-z]\w*)", path, value)
        if isinstance(value, dict):
            return dict(map(expand, value.items()))
        if isinstance(value, (tuple, list)):
            return getattr(value, "_make", tuple)(map(expand, value))
        return value

    return expand


def table(names, rows):
    return pytest.mark.parametrize(names, rows.values(), ids=list(rows))


def nvcc(home, flags="", source="k.cu"):
    return f"{home}/bin/nvcc {flags} -c {source} -o {source}.o"


def cxx(flags="", source="a.cpp", program="$gcc_11"):
    return f"{program} {flags} -c {source} -o {source}.o"


def link(flags=""):
    return f"$gcc_11 a.cpp.o -shared {flags} -o ext.so"


def gpu(name):
    return Policy(gpu=(name,))


def gencode(*capabilities):
    return " ".join(f"-gencode=arch=compute_{number},code=sm_{number}" for number in capabilities)


def printed_command(ninjafix, project, code):
    findings = ninjafix("fix", "--gpu", "A100", "--json", project, status=1).build["findings"]
    return next(f["fix"] for f in findings if f["code"] == code).splitlines()[-1]
