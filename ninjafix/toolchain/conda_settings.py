"""The user's conda settings for mirrors, proxies and certificates. py-rattler ignores them."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any, Iterable, Iterator, NamedTuple
from urllib.parse import unquote, urlsplit

from ninjafix.model.errors import DownloadError
from ninjafix.system.cache import data_beside
from ninjafix.system.platform import WINDOWS
from ninjafix.system.text import without_passwords

DEFAULT_ALIAS = "https://conda.anaconda.org"

_FORGE = "conda-forge"
_TOKEN = re.compile(r"/t/[^/]+(?=/)")  # conda's way to put a token in a URL
_LOGIN = re.compile(r"""(?<=://)[^\s/"]+@""")
# The settings that we use. Each item of a list or a mapping is text.
_KINDS = {
    "channel_alias": str,
    "channels": list,
    "custom_channels": dict,
    "proxy_servers": dict,
    "ssl_verify": str,
}
_KIND_NAMES = {str: "one value", list: "a list of names or URLs", dict: "a mapping to URLs"}


class Channel(NamedTuple):
    """Where conda-forge is."""

    alias: str  # its URL without the name. It may hold a password or a token.

    @property
    def url(self) -> str:
        return f"{self.alias}/{_FORGE}"

    @property
    def login(self) -> str:
        """`user:password`, or "" if the URL has none."""
        parts = urlsplit(self.url)
        if parts.username is None:
            return ""
        return unquote(f"{parts.username}:{parts.password or ''}")

    @property
    def url_without_login(self) -> str:
        return _LOGIN.sub("", self.url)

    @property
    def public_url(self) -> str:
        """The URL that may be shown and stored."""
        if self.url.startswith("file:"):
            return self.url
        parts = urlsplit(self.url_without_login)
        return parts._replace(path=_TOKEN.sub("", parts.path)).geturl()


class CondaSettings(NamedTuple):
    channel: Channel
    variables: dict[str, str]  # that pass on the proxies and certificates

    def without_secrets(self, text: str) -> str:
        """Hide passwords and tokens in what a downloader has printed or stored."""
        for token in _TOKEN.findall(urlsplit(self.channel.url).path):
            text = text.replace(token, "/t/****")
        if self.channel.login:  # conda prints it decoded, when it may hold a slash or a space
            text = text.replace(f"{self.channel.login}@", "****@")
        # A proxy may be given without a scheme, and then does not look like a URL.
        for name, value in {**os.environ, **self.variables}.items():
            if name.lower().endswith("_proxy") and "@" in value:
                text = text.replace(value, f"****@{value.rpartition('@')[2]}")
        return without_passwords(_LOGIN.sub("****@", text))


def read_settings() -> CondaSettings:
    """Raises DownloadError if a file is malformed."""
    settings = _merged(map(_read, _files()))
    channel = _channel(settings)
    variables = _proxies(settings.get("proxy_servers", {}), channel)
    bundles = [os.environ.get(name, "") for name in ("CONDA_SSL_VERIFY", "REQUESTS_CA_BUNDLE")]
    bundles.append(os.path.expanduser(settings.get("ssl_verify", "")))
    bundle = next(filter(os.path.isfile, bundles), None)
    if bundle and "SSL_CERT_FILE" not in os.environ:
        variables["SSL_CERT_FILE"] = os.path.abspath(bundle)
    return CondaSettings(channel, variables)


def _channel(settings: dict[str, Any]) -> Channel:
    listed = [url.rstrip("/") for url in settings.get("channels", []) if "://" in url]
    aliases = [
        settings.get("custom_channels", {}).get(_FORGE),
        os.environ.get("CONDA_CHANNEL_ALIAS"),
        os.environ.get("MAMBA_CHANNEL_ALIAS"),
        *(url.rpartition("/")[0] for url in listed if url.endswith(f"/{_FORGE}")),
        settings.get("channel_alias"),
    ]
    alias = next(filter(None, aliases), DEFAULT_ALIAS).rstrip("/")
    if not _is_url(alias):
        # It is not shown: in such text, a password cannot be told from the rest.
        raise DownloadError(
            "the mirror in CONDA_CHANNEL_ALIAS or .condarc is not a valid URL",
            "Start it with https://, and in a password write / # ? as %2F %23 %3F.",
        )
    return Channel(alias)


def _is_url(text: str) -> bool:
    try:
        parts = urlsplit(text)
        parts.port  # noqa: B018 (it raises if a character of a password has ended the host)
    except ValueError:
        return False
    if parts.scheme == "file":
        return True
    return bool(parts.scheme and parts.netloc) and text.count("@") == parts.netloc.count("@")


def _proxies(servers: dict[str, str], channel: Channel) -> dict[str, str]:
    """As in conda, these win over the variables, and one for a host over one for a scheme."""
    host = urlsplit(channel.url).hostname
    variables = {}
    for scheme in ("http", "https"):
        proxy = servers.get(f"{scheme}://{host}") or servers.get(scheme)
        if proxy:
            variables[f"{scheme}_proxy"] = proxy
            variables[f"{scheme.upper()}_PROXY"] = proxy
    return variables


def _files() -> list[Path]:
    files = []
    for place in _search_path():
        if os.path.isdir(place):
            files += sorted(file for file in place.glob("*") if file.suffix in (".yml", ".yaml"))
        else:
            files.append(place)
    return [file for file in dict.fromkeys(files) if os.path.isfile(file)]


def _search_path() -> Iterator[Path]:
    """Yield conda's places, with mamba's between them. A later one wins."""
    conda = os.environ.get("CONDA_EXE", "")
    home = os.path.expanduser("~")
    xdg_config = os.environ.get("XDG_CONFIG_HOME")
    folders = {
        "system": "C:/ProgramData/conda" if WINDOWS else "/etc/conda",
        "system_data": None if WINDOWS else "/var/lib/conda",
        "conda_root": os.environ.get("CONDA_ROOT") or os.path.dirname(os.path.dirname(conda)),
        "mamba_root": os.environ.get("MAMBA_ROOT_PREFIX"),
        "xdg_config": xdg_config,
        "config": xdg_config or f"{home}/.config",
        "home": home,
        "active": os.environ.get("CONDA_PREFIX"),
    }
    for key, *paths in data_beside(__file__)["places"]:
        if folder := folders[key]:
            yield from (Path(folder, path) for path in paths)
    for name in ("CONDARC", "MAMBARC"):
        if os.environ.get(name):
            yield Path(os.path.expanduser(os.environ[name]))


class _File(NamedTuple):
    settings: dict[str, Any]
    final: set[str]  # the settings marked `#!final`, which no later file can change


def _merged(files: Iterable[_File]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    final: set[str] = set()
    for file in files:
        for name, value in file.settings.items():
            if name in final:
                continue
            if isinstance(value, list):
                merged[name] = value + merged.get(name, [])
            elif isinstance(value, dict):
                merged[name] = {**merged.get(name, {}), **value}
            else:
                merged[name] = value
        final |= file.final
    return merged


def _read(file: Path) -> _File:
    import yaml

    try:
        data = file.read_bytes()
        document = yaml.safe_load(data) or {}
    except OSError as error:
        raise _malformed(file, str(error.strerror)) from None
    except (yaml.YAMLError, ValueError) as error:
        # The library's message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise _malformed(file, f"it is not valid YAML{where}") from None
    if not isinstance(document, dict):
        raise _malformed(file, "it must hold lines like `name: value`")
    settings = {}
    for name, kind in _KINDS.items():
        value = document.get(name)
        if value is None or isinstance(value, bool):  # such as `ssl_verify: true`
            continue
        if not _has_kind(value, kind):
            raise _malformed(file, f"{name} must be {_KIND_NAMES[kind]}")
        settings[name] = _expanded(value)
    # A YAML parser drops comments, so these are looked for apart.
    final = re.findall(r"(?m)^(\w+):.*\s#\s*!final", data.decode("utf-8-sig", "replace"))
    return _File(settings, set(final))


def _has_kind(value: Any, kind: type) -> bool:
    if isinstance(value, dict):
        return kind is dict and all(isinstance(item or "", str) for item in value.values())
    if isinstance(value, list):
        return kind is list and all(isinstance(item, str) for item in value)
    return kind is str and isinstance(value, str)


def _expanded(value: Any) -> Any:
    """Replace `$NAME` and `${NAME}`. As in conda, one that is not set stays."""
    if isinstance(value, list):
        return [os.path.expandvars(item) for item in value]
    if isinstance(value, dict):
        return {key: os.path.expandvars(item or "") for key, item in value.items()}
    return os.path.expandvars(value)


def _malformed(file: Path, why: str) -> DownloadError:
    return DownloadError(f"cannot read {file}: {why}", "Correct that file, and try again.")
