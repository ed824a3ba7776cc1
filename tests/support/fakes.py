"""What cannot be had for real here: a GPU, toolkits before 12.0, old releases of torch."""

import os


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def put_on_path(monkeypatch, directory):
    monkeypatch.setenv("PATH", f"{directory}{os.pathsep}{os.environ['PATH']}")


def gpu(tmp_path, monkeypatch, name, capability, driver="580.65.06", cuda=None):
    """An nvidia-smi that, like driver 535's, has no --version. Before 410 none named its `cuda`."""
    header = f"Driver Version      : {driver}\n"
    if cuda:
        header += f"CUDA Version        : {cuda}\n"
    body = f"""case "$*" in
      --query-gpu=*) echo "{name}, {driver}, {capability}";;
      -q*) echo "==============NVSMI LOG==============\n\n{header}\nAttached GPUs       : 1";;
      *) echo "ERROR: Option $1 is not recognized. Please run 'nvidia-smi -h'."; exit 2;;
    esac"""
    script(tmp_path / "driver/nvidia-smi", body)
    put_on_path(monkeypatch, tmp_path / "driver")


def toolkit(root, version):
    """It tells its version and has its files; what it accepts comes from the release table."""
    major, minor = map(int, version.split("."))
    banner = f"Cuda compilation tools, release {version}, V{version}.0"
    script(root / "bin/nvcc", f'[ "$1" = --version ] && echo "{banner}"')
    (root / "include").mkdir(exist_ok=True)
    (root / "include/cuda_runtime.h").touch()
    (root / "include/cuda.h").write_text(f"#define CUDA_VERSION {major * 1000 + minor * 10}\n")
    (root / "lib64").mkdir(exist_ok=True)
    (root / "lib64/libcudart.so").touch()
    return root


def compiler(path, major):
    return script(path, f'echo "#define __GNUC__ {major}"; echo "#define __GNUC_MINOR__ 1"')


def torch(prefix, version, cuda=None, targets=(), baton=True):
    """Returns the flag that makes it a build's owner."""
    root = prefix / "lib/python3.8/site-packages/torch"
    for directory in ("include/ATen/cuda", "utils", "lib"):
        (root / directory).mkdir(parents=True, exist_ok=True)
    (root / "__init__.py").touch()
    (root / "version.py").write_text(f"__version__ = {version!r}\ncuda = {cuda!r}\n")
    (root / "utils/cpp_extension.py").write_text("FileBaton(path)" if baton else "FileLock(path)")
    (root / "include/ATen/ATen.h").touch()
    flags = ";".join(f"-gencode;arch=compute_{t},code=sm_{t}" for t in targets)
    (root / "include/ATen/cuda/CUDAConfig.h").write_text(f'#define NVCC_FLAGS_EXTRA "{flags}"\n')
    return f"-isystem {root}/include"
