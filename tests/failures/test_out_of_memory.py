from ninjafix.failures.out_of_memory import in_build
from ninjafix.model.remedies import LimitJobs
from tests.failures.support import Case, says, table
from tests.support import fakes
from tests.support.project import PLAIN, Project

KILLED = "g++: fatal error: Killed signal terminated program cc1plus"

REPORTS = {
    "cc1plus was killed": (Case(errors=KILLED, jobs=8), says(LimitJobs, "-j 4.")),
    "cicc was killed": (
        Case(errors="nvcc error : 'cicc' died due to signal 9 (Kill signal)", jobs=2),
        says(LimitJobs, "-j 1."),
    ),
}
SILENT = {
    "only one job": Case(errors=KILLED, jobs=1),
    "a crash": Case(
        errors="nvcc error : 'cicc' died due to signal 11 (Invalid memory reference)", jobs=8
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_fewer_jobs_after_running_out_of_memory(ninjafix, tmp_path):
    first = f"mkdir {tmp_path}/once 2>/dev/null && echo 'g++: fatal error: Killed signal terminated program cc1plus'"
    compiler = fakes.script(
        tmp_path / "g++", f'[ "$1" = -MMD ] && {first} && exit 1\nexec g++ "$@"'
    )
    project = Project(tmp_path, {"a.cpp": PLAIN}, cxx=compiler)
    assert ninjafix("fix", "-j", "4", "--json", project).codes == ["out-of-memory"]
    assert project.answer() == 42
