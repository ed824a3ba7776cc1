"""Published wheels whose names fit this torch and Python, the best first. Nothing of them runs."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Iterator, NamedTuple, Sequence
from urllib.parse import urlsplit

from ninjafix.machine.machine import Machine
from ninjafix.machine.torch import Torch
from ninjafix.model.errors import DownloadError, PackageError, UnfitError
from ninjafix.packages import https, publishers
from ninjafix.packages.build_record import record_in
from ninjafix.packages.distribution import Distribution, canonical_name
from ninjafix.packages.installer_rules import InstallerRules
from ninjafix.packages.listing import Link, is_remote, pages_of
from ninjafix.packages.public_source import changed_from_pypi
from ninjafix.packages.recipes import recipe_named
from ninjafix.packages.requirements import as_version
from ninjafix.packages.variants import Variant, distance, variant_of
from ninjafix.packages.wheel import MAX_UNPACKED_BYTES, true_name, unpacked, why_tags_unfit
from ninjafix.system.cache import memoize
from ninjafix.system.digest import digest_file
from ninjafix.system.files import open_regular
from ninjafix.system.shell import quote
from ninjafix.system.text import without_passwords

if TYPE_CHECKING:
    from packaging.version import Version

MAX_DOWNLOADS = 3  # from one place, for one package


class Search(NamedTuple):
    name: str
    version: str = ""  # a public one; empty for any that `accepts` allows
    accepts: Callable[[Version], bool] = lambda version: True
    oldest_first: bool = False
    asks_makers: bool = True
    only_labelled: bool = False  # with the torch that it was built for
    source: Path | None = None  # that the wheel is to stand for
    may_be_fork: bool = False  # whatever PyPI says of that source


class Published(NamedTuple):
    place: str  # with no password
    listed_as: str
    file: Path  # a copy, named as installers demand

    @property
    def taken(self) -> str:
        return f"taking {self.listed_as} from {self.place}, with no compile"


class Publishers:
    def __init__(
        self,
        named: Sequence[str],
        may_download: bool,
        rules: InstallerRules,
        machine: Machine,
        notify: Callable[[str], None],
    ) -> None:
        """`named` are the places of --wheels-from."""
        self.named = named
        self.may_download = may_download
        self.rules = rules
        self.machine = machine
        self.python = machine.python
        self.notify = notify
        self._silent: set[str] = set()  # the places that are not worth asking again

    def first(self, search: Search, prove: Callable[[Distribution], None]) -> Published | None:
        """Return the best wheel for which `prove` raises no UnfitError."""
        for published in self.wheels(search):
            try:
                with unpacked(published.file) as wheel:
                    prove(wheel)
                return published
            except (PackageError, UnfitError) as why:
                self.notify(f"Skipping {published.listed_as}: {why}")
        return None

    def wheels(self, search: Search) -> Iterator[Published]:
        torch = self.machine.torch
        makers = recipe_named(search.name).wheels if search.asks_makers else ()
        hint = publishers.hint(search.name, self.named) if search.asks_makers else ""
        if not (torch and (self.named or makers or hint)) or self.rules.forbids_wheel(search.name):
            return
        places: dict[str, str] = {}
        for place in (*self.named, *makers):
            url = publishers.address(place, search.name, search.version, torch, self.python)
            places.setdefault(url, place)
        for url, place in places.items():
            is_guess = search.only_labelled and not publishers.may_build(place, search.name)
            if place in self._silent or is_guess or (is_remote(url) and self.rules.is_offline):
                continue
            if is_remote(url) and not self.may_download:
                self.notify(f"To look for a wheel at {urlsplit(url).hostname}, add --download.")
                continue
            if is_remote(url) and not self._may_stand_in(search, url, place in self.named):
                continue
            try:
                yield from self._from(url, search, torch)
            except DownloadError as error:
                status = getattr(error, "status", 0)
                if status not in (403, 404):
                    self._silent.add(place)
                if status != 404 or not search.only_labelled:
                    self.notify(
                        f"No wheel of {search.name} from {without_passwords(url)}: {error}."
                    )
        if hint and not self.rules.is_offline:
            self.notify(hint)

    def _may_stand_in(self, search: Search, url: str, is_named: bool) -> bool:
        """A private index or a folder of links may have other kernels under the same version."""
        is_public = None if search.may_be_fork else self._is_public(search.name, search.source)
        if is_public is None and not is_named:
            option = f"--wheels-from {quote(url)}"
            self.notify(f"Your {search.name} may be a fork. If it is none, add {option}")
        return is_named if is_public is None else is_public

    @memoize
    def _is_public(self, name: str, source: Path | None) -> bool | None:
        """Return None if PyPI cannot tell."""
        if not source:
            return True
        scratch = self.rules.installer.scratch.new_folder()
        try:
            changed = changed_from_pypi(source, name, self.rules.connection, scratch)
        except DownloadError as error:
            self.notify(f"{name}: its source cannot be compared with PyPI's: {error}.")
            return None
        if changed:
            self.notify(f"{name}: its {changed} is not PyPI's, so no published wheel will do.")
        return not changed

    def _from(self, url: str, search: Search, torch: Torch) -> Iterator[Published]:
        downloads = 0
        connection = self.rules.connection if is_remote(url) else https.Connection()
        for links in pages_of(url, canonical_name(search.name), connection):
            for link in self._best_first(links, search, torch):
                downloads += 1
                if is_remote(url) and downloads > MAX_DOWNLOADS:
                    return
                try:
                    file = self._copy(link, connection) if is_remote(url) else self._local(link)
                    named = file.rename(file.with_name(true_name(file, link.name)))
                except (PackageError, OSError) as error:
                    self.notify(f"Skipping {link.name}: {error}")
                    continue
                yield Published(without_passwords(url), link.name, named)
        if not downloads and not search.only_labelled:
            wanted = f"{search.name} {search.version}".strip()
            fitting = f"{torch.description} and Python {self.python.version}"
            self.notify(f"{without_passwords(url)} has no wheel of {wanted} for {fitting}.")

    def _best_first(self, links: list[Link], search: Search, torch: Torch) -> list[Link]:
        is_stable = recipe_named(search.name).stable_abi
        ranked = []
        for link in dict.fromkeys(links):
            name, _, rest = link.name.partition("-")
            public, _, label = rest.partition("-")[0].partition("+")
            if canonical_name(name) != canonical_name(search.name):
                continue
            version = as_version(public)
            if not (version and search.accepts(version)):
                continue
            if search.version and version != as_version(search.version):
                continue
            variant = _variant(link, label)
            rank = distance(variant, torch, is_stable)
            is_clear = variant.torch or variant.container or not search.only_labelled
            if rank is not None and is_clear and not why_tags_unfit(link.name, self.python):
                ranked.append((version, rank, link))
        ranked.sort(key=lambda each: each[2].name, reverse=True)  # a later build has a later name
        ranked.sort(key=lambda each: each[1])
        ranked.sort(key=lambda each: each[0], reverse=not search.oldest_first)
        return [link for _, _, link in ranked]

    def _new_file(self) -> Path:
        return self.rules.installer.scratch.new_folder() / "wheel"

    def _local(self, link: Link) -> Path:
        """Another machine may be writing to a shared folder."""
        file = self._new_file()
        with open_regular(link.url) as source, open(file, "wb") as copy:
            shutil.copyfileobj(source, copy)
        return file

    def _copy(self, link: Link, connection: https.Connection) -> Path:
        file = self._new_file()
        self.notify(f"Downloading {link.name}")
        with open(file, "w+b") as copy:
            https.fetch(link.url, copy, connection, MAX_UNPACKED_BYTES, "*/*")
        if link.hashed and digest_file(file, link.hashed[0]) != link.hashed[1]:
            raise PackageError("its hash is not the one that is listed.")
        return file


def _variant(link: Link, label: str) -> Variant:
    """A wheel that ninjafix has built tells in its record, and over a network in its build tag."""
    record = None if is_remote(link.url) else record_in(Path(link.url))
    if record and record.torch:
        return variant_of(record.label)
    words = link.name.split("-")
    return variant_of(f"{label}.{words[2]}" if len(words) == 6 else label)
