"""The ninja wrapper: repairs a build at the moment that its generator starts it."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Mapping

from ninjafix.builds.build import Build
from ninjafix.builds.graph import CMAKE, MESON
from ninjafix.builds.inputs import all_inputs
from ninjafix.edit.editor import Editor
from ninjafix.intercept.reporting import progress_sender, send_message, send_report, wrapper_machine
from ninjafix.intercept.settings import WrapperSettings
from ninjafix.manifest.splice import splice
from ninjafix.model.policy import Policy
from ninjafix.repair.examine import open_build
from ninjafix.repair.rebuild import build_intercepted
from ninjafix.repair.request import Request
from ninjafix.system.files import write_file
from ninjafix.system.text import encode


def run_ninja(
    folder: str, real: str, manifest: str, options: Mapping[str, str]
) -> tuple[int | None, list[str]]:
    """Return the exit status (None to run the real ninja), and a list of files to watch.

    The build need not be checked again while those files are unchanged and ninja has no work.
    """
    settings = WrapperSettings.load(folder)
    machine = wrapper_machine(settings)
    passed_on = [word for flag in ("-k", "-l") if flag in options for word in (flag, options[flag])]
    if "-v" in options:
        passed_on.append("-v")
    request = Request(
        settings.policy,
        automatic=True,
        intercepted=True,
        ninja=real,
        notify=send_message,
        ninja_arguments=tuple(passed_on),
        jobs=int(options.get("-j") or 0) or None,
    )
    build = open_build(Path(manifest), machine, request, Path(options["-C"]))
    graph = build.current
    runs_nvcc = any("nvcc" in edge.command or "hipcc" in edge.command for edge in graph.edges)
    is_partial = "target" in options and [options["target"]] != graph.products
    # While CMake names our compiler wrappers, they do the repairs.
    has_wrappers = graph.generator == CMAKE and any(folder in edge.command for edge in graph.edges)
    is_others = (
        has_wrappers or graph.generator == MESON or (graph.generator == CMAKE and not runs_nvcc)
    )
    if is_partial or is_others or "/CMakeFiles/" in manifest or not (build.torch or runs_nvcc):
        return None, []

    settings.use_real_programs()
    request = request._replace(progress=progress_sender(graph.name))
    report = build_intercepted(_without_wrapper_paths(build, settings), request)
    repaired = {finding.code for finding in report.findings if finding.repairable}
    if report.action == "rolled back" and repaired == {"arch-cannot-run"}:
        report.notes.append("The build failed with the repair, so it was built without it.")
        send_report(report, machine, settings)
        return None, []
    sys.stdout.buffer.write(encode(report.output or "ninja: no work to do.\n"))
    sys.stdout.flush()
    send_report(report, machine, settings)
    if not report.ok:
        return int(report.action != "built"), []
    inputs = all_inputs(graph, build.torch_files).values()
    return 0, [str(graph.log_dir / ".ninja_log"), *{path for paths in inputs for path in paths}]


def _without_wrapper_paths(build: Build, settings: WrapperSettings) -> Build:
    """Replace the paths of our wrappers in the manifest, so that no binary depends on them."""
    if not settings.moves:
        return build
    manifest = build.current.manifest
    editor = Editor(Policy(map_path=settings.moves))
    clean = splice(manifest, editor.edits_of(manifest), None)
    for path, data in clean.files.items():
        if data != manifest.files[path]:
            write_file(path, data, durable=False)
    return build.reopened()
