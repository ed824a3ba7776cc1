"""GPU code that a program builds at import, and only where it sees a GPU."""

import pytest

from ninjafix.sources.gpu_loads import unbuilt_gpu_code
from tests.support import extensions
from tests.support.extensions import outputs_under, python
from tests.support.project import KERNEL

ONLY_WITH_A_GPU = "import torch\nif torch.cuda.is_available():\n    print(load('ext', 'k.cu'))\n"
# The container's torch answers this by itself.
AS_ON_AN_A100 = """
import runpy, sys, torch
torch.cuda.is_available = lambda: True
torch.cuda.device_count = lambda: 1
torch.cuda.get_device_capability = lambda device=None: (8, 0)
runpy.run_path(sys.argv[1])
"""


@pytest.mark.slow
def test_it_is_named_without_the_flag_and_built_with_it(
    ninjafix, tmp_path, own_home, cuda_home, monkeypatch
):
    monkeypatch.setenv("CUDA_HOME", str(cuda_home))
    (tmp_path / "k.cu").write_text(KERNEL)
    train = extensions.program(tmp_path, ONLY_WITH_A_GPU)
    said = ninjafix("run", "--gpu", "A100", "--", "python", train).err
    line = train.read_text().splitlines().index("if torch.cuda.is_available():") + 1
    assert f"{train}:{line} builds GPU code only where it sees a GPU" in said
    result = ninjafix("run", "--prebuild", "--gpu", "A100", "--", "python", train)
    assert result.out == "42\n"
    assert "export" not in result.err and "left unbuilt" not in result.err
    built = outputs_under(own_home)
    assert python("-c", AS_ON_AN_A100, train).stdout == "42\n"
    assert outputs_under(own_home) == built


def test_several_gpus_need_one_list_of_targets(ninjafix):
    show = ("--", "sh", "-c", "echo $TORCH_CUDA_ARCH_LIST")
    assert ninjafix("run", "--prebuild", "--gpu", "A100,H100", *show).out == "8.0;9.0+PTX\n"
    assert ninjafix("run", "--prebuild", "--gpu", "A100", *show).out == "\n"


def test_it_needs_a_named_gpu(ninjafix):
    assert "--prebuild needs --gpu" in ninjafix("run", "--prebuild", "true", status=2).err


@pytest.mark.parametrize(
    ("code", "is_named"),
    [
        ("if torch.cuda.device_count() > 0:\n    load('a', sources=files)", True),
        ("if not is_available():\n    pass\nelse:\n    load('a', ['a.cu'])", True),
        ("if torch.cuda.is_available():\n    torch.load('weights.pt')", False),
        ("load('a', ['a.cu'])", False),
    ],
)
def test_what_counts_as_left_unbuilt(tmp_path, code, is_named):
    file = tmp_path / "ops.py"
    file.write_text(f"from torch.utils.cpp_extension import load\n{code}")
    assert list(unbuilt_gpu_code([str(file)])) == ([f"{file}:2"] if is_named else [])
