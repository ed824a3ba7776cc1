"""One small model-written log for each kind of report, with what its answer must and must not say."""

import csv
from pathlib import Path
from random import Random

import pytest

from ninjafix.logs.paste import read

from . import damage
from .corpus import findings, first_code

FOLDER = Path(__file__).parent / "kinds"
ROWS = list(csv.DictReader((FOLDER / "expected.tsv").read_text().splitlines(), delimiter="\t"))
each_row = pytest.mark.parametrize("row", ROWS, ids=[row["file"] for row in ROWS])


def fits(code, row):
    return code != "none" if row["code"] == "*" else code in row["code"].split("|")


@each_row
def test_the_answer(row):
    found = findings((FOLDER / row["file"]).read_bytes())
    assert fits(found[0].code if found else "none", row)
    said = " ".join(f"{each.message} {each.fix}" for each in found).lower()
    assert row["must_say"] == "-" or row["must_say"].lower() in said
    assert row["must_not_say"] == "-" or row["must_not_say"].lower() not in said
    assert len(found) <= 1
    assert not any("PACKAGE" in each.fix for each in found)


@each_row
def test_the_code_survives_a_paste(row):
    with open(FOLDER / row["file"], "rb") as file:
        log = "".join(read(file))
    for form in damage.FORMS:
        assert fits(first_code(form(log, Random(row["file"]))), row), form.__name__
