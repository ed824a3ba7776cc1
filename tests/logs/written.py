"""Logs of our own writing, in the words of tools that the recording machine lacks.

Each row is the first finding's code ("none" for no finding), the log, and facts that it must give.
"""

TRACE = 'Traceback (most recent call last):\n  File "train.py", line 3, in <module>\n    main()\n'
STOPPED = "ninja: build stopped: subcommand failed.\nRuntimeError: Error building extension 'ops'\n"
PIP = (
    "  error: subprocess-exited-with-error\n"
    "  × Building wheel for ops (pyproject.toml) did not run successfully.\n"
)
NO_IMAGE = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
NO_DRIVER = "Found no NVIDIA driver on your system."
NO_ADAM = "AttributeError: 'DeepSpeedCPUAdam' object has no attribute 'ds_opt_adam'"
VS = "C:\\Program Files\\Microsoft Visual Studio\\2022\\VC\\include\\"


SITE = "/env/lib/python3.11/site-packages"
WINDOWS_SITE = "C:\\env\\Lib\\site-packages"


def raised(file, code, error):
    """A traceback whose last frame is in this file."""
    return f'{TRACE}  File "{file}", line 9, in <module>\n    {code}\n{error}'


def row(code, log, **facts):
    return code, log + "\n", facts


# fmt: off
WRITTEN = [
    row("torch-missing", PIP + TRACE + "ModuleNotFoundError: No module named 'torch'"),
    row("ninja-missing", "FileNotFoundError: [Errno 2] No such file or directory: 'ninja'"),
    row("ninja-never-ran", "Compiling objects...\n1.10.2\ng++ -shared build/ops.o -o ops.so\n"
        "g++: error: build/ops.o: No such file or directory"),
    row("ninja-never-ran", "environment variable MAX_JOBS=N)\n1.11.1.git.kitware.jobserver-1\n"
        "LINK : fatal error LNK1181: 无法打开输入文件“D:\\ops\\build\\ops.obj”"),
    row("std-too-low", "a.cpp(3,28): error: 'auto' not allowed in template parameter until C++17",
        std="17"),
    row("file-in-use", "LINK : fatal error LNK1168: cannot open ops.pyd for writing"),
    row("msvc-missing", TRACE + "subprocess.CalledProcessError: Command '['where', 'cl']' "
        "returned non-zero exit status 1."),
    row("msvc-missing", "LINK : fatal error LNK1104: 无法打开文件“python310.lib”",
        library="python310.lib"),
    row("msvc-missing", "nvcc fatal   : Cannot find compiler 'cl.exe' in PATH"),
    row("msvc-missing", "UserWarning: Error checking compiler version for cl: [WinError 2] The "
        "system cannot find the file specified\nCreateProcess failed: The system cannot find"),
    row("msvc-missing", "pyconfig.h(59): fatal error C1083: Cannot open include file: 'io.h': "
        "No such file or directory"),
    row("nvcc-missing", "error: [Errno 2] No such file or directory: '/usr/local/cuda/bin/nvcc'",
        root="/usr/local/cuda"),
    row("nvcc-missing", "/bin/sh: line 1: /opt/cuda/bin/nvcc: No such file or directory",
        root="/opt/cuda"),
    row("nvcc-missing", "/bin/sh: 1: /opt/rocm/bin/hipcc: not found"),
    row("nvcc-missing", "OSError: ROCM_HOME environment variable is not set."),
    row("toolkit-mismatch", "RuntimeError:\nThe detected CUDA version (12.2) mismatches the "
        "version that was used to compile\nPyTorch (11.8). Please", version="12.2", wanted="11.8"),
    row("toolkit-broken", "sh: 1: cicc: not found"),
    row("arch-list", "No CUDA runtime is found, using CUDA_HOME='/usr/local/cuda'\n" + TRACE
        + "IndexError: list index out of range"),
    row("arch-unsupported", "nvcc fatal   : Unsupported gpu architecture ‘compute_86’",
        target="compute_86"),
    row("arch-unsupported", "nvcc fatal : Value 'sm_90a' is not defined for option "
        "'gpu-architecture'", target="sm_90a"),
    row("arch-unsupported", "clang++: error: invalid target ID 'gfx1201'; format is a processor "
        "name", target="gfx1201"),
    row("host-compiler-unfit", "C++17.h:16:2: error: #error \"You're trying to build PyTorch with "
        "a too old version of GCC. We need GCC 9 or later.\"\n"
        "ATen.h:4:2: error: #error C++17 or later compatible compiler is required", wanted="9"),
    row("host-compiler-unfit", "error: command 'x86_64-linux-gnu-gcc' failed: No such file"),
    row("host-compiler-unfit", "/bin/sh: 1: c++: not found\n" + STOPPED),
    row("std-unsupported", "g++: error: unrecognized command line option ‘-std=c++20’", std="20"),
    row("std-unsupported", "error: invalid value 'c++23' in '-std=c++23'", std="23"),
    row("flag-unsupported", "clang++: error: unknown argument: '--use_fast_math'",
        flag="--use_fast_math"),
    row("flag-unsupported", "cl : Command line error D8021 : invalid numeric argument '/Wno-x'",
        flag="/Wno-x"),
    row("host-compiler-clash", "/usr/include/c++/11/bits/std_function.h:435:145: error: parameter "
        "packs not expanded with ‘...’:"),
    row("host-compiler-clash", VS + "yvals_core.h(888): error: static assertion failed with "
        "\"error STL1002: Unexpected compiler version, expected CUDA 12.4 or newer.\""),
    row("host-compiler-clash", "host_config.h(153): fatal error C1189: #error:  -- unsupported "
        "Microsoft Visual Studio version!"),
    row("std-too-low", "cpp_dialect.h:9:4: error: #error Thrust requires at least C++17.", std="17"),
    row("python-headers-missing", "ops.cpp:1:10: Fehler: Python.h: Datei oder Verzeichnis nicht "
        "gefunden", header="Python.h"),
    row("header-missing", "ops.cpp:4:10: 致命错误： cuda_runtime_api.h：没有那个文件或目录",
        header="cuda_runtime_api.h", file="ops.cpp", line="4"),
    row("header-missing", "ops.hip:2:10: fatal error: 'hipsparse/hipsparse.h' file not found",
        header="hipsparse/hipsparse.h"),
    row("header-missing", "C:\\My Ops\\new\\ops.cu(7): fatal error C1083: 无法打开包括文件: "
        "“cusparse.h”: No such file or directory", header="cusparse.h",
        file="C:\\My Ops\\new\\ops.cu", line="7"),
    row("source-missing", "k.cu(1): catastrophic error: cannot open source file "
        "\"cutlass/cutlass.h\"", header="cutlass/cutlass.h"),
    row("source-missing", "cc1plus: fatal error: csrc/ops.cpp: No such file or directory",
        header="csrc/ops.cpp"),
    row("removed-api", "k.cu(30): error: no suitable conversion function from \"const "
        "at::DeprecatedTypeProperties\" to \"c10::ScalarType\" exists",
        name="DeprecatedTypeProperties", file="k.cu", line="30"),
    row("removed-api", "k.hip:3:5: error: no viable conversion from 'const "
        "at::DeprecatedTypeProperties' to 'c10::ScalarType'", name="DeprecatedTypeProperties"),
    row("removed-api", "k.cpp:3:5: error: cannot convert ‘const at::DeprecatedTypeProperties’ to "
        "‘torch::headeronly::ScalarType’", name="DeprecatedTypeProperties"),
    row("removed-api", "ops.cpp(9): error C3861: “AT_CHECK”: 找不到标识符", name="AT_CHECK"),
    row("removed-api", "k.cu(9): error: ScalarConvert is not a template", name="ScalarConvert"),
    row("removed-api", "ops.cpp:5:8: error: unknown type name 'THCState'", name="THCState"),
    row("torch-api-mismatch", "k.cu(8): error: namespace \"at\" has no member \"Float8_e4m3fn\"",
        name="at::Float8_e4m3fn"),
    row("torch-api-mismatch", "ops.cpp:8:3: error: ‘class at::Tensor’ has no member named "
        "‘mutable_data_ptr’", name="at::Tensor::mutable_data_ptr"),
    row("missing-include", "ops.cpp:8:3: error: no member named 'runtime_error' in namespace 'std'",
        name="std::runtime_error"),
    row("missing-include", "ops.cpp:8:3: error: variable ‘std::array<int, 3> a’ has initializer "
        "but incomplete type", name="std::array"),
    row("missing-include", "ops.cpp:8:3: 错误： ‘INT_MAX’在此作用域中尚未声明", name="INT_MAX"),
    row("missing-include", "ops.cpp(8): error C2039: 'optional': is not a member of 'std'",
        name="std::optional"),
    row("out-of-memory", "[1/2] nvcc -c k.cu\nFAILED: k.o\nKilled\n" + STOPPED),
    row("out-of-memory", "FAILED: [code=137] k.o\n" + STOPPED),
    row("library-missing", "ld.lld: error: unable to find library -lcudart", library="cudart"),
    row("library-missing", "/usr/bin/ld: 找不到 -lcurand\ncollect2: 错误：ld 返回 1", library="curand"),
    row("library-missing", "/usr/bin/ld: -lcuda kann nicht gefunden werden", library="cuda"),
    row("library-missing", "LINK : fatal error LNK1181: cannot open input file 'cublas.lib'",
        library="cublas"),
    row("hidden-symbol", "ld.lld: error: undefined hidden symbol: void kernel<float>(float*)",
        name="kernel"),
    row("stale-binary", "ImportError: DLL load failed while importing _C: The specified "
        "procedure could not be found."),
    row("name-collision", "Bumping to version 1 and re-building as ops_v1...\n"
        "ImportError: /cache/ops/ops_v1.so: cannot open shared object file: No such file"),
    row("torch-cannot-run", "RTX 5090 with CUDA capability sm_120 is not compatible with the "
        "current PyTorch installation.\n" + TRACE + NO_IMAGE),
    row("torch-cannot-run", TRACE + "    return F.linear(input, self.weight)\n" + NO_IMAGE),
    row("arch-cannot-run", TRACE + NO_IMAGE),
    row("arch-cannot-run", "CUDA error: the provided PTX was compiled with an unsupported toolchain."),
    row("arch-cannot-run", "RuntimeError: HIP error: invalid device function"),
    row("stale-lock", "Using /home/u/.cache/torch_extensions as PyTorch extensions root..."),
    row("repair-outdated", "ops\n  repair-outdated  k.cu has changed since the repair."),
    row("repair-outdated", "/usr/bin/ld:a.o:4: undefined symbol `ninjafix_a_source_changed_run_ninjafix_rebuild_1_0b9c92af' referenced in expression"),
    row("std-mixed", "ops\n  std-mixed  a.cpp does not compile as C++17, which other files need."),
    row("arch-dropped", "ops\n  arch-dropped  The source has code for sm_70 alone."),
    row("masked", TRACE + "ImportError: No module named 'fused'"),
    row("masked", "ImportError: /cache/ops.so: cannot open shared object file: No such file"),
    row("masked", PIP + "  ERROR: Failed building wheel for ops\nERROR: Could not build wheels"),
    row("masked", "g++: error: build/ops.o: No such file or directory"),
    row("masked", "TORCH_CUDA_ARCH_LIST is not set, all archs are included\n" + STOPPED),
    row("masked", "if baton.try_acquire():\n  build()\nelse:\n  baton.wait()\n" + STOPPED),
    row("removed-name", TRACE + "AttributeError: module 'torch._six' has no attribute 'PY3'"),
    row("unrecognised", TRACE + "ModuleNotFoundError: No module named 'torch'"),
    row("unrecognised", TRACE + "IndexError: list index out of range"),
    row("unrecognised", TRACE + "torch.OutOfMemoryError: CUDA out of memory."),
    row("unrecognised", "k.cu(4): error: identifier \"my_helper\" is undefined\n" + STOPPED),
    row("unrecognised", "ops.obj : error LNK2001: unresolved external symbol f\n" + STOPPED),
    row("msvc-missing", "Error checking compiler version for cl: [WinError 2] not there\n"
        "INFO: Could not find files for the given pattern(s).\n" + TRACE),
    row("nvcc-missing", PIP + "RuntimeError: ops was requested, but nvcc was not found."),
    row("arch-list", TRACE + "    flags = _get_cuda_arch_flags()\nAssertionError:\n" + NO_DRIVER),
    row("host-compiler-clash", "/usr/include/c++/6/tuple:480:60: error: mismatched argument pack "
        "lengths while expanding ‘std::is_constructible<A, B>’"),
    row("host-compiler-unfit", "fatal error: 'mutex' file not found\n" + STOPPED, header="mutex"),
    row("std-too-low", "/env/torch/include/c10/core/Ops.h:9:8: error: ‘variant’ in namespace ‘std’ "
        "does not name a template type"),
    row("missing-include", "/src/ops.h:9:8: error: ‘variant’ in namespace ‘std’ does not name a "
        "template type", name="std::variant"),
    row("stale-binary", "ImportError: dlopen(/env/ops.so, 2): Symbol not found: _THPDtypeType"),
    row("stale-binary", "ImportError: dlopen(/env/ops.so, 0x0002): symbol not found in flat "
        "namespace '__ZN2at4goneEv'", name="_ZN2at4goneEv"),
    row("stale-binary", "ImportError: ops.so: undefined symbol: THDoubleTensor_fill"),
    row("masked", "Building wheel for ops (setup.py): finished with status 'error'"),
    row("masked", 'Setting up PyTorch plugin "ops_plugin"... Failed!'),
    row("masked", TRACE + NO_ADAM),
    row("unrecognised", TRACE + "PermissionError: /cache\n" + TRACE + NO_ADAM),
    row("unrecognised", TRACE + "RuntimeError: " + NO_DRIVER),
    row("unrecognised", "fatal error: 'mine' file not found\n" + STOPPED),
    row("glibc-old", "/lib/libm.so.6: version `GLIBC_2.35' not found"),
    row("torch-broken", raised(f"{SITE}/torch/__init__.py", "from torch._C import *",
        "ImportError: libcudnn.so.9: cannot open shared object file"), library="libcudnn.so.9"),
    row("torch-broken", f"ImportError: {SITE}/torch/lib/libtorch_cpu.so: undefined symbol: "
        "iJIT_NotifyEvent"),
    row("torch-broken", "OSError: [WinError 126] The specified module could not be found. Error "
        f'loading "{WINDOWS_SITE}\\torch\\lib\\fbgemm.dll" or one of its dependencies.'),
    row("torch-cpu-only", TRACE + "AssertionError: Torch not compiled with CUDA enabled"),
    row("torch-cpu-only", "CUDAMacros.h:8:10: fatal error: c10/cuda/impl/cuda_cmake_macros.h: "
        "No such file or directory"),
    row("driver-old", "CUDA error: CUDA driver version is insufficient for CUDA runtime version"),
    row("missing-include", "UserWarning: CUDA initialization: The NVIDIA driver on your system is "
        "too old (found version 11040).\nk.cu(3): error: identifier \"FLT_MAX\" is undefined"),
    row("wheel-unfit", "error: Distribution `ops==1.0` can't be installed because it doesn't have "
        "a source distribution or wheel for the current platform"),
    row("download-failed", PIP + "fatal: unable to access 'https://example.org/ops.git/': timeout"),
    row("download-failed", PIP + "ERROR: HTTP error 401 while getting https://h.example/a.tar.gz"),
    row("arch-unsupported", PIP + "urllib.error.URLError: <urlopen error timed out>\n"
        "nvcc fatal : Unsupported gpu architecture 'compute_90'"),
    row("removed-name", raised("setup.py", "import imp", "ModuleNotFoundError: No module named "
        "'imp'"), name="imp", frame="setup.py", frame_line="9"),
    row("removed-name", "ImportError: cannot import name 'Mapping' from 'collections' (/lib/a.py)"),
    row("python-unfit", raised(f"{SITE}/torch/utils/cpp_extension.py", "from pkg_resources import "
        "packaging", "ImportError: cannot import name 'packaging' from 'pkg_resources'")),
    row("build-dep-missing", PIP + "ModuleNotFoundError: No module named 'Cython'"),
    *(row("nvcc-missing", said) for said in (
        "zsh: command not found: nvcc", "bash: nvcc: command not found", "fish: Unknown command: nvcc",
        "nvcc : The term 'nvcc' is not recognized as the name of a cmdlet, function, script file",
        "'nvcc' is not recognized as an internal or external command", "D:\\ops>nvcc --version\n'nvcc' 不是内部或外部命令")),
    row("msvc-missing", "setup.py:3: UserWarning: Command '['where', 'cl']' returned non-zero exit "
        "status 1.\n" + STOPPED),
    row("unrecognised", "setup.py:3: UserWarning: Command '['where', 'cl']' returned non-zero exit "
        "status 1.\nops.cpp(3): error C2143: syntax error\n" + STOPPED),
    row("source-unportable", "ops.cpp(8): error C2065: 'and': undeclared identifier"),
    row("source-missing", "ERROR: submodules/knn is not a valid editable requirement."),
    row("missing-include", 'k.cu(3): error: namespace "std" has no member class "array"',
        name="std::array"),
    row("symbol-not-built", "ImportError: ops.so: undefined symbol: _ZN3ops9ball_findEi"),
    row("unrecognised", "ImportError: ops.so: undefined symbol: _ZN2cv3MatC1Ev"),
    row("extension-absent", raised(f"{SITE}/ops/a.py", "from ops import _C", "ImportError: cannot "
        f"import name '_C' from 'ops' ({SITE}/ops/__init__.py)"), owner="ops", site=SITE),
    row("extension-absent", raised("/src/ops/ops/a.py", "from ops._ext import f",
        "ModuleNotFoundError: No module named 'ops._ext'"), owner="ops", checkout="/src/ops"),
    row("extension-absent", f"File {SITE}/ops/a.py:3, in f()\n----> 3 import ops_cuda\n"
        "ModuleNotFoundError: No module named 'ops_cuda'", owner="ops"),
    row("masked", STOPPED + TRACE + "ModuleNotFoundError: No module named 'ops_cuda'"),
    row("masked", "ImportError: DLL load failed while importing ops_plugin: The specified module"),
    *(row("unrecognised", TRACE + error) for error in (
        "ModuleNotFoundError: No module named 'yaml'", "NameError: name 'use_cuda' is not defined",
        "NameError: name 'fused' is not defined", "NameError: name 'torchvision' is not defined",
        "ImportError: cannot import name 'is_cuda' from 'utils'", "x = (1,\n^\nSyntaxError: invalid syntax",
        "AttributeError: 'NoneType' object has no attribute 'shape'",
        "urllib.error.URLError: <urlopen error timed out>",
        "NotImplementedError: Could not run 'aten::add' with arguments from the 'CUDA' backend.")),
    row("built-without-cuda", "RuntimeError: nms_impl: implementation for device cuda:0 not found."),
    row("built-without-cuda", "NotImplementedError: Could not run 'ops::nms' with arguments from "
        "the 'CUDA' backend.", owner="ops"),
    row("unrecognised", 'ops.h:3:5: error: expected ; here\n 3 | AT_ERROR("Not compiled with GPU support")'),
    row("stale-binary", "ImportError: DLL load failed while importing _C: La procédure spécifiée "
        "est introuvable."),
    row("stale-binary", "RuntimeError: Detected that PyTorch and torchvision were compiled with "
        "different CUDA major versions.", owner="torchvision"),
    row("stale-binary", "ERROR: No matching distribution found for ops_cuda\n"
        "ImportError: ops.so: undefined symbol: _ZN2at4goneEv"),
    row("wheel-unfit", "ERROR: No matching distribution found for torch==1.8.1+cu111",
        pin="1.8.1+cu111"),
    row("torch-api-mismatch", raised(f"{SITE}/ops/a.py", "@torch.library.custom_op('ops::f')",
        "AttributeError: module 'torch.library' has no attribute 'custom_op'")),
    row("torch-cannot-run", "nvrtc: error: invalid value for --gpu-architecture (-arch)"),
    row("extension-absent", f"ImportError: {SITE}/ops/_C.so: file too short", owner="ops"),
    row("host-compiler-unfit", "Your compiler (c++ 4.8.5) may be ABI-incompatible with PyTorch!\n"
        "Segmentation fault (core dumped)"),
    row("none", "Your compiler (c++ 4.8.5) may be ABI-incompatible with PyTorch!"),
    row("stale-binary", raised(f"{SITE}/ops/a.py", "from . import core",
        'ImportError: generic_type: type "Grid" is already registered!'), owner="ops"),
    row("extension-absent", "ImportError: 'knn' requires 'torch-scatter'", owner="torch_scatter"),
    row("extension-absent", "ImportError: cannot import name 'core' from partially initialized "
        "module 'kaolin' (most likely due to a circular import) (/src/kaolin/__init__.py)"),
    row("unrecognised", "ImportError: cannot import name 'core' from partially initialized "
        "module 'app' (most likely due to a circular import) (/src/app/__init__.py)"),
    row("source-missing", "error: could not create 'ops/_C.so': No such file or directory"),
    row("python-unfit", "creating build/temp.linux-x86_64-2.7\n" + TRACE + "KeyError: 1"),
    row("stale-binary", "ImportError: /envs/torch/lib/python3.9/site-packages/ops/_C.so: undefined "
        "symbol: _ZN2at4goneEv", owner="ops"),
    row("stale-binary", "ImportError: libc10_hip.so: cannot open shared object file"),
    *(row("extension-absent", TRACE + said) for said in (
        "RuntimeError: the fused kernels are not available", "ImportError: CUDA extension not built",
        "RuntimeError: failed to load the compiled extension of ops")),
    row("unrecognised", TRACE + "ValueError: file extension not found"),
    row("none", "UserWarning: the fused kernels are not available, using the slow path"),
    row("python-unfit", '  File "setup.py", line 3\n    print(x, end="")\n  ^\nSyntaxError: invalid syntax'),
    row("msvc-missing", "cl /c a.cpp /Fobuild\\a.obj /std:c++17\nCreateProcess failed: The system"),
    row("nvcc-missing", "running build_ext\nerror: [WinError 2] The system cannot find the file"),
    row("stale-binary", f"OSError: Could not load this library: {SITE}/ops/lib/core.so", owner="ops"),
    row("source-missing", "python: can't open file '/tmp/pip-install-a/ops/gen.py': [Errno 2] No such"),
    row("source-unportable", 'k.cu(3): error: no instance of function template "up" matches the '
        "argument list\n  argument types are: (long long, long)\nerror: command 'nvcc.exe' failed"),
    row("none", "UserWarning: ops was requested, but nvcc was not found.\nSuccessfully built ops"),
    row("none", "No CUDA runtime is found, using CUDA_HOME='/usr/local/cuda'\n"
        "UserWarning: TORCH_CUDA_ARCH_LIST is not set, all archs for visible cards are included\n"
        "There are no g++ version bounds defined for CUDA version 12.4\n"
        "The detected CUDA version (12.4) has a minor version mismatch with the version that was "
        "used to compile PyTorch (12.1). Most likely this shouldn't be a problem.\n"
        "Attempted to use ninja as the BuildExtension backend but we could not find ninja.. "
        "Falling back to using the slow distutils backend.\n"
        "ops.cpp:3:9: warning: ‘at::DeprecatedTypeProperties& at::Tensor::type() const’ is "
        "deprecated: Tensor.type() is deprecated.\n"
        "nvcc warning : The 'compute_35' architectures are deprecated\n"
        "cc1plus: warning: unrecognized command line option ‘-Wno-x’\n"
        "cl : Command line warning D9002 : ignoring unknown option '-O3'\n"
        "Exception.h:9:1: note: in c10::Error::Error(std::runtime_error::what) [-Werror=x]\n"
        "ERROR: pip's dependency resolver does not currently take into account all the packages"),
    row("none", "Bumping to version 1 and re-building as ops_v1...\nLoading extension module ops_v1"),
    row("unrecognised", ">>> import ops\nAborted (core dumped)"),
    row("unrecognised", "terminate called after throwing an instance of 'std::bad_alloc'"),
    row("unrecognised", "failed: warp(): incompatible function arguments."),
    row("wheel-unfit", "PackagesNotFoundError: The following packages are not available from "
        "current channels:\n\n  - ops=1.2\n", package="ops"),
    row("wheel-unfit", "  └─ ops2 1.* does not exist (perhaps a typo or a missing channel).",
        package="ops2"),
    row("wheel-unfit", "  - nothing provides requested lab::ops", package="ops"),
    row("host-compiler-clash", "basic_string.tcc:9:1: error: cannot call member function 'void "
        "std::basic_string<C>::_Rep::_M_set_sharable() [with C = char16_t]' without object"),
    row("extension-absent", raised(f"{SITE}/ops/__init__.py", "from ._native import scan",
        "ModuleNotFoundError: No module named 'ops._native'"), owner="ops"),
    row("extension-absent", raised("/src/ops/__init__.py", "from ._native import scan",
        "ImportError: No module named _native"), checkout="/src"),
    row("unrecognised", raised(f"{SITE}/ops/__init__.py", "from ._version import version",
        "ModuleNotFoundError: No module named 'ops._version'")),
    row("arch-cannot-run", "Error in warp_forward: invalid device function"),
    row("torch-cannot-run", "  warnings.warn(incompatible_device_warn.format(name))\n" + NO_IMAGE),
    row("stale-binary", f"RuntimeError: no backend (see above):\n{SITE}/ops/_C.so: undefined "
        "symbol: _ZN2at4goneEv", owner="ops"),
    row("extension-absent", raised("/src/a.py", "y = scan_cuda_fast.fwd(x)",
        "NameError: name 'scan_cuda_fast' is not defined")),
    row("unrecognised", raised("/src/a.py", "my_cuda_stream.wait()",
        "NameError: name 'my_cuda_stream' is not defined")),
    row("extension-absent", raised(f"{SITE}/ops/lazy.py", "return getattr(_ext, op)(x)",
        "AttributeError: 'NoneType' object has no attribute 'scan'"), owner="ops"),
    row("none", "W Could not load dynamic library 'libcudart.so.11.0'; dlerror: libcudart.so.11.0: "
        "cannot open shared object file: No such file or directory\n"
        "UserWarning: Failed to load image Python extension: '/v/image.so: undefined symbol: "
        "_ZN3c104impl8GPUTrace'"),
    row("none", "/usr/bin/ld: cannot find -laio: No such file or directory\n"
        "collect2: error: ld returned 1 exit status\nSuccessfully installed deepspeed"),
    *(row("unrecognised", said) for said in (
        "  × No solution found when resolving dependencies:", "E: Unable to locate package cuda",
        "Process finished with exit code -1073741819")),
    row("masked", "Failed to build ops"),
    *(row("none", said) for said in (
        "Test Error: \n Accuracy: 61.2%", "Validation Error: 0.031", "Exception count: 0",
        "SKIPPED [1] a.py:3: could not import 'ops_cuda': No module named 'ops_cuda'\n30 passed")),
    row("none", "GPU with CUDA capability sm_120 is not compatible with the current PyTorch "
        "installation."),
]

# A log, and words that its advice must have and must not have.
WINDOWS = "creating build\\temp.win-amd64-3.11\n"
NO_CUDA = "AssertionError: Torch not compiled with CUDA enabled"
NO_CUDNN = raised(f"{SITE}/torch/__init__.py", "import a", "OSError: libcudnn.so.9: cannot open shared object file")
ADVISED = [
    (WINDOWS + "ValueError: Unknown CUDA arch (9.9)", "ninjafix run --gpu", "export"),
    (VS + "a.h(1): error STL1002: Unexpected compiler version", "older MSVC toolset", "-ccbin"),
    ("a.c(1): fatal error C1083: Cannot open include file: 'Python.h'", "portable", "apt"),
    (WINDOWS + "error: [WinError 2] No such file", "usually nvcc", "first error"),
    (PIP + "The detected CUDA version (12.2) mismatches the version that was used to compile "
     "PyTorch (11.8)", "ninjafix run --download --", "--install"),
    ("/bin/sh: 1: /cuda/lib64:/bin/nvcc: not found", "joined like PATH", "--install"),
    (PIP + TRACE + "ModuleNotFoundError: No module named 'wheel'", "isolation", "not a build"),
    (PIP + TRACE + "RuntimeError: ops is only supported on CUDA 12.3 and above", "CUDA_HOME",
     "version of torch"),
    *((PIP + TRACE + refusal, "sees no GPU", "version of torch") for refusal in (
        "Exception: CPU version is not implemented", "RuntimeError: CUDA is not available.",
        "AssertionError: ops requires a CUDA-capable GPU", "OSError: No CUDA device found")),
    ("k.cu(8): error: texture is not a template", "texture objects", "first error line"),
    ('k.cu(8): error: function "atomicAdd(double *, double)" has already been defined', "< 600",
     "first error line"),
    ('k.cu(8): error: identifier "__shfl_down" is undefined', "_sync", "first error line"),
    (TRACE + "RuntimeError: CUDA is not available.", "not a build", "own setup"),
    ("ModuleNotFoundError: No module named 'ops_cuda'", "in this environment", "doctor"),
    ("a.h:1:1: fatal error: crypt.h: No such file or directory", "libxcrypt", "cccl"),
    ("k.hip:1:1: fatal error: 'thrust/sort.h' file not found", "ROCm", "conda"),
    ("k.hip:1:1: fatal error: 'cuda.h' file not found", "translated to HIP", "conda"),
    ("k.hip:1:1: fatal error: 'cmath' file not found", "libstdc++", "CC and"),
    ("k.cu:1:1: fatal error: torch/extension.h: No such file or directory", "include_paths",
     "change the source"),
    ("k.cu:1:1: fatal error: THC/THC.h: No such file or directory", "THC/THC.h", ".type()"),
    ("nvcc fatal : Unsupported gpu architecture 'compute_35'", "Remove it", "7.5"),
    ("ninja: error: '/tmp/pip-install-x/k.cu', needed by 'k.o', missing and no known rule to make it",
     "git clone", "submodule update"),
    ("Installed CUDA version 11.8 does not match the version torch was compiled with 12.1, unable",
     "run --download --install --", "pip"),
    ("ld: library not found for -lstdc++", "-stdlib=libc++", "stubs"),
    ("ImportError: libcudart.so.12: cannot open shared object file", "that version", "-l does"),
    ("ImportError: src/_C.cpython-311-x86_64-linux-gnu.so: undefined symbol: _ZN2at4goneEv",
     "--force-reinstall", "ninjafix rebuild"),
    ("ImportError: ops.so: undefined symbol: cublasCreate_v2", "linked without", "first error line"),
    ('k.cu(3): error: no instance of overloaded function "atomicAdd" matches the argument list\n'
     "  argument types are: (__half *, __half)", "7.0 or newer", "first error line"),
    (TRACE + "RuntimeError: " + NO_DRIVER, "TORCH_CUDA_ARCH_LIST", "version of torch"),
    ("/lib/libm.so.6: version `GLIBC_2.35' not found", "newer Linux", "first error line"),
    ("nvcc error : 'cicc' died with status 0xC0000005", "x64 Native", "first error line"),
    (raised("/src/dist.py", 'found = importlib.find_loader("ops")', "AttributeError: module "
     "'importlib' has no attribute 'find_loader'"), "importlib.find_loader, which has been removed. See "
     "/src/dist.py, line 9", "too old"),
    ("k.cu:1:1: fatal error: helper_math.h: No such file or directory", "NVIDIA/cuda-samples",
     "submodule"),
    ("ModuleNotFoundError: No module named 'amp_C'", "github.com/NVIDIA/apex", "ninjafix fix"),
    ("ModuleNotFoundError: No module named 'pytorch3d'", "is not installed", "ninjafix fix"),
    ("ERROR: No matching distribution found for detectron2", "git+https://", "index versions"),
    (f"ImportError: {SITE}/ops-1.0-py3.11.egg/ops/_C.so: undefined symbol: _ZN2at4goneEv",
     "fix --download --package ops", "PACKAGE"),
    (raised(f"{SITE}/trainer/loop.py", "loss.backward()", NO_IMAGE), "ninjafix fix", "trainer"),
    (raised("D:\\ui\\python_embeded\\Lib\\site-packages\\ops\\a.py", "from . import _C",
     "ImportError: DLL load failed while importing _C: 找不到指定的程序。"),
     '--package ops --python "D:\\ui\\python_embeded\\python.exe"', "pip"),
    ("PS C:\\ops> python setup.py install\nops.cpp(1): fatal error C1060: out of heap space",
     "$env:MAX_JOBS = '1'; python setup.py install", "YOUR"),
    ("$ uv pip install -e .\n" + PIP + "ModuleNotFoundError: No module named 'torch'",
     "uv pip install -e . --no-build-isolation", "PACKAGE"),
    ("$ pip install ops --index-url http://example.org\n" + PIP + "zsh: command not found: nvcc",
     "YOUR_COMMAND", "example.org"),
    ("ImportError: cannot import name 'Grid' from 'ops.layers'", "This ops has no Grid", "torch"),
    ("ModuleNotFoundError: No module named 'ops'", "ops is not installed", "torch"),
    ("No module named 'torch'\nERROR: Failed to build 'file:///src/ops' when getting requirements "
     "to build editable", "-e /src/ops --no-build-isolation", "YOUR"),
    (raised("a.py", "from ops.util import grid", "ImportError: cannot import name 'grid'"),
     "This ops has no grid", "torch"),
    ("ImportError: libGL.so.1: cannot open shared object file", "apt install libgl", "ninjafix"),
    ("ImportError: No module named ops", "Python 2", "torch"),
    ("Building wheel for ops\nSuccessfully installed ops\n" + TRACE + "KeyError: 1", "not a build",
     "install stopped"),
    ('<b>k.cu:1:1:</b> <font color="#F00"><b>fatal error: </b></font>cusparse.h: No such file or '
     "directory", "Not found: cusparse.h", "<b>"),
    ('k.cu(3): error: namespace "cub" has no member "LaneId"', "removed from CUB", "torch"),
    ("k.cpp:3:9: error: 'binary_function' in namespace 'thrust' does not name a template type",
     "removed from Thrust", "torch"),
    ('k.cu(3): error: class "cudaDeviceProp" has no member "clockRate"', "cudaDeviceGetAttribute",
     "ninjafix"),
    ("k.cpp:3:5: error: 'CHECK_EQ' was not declared in this scope", "Put TORCH_ before", "CUDA"),
    (WINDOWS + "k.cpp(3): error C3861: 'AT_CHECK': identifier not found", "Use TORCH_CHECK.",
     "older release"),
    ("r.h:9:6: error: 'uintptr_t' in namespace 'std' does not name a type", "<cstdint>", "-std"),
    ("k.cu(1): fatal error C1083: Cannot open include file: 'helper_cuda.h'",
     "cuda-samples/Common to INCLUDE", "submodule"),
    (raised("/src/setup.py", "setup()", "DistutilsOptionError: Invalid distribution name or "
     "version syntax: __init__-0.0.0"), "See /src/setup.py, line 9", "Python is"),
    (raised(f"{SITE}/ops/__init__.py", "import pkg_resources", "ModuleNotFoundError: No module "
     "named 'pkg_resources'"), "ops imports pkg_resources", "isolation"),
    (">>> import ops\nAbort trap: 6", "ninjafix check", "first error"),
    ("Illegal instruction (core dumped)", "this processor lacks", "another torch"),
    ("TypeError: scan(): incompatible function arguments.", "different releases", "doctor"),
    ("RuntimeError: CUDA call failed (warp at warp.cc:9)", "no code for this GPU", "pip show"),
    ("  └─ kaolin does not exist (perhaps a typo or a missing channel).", "git+https", "index"),
    ("  - nothing provides requested ops", "conda search -c conda-forge ops", "pip debug"),
    ("ImportError: cannot import name 'DictAction' from 'mmcv'", "'mmcv-full<2'", "pip show"),
    (raised(f"{SITE}/ops/a.py", "import b", "ImportError: cannot import name 'Tile' from 'gemm'"),
     "ops needs another release", "pip check"),
    ("AttributeError: module 'warp_op' has no attribute 'forward'", "same name", "pip show"),
    (raised(f"{SITE}/ops/a.py", "run = ops_ext", "NameError: name 'ops_ext' is not defined"),
     "or it is for another torch", "is not there"),
    (raised("/src/net/__init__.py", "import warp_cuda", "ModuleNotFoundError: No module named "
     "'warp_cuda'"), "the project that it is part of", "/src"),
    ('  File "/src/a.py", line 1, in <module>\n    from net.ops.warp import f\n'
     '  File "/src/net/ops/warp/__init__.py", line 1, in <module>\n    from . import _C\n'
     "ImportError: cannot import name '_C'", "took net from", "/src/net"),
    ("ATen/a.h:1:9: error: expected ')' before numeric constant", "A macro", "Start from"),
    ("ImportError: /mnt/ops.so: failed to map segment from shared object", "noexec", "torch"),
    ("ERROR: Invalid requirement: \"'ops[all]'\"", "double quotes", "doctor"),
    (raised("setup.py", "flags = [f for f in opt.split() if f != '-Wstrict-prototypes']",
     "AttributeError: 'NoneType' object has no attribute 'split'"), "only on Unix", "torch"),
    (raised("a.py", "name.split()", "AttributeError: 'NoneType' object has no attribute 'split'"),
     "Python error", "Unix"),
    ("RuntimeError: Cannot set maximum shared memory size (requested 2048 bytes)",
     "no code for this GPU", "pip show"),
    ("RuntimeError: Cannot set maximum shared memory size (requested 204800 bytes)",
     "Python error", "no code for this GPU"),
    ("a.cpp:1:9: error: no match for 'operator*' (operand types are 'at::Tensor' and 'int')",
     "<ATen/ATen.h>", "Start from"),
    ("k.cu(3): error: type name is not allowed\nk.cu(3): error: a pointer to a bound function may "
     "only be used to call the function", "data_ptr<T>()", "Start from"),
    ("ImportError: dynamic module does not define module export function (PyInit_ops_v1)",
     "TORCH_EXTENSION_NAME", "ninjafix"),
    ("jetson-tx2\n" + NO_CUDNN, "JetPack", "--force-reinstall"),
    ("torch 2.5.1+rocm6.2\n" + NO_CUDNN, "whl/rocm6.2", "YOUR"),
    (NO_CUDNN, "index that it came from", "pip install"),
    ("Orin with CUDA capability sm_87 is not compatible with the current PyTorch installation\n" + NO_IMAGE,
     "JetPack", "index-url"),
    ("DGX Spark, aarch64\n" + NO_CUDA, "whl/cu130", "cu126"),
    ("torch 2.15.0+cpu\n" + NO_CUDA, "torch==2.15.0 --index-url", "cu126"),
    ("torch 2.8.0+xpu\n" + NO_CUDA, "not NVIDIA's", "index-url"),
    ("C:/Users/a/run.py\n" + NO_CUDA, "index-url", "macOS"),
    ("macosx-11.0-arm64\nOSError: CUDA_HOME environment variable is not set.", "no CUDA for macOS", "fetches"),
    ("Radeon RX 7900 XTX\nRuntimeError: " + NO_DRIVER, "ROCm build", "ARCH_LIST"),
    (PIP + "/tmp/pip-install-abcdefgh/apex_" + "0" * 32 + "\nnvcc: not found", "YOUR_COMMAND", "install apex"),
    ("libstdc++.so.6: version `GLIBCXX_3.4.30' not found", "'libstdcxx-ng>=12'", "ninjafix"),
]
# fmt: on
