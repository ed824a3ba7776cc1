"""A policy: the changes to make to a build. Its field names are stored in backups."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple

from ninjafix.model.gpus import Gpu, parse_gpus
from ninjafix.model.targets import Target, cuda_targets, is_amd, with_ptx

TOOLS = ("nvcc", "cxx", "link")


class Policy(NamedTuple):
    # Options for users.
    arch: tuple[str, ...] = ()
    no_ptx: bool = False
    std: int | None = None
    nvcc: str | None = None
    ccbin: str | None = None
    cxx: str | None = None
    launcher: str | None = None
    lib_dirs: tuple[str, ...] = ()
    include_dirs: tuple[str, ...] = ()
    map_path: tuple[tuple[str, str], ...] = ()  # (old, new)
    add_flag: tuple[tuple[str, str], ...] = ()  # (tool, flag)
    remove_flag: tuple[tuple[str, str], ...] = ()
    gpu: tuple[str, ...] = ()
    no_compat: bool = False
    fast: bool = False

    # Smaller changes, which only rules make.
    drop_targets: tuple[str, ...] = ()
    add_targets: tuple[str, ...] = ()
    keep_targets: tuple[str, ...] = ()  # sources whose targets must not change
    # (source, "90", "compute_80"): compile that target's code from this virtual target
    virtual_targets: tuple[tuple[str, str, str], ...] = ()
    emulated_targets: tuple[tuple[str, str], ...] = ()  # (source, virtual target that nvcc lacks)
    min_std: tuple[tuple[str, int], ...] = ()  # (source, minimum); all get the highest
    max_nvcc_std: int | None = None  # all sources get at most this
    own_std: tuple[tuple[str, int], ...] = ()  # (source, standard): exceptions to both
    header_dirs: tuple[str, ...] = ()  # searched after the build's own
    fallback_lib_dirs: tuple[str, ...] = ()  # searched after the build's own
    nvcc_tool_dir: str | None = None  # first on nvcc's PATH
    msvc: str | None = None  # the cl.exe whose variables ninja runs with
    no_rpath: bool = False  # for a wheel, which must load on other machines
    rpaths: tuple[str, ...] = ()
    library_files: tuple[tuple[str, str], ...] = ()  # (cudart, libcudart.so.13)
    shims: tuple[tuple[str, str], ...] = ()  # (source, compatibility header)
    source_flags: tuple[tuple[str, str], ...] = ()  # (source, flag that goes last)
    light_headers: bool = False  # for sources that use only tensors
    full_headers: tuple[str, ...] = ()  # sources that are exceptions to that

    @property
    def edits(self) -> bool:
        """Whether this policy changes any command."""
        return not self.same_edits(Policy(no_ptx=self.no_ptx, no_rpath=self.no_rpath))

    def same_edits(self, other: Policy) -> bool:
        return self._replace(gpu=other.gpu, no_compat=other.no_compat, fast=other.fast) == other

    @property
    def targets(self) -> tuple[Target, ...]:
        targets = cuda_targets(self.arch)
        return targets if self.no_ptx else with_ptx(targets)

    @property
    def gpus(self) -> tuple[Gpu, ...]:
        nvidia = ",".join(name for name in self.gpu if not is_amd(name))
        return parse_gpus(nvidia) if nvidia else ()

    @property
    def amd_gpus(self) -> tuple[str, ...]:
        """The targets of the AMD GPUs among `gpu`, such as gfx90a."""
        return tuple(filter(is_amd, self.gpu))

    def then(self, later: Policy) -> Policy:
        """Combine two policies. Where they conflict, `later` wins."""
        if later == _NOTHING:
            return self
        earlier = self.without(later)
        return Policy._make(map(_merged, earlier, later))._replace(
            lib_dirs=_merged(later.lib_dirs, earlier.lib_dirs),  # the first is searched first
            include_dirs=_merged(later.include_dirs, earlier.include_dirs),
        )

    def without(self, later: Policy) -> Policy:
        """Return this policy without the parts that `later` overrides."""
        names = [name for key, lost in _OVERRIDES.items() if getattr(later, key) for name in lost]
        moves = dict(later.map_path)
        removed = [flag for _, flag in later.remove_flag]

        def moved(path: str) -> str:
            """Apply the new path mappings of `later` to a path of this policy."""
            fresh = (pair for pair in later.map_path if pair not in self.map_path)
            old = next((old for old, _ in fresh if f"{path}/".startswith(f"{old}/")), None)
            return path if old is None else moves[old] + path[len(old) :]

        return self._replace(
            add_flag=_minus(self.add_flag, later.add_flag + later.remove_flag),
            remove_flag=_minus(self.remove_flag, later.add_flag),
            add_targets=_minus(self.add_targets, later.drop_targets),
            map_path=tuple((old, moved(new)) for old, new in self.map_path if old not in moves),
            lib_dirs=tuple(moved(path) for path in self.lib_dirs if f"-L{path}" not in removed),
            include_dirs=tuple(moved(p) for p in self.include_dirs if f"-I{p}" not in removed),
        )._replace(**{name: self._field_defaults[name] for name in names})

    def as_arguments(self) -> list[str]:
        """Return the command-line options that give this policy."""
        words = ["--arch", ",".join(self.arch)] if self.arch else []
        for key in ("no_ptx", "no_compat", "fast"):
            if getattr(self, key):
                words.append(f"--{key.replace('_', '-')}")
        for key in ("std", "nvcc", "ccbin", "cxx", "launcher"):
            if setting := getattr(self, key):
                words += [f"--{key}", str(setting)]
        for flag, values in (
            ("-L", self.lib_dirs),
            ("-I", self.include_dirs),
            ("--map-path", map("=".join, self.map_path)),
            ("--add-flag", map(":".join, self.add_flag)),
            ("--remove-flag", map(":".join, self.remove_flag)),
            ("--gpu", [",".join(self.gpu)] if self.gpu else []),
        ):
            words += [word for value in values for word in (flag, value)]
        return words

    def as_json(self) -> dict[str, Any]:
        return {key: value for key, value in self._asdict().items() if value}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Policy:
        """Load a stored policy. Raises TypeError for an unknown key or a wrong type."""
        policy = cls(**{key: _frozen(value) for key, value in stored.items()})
        for key in stored:
            if not _has_type(getattr(policy, key), _TYPES[key]):
                raise TypeError(key)
        return policy


_NOTHING = Policy()
_TYPES: dict[str, Any] = {
    **{key: [str] if default == () else str for key, default in Policy._field_defaults.items()},
    **{key: int for key, default in Policy._field_defaults.items() if default is False},
    **dict.fromkeys(("std", "max_nvcc_std"), int),
    **{
        key: [(str, str)]
        for key in (
            "map_path",
            "add_flag",
            "remove_flag",
            "library_files",
            "shims",
            "source_flags",
            "emulated_targets",
        )
    },
    "virtual_targets": [(str, str, str)],
    **{key: [(str, int)] for key in ("min_std", "own_std")},
}
_OVERRIDES = {
    "arch": ("arch", "no_ptx", "drop_targets", "add_targets", "keep_targets"),
    "std": ("std", "min_std", "max_nvcc_std", "own_std"),
    "nvcc": (
        *("nvcc", "nvcc_tool_dir", "max_nvcc_std", "virtual_targets", "emulated_targets"),
        *("header_dirs", "fallback_lib_dirs", "rpaths", "library_files"),
    ),
    "ccbin": ("ccbin",),
    "cxx": ("cxx",),
    "gpu": ("gpu",),
    "no_compat": ("shims", "light_headers"),
}


def _merged(old: Any, new: Any) -> Any:
    return tuple(dict.fromkeys(old + new)) if isinstance(old, tuple) else new or old


def _minus(values: tuple[Any, ...], unwanted: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(value for value in values if value not in unwanted)


def _has_type(value: Any, kind: Any) -> bool:
    if isinstance(kind, list):
        return isinstance(value, tuple) and all(_has_type(item, kind[0]) for item in value)
    if isinstance(kind, tuple):
        return isinstance(value, tuple) and tuple(map(type, value)) == kind
    return isinstance(value, kind)


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
