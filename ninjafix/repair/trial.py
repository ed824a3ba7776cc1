"""Running the generator's original commands in a scratch folder, to see whether they fail."""

from __future__ import annotations

import os
import tempfile
from dataclasses import replace
from pathlib import Path

from ninjafix.builds.ninja import Ninja
from ninjafix.command.words import apply_edits
from ninjafix.edit.editor import Editor
from ninjafix.manifest.graph import Edge, Manifest
from ninjafix.manifest.syntax import escape, escape_path
from ninjafix.model.policy import Policy
from ninjafix.model.targets import format_capability
from ninjafix.repair.plan import Plan
from ninjafix.repair.verify import verify_outputs
from ninjafix.system.files import TEMPORARY_SUFFIX
from ninjafix.system.text import encode


def original_fails(plan: Plan, ninja: Ninja) -> bool:
    """Whether they give no binary, or one that does not load or does not fit torch or the GPU."""
    graph = plan.build.original
    context = plan.context.original
    if context.toolkit and context.requirements.mismatches(context.toolkit):
        return True
    with tempfile.TemporaryDirectory(TEMPORARY_SUFFIX, ".trial", graph.directory) as folder:
        scratch = Path(folder)
        edges = _affected_edges(plan)
        files = [p for edge in edges for p in (*edge.outputs, edge.value("depfile")) if p]
        moves = {p: f"{scratch.name}/{i}{os.path.splitext(p)[1]}" for i, p in enumerate(files)}
        # A library stays in its own folder, where `$ORIGIN` means the same.
        libraries = {
            p: os.path.join(os.path.dirname(p), f".{scratch.name}.{i}{TEMPORARY_SUFFIX}")
            for i, p in enumerate(graph.libraries)
            if p in moves
        }
        moves.update(libraries)
        text = _trial_manifest(edges, moves, scratch, graph.manifest.windows) if edges else None
        if text is None:
            return False
        (scratch / "trial.ninja").write_bytes(encode(text))
        manifest = Manifest(scratch / "trial.ninja", graph.directory)
        try:
            jobs = ["-j", str(plan.context.jobs)]
            if ninja.run(manifest, jobs, lambda *_: None, variables=plan.context.variables).status:
                return True
            return not _verifies(plan, moves)
        finally:
            for path in libraries.values():
                (graph.directory / path).unlink(missing_ok=True)


def _affected_edges(plan: Plan) -> list[Edge]:
    """Return the edges whose command the repair changed, and all that use their outputs."""
    pairs = zip(plan.build.original.edges, plan.edited.edges)
    affected = {old for old, new in pairs if old.full_command != new.full_command}
    while True:
        outputs = {output for edge in affected for output in edge.outputs}
        users = {edge for edge in plan.build.original.edges if outputs.intersection(edge.inputs)}
        if users <= affected:
            return [edge for edge in plan.build.original.edges if edge in affected]
        affected |= users


def _trial_manifest(
    edges: list[Edge], moves: dict[str, str], scratch: Path, windows: bool
) -> str | None:
    """Return a manifest with the outputs moved, or None if a command does not name its output."""
    editor = Editor(Policy(map_path=tuple(moves.items())))
    lines = [f"builddir = {scratch.name}", "rule run", "  command = $line"]
    for edge in edges:
        command, response = (
            apply_edits(t, editor.edits(t, windows)) for t in (edge.command, edge.response)
        )
        if moves[edge.outputs[0]] not in command + response:
            return None
        outputs, inputs = (
            " ".join(escape_path(moves[p]) for p in paths if p in moves)
            for paths in (edge.outputs, edge.inputs)
        )
        lines += [f"build {outputs}: run {inputs}", f"  line = {escape(command)}"]
        if response:
            lines += [
                f"  rspfile = {escape(edge.value('rspfile'))}",
                f"  rspfile_content = {escape(response)}",
            ]
    return "\n".join(lines) + "\n"


def _verifies(plan: Plan, moves: dict[str, str]) -> bool:
    graph = plan.build.original
    context = plan.context
    # If the user named targets but no GPU, verify for the GPUs of those targets.
    named = tuple(format_capability(target.capability) for target in context.user_policy.targets)
    if named and not context.gpus:
        context = replace(context, requested=Policy(gpu=named))
    return verify_outputs(
        context.original, graph, lambda name: graph.directory / moves.get(name, name)
    ).passed
