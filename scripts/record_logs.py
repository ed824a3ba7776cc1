"""Break tiny builds for real, and keep their output as tests/logs/recorded/CODE.CASE.log.

    python scripts/record_logs.py --nvcc CUDA13/bin/nvcc --old-nvcc CUDA12.0/bin/nvcc \\
        --new-cxx GCC15/bin/g++ --python TORCH/bin/python --old-python TORCH2.13/bin/python

Name cases to record only those. Run it on a machine with no GPU. Paths are made neutral.
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

OUT = Path(__file__).parent.parent / "tests/logs/recorded"

DEPRECATED = (
    '#include <cstdio>\n[[deprecated("Tensor.type() is deprecated")]] int type() { return 0; }\n'
)
FILES = {
    "k.cu": "__global__ void k(float* x) { x[0] = 1; }\n",
    "ok.cpp": "int answer() { return 42; }\n",
    "warn.cu": DEPRECATED + 'void f() { int unused; printf("CUDA error: %s", type()); }\n',
    "warn.cpp": DEPRECATED
    + 'void f() { int error; fprintf(stderr, "fatal error: %s", type()); }\n',
    "ints.cpp": "uint32_t a;\nfloat b = FLT_MAX;\nauto c = std::numeric_limits<int>::max();\n",
    "ints.cu": "__global__ void k() { uintptr_t p = 0; }\n",
    "names.cpp": "namespace std {}\nstruct S { std::uintptr_t a; };\nstd::vector<int> b;\n"
    "void f(std::uint16_t c, uint8_t d);\nusing E = std::int64_t;\nusing std::uint64_t;\n"
    "int g() { return (std::size_t)1 + static_cast<std::int8_t>(1) + INT_MAX; }\n"
    "template <class T> T h(T x) { return sqrtf(2.f) + fabs(x); }\n"
    "struct I : std::runtime_error {};\nenum class J : int16_t { j };\n",
    "names.cu": "struct S { std::mutex a; };\nstd::optional<int> b;\nvoid f(uint8_t d);\n"
    "using std::atomic;\nstruct I : std::map<int, int> {};\nfloat g = FLT_MAX;\n",
    "functor.cu": "#include <thrust/functional.h>\n"
    "struct F : thrust::binary_function<int, int, int> {};\n",
    "check.cpp": 'void f() { AT_CHECK(1, "x"); }\n',
    "check.cu": "void f() { THCudaCheck(cudaGetLastError()); }\n",
    "type.cpp": "#include <c10/core/ScalarType.h>\n"
    "namespace at { struct DeprecatedTypeProperties {}; }\n"
    "void dispatch(c10::ScalarType);\n"
    "void f(const at::DeprecatedTypeProperties& type) { dispatch(type); }\n",
    "member.cpp": "namespace at::cuda {}\nvoid f() { at::cuda::getDefaultGenerator(); }\n",
    "typo.cpp": "int f() { return 1 }\n",
    "use.cu": "template <class T> __global__ void k(T*);\nvoid f(float* x) { k<<<1, 1>>>(x); }\n",
    "stale.cpp": "namespace c10 { void gone(int); }\nvoid f() { c10::gone(1); }\n",
    "wait.cpp": "#include <condition_variable>\n#include <iostream>\n"
    "void f(std::condition_variable& c, std::unique_lock<std::mutex>& l) { c.wait(l); }\n",
    "jit.py": "import sys\nfrom torch.utils.cpp_extension import load\n"
    "load('ops', sys.argv[1:], verbose=True, is_python_module=False)\n",
    "setup.py": "from setuptools import setup\n"
    "from torch.utils.cpp_extension import BuildExtension, CUDAExtension\n"
    "setup(name='ops', ext_modules=[CUDAExtension('ops', ['k.cu'])], py_modules=[],\n"
    "      cmdclass={'build_ext': BuildExtension})\n",
}

JIT = "TORCH_CUDA_ARCH_LIST=8.0 $PYTHON jit.py"
DLOPEN = "$PYTHON -c 'import ctypes; ctypes.CDLL(\"./ops.so\")'"


def including(header: str, flags: str = "") -> str:
    return f"echo '#include <{header}>' > ops.cpp; g++ {flags} -c ops.cpp"


def ninja(manifest: str) -> str:
    return f"printf '{manifest}' > build.ninja; ninja -v"


CASES = {
    "arch-unsupported.jit": "TORCH_CUDA_ARCH_LIST=7.0 $PYTHON jit.py k.cu",
    "arch-unsupported.new": "$OLD_NVCC -gencode=arch=compute_120,code=sm_120 -c k.cu",
    "arch-list.no-gpu": "$PYTHON jit.py k.cu",
    "arch-list.unknown": "TORCH_CUDA_ARCH_LIST=8.5 $PYTHON jit.py k.cu",
    "std-too-low.aten": including("ATen/ATen.h", "-std=c++17 -Wfatal-errors -I$INCLUDE"),
    "std-too-low.optional": "echo '#include <optional>\nstd::optional<int> x;' > o.cpp;"
    "g++ -std=c++14 -c o.cpp",
    "std-unsupported.nvcc": "$OLD_NVCC -std=c++23 -c k.cu",
    "nvcc-missing.joined": f"CUDA_HOME=:$CUDA_HOME {JIT} k.cu",
    "nvcc-missing.setup": "CUDA_HOME=/opt/nothing $PYTHON setup.py build_ext",
    "toolkit-mismatch.setup": "CUDA_HOME=$OLD_ROOT $PYTHON setup.py build_ext",
    "toolkit-broken.ptx": "printf '.version 9.9\n.target sm_80\n' > k.ptx;"
    "$NVCC -arch=sm_80 -cubin k.ptx",
    "flag-unsupported.nvcc": "$OLD_NVCC --compress-mode=size -c k.cu",
    "flag-unsupported.gcc": "g++ -fno-such-thing -c ok.cpp",
    "flag-unsupported.msvc": "g++ /wd4624 -c ok.cpp",
    "host-compiler-clash.gcc15": "$OLD_NVCC -ccbin $NEW_CXX -c k.cu",
    "host-compiler-unfit.cc1plus": "mkdir bin; cp $(realpath $(which gcc)) bin/gcc;"
    "bin/gcc -c ok.cpp",
    "header-missing.runtime": including("cuda_runtime.h", "-nostdinc -I."),
    "header-missing.cccl": including("cuda/std/utility", "-nostdinc -I."),
    "library-missing.bfd": "g++ -shared ok.cpp -nostdlib -Wl,-nostdlib -lcurand_static",
    "library-missing.gold": "g++ -fuse-ld=gold -shared ok.cpp -lcudnn",
    "library-missing.load": "g++ -shared ok.cpp -Wl,--no-as-needed -L$OLD_ROOT/lib "
    f"-l:libcudart.so.12 -o ops.so; {DLOPEN}",
    "hidden-symbol.template": "$NVCC -Xcompiler -fPIC -c use.cu; g++ -shared use.o -o ops.so",
    "glibc-clash.cospi": "echo 'extern \"C\" double cospi(double) noexcept(true);' >> k.cu;"
    "$OLD_NVCC -ccbin g++ -c k.cu",
    "removed-api.thc": including("THC/THC.h", "-I$INCLUDE"),
    "removed-api.check": "g++ -c check.cpp",
    "removed-api.nvcc": "$NVCC -c check.cu",
    "removed-api.type": "g++ -std=c++20 -fsyntax-only -I$INCLUDE type.cpp",
    "torch-api-mismatch.header": including("ATen/cuda/CUDAGraphsUtils.cuh"),
    "torch-api-mismatch.member": "g++ -c member.cpp",
    "python-headers-missing.gcc": including("Python.h"),
    "missing-include.gcc": "g++ -fdiagnostics-color=always -c ints.cpp",
    "missing-include.nvcc": "$NVCC -c ints.cu",
    "missing-include.gcc-wordings": "g++ -c names.cpp",
    "missing-include.gcc15-wordings": "$NEW_CXX -c names.cpp",
    "missing-include.nvcc-wordings": "$NVCC -c names.cu",
    "removed-api.thrust": "$NVCC -c functor.cu",
    "source-missing.glm": including("glm/glm.hpp"),
    "source-missing.ninja": ninja("rule cc\n  command = cc $in\nbuild ops.o: cc ops.cu\n"),
    "stale-lock.hang": "mkdir -p torch_extensions/ops; touch torch_extensions/ops/lock;"
    "timeout -s INT 25 $OLD_PYTHON jit.py ok.cpp",
    "stale-binary.symbol": f"g++ -shared -fPIC stale.cpp -o ops.so; {DLOPEN}",
    "libstdcxx-old.gcc15": "$NEW_CXX -shared -fPIC wait.cpp -o ops.so;"
    f"LD_PRELOAD=$(g++ -print-file-name=libstdc++.so.6) {DLOPEN}",
    "ninja-missing.jit": "PATH=/nothing $PYTHON jit.py ok.cpp",
    "ninja-never-ran.jit": "mkdir bin; printf '#!/bin/sh\\nexec %s --version' $(which ninja) "
    "> bin/ninja; chmod +x bin/ninja; PATH=$PWD/bin:$PATH $PYTHON jit.py ok.cpp",
    "manifest-invalid.escape": ninja("flags = -Wl,-rpath,$/lib\n"),
    "manifest-invalid.twice": ninja("build a.o: phony\nbuild a.o: phony\n"),
    "torch-missing.setup": "echo 'import torch' > setup.py; $PYTHON -S setup.py build",
    "out-of-memory.limit": "ulimit -v 60000; " + including("regex"),
    "name-collision.init": "echo 'extern \"C\" void PyInit_ops() {}' > i.cpp;"
    "g++ -shared i.cpp -o ops_v1.so; $PYTHON -c 'import ops_v1'",
    "masked.stderr-only": "$PYTHON jit.py typo.cpp 2>&1 >/dev/null",
    "unrecognised.typo": "$PYTHON jit.py typo.cpp",
    "removed-name.python": "$PYTHON -c 'from torch._six import PY3'",
    "none.warnings": f"{JIT} warn.cpp; $NVCC -Xcompiler -Wall -c warn.cu; g++ -Wall -c warn.cpp",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for tool in ("nvcc", "old-nvcc", "new-cxx", "python", "old-python"):
        parser.add_argument(f"--{tool}", required=True)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    options = vars(parser.parse_args())
    cases = options.pop("cases")
    tools = {name.upper(): path for name, path in options.items()}
    roots = {name: str(Path(path).parent.parent) for name, path in tools.items()}
    include = next(Path(roots["PYTHON"]).glob("lib/*/site-packages/torch/include"))
    neutral = {
        roots["PYTHON"]: "/opt/venv",
        roots["OLD_PYTHON"]: "/opt/old-venv",
        roots["OLD_NVCC"]: "/opt/old-cuda",
        roots["NEW_CXX"]: "/opt/new-gcc",
        sys.base_prefix: "/opt/python",
        str(Path.home()): "/home/user",
    }
    OUT.mkdir(parents=True, exist_ok=True)
    for case in cases:
        with tempfile.TemporaryDirectory() as scratch:
            for name, text in FILES.items():
                Path(scratch, name).write_text(text)
            environment = {
                **tools,
                "PATH": os.environ["PATH"],
                "LC_ALL": "C.UTF-8",
                "INCLUDE": str(include),
                "CUDA_HOME": roots["NVCC"],
                "OLD_ROOT": roots["OLD_NVCC"],
                "TORCH_EXTENSIONS_DIR": f"{scratch}/torch_extensions",
            }
            command = ["bash", "-c", f"exec 2>&1; {CASES[case]}"]
            done = subprocess.run(command, cwd=scratch, env=environment, stdout=subprocess.PIPE)
        log = done.stdout.decode().replace(scratch, "/home/user/ops")
        for real, shown in neutral.items():
            log = re.sub(f"{re.escape(real)}(?![\\w-])", shown, log)
        (OUT / f"{case}.log").write_bytes(log.encode())
        print(f"{case}: exit {done.returncode}, {len(log)} characters", flush=True)


if __name__ == "__main__":
    main()
