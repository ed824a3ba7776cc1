"""A plan: the exact bytes to write for a build and a request."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Sequence

from ninjafix.builds.build import Build
from ninjafix.builds.graph import BuildGraph
from ninjafix.builds.store import SHIM_FOLDER
from ninjafix.command.gencode import targets_of
from ninjafix.command.words import Edit
from ninjafix.edit.editor import Editor
from ninjafix.failures.common.build_context import BuildContext, Error
from ninjafix.failures.kernels.changed import changed_kernels
from ninjafix.machine.machine import Machine
from ninjafix.manifest.graph import Edge
from ninjafix.manifest.splice import splice
from ninjafix.model.errors import PolicyError
from ninjafix.model.findings import Finding
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Rebuild
from ninjafix.model.targets import NATIVE, Target
from ninjafix.repair.diagnose import diagnose
from ninjafix.repair.engine import wrong_results
from ninjafix.repair.examine import read_state
from ninjafix.repair.request import Report, Request
from ninjafix.repair.warnings import warnings
from ninjafix.system.resources import default_jobs

_COMMANDS_WARNED_ABOUT = 300  # reading the sources of a huge manifest would take minutes


class Plan:
    def __init__(
        self, build: Build, context: BuildContext, findings: Sequence[Finding] = ()
    ) -> None:
        self.build = build
        self.context = context
        self.findings = list(findings)

    @classmethod
    def make(cls, build: Build, request: Request, read_directory: bool = True) -> Plan:
        """Plan a build. Without `read_directory`, only the manifest is read."""
        manifest = build.original.manifest
        commands = [(edge.full_command, " ".join(edge.outputs)) for edge in build.original.edges]
        context = BuildContext(
            build.machine,
            build.directory,
            commands,
            build.torch,
            windows=manifest.windows,
            generated=build.original.generated_files,
        )
        requested = resolve_native(request.policy, build.machine, context)
        user, automatic = _policies(build, requested, request.automatic)
        context = replace(
            context, requested=requested, user_policy=user, automatic_policy=automatic
        )
        if read_directory:
            context = replace(
                context,
                state=read_state(build, context.policy, request),
                jobs=request.jobs or default_jobs(),
                clean=request.clean or build.torch_changed,
            )
        if request.automatic:
            plan = cls(build, context).diagnosed()
        else:
            # What the user's own targets do to the kernels, where no rule may repair it.
            plan = cls(build, context, list(changed_kernels(context, may_repair=False)))
        plan.findings[:0] = [
            Finding("manifest-invalid", f"{fault}, which ninja rejects.", Rebuild("Correct it."))
            for fault in build.current.manifest.corrected
        ]
        return plan

    def diagnosed(self, errors: Sequence[Error] = ()) -> Plan:
        """Return a new plan with the rules' remedies for this build and its `errors`."""
        return Plan(self.build, *diagnose(self.context, errors))

    @property
    def policy(self) -> Policy:
        return self.context.policy

    @property
    def is_blocked(self) -> bool:
        return any(finding.blocks for finding in self.findings)

    @cached_property
    def warnings(self) -> list[Finding]:
        context = self.context
        if len(context.commands) > _COMMANDS_WARNED_ABOUT:
            context = replace(context, commands=context.commands[:_COMMANDS_WARNED_ABOUT])
        return warnings(context)

    @property
    def wrong_results(self) -> list[Finding]:
        return wrong_results(_with_new(self.findings, self.warnings))

    @cached_property
    def compat_headers(self) -> tuple[dict[str, list[str]], dict[str, bytes]]:
        return self.context.compat_headers(SHIM_FOLDER)

    @cached_property
    def _editor(self) -> Editor:
        return self.context.editor(self.compat_headers[0])

    @cached_property
    def _edits(self) -> dict[Edge, list[Edit]]:
        return self._editor.edits_of(self.build.original.manifest) if self.policy.edits else {}

    @cached_property
    def edited(self) -> BuildGraph:
        original = self.build.original
        edited = splice(original.manifest, self._edits, self._editor.move)
        return original if edited is original.manifest else BuildGraph(edited)

    @property
    def changes_anything(self) -> bool:
        """Whether the planned manifest differs from the generator's."""
        return self.edited.manifest.files != self.build.original.manifest.files

    @property
    def writes(self) -> dict[Path, tuple[bytes, bytes]]:
        """The files that differ from the plan, each with its current and planned content."""
        now = self.build.current.manifest.files
        wanted = self.edited.manifest.files
        return {p: (now.get(p, b""), data) for p, data in wanted.items() if now.get(p) != data}

    def describe(self, report: Report, findings: Sequence[Finding] | None = None) -> Report:
        """Add the findings, warnings and changed flags to a report."""
        report.findings = _with_new(self.findings if findings is None else findings, self.warnings)
        changes = (replacements(edge.full_command, edits) for edge, edits in self._edits.items())
        report.removed, report.added = flags_changed([*dict.fromkeys(chain.from_iterable(changes))])
        return report


def _with_new(findings: Sequence[Finding], more: Sequence[Finding]) -> list[Finding]:
    """Append those of `more` that no rule has already reported."""
    said = {(finding.code, finding.message) for finding in findings if finding.blocks}
    return [*findings, *(each for each in more if (each.code, each.message) not in said)]


def replacements(text: str, edits: Sequence[Edit]) -> list[tuple[str, str]]:
    """Return (old, new) text for each edit. A removed option and its value are one pair."""
    pairs: list[tuple[str, str]] = []
    done = -1
    for start, end, new in edits:
        if start == done and not new and not text.startswith((" -", ' "-', " '-"), start):
            pairs[-1] = (pairs[-1][0] + text[start:end], pairs[-1][1])
        else:
            pairs.append((text[start:end], new))
        done = end
    return pairs


def flags_changed(changes: Sequence[tuple[str, str]]) -> tuple[list[str], list[str]]:
    """Return the removed and the added flags, without words that were only moved."""
    removed: dict[str, None] = {}
    added: dict[str, None] = {}
    for old, new in changes:
        if old.strip() and old.strip() not in new.split() and f" {old}" not in new:
            removed[old.strip()] = None
        else:
            new = " ".join(new.rsplit(old, 1)) if old.strip() else new
        if new.strip():
            added[" ".join(new.split())] = None
    return list(removed), list(added)


def resolve_native(policy: Policy, machine: Machine, build: BuildContext | None = None) -> Policy:
    """Replace `native` with the GPUs' targets. A matching target like `90a` is kept."""
    if NATIVE not in policy.arch:
        return policy
    gpus = machine.gpus(policy)
    if not (gpus or policy.amd_gpus):
        raise PolicyError("--arch native needs a GPU, and none is visible", "Name one: --gpu A100")
    calls = build.nvcc_calls if build else []
    special = {t for call in calls for t in targets_of(call) if t.suffix and not t.is_ptx}
    names = [name for name in policy.arch if name != NATIVE] + list(policy.amd_gpus)
    for gpu in gpus:
        own = [target for target in sorted(special) if target.runs_on(gpu.capability)]
        names += map(str, own or [Target(gpu.capability)])
    kept = [
        source
        for call in calls
        if build
        and build.is_arch_specific(call)
        and not set(map(str, targets_of(call))) & set(names)
        for source in call.sources
    ]
    return policy._replace(arch=tuple(names), keep_targets=tuple(kept))


def _policies(build: Build, requested: Policy, automatic: bool) -> tuple[Policy, Policy]:
    """Return the user's policy and the automatic one, each merged with the saved repair."""
    repair = build.repair
    if repair is None:
        return requested, Policy()
    user = repair.user_policy
    chosen = repair.automatic_policy
    if not build.own_repair:  # another extension in the same directory
        user = user._replace(add_flag=(), remove_flag=(), include_dirs=())
    if automatic and not build.known:
        # The commands changed, so run the rules again. The sources still need their headers.
        chosen = Policy(shims=chosen.shims) if build.own_repair else Policy()
    # Naming the same toolkit again must not discard the directories found for it.
    same_toolkit = requested.nvcc == repair.policy.nvcc
    chosen = chosen.without(requested._replace(nvcc=None) if same_toolkit else requested)
    return user.then(requested), chosen
