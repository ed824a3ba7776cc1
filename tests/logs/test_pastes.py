"""The first finding survives whatever a paste does to a log."""

import io
import re
from random import Random

import pytest

from ninjafix.logs.paste import CHUNK
from ninjafix.model.advice import render
from ninjafix.workflows.explain import explain_log

from . import damage
from .corpus import LOGS, RECORDED, code_of, findings, first_code, first_error, symptoms


@pytest.mark.parametrize("name", LOGS)
def test_each_form_alone(name):
    for form in damage.FORMS:
        assert first_code(form(LOGS[name], Random(name))) == code_of(name), form.__name__


@pytest.mark.parametrize("name", LOGS)
def test_forms_combined(name):
    for seed in range(6):
        data, done = damage.combined(LOGS[name], Random(f"{name}{seed}"))
        assert first_code(data) == code_of(name), (seed, done)


@pytest.mark.parametrize("joint", ["\n", " \n", " ", "\\n", "\n#8 12.34 ", "\r\n> "])
@pytest.mark.parametrize(
    ("line", "key", "value"),
    [
        ("ld: cannot find -lcudart\ncollect2: error", "library", "cudart"),
        ("Unsupported gpu architecture 'compute_120'\n1 error", "target", "compute_120"),
        ("fatal error: THC/THC.h: No such file or directory", "header", "THC/THC.h"),
    ],
)
def test_facts_survive_a_break_anywhere(line, key, value, joint):
    for at in range(1, len(line)):
        assert symptoms(line[:at] + joint + line[at:])[0].facts[key] == value, at


@pytest.mark.parametrize("codec", ["cp1252", "latin-1", "cp437"])
def test_quotes_in_the_wrong_code_page(codec):
    log = RECORDED["removed-api.check"]
    assert first_code(log.encode().decode(codec)) == "removed-api"
    assert first_code(log.encode("cp1252")) == "removed-api"


class Trickle(io.BytesIO):
    """Gives the first read `first` bytes, to put a chunk's edge wherever the test wants it."""

    first = CHUNK

    def read(self, size=-1):
        size, self.first = self.first, CHUNK
        return super().read(size)


@pytest.mark.parametrize("filler", ["some words\n", "x", " "])
def test_a_message_across_the_edge_of_a_chunk_or_window(filler):
    error = " nvcc fatal : Unsupported gpu architecture ‘compute_86’ "
    padding = filler * (34000 // len(filler))
    for shift in [*range(0, 60, 7), *range(2040, 2300, 37)]:
        stream = Trickle((padding + error + padding).encode())
        stream.first = len(padding) + shift
        (finding,) = explain_log(stream).findings
        assert "compute_86." in finding.message, shift


def test_noise_never_crashes_or_reaches_the_terminal():
    random = Random(0)
    samples = list(LOGS.values())
    for _ in range(150):
        data = bytearray(random.choice(samples).encode())
        for _ in range(12):
            junk = [
                b"\x1b]0;x\x07",
                b"\\ud800",
                b"\xe2\x80\xae",
                b"\x9b",
                b"\x03",
                b"&#27;",
                b"{0}",
            ]
            at = random.randrange(4, len(data))
            data[at:at] = random.choice(junk)
        for finding in findings(bytes(data)):
            shown = (
                finding.message + "".join(render(finding.remedy, finding.host)) + finding.evidence
            )
            assert not re.search("[\x00-\x1f\x7f-\x9f\u202e\ud800-\udfff]", shown)


def test_a_windows_path_is_not_read_as_escapes():
    line = r"C:\t1\project\native.cpp(4): error C2065: 'x': undeclared identifier"
    assert first_error(line + "\n") == line
