import shutil

from ninjafix.failures.stale_binary import in_build
from ninjafix.model.remedies import Rebuild
from tests.failures.support import Case, says, table
from tests.support import fakes
from tests.support.project import Project

ERROR = "ImportError: ext.so: undefined symbol: _ZN3c103oldEv"
REBUILD = says(Rebuild, "Rebuild all of it.")


def calling(symbol):
    """A binary that uses this symbol, and the installed torch."""
    source = {"a.c": f"void {symbol}(void); void f(void) {{ {symbol}(); }}"}
    setup = "cc -shared -fPIC a.c -o ext.so"
    return Case(files=source, setup=setup, binaries=["ext.so"], torch="$torch")


REPORTS = {
    "a symbol that torch does not have": (calling("_ZN3c103oldEv"), REBUILD),
    "a load error with old objects": (Case(errors=ERROR, has_old_outputs=True), REBUILD),
}
SILENT = {
    "a symbol that torch has": calling("_ZN3c108GradMode10is_enabledEv"),
    "a symbol of another library": calling("_ZN5other3oldEv"),
    "a load error in a first build": Case(errors=ERROR),
    "a load error after a clean build": Case(errors=ERROR, has_old_outputs=True, clean=True),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_a_binary_from_another_torch_is_built_again(ninjafix, findings, tmp_path):
    def install(function):
        source = {"c10.cpp": f"namespace c10 {{ int {function}() {{ return 42; }} }}"}
        library = Project(tmp_path / function, source)
        library.ninja()
        shutil.copy(library.binary, torch / "lib/libc10.so")
        (torch / "include/c10.h").write_text(
            f"namespace c10 {{ int {function}(); }}\n#define F c10::{function}"
        )

    owner = fakes.torch(tmp_path / "env", "2.1.0")
    torch = tmp_path / "env/lib/python3.8/site-packages/torch"
    install("old")
    source = {"a.cpp": '#include <c10.h>\nextern "C" int answer() { return F(); }'}
    project = Project(
        tmp_path, source, cflags=owner, ldflags=f"-L{torch}/lib -lc10 -Wl,-rpath,{torch}/lib"
    )
    assert project.load() == 42
    install("newer")
    assert project.load() is None
    assert "_ZN3c103oldEv" in findings(project)["stale-binary"]["evidence"]
    ninjafix("fix", project)
    assert project.load() == 42
