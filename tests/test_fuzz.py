"""A short seeded run. For a long one: NINJAFIX_FUZZ=200000 pytest tests/test_fuzz.py"""

import os
import pkgutil
import random

import pytest

from tests.support import fuzzing, tools

ROUNDS = int(os.environ.get("NINJAFIX_FUZZ", "500"))
MANIFESTS = sorted((tools.REPOSITORY / "tests/data/manifests").glob("*/build.ninja"))
LOGS = tools.REPOSITORY / "tests/logs"
PARSERS = """manifest command ninja_log binary windows_binary package log build_record index_page
source_archive recipe lock python_file"""


@pytest.fixture
def seeds(request, cuda_project):
    if request.param is fuzzing.manifest:
        return [path.read_bytes() for path in MANIFESTS]
    if request.param is fuzzing.command:
        return [
            line for path in MANIFESTS for line in tools.ninja_commands(path.parent).splitlines()
        ]
    if request.param.__name__ in fuzzing.SEEDS:
        return fuzzing.SEEDS[request.param.__name__]
    if request.param is fuzzing.log:
        return [path.read_bytes()[-4000:] for path in sorted(LOGS.glob("*/*.log"))]
    if request.param is fuzzing.windows_binary:
        return [pkgutil.get_data("pip._vendor.distlib", "t64.exe")]
    project = cuda_project(request.getfixturevalue("cuda_home"))
    project.ninja()
    names = (
        ["ext.so", "k_cu.o"] if request.param is fuzzing.binary else [".ninja_log", ".ninja_deps"]
    )
    return [(project.dir / name).read_bytes() for name in names]


@pytest.mark.parametrize(
    ("seeds", "parser"),
    [(getattr(fuzzing, name),) * 2 for name in PARSERS.split()],
    ids=PARSERS.split(),
    indirect=["seeds"],
)
def test_damaged_input(seeds, parser, tmp_path):
    chance = random.Random(ROUNDS)
    for _ in range(ROUNDS):
        data = fuzzing.damaged(chance.choice(seeds), chance)
        try:
            with fuzzing.capped():
                parser(data, tmp_path)
        except Exception as error:
            pytest.fail(f"{error!r} on {data[:2000]!r}")
