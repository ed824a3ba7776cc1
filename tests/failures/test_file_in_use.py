from ninjafix.model.remedies import Manual
from tests.failures.support import Case, says

LINK = "link /DLL a.obj -o ext.pyd"


def test_reports(expect):
    case = Case(LINK, windows=True, in_use=["ext.pyd"])
    expect(check.check, case, [says(Manual, "Close each Python")])


def test_is_silent(expect):
    expect(check.check, Case(LINK, windows=True), [])
