"""Random histories of one build. What loads is what a clean build gives, or something failed."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.support import fakes, tools
from tests.support.forked import finish, start
from tests.support.project import Project

pytestmark = pytest.mark.slow

STEPS = int(os.environ.get("NINJAFIX_MODEL_STEPS", "150"))
STEPS_IN_A_HISTORY = 50
STEPS_WITH_NVCC = 20  # in a history of its own, for each 500 others

# Each object records all that went into it.
SOURCE = """#include <torch.h>
#include <cuda_runtime_api.h>
#include "h.h"
#ifndef CHOICE
#define CHOICE 0
#endif
{need}
extern "C" const long {name}[] = {{{version}, HEADER, VALUE, TORCH, CUDART_VERSION, CHOICE, __cplusplus}};
"""
NEEDS_17 = "#if __cplusplus < 201703L\n#error this requires C++17\n#endif"
READ = """import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
print([list((ctypes.c_long * 7).in_dll(library, name)) for name in sys.argv[2:]])"""


def write(path, text, is_old=False):
    path.write_text(text)
    if is_old:
        os.utime(path, (1, 1))


class History:
    """Host files only. Its toolkits are just a header, so that a step takes no seconds."""

    def __init__(self, root, chance, links=True):
        self.root, self.chance, self.seen = root, chance, Counter()
        self.versions = Counter()
        self.std = 14
        self.link = root / "toolkit"
        self.project = Project(root, {}, links=links)
        # What the generator cannot see by itself. It then keeps its old objects.
        self.is_sealed, self.unseen = True, set()
        self.add_file("a.cpp")
        self.add_file("b.cpp")
        self.edit_header()
        self.upgrade_torch()
        self.move_toolkit()
        self.change_flags()

    def next(self, name):
        time.sleep(0.012)  # past the granularity of time stamps
        self.versions[name] += 1
        return self.versions[name]

    def add_file(self, file=None):
        if len(self.project.sources) < 4:
            self.project.sources.append(file or f"new{len(self.project.sources)}.cpp")
            self.edit_source(self.project.sources[-1])
            self.project.generate()

    def edit_source(self, file=None, is_old=False):
        file = file or self.chance.choice(self.project.sources)
        name = file.partition(".")[0]
        need = {"a": NEEDS_17, "k": "__global__ void kernel() {}"}.get(name, "")
        text = SOURCE.format(name=name, version=self.next(name), need=need)
        write(self.project.src / file, text, is_old)
        return name

    def old_source(self):
        self.unseen.add(self.edit_source(is_old=True))

    def edit_header(self, is_old=False):
        write(self.project.src / "h.h", f"#define HEADER {self.next('header')}", is_old)

    def old_header(self):
        self.edit_header(is_old=True)
        self.unseen.add("header")

    def upgrade_torch(self, is_old=False):
        number = self.next("torch")
        self.torch_flag = fakes.torch(self.root / "env", f"2.{number}.0", baton=False)
        torch = Path(self.torch_flag.split()[1]).parent
        write(torch / "include/torch.h", f"#define TORCH {number}", is_old)
        write(torch / "version.py", (torch / "version.py").read_text(), is_old)
        for info in torch.parent.glob("*.dist-info"):
            shutil.rmtree(info)
        (torch.parent / f"torch-2.{number}.0.dist-info").mkdir()
        write(torch.parent / f"torch-2.{number}.0.dist-info/RECORD", "torch/version.py,,", is_old)
        if not self.is_sealed:
            self.unseen.add("torch")

    def old_torch(self):
        self.upgrade_torch(is_old=True)

    def next_toolkit(self):
        number = self.next("toolkit")
        folder = self.root / f"cuda-{number}"
        (folder / "include").mkdir(parents=True)
        write(folder / "include/cuda_runtime_api.h", f"#define CUDART_VERSION {number}", True)
        return folder

    def move_toolkit(self):
        (self.root / "new-link").symlink_to(self.next_toolkit())
        os.replace(self.root / "new-link", self.link)
        self.unseen.add("toolkit")

    def flags(self, common):
        return {"cflags": common}

    def change_flags(self):
        self.std = self.chance.choice([14, 14, 14, 17])
        common = f"-std=c++{self.std} -DVALUE={self.next('value')} {self.torch_flag}"
        self.project.generate(**self.flags(f"{common} -isystem {self.link}/include"))
        self.forget_seal()

    def forget_seal(self):
        self.is_sealed = self.sealed_choice = self.sealed_target = False

    def generator(self):
        self.project.generate()
        if self.project.ninja().returncode or not self.link_as_setuptools():
            self.seen["loud failure"] += 1
        else:
            self.check_binary()

    def link_as_setuptools(self):
        link = ["c++", "-shared", *self.project.objects, "-o", self.project.binary]
        return self.project.links or not subprocess.run(link, capture_output=True).returncode

    def options(self):
        return self.chance.choice([[], [], ["--std", "20"], ["--add-flag", "cxx:-DCHOICE=1"]])

    def fix(self, command="fix"):
        options = self.options() if command == "fix" else []
        status = finish(start([command, *options, self.project.dir], self.root / "said"))
        said = (self.root / "said").read_text()
        is_undone = "Not sealed" in said
        assert status == is_undone or (command == "rebuild" and status in (0, 1)), said
        assert is_undone <= (self.std == 17), said
        if status == 0 or is_undone:
            self.unseen.clear()
            self.sealed_target = "--gpu" in options or (self.sealed_target and not is_undone)
            assert self.link_as_setuptools()
            choice = self.check_binary()
            assert choice or "--add-flag" not in options
            self.is_sealed = self.std == 14
            self.sealed_choice = choice and self.is_sealed

    def rebuild(self):
        self.fix("rebuild")

    def revert(self):
        assert finish(start(["revert", "--force", self.project.dir], self.root / "said")) == 0
        self.forget_seal()
        self.project.generate()  # `--force` brings back an older manifest

    def kill(self):
        command = self.chance.choice([["fix", *self.options()], ["rebuild"], ["revert"]])
        pid = start([*command, self.project.dir], self.root / "said")
        time.sleep(self.chance.uniform(0, 0.4 if command[0] != "revert" else 0.03))
        os.kill(pid, signal.SIGKILL)
        self.seen["killed"] += finish(pid) < 0
        time.sleep(0.1)  # its ninja stops its compilers
        self.forget_seal()

    def check_binary(self):
        names = [file.partition(".")[0] for file in self.project.sources]
        read = [sys.executable, "-S", "-c", READ, self.project.binary, *names]
        objects = json.loads(subprocess.check_output(read))
        for name, values in zip(names, objects):
            for what, value in zip((name, "header", "value", "torch", "toolkit"), values):
                assert value == self.versions[what] or what in self.unseen, (name, what)
            # A seal allows no mixture, even of what the generator cannot see.
            shared = slice(1 if self.is_sealed else 5, None)
            assert values[shared] == objects[0][shared], name
        choice = objects[0][5]
        assert choice or not self.sealed_choice
        self.seen["right value"] += 1
        return choice


class CudaHistory(History):
    """With a kernel for sm_80, two real toolkits, and a GPU that needs another target."""

    def __init__(self, root, chance):
        newer = tools.installer_toolkit(root / "cuda-13")
        self.toolkits = {13000: newer, 11080: tools.tool("cuda-11.8")}
        super().__init__(root, chance)
        self.add_file("k.cu")

    def next_toolkit(self):
        time.sleep(0.012)
        self.versions["toolkit"] = 11080 if self.versions["toolkit"] == 13000 else 13000
        return self.toolkits[self.versions["toolkit"]]

    def flags(self, common):
        rpath = ":".join(f"{root}/lib64" for root in self.toolkits.values())
        return {
            "cflags": common,
            "nvcc": f"{self.link}/bin/nvcc",
            "cuda_cflags": f"{common} -arch=sm_80 -ccbin {tools.gcc_11()}",
            "ldflags": f"-L{self.link}/lib64 -lcudart -Wl,-rpath,{rpath}",
        }

    def options(self):
        return ["--gpu", "T4"]

    def edit_after_adding_a_target(self):
        self.fix()
        self.edit_source("k.cu")
        if self.chance.random() < 0.5:
            self.edit_header()
        self.generator()

    def check_binary(self):
        if self.sealed_target:
            assert "sm_75" in tools.cuobjdump_targets(self.project.binary)
        return super().check_binary()


WEIGHTS = {
    "generator": 8,
    "fix": 4,
    "rebuild": 2,
    "kill": 3,
    "revert": 1,
    "edit_source": 2,
    "edit_header": 1,
    "change_flags": 1,
    "upgrade_torch": 1,
    "old_source": 1,
    "old_header": 1,
    "old_torch": 1,
    "move_toolkit": 1,
    "add_file": 1,
}


def live(history, weights, steps):
    for step in history.chance.choices(list(weights), list(weights.values()), k=steps):
        print(step, dict(history.versions), history.std)
        getattr(history, step)()
    print("seen", dict(history.seen))
    assert history.seen["right value"]


@pytest.mark.parametrize("seed", range(STEPS // STEPS_IN_A_HISTORY))
def test_a_random_history(tmp_path, seed):
    """Every third is a build of setuptools, which links by itself."""
    history = History(tmp_path, random.Random(seed), links=seed % 3 != 2)
    live(history, WEIGHTS, STEPS_IN_A_HISTORY)


@pytest.mark.parametrize("seed", range(max(1, STEPS // 500)))
def test_a_random_history_with_nvcc(tmp_path, seed):
    weights = {**WEIGHTS, "edit_after_adding_a_target": 3, "move_toolkit": 3, "kill": 0}
    live(CudaHistory(tmp_path, random.Random(seed)), weights, STEPS_WITH_NVCC)
