import ast

from graphlib import TopologicalSorter

from ninjafix.failures.common.catalogue import catalogue
from tests.support.tools import REPOSITORY

PACKAGE = REPOSITORY / "ninjafix"
LAYERS = [
    {"__init__", "__main__"},
    {"cli", "api"},
    {"workflows"},
    {"intercept", "config"},
    {"repair"},
    {"failures"},
    {"logs"},
    {"toolchain"},
    {"packages"},
    {"builds"},
    {"edit", "sources"},
    {"machine", "manifest"},
    {"command"},
    {"model"},
    {"system"},
    {"version"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
TREES = {
    ".".join(path.relative_to(REPOSITORY).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in PACKAGE.rglob("*.py")
}


def part_of(module):
    return module.split(".")[1]


def imports(module):
    """The modules that it imports anywhere, inside functions too."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            here = module.rpartition(".")[0] if node.level else None
            source = ".".join(filter(None, (here, node.module)))
            for alias in node.names:
                name = f"{source}.{alias.name}"
                options = (name, f"{name}.__init__", f"{source}.__init__")
                yield next(filter(TREES.__contains__, options), source)


OWN_IMPORTS = {module: set(imports(module)) & set(TREES) for module in TREES}


def test_imports_go_only_downwards():
    upwards = [
        (module, other)
        for module, others in OWN_IMPORTS.items()
        for other in others
        if part_of(other) != part_of(module) and DEPTH[part_of(other)] <= DEPTH[part_of(module)]
    ]
    assert upwards == []


def test_no_files_import_each_other_in_a_cycle():
    assert set(TopologicalSorter(OWN_IMPORTS).static_order()) == set(TREES)


def test_the_model_does_no_io():
    pure = {"__future__", "dataclasses", "enum", "functools", "re", "typing"}
    pure |= {"ninjafix.system.platform", "ninjafix.system.shell"}  # constants, and quoting
    for module in (module for module in TREES if part_of(module) == "model"):
        assert {name for name in imports(module) if not name.startswith("ninjafix.model.")} <= pure
        names = {node.id for node in ast.walk(TREES[module]) if isinstance(node, ast.Name)}
        assert names & {"open", "print", "input", "__import__"} == set()


def test_only_the_command_line_knows_click_and_nothing_imports_torch():
    tops = {
        (part_of(module), name.partition(".")[0])
        for module in TREES
        for name in imports(module)
        if ".old_names.stand_ins" not in module  # it runs in the user's program
    }
    assert {part for part, top in tops if top == "click"} == {"cli"}
    assert not any(top == "torch" for _, top in tops)


def test_each_failure_is_one_file_named_for_its_code_with_its_own_rank():
    files = {path.stem for path in (PACKAGE / "failures").glob("[a-z]*.py")}
    assert files == {code.replace("-", "_") for code in catalogue()}
    assert len({failure.rank for failure in catalogue().values()}) == len(files)


def test_each_failure_that_is_found_in_a_build_has_a_test_file():
    tested = {path.stem[5:] for path in (REPOSITORY / "tests/failures").glob("test_*.py")}
    in_builds = {code.replace("-", "_") for code, each in catalogue().items() if each.in_build}
    assert in_builds <= tested
