"""Tiny conda channels, and a server for them."""

import contextlib
import functools
import hashlib
import http.server
import io
import json
import tarfile
import threading

PLACEHOLDER = "/opt/" + "placeholder_" * 20
# Like real packages, it has files that must hold the path that they are installed at.
GCC = [
    {
        "name": "gxx_impl_linux-64",
        "version": "12",
        "files": {
            "bin/x86_64-conda-linux-gnu-g++": "g++",
            "lib/specs": f"-rpath {PLACEHOLDER}/lib\n",
            "lib/libgcc.so": f"\0{PLACEHOLDER}/lib\0end",
        },
    },
    {"name": "sysroot_linux-64", "version": "2.17", "files": {"include/a.h": "a"}},
]


def cuda(version, depends=()):
    """As on conda-forge, cuda-version asks for a driver of its own major version."""
    driver = f"__cuda >={version.partition('.')[0]}"
    names = ("cuda-nvcc-impl", "cuda-driver-dev_linux-64", "cuda-profiler-api")
    needs = [f"cuda-version {version}.*", *depends]
    return [
        {"name": "cuda-version", "version": version, "constrains": [driver]},
        *({"name": name, "version": version, "depends": needs} for name in names),
    ]


def write_channel(folder, packages):
    listed = {"linux-64": {}, "noarch": {}}
    for name in listed:
        (folder / name).mkdir(parents=True)
    for package in packages:
        index = {"build": "0", "build_number": 0, "depends": [], "subdir": "linux-64", **package}
        files = index.pop("files", {f"share/{package['name']}": ""})
        paths = {"paths_version": 1, "paths": [_path_entry(*file) for file in files.items()]}
        info = {
            "info/index.json": json.dumps(index),
            "info/paths.json": json.dumps(paths),
            "info/files": "\n".join(files),
        }
        path = folder / "linux-64/{name}-{version}-0.tar.bz2".format(**index)
        with tarfile.open(path, "w:bz2") as archive:
            for file, text in {**files, **info}.items():
                entry = tarfile.TarInfo(file)
                entry.size = len(text)
                archive.addfile(entry, io.BytesIO(text.encode()))
        checksum = hashlib.sha256(path.read_bytes()).hexdigest()
        listed["linux-64"][path.name] = {**index, "sha256": checksum, "size": path.stat().st_size}
    for name, records in listed.items():
        repodata = {"info": {"subdir": name}, "packages": records}
        (folder / name / "repodata.json").write_text(json.dumps(repodata))


def _path_entry(name, text):
    checksum = hashlib.sha256(text.encode()).hexdigest()
    entry = {"_path": name, "path_type": "hardlink", "sha256": checksum, "size_in_bytes": len(text)}
    if PLACEHOLDER in text:
        entry.update(prefix_placeholder=PLACEHOLDER, file_mode="binary" if "\0" in text else "text")
    return entry


@contextlib.contextmanager
def served(folder, allows=lambda request: True):
    """Yields the server's host and port. It also answers as a proxy, from the same folder."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            if self.path.startswith("http://"):
                self.path = "/" + self.path.split("/", 3)[3]
            return super().send_head() if allows(self) else self.send_error(403)

        def log_message(self, *arguments):
            pass

    handler = functools.partial(Handler, directory=str(folder))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
