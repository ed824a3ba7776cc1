from ninjafix.failures.file_in_use import in_build
from ninjafix.model.remedies import RunAgain
from tests.failures.support import Case, says

LINK = "link /DLL a.obj -o ext.pyd"


def test_reports(expect):
    case = Case(LINK, windows=True, in_use=["ext.pyd"])
    expect(in_build, case, [says(RunAgain, "Close each Python")])


def test_is_silent(expect):
    expect(in_build, Case(LINK, windows=True), [])
