"""What a `.ninjafix/` folder records, and its form as JSON."""

from __future__ import annotations

import re
from typing import Any, Mapping, NamedTuple, Sequence

from ninjafix.model.policy import Policy

FORMAT = 3

_STORED_POLICIES = {"given": "user_policy", "derived": "automatic_policy"}


class Snapshot(NamedTuple):
    """An earlier state of a file. `blob` names its backup, if its content was saved."""

    stamp: list[int] | None  # None: there was no file
    blob: str | None = None
    mode: int | None = None
    link: str | None = None  # where it pointed, if it was a symbolic link

    @property
    def is_kept(self) -> bool:
        return bool(self.blob or self.link)


class Seal(NamedTuple):
    content: str  # the hash of the file that is in the output's place
    stamp: list[int] | None
    command: str  # the command that really built it
    true_hash: int
    sealed_hash: int
    saved: Snapshot | None = None  # the real object, if a linker script replaced it
    nvcc_guard: str = ""  # the extension whose own nvcc commands must fail while this seal lasts


class Fingerprint(NamedTuple):
    status: list[int]  # size and times
    content: str  # its hash


class Built(NamedTuple):
    torch: str
    log_version: int | None
    unsealed: str  # why there is no seal; empty if there is one


class Repair(NamedTuple):
    """One extension's saved repair. Extensions that share a directory each have one."""

    manifest: str
    user_policy: Policy
    automatic_policy: Policy
    files: dict[str, list[str]]  # path: blob of the original, hash of our rewrite
    sources: list[str]
    products: list[str]
    outputs: list[str]
    built: Built | None = None
    superseded: Sequence[str] = ()  # backups of earlier original manifests
    inputs: Mapping[str, Fingerprint] = {}  # of the sealed outputs; from format 3

    @property
    def policy(self) -> Policy:
        return self.user_policy.then(self.automatic_policy)

    def as_json(self) -> dict[str, Any]:
        stored = {**self._asdict(), "built": self.built and self.built._asdict()}
        policies = {key: stored.pop(name).as_json() for key, name in _STORED_POLICIES.items()}
        return {**stored, **policies}


class State(NamedTuple):
    repairs: list[Repair]  # the latest last
    before: dict[str, Snapshot]  # each output, before the first repair
    seals: dict[str, Seal]

    @property
    def nvcc_guards(self) -> set[str]:
        return {seal.nvcc_guard for seal in self.seals.values() if seal.nvcc_guard}

    def blobs(self) -> set[str]:
        originals = {pair[0] for repair in self.repairs for pair in repair.files.values()}
        originals |= {blob for repair in self.repairs for blob in repair.superseded}
        saved = [*self.before.values(), *(seal.saved for seal in self.seals.values())]
        return originals | {snapshot.blob for snapshot in saved if snapshot and snapshot.blob}

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "repairs": [repair.as_json() for repair in self.repairs],
            "before": as_objects(self.before),
            "seals": {
                output: {**seal._asdict(), **as_objects({"saved": seal.saved})}
                for output, seal in self.seals.items()
            },
        }

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> State:
        """Load a stored state. Raises KeyError, TypeError, ValueError or AttributeError."""
        seals = {output: _seal(seal) for output, seal in stored["seals"].items()}
        repairs = list(map(_repair, stored["repairs"]))
        if stored["format"] == 1:
            repairs = [
                each._replace(automatic_policy=_from_format_1(each.automatic_policy))
                for each in repairs
            ]
        return cls(repairs, snapshots(stored["before"]), seals)


def as_objects(records: Mapping[str, Any]) -> dict[str, Any]:
    return {key: record and record._asdict() for key, record in records.items()}


def snapshots(stored: Mapping[str, Any]) -> dict[str, Snapshot]:
    found = {path: Snapshot(**snapshot) for path, snapshot in stored.items()}
    for snapshot in found.values():
        size, mtime = snapshot.stamp or (0, 0)
        _require([size, mtime, snapshot.mode or 0], int)
        _require([snapshot.link or ""], str)
        _require_hashes([snapshot.blob] if snapshot.blob else [])
    return found


def _seal(stored: Mapping[str, Any]) -> Seal:
    seal = Seal(**stored)
    _require([seal.true_hash, seal.sealed_hash], int)
    if not re.fullmatch(r"\w*", seal.nvcc_guard):
        raise ValueError("not the name of an extension")
    return seal._replace(saved=snapshots({"": seal.saved})[""]) if seal.saved else seal


def _from_format_1(automatic_policy: Policy) -> Policy:
    """In format 1, `max_nvcc_std` did not limit host files. Make those files exceptions."""
    above = [
        pair
        for pair in automatic_policy.min_std
        if pair[1] > (automatic_policy.max_nvcc_std or pair[1])
    ]
    return automatic_policy._replace(
        own_std=tuple(pair for pair in above if not pair[0].endswith(".cu"))
    )


def _repair(stored: Mapping[str, Any]) -> Repair:
    repair = Repair(**{_STORED_POLICIES.get(key, key): value for key, value in stored.items()})
    for original, rewritten in repair.files.values():
        _require_hashes([original, rewritten])
    _require([repair.manifest, *repair.sources, *repair.products, *repair.outputs], str)
    return repair._replace(
        superseded=tuple(map(str, repair.superseded)),
        inputs={file: Fingerprint(*each) for file, each in repair.inputs.items()},
        user_policy=Policy.from_json(stored["given"]),
        automatic_policy=Policy.from_json(stored["derived"]),
        built=Built(**stored["built"]) if repair.built else None,
    )


def _require(values: list[Any], kind: type) -> None:
    if not all(isinstance(value, kind) for value in values):
        raise TypeError(f"expected {kind.__name__}")


def _require_hashes(names: list[str]) -> None:
    if not all(re.fullmatch("[0-9a-f]{64}", name) for name in names):
        raise ValueError("not a content hash")
