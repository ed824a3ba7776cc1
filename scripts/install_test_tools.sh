#!/usr/bin/env bash
# Installs the other toolkits, compilers, ninjas, torch and Pythons that some tests need.
# Needs micromamba, Debian 12's apt sources and no root.
# Usage: scripts/install_test_tools.sh [DIR], by default .tools
set -euo pipefail
scripts=$(realpath "$(dirname "$0")")
mkdir -p "${1:-.tools}"
cd "${1:-.tools}"

[ -f cuda-11.8/bin/nvcc.profile ] || "$scripts/install_cuda_11.8.sh" cuda-11.8 &
cuda_11_8=$!

conda() { [ -d "$1" ] || micromamba create -q -y -p "$PWD/$1" -c conda-forge "${@:2}"; }
for version in 12.4 12.8 13.2; do
  conda "cuda-$version" cuda-nvcc-impl cuda-driver-dev_linux-64 "cuda-version=$version"
done
conda gcc-11 gxx_impl_linux-64=11
conda linkers lld mold
conda gcc-15 gxx_impl_linux-64=15.2
conda cuobjdump cuda-cuobjdump=13.2
conda ccache ccache
conda conda conda
conda ninja-1.12 ninja=1.12
conda python-3.7 python=3.7 pip
conda python-3.8 python=3.8 pip
conda python-3.10 python=3.10
conda python-3.13 python=3.13 pip

wheel() { [ -d "$1" ] || { "${python:-python3}" -m venv "$1" && "$1/bin/pip" install -q --no-compile "${@:2}"; }; }
wheel ninja-1.11 'ninja==1.11.*'
wheel ninja-1.13 'ninja==1.13.*'
wheel cmake-4 'cmake==4.*'
wheel poetry 'poetry==2.*'
wheel pdm 'pdm==2.*' 'hishel<2'
wheel pipenv 'pipenv==2027.*'
# The last torch whose lock is a file's existence.
wheel torch-2.13 torch==2.13.0 numpy setuptools ninja
# The first nvcc with --concat is 13.4.
wheel cuda-13.4 nvidia-{cuda-nvcc,nvvm,cuda-crt,cuda-runtime}'==13.4.*'
python=python-3.10/bin/python wheel torch-1.13 --no-deps torch==1.13.1 'numpy<2' 'setuptools<70' \
  ninja typing_extensions wheel packaging nvidia-cublas-cu11==11.10.3.66 nvidia-cudnn-cu11==8.5.0.96
wait "$cuda_11_8"
