import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest
from ninja import BIN_DIR

from ninjafix.builds.lock import MARKER, Lock
from ninjafix.model.errors import LockError
from ninjafix.system import lock_owners
from tests.support import fakes
from tests.support.project import snapshot


def start(*arguments, **options):
    argv = [sys.executable, "-m", "ninjafix", *arguments]
    return subprocess.Popen(argv, stderr=subprocess.PIPE, text=True, **options)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:
            return ") Z" not in status.read()
    except OSError:
        return False


@pytest.fixture(params=["file", "flock"])
def owned(request, broken, tmp_path):
    """Under each of torch's two lock protocols."""
    broken.baton = request.param == "file"
    broken.lock = broken.dir / "lock"
    broken.generate(
        cflags=f"-std=c++14 {fakes.torch(tmp_path / 'env', '2.1.0', baton=broken.baton)}"
    )
    return broken


@pytest.fixture
def stuck(owned, ninjafix, tmp_path):
    """A rebuild whose compiler has started and will not finish."""
    body = f'[ -e {tmp_path}/go ] && exec "$@"\necho $$ > {tmp_path}/p; mv {tmp_path}/p {tmp_path}/pid; exec sleep 600'
    ninjafix("rewrite", "--std", "17", "--launcher", fakes.script(tmp_path / "slow", body), owned)
    owned.binary.write_text("previous")
    process = start("rebuild", "-j", "1", start_new_session=True)
    wait_for((tmp_path / "pid").exists)
    process.compiler = int((tmp_path / "pid").read_text())
    yield process
    process.kill()
    process.communicate()


def test_we_wait_while_torch_builds(owned):
    with open(owned.lock, "w") as held:
        if not owned.baton:
            fcntl.flock(held, fcntl.LOCK_EX)
        before = snapshot(owned.dir)
        process = start("fix", "--std", "17", owned)
        assert "Waiting" in process.stderr.readline()
        assert snapshot(owned.dir) == before
        if owned.baton:
            owned.lock.unlink()
    process.communicate()
    assert process.returncode == 0
    assert owned.lock.exists() != owned.baton


def test_torch_waits_while_we_build(owned, stuck):
    assert owned.lock.read_bytes().split() == [
        *MARKER.split(),
        os.uname().nodename.encode(),
        b"%d" % stuck.pid,
    ]
    with open(owned.lock) as file, pytest.raises(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_compiler_no_lock_and_the_binary(owned, stuck, number):
    owned.binary.unlink()
    os.killpg(stuck.pid, number) if number == signal.SIGINT else stuck.send_signal(number)
    assert stuck.wait(60) == 128 + number
    assert not is_running(stuck.compiler)
    assert not owned.lock.exists()
    assert owned.binary.read_text() == "previous"


@pytest.mark.slow
def test_after_a_kill_the_next_command_clears_up(ninjafix, owned, stuck, tmp_path):
    stuck.kill()
    wait_for(lambda: not is_running(stuck.compiler))
    assert "stale-lock" in ninjafix("check", "--json", owned, status=1).codes
    (tmp_path / "go").touch()
    ninjafix("rebuild")
    assert not owned.lock.exists()
    assert owned.load() == 42


def test_a_leftover_file_is_stale_only_for_the_old_protocol(ninjafix, owned):
    owned.generate(cflags=owned.variables["cflags"].replace("c++14", "c++17"))
    assert owned.load() == 42
    owned.lock.touch()
    assert ninjafix("fix", "--json", owned).codes == ["stale-lock"] * owned.baton
    assert owned.lock.exists() != owned.baton


@pytest.mark.parametrize("name", ["ninja", "ninja-build"])
def test_a_ninja_that_outlives_its_python_holds_the_lock(tmp_path, name):
    program = shutil.copy(f"{BIN_DIR}/ninja", tmp_path / name)
    rule = "rule wait\n  command = touch started; read line\n  pool = console\n"
    (tmp_path / "build.ninja").write_text(f"{rule}build a: wait\n")
    lock = Lock(tmp_path / "lock", is_a_file=True)
    lock.path.touch()
    with subprocess.Popen([program], cwd=tmp_path, stdin=subprocess.PIPE):
        wait_for((tmp_path / "started").exists)
        assert lock.status().verdict == "held"
    assert lock.status().verdict == "stale"


def test_on_nfs_it_takes_a_flag(tmp_path, monkeypatch):
    monkeypatch.setattr(lock_owners, "read_text", lambda path: f"a / ext4\nb {tmp_path} nfs4 rw\n")
    lock = Lock(tmp_path / "lock", is_a_file=True)
    lock.path.touch()
    with pytest.raises(LockError, match="nfs4") as caught, lock.held(False, print):
        pass
    assert "--break-lock" in caught.value.tip
    with lock.held(True, print):
        assert lock.is_ours
    assert os.listdir(tmp_path) == []


def test_on_nfs_a_dead_lock_of_ours_from_this_host_needs_no_flag(tmp_path, monkeypatch):
    monkeypatch.setattr(lock_owners, "read_text", lambda path: f"b {tmp_path} nfs4 rw\n")
    lock = Lock(tmp_path / "lock", is_a_file=True)
    for host, verdict in ((socket.gethostname(), "stale"), ("another-host", "unknown")):
        lock.path.write_bytes(MARKER + f" {host} 1\n".encode())
        assert lock.status().verdict == verdict


@pytest.mark.slow
def test_several_of_us_at_once(ninjafix, owned):
    processes = [start("fix", "--std", "17", owned) for _ in range(4)]
    assert [process.communicate() and process.returncode for process in processes] == [0] * 4
    assert owned.load() == 42
    ninjafix("revert", owned)
    assert "c++14" in owned.manifest.read_text()
