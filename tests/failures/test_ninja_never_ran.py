from ninjafix.failures.ninja_never_ran import in_build
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, says, table

UNDO = says(Manual, "back to ['ninja', '-v']", advisory=True)


def torch_with(line):
    return Case(torch="$torch_1_10", files={"$torch_1_10/utils/cpp_extension.py": line})


REPORTS = {
    "the build command": (torch_with("command = ['ninja', '--version']"), UNDO),
    "the short spelling": (torch_with('command = ["ninja", "--v"]'), UNDO),
    "the call of an old release": (
        torch_with("subprocess.run(\n    ['ninja', '--version'],"),
        UNDO,
    ),
}
SILENT = {
    "an unedited torch": Case(torch="$torch"),
    "the original command": torch_with("command = ['ninja', '-v']"),
    "the test for ninja": torch_with("subprocess.check_output(['ninja', '--version'])"),
    "no torch": Case(),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])
