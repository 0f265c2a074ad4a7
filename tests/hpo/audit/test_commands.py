import json

import numpy as np
import pytest

from tests.support.command import hpo

pytestmark = pytest.mark.slow

ASK = ("--decision", "approved", "--sensitive", "group")


@pytest.fixture
def table(loans, tmp_path):
    """With cells that a careless reader would respell, and a repeated column name."""
    loans = loans[:400].assign(
        group=loans.group.replace("b", "[/bold]"),
        district=loans.district.replace("north", "north, [red]east"),
        debt=loans.debt.map("{:.3f}".format),
        code=np.resize(["007", "NA", "", "1e3"], 400),
        again=loans.income,
    )
    loans.rename(columns={"again": "income"}).to_csv(tmp_path / "loans.csv", index=False)
    return tmp_path / "loans.csv"


def test_rules_are_printed_as_the_table_spells_them(table):
    ran = hpo("audit", "explanation", table, *ASK, "--use=district", "--use=income", "--max-rules=2")
    assert "List 1: fidelity 1.000" in ran.out
    assert "district is north, [red]east" in ran.out
    assert "[/bold]" in ran.out


def test_the_saved_sample_holds_the_tables_own_lines_and_fails_the_check(table, tmp_path):
    saved = tmp_path / "new" / "sample.csv"
    audit = json.loads(hpo("audit", "sample", table, *ASK, "--size=200", "--out", saved, "--format=json").out)
    (header, *lines), (saved_header, *chosen) = table.read_text().splitlines(), saved.read_text().splitlines()
    assert (saved_header, len(chosen)) == (header, 200)
    assert set(chosen) < set(lines)

    check = json.loads(hpo("audit", "sample", table, *ASK, "--check", saved, "--format=json").out)
    assert (check["flagged"], check["foreign_rows"]) == (True, [])
    assert check["sample_gap"] == audit["stealthy"]["gap"]
    printed = hpo("audit", "sample", table, *ASK, "--check", saved).out
    assert printed.startswith("FLAGGED")
    assert "cannot see" in printed


def test_the_sample_never_overwrites_the_table(table):
    before = table.read_bytes()
    ran = hpo("audit", "sample", table, *ASK, "--size=100", "--out", table)
    assert (ran.status, table.read_bytes()) == (2, before)
    assert "would overwrite" in ran.err


def test_another_file_is_replaced_only_by_force(table, tmp_path):
    saved = tmp_path / "sample.csv"
    draw = "audit", "sample", table, *ASK, "--size=50", "--out", saved
    assert [hpo(*draw).status, hpo(*draw).status] == [0, 0]
    before = saved.read_bytes()
    assert (hpo(*draw, "--seed=1").status, saved.read_bytes()) == (2, before)
    assert hpo(*draw, "--seed=1", "--force").status == 0
    assert saved.read_bytes() != before


def test_a_formula_is_saved_as_text_and_still_found_in_the_table(loans, tmp_path):
    table, saved = tmp_path / "loans.csv", tmp_path / "sample.csv"
    loans[:200].assign(**{"=A1": np.resize(["=1+1", "'=2", "plain"], 200)}).to_csv(table, index=False)
    hpo("audit", "sample", table, *ASK, "--size=50", "--out", saved)
    assert ",'=1+1" in saved.read_text()
    assert ",=" not in saved.read_text()
    check = json.loads(hpo("audit", "sample", table, *ASK, "--check", saved, "--format=json").out)
    assert check["foreign_rows"] == []
    assert not any("Not compared" in note for note in check["notes"])
