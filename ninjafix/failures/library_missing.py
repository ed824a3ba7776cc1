"""A library that the linker or the dynamic loader cannot find."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Iterator

from ninjafix.command.call import Call
from ninjafix.command.flags import INPUT, NVCC
from ninjafix.edit.paths import is_stubs, rpaths_of
from ninjafix.failures import masked
from ninjafix.failures.common import (
    CHECK,
    DOCTOR,
    LIBRARY,
    MASK,
    SYMBOL,
    BuildContext,
    CondaInstall,
    Facts,
    Failure,
    Finding,
    Findings,
    Hit,
    Host,
    Manual,
    Messages,
    Missing,
    PackageContext,
    Remedy,
    Retry,
    RunAgain,
    Stage,
    Step,
    edit,
    reinstall,
)
from ninjafix.failures.common.cuda_dirs import (
    common_library_roots,
    is_right_runtime,
    library_dirs,
    torch_loads,
)
from ninjafix.machine import libraries
from ninjafix.machine.binaries import expand_origin, read_binary
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Raw
from ninjafix.model.targets import names_gpu_target
from ninjafix.toolchain import remedies
from ninjafix.toolchain.libraries import library_linked_as
from ninjafix.toolchain.torch_builds import install_torch, lacks_cuda

CODE = "library-missing"


_TORCH_OR_CUDA = re.compile(rf"(lib)?(c10|torch|caffe2|{libraries.CUDA_LIBRARY.pattern})")


_CUDA_FUNCTION = r"(cu(?:rand|blas|sparse|solver|fft|dnn)|nvrtc|nccl)[A-Z]\w*"
_CUDA_MAJOR = re.compile(r"lib(?:cudart|cublas|cublasLt|nvrtc|nvJitLink|cupti)\.so\.(\d+).*")

FAILURE = Failure(
    CODE,
    rank=350,
    summary="A library cannot be found.",
    cure=Retry(
        "Add its directory with -L and an rpath. conda has lib, not lib64; pip's wheels have "
        "only versioned names; libcuda is in the toolkit's stubs."
    ),
    wrong="Do not set LD_LIBRARY_PATH, which -l does not search, or add links in /usr/lib.",
    examples=(
        "/usr/bin/ld: cannot find -lcudart",
        "ImportError: libcudart.so.12: cannot open shared object file",
    ),
    details=["Not found: {library}."],
    messages=[
        Messages(
            *(
                f"{phrase} -l<=:?><library>"
                for phrase in (
                    "cannot find",
                    "unable to find library",
                    "library not found for",
                    "找不到",
                    "ne peut trouver",
                    "ne peut pas trouver",
                    "no se puede encontrar",
                    "невозможно найти",
                    "impossibile trovare",
                    "não foi possível localizar",
                )
            ),
            ": -l<library> <=(?:kannnichtgefunden)>",
            "-l<library> が見つかりません",
            "ld: library '<library>' not found",
            "LNK1181: <=[^']{0,60}'+(?:[^']{0,200}\\\\)?><library=[\\w.+-]{1,60}?>.lib",
            "LNK1104: <=[^']{0,60}'+><library=[\\w.+-]{1,60}?>.lib",
        ),
        Messages(
            "DLL load failed while importing <module>:",
            "DLL load failed while importing <module>",
            "DLL load failed:",
            "Could not find module '<=[^']{1,250}\\.pyd>' (or one of its dependencies)",
            general=True,
            summary="Windows could not load the compiled module, or a DLL that it needs.",
        ),
    ],
    missing=[Missing(LIBRARY, "lib.*", general=True), Missing(SYMBOL, _CUDA_FUNCTION)],
    of_package=True,
    stage=Stage.SEARCH_PATHS,
    when_built=True,
    of_machine=True,
)


def in_log(hit: Hit) -> Hit:
    is_unbuilt = hit.code == CODE and re.fullmatch(
        masked.BUILT_AT_IMPORT, hit.facts.get("module", "")
    )
    return hit._replace(code=MASK) if is_unbuilt else hit


def describe(host: Host, facts: Facts) -> str:
    if facts["name"]:
        return (
            f"The binary calls {facts['name']}, and was linked without its "
            "library, or an older copy is loaded."
        )
    major = _CUDA_MAJOR.fullmatch(facts["library"])
    return f"The binary was built for CUDA {major[1]}, which is not there." if major else ""


def remedy(host: Host, facts: Facts) -> Remedy | None:
    library = facts["library"]
    function = re.fullmatch(_CUDA_FUNCTION, facts["name"])
    common = library_linked_as(library)
    if function:
        return RunAgain(
            f"Build it again with -l{function[1]}: add it to libraries= in setup.py, or give "
            f"ninjafix --add-flag link:-l{function[1]}."
        )
    if ".so" in library or not library:
        return _when_loaded(host, facts)
    if common:
        return remedies.library_anywhere(common)
    if library == "stdc++":
        return Manual("On Linux install g++; on macOS pass -stdlib=libc++.", DOCTOR)
    return (
        Retry("Add the folder that has its .lib file to the variable LIB.")
        if host.windows
        else None
    )


def _when_loaded(host: Host, facts: Facts) -> Remedy:
    library = facts["library"]
    owner = facts["owner"]
    if not library:
        text = (
            "Import torch before it. If that is done, it was built for another torch or CUDA "
            "version: install a wheel made for yours, or build it here."
        )
        return (
            reinstall.for_logged(host, facts, text)
            if owner
            else Manual(text, (*CHECK, *host.options))
        )
    if re.match(r"lib(?:c10|torch)\w*\.so", library):
        text = "Import torch before the extension: that loads torch's libraries."
        return Manual(text, ("python", "-c", f"import torch, {owner}")) if owner else RunAgain(text)
    if library.startswith(libraries.DRIVER_LIBRARIES):
        text = "It is part of the NVIDIA driver. Install that; in Docker, pass --gpus all."
        return Manual(text, ("nvidia-smi",))
    text = "Install that version of the library, or rebuild against the one that is installed."
    if _CUDA_MAJOR.fullmatch(library) and lacks_cuda(host):
        return install_torch(host)
    if _TORCH_OR_CUDA.match(library):
        return (
            reinstall.for_logged(host, facts, text) if owner else reinstall.for_unknown(text, host)
        )
    return _system_library(library, host)


def _system_library(file: str, host: Host) -> Remedy:
    common = library_linked_as(file[3:].partition(".")[0])
    if host.windows:
        return Manual(f"Install {file}, or give its folder to os.add_dll_directory.")
    if common:
        text = f"Install it. With dnf the package is {common.dnf}, and with conda {common.conda}."
        return Manual(text, ("sudo", "apt", "install", common.apt))
    text = f"Install {file}, or add its folder to LD_LIBRARY_PATH. This finds its package:"
    return Manual(text, ("apt-file", "search", file))


def in_build(context: BuildContext) -> Findings:
    reported = {symptom.facts.get("library", "") for symptom in context.symptoms(CODE)}
    for step in (step for step in context.steps if step.call.links and not context.windows):
        call = step.call
        needed = {name for name in reported if ".so" in name}
        if context.state.is_built:
            needed.update(_needed_by_binaries(context))
        else:
            needed.update(_linked_by_path(context, call))
        unlinked = [] if context.state.is_built else call.values("library")
        for name in unlinked:
            found = libraries.find_for_linker(name, _link_dirs(context, call))
            if found and is_right_runtime(context, found):
                soname = libraries.soname_of(found) or ""
                if soname.startswith("libcudart"):
                    needed.add(soname)
            elif name in reported or libraries.CUDA_LIBRARY.match(name) or name == "c10_cuda":
                yield _for_linker(context, call, name, found)
        for soname in sorted(needed):
            found_by_loader = libraries.is_loadable(soname, _rpaths(context, step))
            is_missing = soname in reported or not (found_by_loader or torch_loads(context, soname))
            is_missing = is_missing and not context.policy.no_rpath
            if is_missing and not soname.startswith(libraries.DRIVER_LIBRARIES):
                yield _for_loader(context, call, soname)
        if not context.state.is_built and (
            context.automatic_policy.edits or context.user_policy.nvcc
        ):
            yield from _shadowed(context, step)


def _rpaths(context: BuildContext, step: Step) -> list[str]:
    return [expand_origin(rpath, context.path(step.output)) for rpath in rpaths_of(step.call)]


def _shadowed(context: BuildContext, step: Step) -> Findings:
    """Report a project's library that is hidden by a folder added for CUDA, like conda's `lib`."""
    before = replace(
        context, user_policy=context.user_policy._replace(nvcc=None), automatic_policy=Policy()
    )
    old = before.steps[context.steps.index(step)]
    for name in (n for n in old.call.values("library") if not libraries.CUDA_LIBRARY.match(n)):
        own = libraries.find_for_linker(name, _link_dirs(before, old.call))
        if not own:
            continue
        soname = libraries.soname_of(own) or os.path.basename(own)
        loaded = libraries.find_in_dirs(soname, _rpaths(context, step))
        was_loaded = libraries.find_in_dirs(soname, _rpaths(before, old))
        now = [libraries.find_for_linker(name, _link_dirs(context, step.call))]
        now += [loaded] if loaded != was_loaded else []
        others = [path for path in now if path and not os.path.samefile(path, own)]
        if others:
            folder = os.path.normpath(os.path.dirname(own))
            cure = edit(f"Search {folder} first.", lib_dirs=(folder,))
            yield Finding(CODE, f"{others[0]} would be used instead of {own}.", cure)


def _link_dirs(context: BuildContext, call: Call) -> list[str]:
    dirs = [context.path(directory) for directory in call.values("lib_dir")]
    toolkit = (
        context.machine.toolkit(call.program, context.directory) if call.family == NVCC else None
    )
    return dirs + [
        f"{d}{stubs}" for d in (toolkit.lib_dirs if toolkit else ()) for stubs in ("", "/stubs")
    ]


def _linked_by_path(context: BuildContext, call: Call) -> Iterator[str]:
    """CMake names CUDA's libraries by their paths, and gives the toolkit's folder no rpath."""
    for path in (path for path in call.values(INPUT) if path.endswith(".so")):
        if libraries.CUDA_LIBRARY.match(os.path.basename(path), 3):
            yield from filter(None, [libraries.soname_of(context.path(path))])


def _needed_by_binaries(context: BuildContext) -> Iterator[str]:
    for binary in filter(None, map(read_binary, context.state.binaries)):
        for soname in binary.needed:
            is_cuda = libraries.CUDA_LIBRARY.match(soname, 3)
            if is_cuda and not libraries.is_loadable(soname, binary.rpaths):
                yield soname


def _for_linker(context: BuildContext, call: Call, name: str, wrong: str | None) -> Finding:
    message = f"The linker cannot find -l{name}."
    if wrong:
        message = f"-l{name} finds {wrong}, which is not from CUDA {context.cuda_major}."
    if name == "c10_cuda" and context.torch:
        message += f" {context.torch} has no CUDA support."
        return Finding(CODE, message, install_torch(context.host))
    # The system's copy comes first, even under a versioned name: libEGL must match the driver.
    common = [*libraries.system_dirs(), *(f"{root}/lib" for root in common_library_roots(context))]
    dirs = library_dirs(context, _link_dirs(context, call))
    for directory in common + dirs if library_linked_as(name) else dirs:
        path = libraries.library_in(name, directory)
        if path and is_right_runtime(context, path):
            # The folder is searched last, so use a versioned name to skip a wrong library.
            file = (wrong and libraries.soname_of(path)) or os.path.basename(path)
            files = ((name, file),) if ".so." in file else ()
            link = edit(f"Link {path}.", fallback_lib_dirs=(directory,), library_files=files)
            return Finding(CODE, message, link)
    return Finding(CODE, message, _how_to_get(context, name))


def _for_loader(context: BuildContext, call: Call, soname: str) -> Finding:
    message = f"The binary needs {soname}, which the loader cannot find."
    linked = _link_dirs(context, call)
    for directory in [*linked, *library_dirs(context, linked)]:
        if os.path.isfile(f"{directory}/{soname}") and not is_stubs(directory):
            text = f"Record {directory} in the binary, as an rpath."
            return Finding(CODE, message, edit(text, rpaths=(os.path.normpath(directory),)))
    return Finding(CODE, message, _how_to_get(context, soname[3:]))


def _how_to_get(context: BuildContext, name: str) -> Remedy:
    common = library_linked_as(name)
    if common:
        return remedies.library(context.machine, common)
    if name == "nvToolsExt":
        text = "New toolkits have only nvtx3/nvToolsExt.h, which needs no library. Add this option:"
        return Manual(text, ("--remove-flag", "link:-lnvToolsExt"))
    if libraries.CUDA_LIBRARY.match(name):
        return remedies.cuda_part(context.machine, name.partition(".")[0], context.cuda_version)
    return Manual(f"Install lib{name}, or name its directory with -L DIR.")


def in_package(context: PackageContext) -> Findings:
    def missing(path: Path) -> list[str]:
        return [name for name, file in context.libraries(path).items() if file is None]

    broken = context.affected(missing) if context.torch else {}
    for path, names in broken.items():
        # Codecs and other system libraries are often for a part that is loaded only if they exist.
        is_chosen_at_run_time = len(context.variants(path)) > 1 or names_gpu_target(
            context.name_of(path)
        )
        is_essential = len(broken) == len(context.loadable) or any(map(_TORCH_OR_CUDA.match, names))
        is_core = bool(re.search(r"[_-]core\d*\.", path.name))  # as torchcodec has for each FFmpeg
        if context.is_imported(path) or is_core or (is_essential and not is_chosen_at_run_time):
            yield _for_package(context, path, names)
            return


def _ffmpeg(context: PackageContext, path: Path) -> Remedy:
    """Its variants are numbered by the major version of FFmpeg."""
    python = context.machine.python
    numbers = (re.search(r"(\d+)\.", each.name) for each in context.variants(path))
    newest = max((int(number[1]) for number in numbers if number), default=0)
    wanted = f"ffmpeg<{newest + 1}" if newest else "ffmpeg"
    if os.path.isdir(os.path.join(python.prefix, "conda-meta")):
        return CondaInstall("Install FFmpeg:", (wanted,), python.prefix)
    text = (
        "With root, install the system's ffmpeg. Or install it like this, and then add "
        "~/.local/ffmpeg/lib to LD_LIBRARY_PATH:"
    )
    return CondaInstall(text, (wanted,), Raw("~/.local/ffmpeg"), create=True)


def _for_package(context: PackageContext, path: Path, names: list[str]) -> Finding:
    message = f"{context.name_of(path)} needs {', '.join(names[:4])}, which the loader cannot find."
    if context.torch and any(map(_TORCH_OR_CUDA.match, names)):
        other = f"another CUDA than {context.torch.description}"
        message += f" It was built for {other if context.torch.cuda else 'a torch with CUDA'}."
        return Finding(CODE, message, context.remedy())
    if any(name.startswith("libav") for name in names):
        return Finding(CODE, message, _ffmpeg(context, path))
    return Finding(CODE, message, _system_library(names[0], context.host))
