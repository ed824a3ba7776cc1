import subprocess

import pytest

from ninjafix.model.advice import render, shell_line
from ninjafix.model.host import Host, Installers, Work
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import (
    ClearLock,
    CondaInstall,
    EditCommands,
    InstallPackage,
    Manual,
    OtherPython,
    PipInstall,
    Raw,
    ReplacePackage,
    Retry,
    RunAgain,
    SetVariable,
)

HOST = Host(installers=Installers("/my env/python", "mamba"))
PIP = "'/my env/python' -m pip install"
INSTALL = Work(("pip", "install", "."), is_install=True, isolation_flag="--no-build-isolation")
BUILD = Work(("python", "a.py"), has_build=True, directory="/a b")
RUNNING = Work(is_underway=True, arguments=("run", "--", "make"))
RENDERED = [
    (EditCommands("", Policy(std=17)), BUILD, ""),
    (ReplacePackage("", "a"), Work(), "ninjafix fix --download --package a"),
    (Manual("", ("ls", Raw("~/x"), "~/y")), Work(), "ls ~/x '~/y'"),
    (RunAgain("", ("-v",)), INSTALL, "pip install . --no-build-isolation -v"),
    (RunAgain(""), RUNNING, "ninjafix run -- make"),
    (Retry(""), INSTALL, "ninjafix run -- pip install ."),
    (Retry("", download=True), BUILD, "ninjafix fix --download '/a b'"),
    (Retry("", gpu=True, from_start=True), BUILD, "ninjafix run --gpu YOUR_GPU -- python a.py"),
    (Retry(""), RUNNING, ""),
    (Retry("", download=True), RUNNING, "ninjafix run --download -- make"),
    (Retry("", download=True), RUNNING._replace(may_download=True), ""),
    (SetVariable("", "A", "x y"), Work(), "export A='x y'"),
    (SetVariable("", "A", "1"), RUNNING, "A=1 ninjafix run -- make"),
    (SetVariable("", "PATH", "/b", append=True), Work(), 'export PATH="$PATH":/b'),
    (
        InstallPackage("", (".",), (("A", "1"), ("B", "x y"))),
        Work(),
        f"A=1 B='x y' ninjafix run --download -- {PIP} .",
    ),
    (PipInstall("", ("a<2",)), Work(), f"{PIP} 'a<2'"),
    (CondaInstall("", ("a",), "/e"), Work(), "mamba install -y -p /e -c conda-forge a"),
    (
        OtherPython("", "3.9"),
        Work(),
        "mamba create -y -p ./python-3.9 --override-channels -c conda-forge python=3.9 pip",
    ),
]


@pytest.mark.parametrize(("remedy", "work", "expected"), RENDERED)
def test_the_command_of_a_remedy_depends_on_the_work(remedy, work, expected):
    assert render(remedy, HOST._replace(work=work)).command == expected


def test_remedies_of_two_kinds_differ():
    assert Manual("a") == Manual("a") != ClearLock("a")


@pytest.mark.parametrize("word", ["a b", "$(id)", "it's", "*", "~", "a;b", ""])
def test_a_word_reaches_the_program_unchanged(word):
    line = shell_line(["printf", "%s", word])
    assert subprocess.check_output(line, shell=True, text=True) == word
