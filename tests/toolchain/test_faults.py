"""A toolchain is whole or absent, whatever stops its install. py-rattler reads a tiny channel."""

import itertools
import os
import random
import shutil
import signal
import time

import pytest

from ninjafix.machine.private import MARKER, private_prefixes, store
from tests.support import fakes
from tests.support.forked import CRASHED, NO_FAULT_LEFT, finish, inject, start
from tests.support.project import snapshot
from tests.toolchain import channels

pytestmark = pytest.mark.slow

INSTALL = ["toolchain", "install", "--gcc", "12"]
REMOVE = ["toolchain", "remove", "gcc-12"]
HEADERS = {f"include/{number}.h": str(number) for number in range(300)}


def test_faults_and_kills_during_an_install(tmp_path, mirror, rattler):
    mirror([channels.GCC[0], {**channels.GCC[1], "files": HEADERS}])
    said, prefix = tmp_path / "said", store() / "gcc-12"

    def install(prepare=lambda: None):
        status = finish(start(INSTALL, said, prepare))
        assert status != CRASHED, said.read_text()
        return status

    def files():
        found = snapshot(prefix, times=False)
        return {n: v for n, v in found.items() if not n.startswith(("conda-meta", MARKER))}

    def check():
        assert not private_prefixes("gcc-12") or files() == whole
        assert (install(), files() == whole) == (0, True), said.read_text()
        shutil.rmtree(prefix)
        assert users.exists()

    users = fakes.toolkit(store() / "cuda-11.8", "11.8") / "bin/nvcc"
    assert install() == 0, said.read_text()
    whole = files()
    assert {"bin/g++", "include/299.h"} <= set(whole)
    shutil.rmtree(prefix)
    started = time.monotonic()
    check()
    duration = time.monotonic() - started

    for kind in ("kill", "full disk"):
        for number in itertools.count(1):
            status = install(lambda: inject(store(), number, kind))  # noqa: B023
            check()
            if status == NO_FAULT_LEFT:
                break
        assert number > 10
    chance = random.Random(0)
    for _ in range(20):
        pid = start(INSTALL, said)
        time.sleep(chance.uniform(0, duration))
        os.kill(pid, signal.SIGKILL)
        finish(pid)
        check()


def test_a_kill_during_a_removal(tmp_path, mirror, rattler, env):
    mirror(channels.GCC)
    said = tmp_path / "said"
    assert finish(start(INSTALL, said)) == 0, said.read_text()
    whole = set(snapshot(store()))
    for number in itertools.count(1):
        status = finish(start(REMOVE, said, lambda: inject(store(), number, "kill")))  # noqa: B023
        assert status in (-signal.SIGKILL, NO_FAULT_LEFT), said.read_text()
        assert not private_prefixes() or set(snapshot(store())) >= whole
        assert finish(start(INSTALL, said)) == 0, said.read_text()
        assert set(snapshot(store())) >= whole
        if status == NO_FAULT_LEFT:
            break
    assert number > 10
