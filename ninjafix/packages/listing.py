"""The files that a place lists: a folder, a page of links, an index, or releases on GitHub."""

from __future__ import annotations

import io
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from typing import Any, Iterator, NamedTuple
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

from ninjafix.model.errors import DownloadError
from ninjafix.packages import https
from ninjafix.system.cache import memoize
from ninjafix.system.text import decode

MAX_PAGE_BYTES = 32 << 20
MAX_PAGES = 10

_ACCEPT = "application/vnd.pypi.simple.v1+json, application/json;q=0.9, text/html;q=0.8, */*;q=0.1"
_RELEASES = re.compile(r"https://github\.com/([^/]+/[^/]+)/releases(?:/tag/([^?#]+?))?/?")
_HASH = re.compile(r"(md5|sha1|sha224|sha256|sha384|sha512)[=:](\w+)")


class Link(NamedTuple):
    url: str  # or the path of a file
    name: str
    hashed: tuple[str, str] | None = None  # an algorithm, and its hash in hexadecimal


def is_remote(place: str) -> bool:
    return place.startswith("https://")


def pages_of(place: str, project: str, connection: https.Connection) -> Iterator[list[Link]]:
    """Yield the wheels on each page. Raises DownloadError."""
    if not is_remote(place):
        yield _in_folder(Path(place))
    elif urlsplit(place).path.endswith(".whl"):
        yield _files(place, [(place, place)], ".whl")
    elif releases := _RELEASES.fullmatch(place):
        yield from _on_github(releases[1], releases[2], connection)
    else:
        yield from _on_page_or_index(place, project, connection)


def source_archives(page: str, connection: https.Connection) -> list[Link]:
    return _read_page(page, connection, ".tar.gz")[0]


def _in_folder(folder: Path) -> list[Link]:
    if not folder.exists():
        raise DownloadError("there is no such folder")
    files = sorted(folder.glob("*.whl")) if folder.is_dir() else [folder]
    return [Link(str(file), file.name) for file in files]


def _on_github(project: str, tag: str | None, connection: https.Connection) -> Iterator[list[Link]]:
    api = f"https://api.github.com/repos/{project}/releases"
    try:
        yield from _follow(f"{api}/tags/{tag}" if tag else f"{api}?per_page=20", connection)
    except https.RefusedError as error:
        if not tag or error.status == 404:
            raise
        # The API allows 60 requests an hour for each address, which a whole cluster may share.
        page = f"https://github.com/{project}/releases/expanded_assets/{tag}"
        yield from _follow(page, connection)


def _on_page_or_index(url: str, project: str, connection: https.Connection) -> Iterator[list[Link]]:
    """An index has a page for each project, and may have none at its root."""
    is_page = urlsplit(url).path.endswith((".html", f"/{project}/")) or urlsplit(url).query
    has_wheels = False
    try:
        for links in _follow(url, connection):
            has_wheels = has_wheels or bool(links)
            yield links
    except https.RefusedError as error:
        if is_page or has_wheels or error.status not in (403, 404):
            raise
    if not (is_page or has_wheels):
        yield from _follow(f"{url.rstrip('/')}/{project}/", connection)


def _follow(url: str, connection: https.Connection) -> Iterator[list[Link]]:
    for _ in range(MAX_PAGES):
        links, url = _read_page(url, connection, ".whl")
        yield links
        if not url:
            return


@memoize
def _read_page(url: str, connection: https.Connection, suffix: str) -> tuple[list[Link], str]:
    """Return its files of one kind, and the next page if there is one."""
    page = io.BytesIO()
    answer = https.fetch(url, page, connection, MAX_PAGE_BYTES, _ACCEPT)
    base = _with_login(answer.url, url)
    following = answer.next_page and urljoin(base, answer.next_page)
    return links_in(decode(page.getvalue()), base, suffix), following


def _with_login(url: str, first: str) -> str:
    """A redirect within one host keeps the user's name and password."""
    old = urlsplit(first)
    new = urlsplit(url)
    is_same_host = old.netloc.rpartition("@")[2] == new.netloc
    return new._replace(netloc=old.netloc).geturl() if is_same_host else url


def links_in(page: str, url: str, suffix: str = ".whl") -> list[Link]:
    try:
        if page.lstrip("\ufeff \t\r\n").startswith(("{", "[")):
            return _files(url, list(_in_json(json.loads(page.lstrip("\ufeff")))), suffix)
        anchors = _Anchors()
        anchors.feed(page)
        found = [(each, each) for each in anchors.targets]
        return _files(urljoin(url, anchors.base), found, suffix)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, AssertionError):
        raise DownloadError("its page is no list of files") from None


def _in_json(document: Any) -> Iterator[tuple[str, str]]:
    """An index's page has `files`. A release on GitHub has `assets`."""
    for part in document if isinstance(document, list) else [document]:
        for file in part.get("files", []):
            hashes = sorted(map("=".join, file.get("hashes", {}).items()), reverse=True)
            if not file.get("yanked"):
                yield file["url"], " ".join(hashes)
        for asset in part.get("assets", []):
            yield asset["browser_download_url"], asset.get("digest") or ""


class _Anchors(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.base = ""
        self.targets: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        target = (given.get("href") or "").strip()
        if tag == "base":
            self.base = target
        elif tag == "a" and "data-yanked" not in given:
            self.targets.append(target)


def _files(base: str, found: list[tuple[str, str]], suffix: str) -> list[Link]:
    """`found` has each address, and a text that may hold its hash."""
    links = []
    for target, text in found:
        if suffix in target:
            url = urldefrag(urljoin(base, target)).url
            name = unquote(urlsplit(url).path).rpartition("/")[2]
            hashed = _HASH.search(text.rpartition("#")[2])
            if name.endswith(suffix) and "://" in url:
                links.append(Link(url, name, hashed and (hashed[1], hashed[2].lower())))
    return links
