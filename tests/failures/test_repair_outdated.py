from ninjafix.failures.repair_outdated import in_build
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Rebuild
from tests.failures.support import Case, says, table

REBUILD = says(Rebuild, "saved repair again")

REPORTS = {
    "a source changed": (Case(outdated="a.cpp changed", has_old_outputs=True), REBUILD),
    "a rewrite that is not built": (Case(outdated="it is not built yet"), REBUILD),
}
SILENT = {
    "a repair in effect": Case(is_built=True, applied=Policy(std=17)),
    "an old build that was never repaired": Case(has_old_outputs=True),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])
