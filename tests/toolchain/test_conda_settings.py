import pytest

from ninjafix.model.errors import DownloadError
from ninjafix.toolchain.conda_settings import read_settings

MIRROR = "https://m.example/conda-forge"
# From the lowest precedence to the highest.
FILES = [
    "root/.condarc",
    "root/condarc.d/a.yml",
    "xdg/conda/condarc",
    ".config/conda/.condarc",
    ".config/conda/condarc.d/a.yaml",
    ".config/conda/condarc.d/b.yml",
    ".conda/.condarc",
    ".conda/condarc",
    ".condarc",
    "active/.condarc",
    "active/condarc.d/a.yml",
    ".mambarc",
    "named.yml",
]


@pytest.fixture
def condarc(own_home, monkeypatch):
    monkeypatch.setenv("HOST", "m.example")

    def write(text, name=".condarc"):
        (own_home / name).parent.mkdir(parents=True, exist_ok=True)
        (own_home / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    return write


@pytest.mark.parametrize(
    "text",
    [
        "channel_alias: 'https://m.example/'\r\n",
        "\ufeffchannel_alias: https://m.example\r\n",
        "channel_alias: https://m.example".encode("utf-16"),
        "channel_alias:\n  https://m.example",
        "channel_alias: https://${HOST}",
        "channel_alias: https://$HOST\nchannels: [conda-forge]",
        "custom_channels:\n  conda-forge: https://m.example\nchannel_alias: https://other.example",
        "custom_channels: {conda-forge: https://m.example}",
        f"channels:\n  - {MIRROR}/  # ours\n",
        f"channels: [defaults, '{MIRROR}']",
    ],
)
def test_a_mirror(condarc, text):
    condarc(text)
    assert read_settings().channel.url == MIRROR


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# channel_alias: https://m.example",
        "channel_alias:  # none\nchannels:\nproxy_servers:\nssl_verify: false",
        f"denylist_channels:\n  - {MIRROR}",
        "migrated_custom_channels:\n  conda-forge: https://m.example",
    ],
)
def test_no_mirror(condarc, text):
    condarc(text)
    assert read_settings().channel.url == "https://conda.anaconda.org/conda-forge"


def test_precedence(condarc, own_home, monkeypatch):
    places = {
        "CONDA_EXE": "root/bin/conda",
        "XDG_CONFIG_HOME": "xdg",
        "CONDA_PREFIX": "active",
        "CONDARC": "named.yml",
    }
    for name, place in places.items():
        monkeypatch.setenv(name, str(own_home / place))
    condarc("channel_alias: https://off.example", "active/condarc.d/z.yml.bak")
    for number, file in enumerate(FILES):
        condarc(f"channel_alias: https://{number}.example", file)
        assert read_settings().channel.url == f"https://{number}.example/conda-forge"
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", "https://m.example")
    assert read_settings().channel.url == MIRROR


@pytest.mark.parametrize(
    ("low", "high"),
    [
        (
            "custom_channels: {conda-forge: https://m.example}",
            "custom_channels: {a: https://a.example}",
        ),
        (f"channels: [{MIRROR}]", "channels: [defaults]"),
        ("channels: [https://a.example/conda-forge]", f"channels: [{MIRROR}]"),
        ("channel_alias: https://m.example #!final", "channel_alias: https://a.example"),
        (f"channels: #!final\n- {MIRROR}", "channels: [https://a.example/conda-forge]"),
    ],
)
def test_files_are_merged(condarc, low, high):
    condarc(low, ".conda/condarc")
    condarc(high)
    assert read_settings().channel.url == MIRROR


def test_proxies_and_certificates(condarc, own_home, monkeypatch):
    for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    condarc("", "my ca.pem")
    condarc(
        "ssl_verify: '~/my ca.pem'\nproxy_servers:\n  http: http://$HOST:1\n"
        "  https: http://p.example:2\n  https://conda.anaconda.org: http://p.example:3"
    )
    assert read_settings().variables == {
        "SSL_CERT_FILE": f"{own_home}/my ca.pem",
        **dict.fromkeys(("HTTP_PROXY", "http_proxy"), "http://m.example:1"),
        **dict.fromkeys(("HTTPS_PROXY", "https_proxy"), "http://p.example:3"),
    }


@pytest.mark.parametrize(
    "text",
    [
        "channels: [https://me:s3cr3t@m.example",
        "channel_alias: 'https://me:s3cr3t@m.example",
        "- a list",
        "channels: conda-forge",
        "channels: [[a]]",
        "custom_channels: [a]",
        "proxy_servers: {https: 8080}",
        "since: 2020-13-45",
        b"channel_alias: \xff",
    ],
)
def test_a_malformed_file_is_named(condarc, own_home, text):
    condarc(text)
    with pytest.raises(DownloadError, match=f"cannot read {own_home}/.condarc") as raised:
        read_settings()
    assert "s3cr3t" not in str(raised.value)


@pytest.mark.parametrize(
    "url", ["https://me:s3cr3t/x@m.example", "https://me:1#s3cr3t@m.example", "me:s3cr3t@m.example"]
)
def test_a_malformed_url_is_not_shown(monkeypatch, url):
    monkeypatch.setenv("CONDA_CHANNEL_ALIAS", url)
    with pytest.raises(DownloadError, match="not a valid URL") as raised:
        read_settings()
    assert "s3cr3t" not in str(raised.value)
