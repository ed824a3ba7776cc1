import gzip
import json

import pytest
from click.testing import CliRunner

from ninjafix.cli import ninjafix

from .corpus import RECORDED


def explain(*arguments, log=None):
    return CliRunner().invoke(ninjafix, ["explain", *map(str, arguments)], input=log)


def test_a_file_a_dash_and_a_pipe_agree(tmp_path):
    log = RECORDED["arch-unsupported.jit"].encode("utf-16")
    (tmp_path / "log").write_bytes(log)
    results = [explain(tmp_path / "log"), explain("-", log=log), explain(log=log)]
    assert {result.exit_code for result in results} == {1}
    (output,) = {result.output for result in results}
    assert output.startswith("arch-unsupported\n")
    assert "    > nvcc fatal : Unsupported gpu architecture 'compute_70'\n" in output
    assert output.splitlines()[-1].startswith("  Run: ninjafix fix")


def test_json():
    document = json.loads(explain("--json", log=RECORDED["removed-api.thc"].encode()).output)
    assert document["schema"] == 1
    (finding,) = document["findings"]
    assert finding["code"] == "removed-api"
    assert "THC/THC.h" in finding["message"]
    assert finding["fix"].endswith("ninjafix run -- YOUR_COMMAND")


@pytest.mark.parametrize("log", ["", RECORDED["none.warnings"]], ids=["empty", "warnings"])
def test_no_failure(log):
    result = explain("--json", log=log.encode())
    assert (result.exit_code, json.loads(result.output)["findings"]) == (0, [])


def test_code_prints_its_cure_and_what_not_to_do():
    result = explain("--code", "stale-lock")
    assert result.exit_code == 0
    assert result.output.startswith("## stale-lock")
    assert "Do not delete a live lock" in result.output
    assert result.output.endswith("Run: `ninjafix fix --break-lock DIR`\n")


def test_bad_input(tmp_path):
    (tmp_path / "log.gz").write_bytes(gzip.compress(b"error"))
    for arguments, words in [
        ([tmp_path / "absent"], "No such file"),
        ([tmp_path], str(tmp_path)),
        ([tmp_path / "log.gz"], "compressed"),
        (["--code", "stale-lok"], "Did you mean stale-lock?"),
        (["--code", "masked", "log"], "not both"),
    ]:
        result = explain(*arguments)
        assert result.exit_code == 2
        assert words in result.output


@pytest.mark.parametrize(
    ("log", "repairable"), [("arch-unsupported.jit", True), ("ninja-missing.jit", False)]
)
def test_a_finding_is_repairable_if_its_command_is_a_repair(log, repairable):
    document = json.loads(explain("--json", log=RECORDED[log].encode()).output)
    assert document["findings"][0]["repairable"] is repairable


def test_an_unrecognised_log_gives_the_facts_for_a_bug_report():
    log = (
        "$ pip install ops\nBuilding wheel for ops (setup.py)\ntorch.__version__ = 2.5.1+cu124\n"
        "/opt/cuda-12.4/bin/nvcc -I/env/include/python3.10/ -c k.cu\nk.cu(4): error: too odd\n"
    )
    facts = {"error": "k.cu(4): error: too odd", "command": "pip install ops", "package": "ops"}
    facts.update(python="3.10", torch="2.5.1+cu124", cuda="12.4")
    assert json.loads(explain("--json", log=log).output)["report"] == facts
    assert "    torch:    2.5.1+cu124\n" in explain(log=log).output
    assert "bug report" not in explain(log=RECORDED["removed-api.thc"]).output
