#!/usr/bin/env bash
# Installs Windows' own Python, torch, ninja, nvcc and g++, and clang-cl, for the tests under Wine.
# Needs micromamba and wine.
# Usage: scripts/install_windows_tools.sh [DIR], by default .tools/windows
set -euo pipefail
mkdir -p "${1:-.tools/windows}"
cd "${1:-.tools/windows}"
[ ! -f complete ] || exit 0

conda() { micromamba create -q -y --platform win-64 -p "$PWD/$1" -c conda-forge "${@:2}"; }
conda python python=3.10
rm -rf python/lib  # on Windows it would be the same folder as Lib
conda mingw m2w64-gcc
micromamba create -q -y -p "$PWD/powershell" -c conda-forge powershell  # for Linux

windows=(-q --platform win_amd64 --python-version 3.10 --only-binary=:all:)
install() { python3 -m pip install "${windows[@]}" --no-compile --upgrade --target "$@"; }
install python/Lib/site-packages torch==1.13.1 'numpy<2' pillow requests 'setuptools<70' wheel pip \
  'ninja==1.13.*' charset-normalizer click colorama distlib packaging pefile PyYAML tomli
mkdir -p python/Scripts
mv python/Lib/site-packages/bin/ninja.exe python/Scripts
install zig ziglang==0.13.0
install cuda --no-deps nvidia-cuda-{nvcc,crt,runtime}'==13.0.*'
for version in 0.14.1 0.15.2; do
  python3 -m pip download "${windows[@]}" --no-deps -d wheels "torchvision==$version"
done

WINEPREFIX=$PWD/prefix WINEDLLOVERRIDES="mscoree,mshtml=" WINEDEBUG=-all wineboot --init 2>/dev/null
touch complete
