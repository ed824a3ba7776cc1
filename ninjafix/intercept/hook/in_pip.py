"""In pip: lets torch extensions see torch, installs torch first, and holds it at its version."""

import os
import sys

from .common import FROM_INDEX, HASHED, UNISOLATED, ask, is_torch, note

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Set for a pass that leaves out what needs torch to be built: its names and URLs, a line each.
_LEFT_OUT = "NINJAFIX_LEFT_OUT"
# Set for the pass after that, which has whatever torch the command brings.
_LAST_PASS = "NINJAFIX_LAST_PASS"
_REBUILDS = "NINJAFIX_FORCE_BUILD" in os.environ  # ninjafix itself has started this pip
_AT_START = dict(os.environ)  # pip adds its own, with which a second pip would refuse to build
_may_restart = False


class _NeedsTorch(BaseException):
    """Has what to leave out, and the requirements that are lost with it."""


def watch_builds(module: "Any") -> None:
    """pip has no option to turn isolation off for one package only."""
    cls = getattr(module, "SourceDistribution", None)
    prepare: Any = getattr(cls, "prepare_distribution_metadata", None)

    def patched(
        self: "Any", installer: "Any", isolation: "Any", *args: "Any", **more: "Any"
    ) -> "Any":
        project = getattr(self.req, "unpacked_source_directory", None) or self.req.source_dir
        is_isolated = isolation not in (False, "off")
        answer = ask("project", project, sys.executable, "isolated" if is_isolated else "")
        if answer["wants_torch"] and _may_restart:
            raise _NeedsTorch(_identity(self.req), answer["name"], answer["added"])
        if answer["end_isolation"]:
            isolation = "off" if isinstance(isolation, str) else False
            note(UNISOLATED, project)
        if not (self.req.original_link or self.req.editable):
            note(FROM_INDEX, project)
        if getattr(self.req, "has_hash_options", True):
            note(HASHED, project)
        return prepare(self, installer, isolation, *args, **more)

    if cls and prepare and prepare.__code__.co_varnames[2:3] == ("build_isolation",):
        cls.prepare_distribution_metadata = patched


def watch_install(module: "Any") -> None:
    cls = module.InstallCommand
    main = cls.main
    run = cls.run
    words: Any = []

    def patched_main(self: "Any", args: "Any") -> "Any":
        words[:] = args  # not sys.argv, since a program may call pip as a library
        return main(self, args)

    def patched_run(self: "Any", options: "Any", args: "Any") -> "Any":
        global _may_restart
        if "pip-build-env" in (options.prefix_path or ""):
            return run(self, options, args)
        # Here pip has read its constraints from all its settings.
        limits = ["--constraint=" + file for file in options.constraints]
        if not options.cache_dir:
            limits.append("--no-cache-dir")
        answer = ask("installing", sys.executable, *words, *limits)
        if answer["refusal"]:
            print(answer["refusal"], file=sys.stderr)
            return 1
        os.environ.update(answer["variables"])
        if answer["pin"]:
            options.constraints.append(answer["file"])
        # With no pin, torch is not installed yet, or the command may change it.
        _may_restart = _can_run_twice(options) and not answer["pin"]
        try:
            return run(self, options, args)
        except _NeedsTorch as needs:
            pip = os.path.dirname(os.path.dirname(os.path.dirname(module.__file__)))
            identity, name, added = needs.args
            # pip's old resolver refuses a second requirement of one name.
            if not any(each.endswith("resolvelib.resolver") for each in sys.modules):
                added = [] if answer["names_torch"] else list(filter(is_torch, added))
            if options.ignore_dependencies or options.require_hashes:
                added = []
            return _torch_first([sys.executable, pip, "install", *words], identity, name, added)
        except Exception as error:
            causes = getattr(error.__cause__, "causes", ())
            if answer["pin"] and "torch" in [cause.requirement.name for cause in causes]:
                ask("conflict", answer["pin"])
            raise

    if not _REBUILDS:
        cls.main = patched_main
        cls.run = patched_run
    if _LEFT_OUT in os.environ and hasattr(cls, "get_requirements"):
        requirements = cls.get_requirements
        cls.get_requirements = lambda *args, **more: _kept(requirements(*args, **more))


def _can_run_twice(options: "Any") -> bool:
    is_elsewhere = options.target_dir or options.prefix_path or options.root_path
    is_dry = getattr(options, "dry_run", False)
    are_files = all("://" in file or os.path.isfile(file) for file in options.requirements)
    return are_files and not (is_elsewhere or is_dry or _LAST_PASS in os.environ)


def _torch_first(command: "Any", identity: str, name: str, added: "Any") -> int:
    """Install all the rest, so that pip itself chooses torch, and then run the whole command."""
    import subprocess

    left_out = os.environ.get(_LEFT_OUT, "").splitlines()
    status = 0
    if identity not in left_out:  # an old pip cannot leave a dependency out
        ask("torch-first", name)
        env = dict(_AT_START, **{_LEFT_OUT: "\n".join([*left_out, identity, _plain(name)])})
        status = subprocess.call([*command, *added], env=env)
    if status or left_out:
        return status
    return subprocess.call(command, env=dict(_AT_START, **{_LAST_PASS: "1"}))


def _identity(requirement: "Any") -> str:
    return _plain(str(requirement.name or requirement.link.url))


def _plain(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")


def _kept(requirements: "Any") -> "Any":
    left_out = os.environ[_LEFT_OUT].splitlines()
    return [each for each in requirements if _identity(each) not in left_out]


def leave_out_dependencies(module: "Any") -> None:
    if _LEFT_OUT in os.environ:
        left_out = os.environ[_LEFT_OUT].splitlines()
        dependencies = module.PipProvider.get_dependencies
        module.PipProvider.get_dependencies = lambda self, candidate: [
            each for each in dependencies(self, candidate) if each.project_name not in left_out
        ]


def forbid_uninstall(module: "Any") -> None:
    """Some setup.py files uninstall their package, which must stay until the new one works."""
    if _REBUILDS:
        module.UninstallCommand.run = lambda self, options, args: 0


def cache_only_builds(module: "Any") -> None:
    """A wheel that ninjafix hands over may have a label, for which pip would later refuse it."""
    should_cache: Any = getattr(module, "_should_cache", None)

    def patched(requirement: "Any") -> bool:
        if not should_cache(requirement):
            return False
        return not ask("served", os.path.realpath(requirement.unpacked_source_directory))

    if should_cache:
        module._should_cache = patched
