import pytest

from ninjafix.failures.common.catalogue import catalogue
from ninjafix.logs import scan
from ninjafix.logs.tracebacks import frames_in
from ninjafix.logs.window import Window

from .corpus import LOGS, RECORDED, code_of, findings, first_code, first_error, symptoms
from .written import PIP, STOPPED, TRACE, WRITTEN

NOISE = RECORDED["none.warnings"] * 20
GCC_NAMES = [
    *("std::uintptr_t", "std::vector", "std::uint16_t", "uint8_t", "std::int64_t", "std::uint64_t"),
    *("std::size_t", "std::int8_t", "INT_MAX", "sqrtf", "std::runtime_error", "int16_t"),
]


@pytest.mark.parametrize("name", LOGS)
def test_first_finding(name):
    assert first_code(LOGS[name]) == code_of(name)


def test_every_code_has_a_log():
    only_from_check = {"slow-build", "meaning-changed"}  # it is no failure, so no log shows it
    assert {code_of(name) for name in LOGS} == {*catalogue(), "none"} - only_from_check


@pytest.mark.parametrize(("log", "facts"), [(log, facts) for _, log, facts in WRITTEN if facts])
def test_written_facts(log, facts):
    assert facts.items() <= symptoms(log)[0].facts.items()


@pytest.mark.parametrize(
    ("name", "key", "values"),
    [
        ("arch-unsupported.jit", "target", ["compute_70"]),
        ("std-too-low.aten", "std", ["20"]),
        ("std-too-low.optional", "std", ["17"]),
        ("std-unsupported.nvcc", "std", ["23"]),
        ("flag-unsupported.nvcc", "flag", ["--compress-mode=size"]),
        ("header-missing.cccl", "header", ["cuda/std/utility"]),
        ("library-missing.gold", "library", ["cudnn"]),
        ("library-missing.load", "library", ["libcudart.so.12"]),
        ("missing-include.gcc", "name", ["uint32_t", "FLT_MAX", "std::numeric_limits"]),
        ("missing-include.gcc-wordings", "name", GCC_NAMES),
        ("missing-include.gcc15-wordings", "name", GCC_NAMES),
        (
            "missing-include.nvcc-wordings",
            "name",
            ["std::mutex", "std::optional", "uint8_t", "std::atomic", "std::map", "FLT_MAX"],
        ),
        ("removed-api.thrust", "name", ["thrust::binary_function"]),
        ("missing-include.gcc", "line", ["1", "2", "3"]),
        ("missing-include.nvcc", "file", ["ints.cu"]),
        ("removed-api.type", "name", ["DeprecatedTypeProperties"]),
        ("removed-api.nvcc", "name", ["THCudaCheck"]),
        ("torch-api-mismatch.member", "name", ["at::cuda::getDefaultGenerator"]),
        ("stale-binary.symbol", "name", ["_ZN3c104goneEi"]),
        ("hidden-symbol.template", "name", ["_Z1kIfEvPT_"]),
    ],
)
def test_recorded_facts(name, key, values):
    assert [symptom.facts[key] for symptom in symptoms(RECORDED[name])] == values


def prefixed(mark, log):
    return "".join(mark + line for line in log.splitlines(True))


@pytest.mark.parametrize(
    ("code", "log"),
    [
        ("arch-unsupported", "nvcc fatal : Unsupported gpu architecture ‘compute_86’\n" + NOISE),
        ("library-missing", f"{NOISE}ld: cannot find -lcudart\n{STOPPED}".replace("\n", " ")),
        (
            "nvcc-missing",
            prefixed(
                "#9 4.210       ",
                f"{NOISE}{PIP}error: [Errno 2] No such file or directory: "
                "'/usr/local/cuda/bin/nvcc'\n",
            ),
        ),
        ("arch-list", f"No CUDA runtime is found\n{NOISE}IndexError: list index out of range\n"),
        ("msvc-missing", f"{NOISE}Command '['where', 'cl']' returned non-zero exit status 1."),
        ("torch-api-mismatch", NOISE + RECORDED["torch-api-mismatch.header"] + NOISE + STOPPED),
    ],
    ids=lambda value: value[:18],
)
def test_buried_in_noise(code, log):
    assert [finding.code for finding in findings(log)] == [code]


def test_a_python_error_is_not_a_build_failure():
    (finding,) = findings(NOISE + TRACE + "AttributeError: module 'torch._six' has no 'PY3'\n")
    assert "not a build failure" in finding.message
    assert finding.evidence == "AttributeError: module 'torch._six' has no 'PY3'"


def test_root_cause_first_and_repeats_merged():
    log = (RECORDED["library-missing.gold"] + RECORDED["arch-unsupported.new"]) * 3
    assert [symptom.code for symptom in symptoms(log)] == ["arch-unsupported", "library-missing"]


def test_distinct_facts_are_distinct_symptoms_in_one_finding():
    log = RECORDED["header-missing.runtime"] + RECORDED["header-missing.cccl"]
    assert len(symptoms(log)) == 2
    (finding,) = findings(log)
    assert "cuda_runtime.h, cuda/std/utility" in finding.message


def test_a_flood_of_one_word_is_not_examined_word_by_word(monkeypatch):
    examined = []
    monkeypatch.setattr(scan, "_is_whole", lambda *_: examined.append(1) or True)
    assert first_code("Killed\n" * 30000 + STOPPED) == "out-of-memory"
    assert len(examined) < 10000


def test_first_error_skips_warnings_and_wrappers():
    line = first_error(NOISE + STOPPED + RECORDED["unrecognised.typo"])
    assert line.startswith("/home/user/ops/typo.cpp:1:19: error: expected")
    assert first_error(NOISE + STOPPED) == ""
    assert symptoms(NOISE + STOPPED) == []


def test_an_exception_that_the_install_survived_does_not_hide_a_later_one():
    log = "OSError: no cache\nSuccessfully installed ops\n"
    assert findings(log) == []
    assert findings(log + "KeyError: 'x'\n")[0].evidence == "KeyError: 'x'"


def test_the_filter_before_a_search_loses_no_match():
    for shift in range(3000, 3008):
        window = Window("x" * shift + "Ninja is required 找不到 -l")
        assert window.find("ninjaisrequired") == [shift]
        assert window.find("找不到-l") == [shift + 15]


@pytest.mark.parametrize(
    "line",
    ["[ERROR] could not compile op", "ERROR 02-23 18:00:53 engine.py:400] Engine failed to start"],
)
def test_an_error_that_only_its_level_marks(line):
    (finding,) = findings(f"loading\n{line}\n")
    assert finding.code == "unrecognised"
    assert finding.evidence.endswith(line.partition("]")[2])


SETUP_FAILS = """  error: subprocess-exited-with-error
  × Getting requirements to build wheel did not run successfully.
  │ exit code: 1
  ╰─> [3 lines of output]
{}
      [end of output]
"""
IN_SETUP = """      Traceback (most recent call last):
        File "/src/ops/setup.py", line 1, in <module>
          import torch, apex
      {}"""


@pytest.mark.parametrize(
    ("output", "code", "advice"),
    [
        (
            IN_SETUP.format("ModuleNotFoundError: No module named 'apex'"),
            "extension-absent",
            "NVIDIA",
        ),
        (IN_SETUP.format("RuntimeError: Found no NVIDIA driver"), "unrecognised", "--gpu YOUR_GPU"),
        ("      FOO_ROOT is not set", "unrecognised", "first error"),
    ],
)
def test_an_error_of_setup_py_is_not_masked_by_pip(output, code, advice):
    (finding,) = findings(SETUP_FAILS.format(output))
    assert finding.code == code
    assert output.splitlines()[-1].strip() in finding.evidence
    assert advice in finding.fix


@pytest.mark.parametrize(
    "words", ["不是内部或外部命令", "не является внутренней или внешней командой"]
)
def test_a_missing_cl_in_another_language(words):
    assert [finding.code for finding in findings(f"'cl' {words}")] == ["msvc-missing"]


def test_a_code_page_that_shows_only_late_in_the_log(ninjafix, tmp_path):
    log = (
        "Collecting numpy\n" * 20_000
        + "a.cpp:1:10: 致命错误：Python.h：没有那个文件或目录\n编译中断。\n"
    )
    (tmp_path / "log").write_bytes(log.encode("gbk"))
    assert "python-headers-missing" in ninjafix("explain", tmp_path / "log", status=1).out


def test_a_path_in_a_traceback_keeps_its_spaces():
    text = "Traceback (most recent call last):\n  File '/home/my work/a.py', line 3, in <module>\n"
    assert [frame.path for frame in frames_in(text)] == ["/home/my work/a.py"]
