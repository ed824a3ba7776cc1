"""What could replace a package, the cheapest first, and only from where it came."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

from ninjafix.model.errors import DownloadError, PackageError, UnfitError
from ninjafix.model.versions import parse_version
from ninjafix.packages import origin, same_code
from ninjafix.packages.build_record import record_of
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.installer import Index, Wanted
from ninjafix.packages.lock_files import LockFile, lock_for
from ninjafix.packages.locked_sources import entries_for, sources_named
from ninjafix.packages.origin import Origin, origin_of
from ninjafix.packages.published import Publishers, Search
from ninjafix.packages.recipes import STRANGER, recipe_named
from ninjafix.packages.requirements import as_version, public_version, requirements_on
from ninjafix.packages.source_tree import source_hash

MAX_RELEASES_TRIED = 40
_UNKNOWN_WHICH = "Nothing shows which one is installed. Install that one under `ninjafix run`."


class Candidate(NamedTuple):
    """A published wheel, or else a source to build: in a folder, or as the installer names it."""

    place: str
    wheel: Distribution | None = None
    folder: Path | None = None
    wanted: Wanted | None = None


class Limits(NamedTuple):
    """What the user's own install command allows. Another version is then never taken."""

    where: Index
    hashes: tuple[str, ...]
    may_download: bool  # more than the command itself would have
    pylocks: list[Path]


class Offer(NamedTuple):
    """What one index has of the installed version."""

    where: Index
    wheel: Distribution | None
    source: Path | None
    is_proved: bool  # to be the package's origin; otherwise it has no file of that version


class Candidates:
    def __init__(
        self,
        package: Distribution,
        publishers: Publishers,
        torch: str,
        pass_over: Callable[[str], None],
    ) -> None:
        """`torch` is the installed version. `pass_over` gets the reason for each that is not."""
        self.package = package
        self.publishers = publishers
        self.installer = publishers.rules.installer
        self.python = publishers.python
        self.torch = torch
        self.pass_over = pass_over
        self.errors: list[DownloadError] = []
        self.has_origin = True
        self._has_namesake = False  # of the same version, with other code
        self._version = public_version(package.version)
        # A label such as `+ourfork` says that it is not the public version's code.
        self._is_fork = not origin.has_build_label(package)
        self._same = f"{package.name}=={package.version if self._is_fork else self._version}"
        record = record_of(package)
        self._recorded = record.archive or record.source
        self._search = Search(package.name, self._version, asks_makers=not self._is_fork)

    def find(self, limits: Limits | None = None) -> Iterator[Candidate]:
        package = self.package
        kind = origin_of(package)
        if package.project:
            yield Candidate(str(package.project), folder=package.project)
        elif kind in (Origin.COMMIT, Origin.ARCHIVE, Origin.WHEEL):
            index = limits.where if limits else Index()
            wanted = Wanted(origin.url_requirement(package), index, origin.archive_hashes(package))
            url = package.direct_url["url"]
            if kind is not Origin.WHEEL:
                yield Candidate(url, wanted=wanted)
            elif wheel := self.installer.wheel(wanted):
                yield Candidate(url, wheel)
        elif kind is Origin.INDEX:
            yield from self._as_commanded(limits) if limits else self._from_indexes()

    def _as_commanded(self, limits: Limits) -> Iterator[Candidate]:
        """Without its cache, the installer picks the source of the wheel that it had cached."""
        wanted = Wanted(self._same, limits.where, limits.hashes)
        if limits.pylocks:
            archive = next(entries_for(self.package, limits.pylocks), None)
            if not (archive and archive.url):
                return
            wanted = Wanted(archive.url, limits.where, archive.hashes)
        is_exact = limits.hashes or limits.pylocks
        if self.package.is_published:
            yield from () if is_exact else self._guarded(self._published(self._search))
            return
        source = self.installer.source(wanted)
        if not source and limits.may_download:
            source = self.installer.source(wanted, "--no-binary", self.package.name)
        why = self._why_other_source(source) if source else ""
        if why:
            self.pass_over(f"The index has a {self.package}, but not the same project: {why}.")
            return
        if not is_exact:
            yield from self._guarded(self._published(self._search._replace(source=source)))
        if source:
            yield Candidate("its source archive", folder=source)

    def _from_indexes(self) -> Iterator[Candidate]:
        offers = self._origins(list(filter(None, map(self._offer, self._indexes()))))
        if locked := self._locked_source(offers):
            yield Candidate("the archive that your lock names", folder=locked)
            return
        self.has_origin = any(offer.is_proved for offer in offers)
        for offer in offers:
            if offer.wheel:
                yield Candidate(offer.where.name, offer.wheel)
        source = next((offer.source for offer in offers if offer.source), None)
        search = self._search._replace(source=source, may_be_fork=self._may_be_fork(offers))
        yield from self._guarded(self._published(search))
        for offer in offers:
            yield from self._guarded(self._source_in(offer))
        if source and self._recorded not in ("", source_hash(source)):
            return  # its other releases would not be the user's code either
        for offer in offers:
            yield from self._guarded(self._releases_in(offer))
        yield from self._guarded(self._published_releases(search))

    def _origins(self, offers: list[Offer]) -> list[Offer]:
        """A fork may differ from its public namesake only in compiled code."""
        exact = list(filter(self._is_exact, offers))
        if exact and not origin.is_companion(self.package):
            return exact
        do_differ = len({source_hash(offer.source) for offer in offers if offer.source}) > 1
        if do_differ and self._lock:
            raise PackageError(
                f"{self._lock.file} and your installer's settings differ in {self.package}",
                _UNKNOWN_WHICH,
            )
        if do_differ:
            self.pass_over(f"Your indexes differ in {self.package}, so your installer chooses.")
            return list(filter(None, [self._offer(Index("your index"))]))
        return [offer for offer in offers if offer.is_proved] or offers

    def _locked_source(self, offers: list[Offer]) -> Path | None:
        """Return the source that the project's locks name, unless the offers are that code."""
        if origin.is_companion(self.package) or any(map(self._is_exact, offers)):
            return None
        named = sources_named(self.package, self.installer, self.python.prefix)
        sources = {source_hash(each): each for each in named if not self._why_other_source(each)}
        if self._recorded or not sources:
            return sources.get(self._recorded)
        if len(sources) > 1:
            raise PackageError(f"Your lock files differ in {self.package}", _UNKNOWN_WHICH)
        ((hashed, source),) = sources.items()

        def has_it(offer: Offer | None) -> bool:
            return bool(offer and offer.source and source_hash(offer.source) == hashed)

        if offers and all(map(has_it, offers)):
            return None
        # A lock also names a mirror's file, for want of a choice.
        main = self.installer.main_index
        return None if main and has_it(self._offer(self.installer.index_at(main))) else source

    def _may_be_fork(self, offers: list[Offer]) -> bool:
        exact = list(filter(self._is_exact, offers))
        if exact:
            is_public = any(offer.source or offer.where.is_pypi for offer in exact)
            return not (is_public or self.package.is_published)
        return bool(self._recorded or (self.errors and not self.has_origin))

    def _published(self, search: Search) -> Iterator[Candidate]:
        """Those of the same version. A lock would put back a version whose label has changed."""
        package = self.package
        is_locked = lock_for(package.name, self.python.prefix)
        for place, wheel in self._at_publishers(search):
            why = self._why_other_wheel(wheel)
            self._has_namesake = self._has_namesake or bool(why)
            why = why or self._why_other_build(wheel, search.source)
            if wheel.key != package.key or public_version(wheel.version) != self._version:
                why = f"it holds {wheel}"
            elif is_locked and wheel.version != package.version:
                why = "your lock file has no such label"
            if why:
                self.pass_over(f"Skipping the {package.name} of {place}: {why}.")
            else:
                self.has_origin = True
                yield Candidate(place, wheel)

    def _why_other_build(self, wheel: Distribution, source: Path | None) -> str:
        own = self._recorded or (source_hash(source) if source else "")
        record = record_of(wheel)
        recorded = record.archive or record.source
        return "it was built from other sources" if recorded and own not in ("", recorded) else ""

    def _published_releases(self, same: Search) -> Iterator[Candidate]:
        if self._has_namesake and not self.has_origin:
            return
        own = as_version(self._version)
        later = same._replace(version="", accepts=lambda version: bool(own and version > own))
        for place, wheel in self._at_publishers(later._replace(oldest_first=True)):
            if wheel.key == self.package.key and same_code.is_same_project(self.package, wheel):
                yield Candidate(place, wheel)

    def _at_publishers(self, search: Search) -> Iterator[tuple[str, Distribution]]:
        for place, _, file in self.publishers.wheels(search):
            wheel = self.installer.wheel(Wanted(str(file)))
            if wheel:
                yield place, wheel

    def _guarded(self, candidates: Iterator[Candidate]) -> Iterator[Candidate]:
        try:
            yield from candidates
        except DownloadError as error:
            self._note(error)

    def _note(self, error: DownloadError) -> None:
        if str(error) not in map(str, self.errors):
            self.errors.append(error)
            self.pass_over(str(error))

    @cached_property
    def _lock(self) -> LockFile | None:
        """One that names the index of this very version. torch's own has no forks."""
        package = self.package
        lock = lock_for(package.name, self.python.prefix)
        if not (lock and lock.url) or lock.url.startswith(origin.TORCH_INDEX):
            return None
        return (
            lock if package.version in lock.versions and not origin.is_companion(package) else None
        )

    def _indexes(self) -> list[Index]:
        package = self.package
        # Any other may have a namesake. But a lock also names a mirror, for want of a choice.
        if self._lock and not self.installer.is_main_index(self._lock.url):
            own = self.installer.index_with_login(self._lock.url)
            return [own._replace(name=f"{self._lock.file.name}'s {own.name}")]
        url = origin.torch_index(self.torch) if origin.is_on_torch_index(package) else ""
        lock = lock_for(package.name, self.python.prefix)
        url = url or (lock.url if lock else "")
        if not url:
            return self.installer.indexes()
        own = self.installer.index_with_login(url)
        if "/nightly/" in url:
            own = own._replace(arguments=(*own.arguments, "--pre"))
        return [own, *self.installer.indexes()]

    def _offer(self, index: Index) -> Offer | None:
        """Return None for an index that cannot be read, or that has someone else's project."""
        package = self.package
        if index.is_pypi and recipe_named(package.name).pypi == STRANGER:
            self.pass_over(f"The {package.name} on PyPI is someone else's project.")
            return None
        wanted = Wanted(self._same, index)
        try:
            wheel = self.installer.wheel(wanted)
            if origin.is_companion(package):
                return Offer(index, wheel, None, True)
            why = self._why_other_wheel(wheel) if wheel else ""
            if wheel and not why:
                return Offer(index, wheel, None, True)
            source = self.installer.source(wanted, "--no-binary", package.name)
        except DownloadError as error:
            self._note(error)
            return None
        why = self._why_other_source(source) if source else why
        if why:
            self._has_namesake = True
            self.pass_over(f"{index.name} has a {package}, but it is not the same project: {why}.")
            return None
        return Offer(index, None, source, bool(source))

    def _why_other_wheel(self, wheel: Distribution) -> str:
        changed = same_code.changed_in_wheel(self.package, wheel)
        return same_code.why_other_project(self.package, wheel, changed, wheel.root)

    def _why_other_source(self, source: Path) -> str:
        changed = same_code.changed_in_source(self.package, source)
        return same_code.why_other_project(self.package, Distribution(source), changed, source)

    def _is_exact(self, offer: Offer) -> bool:
        """Whether it has the very wheel that is installed, or the source of that."""
        if offer.source:
            return source_hash(offer.source) == self._recorded
        own = self.package.record
        binaries = [name for name in own if self.package.root / name in self.package.binaries]
        theirs = offer.wheel.record if offer.wheel else {}
        return bool(binaries) and all(own[name] == theirs.get(name) for name in binaries)

    def _source_in(self, offer: Offer) -> Iterator[Candidate]:
        package = self.package
        source = offer.source
        if offer.wheel and not origin.is_companion(package):
            wanted = Wanted(self._same, offer.where)
            source = self.installer.source(wanted, "--no-binary", package.name)
            why = self._why_other_source(source) if source else ""
            if why:
                self.pass_over(f"The source in {offer.where.name} is other code: {why}.")
                return
        if source:
            yield Candidate(offer.where.name, folder=source)

    def _releases_in(self, offer: Offer) -> Iterator[Candidate]:
        name = self.package.name
        versions = self.installer.versions(name, offer.where, self._version, self._looks_upwards)
        for _, version in zip(range(MAX_RELEASES_TRIED), filter(self._is_of_same_night, versions)):
            wheel = self.installer.wheel(Wanted(f"{name}=={version}", offer.where))
            if not wheel:
                self.pass_over(f"Skipping {name} {version}: your installer's settings exclude it.")
                continue
            try:
                self._check_release(wheel, offer)
            except UnfitError as why:
                self.pass_over(f"{offer.where.name} has a {wheel}, but {why}.")
                return
            self.has_origin = True
            yield Candidate(offer.where.name, wheel)

    def _check_release(self, wheel: Distribution, offer: Offer) -> None:
        package = self.package
        if origin.is_companion(package):
            return
        if not same_code.is_same_project(package, wheel):
            raise UnfitError("it is not the same project")
        if offer.is_proved or self.has_origin:
            return
        is_unchanged = same_code.python_files(package) and not same_code.changed_in_wheel(
            package, wheel
        )
        if self._is_fork or not is_unchanged:
            raise UnfitError(f"no {package.version} to show that it is the same project")

    @property
    def _looks_upwards(self) -> bool:
        """An older release is taken only if this one is for a newer torch."""
        needed = [origin.built_for_torch(self.package, self.python)]
        for requirement in requirements_on("torch", self.package, self.python):
            needed += [c.version for c in requirement.specifier if c.operator in (">=", ">", "~=")]
        return max(map(parse_version, needed)) <= parse_version(self.torch)

    def _is_of_same_night(self, version: str) -> bool:
        """A nightly build pins the torch of its own date or the day before."""
        night = re.search(r"\.dev(\d{8})", self.torch)
        parsed = as_version(version)
        return not (night and parsed and parsed.dev and parsed.dev < int(night[1]))
