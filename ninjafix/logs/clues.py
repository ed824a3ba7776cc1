"""Clues are never findings. They decide between findings, and supply facts for the advice."""

# ruff: noqa: E501  (a message is easier to find on one line)

from ninjafix.logs.signature import SLASH, signatures

_BRAND = "(?:GeForce)?"
_MODEL = r"[RG]TX(?:PRO|A)?\d{4}(?:Ada)?|G?[ABHPV][1238]00|GB10|A[134]0|H20|L40?|T4"

CLUES = [
    *signatures(
        "installing",
        "Getting requirements to build",
        "pip-build-env-",
        "get_requires_for_build",
        "Preparing metadata (",
        "setup.py",
        "subprocess-exited-with-error",
        "build isolation",
        "bdist_wheel",
        "build_meta",
    ),
    *signatures(
        "package",
        "Building wheel for <package> (",
        "Failed to build <=[`']><package><=[=@']>",
        "/pip-install-<=\\w{8}>/<package>_<=[0-9a-f]{32}>",
    ),
    *signatures(
        "package",
        r"Collecting <package=[A-Za-z0-9][\w.-]{0,60}?><=(?:==[\w.]{1,20})?>"
        r"<=(?:Downloading|Usingcached)[\w.-]{1,80}\.tar\.gz>",
    ),
    *signatures(
        "local",
        "Processing <=[./]|[A-Za-z]:>",
        "Obtaining file:",
        "pip-req-build-",
        "Running command git",
    ),
    *signatures(
        "fetched",
        r"Downloading <=[\w.:/%+-]{1,250}?\.tar\.gz>",
        r"Using cached <=[\w.:/%+-]{1,250}?\.tar\.gz>",
        "Failed to build '<=[\\w.-]{1,60}(?:==|'when)>",
    ),
    *signatures("project", "Failed to build 'file://<directory=/[^':]{1,250}>' when"),
    *signatures("editable", "requirements to build editable"),
    *signatures("pip", "when getting requirements to build"),
    *signatures("failed-wheel", "Failed building wheel for <package>"),
    *signatures(
        "pip",
        "pip-build-env-",
        "subprocess-exited-with-error",
        "Building wheel",
        "Getting requirements",
    ),
    *signatures("setuptools", "running build_ext", "build/temp.", "build\\temp."),
    *signatures("setuptools", "Error compiling objects for extension"),
    *signatures(
        "directory",
        f"Emitting ninja build file <directory>{SLASH}build.ninja",
        "ninja: Entering directory '<directory><='>",
        "Error: <directory=/[^:',]{1,200}?/torch_extensions/[^:',]{1,120}>/<=[\\w.]+\\.so:>",
        f"lock file '<directory>{SLASH}lock'",
    ),
    *signatures("jit", "torch_extensions", "Error building extension", "_jit_compile"),
    *signatures(
        "script", "Traceback (most recent call last): File '<script=[^'<]{1,200}\\.py>', line"
    ),
    *signatures("python", r"/python<python=3\.\d\d?><=/|-[A-Za-z]>"),
    *signatures(
        "python", r"<=(?<![\w/-])(?=P)|Using|version|-V>Python <python=[23]\.\d\d?><=\.\d>"
    ),
    *signatures("windows", "site-packages\\", "cl.exe", "nvcc.exe", "WinError", "['where', 'cl']"),
    *signatures("windows", "Microsoft Visual C++", "Visual Studio<=\\\\|version!>"),
    *signatures("windows", "Emitting ninja build file <=[A-Za-z]:>"),
    *signatures("windows", "temp.win", ":\\Users\\", "error LNK", "error C<=\\d{4}:>"),
    *signatures(
        "rocm", "hipcc", "/opt/rocm", "-DUSE_ROCM=1", "<=\\w>.hip<=[:.]>", "when compiling for gfx"
    ),
    *signatures(
        "rocm",
        "PYTORCH_ROCM_ARCH",
        "rocm-smi",
        "Radeon",
        "libamdhip",
        "AMD Instinct",
        "<=\\d>+rocm",
    ),
    *signatures("arm", "aarch64", "sbsa-linux"),
    *signatures("jetson", "JetPack", "tegra", "l4t", whole=True),
    *signatures("jetson", "Jetson"),
    *signatures("orin", "Orin", whole=True),
    *signatures("gpu", f"NVIDIA <={_BRAND}><gpu={_MODEL}><=.?>", f"Tesla <gpu={_MODEL}><=.?>"),
    *signatures("driver", r"system is too old (found version <driver=\d{4,5}>"),
    *signatures("driver", r"Driver Version: <=[\d.]{3,12}> CUDA Version: <driver=\d\d\.\d>"),
    *signatures("installed", r"Successfully installed <installed=[A-Za-z][\w.-]{0,60}?><=-\d>"),
    *signatures("torch", r"torch<=-?><torch=[0-3]\.\d\d?\.\d\+(?:cpu|xpu|cu1\d\d|rocm\d\.\d)>"),
    *signatures("windows", "<=[A-Z]>:/Users/"),
    *signatures("spark", "DGX Spark"),
    *signatures("unpacked", "pip-install-"),
    *signatures("compiling", "TORCH_EXTENSION_NAME", "running build_ext", "Building wheel", "nvcc"),
    *signatures("compiling", "Building extension module", "subcommand failed", "cc1plus"),
    *signatures(
        "importing-build", "_import_module_from_library", "imp.find_module", "_run_ninja_build"
    ),
    *signatures("build-failed", "Error building extension", "build stopped"),
    *signatures("bumped", "Bumping to version", "re-building as"),
    *signatures("no-gpu", "No CUDA runtime is found", "_get_cuda_arch_flags"),
    *signatures("arch-flags", "_get_cuda_arch_flags"),
    *signatures(
        "torch-lacks-gpu",
        "sm_<capability=\\d{2,3}> is not compatible with the current PyTorch installation",
        "PyTorch no longer supports this GPU because it is too old",
        "Minimum and Maximum cuda capability supported by this version of PyTorch",
        "The minimum cuda capability supported by this library is",
        "was built for compute capabilit",
        "warnings.warn(incompatible_device_warn",
    ),
    *signatures(
        "ninja-version",
        "MAX_JOBS=N) <=1\\.\\d\\d?\\.\\d>",
        "<=(?<!ninja)(?<!ninja-)(?<!version)1\\.\\d\\d\\.\\d>.git.kitware.jobserver",
    ),
    *signatures(
        "ninja-version",
        "1.1<=\\d\\.\\d(?=[gc]\\+\\+|gcc|creating|Loading|Traceback|x86_64|/)>",
        "1.<=[89]\\.\\d(?=[gc]\\+\\+|gcc|creating|Loading|Traceback|x86_64|/)>",
        whole=True,
    ),
    *signatures("ninja-ran", "[1/<=\\d+\\]>", "ninja: build stopped", "ninja: no work to do"),
    *signatures(
        "whole-function", "if baton.try_acquire():"
    ),  # pytest prints lines that did not run
    *signatures("traceback", "Traceback (most recent call last)"),
    *signatures("no-cl", "Error checking compiler version for cl: [WinError 2]"),
    *signatures(
        "installer", "pip install", "Collecting", "setup.py", "bdist_wheel", "Building wheel"
    ),
    *signatures(
        "installer",
        "subprocess-exited-with-error",
        "pip/_",
        "pip\\_",
        "Failed to <=download|fetch>",
    ),
    *signatures("installer", "Guessing wheel URL"),
    *signatures(
        "uv", "uv pip install", "uv sync", "/uv/builds-v", "\\uv\\cache", "No solution found when"
    ),
    *signatures(
        "network",
        "after connection broken by",
        "Could not fetch URL",
        "the ssl module in Python is not available",
    ),
    *signatures(
        "guessed",
        r"Guessing wheel URL: <=[^']{1,200}?/><package=\w{1,60}><=-\d[\w.]{1,20}(?:\+|%2B|-cp)>",
    ),
    *signatures("from-source", "Precompiled wheel not found"),
    *signatures("cpu-torch", r"<=[Tt]orch(?!vision|audio|[_-][a-z])[^+]{0,200}?\d>+cpu"),
    *signatures("torch", "torch.__version__ = <torch>", "PyTorch<=(?:version)?:?><torch>"),
    *signatures(
        "torch",
        r"Requirement already satisfied: torch<=(?:[<=!~][\d.,<=!]{1,20})?in[^(]{1,200}(?:\(from[^)]{1,200}\))?\(><torch>",
    ),
    *signatures(
        "toolkit",
        r"Cuda compilation tools, release <toolkit=\d\d?\.\d>",
        r"/cuda-<toolkit=\d\d?\.\d>/bin/nvcc",
        r"Toolkit<=[/\\]+CUDA[/\\]+v><toolkit=\d\d?\.\d>",
    ),
    *signatures(
        "compiler",
        r"/include/c++/<compiler=\d\d?><=[/.]>",
        r"<=[/\\]>MSVC<=[/\\]+><compiler=14\.\d\d>",
    ),
    *signatures("old-msvc", r"Microsoft Visual Studio <=1[0-4]\.0[/\\]|[/\\]+2017>"),
    *signatures("crashed", "Segmentation fault"),
    *signatures("python-2", "Python 2.<=[67]>"),
    *signatures(
        "macos", "macosx", ".dylib", "-darwin.so", "/opt/homebrew/", "<=(?<![A-Z])[':(]>/Users/"
    ),
    *signatures(
        "embedded", r"<='><directory=[A-Z]:\\[^:',]{1,200}?python_embedd?ed>\Lib\site-packages"
    ),
    *signatures("powershell", "PS <=[A-Z]>:\\", "name of a cmdlet", "CategoryInfo"),
    *signatures("windows", "PS <=[A-Z]>:\\", "name of a cmdlet", "internal or external command"),
    *signatures(
        "windows", "DLL load failed", "不是内部或外部命令", "python.exe", "<=[)'][A-Z]>:\\<=\\w>"
    ),
    *signatures("extension", "Error building extension '<extension=\\w{1,80}><='>"),
    *signatures("packaged", ".cpython-<=\\d{2,3}[mt]?-[\\w-]{1,30}\\.so>", ".abi3.so"),
    *signatures("success", "Loading extension module", "Time to load"),
    *signatures("loaded", "Loading extension module", "Time to load"),
    *signatures(
        "success", "Successfully installed", "Successfully built", "Finished processing dep"
    ),
]
