"""Removed Python names come back for the project that needs them, and for no other code."""

import json
import subprocess
import sys

import pytest

from ninjafix.sources.old_names.table import CHANGES, CLASSES, SUCCESSORS
from tests.logs.corpus import findings
from tests.support import tools
from tests.support.environments import project

OLD = """
import collections
import torch
from torch._six import string_classes
from apex import amp

@amp.float_function
def is_text(x):
    return isinstance(x, string_classes) and torch._six.PY3 and isinstance(x, collections.Sized)
"""
# Every way in which a library tells versions apart.
LIBRARY = """
import collections, importlib, importlib.util, sys, torch

def sees():
    seen = [hasattr(collections, "Sized"), hasattr(torch, "_six"), "Sized" in dir(collections)]
    seen += [name in sys.modules or importlib.util.find_spec(name) for name in ("apex", "torch._six")]
    try:
        from apex import amp
        seen.append(amp)
    except ImportError:
        pass
    return any(seen)
"""


@pytest.fixture
def light(env, tmp_path):
    return env.lighten(tmp_path / "light")


@pytest.fixture
def checkout(light, tmp_path):
    folder = tmp_path / "it's old"
    (folder / "tools").mkdir(parents=True)
    (folder / "setup.py").touch()
    (folder / "old.py").write_text(OLD)
    (light.site / "library.py").write_text(LIBRARY)
    main = (
        "import library, old\nopen('ran', 'a').write('x')\nprint(old.is_text('a'), library.sees())"
    )
    (folder / "main.py").write_text(main)
    return folder


def plain(light, *arguments, cwd=None):
    ran = subprocess.run([light.python, "-B", *arguments], capture_output=True, text=True, cwd=cwd)
    return ran.stdout.strip() or ran.stderr.strip().splitlines()[-1]


def test_run_supplies_them_once_and_they_last_until_revert(ninjafix, light, checkout):
    before = light.files(times=False)
    assert "torch._six" in plain(light, "main.py", cwd=checkout)
    result = ninjafix("run", "--", light.python, "-B", "main.py", cwd=checkout)
    assert result.out == "True False\n"
    assert (checkout / "ran").read_text() == "x"
    assert "removed-name" in result.err and "old.py, line 4: torch._six, apex" in result.err
    assert plain(light, "main.py", cwd=checkout) == "True False"
    assert (checkout / "old.py").read_text() == OLD

    # All of the project has all names now, and another project has none.
    for folder in (checkout / "tools", checkout.parent):
        (folder / "more.py").write_text("from fractions import gcd; print(gcd(4, -6))")
    assert plain(light, checkout / "tools/more.py") == "-2"
    assert "cannot import name 'gcd'" in plain(light, checkout.parent / "more.py")

    repaired = light.files()
    again = ninjafix("run", "--", light.python, "-B", "main.py", cwd=checkout)
    assert "removed-name" not in again.err
    ninjafix("revert", "--dry-run", checkout)
    assert light.files() == repaired
    ninjafix("revert", checkout)
    assert light.files(times=False) == before


def test_no_compat_turns_them_off(ninjafix, light, checkout):
    command = ("--", light.python, "-B", "main.py")
    result = ninjafix("run", "--no-compat", *command, cwd=checkout, status=1)
    assert "The code uses torch._six" in result.err and "not with --no-compat" in result.err
    assert not list(light.site.glob("*ninjafix*"))


PROBES = """
import collections, contextlib
try:
    from apex import amp
except ImportError:
    amp = None
try:
    from collections import Mapping
except Exception:
    Mapping = None
try:
    Set = collections.Set
except AttributeError:
    Set = None
six = None
with contextlib.suppress(ImportError):
    import torch._six as six
print(amp, Mapping, Set, six, getattr(collections, "Sized", None), hasattr(collections, "Set") or None)
"""


def test_a_program_that_can_do_without_them_runs_as_it_did(ninjafix, light, checkout):
    (light.site / "optional.py").write_text("import apex.amp")
    (light.site / "library.py").write_text(
        "try:\n import optional\nexcept ImportError:\n print(None)"
    )
    (checkout / "main.py").write_text("import library" + PROBES)
    result = ninjafix("run", "--", light.python, "-B", "main.py", cwd=checkout)
    assert result.out.split() == ["None"] * 7
    assert not list(light.site.glob("*ninjafix*"))


FALLBACKS = """
import collections, unittest
def load():
    import apex
for attempt in (load, lambda: __import__("fused")):
    try:
        attempt()
    except ImportError:
        print("fallback")
try:
    collections.Set
except Exception:
    print("fallback")
with unittest.TestCase().assertRaises(AttributeError):
    collections.Set()
collections.Sized
"""


def test_a_callers_fallback_is_kept_once_the_project_has_names(ninjafix, light, checkout):
    (checkout / "fused.py").write_text("from apex import amp")
    (checkout / "main.py").write_text(FALLBACKS)
    result = ninjafix("run", "--", light.python, "main.py", cwd=checkout)
    assert result.out.split() == plain(light, checkout / "main.py").split() == ["fallback"] * 3


def test_a_project_that_catches_any_error_does_without_apex(ninjafix, light, checkout):
    (checkout / "fused.py").write_text("from apex import amp")
    (checkout / "main.py").write_text("try:\n import fused\nexcept Exception:\n print('plain')")
    assert ninjafix("run", "--", light.python, "main.py", cwd=checkout).out == "plain\n"


def test_a_temporary_python_cannot_keep_them(ninjafix, light, checkout):
    (checkout / "main.py").write_text("from fractions import gcd")
    script = f"{light.python} -m venv --without-pip v && v/bin/python main.py && rm -r v"
    said = ninjafix("run", "--", "sh", "-c", script, cwd=checkout).err
    assert "fractions.gcd is restored only under `ninjafix run`" in said


@pytest.mark.parametrize(("first", "second"), [("", "other"), ("a-packages/src", "b-packages/src")])
def test_a_neighbour_is_another_project(ninjafix, light, own_home, first, second):
    for folder in (own_home / first, own_home / second):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "a.py").write_text("from fractions import gcd; print(gcd(4, 6))")
    ninjafix("run", "--", light.python, own_home / first / "a.py")
    assert plain(light, own_home / first / "a.py") == "2"
    assert "cannot import" in plain(light, own_home / second / "a.py")


def test_an_edit_of_our_copy_is_kept(ninjafix, light, checkout):
    ninjafix("run", "--", light.python, "main.py", cwd=checkout)
    with open(light.site / "_ninjafix_names/table.py", "a") as file:
        file.write("# mine")
    ninjafix("revert", "--all")
    ninjafix("run", "--", light.python, "main.py", cwd=checkout)
    ninjafix("revert", "--all")
    (kept,) = (light.site / "_ninjafix_names").iterdir()
    assert kept.read_text().endswith("# mine")


def test_an_edited_pth_file_is_kept(ninjafix, light, checkout):
    ninjafix("run", "--", light.python, "main.py", cwd=checkout)
    next(light.site.glob("ninjafix-names-*.pth")).write_text("# mine")
    ninjafix("run", "--", light.python, "main.py", cwd=checkout)
    assert [file.read_text() for file in light.site.glob("*.kept")] == ["# mine"]


def test_fix_reports_an_import_that_fails_for_another_cause(ninjafix, light, binaries):
    light.unpack("ops", {"_C.so": binaries["good"], "__init__.py": "raise KeyError('broken')"})
    assert "KeyError" in ninjafix("fix", "--package", "ops", status=1).out


FORMS = """
try:
    from apex import amp
except ImportError:
    raise ImportError("Install apex")
try:
    from collections import Mapping as M
except ImportError:
    from collections import Mapping as M
import apex.amp, torch._six as six, threading, configparser
from torch._six import *
try:
    import collections
    swallowed = (collections.Set,)
except Exception:
    pass
print(apex.amp is amp, M.__name__, six.PY3, nan, swallowed[0].__name__, threading.Thread().isAlive())
from apex import parallel
"""


def test_each_form_of_use(ninjafix, light, checkout):
    (checkout / "main.py").write_text(FORMS)
    result = ninjafix("run", "--", light.python, "main.py", cwd=checkout, status=1)
    assert result.out == "True Mapping True nan Set False\n"
    assert "No module named 'apex'" in result.err and "importlib_bootstrap" not in result.err


def test_mixed_precision_is_refused_with_its_place(ninjafix, light, checkout):
    checkout = checkout.rename(checkout.with_name("old"))
    (checkout / "main.py").write_text("from apex import amp\namp.initialize([], opt_level='O1')")
    result = ninjafix("run", "--", light.python, "main.py", cwd=checkout, status=1)
    assert "main.py, line 2." in result.err and "torch.autocast" in result.err


@pytest.mark.parametrize("options", [(), ("--package", "ops")])
def test_fix_gives_them_to_a_package_that_fails_its_import(ninjafix, light, binaries, options):
    light.unpack("ops", {"_C.so": binaries["good"], "__init__.py": OLD + "from . import _C"})
    before = light.files(times=False)
    assert "torch._six" in ninjafix("fix", "--dry-run", *options).out
    ninjafix("fix", "--no-compat", *options)
    assert light.files(times=False) == before and not light.works()
    (report,) = json.loads(ninjafix("fix", "--json", *options).out)["packages"]
    assert report["action"] == "restored" and report["verified"]
    assert light.works()
    ninjafix("revert", *(options or ["--all"]))
    assert light.files(times=False) == before


@pytest.mark.slow
def test_an_install_and_its_setup_py_get_them(ninjafix, light, tmp_path):

    folder = project(tmp_path / "source")
    for file in (folder / "setup.py", folder / "ops/__init__.py"):
        file.write_text("from collections import Mapping\n" + file.read_text())
    result = ninjafix("run", "--", *light.pip, "--no-deps", "--no-build-isolation", folder)
    assert "first in setup.py" in result.err and "first in __init__.py" in result.err
    assert light.works()


def test_a_start_of_python_imports_nothing_more(ninjafix, light, checkout):
    listing = ("-c", "import sys; print(*sys.modules)")
    before = set(plain(light, *listing).split())
    ninjafix("run", "--", light.python, "main.py", cwd=checkout)
    added = set(plain(light, *listing).split()) - before
    assert {name.partition(".")[0] for name in added} == {"_ninjafix_names"}


@pytest.mark.slow
def test_python_3_13(ninjafix, tmp_path):
    subprocess.run(
        [tools.tool("python-3.13") / "bin/python", "-m", "venv", "--without-pip", tmp_path / "e"]
    )
    (tmp_path / "p").mkdir()
    script = tmp_path / "p/a.py"
    script.write_text(
        "import imp, importlib, pipes\nprint(pipes.quote('a b'), importlib.find_loader('x'))"
    )
    python = tmp_path / "e/bin/python"
    ninjafix("run", "--", python, script)
    assert subprocess.check_output([python, script]) == b"'a b' None\n"


@pytest.mark.slow
def test_real_torch_still_compiles_and_pickles_functions(ninjafix, env, tmp_path):
    (tmp_path / "p").mkdir()
    (tmp_path / "p/a.py").write_text(
        "import numpy as np, torch, types\n"
        "def f(x):\n    import math\n    return torch.sin(x) * math.pi\n"
        "x = next(iter(torch.utils.data.DataLoader([0.5]))) + iter(torch.utils.data.DataLoader([0.5])).next()\n"
        "assert torch.compile(f, backend='eager', fullgraph=True)(x) == f(x)\n"
        "assert np.float is float and type(np) is type(torch) is types.ModuleType"
    )
    ninjafix("run", "--", env.python, tmp_path / "p/a.py")
    subprocess.run([env.python, tmp_path / "p/a.py"], check=True)


def traceback_of(name):
    owner, _, member = name.rpartition(".")
    error = f"ImportError: cannot import name '{member}' from '{owner}' (/x/__init__.py)"
    if owner in CLASSES:
        kind = owner.rpartition(".")[2]
        error = f"AttributeError: '{kind}' object has no attribute '{member}'"
    elif not owner:
        error = f"ModuleNotFoundError: No module named '{name}'"
    return f'Traceback (most recent call last):\n  File "/p/a.py", line 7, in f\n    x\n{error}\n'


def test_explain_knows_each_name():
    for name in [*SUCCESSORS, *CHANGES]:
        (finding,) = findings(traceback_of(name))
        if name == "apex":
            assert finding.code != "removed-name"
            continue
        assert f"uses {name}, " in finding.message and "/p/a.py, line 7" in finding.message
        assert CHANGES.get(name, "ninjafix run") in finding.fix


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("import numpy\nnumpy.float", "numpy.float"),
        ("\nfrom apex import amp", "apex.amp"),
        ("import collections\ncollections.Mapping", "collections.Mapping"),
    ],
)
def test_explain_on_real_tracebacks(tmp_path, code, words):
    (tmp_path / "a.py").write_text(code)
    ran = subprocess.run([sys.executable, tmp_path / "a.py"], capture_output=True, text=True)
    (finding,) = findings(ran.stderr)
    assert words in finding.message and "a.py, line 2" in finding.message


def test_a_name_of_another_module_is_not_taken_for_one():
    assert [each.code for each in findings(traceback_of("torch.NaN"))] == ["unrecognised"]
