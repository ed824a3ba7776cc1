import subprocess
import time

import pytest

from ninjafix.machine import gpus
from ninjafix.machine.binaries import read_binary
from ninjafix.machine.machine import Machine
from ninjafix.machine.releases import release_of
from ninjafix.model.gpus import parse_gpus
from tests.support import fakes, tools
from tests.support.project import KERNEL


@pytest.mark.slow
def test_our_reading_of_a_binary_matches_cuobjdump(cuda_project, cuda_home):
    flags = "-arch=sm_90a -gencode=arch=compute_100f,code=sm_100f -gencode=arch=compute_75,code=compute_75"
    project = cuda_project(cuda_home, flags)
    project.ninja()
    ours = set(map(str, read_binary(project.binary).targets))
    assert "sm_100f" in ours  # cuobjdump's listing leaves the letter f out
    assert {name.rstrip("f") for name in ours} == {
        n.rstrip("f") for n in tools.cuobjdump_targets(project.binary)
    }


@pytest.mark.parametrize("version", ["12.4", "12.8", "13.2"])
def test_the_release_table_agrees_with_real_toolkits(version):
    toolkit = Machine(building=True).toolkit(str(tools.tool(f"cuda-{version}") / "bin/nvcc"))
    release = release_of(toolkit.version)
    assert "Allowed values" in toolkit.help
    assert (toolkit.targets, toolkit.max_std) == (release.targets, release.max_std)
    assert toolkit.newest_host("gcc") == release.max_gcc


def test_probes_are_cached_until_the_program_changes(ninjafix, tmp_path, monkeypatch):
    nvcc = fakes.toolkit(tmp_path / "cuda", "11.3") / "bin/nvcc"
    nvcc.write_text(nvcc.read_text().replace("[ ", f"echo >> {tmp_path}/asked; [ "))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path / "cuda"))
    assert "nvcc 11.3" in ninjafix("doctor").out
    (tmp_path / "asked").unlink()
    ninjafix("doctor")
    assert not (tmp_path / "asked").exists()
    time.sleep(0.02)
    fakes.toolkit(tmp_path / "cuda", "11.8")
    assert "nvcc 11.8" in ninjafix("doctor").out


def test_a_wrapper_script_leads_to_its_toolkit(ninjafix, tmp_path, monkeypatch):
    home = tools.tool("cuda-12.4")
    fakes.script(tmp_path / "a/bin/nvcc", f'D={home}\nexec $D/bin/nvcc "$@"')
    fakes.put_on_path(monkeypatch, tmp_path / "a/bin")
    assert f"nvcc 12.4  {home}  " in ninjafix("doctor").out


def test_a_hung_driver_times_out(tmp_path, monkeypatch):
    fakes.put_on_path(monkeypatch, fakes.script(tmp_path / "nvidia-smi", "sleep 600").parent)
    monkeypatch.setattr(gpus, "DRIVER_TIMEOUT", 0.2)
    assert "no answer" in gpus.read_driver().problem


def test_an_old_driver_tells_only_the_name(tmp_path, monkeypatch):
    body = 'case "$1" in *compute_cap*) exit 2;; --query*) echo "Tesla V100-SXM2-16GB, 450.80.02";; esac'
    fakes.put_on_path(monkeypatch, fakes.script(tmp_path / "nvidia-smi", body).parent)
    driver = gpus.read_driver()
    assert (driver.gpus[0].capability, driver.cuda) == (70, (11, 0))


@pytest.mark.parametrize(
    ("version", "stated", "cuda"),
    [
        ("535.129.03", "12.2", (12, 2)),
        ("535.129.03", "12.8", (12, 8)),  # with NVIDIA's forward-compatibility package
        ("615.71.09", "13.4 [Deprecated; will be removed in CUDA 14.0]", (13, 4)),
        ("396.26", None, (9, 2)),
    ],
)
def test_every_driver_tells_its_cuda(tmp_path, monkeypatch, version, stated, cuda):
    fakes.gpu(tmp_path, monkeypatch, "Tesla V100", "7.0", version, stated)
    driver = gpus.read_driver()
    assert (driver.version, driver.cuda, driver.devices) == (version, cuda, 1)


@pytest.mark.slow
def test_entries_that_nvcc_concatenates_are_read(tmp_path):
    (nvcc,) = tools.tool("cuda-13.4").glob("lib/*/site-packages/nvidia/cu13/bin/nvcc")
    targets = {"compute_75", "compute_86", "sm_80", "sm_90a", "sm_100f", "sm_120"}
    flags = [f"-gencode=arch=compute_{t.partition('_')[2]},code={t}" for t in targets]
    (tmp_path / "k.cu").write_text(KERNEL)
    subprocess.run([nvcc, "--concat", *flags, "-c", "k.cu"], cwd=tmp_path, check=True)
    assert set(map(str, read_binary(tmp_path / "k.o").targets)) == targets


@pytest.mark.parametrize(
    ("text", "capability", "cuda"),
    [
        ("NVIDIA H100, 610.43.02, 9.0\nCUDA UMD version : 13.4", 90, (13, 4)),
        ("Orin (nvgpu), [N/A], 8.7\nCUDA Version : 12.6", 87, (12, 6)),
        ("Orin (nvgpu), N/A, 8.7", 87, None),
    ],
)
def test_new_and_jetson_drivers(text, capability, cuda):
    driver = gpus._parse(text)
    assert (driver.gpus[0].capability, driver.cuda) == (capability, cuda)


@pytest.mark.parametrize(
    ("value", "visible"),
    [
        *((v, False) for v in ("", " ", "-1", "-1,0", "none", "NoDevFiles", "2")),
        ("1,x", True),
        ("GPU-1a", True),
    ],
)
def test_cuda_visible_devices(monkeypatch, value, visible):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", value)
    assert bool(gpus._parse("A100, 580, 8.0\nA100, 580, 8.0").visible_gpus) == visible


@pytest.mark.parametrize(
    ("name", "capability"),
    [
        ("RTX PRO 6000 Blackwell Server Edition", 120),
        ("H20-3e", 90),
        ("L2", 89),
        ("T1000", 75),
        ("A100-80G", 80),
        ("NVIDIA A100-SXM4-80GB", 80),
    ],
)
def test_gpu_names(name, capability):
    assert [gpu.capability for gpu in parse_gpus(name)] == [capability]
