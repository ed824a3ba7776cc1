"""Try ninjafix on pinned, unedited releases from PyPI, and print a Markdown table.

Each package gets the user's own command, first alone and then under `ninjafix run`. It works if
the command succeeds, a plain import does too, its sources are unchanged, its binaries hold GPU
code, and it computes what torch computes. Nothing is installed into the running environment.

    python benchmarks/rescue.py --gpu 8.6 torch-encoding torchsort
"""

from __future__ import annotations

import argparse
import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Sequence

import torch
from rescue_packages import GPU, PACKAGES, REQUIREMENTS, Package

from ninjafix.failures.common.catalogue import catalogue

TOLERANCE = 1e-4
TIMED_OUT = 124
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
INSTALL = (*PIP, "install", "--no-index", "--no-cache-dir", "--no-warn-conflicts")
NINJAFIX = (sys.executable, "-m", "ninjafix")
# Packages write these themselves as they build.
GENERATED = re.compile(r"_version\.py$|\.(egg|dist)-info/|PKG-INFO$")
CODE = re.compile(rf"(?<![\w-])(?:{'|'.join(catalogue())})(?=:|\s\s)")


class Outcome(NamedTuple):
    problem: str  # the first thing that went wrong
    seconds: float
    codes: str = ""
    imports: str = "-"
    sources: str = "-"
    targets: str = "-"
    numeric: str = "-"


class Trial:
    """One package, in a directory of its own."""

    def __init__(self, package: Package, archive: Path, options: argparse.Namespace) -> None:
        self.package, self.archive, self.options = package, archive, options
        self.root: Path = options.work / package.name
        self.site, self.cache, self.temp = (self.root / x for x in ("site", "extensions", "tmp"))
        inherited = [Path(p).resolve() for p in os.getenv("PYTHONPATH", "").split(os.pathsep) if p]
        self.env = {
            **os.environ,
            **package.env,
            # As if this Python's environment were active, so that torch finds its ninja.
            "PATH": _joined(Path(sys.executable).parent, os.environ.get("PATH")),
            "PYTHONPATH": _joined(self.site, options.work / "deps", *inherited),
            "TORCH_EXTENSIONS_DIR": str(self.cache),
            "TMPDIR": str(self.temp),
            **{f"XDG_{kind}_HOME": str(self.root / "home") for kind in ("CACHE", "STATE", "DATA")},
        }

    def row(self) -> list[str]:
        shutil.rmtree(self.root, ignore_errors=True)
        self.temp.mkdir(parents=True)
        install = [*INSTALL, "--no-build-isolation", "--no-deps", "--target", str(self.site)]
        if self.package.is_wheel:
            self.run("install", [*install, "--ignore-requires-python", str(self.archive)])
            command = [sys.executable, "-c", self.package.use]
        else:  # --no-clean keeps the unpacked sources, to be compared
            command = [*install, "--no-clean", str(self.archive)]
        before = self.attempt("without", command)
        if not self.package.is_wheel:
            shutil.rmtree(self.site, ignore_errors=True)
        gpu = ["--gpu", self.options.gpu] if self.options.gpu else []
        after = self.attempt("with", [*NINJAFIX, "run", *gpu, *self.package.policy, "--", *command])
        pristine = hashlib.sha256(self.archive.read_bytes()).hexdigest()
        note = "" if pristine.startswith(self.package.sha256) else " (not PyPI's archive)"
        success = "**rescued**" if before.problem else "works"
        row = [
            f"{self.package.name} {self.package.version}{note}",
            f"{before.problem} {before.codes}".strip() if before.problem else "works",
            after.problem or success,
            after.codes or "-",
            *(after.imports, after.sources, after.targets, after.numeric),
            f"{after.seconds:.0f} s",
        ]
        print(" | ".join(row), file=sys.stderr, flush=True)
        return row

    def attempt(self, stage: str, command: list[str]) -> Outcome:
        start = time.monotonic()
        status, output = self.run(stage, command)
        seconds = time.monotonic() - start
        if stage == "without":
            log = str(self.root / f"{stage}.log")
            output = self.run("explain", [*NINJAFIX, "explain", log])[1] if status else ""
        codes = ", ".join(f"`{code}`" for code in dict.fromkeys(CODE.findall(output)))
        if status:
            problem = "timed out" if status == TIMED_OUT else "fails"
            return Outcome(problem, seconds, codes, sources=self.sources())
        # With no GPU visible torch needs an arch list, and ninjafix prints the export for it.
        exports = dict(re.findall(r"^  export (\w+)=(\S+)$", output, re.M))
        self.env.update({name: shlex.split(value)[0] for name, value in exports.items()})
        imported = self.run(f"{stage}-import", [sys.executable, "-c", self.package.use])[0] == 0
        sources, targets = self.sources(), self.targets()
        numeric, right = self.numeric(stage) if imported else ("-", True)
        problems = {
            "import fails": not imported,
            "sources changed": sources != "unchanged",
            "no code for the GPU": self.package.builds_cuda and not self.suits_gpu(targets),
            "numeric check fails": not right,
        }
        problem = next((text for text, found in problems.items() if found), "")
        shown = "not read" if targets is None else " ".join(targets) or "none"
        imports = "fails" if not imported else "ok, with the export" if exports else "ok"
        return Outcome(problem, seconds, codes, imports, sources, shown, numeric)

    def run(self, name: str, command: Sequence[str]) -> tuple[int, str]:
        log = self.root / f"{name}.log"
        log.write_text(f"$ {shlex.join(command)}\n")
        with log.open("ab") as output, subprocess.Popen(
            command,
            cwd=self.root,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # so that a timeout ends the compilers too
        ) as process:
            try:
                status = process.wait(self.options.timeout)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGTERM)
                status = TIMED_OUT
        return status, log.read_text(errors="replace")

    def sources(self) -> str:
        trees = [self.site] if self.package.is_wheel else list(self.temp.glob("pip-req-build-*"))
        changed = {
            name
            for name, content in _members(self.archive).items()
            for path in (tree / name for tree in trees)
            if not GENERATED.search(name) and not (path.is_file() and path.read_bytes() == content)
        }
        return "not found" if not trees else f"changed: {min(changed)}" if changed else "unchanged"

    def targets(self) -> list[str] | None:
        """Machine code as sm_NN and PTX as compute_NN. None without cuobjdump."""
        if not self.options.cuobjdump:
            return None
        found = set()
        for binary in (*self.site.rglob("*.so"), *self.cache.rglob("*.so")):
            if ".ninjafix" not in binary.parts:
                command = [self.options.cuobjdump, "--list-elf", "--list-ptx", str(binary)]
                listing = subprocess.run(command, capture_output=True, text=True).stdout
                for number, kind in re.findall(r"sm_(\d+[af]?)\.(cubin|ptx)", listing):
                    found.add(f"{'sm' if kind == 'cubin' else 'compute'}_{number}")
        return sorted(found, key=lambda t: (t.startswith("compute"), len(t), t))

    def suits_gpu(self, targets: list[str] | None) -> bool:
        """Judged here, not by ninjafix. With a GPU, the numeric check is the better judge."""
        if targets is None:
            return True
        if not re.fullmatch(r"\d+\.\d", self.options.gpu or ""):
            return bool(targets)
        gpu = int(self.options.gpu.replace(".", ""))
        built = [(t.startswith("compute"), int(re.sub(r"\D", "", t))) for t in targets]
        return any(n <= gpu and (ptx or n // 10 == gpu // 10) for ptx, n in built)

    def numeric(self, stage: str) -> tuple[str, bool]:
        if not self.package.check:
            return "none", True
        if self.package.check_needs_gpu and not GPU:
            return "needs a GPU", True
        script = str(Path(__file__).resolve().with_name("rescue_packages.py"))
        status, output = self.run(f"{stage}-check", [sys.executable, script, self.package.name])
        printed = re.search(r"^error=(\S+)$", output, re.M)
        if status or not printed:
            return "fails to run", False
        error = float(printed[1])
        return f"{error:.0e} on the {'GPU' if GPU else 'CPU'}", error <= TOLERANCE


def _joined(*paths: Path | str | None) -> str:
    return os.pathsep.join(str(path) for path in paths if path)


def _members(archive: Path) -> dict[str, bytes]:
    if archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            return {name: wheel.read(name) for name in wheel.namelist() if not name.endswith("/")}
    with tarfile.open(archive) as sdist:
        files = ((member.name, sdist.extractfile(member)) for member in sdist if member.isfile())
        return {name.split("/", 1)[1]: file.read() for name, file in files if file}


def _call(*command: str | Path, env: dict[str, str] | None = None) -> None:
    subprocess.run([str(word) for word in command], env=env, stdout=sys.stderr, check=True)


def download(packages: list[Package], work: Path) -> Path:
    """Sdists come through unearth, as pip would run their setup.py, and some then fail."""
    folder, tools = work / "downloads", work / "tools"
    folder.mkdir(exist_ok=True)
    fetch = (*PIP, "download", "--quiet", "--only-binary", ":all:", "--dest", folder)
    if not tools.exists():
        _call(*PIP, "install", "--quiet", "--target", tools, "unearth")
    for package in packages:
        pin = f"{package.name}=={package.version}"
        if (folder / package.file).exists():
            continue
        if package.is_wheel:
            _call(*fetch, "--no-deps", "--ignore-requires-python", pin)
        else:
            unearth = (sys.executable, "-m", "unearth", pin, "--no-binary", "--download", folder)
            _call(*unearth, env={**os.environ, "PYTHONPATH": str(tools)})
    for requirement in _requirements(packages):
        _call(*fetch, *requirement)
    return folder


def _requirements(packages: list[Package]) -> list[list[str]]:
    """pip's arguments for what the packages import and this Python lacks."""
    modules = sorted({module for package in packages for module in package.requires})
    missing = [REQUIREMENTS[module] for module in modules if not find_spec(module)]
    # torchvision would bring a second torch.
    alone = [name for name in missing if name.startswith("torchvision")]
    others = [name for name in missing if name not in alone]
    return [words for words in (others, alone and ["--no-deps", *alone]) if words]


def main() -> None:
    by_name = {package.name: package for package in PACKAGES}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="PACKAGE", help=f"of: {', '.join(by_name)}")
    parser.add_argument("--gpu", help="passed to ninjafix run; needed where no GPU is visible")
    parser.add_argument("--work", type=Path, help="for builds and logs (default: a new directory)")
    parser.add_argument("--downloads", type=Path, help="use the files under it, and no network")
    parser.add_argument("--parallel", type=int, default=1, help="packages at a time")
    parser.add_argument("--timeout", type=float, default=3600, help="seconds for each command")
    parser.add_argument("--cuobjdump", default=shutil.which("cuobjdump"), help="default: PATH's")
    options = parser.parse_args()
    if unknown := set(options.names) - set(by_name):
        parser.error(f"not in the trial: {', '.join(sorted(unknown))}")
    if not GPU and not options.gpu:
        parser.error("no GPU is visible, so name one with --gpu")
    packages = [by_name[name] for name in dict.fromkeys(options.names)] or PACKAGES
    work = options.work = (options.work or Path(tempfile.mkdtemp(prefix="rescue-"))).resolve()
    work.mkdir(parents=True, exist_ok=True)

    downloads = (options.downloads or download(packages, work)).resolve()
    # Of two files with one name, the larger: the other was trimmed to travel.
    present = {f.name: f for f in sorted(downloads.rglob("*"), key=lambda f: f.stat().st_size)}
    if absent := [package.file for package in packages if package.file not in present]:
        parser.error(f"not in {downloads}: {', '.join(absent)}")
    links = [f"--find-links={folder}" for folder in {file.parent for file in present.values()}]
    shutil.rmtree(work / "deps", ignore_errors=True)
    for requirement in _requirements(packages):
        _call(*INSTALL, "--quiet", *links, "--target", work / "deps", *requirement)

    trials = [Trial(package, present[package.file], options) for package in packages]
    with ThreadPoolExecutor(options.parallel) as pool:
        rows = list(pool.map(Trial.row, trials))
    gpu = torch.cuda.get_device_name() if GPU else f"no GPU visible, `--gpu {options.gpu}`"
    head = ["package", "without", "with ninjafix", "it named", "plain import", "sources"]
    head += ["targets", "relative error", "time"]
    print(f"torch {torch.__version__}, Python {sys.version.split()[0]}, {gpu}\n")
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(row)} |")
    print(f"Logs are in {work}", file=sys.stderr)


if __name__ == "__main__":
    main()
