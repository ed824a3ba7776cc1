"""What a distribution's metadata says about where it came from."""

import pytest

from ninjafix.packages.distribution import Distribution
from ninjafix.packages.origin import source_arguments


@pytest.mark.parametrize(
    ("name", "text", "arguments"),
    [
        ("METADATA", "Name:\0 ops\nVersion: 1.\0\0\n", ("--no-binary", "ops", "ops==1.0")),
        ("direct_url.json", '{"url": "https://h.example/\\u0000.tar.gz"}', ()),
    ],
    ids=["the folder has the name and version too", "the origin is unknown"],
)
def test_a_value_with_a_nul_is_not_used(tmp_path, name, text, arguments):
    info = tmp_path / "ops-1.0.dist-info"
    info.mkdir()
    (info / "RECORD").write_text("ops.py,,")
    (info / name).write_text(text)
    assert source_arguments(Distribution(info)) == arguments
