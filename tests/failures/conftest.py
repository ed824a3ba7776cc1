import os
import re
import subprocess
from pathlib import Path

import pytest

from ninjafix.builds.ninja import FailedStep
from ninjafix.failures.common.build_context import BuildContext
from ninjafix.failures.common.directory_state import DirectoryState
from ninjafix.machine import libraries
from ninjafix.machine.machine import Machine
from ninjafix.machine.python import Python
from ninjafix.model.remedies import EditCommands
from ninjafix.repair.build_output import errors_in
from ninjafix.system.cache import clear_caches
from tests.failures.support import expander
from tests.support import fakes, tools


class BareMachine(Machine):
    """Finds only the given toolkits and compilers, whatever else this machine has."""

    def __init__(self, installed, prefix):
        super().__init__(building=True)
        self.python = Python("python", "3.12.1", str(prefix), [], [])
        self.compilers = [self.compiler(path) for path in installed if os.path.isfile(path)]
        self.homes = [path for path in installed if os.path.isdir(path)]

    def toolkits(self, torch=None):
        return [self.toolkit(f"{home}/bin/nvcc") for home in self.homes]


@pytest.fixture
def expect(tmp_path, monkeypatch):
    """Runs one rule on a `Case`, and asserts that its findings are exactly the expected ones."""
    expand = expander(tmp_path)
    monkeypatch.setattr(libraries, "system_dirs", list)
    monkeypatch.setattr(libraries, "_loader_cache", lambda: b"")

    def prepare(case):
        for name, text in expand(case.files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        if case.setup:
            subprocess.run(expand(case.setup), shell=True, cwd=tmp_path, check=True)
        for name, value in expand(case.env).items():
            monkeypatch.setenv(name, value)
        if case.driver:
            fakes.gpu(tmp_path, monkeypatch, *case.driver)

    def context_of(case):
        machine = BareMachine(expand(case.installed), tmp_path / "env")
        state = DirectoryState(**expand(case.state))
        return BuildContext(
            machine,
            tmp_path,
            [(text, re.findall(r"-o (\S+)", text)[-1]) for text in expand(case.commands)],
            case.torch and machine.torch_at(expand(case.torch)),
            requested=expand(case.options),
            user_policy=expand(case.options),
            automatic_policy=expand(case.applied),
            errors=errors_in([FailedStep(*each) for each in case.errors.items()]),
            state=state._replace(binaries=[Path(tmp_path, name) for name in state.binaries]),
            **case.fields,
        )

    def run(check, case, expected):
        prepare(case)
        clear_caches()
        context = context_of(case)
        found = [finding._replace(host=context.host) for finding in check(context)]
        assert len(found) == len(expected), found
        own_code = check.__module__.rpartition(".")[2].replace("_", "-")
        for finding, (kind, detail, code, advisory) in zip(found, expand(expected)):
            assert (finding.code, finding.advisory) == (code or own_code, advisory)
            assert type(finding.remedy) is kind, finding.fix
            if kind is EditCommands:
                assert finding.remedy.policy == detail
            else:
                assert detail in finding.fix

    yield run
    clear_caches()


@pytest.fixture
def findings(ninjafix):
    """What `check` finds, by code."""

    def check(project, *options):
        build = ninjafix("check", "--json", *options, project, status=None).build
        return {finding["code"]: finding for finding in build["findings"]}

    return check


@pytest.fixture
def rewritten(ninjafix):
    """The commands after the repairs that `check` proposes."""

    def rewrite(project, *options):
        ninjafix("rewrite", *options, project)
        return tools.ninja_commands(project.dir).decode()

    return rewrite


@pytest.fixture
def fixed(ninjafix):
    """Fails before, and after `fix` the user's own command works. Returns the codes."""

    def fix(project, *options, fails_before=True):
        assert (project.load() is None) == fails_before
        result = ninjafix("fix", "--json", *options, project)
        assert result.build["sealed"]
        built = project.stamps()
        assert project.load() == 42
        assert project.stamps() == built
        assert ninjafix("check", "--json", *options, project).codes == []
        return result.codes

    return fix


@pytest.fixture
def old_cuda(tmp_path, monkeypatch):
    """Puts a stand-in for an old toolkit on PATH, with a gcc that it accepts."""
    fakes.compiler(tmp_path / "gcc/gcc", 7)
    fakes.put_on_path(monkeypatch, tmp_path / "gcc")

    def install(version):
        root = fakes.toolkit(tmp_path / f"cuda-{version}", version)
        fakes.put_on_path(monkeypatch, root / "bin")
        return root

    return install
