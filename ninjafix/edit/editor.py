"""Computes the edits that make a command follow a policy."""

from __future__ import annotations

from typing import Mapping, Sequence

from ninjafix.command.call import Call, Command
from ninjafix.command.response_files import Reader, edits_through, inlined
from ninjafix.command.words import Edit, apply_edits
from ninjafix.edit import extra_flags, paths, programs, standard, targets
from ninjafix.edit.paths import ToolkitMove
from ninjafix.edit.similar import SimilarCommands
from ninjafix.manifest.graph import Edge, Manifest
from ninjafix.model.policy import Policy


class Editor:
    """Applies one policy to many commands."""

    def __init__(
        self,
        policy: Policy,
        toolkit: ToolkitMove | None = None,
        compat_flags: Mapping[str, Sequence[str]] | None = None,  # by source
        read_response_file: Reader = lambda name: None,
    ) -> None:
        self.policy = policy
        self.toolkit = toolkit
        self._compat_flags = compat_flags or {}
        self._read = read_response_file
        self.move = paths.path_mover(policy.map_path) if policy.map_path else None
        self._targets = policy.targets
        rest = policy._replace(arch=(), std=None, ccbin=None, cxx=None, launcher=None)
        reads_paths = rest._replace(drop_targets=(), add_targets=()).edits
        self._edits = self._compute if reads_paths else SimilarCommands(self._compute).edits

    def edits(self, text: str, windows: bool = False) -> list[Edit]:
        files = inlined(text, windows, self._read)
        if not files:
            return self._edits(text, windows)
        return edits_through(files, self._edits(apply_edits(text, files), windows))

    def edits_of(self, manifest: Manifest) -> dict[Edge, list[Edit]]:
        """Return the edits for each edge whose command changes."""
        found = ((e, self.edits(e.full_command, manifest.windows)) for e in manifest.edges)
        return {edge: edits for edge, edits in found if edits}

    def _compute(self, text: str, windows: bool) -> list[Edit]:
        command = Command(text, windows)
        if self.move:
            for index, value in enumerate(command.values):
                command.set(index, self.move(value))
        for call in command.calls():
            self._edit(call)
        return command.edits()

    def _edit(self, call: Call) -> None:
        policy = self.policy
        extra_flags.remove(call, policy.remove_flag)
        programs.edit(call, policy, self.toolkit)
        paths.edit(call, policy, self.toolkit)
        standard.edit(call, policy)
        targets.edit(call, policy, self._targets)
        for source in call.sources:
            flags = self._compat_flags.get(source, ())
            # A folder given with -I hides torch's headers, so it must come before them.
            call.add([flag for flag in flags if flag.startswith("-I")], before="include_dir")
            call.add([flag for flag in flags if not flag.startswith("-I")])
        extra_flags.add(call, policy.add_flag)
