"""Where a distribution came from, and which torch it was built for."""

from __future__ import annotations

import json
import os
import re
from enum import Enum
from pathlib import Path

from ninjafix.machine.python import Python
from ninjafix.machine.torch import Torch
from ninjafix.model.host import Argv
from ninjafix.model.versions import format_version, torch_named_in
from ninjafix.packages.build_record import record_of
from ninjafix.packages.distribution import BINARY, Distribution, hash_of
from ninjafix.packages.recipes import STRANGER, WHEELS, recipe_named
from ninjafix.packages.requirements import allows, public_version, requirements_on
from ninjafix.system.cache import memoize
from ninjafix.system.files import is_within, read_or_empty, read_text

TORCH_INDEX = "https://download.pytorch.org/whl"

# Files in which setup.py writes down the torch of its build, and how.
_NOTES = ("version.py", "_version.py", "cpp_lib.json")
_NOTED_TORCH = re.compile(r"""(?m)(?:^_*(?:py)?torch_version_* *=|"torch":) *['"](\d\.\d[\w.+]*)""")
_BUILD_LABEL = re.compile(r"(?i)((cuda|cu|cpu|xpu|rocm|torch|pyt|pt|cxx11abi(true|false))[\d._]*)*")
_TORCH_BUILD = re.compile(r"cpu|xpu|(cu|rocm)[\d.]+")


class Origin(Enum):
    INDEX = "a package index, which one is not recorded"
    FOLDER = "a folder"
    COMMIT = "a repository"
    ARCHIVE = "a source archive"
    WHEEL = "a wheel file"
    UNKNOWN = "a place that is not recorded"


def origin_of(package: Distribution) -> Origin:
    stored = package.direct_url
    url = str(stored.get("url", ""))
    if package.project:
        return Origin.FOLDER
    if not stored or url.startswith(f"{TORCH_INDEX}/"):
        return Origin.UNKNOWN if _is_from_some_folder(package) else Origin.INDEX
    if url and {"vcs", "commit_id"} <= set(stored.get("vcs_info", {})):
        return Origin.COMMIT
    if url and "archive_info" in stored:
        return Origin.WHEEL if url.partition("?")[0].endswith(".whl") else Origin.ARCHIVE
    return Origin.UNKNOWN


def _is_from_some_folder(package: Distribution) -> bool:
    """`setup.py install` lists no files. An old pip does, and every sdist has a setup.cfg."""
    sources = package.read("SOURCES.txt").split()
    return not package.listed_files or bool(sources and "setup.cfg" not in sources)


def url_requirement(package: Distribution) -> str:
    """Return the requirement for the very commit or file that it was installed from."""
    stored = package.direct_url
    url = str(stored["url"])
    fragment = []
    if "vcs_info" in stored:
        url = "{vcs}+{url}@{commit_id}".format(**{**stored["vcs_info"], "url": url})
        fragment.append(f"egg={package.name}")
    if "subdirectory" in stored:
        fragment.append(f"subdirectory={stored['subdirectory']}")
    return f"{url}#{'&'.join(fragment)}" if fragment else url


def archive_hashes(package: Distribution) -> Argv:
    archive = package.direct_url.get("archive_info", {})
    found = re.findall(r'(sha256|sha384|sha512)(?:=|": ")([0-9a-f]+)', json.dumps(archive))
    return tuple(dict.fromkeys(map(":".join, found)))


def source_arguments(package: Distribution) -> Argv:
    """Return the installer's arguments that build this same version; empty with no source."""
    origin = origin_of(package)
    if package.project:
        if not any(os.path.isfile(package.project / n) for n in ("setup.py", "pyproject.toml")):
            return ()
        return ("-e", str(package.project)) if package.is_editable else (str(package.project),)
    if origin in (Origin.COMMIT, Origin.ARCHIVE):
        return (url_requirement(package),)
    if origin is Origin.INDEX and recipe_named(package.name).pypi not in (WHEELS, STRANGER):
        return ("--no-binary", package.name, f"{package.name}=={public_version(package.version)}")
    return ()


def why_origin_is_no_cure(package: Distribution) -> str:
    """Return a sentence if the file or URL that it came from can give nothing that works."""
    url = str(package.direct_url.get("url", ""))
    if package.local_origin and not package.local_origin.exists():
        return f"It was installed from {package.local_origin}, which is gone."
    if origin_of(package) is not Origin.WHEEL:
        return ""
    may_be_rebuilt = package.local_origin and not archive_hashes(package)
    binaries = (name for name in package.record if BINARY.search(name))
    if may_be_rebuilt or any(hash_of(package.root / n) != package.record[n] for n in binaries):
        return ""
    return f"It is as it came from {url}, so installing that again would not help."


def is_companion(package: Distribution) -> bool:
    """Whether torch's makers published it. Others' builds have a local version of another form."""
    build = package.version.partition("+")[2]
    is_theirs = not build or bool(_TORCH_BUILD.fullmatch(build))
    return is_theirs and recipe_named(package.name).companion


def has_build_label(package: Distribution) -> bool:
    """Whether its local version, if it has one, only names what it was built for."""
    return bool(_BUILD_LABEL.fullmatch(package.version.partition("+")[2]))


def torch_index(version: str) -> str:
    """Return the index that a torch like `2.5.1+cu118` came from, or "" for PyPI."""
    public, _, build = version.partition("+")
    if not _TORCH_BUILD.fullmatch(build):
        return ""
    return f"{TORCH_INDEX}/nightly/{build}" if ".dev" in public else f"{TORCH_INDEX}/{build}"


def index_of_build(package: Distribution) -> str:
    """Return torch's index for the CUDA that a version like `1.0+pt24cu121` names, or ""."""
    build = re.search(r"\+.*(cu\d{3}|cpu)", package.version)
    return f"{TORCH_INDEX}/{build[1]}" if build else ""


def is_on_torch_index(package: Distribution) -> bool:
    return recipe_named(package.name).torch_index


def built_for_torch(package: Distribution, python: Python) -> str:
    """Return a version such as `2.5.1` or `2.5`, from what its build wrote down or from a pin."""
    noted = noted_torch(package)
    pins = (
        public_version(clause.version.replace(".*", ""))
        for requirement in requirements_on("torch", package, python)
        for clause in requirement.specifier
        if clause.operator in ("==", "===")
    )
    pin = next(pins, "")
    return pin if not noted or pin.startswith(f"{noted}.") else noted


def noted_torch(package: Distribution) -> str:
    """A checkout's metadata is left out, since it outlives the builds in that checkout."""
    if package.is_editable:
        return ""
    files = (base / name for base in package.modules.values() for name in _NOTES)
    noted = _NOTED_TORCH.search("".join(map(read_text, files)))
    in_version = format_version(torch_named_in(package.version.partition("+")[2]))
    return public_version(record_of(package).torch or (noted[1] if noted else in_version))


def unmet_torch_requirement(package: Distribution, torch: Torch | None, python: Python) -> str:
    """Return a sentence if the package declares that it needs another torch, or else ""."""
    for requirement in requirements_on("torch", package, python):
        if torch and not allows(requirement, torch.release):
            return f"it requires {requirement}."
    return ""


def conda_name(package: Distribution, prefix: str) -> str | None:
    """Return the name of the conda package that owns a distribution, if one does."""
    record = conda_record(package, prefix)
    if record:
        return record.name.rsplit("-", 2)[0]
    is_condas = package.installer == "conda" and is_within(package.info, prefix)
    return package.name if is_condas else None


@memoize
def conda_record(package: Distribution, prefix: str) -> Path | None:
    """Return the file in which conda lists what it installed for this distribution."""
    if package.installer in ("pip", "uv") or not is_within(package.info, prefix):
        return None
    listed = json.dumps(f"/{package.info.name}/")[1:-1].encode()
    records = Path(prefix, "conda-meta").glob("*.json")
    return next((record for record in records if listed in read_or_empty(record)), None)
