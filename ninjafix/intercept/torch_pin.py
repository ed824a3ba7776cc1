"""Holds torch at its version while an installer runs, unless the user asks for another."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple, Sequence

from ninjafix.intercept.command_steps import inner_command
from ninjafix.intercept.install_kind import is_installer
from ninjafix.intercept.install_options import uv_installs
from ninjafix.machine.python import Python
from ninjafix.packages.distribution import installed
from ninjafix.packages.install_request import InstallRequest
from ninjafix.packages.requirements import public_version
from ninjafix.system.files import write_file


class Hold(NamedTuple):
    pin: str  # such as torch==2.5.1, or "" if torch is free
    variables: dict[str, str]
    arguments: tuple[str, ...]

    def with_option(self, more: tuple[str, ...]) -> tuple[str, ...]:
        """Return its arguments and `more`, whose --constraint would replace uv's variable."""
        files = self.variables.get("UV_CONSTRAINT", "").split() if more else []
        return *self.arguments, *more, *(f"--constraint={file}" for file in files)

    def broken_in(self, errors: str) -> str:
        """Return the pin if uv has failed because of it."""
        return self.pin if "No solution found" in errors and self.pin in errors else ""


def torch_constraint(
    requests: list[InstallRequest], python: Python, folder: str
) -> tuple[str, str]:
    """Return a pin such as `torch==2.5.1` and a new file that holds it, or else two ""."""
    torch = next((each for each in installed(python.paths) if each.key == "torch"), None)
    if not (torch and requests):
        return "", ""
    if any(request.asks_for_another("torch", torch.version, python) for request in requests):
        return "", ""
    # For another folder torch is downloaded again, and PyPI has no `+cu121`.
    is_elsewhere = any(request.target or request.prefix for request in requests)
    pin = f"torch=={public_version(torch.version) if is_elsewhere else torch.version}"
    path = Path(folder, f"{pin}.txt")
    write_file(path, f"{pin}\n".encode(), durable=False)
    return pin, as_list_entry(path)


def hold_for_uv(command: Sequence[str], python: Python, folder: str) -> Hold:
    """In pip, the hook does this."""
    requests = uv_installs(command)
    own = os.environ.get("UV_CONSTRAINT", "").split()
    if requests and own:
        requests.append(InstallRequest([f"--constraint={file}" for file in own]))
    pin, file = torch_constraint(requests, python, folder)
    if not pin or any(request.pylocks for request in requests):
        return Hold("", {}, ())
    # The option replaces the variable.
    has_option = any(re.match("-c|--constraint", word) for word in inner_command(command))
    arguments = ("--constraint", file) if has_option and is_installer(command) else ()
    return Hold(pin, {"UV_CONSTRAINT": " ".join([*own, file])}, arguments)


def as_list_entry(path: Path) -> str:
    """uv splits its lists of files at spaces, which a Windows user's folder often has."""
    return path.as_uri() if " " in os.fspath(path) else os.fspath(path)
