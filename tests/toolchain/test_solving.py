import os
import subprocess

import pytest

from ninjafix.machine.private import store
from tests.support import fakes
from tests.toolchain import channels

pytestmark = pytest.mark.slow

DRIVER = """
int cuInit(int flags) { return 0; }
int cuDriverGetVersion(int* version) { *version = 11040; return 0; }
"""
SMI = """case "$*" in
  *-x*) echo "<nvidia_smi_log><cuda_version>11.4</cuda_version></nvidia_smi_log>";;
  *) echo "CUDA Version : 11.4";;
esac"""


def test_the_next_release_is_tried(ninjafix, downloader, mirror):
    mirror(channels.cuda("12.9", depends=["absent"]) + channels.cuda("12.7"))
    ninjafix("toolchain", "install", "--cuda", "12")
    assert os.listdir(store()) == ["cuda-12.7"]


def test_no_release_fits(ninjafix, downloader, mirror):
    mirror(channels.GCC)
    error = ninjafix("toolchain", "install", "--cuda", "12.4", status=2).err
    assert "has no CUDA 12.4 for this system" in error
    assert os.listdir(store()) == []


@pytest.mark.parametrize("depends", [[], ["__cuda"]])
def test_an_old_driver_is_no_limit(ninjafix, downloader, mirror, tmp_path, monkeypatch, depends):
    fakes.put_on_path(monkeypatch, fakes.script(tmp_path / "driver/nvidia-smi", SMI).parent)
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "driver/libcuda.so.1"]
    subprocess.run(build, input=DRIVER, text=True, check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "driver"))
    mirror(channels.cuda("13.0", depends))
    ninjafix("toolchain", "install", "--cuda", "13.0")
