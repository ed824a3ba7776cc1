import re

import pytest

from ninjafix.machine.machine import Machine
from ninjafix.machine.torch import Torch
from ninjafix.model.advice import render
from ninjafix.model.gpus import Gpu
from ninjafix.model.host import Host
from ninjafix.model.remedies import PipInstall
from ninjafix.toolchain.torch_builds import install_torch
from tests.support import environments, fakes


def host(capability, driver=(), python="3.12", **more):
    return Host(gpus=(Gpu(capability),), driver=driver, python=python, **more)


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        (host(120, (13, 0)), "torch --index-url .*/cu130$"),
        (host(120, (12, 8)), "/cu128$"),
        (host(120, (13, 0), "3.9.0"), "/cu128$"),
        (host(120, (13, 0), "3.8.0"), "create such an environment"),
        (host(70, (13, 0)), "/cu126$"),
        (host(86, (11, 4), "3.10.0"), "/cu118$"),
        (host(86, (), "3.6.9"), "/cu113$"),
        (host(121, is_arm=True), "/cu130$"),
        (host(121, (12, 8), is_arm=True), "Update the driver"),
        (host(86, torch="2.15.0+cpu"), r"torch==2\.15\.0 --index-url .*/cu130$"),
        (host(86, torch="2.4.1+cpu"), r"torch==2\.4\.1 --index-url .*/cu124$"),
        (host(61, torch="2.15.0+cu130"), "another version.* torch --index-url .*/cu126$"),
        (host(87, system="Jetson", is_arm=True), "JetPack"),
        (Host(has_amd_gpu=True), "ROCm"),
    ],
)
def test_the_suggested_torch_fits_the_host(host, expected):
    assert re.search(expected, str(render(install_torch(host))), re.S)


def test_a_uv_environment_gets_uvs_command(tmp_path):
    env = environments.Env(tmp_path / "env", uv=True)
    advice = render(PipInstall("", ("ninja",)), Machine(str(env.python)).host())
    assert advice.command == f"uv pip install --python {env.python} ninja"


def test_what_new_torches_need_and_run_on(tmp_path):
    def torch(version, cuda):
        return Torch(
            fakes.torch(tmp_path / version, version, cuda, [80]).split()[1][: -len("/include")]
        )

    assert [torch(version, "13.0").min_gcc for version in ("2.11.0", "2.14.0")] == [0, 11]
    assert [torch(*pair).runs_on(87) for pair in (("2.9.0", "13.0"), ("2.16.0", "13.2"))] == [
        False,
        True,
    ]
