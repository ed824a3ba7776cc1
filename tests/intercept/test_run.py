"""`run` and `env` around programs that build at import."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from ninjafix.system import result_cache
from tests.support import extensions, fakes, tools
from tests.support.extensions import BAD_TARGET, outputs_under, python
from tests.support.project import KERNEL, PLAIN, Project, snapshot

slow = pytest.mark.slow
NINJAFIX = shlex.join([sys.executable, "-m", "ninjafix"])


@pytest.fixture
def bad_target(cuda_project, cuda_home):
    return cuda_project(cuda_home, BAD_TARGET)


@pytest.fixture
def kernel(tmp_path):
    (tmp_path / "k.cu").write_text(KERNEL)


@slow
def test_once_under_run_and_then_plainly(ninjafix, kernel, tmp_path, own_home, monkeypatch):
    """A wrapper script on PATH makes torch guess the wrong CUDA_HOME."""
    wrapper = fakes.script(
        tmp_path / "local/bin/nvcc", f'exec {tools.wheel_toolkit()}/bin/nvcc "$@"'
    )
    fakes.put_on_path(monkeypatch, wrapper.parent)
    train = extensions.program(tmp_path, f"print(load('ext', 'k.cu', {BAD_TARGET!r}))")
    assert python(train).returncode
    result = ninjafix("run", "--gpu", "8.6", "--", "python", train)
    assert result.out == "42\n"
    assert result.err.index("ext: building, with repairs for") < result.err.index("sealed")
    built = outputs_under(own_home)
    assert python(train).stdout == "42\n"
    assert outputs_under(own_home) == built


@slow
def test_the_printed_export_is_what_the_plain_command_needs(ninjafix, kernel, tmp_path, own_home):
    train = extensions.program(tmp_path, "print(load('ext', 'k.cu'))")
    assert re.search("IndexError|CUDA_HOME", python(train).stderr)
    exports = re.findall(r"export .*", ninjafix("run", "--gpu", "8.6", "python", train).err)
    assert "export TORCH_CUDA_ARCH_LIST=8.6+PTX" in exports
    built = outputs_under(own_home)
    assert (
        subprocess.check_output(["sh", "-c", "; ".join([*exports, f"python {train}"])]) == b"42\n"
    )
    assert outputs_under(own_home) == built


@slow
@pytest.mark.parametrize("second", ["b.cu", "b/a.cu"])
def test_two_extensions_of_one_name(ninjafix, tmp_path, own_home, second):
    (tmp_path / "b").mkdir()
    for name, answer in (("a.cu", "1"), (second, "2")):
        (tmp_path / name).write_text(KERNEL.replace("return 42", f"return {answer}"))
    train = extensions.program(
        tmp_path, f"print(*[load('x', s, {BAD_TARGET!r}) for s in sys.argv[1:]])"
    )
    for order, answers in ((["a.cu", second], "1 2\n"), ([second, "a.cu"], "2 1\n")):
        assert ninjafix("run", "--gpu", "8.6", "python", train, *order).out == answers
        built = outputs_under(own_home)
        assert ninjafix("run", "--gpu", "8.6", "python", train, *order).out == answers
        assert outputs_under(own_home) == built
    assert python(train, "a.cu", second).stdout in ("", "1 2\n")


@slow
@pytest.mark.parametrize("first", [BAD_TARGET, "-arch=sm_86"])
def test_one_source_loaded_twice_is_not_called_sealed(
    ninjafix, kernel, tmp_path, cuda_home, monkeypatch, first
):
    monkeypatch.setenv("CUDA_HOME", str(cuda_home))
    loads = f"load('x', 'k.cu', {first!r}), load('x', 'k.cu', {BAD_TARGET!r}, '-DB')"
    result = ninjafix(
        "run", "--gpu", "8.6", "python", extensions.program(tmp_path, f"print({loads})")
    )
    assert (result.out, "Not sealed" in result.err, "is sealed" in result.err) == (
        "42 42\n",
        True,
        False,
    )


@slow
def test_the_api_builds_again_what_failed_in_this_process(kernel, tmp_path, cuda_home, monkeypatch):
    monkeypatch.setenv("CUDA_HOME", str(cuda_home))
    body = f"""
        import contextlib, ninjafix
        with contextlib.suppress(RuntimeError):
            print(load('x', 'k.cu', {BAD_TARGET!r}))
        with ninjafix.run(gpu='8.6'):
            print(load('x', 'k.cu', {BAD_TARGET!r}))
    """
    assert python(extensions.program(tmp_path, body)).stdout == "42\n"


def test_a_dead_lock_in_a_build_directory_near_by_is_cleared(ninjafix, broken, tmp_path):
    (broken.dir / "lock").touch()
    old_python = tools.tool("torch-2.13") / "bin/python"
    assert "stale lock" in ninjafix("run", "--python", old_python, "true", cwd=tmp_path).err
    assert not (broken.dir / "lock").exists()


@slow
def test_eight_ranks_build_once(ninjafix, kernel, tmp_path):
    counter = fakes.script(tmp_path / "count", f'echo "$@" >> {tmp_path}/calls; exec "$@"')
    train = extensions.program(
        tmp_path, f"os.write(1, b'%d\\n' % load('ext', 'k.cu', {BAD_TARGET!r}))"
    )
    torchrun = ["torchrun", "--nproc-per-node=8", "--master-addr=127.0.0.1", "--master-port=29617"]
    result = ninjafix("run", "--gpu", "8.6", "--launcher", counter, "--", *torchrun, train)
    assert result.out == "42\n" * 8
    assert (tmp_path / "calls").read_text().count("k.cu ") == 1


@slow
def test_a_second_clean_build_hits_ccache(ninjafix, bad_target, monkeypatch):
    fakes.put_on_path(monkeypatch, tools.tool("ccache") / "bin")
    for _ in range(2):
        ninjafix("run", "--gpu", "8.6", "--launcher", "ccache", "ninja", "-C", bad_target)
        ninjafix("revert", bad_target)
        shutil.rmtree(result_cache.folder(), ignore_errors=True)  # or ours would answer first
    statistics = dict(map(str.split, subprocess.getoutput("ccache --print-stats").splitlines()))
    assert (statistics["cache_miss"], statistics["direct_cache_hit"]) == ("1", "1")


@slow
def test_the_wrapper_honours_c_and_f_and_a_new_policy(ninjafix, bad_target):
    bad_target.manifest.rename(bad_target.dir / "other.ninja")
    ninja = ["ninja", "-v", "-C", bad_target, "-f", "other.ninja"]
    ninjafix("run", "--gpu", "8.6", "--", *ninja)
    before = snapshot(bad_target.dir)
    for _ in range(2):
        assert "no work to do" in ninjafix("run", "--gpu", "8.6", "--", *ninja).out
    assert snapshot(bad_target.dir) == before
    ninjafix("run", "--arch", "native", "--no-ptx", "--gpu", "9.0", "--", *ninja)
    assert tools.cuobjdump_targets(bad_target.binary) == {"sm_90"}


def test_queries_and_unrelated_builds_pass_through(ninjafix, bad_target, tmp_path):
    version = subprocess.getoutput("ninja --version")
    assert ninjafix("run", "ninja", "--version").out.strip() == version
    assert BAD_TARGET in ninjafix("run", "ninja", "-C", bad_target, "-t", "commands").out
    unrelated = Project(tmp_path / "other", {"a.cpp": PLAIN})
    assert "no build was detected" in ninjafix("run", "--std", "20", "ninja", "-C", unrelated).err
    assert "c++20" not in unrelated.manifest.read_text()


def test_a_healthy_build_is_said_to_depend_on_the_settings(ninjafix, cuda_project, cuda_home):
    ninja = ["ninja", "-C", cuda_project(cuda_home, "-arch=sm_86")]
    said = ninjafix("run", "--gpu", "8.6", "--", *ninja).err
    assert "TORCH_CUDA_ARCH_LIST=8.6+PTX" in said
    assert "no repair beyond the changes above." in said


@slow
def test_a_wrapper_never_calls_itself(ninjafix, bad_target, tmp_path, monkeypatch):
    """Neither when `run` is nested, nor through a wrapper that searches PATH again."""
    wrapper = fakes.script(
        tmp_path / "shim/ninja",
        f'PATH=$(echo "$PATH" | sed "s|{tmp_path}/shim:||") exec ninja "$@"',
    )
    fakes.put_on_path(monkeypatch, wrapper.parent)
    inner = [sys.executable, "-m", "ninjafix", "run", "--gpu", "9.0", "ninja", "-C", bad_target]
    ninjafix("run", "--gpu", "8.6", "--", *inner, timeout=120)
    assert bad_target.load() == 42


def test_on_an_error_of_its_own_the_real_ninja_runs(cuda_project, cuda_home):
    project = cuda_project(cuda_home)
    (project.dir / ".ninjafix").mkdir()
    run = subprocess.run(f"{NINJAFIX} run ninja -C {project.dir}", shell=True, capture_output=True)
    assert (run.returncode, b"warning" in run.stderr, project.answer()) == (0, True, 42)


def test_on_failure_the_cause_the_log_and_the_manifest_are_kept(ninjafix, bad_target):
    bad_target.edit("k.cu", "int x = ;")
    said = ninjafix(
        "run", "sh", "-c", f"ninja -C {bad_target.dir}; rm -r {bad_target.dir}; exit 7", status=7
    ).err
    assert "expected an expression" in said
    log = re.search(r"Full log: (.*)", said)[1]
    assert os.path.exists(log) and os.path.exists(log.replace(".log", ".ninja"))


def test_status_stdin_and_missing_commands(ninjafix):
    result = ninjafix("run", "--", "sh", "-c", "cat; exit 3", input="typed", status=3)
    assert (result.out, "--install" in result.err) == ("typed", False)
    ninjafix("run", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
    assert "cannot run" in ninjafix("run", "no-such-program", status=127).err


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1])
def test_signals_reach_the_command(number):
    code = f"import signal, time; signal.signal({number}, lambda *_: exit(9)); print(flush=True); time.sleep(60)"
    argv = [sys.executable, "-m", "ninjafix", "run", "python", "-c", code]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait() == 9


def test_env_does_the_same_for_a_shell(bad_target, tmp_path, monkeypatch):
    cache = tmp_path / 'it\'s a $dir; "odd"'
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    script = f'eval "$({NINJAFIX} env --gpu 8.6)" && ninja -C {bad_target.dir} && command -v ninja'
    wrapper = subprocess.check_output(["sh", "-c", script], text=True).splitlines()[-1]
    assert re.fullmatch(r"[\w/.+-]+/wrappers/\w+/ninja/ninja", wrapper)
    assert bad_target.load() == 42


def test_wrappers_are_not_put_where_others_can_write(ninjafix, tmp_path, monkeypatch):
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o777)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "open"))
    wrapper = ninjafix("run", "sh", "-c", "command -v ninja").out.strip()
    assert not wrapper.startswith(str(tmp_path / "open"))
    assert os.stat(os.path.dirname(wrapper)).st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("8.0 9.0", "8.0 9.0"),
        ("8.0,9.0", "8.0;9.0"),
        ("sm_80, 90a, 86+ptx", "8.0;8.6+PTX;9.0a"),
        ("99.9", "8.6+PTX"),
    ],
)
def test_only_an_arch_list_that_torch_rejects_is_changed(ninjafix, monkeypatch, given, expected):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", given)
    assert (
        ninjafix("run", "--gpu", "8.6", "printenv", "TORCH_CUDA_ARCH_LIST").out == f"{expected}\n"
    )


def test_a_build_that_only_our_added_target_breaks_is_built_without(
    ninjafix, cuda_project, cuda_home
):
    guard = "#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 900\n#error needs Hopper\n#endif\n"
    project = cuda_project(
        cuda_home, "-gencode=arch=compute_90,code=sm_90", {"k.cu": guard + KERNEL}
    )
    project.generate(ldflags=f"{project.variables['ldflags']} -Wl,-rpath,{cuda_home}/lib64")
    assert (
        "built without"
        in ninjafix("run", "--gpu", "A100", "ninja", "-C", project, "ext.so", status=1).err
    )
    assert project.answer() == 42
