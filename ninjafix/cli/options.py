"""Options that several commands share."""

from __future__ import annotations

import functools
from typing import Any, Callable

import click

from ninjafix.cli.output import json_option
from ninjafix.config import load_places, load_policy

Command = Callable[..., Any]


def _all(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda c, option: option(c), reversed(options), command)


paths = click.argument("paths", nargs=-1, type=click.Path())
python = click.option(
    "--python", metavar="PATH", help="The Python of your environment, if it is not the active one."
)
reporting = _all(python, json_option)
packages = click.option(
    "--package", "packages", metavar="NAME", multiple=True, help="Only this installed package."
)
download = click.option("--download", is_flag=True, help="Allow downloading what a repair needs.")
fast = click.option("--fast", is_flag=True, help="Leave out the code for other GPUs.")
wheels = _all(
    click.option(
        "--wheels-from",
        metavar="WHERE",
        multiple=True,
        help="Also take wheels from this folder, URL or publisher.",
    ),
    click.option("--no-build", is_flag=True, help="Compile no package; fail where no wheel fits."),
)
dry_run = click.option("-n", "--dry-run", is_flag=True, help="Show the plan, and change nothing.")
install = click.option(
    "--install", is_flag=True, help="Set everything and intercept compilers, as for pip or make."
)
writing = _all(
    click.option("--break-lock", is_flag=True, help="Remove a lock whose owner is unknown."),
    click.option("--allow-outside", is_flag=True, help="Also write outside the build's folder."),
)
building = _all(
    click.option("-j", "--jobs", type=click.IntRange(1), help="Compilers to run at once."),
    click.option("--ninja", metavar="PATH", help="The ninja to build with."),
)

_POLICY = {
    "arch": (["--arch"], "LIST", True, "Replace every GPU target: 7.5, 8.6+PTX, native, gfx90a."),
    "no_ptx": (["--no-ptx"], None, False, "Do not add PTX for newer GPUs."),
    "std": (["--std"], "17", False, "Set the C++ standard."),
    "nvcc": (["--nvcc", "--cuda-home"], "PATH", False, "Move to this nvcc or toolkit."),
    "lib_dirs": (["-L", "--lib-dir"], "DIR", True, "Add a library directory, with an rpath."),
    "include_dirs": (["-I", "--include-dir"], "DIR", True, "Add an include directory."),
    "map_path": (["--map-path"], "OLD=NEW", True, "Move a path prefix wherever it appears."),
    "ccbin": (["--ccbin"], "PATH", False, "Set nvcc's host compiler."),
    "cxx": (["--cxx"], "PATH", False, "Set the C++ compiler."),
    "launcher": (["--launcher"], "PATH", False, "Run compilers through a launcher such as ccache."),
    "add_flag": (["--add-flag"], "TOOL:FLAG", True, "Add a flag; TOOL is nvcc, cxx or link."),
    "remove_flag": (["--remove-flag"], "TOOL:FLAG", True, "Remove a flag."),
    "gpu": (["--gpu"], "LIST", True, "The GPUs that it must run on: 8.6, A100, 'RTX 3090'."),
    "no_compat": (["--no-compat"], None, False, "Add no compatibility headers or Python names."),
}
POLICY_NAMES = (*_POLICY, "policy_file")


def policy(command: Command) -> Command:
    """Gives the command one `policy` argument, from the flags and the policy files."""

    @functools.wraps(command)
    def with_policy(policy_file: str | None, **given: Any) -> Any:
        flags = {key: given.pop(key, False) for key in (*_POLICY, "fast")}
        chosen = {key: value for key, value in flags.items() if value is not False}
        if "wheels_from" in given:
            given["wheels_from"] = load_places({"wheels_from": given["wheels_from"]}, policy_file)
        return command(policy=load_policy(chosen, policy_file), **given)

    options = [
        click.option(
            *names, key, metavar=metavar, multiple=multiple, is_flag=not metavar, help=text
        )
        for key, (names, metavar, multiple, text) in _POLICY.items()
    ]
    file = click.option("--policy", "policy_file", metavar="FILE", help="Read these from TOML.")
    return _all(*options, file)(with_policy)


intercepting = _all(policy, download, fast, install, python)
