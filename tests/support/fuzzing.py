"""Damaged input for each parser. Each may refuse it, in its own way only."""

import contextlib
import gzip
import io
import random
import resource
import signal
import struct
import tarfile
import types
from pathlib import Path

from ninjafix.command.call import Command
from ninjafix.command.gencode import targets_of
from ninjafix.command.words import apply_edits
from ninjafix.config import parse_policy
from ninjafix.edit.editor import Editor
from ninjafix.edit.paths import ToolkitMove
from ninjafix.machine.binaries import (
    defined_symbols,
    dynamic_strings,
    read_binary,
    undefined_symbols,
)
from ninjafix.machine.machine import Machine
from ninjafix.machine.pe import read_pe
from ninjafix.machine.python import Python
from ninjafix.manifest.ninja_log import NinjaLog, read_dependencies
from ninjafix.manifest.parser import parse
from ninjafix.manifest.splice import splice
from ninjafix.model.errors import DownloadError, ManifestError, PackageError, PolicyError
from ninjafix.model.policy import Policy
from ninjafix.packages import origin, public_source, recipes
from ninjafix.packages.build_record import FILE, BuildRecord, record_of
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.listing import links_in
from ninjafix.packages.lock_files import lock_for
from ninjafix.packages.locked_sources import entries_for, locks_of
from ninjafix.packages.variants import variant_of
from ninjafix.repair.environment import Environment
from ninjafix.sources.old_names.table import SUCCESSORS
from ninjafix.sources.patch.flags import without_dead_flags
from ninjafix.sources.patch.include_dirs import with_absolute_includes
from ninjafix.sources.patch.names import NamePatch
from ninjafix.system.cache import clear_caches
from ninjafix.system.files import user_dir
from ninjafix.system.python_source import parse_python
from ninjafix.system.text import decode
from ninjafix.workflows.check_packages import check_package
from ninjafix.workflows.explain import explain_log

POLICY = parse_policy(
    {
        "arch": "8.6,gfx90a",
        "std": 17,
        "ccbin": "/g c",
        "cxx": "g++",
        "launcher": "ccache",
        "L": "/l",
        "I": "/i",
        "map_path": "/src=/n w",
        "add_flag": "nvcc:-G",
        "remove_flag": ["cxx:-fPIC", "nvcc:-O3", "nvcc:-fPIC"],
    },
    "/",
)
MOVE = ToolkitMove("/new/bin/nvcc", {"/usr/local/cuda/lib64": "/new/lib"}, {"cudart": "lib.so.1"})
PIECES = [bytes([byte]) for byte in b"$ \n\r\t:|'\"\\=,-;&(<\0\xff9"] + [b"$\n", b"${", b"\xff" * 8]


PIECES += [b"\\u0000", b"\\ud800", b"%00", b"../", b"[" * 2000, b"a" * 5000, b"9" * 5000, b"null"]
METADATA = {
    "METADATA": b"Name: ops\nVersion: 1.0+pt24cu121\nRequires-Dist: torch (>=2.1,<3) ; os_name != 'a'\n",
    "RECORD": b'ops/__init__.py,sha256=a,3\n"ops/_C.so",,\n../../bin/x,,\nops-1.0.dist-info/RECORD,,\n',
    "top_level.txt": b"ops\n",
}
ORIGINS = [
    b'{"url": "file:///src/ops", "dir_info": {"editable": true}, "subdirectory": "a"}',
    b'{"url": "https://h.example/o.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}',
    b'{"url": "https://h.example/o.tar.gz", "archive_info": {"hash": "sha256=a"}}',
]
PACKAGES = [b"\f".join([*METADATA.values(), each]) for each in (b"", *ORIGINS)]
RECORD = BuildRecord(
    "2.14.1+cu130",
    "13.0",
    ["sm_80"],
    "ab",
    {"A": "1"},
    ["B"],
    ["removed-api"],
    POLICY,
    Policy(shims=(("a.cu", "AT_CHECK"),), min_std=(("a.cu", 17),)),
)
WHEEL = b"ops-1.0%2Bcu130torch2.14-cp311-cp311-linux_x86_64.whl"


def _tar_of(name):
    member = tarfile.TarInfo(name)
    member.size = 512
    return member.tobuf() + b"a" * 512 + bytes(1024)


SEEDS = {
    "source_archive": [_tar_of("ops-1.0/a.cu"), _tar_of("é/" * 80 + "a.cu")],
    "package": PACKAGES,
    "build_record": [RECORD.as_text().encode()],
    "index_page": [
        b'<base href="/a/"><!-- c --><a href="../%s#sha256=ab" data-yanked>a</a><a href=//h/%s>'
        % (WHEEL, WHEEL),
        b'{"files": [{"url": "%s", "hashes": {"sha256": "ab"}, "yanked": false}]}' % WHEEL,
        b'[{"assets": [{"browser_download_url": "https://h/%s", "digest": "sha256:ab"}]}]' % WHEEL,
    ],
    "recipe": [
        b'[ops]\nmodules = ["ops(_cuda)?"]\nvariables = { A = "1" }\ngb_per_job = 2\n'
        b'wheels = ["https://h/torch-{X.Y}.html"]\norigin = "git+https://h/ops"\n'
    ],
    "lock": [
        b'{"_meta": {"sources": [{"name": "a", "url": "https://${A}@h/"}]}, '
        b'"default": {"Ops": {"index": "a", "version": "==1.0"}}}',
        b'[[package]]\nname = "ops"\nversion = "1.0"\nsource = { registry = "https://h/" }\n',
        b'[[packages]]\nname = "ops"\nversion = "1.0"\n'
        b'sdist = { path = "a/ops.tar.gz", hashes = { sha256 = "ab" } }\n',
    ],
    "python_file": [
        b"import numpy as np, imp\r\nfrom collections import (Set,  # a\r\n  deque)\r\n"
        b"try: from apex import amp\r\nexcept ImportError: raise\r\n@a\r\ndef f(x=np.NINF): return f'{np.int}', imp.reload\r\n",
        b"f = ['-std=c++14', '-gencode', 'arch=compute_35,code=sm_35',\n '-g']\nif a: f.append('-arch=sm_35')\n"
        b"E(include_dirs=['a'], x=('-arch=sm_35', 1))\n",
    ],
}


@contextlib.contextmanager
def capped(seconds=5, more_bytes=500 << 20):
    def too_slow(*_):
        raise AssertionError(f"over {seconds} s of CPU time")

    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (in_use + more_bytes, limits[1]))
    handler = signal.signal(signal.SIGVTALRM, too_slow)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)
        resource.setrlimit(resource.RLIMIT_AS, limits)


def damaged(data, chance):
    data = bytearray(data)
    for _ in range(chance.randint(1, 6)):
        at, other = (chance.randrange(len(data) + 1) for _ in range(2))
        piece = chance.choice(
            [b"", chance.choice(PIECES), data[other : other + chance.randrange(40)]]
        )
        data[at : at + chance.choice([0, 1, len(piece), 20])] = piece
    return bytes(data)


def manifest(data, folder):
    path, editor = folder / "build.ninja", Editor(POLICY, MOVE)
    with contextlib.suppress(ManifestError):
        parsed = parse(path, {path: data})
        splice(parsed, editor.edits_of(parsed), editor.move)


def command(data, folder):
    text = decode(data)
    for windows in (False, True):
        edits = Editor(POLICY, MOVE).edits(text, windows)
        assert all(one[1] <= later[0] for one, later in zip(edits, edits[1:]))
        for call in Command(apply_edits(text, edits), windows).calls():
            targets_of(call), call.std, call.all_options()


def ninja_log(data, folder):
    for name in (".ninja_log", ".ninja_deps"):
        (folder / name).write_bytes(data)
    log = NinjaLog(folder)
    log.update(dict.fromkeys(list(log.entries)[:1]))
    assert NinjaLog(folder).entries == log.entries
    read_dependencies(folder)


def binary(data, folder):
    (folder / "binary").write_bytes(data)
    read_binary(folder / "binary")
    undefined_symbols(folder / "binary")
    defined_symbols(folder / "binary")
    dynamic_strings(folder / "binary")


def windows_binary(data, folder):
    with contextlib.suppress(ValueError, IndexError, struct.error):
        read_pe(data)


def package(data, folder):
    """The files of a `.dist-info` folder, with form feeds between them."""
    info = folder / "ops-1.0.dist-info"
    info.mkdir(exist_ok=True)
    for name, content in zip([*METADATA, "direct_url.json"], data.split(b"\f")):
        (info / name).write_bytes(content)
    machine, found = Machine(), Distribution(info)
    machine.python = Python("python", "3.11.0", str(folder), [str(folder)], [])
    clear_caches()
    check_package(Environment(machine, Policy()), found)
    origin.built_for_torch(found, machine.python), found.has_name("ops")
    assert not any("\0" in word for word in origin.source_arguments(found))


def log(data, folder):
    for finding in explain_log(io.BytesIO(data)).findings:
        assert finding.message and finding.fix


def build_record(data, folder):
    info = folder / "ops-1.0.dist-info"
    info.mkdir(exist_ok=True)
    (info / FILE).write_bytes(data)
    record = record_of(Distribution(info))
    variant_of(record.label), record.holds_in({}), record.as_text(), sorted(record.repairs)


def index_page(data, folder):
    with contextlib.suppress(DownloadError):
        for link in links_in(decode(data), "https://h.example/simple/ops/"):
            assert "/" not in link.name
            variant_of(link.name.partition("+")[2])


def source_archive(data, folder):
    """Both layers are damaged: first the tar file, and then what gzip made of it."""
    packed = gzip.compress(data)
    for content in (packed, damaged(packed, random.Random(data))):
        (folder / "a.tar.gz").write_bytes(content)
        with contextlib.suppress(DownloadError):
            public_source.hashes_in(folder / "a.tar.gz")


def recipe(data, folder):
    file = user_dir("config") / "recipes.toml"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    clear_caches()
    with contextlib.suppress(PolicyError):
        recipes.recipe_for("ops_cuda"), recipes.recipe_named("ops").requirement


def lock(data, folder):
    for name in ("uv.lock", "Pipfile.lock", "pylock.toml"):
        (folder / name).write_bytes(data)
    found = lock_for("ops", str(folder / ".venv"))
    assert not found or all(isinstance(each, str) for each in (found.url, *found.versions))
    ops = types.SimpleNamespace(key="ops", version="1.0")
    with contextlib.suppress(PackageError):
        for entry in entries_for(ops, locks_of(str(folder / ".venv"))):
            assert all(isinstance(each, str) for each in (entry.url, *entry.hashes))


def python_file(data, folder):
    """A patch never breaks a file that Python could read."""
    edits = Policy(min_std=(("a.cu", 17),), drop_targets=("sm_35",))
    new = NamePatch(data, SUCCESSORS, "ops.compat").result
    new = with_absolute_includes(without_dead_flags(new, edits, [80]))
    assert parse_python(new) if parse_python(data) else new == data
