import os
import shutil
import subprocess
import sys

import pytest

from ninjafix.machine.private import store
from ninjafix.toolchain import fetch
from tests.support import fakes, tools
from tests.toolchain import channels


@pytest.fixture(scope="session")
def rattler_folder(tmp_path_factory):
    """The real py-rattler, installed once."""
    folder = tmp_path_factory.mktemp("rattler")
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "-t", folder, fetch._RATTLER], check=True
    )
    return folder


@pytest.fixture
def rattler(rattler_folder):
    store().parent.mkdir(parents=True, exist_ok=True)
    fetch.rattler_folder().symlink_to(rattler_folder)


@pytest.fixture(params=["rattler", "micromamba", "conda"])
def downloader(request, monkeypatch, tmp_path):
    """Each program that can download. A conda is used where py-rattler cannot be installed."""
    if request.param == "rattler":
        request.getfixturevalue("rattler")
        return request.param
    if request.param == "conda":
        program = tools.tool("conda") / "bin/conda"
    else:
        program = shutil.which("micromamba") or tools.missing("micromamba")
    fakes.script(tmp_path / "conda/micromamba", f'exec {program} "$@"')
    fakes.put_on_path(monkeypatch, tmp_path / "conda")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.delenv("PIP_FIND_LINKS", raising=False)
    return request.param


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Makes conda-forge a folder with these packages."""

    def make(packages):
        channels.write_channel(tmp_path / "mirror/conda-forge", packages)
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", (tmp_path / "mirror").as_uri())

    return make
