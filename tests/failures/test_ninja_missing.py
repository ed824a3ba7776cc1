import shutil

from ninjafix.failures.ninja_missing import in_build
from ninjafix.model.remedies import PipInstall
from tests.failures.support import Case, says, table

REPORTS = {
    "no ninja": (
        Case(no_ninja=True),
        says(PipInstall, "\npython -m pip install ninja", advisory=True),
    ),
    "torch is in another environment": (
        Case(no_ninja=True, torch="$torch_1_10", files={"env/bin/python": ""}),
        says(PipInstall, "$tmp/env/bin/python -m pip install ninja", advisory=True),
    ),
}
SILENT = {
    "ninja is there": Case(torch="$torch"),
    "ninja is there now, after the error": Case(
        errors="RuntimeError: Ninja is required to load C++ extensions"
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_no_ninja_for_torch_to_find(findings, broken, monkeypatch, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/c++").symlink_to(shutil.which("c++"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert "ninja-missing" in findings(broken)
