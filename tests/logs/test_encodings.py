"""A log reads the same in any encoding."""

import io
import subprocess
import sys

import pytest

from ninjafix.logs.paste import CHUNK, read

from .corpus import first_code

CHINESE = "'nvcc' 不是内部或外部命令，也不是可运行的程序或批处理文件。"
RUSSIAN = '"nvcc" не является внутренней или внешней\r\nкомандой, исполняемой программой.'
JAPANESE = "a.cpp:1:10: fatal error: cuda.h: そのようなファイルやディレクトリはありません"
PORTUGUESE = "'nvcc' não é reconhecido como um comando interno"
WIDE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]
PROGRESS = "Collecting numpy\r\n  Using cached numpy-1.26.4-cp311-win_amd64.whl (15.8 MB)\r\n"
QUOTED = "nvcc fatal : Unsupported gpu architecture ‘compute_86’\n"


def text_of(data):
    return "".join(read(io.BytesIO(data)))


@pytest.mark.parametrize("before", ["", "C:\\proj>nvcc -V\r\n", PROGRESS * 1500], ids=len)
@pytest.mark.parametrize(
    ("encoding", "message"),
    [
        ("gbk", CHINESE),
        ("cp866", RUSSIAN),
        ("cp1251", RUSSIAN),
        ("shift-jis", JAPANESE),
        ("cp1252", PORTUGUESE),
        ("cp850", PORTUGUESE),
        *((e, m) for e in ["utf-8", "utf-8-sig", *WIDE] for m in (CHINESE, RUSSIAN)),
    ],
    ids=lambda text: text[:9],
)
def test_a_message_is_decoded(encoding, message, before):
    log = f"{before}{message}\r\n"
    assert text_of(log.encode(encoding)).lstrip("\ufeff") == log
    code = "nvcc-missing" if "nvcc" in message else "header-missing"
    assert first_code(log.encode(encoding)) == code


@pytest.mark.parametrize("shift", [0, 1])
def test_a_chunk_may_end_inside_a_character(shift):
    log = " " * shift + f"{CHINESE}\n" * 5000
    assert text_of(log.encode("gbk")) == log


@pytest.mark.parametrize(
    "start",
    [
        b"x\n" * CHUNK,
        b"\xff stray\n" + b"x\n" * CHUNK,
        b"\xff\x9b\xe9 stray\n",
        b"a\0b\n",
        b"\0" * 5000,
        b"\0" * 50 + b"after a truncation\n",
        b"# coding: latin-1\n",
    ],
    ids=["ascii", "long", "short", "nul", "hole", "gap", "cookie"],
)
def test_utf8_with_stray_bytes_stays_utf8(start):
    assert text_of(start + QUOTED.encode()).endswith(QUOTED)


@pytest.mark.parametrize("encoding", ["cp1252", "gbk"])
def test_curly_quotes_alone_still_end_a_name(encoding):
    log = "a.cpp:1:12: error: ‘AT_CHECK’ was not declared in this scope"
    assert first_code(log.encode(encoding)) == "removed-api"


def test_a_plain_log_does_not_load_the_library():
    code = (
        "import io, sys; from ninjafix.logs.paste import read; list(read(io.BytesIO(b'error')));"
        "assert 'charset_normalizer' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
