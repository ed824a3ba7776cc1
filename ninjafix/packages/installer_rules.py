"""What the user's installer is told of the network and of wheels, by any of its settings."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import Sequence

from ninjafix.packages.distribution import canonical_name
from ninjafix.packages.https import Connection
from ninjafix.packages.installer import Installer
from ninjafix.packages.installer_settings import is_true, uv_settings


class InstallerRules:
    def __init__(self, installer: Installer, options: Sequence[str] = (), folder: str = "") -> None:
        """`options` are from the user's command and its files. That was started in `folder`."""
        self.installer = installer
        self.options = list(options)
        self.folder = Path(folder).absolute()

    @property
    def is_offline(self) -> bool:
        return any(self.is_on(name) for name in ("no-index", "offline"))

    def is_on(self, name: str) -> bool:
        return f"--{name}" in self.options or is_true(self._settings.get(name))

    def forbids_wheel(self, name: str) -> bool:
        given = [*self._values("no-binary"), *self._values("no-binary-package")]
        names = {canonical_name(each) for text in given for each in text.replace(",", " ").split()}
        return bool(names & {":all:", "true", "1", canonical_name(name)})

    @property
    def connection(self) -> Connection:
        values = (self._values(name)[-1:] for name in ("cert", "client-cert", "proxy"))
        certificates, client, proxy = map("".join, values)
        client = client or os.environ.get("SSL_CLIENT_CERT", "")
        return Connection(os.path.expanduser(certificates), os.path.expanduser(client), proxy)

    def _values(self, name: str) -> list[str]:
        pairs = zip(self.options, self.options[1:])
        given = [value for option, value in pairs if option == f"--{name}"]
        return [*filter(None, [self._settings.get(name)]), *given]

    @cached_property
    def _settings(self) -> dict[str, str]:
        if self.installer.using.uv:
            return uv_settings(self.options, self.folder)
        return self.installer.settings
