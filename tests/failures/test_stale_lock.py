from ninjafix.failures.stale_lock import in_build
from ninjafix.model.remedies import ClearLock, Manual
from tests.failures.support import Case, says, table

REPORTS = {
    "its owner is gone": (Case(stale_lock="no process has it open"), says(ClearLock, "Remove it.")),
    "its owner is unknown": (
        Case(doubtful_lock="another machine may hold it"),
        says(Manual, "ninjafix fix --break-lock $tmp"),
    ),
}
SILENT = {"no lock": Case(), "a lock that is in use": Case(files={"lock": ""})}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])
