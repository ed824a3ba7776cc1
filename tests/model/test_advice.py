import subprocess
from typing import get_args

import pytest

from ninjafix.model.advice import shell_line
from ninjafix.model.findings import Finding
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import (
    ClearLock,
    CondaInstall,
    DisableIsolation,
    EditCommands,
    Installers,
    InstallToolchain,
    LimitJobs,
    Manual,
    PipInstall,
    Raw,
    Rebuild,
    ReplacePackage,
    Remedy,
    SetVariable,
    SupplyRequirement,
)

USING = Installers("/my env/python", "mamba")
RENDERED = [
    (EditCommands("Use C++17.", Policy(std=17)), "Use C++17."),
    (Rebuild("Again.", command=("ninjafix", "rebuild", "/a b")), "Again.\nninjafix rebuild '/a b'"),
    (ClearLock(), "Remove it."),
    (SupplyRequirement("wheel"), "Supply wheel for this build only."),
    (DisableIsolation("-x"), "Add -x, so that the build uses the installed torch."),
    (
        ReplacePackage("a", True),
        "Rebuild it from source. torch and other packages are not changed.\nninjafix fix --download --package a",
    ),
    (InstallToolchain("g++ 12", ()), "Download g++ 12."),
    (LimitJobs(2), "Use -j 2."),
    (Manual("Look.", ("ls", Raw("~/x"), "~/y")), "Look.\nls ~/x '~/y'"),
    (SetVariable("Set.", "A", "x y"), "Set.\nexport A='x y'"),
    (SetVariable("Set.", "A", "1", ("make",)), "Set.\nA=1 make"),
    (SetVariable("Add.", "PATH", "/b", append=True), 'Add.\nexport PATH="$PATH":/b'),
    (PipInstall("Get.", ("a<2",), USING), "Get.\n'/my env/python' -m pip install 'a<2'"),
    (CondaInstall("Get.", ("a",), USING, "/e"), "Get.\nmamba install -y -p /e -c conda-forge a"),
]


@pytest.mark.parametrize(("remedy", "expected"), RENDERED)
def test_each_remedy_in_words(remedy, expected):
    assert Finding("code", "message", remedy).fix == expected


def test_the_table_has_every_kind_of_remedy():
    assert {type(remedy) for remedy, _ in RENDERED} == set(get_args(Remedy))


@pytest.mark.parametrize("word", ["a b", "$(id)", "it's", "*", "~", "a;b", ""])
def test_a_word_reaches_the_program_unchanged(word):
    line = shell_line(["printf", "%s", word])
    assert subprocess.check_output(line, shell=True, text=True) == word
