"""Every finding code, with root causes before their effects.

`logs.signatures` has the error messages that identify each one.
"""

from __future__ import annotations

from typing import NamedTuple

from ninjafix.model.remedies import Argv, Manual, Raw

SHOW_TORCH = ("python", "-m", "pip", "show", "torch")
PIPE_TO_EXPLAIN = (Raw("2>&1 |"), "ninjafix", "explain")
_FIX, DOCTOR = ("ninjafix", "fix"), ("ninjafix", "doctor")
_RUN = ("ninjafix", "run", "--", "YOUR_COMMAND")
_RUN_DOWNLOAD = ("ninjafix", "run", "--download", "--", "YOUR_COMMAND")


class Entry(NamedTuple):
    summary: str
    cure: str
    examples: tuple[str, ...] = ()  # error messages, as people search for them
    command: Argv = _FIX  # the usual next command
    wrong: str = ""  # a popular wrong fix, and why it is wrong

    @property
    def remedy(self) -> Manual:
        return Manual(self.cure, self.command)


_FIX_PACKAGE = (*_FIX, "--download", "--package", "PACKAGE")

CATALOGUE: dict[str, Entry] = {
    "torch-broken": Entry(
        "torch itself does not import: it loads a wrong version of one of its libraries.",
        "Remove the folder with the other copy from LD_LIBRARY_PATH. If there is none, reinstall "
        "torch together with its nvidia-* wheels.",
        ("libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1",),
        command=DOCTOR,
    ),
    "torch-cpu-only": Entry(
        "This torch was built without CUDA.",
        "Install a CUDA build of torch that your driver supports.",
        ("AssertionError: Torch not compiled with CUDA enabled",),
        command=DOCTOR,
        wrong="Do not install a toolkit or set CUDA_HOME: a CPU build of torch ignores them.",
    ),
    "driver-old": Entry(
        "The NVIDIA driver is too old for the CUDA version of this torch.",
        "Install a torch built for an older CUDA, or update the driver.",
        ("RuntimeError: The NVIDIA driver on your system is too old (found version 11040).",),
        command=DOCTOR,
    ),
    "wheel-unfit": Entry(
        "The wheel is for another Python version, system or processor.",
        "Get the wheel whose tags match this Python, or install the package from source.",
        ("ERROR: ops-1.0-cp310-cp310-win_amd64.whl is not a supported wheel on this platform.",),
        command=("ninjafix", "check", "FILE.whl"),
        wrong="Do not rename the wheel: it would install, and then fail to import.",
    ),
    "download-failed": Entry(
        "A download failed.",
        "Check the network, and your proxy, mirror and certificate settings. If setup.py tried to "
        "download a prebuilt wheel, set <NAME>_FORCE_BUILD=TRUE to build it instead.",
        ("Guessing wheel URL: https://example.org/ops.whl\nerror: <urlopen error timed out>",),
        command=("python", "-m", "pip", "config", "list"),
    ),
    "python-unfit": Entry(
        "The project was written for another version of Python or of setuptools.",
        "Use the Python that the project names, or change the line that fails.",
        (
            "AttributeError: module 'importlib' has no attribute 'find_loader'",
            "ERROR: Package 'ops' requires a different Python: 3.8.10 not in '>=3.10'",
            "error: Invalid distribution name or version syntax: __init__-0.0.0",
        ),
        command=("python", "--version"),
    ),
    "torch-missing": Entry(
        "The build cannot import torch: pip builds in an isolated environment that lacks it.",
        "Install torch first, then turn pip's build isolation off.",
        ("ModuleNotFoundError: No module named 'torch'",),
        command=("pip", "install", "--no-build-isolation", "PACKAGE"),
    ),
    "build-dep-missing": Entry(
        "The project's setup needs a Python package that it does not declare.",
        "Install that package first, and turn build isolation off so that the build sees it.",
        (
            "ModuleNotFoundError: No module named 'pkg_resources'",
            "error: invalid command 'bdist_wheel'",
        ),
        command=_RUN_DOWNLOAD,
    ),
    "ninja-missing": Entry(
        "torch found no working ninja on PATH.",
        "Install ninja, and activate the environment so that its bin directory is on PATH.",
        ("RuntimeError: Ninja is required to load C++ extensions",),
        command=("python", "-m", "pip", "install", "ninja"),
    ),
    "ninja-never-ran": Entry(
        "ninja printed its version instead of building, so the outputs are missing.",
        "In torch/utils/cpp_extension.py, change the build command ['ninja', '--version'] back "
        "to ['ninja', '-v'], or reinstall torch. The real error then shows.",
        ("1.11.1.git.kitware.jobserver-1\ng++: error: build/ops.o: No such file or directory",),
        command=("python", "-c", "import torch.utils.cpp_extension as e; print(e.__file__)"),
        wrong="Do not replace -v with --version: -v means verbose, and the edit skips the build.",
    ),
    "msvc-missing": Entry(
        "Microsoft's C++ tools, or the libraries that they link with, were not found.",
        'Install Visual Studio Build Tools with "Desktop development with C++", if you have not. '
        "Then build from its x64 Native Tools Command Prompt, or let ninjafix set it up.",
        (
            "Command '['where', 'cl']' returned non-zero exit status 1.",
            "LINK : fatal error LNK1104: cannot open file 'python310.lib'",
            "error: Microsoft Visual C++ 14.0 or greater is required.",
        ),
        command=_RUN,
    ),
    "nvcc-missing": Entry(
        "The GPU compiler is not where the build looks for it.",
        "Set CUDA_HOME to the one directory that contains bin/nvcc. torch's own wheels and the "
        "runtime Docker images have no nvcc; install a toolkit of torch's CUDA major. "
        "ninjafix finds one that fits, and with --download fetches one.",
        (
            "/bin/sh: 1: /usr/local/cuda/bin/nvcc: not found",
            "OSError: CUDA_HOME environment variable is not set.",
        ),
        command=_RUN_DOWNLOAD,
    ),
    "toolkit-mismatch": Entry(
        "The CUDA toolkit is not the version that torch was built with.",
        "Use a toolkit of torch's CUDA major, or install a torch built for this toolkit.",
        ("The detected CUDA version (12.2) mismatches the version that was used to compile",),
        command=_RUN_DOWNLOAD,
        wrong="Do not delete torch's version check: the extension would mix two CUDA runtimes.",
    ),
    "toolkit-broken": Entry(
        "Parts of the CUDA toolkit are missing or have different versions.",
        "Install all the parts at one version (with pip, pin the nvidia-* wheels together). "
        "If nvcc is a symlink to the file, use the real toolkit's root.",
        (
            "ptxas k.ptx, line 9; fatal : Unsupported .version 9.3; current version is '9.0'",
            "sh: 1: cicc: not found",
        ),
        command=DOCTOR,
    ),
    "arch-list": Entry(
        "torch could not determine which GPUs to compile for.",
        "Name the GPU that the result must run on, such as 8.6, A100 or 'RTX 3090'. ninjafix then "
        "sets a TORCH_CUDA_ARCH_LIST that both torch and nvcc accept.",
        (
            "arch_list[-1] += '+PTX'\nIndexError: list index out of range",
            "ValueError: Unknown CUDA arch (8.9) or GPU not supported",
        ),
        command=("ninjafix", "run", "--gpu", "YOUR_GPU", "--", "YOUR_COMMAND"),
    ),
    "manifest-invalid": Entry(
        "ninja rejects build.ninja.",
        "Correct the line that ninja names. In a generated file the usual causes are a $ or a "
        "line break in a flag, and two sources with one base name.",
        (
            "ninja: error: build.ninja:7: lexing error",
            "ninja: error: build.ninja:28: multiple rules generate ops.o",
        ),
        command=("ninjafix", "check"),
    ),
    "stale-lock": Entry(
        "The import waits for a build lock, probably one left by a killed process.",
        "Remove the lock once you are sure that no process, on any host, is building there.",
        ("baton.wait()\nKeyboardInterrupt",),
        command=("ninjafix", "fix", "--break-lock", "DIR"),
        wrong="Do not delete a live lock or the whole cache: other builds are lost or corrupted.",
    ),
    "file-in-use": Entry(
        "Windows cannot replace a library while a running program has it loaded.",
        "Close each Python that has imported it, such as a notebook or ComfyUI, and try again.",
        ("LINK : fatal error LNK1168: cannot open ext.pyd for writing",),
        command=("YOUR_COMMAND",),
    ),
    "arch-unsupported": Entry(
        "The compiler does not know a GPU target that the build asks for.",
        "Drop the target if no GPU needs it; else use a toolkit that knows it; else build the "
        "highest known target with PTX.",
        ("nvcc fatal : Unsupported gpu architecture 'compute_86'",),
        wrong="Do not lower the target to 7.5 without PTX, or drop your own GPU's: that compiles, "
        'then fails with "no kernel image".',
    ),
    "host-compiler-unfit": Entry(
        "The host C++ compiler is missing, incomplete or too old.",
        "Install a gcc and a g++ of the same version, new enough for torch, and point CC and "
        "CXX at them.",
        (
            '#error "You\'re trying to build PyTorch with a too old version of GCC."',
            "gcc: fatal error: cannot execute 'cc1plus': execvp: No such file or directory",
        ),
        command=_RUN_DOWNLOAD,
        wrong="Do not raise -std: it cannot make an old compiler newer.",
    ),
    "std-unsupported": Entry(
        "The compiler does not know the C++ standard that the build asks for.",
        "Use a newer toolkit or compiler. Lower the standard only if torch's headers allow it.",
        ("nvcc fatal : Value 'c++17' is not defined for option 'std'",),
        wrong="Do not just lower -std: torch's headers then fail with hundreds of errors.",
    ),
    "flag-unsupported": Entry(
        "The compiler does not know a flag that the build passes.",
        "Use a newer toolkit or compiler, or drop the flag if it is known to be harmless.",
        (
            "nvcc fatal : Unknown option '--generate-dependencies-with-compile'",
            "g++: error: /wd4624: No such file or directory",
        ),
    ),
    "glibc-clash": Entry(
        "The C library declares math functions that this CUDA toolkit declares differently.",
        "Use a newer toolkit, or build against an older glibc (conda's sysroot, a container).",
        ('error: exception specification is incompatible with that of previous function "cospi"',),
        command=DOCTOR,
        wrong="Do not try another gcc: the conflict is with glibc's headers.",
    ),
    "host-compiler-clash": Entry(
        "nvcc and the host compiler are versions that do not work together.",
        "Give nvcc an older host compiler with -ccbin, or use a newer toolkit.",
        (
            "#error -- unsupported GNU version! gcc versions later than 12 are not supported!",
            "std_function.h:435:145: error: parameter packs not expanded with '...'",
            "error STL1002: Unexpected compiler version, expected CUDA 12.4 or newer.",
        ),
        wrong="Do not pass -allow-unsupported-compiler: it only leads to less clear errors.",
    ),
    "std-too-low": Entry(
        "The build asks for an older C++ standard than the headers need.",
        "Raise -std to what the installed headers need.",
        ("#error C++20 or later compatible compiler is required to use PyTorch.",),
        wrong="Do not raise it further: newer standards break old code and old toolkits.",
    ),
    "std-mixed": Entry(
        "The files of one extension need different C++ standards.",
        "Change the file that fails, so that one standard compiles them all. ninjafix mixes "
        "standards only if the sources do not test __cplusplus.",
        wrong="Do not mix them by hand: a type that depends on __cplusplus gets two layouts.",
    ),
    "python-headers-missing": Entry(
        "Python's C headers are not installed.",
        "Install the development package of the Python that runs the build.",
        ("fatal error: Python.h: No such file or directory",),
        command=("sudo", "apt", "install", "python3-dev"),
    ),
    "header-missing": Entry(
        "A header of the toolkit or of a system library is not on the include path.",
        "Add the directory that has it, of the same CUDA major: conda's targets/*/include, "
        "pip's nvidia/*/include or the toolkit's include/cccl. On ROCm, install its development "
        "packages.",
        ("fatal error: cusparse.h: No such file or directory",),
        wrong="Do not copy headers by hand: the copies go out of date and mix versions.",
    ),
    "source-missing": Entry(
        "A source file or header of the project is missing.",
        "Fetch the git submodules. If the source came from PyPI, the archive is incomplete: "
        "build from a recursive clone. Otherwise look for a moved or wrong path.",
        (
            "fatal error: glm/glm.hpp: No such file or directory",
            "ninja: error: 'ops.cu', needed by 'ops.o', missing and no known rule to make it",
        ),
        command=("git", "submodule", "update", "--init", "--recursive"),
    ),
    "source-unportable": Entry(
        "The source uses something that gcc has and Microsoft's compiler does not.",
        "Change the source, or build it on Linux under WSL.",
        ("ops.cpp(3): fatal error C1083: Cannot open include file: 'unistd.h'",),
        command=("wsl", "--install"),
    ),
    "removed-api": Entry(
        "The source uses an interface that torch or CUDA has removed.",
        "Supply a compatibility header, or else change the source.",
        (
            "fatal error: THC/THC.h: No such file or directory",
            "error: cannot convert 'const at::DeprecatedTypeProperties' to 'c10::ScalarType'",
            "error: 'AT_CHECK' was not declared in this scope",
        ),
        wrong="Do not replace every .type(): only those in AT_DISPATCH become .scalar_type().",
    ),
    "torch-api-mismatch": Entry(
        "The source was written for another version of torch.",
        "Install the torch version that the project names, or a release of the project made "
        "for this torch, or change the source.",
        ("fatal error: ATen/cuda/CUDAGraphsUtils.cuh: No such file or directory",),
        command=SHOW_TORCH,
    ),
    "missing-include": Entry(
        "The source uses a standard name without including its header.",
        "Force-include the standard header; older compilers included it indirectly.",
        ('error: identifier "uint32_t" is undefined', "error: 'FLT_MAX' was not declared"),
    ),
    "out-of-memory": Entry(
        "The compiler was killed, or gave up, because it ran out of memory.",
        "Compile fewer files at once, or give the machine or the container more memory.",
        ("c++: fatal error: Killed signal terminated program cc1plus", "FAILED: [code=137] k.o"),
        command=(Raw("MAX_JOBS=1"), "YOUR_COMMAND"),
    ),
    "library-missing": Entry(
        "A library cannot be found.",
        "Add its directory with -L and an rpath. conda has lib, not lib64; pip's wheels have "
        "only versioned names; libcuda is in the toolkit's stubs.",
        (
            "/usr/bin/ld: cannot find -lcudart",
            "ImportError: libcudart.so.12: cannot open shared object file",
        ),
        wrong="Do not set LD_LIBRARY_PATH, which -l does not search, or add links in /usr/lib.",
    ),
    "hidden-symbol": Entry(
        "Since CUDA 13, a kernel template is not visible outside the file that defines it.",
        "Give nvcc -static-global-template-stub=false.",
        ("ld: ops.so: hidden symbol `_Z6kernelIfEvPT_' isn't defined",),
    ),
    "libstdcxx-old": Entry(
        "The libstdc++ loaded at run time is older than the compiler's.",
        "Install a newer libstdc++ in the conda environment, or build with conda's compiler.",
        ("libstdc++.so.6: version `GLIBCXX_3.4.32' not found",),
        command=("conda", "install", "-y", "-c", "conda-forge", "libstdcxx-ng>=15"),
        wrong="Do not delete conda's libstdc++: its other packages need it.",
    ),
    "glibc-old": Entry(
        "The binary was built on a newer Linux, and needs a newer glibc than this one.",
        "Build the package from source on this machine.",
        ("ImportError: /lib64/libc.so.6: version `GLIBC_2.32' not found",),
        command=_FIX_PACKAGE,
        wrong="Do not replace the system's glibc: every other program depends on it.",
    ),
    "stale-binary": Entry(
        "The extension was built against another torch or Python than the one that loads it.",
        "Rebuild it from source in this environment.",
        ("ImportError: ops.so: undefined symbol: _ZN3c106detail14torchCheckFailEPKcS2_jS2_",),
        command=("ninjafix", "rebuild", "--clean"),
        wrong="Do not force -D_GLIBCXX_USE_CXX11_ABI: torch already passes the right value.",
    ),
    "symbol-not-built": Entry(
        "The binary lacks one of the package's own functions.",
        "The file that defines it was left out, as .cu files are when setup.py sees no GPU or "
        "toolkit. Build it again with both. If that does not help, add the file to setup.py's "
        "sources, and check that the function's declaration matches its definition.",
        ("ImportError: ops.so: undefined symbol: _Z12forward_cudaN2at6TensorE",),
        command=_RUN_DOWNLOAD,
    ),
    "extension-absent": Entry(
        "The package's compiled module is not there, so it was not built for this Python.",
        "Build the package again. If the current folder is its source checkout, that hides the "
        "installed package: run your program from another folder.",
        ("ImportError: cannot import name '_C' from 'ops'", "NameError: name '_C' is not defined"),
        command=_FIX_PACKAGE,
    ),
    "built-without-cuda": Entry(
        "The package was built without its CUDA kernels: its setup.py saw no GPU or no CUDA_HOME.",
        "Build it again with a CUDA toolkit. Where no GPU is visible, name one with --gpu.",
        ("RuntimeError: Not compiled with GPU support",),
        command=_RUN_DOWNLOAD,
    ),
    "name-collision": Entry(
        "Different sources or flags are built under one extension name.",
        "Give each extension its own name, or always start the program through ninjafix run.",
        ("ImportError: dynamic module does not define module export function (PyInit_ops_v1)",),
        command=_RUN,
    ),
    "torch-cannot-run": Entry(
        "torch itself has no code for this GPU.",
        "Install a torch build that supports the GPU.",
        (
            "sm_120 is not compatible with the current PyTorch installation.\n"
            "RuntimeError: CUDA error: no kernel image is available for execution on the device",
        ),
        command=DOCTOR,
        wrong="Do not edit the extension: none of its flags can help.",
    ),
    "arch-cannot-run": Entry(
        "The binary contains no code that this GPU and driver can run.",
        "Rebuild it with a target that the GPU and the driver can run.",
        (
            "CUDA error: no kernel image is available for execution on the device",
            "CUDA error: the provided PTX was compiled with an unsupported toolchain.",
        ),
    ),
    "arch-dropped": Entry(
        "A change of GPU targets leaves a kernel without its code.",
        "Compile it from the target that it was written for. If the GPU cannot run that, use a "
        "release that supports the GPU.",
    ),
    "meaning-changed": Entry(
        "Today's compiler, torch or GPU would make the source compute something else.",
        "Build it so that it means what it meant for its author, or else change the source.",
        command=("ninjafix", "check"),
    ),
    "slow-build": Entry(
        "The build does work that this machine does not need. It is reported only with --fast.",
        "Leave out other GPUs' targets, Python's debug information and unused headers.",
        command=("ninjafix", "run", "--fast", "--", "YOUR_COMMAND"),
    ),
    "repair-outdated": Entry(
        "The sources, torch or the commands have changed since the repair.",
        "Apply the saved repair again.",
        ("ld: ninjafix: a source changed since this build was repaired. Run: ninjafix rebuild",),
        command=("ninjafix", "rebuild"),
    ),
    "masked": Entry(
        "The log shows that something failed, but not why.",
        "Get the compiler's own output: build again in a fresh process, with verbose=True in "
        "load() or -v for pip, and keep both stdout and stderr from the first line on.",
        (
            "RuntimeError: Error building extension 'fused'",
            "ninja: build stopped: subcommand failed.",
            "ImportError: No module named 'fused'",
            "ImportError: fused.so: cannot open shared object file: No such file or directory",
        ),
        command=("YOUR_COMMAND", *PIPE_TO_EXPLAIN),
    ),
    "unrecognised": Entry(
        "The failure is not one that ninjafix knows.",
        "Start from the first error line; later errors are often caused by it.",
        command=DOCTOR,
    ),
}


def break_lock(directory: str) -> Manual:
    return Manual(CATALOGUE["stale-lock"].cure, (*_FIX, "--break-lock", directory))
