"""The installer of the user's command, which alone understands that command's options."""

from __future__ import annotations

from typing import Callable, Sequence

from ninjafix.intercept.settings import RunOptions
from ninjafix.machine.installers import installers_for
from ninjafix.machine.machine import Machine
from ninjafix.machine.python import Python
from ninjafix.packages.installer import Installer, working_installer
from ninjafix.packages.installer_rules import InstallerRules
from ninjafix.packages.published import Publishers
from ninjafix.system.scratch import Scratch


def installer_under(options: RunOptions, python: Python, scratch: Scratch) -> Installer:
    using = installers_for(python.executable)._replace(uv=options.uv)
    return Installer(working_installer(using, python, "uv" if options.uv else "pip"), scratch)


def rules_under(options: RunOptions, python: Python, scratch: Scratch) -> InstallerRules:
    installer = installer_under(options, python, scratch)
    return InstallerRules(installer, options.index_options, options.wheels.started_in)


def publishers_under(
    options: RunOptions,
    places: Sequence[str],
    machine: Machine,
    scratch: Scratch,
    notify: Callable[[str], None],
) -> Publishers:
    rules = rules_under(options, machine.python, scratch)
    return Publishers(places, options.download, rules, machine, notify)
