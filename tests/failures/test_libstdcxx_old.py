import shutil

from ninjafix.failures.libstdcxx_old import in_build
from ninjafix.model.remedies import CondaInstall, Manual
from tests.failures.support import Case, says, table
from tests.support import fakes
from tests.support.project import Project

ERROR = "ImportError: libstdc++.so.6: version `GLIBCXX_3.4.32' not found (required by ext.so)"


def needing(needed, offered, is_built=True):
    """A binary, and the environment's libstdc++, that each name one symbol version."""

    def build(version, file):
        script = f"echo '{version} {{ *; }};' > versions"
        return f"{script} && cc -shared -xc /dev/null -Wl,--version-script=versions -o {file}"

    setup = f"{build(needed, 'ext.so')} && mkdir -p env/lib && {build(offered, 'env/lib/libstdc++.so.6')}"
    return Case(torch="$torch_1_10", setup=setup, binaries=["ext.so"], is_built=is_built)


REPORTS = {
    "a newer GLIBCXX": (
        needing("GLIBCXX_3.4.32", "GLIBCXX_3.4.29"),
        says(CondaInstall, "-p $tmp/env -c conda-forge 'libstdcxx-ng>=13.2'"),
    ),
    "a newer CXXABI": (
        needing("CXXABI_1.3.15", "CXXABI_1.3.13"),
        says(CondaInstall, "libstdcxx-ng"),
    ),
    "an error from the system's library": (
        Case(torch="$torch_1_10", errors=ERROR),
        says(Manual, "Build with an older compiler"),
    ),
}
SILENT = {
    "the environment has the version": needing("GLIBCXX_3.4.29", "GLIBCXX_3.4.29"),
    "the binary will be built again": needing("GLIBCXX_3.4.32", "GLIBCXX_3.4.29", is_built=False),
    "the environment has no libstdc++": Case(
        torch="$torch_1_10", binaries=["$torch/lib/libc10.so"], is_built=True
    ),
}


@table("case, finding", REPORTS)
def test_reports(expect, case, finding):
    expect(in_build, case, [finding])


@table("case", SILENT)
def test_is_silent(expect, case):
    expect(in_build, case, [])


def test_a_libstdcxx_older_than_the_binary_needs(findings, tmp_path):
    owner = fakes.torch(tmp_path / "env", "2.1.0")
    old = Project(tmp_path / "old", {"a.cpp": "int* f() { return new int; }"})
    new = Project(tmp_path, {"a.cpp": "#include <string>\nstd::string s(99, 'x');"}, cflags=owner)
    assert old.ninja().returncode == new.ninja().returncode == 0
    assert findings(new) == {}
    shutil.copy(old.binary, tmp_path / "env/lib/libstdc++.so.6")
    assert "libstdcxx-ng" in findings(new)["libstdcxx-old"]["fix"]
