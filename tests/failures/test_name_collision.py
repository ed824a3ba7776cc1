from ninjafix.failures.name_collision import in_build
from ninjafix.model.policy import Policy
from ninjafix.model.remedies import Manual
from tests.failures.support import Case, edits, says, table

COMMAND = "c++ -c main.cpp -o main.o"
# The prefix is a checksum of the commands.
OWN_OBJECTS = (("main.o", "9cb28306.main.o"), ("main.o.d", "9cb28306.main.o.d"))

REPORTS = {
    "another extension has the name": (
        Case(COMMAND, same_name="ext_v1.so"),
        says(Manual, "Give each extension its own name", advisory=True),
    ),
    "a repair of shared objects": (
        Case(COMMAND, shared_objects=["main.o"], options=Policy(std=17)),
        edits(map_path=OWN_OBJECTS),
    ),
}
SILENT = {
    "a repair with no other extension": Case(COMMAND, options=Policy(std=17)),
    "shared objects with no repair": Case(COMMAND, shared_objects=["main.o"]),
    "the objects are already renamed": Case(
        COMMAND, shared_objects=["main.o"], applied=Policy(map_path=OWN_OBJECTS)
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])
