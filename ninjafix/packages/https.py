"""Fetching over HTTPS alone, with limits on time and size."""

from __future__ import annotations

import os
import re
import threading
import time
from typing import IO, Any, NamedTuple

from ninjafix.model.errors import DownloadError
from ninjafix.version import __version__

PATIENCE = 5.0  # seconds
SLOWEST = 50_000  # bytes a second, after that


class Connection(NamedTuple):
    """The installer's settings. Variables such as HTTPS_PROXY, and .netrc, hold as well."""

    certificates: str = ""
    client_certificate: str = ""
    proxy: str = ""


class Answer(NamedTuple):
    url: str  # after redirects
    next_page: str


class RefusedError(DownloadError):
    """The server has answered, with another status than 200."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(f"it answers {status} {reason[:50]}".strip())
        self.status = status


def fetch(url: str, into: IO[bytes], connection: Connection, limit: int, accept: str) -> Answer:
    """Write at most `limit` bytes. Raises DownloadError."""
    transfer = _Transfer(into, connection, limit, accept)
    # No time limit of a socket covers a name server, or a server that sends a byte now and then.
    thread = threading.Thread(target=transfer.run, args=[url], daemon=True)
    thread.start()
    checked = 0
    while thread.is_alive():
        started = time.monotonic()
        thread.join(PATIENCE)
        if thread.is_alive() and transfer.size - checked < SLOWEST * (time.monotonic() - started):
            transfer.limit = 0
            raise DownloadError("it is too slow" if transfer.size else "it does not answer")
        checked = transfer.size
    if isinstance(transfer.result, DownloadError):
        raise transfer.result
    return transfer.result


class _Transfer:
    def __init__(self, into: IO[bytes], connection: Connection, limit: int, accept: str) -> None:
        self.into = into
        self.connection = connection
        self.limit = limit
        self.accept = accept
        self.size = 0
        self.result: Answer | DownloadError = DownloadError("its answer cannot be read")

    def run(self, url: str) -> None:
        try:
            self.result = self._get(url)
        except DownloadError as error:
            self.result = error
        except (OSError, ValueError) as error:
            self.result = DownloadError(_cause(error))

    def _get(self, url: str) -> Answer:
        import requests

        with requests.Session() as session:
            del session.adapters["http://"]  # so that no redirect leads there either
            with session.get(url, stream=True, **self._options()) as response:
                if response.status_code != 200:
                    raise RefusedError(response.status_code, response.reason)
                for block in response.iter_content(1 << 16):
                    self.size += len(block)
                    if self.size > self.limit:
                        raise DownloadError(f"it sends more than {self.limit >> 20} MiB")
                    self.into.write(block)
                return Answer(response.url, response.links.get("next", {}).get("url", ""))

    def _options(self) -> dict[str, Any]:
        import ssl

        certificates, client_certificate, proxy = self.connection
        named = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
        return {
            "headers": {"Accept": self.accept, "User-Agent": f"ninjafix/{__version__}"},
            "verify": certificates or named or ssl.get_default_verify_paths().cafile or True,
            "cert": client_certificate or None,
            "proxies": {"https": proxy} if proxy else {},
            "timeout": 2 * PATIENCE,
        }


def _cause(error: BaseException) -> str:
    """The innermost error is the one that a person can read."""
    if "No connection adapters" in str(error):
        return "it leads to an address that is not HTTPS"
    while error.__context__:
        error = error.__context__
    return re.sub(r"^\[.*?\] | \(_ssl.*", "", str(error))[:200]
