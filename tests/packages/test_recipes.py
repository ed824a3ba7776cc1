"""The recipes that come with ninjafix, and those that users write."""

import pytest

from ninjafix.model.errors import PolicyError
from ninjafix.packages import recipes as module
from ninjafix.packages.distribution import Distribution, canonical_name
from ninjafix.packages.origin import source_arguments
from ninjafix.packages.recipes import known_modules, recipe_for, recipe_named, recipes
from ninjafix.system.cache import clear_caches
from tests.support.recipes import write_recipes
from tests.support.tools import REPOSITORY


@pytest.fixture(autouse=True)
def forget():
    clear_caches()
    yield
    clear_caches()


def test_every_recipe_is_well_formed():
    ours = recipes()
    shipped = (REPOSITORY / "ninjafix/packages/recipes.toml").read_text()
    write_recipes(shipped)  # only the user's file is checked as it is read
    assert recipes() == ours
    assert len({canonical_name(each.name) for each in ours}) == len(ours) >= 30
    for recipe in ours:
        assert recipe.facts
        assert set(recipe.arguments) <= set(recipe.optional)
        assert not recipe.jit or any(map(str.isidentifier, recipe.modules))
        assert all(recipe_for(name) == recipe for name in recipe.modules if name.isidentifier())
    assert all(f"\n# {key} " in shipped for key in module.Recipe._field_defaults)


@pytest.mark.parametrize(
    ("name", "found"),
    [("Flash_Attn", "flash-attn"), ("amp_C", "apex"), ("mmcv.ops", "mmcv"), ("ops", ""), ("", "")],
)
def test_a_recipe_is_found_by_name_or_module(name, found):
    assert getattr(recipe_for(name), "name", "") == found


def test_a_distribution_does_not_get_the_recipe_of_a_module_of_its_name():
    assert recipe_named("cumm") == module.Recipe("cumm")


@pytest.mark.parametrize(
    ("name", "modules", "switches"),
    [
        ("apex", [], {}),
        ("apex", ["apex_C", "fmhalib"], {"APEX_CPP_EXT": "1", "APEX_FMHA": "1"}),
        ("deepspeed", ["deepspeed.ops.adam.cpu_adam_op"], {"DS_BUILD_CPU_ADAM": "1"}),
        ("mamba_ssm", ["selective_scan_cuda"], {"MAMBA_KEEP_CUDA_BUILD": "TRUE"}),
    ],
)
def test_compiled_modules_tell_the_variables(name, modules, switches):
    assert recipe_named(name).switches_for(modules) == switches


def test_no_command_asks_an_index_for_a_strangers_name(tmp_path):
    info = tmp_path / "apex-0.1.dist-info"
    info.mkdir()
    (info / "RECORD").write_text("apex/__init__.py,,\n")
    assert source_arguments(Distribution(info)) == ()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_users_add_recipes_and_change_keys_of_ours(encoding):
    write_recipes('[Flash_Attn]\r\ngb_per_job = 20\r\n[mine]\r\nmodules = ["amp_C"]\r\n', encoding)
    assert recipe_for("flash_attn_2_cuda").gb_per_job == 20
    assert recipe_for("amp_C").name == "mine"
    assert known_modules().count("flash_attn(_2)") == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[ops", "not valid TOML"),
        ("[ops]\nnote = 'é'", "not UTF-8 text"),
        ("jit = true", "'jit' is outside a recipe"),
        ("[ops]\nname = 'x'", "'ops': unknown key 'name'"),
        ("[ops]\nmodules = 'ops'", "modules: expected a list of texts"),
        ("[ops]\nmodules = ['ops(']", "'ops(' is no regular expression"),
        ("[ops]\noptional = { A = '*' }", "'*' is no regular expression"),
        ("[ops]\nvariables = { A = 1 }", "variables: expected a table of texts"),
        ('[ops]\nvariables = { A = "\\u0000" }', "variables: expected a table of texts"),
        ("[ops]\nvariables = { 'A=B' = '1' }", "'A=B' is not the name of a variable"),
        ("[ops]\ngb_per_job = 2.5", "expected a whole number"),
        ("[ops]\ngb_per_job = -1", "expected a whole number above 0"),
        ("[ops]\nmodules = ['(?P<x>ops)']", "is no regular expression"),
        ("[ops]\ngb_per_job = true", "expected a whole number"),
        ("[ops]\npypi = 'no'", "'no' is not source, wheels"),
        ("[ops]\npypi = 'stranger'", "origin is needed"),
        ("[ops]\ntarget_format = 'sm_80'", "'sm_80' is not like"),
        ("[ops]\ntarget_values = ['8.0']", "'8.0' is not like"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(text, cause):
    file = write_recipes(text, "latin-1")
    with pytest.raises(PolicyError) as raised:
        recipes()
    assert str(raised.value).startswith(f"{file}: ")
    assert cause in str(raised.value)


@pytest.mark.slow
def test_a_bad_file_stops_only_commands_that_need_recipes(ninjafix, tmp_path):
    file = write_recipes("[ops]\njit = 1")
    said = ninjafix("run", "--", "true", status=2).err
    assert said.count(f"{file}: 'ops': jit: expected true or false") == 1
    ninjafix("scan", tmp_path)


def test_a_users_origin_is_never_replaced_by_a_name_on_pypi():
    write_recipes('[mine]\norigin = "git+https://example.org/mine"\n', "utf-8")
    assert recipe_for("mine").requirement == "git+https://example.org/mine"
