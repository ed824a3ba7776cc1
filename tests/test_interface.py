"""The released interface. `data/interface.json` was recorded from a release, and may only grow."""

import json
import re

import pytest

import ninjafix as package
from ninjafix.failures.common.catalogue import catalogue
from tests.support.tools import REPOSITORY

RELEASED = json.loads((REPOSITORY / "tests/data/interface.json").read_text())
LOG = "nvcc fatal : Unsupported gpu architecture 'compute_86'"


def shape(value, path=""):
    """Yields `path: type` for each key of a JSON document."""
    yield f"{path}: {type(value).__name__}"
    if isinstance(value, dict):
        for key, item in value.items():
            yield from shape(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from shape(item, f"{path}[]")


def flags(run, command):
    lines = re.findall(r"^  (-\S.*?)(?:  |$)", run(command, "--help").out, re.M)
    return sorted(flag for line in lines for flag in re.findall(r"(?<![\w-])--?[\w-]+", line))


def answers(run, project):
    """The exit status and JSON shape of each command, over the life of one broken build."""
    project.generate(cflags="/O2 -std=c++14")
    steps = {
        "scan": ["scan", project],
        "check a broken build": ["check", project],
        "check a missing path": ["check", project.dir / "missing"],
        "rebuild that fails": ["rebuild", project],
        "rewrite": ["rewrite", "--diff", "--std", "17", project],
        "fix": ["fix", project],
        "check a repaired build": ["check", project],
        "revert": ["revert", project],
        "explain": ["explain", "-"],
        "explain a code": ["explain", "--code", "stale-lock"],
        "doctor": ["doctor"],
    }
    results = {name: run(*words, "--json", status=None, input=LOG) for name, words in steps.items()}
    return {name: [r.status, sorted(set(shape(json.loads(r.out))))] for name, r in results.items()}


@pytest.mark.parametrize("command", RELEASED["flags"])
def test_commands_and_flags(ninjafix, command):
    assert set(RELEASED["flags"][command]) <= set(flags(ninjafix, command))


def test_exit_codes_and_json(ninjafix, broken):
    now = answers(ninjafix, broken)
    for step, (status, keys) in RELEASED["answers"].items():
        assert (step, now[step][0], set(keys) - set(now[step][1])) == (step, status, set())


def test_finding_codes():
    assert set(RELEASED["codes"]) <= set(catalogue())


def test_the_api(broken):
    broken.generate(cflags="/O2")
    (report,) = package.check(broken)
    assert set(RELEASED["api"]) <= set(package.__all__)
    for value, cls in ((report, package.Report), (report.findings[0], package.Finding)):
        assert isinstance(value, cls)
        expected = RELEASED[cls.__name__]
        assert {name: type(getattr(value, name)).__name__ for name in expected} == expected


def test_help_has_the_everyday_options_first(ninjafix):
    everyday, more, policy = re.split(r"\n\nMore options|\n\nPolicy", ninjafix("fix", "--help").out)
    assert "--gpu" in everyday and "--ninja" in more and "--arch" in policy
    assert "--gpu" not in policy
