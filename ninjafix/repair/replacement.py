"""Finding a replacement for one package and proving it, while the environment stays untouched."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import NamedTuple

from ninjafix.failures import build_dep_missing
from ninjafix.failures.common.package_context import PackageContext
from ninjafix.model.errors import DownloadError, UnfitError
from ninjafix.model.findings import Finding
from ninjafix.model.targets import format_targets
from ninjafix.model.versions import parse_version
from ninjafix.packages import preview
from ninjafix.packages.build_record import record_of
from ninjafix.packages.candidates import Candidate, Candidates, Limits
from ninjafix.packages.dependencies import Supplier
from ninjafix.packages.distribution import Distribution
from ninjafix.packages.installer import Index
from ninjafix.packages.origin import Origin, archive_hashes, origin_of, unmet_torch_requirement
from ninjafix.packages.published import Publishers
from ninjafix.packages.replay import (
    changed_variables,
    other_option,
    unknown_options,
    variables_to_replay,
)
from ninjafix.packages.requirements import public_version
from ninjafix.packages.same_code import changed_in_wheel, python_files
from ninjafix.packages.swap import (
    EditConflict,
    Swap,
    adopt_origin,
    swap_in_checkout,
    swap_of_package,
    with_missing_files,
)
from ninjafix.repair.environment import Environment
from ninjafix.repair.examine_package import examine_package, stops_it
from ninjafix.repair.source_build import BuildFailed, Intercept, SourceBuild, compiled_modules
from ninjafix.repair.verification import Verification
from ninjafix.repair.verify_package import verify_package
from ninjafix.repair.wheel_proof import OTHER_FILES, examine_wheel, refuse_unless_proved
from ninjafix.system.cache import clear_caches


class Replacement(NamedTuple):
    """A wheel that has passed its proof, laid out in the scratch folder."""

    candidate: Candidate
    wheel: Distribution
    dependencies: list[Distribution]
    verification: Verification
    left_to_do: list[Finding]  # for the user
    unknown_options: str  # of the first build


class ReplacementSearch:
    def __init__(
        self,
        environment: Environment,
        package: Distribution,
        site: Path,
        publishers: Publishers,
        intercept: Intercept,
        no_build: bool,
    ) -> None:
        self.environment = environment
        self.machine = environment.machine
        self.package = package
        self.site = site
        self.installer = installer = publishers.rules.installer
        self.notify = publishers.notify
        self.no_build = no_build
        self.builder = SourceBuild(environment, package, installer, intercept)
        torch = environment.find("torch")
        self.candidates = Candidates(
            package, publishers, torch.version if torch else "", self._pass_over
        )
        self.passed_over: list[str] = []  # each with its reason
        self.build_failure: list[Finding] = []
        self._lost_modules: set[str] = set()

    def find_replacement(self, limits: Limits | None = None) -> Replacement | None:
        for candidate in self.candidates.find(limits):
            try:
                return self._prove(candidate)
            except UnfitError as why:
                self._reject(candidate, why)
        return None

    def first_candidate(self) -> tuple[Candidate, list[Distribution]] | None:
        """Return what would be tried first, and its new dependencies. Nothing of it is run."""
        for candidate in self.candidates.find():
            if not candidate.wheel:
                return candidate, []
            try:
                dependencies = self._check_published(candidate.wheel)
                self._examine(candidate.wheel, dependencies)
                return candidate, dependencies
            except UnfitError as why:
                self._reject(candidate, why)
        return None

    def swap(self, wheel: Distribution, dependencies: list[Distribution]) -> Swap:
        if self.package.is_editable:
            places = preview.places_in_checkout(self.package, wheel)
            return swap_in_checkout(self.site, self.package, places)
        return swap_of_package(self.site, self.package, wheel, dependencies)

    def _reject(self, candidate: Candidate, why: UnfitError) -> None:
        if isinstance(why, EditConflict):
            raise why
        if isinstance(why, BuildFailed):
            self.build_failure = why.causes
        what = candidate.wheel or f"the source of {self.package}"
        self._pass_over(f"Skipping {what}: {why}")

    def _pass_over(self, reason: str) -> None:
        if reason not in self.passed_over:
            self.passed_over.append(reason)
            self.notify(reason)

    def _build(self, candidate: Candidate) -> Distribution:
        if not self.no_build:  # the cache may still have it
            self.notify(f"Building {self.package} from {candidate.place}.")
        recorded = record_of(self.package).variables  # what is set now may hold a secret
        replayed = variables_to_replay(self.package)
        if replayed:
            pairs = (f"{name}={recorded.get(name, value)}" for name, value in replayed.items())
            self.notify(f"As in its first build: {', '.join(pairs)}")
        for name in changed_variables(self.package):
            first = recorded.get(name, "unset")
            self.notify(
                f"{name} is taken as you have set it now. In its first build it was {first}."
            )
        wheel = self.builder.build(candidate)
        self._check_is_same_code(wheel)
        is_unpacked = origin_of(self.package) in (Origin.INDEX, Origin.ARCHIVE)
        if is_unpacked and not archive_hashes(self.package):
            self._check_is_recorded_source(wheel)
        self._check_modules(wheel, is_built=True)
        for module, targets in self.builder.lost_targets(wheel).items():
            raise UnfitError(f"the new {module} has no code for {format_targets(targets)}.")
        if not self.package.is_editable:
            wheel = with_missing_files(wheel, self.package)
        return wheel

    def _check_is_same_code(self, wheel: Distribution) -> None:
        old = self.package
        if wheel.key != old.key:
            raise UnfitError(f"it now holds another project, {wheel.name}.")
        if old.is_editable:
            return  # its Python files are the checkout's, whatever they are now
        if parse_version(wheel.version) != parse_version(old.version):
            raise UnfitError(f"it now builds version {wheel.version}.")
        absent = [name for name in python_files(old) if name not in wheel.record]
        if absent and origin_of(old) is Origin.INDEX and not old.is_published:
            raise UnfitError(f"it has no {absent[0]}, so the old one came from another source.")
        changed = changed_in_wheel(old, wheel) if origin_of(old) is Origin.ARCHIVE else ""
        if changed and not archive_hashes(old):
            raise UnfitError(f"its {changed} is not the one that was installed.")

    def _check_is_recorded_source(self, wheel: Distribution) -> None:
        """Only a build can tell, since uv may have built in the first one's folder before."""
        old = record_of(self.package)
        new = record_of(wheel)
        if old.source and not {old.source, old.archive or None} & {new.source, new.archive}:
            self.candidates.has_origin = False
            raise UnfitError("its compiled sources are not those of the installed one.")

    def _check_modules(self, wheel: Distribution, is_built: bool) -> None:
        """Another version may arrange its modules anew, but is no cure for an optional one."""
        modules = set(compiled_modules(wheel))
        is_same = is_built or not self._is_other_version(wheel)
        needed = self._own_modules() if is_same else self._lost_modules
        lost = sorted(needed - modules)
        if not lost:
            return
        if is_built and not self.package.is_published:  # so the user had chosen them
            self._lost_modules.update(lost)
        variables = ", ".join(record_of(wheel).other_variables)
        hint = ""
        if is_built and variables:
            hint = f" Its setup.py reads {variables}: set those that its first build had."
        raise UnfitError(f"it has no compiled module {lost[0]}, although the old one had.{hint}")

    def _own_modules(self) -> set[str]:
        """A checkout also holds libraries that its setup.py does not build."""
        old = self.package
        if not old.is_editable:
            return set(compiled_modules(old))
        return set(filter(None, map(old.module_name, self.environment.context(old).extensions)))

    def _examine(
        self, wheel: Distribution, dependencies: list[Distribution]
    ) -> tuple[PackageContext, list[str]]:
        """Return it as it will be installed, and the folders to import it from."""
        old = self.package
        if not old.is_editable:
            wheel = adopt_origin(wheel, old)
        swap = self.swap(wheel, dependencies)
        if old.is_editable:
            places = {change.path: swap.sources.get(change.path) for change in swap.journal.changes}
            paths = preview.preview_of_checkout(old, places, self.installer.scratch.new_folder())
        else:
            paths = preview.preview_of_package(old, wheel, dependencies, swap.edits)
        return self._context(wheel, dependencies), paths

    def _check_published(self, wheel: Distribution) -> list[Distribution]:
        """Return the dependencies that must come with it."""
        unmet = unmet_torch_requirement(wheel, self.machine.torch, self.machine.python)
        if unmet:
            raise UnfitError(unmet)
        option = origin_of(self.package) is Origin.INDEX and other_option(wheel, self.package)
        if option:
            raise UnfitError(f"it was built with other options: {option}.")
        context = self.environment.context(wheel, OTHER_FILES)
        if self.package.binaries and not context.extensions and "torch" not in wheel.required_names:
            raise UnfitError("it has no torch extension.")
        for problem in examine_package(context):  # before anything more is fetched for it
            if problem.code == "stale-binary" and not problem.advisory:
                raise UnfitError(problem.message)
        self._check_modules(wheel, is_built=False)
        if not self._is_other_version(wheel):
            return []
        try:
            supplier = Supplier(self.installer, self.machine.python, Index("your index"))
            return supplier.for_release(wheel, self.package)
        except DownloadError as error:
            raise UnfitError(str(error)) from None

    def _context(self, wheel: Distribution, dependencies: list[Distribution]) -> PackageContext:
        clear_caches()
        context = self.environment.context(wheel, OTHER_FILES, dependencies)
        examine_wheel(context, needs_gpu_code=any(compiled_modules(self.package).values()))
        return context

    def _prove(self, candidate: Candidate) -> Replacement:
        wheel = candidate.wheel or self._build(candidate)
        dependencies = self._check_published(wheel) if candidate.wheel else []
        context, paths = self._examine(wheel, dependencies)
        result = verify_package(context, paths, self.installer.scratch.variables)
        self.installer.log += result.traceback
        refuse_unless_proved(result)
        left_to_do = list(filter(partial(stops_it, context), examine_package(context)))
        # The same version needed that module before too, so the old files would not help.
        if result.absent_module and self._is_other_version(wheel):
            raise UnfitError(f"it imports {result.absent_module}, which it does not declare.")
        if result.absent_module:
            left_to_do.append(build_dep_missing.at_import(context, result.absent_module))
        unknown = unknown_options(self.package, wheel)
        return Replacement(candidate, context.package, dependencies, result, left_to_do, unknown)

    def _is_other_version(self, wheel: Distribution) -> bool:
        old = self.package
        return not old.is_editable and public_version(wheel.version) != public_version(old.version)
