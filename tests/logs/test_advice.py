import re
import shlex
from pathlib import Path

import pytest

from ninjafix.failures.common.catalogue import catalogue
from ninjafix.failures.common.page import page
from ninjafix.failures.common.recognise import signatures
from ninjafix.logs.clues import clue_signatures
from ninjafix.logs.missing import WHAT
from ninjafix.logs.signature import HARMLESS, SIGNS
from ninjafix.logs.templates import template

from .corpus import LOGS, RECORDED, findings
from .written import ADVISED, PIP, STOPPED, WINDOWS

ARCH = "nvcc fatal : Unsupported gpu architecture 'compute_86'\n"


def command(log):
    return findings(log)[0].fix.splitlines()[-1]


def built_in(directory):
    return f"Emitting ninja build file {directory}/build.ninja...\n{ARCH}"


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        (ARCH, "ninjafix run -- YOUR_COMMAND"),
        (ARCH + STOPPED, "ninjafix fix"),
        (built_in("/cache/ops"), "ninjafix fix /cache/ops"),
        (built_in("C:\\Users\\A B\\ops"), 'ninjafix fix "C:\\Users\\A B\\ops"'),
        (built_in("C:\\%PATH%&calc"), "ninjafix fix"),
        (
            "Downloading ops-1.0.tar.gz\n" + PIP + built_in("/gone"),
            "ninjafix run -- pip install ops",
        ),
        (PIP + ARCH, "ninjafix run -- YOUR_COMMAND"),
        ("Processing /src\n" + PIP + ARCH, "ninjafix run -- pip install /src"),
        (
            RECORDED["arch-list.no-gpu"],
            "ninjafix run --gpu YOUR_GPU -- python /home/user/ops/jit.py",
        ),
        (RECORDED["nvcc-missing.joined"], "CUDA_HOME=/usr/local/cuda python /home/user/ops/jit.py"),
        ('Waited on lock file "/c/ops/lock" for 9 seconds.', "ninjafix fix --break-lock /c/ops"),
        (
            "g++ -isystem /usr/include/python3.10 -c ops.cpp\n"
            + LOGS["python-headers-missing.gcc"],
            "ninjafix run --download -- YOUR_COMMAND",
        ),
    ],
    ids=range(12),
)
def test_the_command_comes_from_the_log(log, expected):
    assert command(log) == expected


@pytest.mark.parametrize("directory", ["/a b", "/a;touch x", "/$(id)", "/a&&b", "/a*"])
def test_a_path_from_the_log_stays_one_inert_word(directory):
    assert command(built_in(directory)) == f"ninjafix fix {shlex.quote(directory)}"


def test_every_finding_has_evidence_and_a_command():
    for log in LOGS.values():
        for finding in findings(log):
            assert finding.evidence
            assert shlex.split(finding.fix.split("\n")[1])


def test_the_popular_wrong_fix_is_warned_of():
    fixes = [finding.fix for log in LOGS.values() for finding in findings(log)]
    for entry in catalogue().values():
        assert any(entry.wrong in fix for fix in fixes)


@pytest.mark.parametrize(("log", "wanted", "unwanted"), ADVISED, ids=range(len(ADVISED)))
def test_advice_fits_the_case(log, wanted, unwanted):
    (finding,) = findings(log)
    assert wanted in finding.message + finding.fix
    assert unwanted not in finding.message + finding.fix + finding.evidence


def test_a_command_for_windows_has_no_posix_syntax():
    for log in LOGS.values():
        for finding in findings(WINDOWS + log):
            command = finding.fix.split("\n")[1]
            assert not re.search(r"^export |^\w+=", command), command
            assert finding.host.shell == "powershell" or not re.search(r" '[^']*'( |$)", command)


def test_versions_come_from_the_log():
    (finding,) = findings(RECORDED["toolkit-mismatch.setup"])
    assert "The toolkit is 12.0; torch was built with 13.0." in finding.message
    assert "needs CUDA 11.1" in findings(ARCH)[0].message
    assert "CUDA 13 dropped it" in findings(RECORDED["arch-unsupported.jit"])[0].message


def test_every_missing_standard_header_is_named():
    assert "<cstdint>, <cfloat>, <limits>" in findings(RECORDED["missing-include.gcc"])[0].fix


def test_signatures_are_well_formed():
    known = {*catalogue(), *SIGNS, HARMLESS, *WHAT}
    clues = {clue.code for clue in clue_signatures()}
    for signature in signatures():
        assert signature.code in known
        assert signature.needs in {"", *clues, *known}
        assert set(signature.unless) <= known | clues
    for signature in [*signatures(), *clue_signatures()]:
        assert template(signature.template).sides


def test_the_findings_page_is_current():
    path = Path(__file__).parents[2] / "docs/findings.md"
    assert path.read_text("utf-8") == page(), "run scripts/findings_page.py"
