"""Solves and installs conda packages with py-rattler. It runs as a script, in its own process.

Its `Request` comes as JSON in a variable, as other users can read a command line.
It prints `size BYTES`, then `progress BYTES` lines, and exits with 3 if there is no solution.
"""

from __future__ import annotations

import base64
import json
import os
import sys
from typing import Any, NamedTuple, Sequence
from urllib.parse import urlsplit

REQUEST = "NINJAFIX_DOWNLOAD"
NO_SOLUTION = 3


class Request(NamedTuple):
    channel: str  # its URL, with no password or token
    url_with_token: str
    login: str  # `user:password`, or ""
    specs: Sequence[str]
    cache: str  # for the channel's index
    downloads: str  # for the packages
    folder: str  # where they are installed
    prefix: str  # where that folder will be moved to


def _client(request: Request) -> Any:
    """rattler stores the channel's URL, so secrets are added only as each request leaves."""
    from rattler.networking import Client, middleware

    def headers(host: str, path: str) -> dict[str, str] | None:
        if not request.login or host.strip("[]") != urlsplit(request.channel).hostname:
            return None
        return {"Authorization": f"Basic {base64.b64encode(request.login.encode()).decode()}"}

    steps = [middleware.RetryMiddleware()]
    if request.url_with_token != request.channel:
        steps.append(middleware.MirrorMiddleware({request.channel: [request.url_with_token]}))
    steps += [
        middleware.AddHeadersMiddleware(headers),
        middleware.AuthenticationMiddleware(),
        middleware.OciMiddleware(),
        middleware.GCSMiddleware(),
        middleware.S3Middleware(),
    ]
    return Client(steps)


async def _install(request: Request) -> int:
    import rattler
    from rattler.exceptions import SolverError

    received: dict[int, int] = {}

    class Reporter(rattler.InstallerReporter):  # type: ignore[misc]
        def on_populate_cache_start(self, operation: int, package_name: str) -> int:
            return operation

        def on_download_start(self, cache_entry: int) -> int:
            return cache_entry

        def on_download_progress(self, download: int, progress: int, total: Any) -> None:
            before = sum(received.values()) >> 20
            received[download] = progress
            if sum(received.values()) >> 20 != before:
                print("progress", sum(received.values()), flush=True)

    client = _client(request)
    gateway = rattler.Gateway(cache_dir=request.cache, client=client)
    virtual = rattler.VirtualPackage.detect(rattler.VirtualPackageOverrides.from_env())
    try:
        records = await rattler.solve(
            [request.channel], request.specs, gateway, virtual_packages=virtual
        )
    except SolverError as error:
        print(error)
        return NO_SOLUTION
    print("size", sum(record.size or 0 for record in records), flush=True)
    await rattler.install(
        records,
        request.folder,
        request.downloads,
        client=client,
        reporter=Reporter(),
        alternative_target_prefix=request.prefix,
    )
    return 0


if __name__ == "__main__":
    import asyncio  # slow, and every command imports this file

    try:
        status = asyncio.run(_install(Request(*json.loads(os.environ[REQUEST]))))
    except Exception as failure:
        print("error", " ".join(str(failure).split()))
        status = 1
    sys.stdout.flush()
    os._exit(status)  # rattler's threads can crash a normal exit
