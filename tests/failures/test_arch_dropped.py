"""Real nvcc decides each case. Only the tests marked `gpu` run the kernels."""

import shutil
import subprocess
from pathlib import Path

import pytest

from ninjafix.command.words import apply_edits
from ninjafix.edit.editor import Editor
from ninjafix.failures.arch_dropped import in_build
from ninjafix.failures.kernels.target_moves import CHOSEN_FOR_CMAKE
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from ninjafix.model.targets import CHOSEN_TARGETS
from tests.failures.support import Case, edits, gencode, nvcc, says, table
from tests.support import extensions, fakes, tools
from tests.support.kernels import LOCKSTEP, guarded, kernel
from tests.support.project import KERNEL, snapshot

slow = pytest.mark.slow

AMPERE_UP = "__CUDA_ARCH__ >= 800"
ONLY_AMPERE = guarded("__CUDA_ARCH__ == 800")
BEFORE_VOLTA = guarded("__CUDA_ARCH__ < 700")
FAMILY = guarded("__CUDA_ARCH_FAMILY_SPECIFIC__ == 1000")
# nvcc can say nothing of its kernel until the first error has added a header.
EMPTY_AFTER_A_RETRY = guarded(AMPERE_UP, before="std::vector<int> values;")
GENERIC = "__global__ void generic(int* x) { *x += 1; }\n"
DISPATCH = "bool is_new(cudaDeviceProp* gpu) { return gpu->major >= 8; }\n"
ATOMIC_ADD = """
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600
__device__ double atomicAdd(double* p, double v) { return *p += v; }
#endif
"""
CUB = """
#include <cub/device/device_for.cuh>
struct Nothing { __device__ void operator()(int) {} };
void bulk() { cub::DeviceFor::Bulk(1, Nothing()); }
"""
HELPER = "__device__ void f(int* x)"
REDUCE = "v = __reduce_add_sync(~0u, v);"
STEP = "if (t < d) s[t] += s[t + d];"
OPTIONAL = says(Manual, "do not need it", advisory=True)
REFUSED = says(Manual, "Use a release of the project that supports this GPU")
SUSPECTED = says(Manual, "seems to choose its kernels", advisory=True)


def moved(source, authors, to, home="$wheels", flags="", **files):
    """The author's targets, replaced by --arch."""
    command = nvcc(home, f"{gencode(*authors)} {flags}")
    files = {name.replace("_", "."): text for name, text in files.items()}
    return Case(command, files={"k.cu": source, **files}, options=Policy((f"sm_{to}",)))


def chosen(source, *targets, gpu=()):
    """The targets that `run` gave to torch."""
    env = {CHOSEN_TARGETS: " ".join(f"sm_{target}" for target in targets)}
    command = nvcc("$wheels", gencode(*targets))
    return Case(command, files={"k.cu": source}, env=env, options=Policy(gpu=gpu))


def returning(otherwise):
    branches = f"#if {AMPERE_UP}\nreturn __ldg(x) + 1;\n#else\nreturn {otherwise};\n#endif"
    return kernel("*x = next(x);", f"__device__ int next(int* x) {{\n{branches}\n}}")


def stubbed(head, stub="", condition=AMPERE_UP):
    real = f"{head} {{\n*x += 1;\n}}"
    return f"#if !defined(__CUDA_ARCH__) || {condition}\n{real}\n#else\n{head} {{\n{stub}\n}}\n#endif\n"


def losing(statements, rest="x[threadIdx.x] = v + 1;"):
    return kernel(f"int v = x[threadIdx.x], i = 0;\n#if {AMPERE_UP}\n{statements}\n#endif\n{rest}")


def by_cmake(source, number, env):
    flag = f"'--generate-code=arch=compute_{number},code=[compute_{number},sm_{number}]'"
    return Case(nvcc("$wheels", flag), files={"k.cu": source}, env=env, options=Policy(gpu=("T4",)))


def summing(loop):
    return kernel(f"__shared__ int s[64]; int t = threadIdx.x; s[t] = x[t];\n{loop}\n*x = s[0];")


def built_from(target, virtual, emulated="", code=""):
    return edits(
        code,
        virtual_targets=(("k.cu", str(target), f"compute_{virtual}"),),
        emulated_targets=(("k.cu", f"compute_{emulated}"),) if emulated else (),
    )


REPORTS = {
    "a macro from an own header, and a branch that only reports": (
        moved(
            guarded("HAS_MMA", 'printf("no"); assert(0); __trap();', '#include "arch.h"'),
            [80],
            75,
            arch_h=f"#include <cassert>\n#include <cstdio>\n#define HAS_MMA ({AMPERE_UP})",
        ),
        REFUSED,
    ),
    "no #elif for the new target": (
        moved(guarded("__CUDA_ARCH__ == 800\n*x += 1;\n#elif __CUDA_ARCH__ == 750"), [75, 80], 90),
        built_from(90, 80),
    ),
    "an empty helper that is not inlined": (
        moved(
            kernel("f(x);", f"__device__ void f(int* x) {{\n#if {AMPERE_UP}\n*x += 1;\n#endif\n}}"),
            [80],
            75,
            flags="-G -rdc=true",
        ),
        REFUSED,
    ),
    "a helper that returns a default": (moved(returning("0"), [80], 75), REFUSED),
    "a constant that turns the code off": (
        moved(
            kernel(f"#ifdef __CUDA_ARCH__\nif ({AMPERE_UP})\n*x += 1;\n#endif", GENERIC), [80], 75
        ),
        REFUSED,
    ),
    "a kernel that is left out": (
        moved(f"#if !defined(__CUDA_ARCH__) || {AMPERE_UP}\n{KERNEL}\n#endif", [80], 75),
        REFUSED,
    ),
    "lost statements": (
        moved(kernel("*x -= 1;\n#if __CUDA_ARCH__ < 900\n*x += 2;\n#endif"), [80], 90),
        built_from(90, 80),
    ),
    "stub: a kernel": (moved(stubbed("__global__ void k(int* x)"), [80], 75), REFUSED),
    "stub: a template that asserts": (
        moved(
            "#include <cassert>\n"
            + stubbed("template <int N = 1>\n__global__ void k(int* x)", "assert(false); return;")
            + "void go() { k<2><<<1, 1>>>(0); }",
            [80],
            75,
        ),
        REFUSED,
    ),
    "stub: a helper": (moved(kernel("f(x);", stubbed(HELPER)), [80], 75), REFUSED),
    "stub: a helper of a kernel that does more": (
        moved(kernel("x[1] += 1; f(x);", stubbed(HELPER)), [80], 75),
        REFUSED,
    ),
    "stub: for all but one target": (
        moved(kernel("f(x);", stubbed(HELPER, "", "__CUDA_ARCH__ == 800")), [80], 90),
        built_from(90, 80),
    ),
    "result: lost": (moved(losing(REDUCE), [80], 75), REFUSED),
    "result: lost, with run's target": (chosen(losing(REDUCE), 75, gpu=("T4",)), REFUSED),
    "result: lost, and an older target lacks it too": (
        moved(losing(REDUCE).replace("800", "900"), [90], 80),
        REFUSED,
    ),
    "result: kept without hints": (
        moved(
            losing('int* p = x + v;\nasm("prefetch.L2 [%0];" :: "l"(p));\n__nanosleep(9);'),
            [80],
            75,
        ),
        OPTIONAL,
    ),
    "result: kept by the loop that follows": (
        moved(
            losing("for (; i < v; i += 2) x[i] = x[i + 1] = 0;", "while (i < v) x[i++] = 0;"),
            [80],
            75,
        ),
        OPTIONAL,
    ),
    "result: never stored": (moved(losing("v = v * v;", "i = v; *x += 1;"), [80], 75), OPTIONAL),
    "run's target for CMake": (by_cmake(guarded(AMPERE_UP), 75, {CHOSEN_FOR_CMAKE: "75"}), REFUSED),
    "lockstep in a loop, inside one with a barrier": (
        moved(
            summing(f"while (*x) {{ __syncthreads(); for (int d = 16; d; d /= 2) {STEP} }}"),
            [60],
            90,
        ),
        built_from(90, 75, emulated=60, code="meaning-changed"),
    ),
    "a retired target": (moved(BEFORE_VOLTA, [60], 90), built_from(90, 75, emulated=60)),
    "a family target": (moved(FAMILY, ["100f"], 100), built_from(100, "100f")),
    "older PTX that stands in": (
        Case(
            nvcc("$cuda_12_4", gencode(120)),
            files={"k.cu": guarded("__CUDA_ARCH__ >= 1200")},
            options=Policy(gpu=("12.0",)),
            applied=Policy(drop_targets=("sm_120",), add_targets=("compute_90",)),
        ),
        says(Manual, "toolchain install"),
    ),
    "run's target, too old": (chosen(guarded(AMPERE_UP), 75, gpu=("T4",)), REFUSED),
    "run's target, without its suffix": (
        chosen(FAMILY, 100, gpu=("10.0",)),
        built_from(100, "100f"),
    ),
    "run's guess, with no GPU known": (
        chosen(guarded(AMPERE_UP), 75, 80),
        edits(drop_targets=("sm_75", "compute_75")),
    ),
    "a host that chooses between kernels": (
        moved(guarded(AMPERE_UP), [80], 75, other_cu=GENERIC + DISPATCH),
        SUSPECTED,
    ),
    "Python that chooses between kernels": (
        moved(guarded(AMPERE_UP, "", GENERIC), [80], 75, ops_py="cuda.get_device_capability()"),
        SUSPECTED,
    ),
    "a kernel for a type that the GPU lacks": (
        moved(guarded(AMPERE_UP, "", GENERIC).replace("kernel", "add_bfloat16"), [80], 75),
        SUSPECTED,
    ),
    "a host with no kernel left to choose": (
        moved(guarded(AMPERE_UP, "", DISPATCH), [80], 75),
        REFUSED,
    ),
    "lockstep, with CUDA 12": (
        moved(LOCKSTEP, [52, 61], 90, "$cuda_12_4"),
        built_from(90, 61, code="meaning-changed"),
    ),
    "lockstep, with run's target": (
        chosen(LOCKSTEP, 90, gpu=("H100",)),
        built_from(90, 75, emulated=60, code="meaning-changed"),
    ),
    "lockstep, with run's target and a helper for old GPUs": (
        chosen(stubbed(HELPER, "atomicAdd(x, 1);") + LOCKSTEP, 90, gpu=("H100",)),
        built_from(90, 75, emulated=60, code="meaning-changed"),
    ),
    "lockstep that cannot be kept": (
        moved(LOCKSTEP + CUB, [60], 90),
        says(Manual, "Add __syncwarp()", "meaning-changed"),
    ),
}
SILENT = {
    "a real fallback": moved(returning("*x + 1"), [80], 75),
    "a helper for old GPUs": moved(kernel("atomicAdd((double*)x, 1.0);", ATOMIC_ADD), [52], 90),
    "a condition that still holds": moved(guarded(AMPERE_UP), [80], 90),
    "a template that nothing uses": chosen(
        f"template <class T> __global__ void k(T* x) {{\n#if {AMPERE_UP}\n*x = 1;\n#endif\n}}{KERNEL}",
        75,
    ),
    "a kernel that the author too leaves empty": moved(
        guarded(AMPERE_UP, "", GENERIC), [70, 80], 75
    ),
    "targets that nothing changed": Case(
        nvcc("$wheels", gencode(75)), files={"k.cu": guarded(AMPERE_UP)}, options=Policy(std=17)
    ),
    "volatile memory, from an author who knew Volta": moved(LOCKSTEP, [60, 70], 90),
    "stub: none, but a real second helper": moved(
        kernel("f(x);", stubbed(HELPER, "atomicAdd(x, 1);")), [80], 75
    ),
    "the user's target for CMake": by_cmake(guarded(AMPERE_UP), 75, {"CUDAARCHS": "75"}),
    "a barrier before each step": moved(
        summing(f"for (int d = 32; d; d >>= 1) {{ __syncthreads(); {STEP} }}"), [61], 90
    ),
    "a sum with barriers": chosen(
        LOCKSTEP.replace(
            "if (t < step) s[t] += s[t + step];", "{ s[t] += s[t + 1]; __syncthreads(); }"
        ),
        90,
    ),
}


@slow
@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@slow
@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def machine_code(binary, name):
    """The instructions of one kernel for sm_90."""
    cuobjdump = tools.tool("cuobjdump") / "bin/cuobjdump"
    subprocess.run([cuobjdump, "-xelf", "sm_90", binary], cwd=binary.parent, check=True)
    (cubin,) = binary.parent.glob("*.sm_90*.cubin")
    listing = subprocess.check_output(["readelf", "-x", f".text.{name}", cubin], text=True)
    cubin.unlink()
    return [line for line in listing.splitlines() if line.startswith("  0x")]


def compiled(folder, source, *flags):
    folder.mkdir()
    (folder / "k.cu").write_text(source)
    program = tools.wheel_toolkit() / "bin/nvcc"
    subprocess.run([program, *flags, "k.cu"], cwd=folder, check=True)
    return folder


@slow
def test_fix_keeps_the_authors_code(ninjafix, cuda_project, cuda_home, tmp_path):
    project = cuda_project(cuda_home, gencode(80), {"k.cu": ONLY_AMPERE})
    assert "arch-dropped" in ninjafix("fix", "--json", "--arch", "9.0", project).codes
    right = compiled(tmp_path / "right", kernel("*x += 1;"), "-c", gencode(90)) / "k.o"
    assert machine_code(project.binary, "_Z6kernelPi") == machine_code(right, "_Z6kernelPi")
    built = snapshot(project.dir)
    assert ninjafix("fix", "--json", "--arch", "9.0", project).codes == []
    assert snapshot(project.dir) == built


@slow
def test_cuda_13_gives_the_machine_code_of_old_ptx(ninjafix, cuda_project, cuda_home, tmp_path):
    project = cuda_project(cuda_home, gencode(60), {"k.cu": LOCKSTEP})
    assert "meaning-changed" in ninjafix("fix", "--json", "--fast", "--gpu", "H100", project).codes
    folder = compiled(tmp_path / "by-hand", LOCKSTEP, "-ptx", "-arch=compute_75")
    ptx, code = (folder / "k.ptx").read_text(), {}
    for target in ("sm_60", "sm_75"):
        (folder / "k.ptx").write_text(ptx.replace("sm_75", target))
        assemble = [
            cuda_home / "bin/nvcc",
            "-fatbin",
            "-gencode=arch=compute_75,code=sm_90",
            "k.ptx",
        ]
        subprocess.run(assemble, cwd=folder, check=True)
        code[target] = machine_code(folder / "k.fatbin", "_Z3sumPViPii")
    assert machine_code(project.binary, "_Z3sumPViPii") == code["sm_60"] != code["sm_75"]


@slow
def test_an_empty_kernel_is_never_verified(ninjafix, cuda_project, cuda_home):
    project = cuda_project(cuda_home, gencode(80), {"k.cu": EMPTY_AFTER_A_RETRY})
    assert "arch-dropped" in ninjafix("fix", "--json", "--gpu", "T4", project, status=1).codes
    project.edit("k.cu", guarded(AMPERE_UP))
    ninjafix("rewrite", "--arch", "7.5", project)
    assert ninjafix("rebuild", "--json", project, status=1).codes == ["arch-dropped"]
    assert not project.binary.exists()


@slow
def test_make_is_left_no_object(ninjafix, cuda_home, tmp_path, monkeypatch):
    fakes.put_on_path(monkeypatch, cuda_home / "bin")
    (tmp_path / "k.cu").write_text(EMPTY_AFTER_A_RETRY)
    (tmp_path / "Makefile").write_text(f"k.o:\n\tnvcc {gencode(80)} -c k.cu -o k.o\n")
    result = ninjafix("run", "--gpu", "T4", "make", cwd=tmp_path, status=2)
    assert "arch-dropped" in result.err
    assert not (tmp_path / "k.o").exists()


@slow
def test_the_list_that_run_chooses(ninjafix, cuda_home, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(cuda_home))
    (tmp_path / "k.cu").write_text(guarded(AMPERE_UP))
    train = extensions.program(tmp_path, "print(load('ext', 'k.cu'))")
    for _ in range(2):  # the second time, ninja has nothing to do
        result = ninjafix("run", "--gpu", "T4", "python", train, status=1)
        assert "arch-dropped" in result.err
        assert result.out == ""


def test_a_target_that_stays_keeps_its_virtual_target():
    command = "nvcc -gencode=arch=compute_80,code=[sm_86,sm_90] -c k.cu"
    edited = apply_edits(command, Editor(Policy(drop_targets=("sm_86",))).edits(command))
    assert edited == "nvcc -gencode=arch=compute_80,code=sm_90 -c k.cu"


def test_rewrite_warns_from_the_text_alone(ninjafix, cuda_project, cuda_home):
    project = cuda_project(cuda_home, gencode(75, 80), {"k.cu": ONLY_AMPERE})
    assert "arch-dropped" in ninjafix("rewrite", "--json", "--arch", "9.0", project).codes
    assert "arch-dropped" not in ninjafix("rewrite", "--json", "--arch", "8.0", project).codes


ON_A_GPU = {
    "lockstep": (LOCKSTEP, 60, 42),
    "less than": (BEFORE_VOLTA, 60, 42),
    "equal": (ONLY_AMPERE, 80, 42),
    "a fallback": (guarded("__CUDA_ARCH__ == 800", "atomicAdd(x, 1);"), 80, 42),
    "at least": (guarded("__CUDA_ARCH__ >= 1210"), 121, None),
}


@slow
@pytest.mark.gpu
@pytest.mark.parametrize("toolkit", ["on PATH", "cuda-12.4"])
@table("source, author, answer", ON_A_GPU)
def test_on_a_gpu_it_is_right_or_refused(ninjafix, cuda_project, toolkit, source, author, answer):
    """For a GPU from 9.0 to 12.0."""
    if not shutil.which("nvidia-smi") or subprocess.run(["nvidia-smi", "-L"]).returncode:
        pytest.skip("there is no GPU")
    on_path = shutil.which("nvcc") or tools.missing("nvcc")
    home = Path(on_path).resolve().parents[1] if toolkit == "on PATH" else tools.tool(toolkit)
    project = cuda_project(home, gencode(author), {"k.cu": source})
    result = ninjafix("fix", "--json", "--nvcc", home, project, status=0 if answer else 1)
    if answer:
        assert project.answer() == answer
    else:
        assert "arch-dropped" in result.codes
