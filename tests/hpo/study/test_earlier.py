"""Stored claims that later fixes undermine are marked, and the others stand."""

import json
import re
import warnings

import pytest

from hpo import load
from hpo.study.stored import StoredStudy
from tests.support.command import hpo
from tests.support.earlier import format_2
from trainers.earlier import EarlierRelease, Origin

pytestmark = pytest.mark.slow

MARKS = {
    "limits": [],
    "score": ["is withdrawn: the calibration rows were cut", "The validation rows were cut", "tree cuts"],
    "people": ["is withdrawn", "people were guessed", "whose labels are known", "too narrow"],
    "table": ["tree cuts"],
    "matching": ["may be too low"],
    "function": ["may be too low", "upside down"],
}


@pytest.mark.parametrize("name", MARKS)
def test_an_earlier_export_says_what_no_longer_stands_when_it_is_opened(name, tmp_path, home):
    old = format_2(name, tmp_path, home)
    with warnings.catch_warnings(record=True, action="always") as caught:
        load(old / "model")
    said = " ".join(str(each.message) for each in caught if each.category is EarlierRelease)
    for phrase in {phrase for phrases in MARKS.values() for phrase in phrases} - {"is withdrawn"}:
        assert (phrase in said) == (phrase in MARKS[name]), phrase
    assert ("is withdrawn" in said) == (name in ("score", "people"))


def test_the_commands_mark_an_earlier_export_and_it_still_predicts_without_its_card(tmp_path, home):
    old = format_2("score", tmp_path, home)
    ran = hpo("predict", old / "model", old / "data" / "rows.csv")
    assert ran.err.startswith("Warning: The model in")
    assert "withdrawn" not in ran.out
    ran = hpo("evaluate", old / "model", old / "data" / "loans.csv", "--format=json")
    assert any("withdrawn" in note for note in json.loads(ran.out)["notes"])
    for name in "model_card.md", "figures.json":
        (old / "model" / name).unlink()
    assert hpo("predict", old / "model", old / "data" / "rows.csv").status == 0


def test_the_splits_that_were_cut_from_training_rows_are_told_from_their_sizes():
    data = {"score": ["p"], "split": "part", "validation": 0.2, "test": 0.2, "calibration": 0.2}

    def origin(settings=data, **rows):
        return Origin(settings, {name: (count, count) for name, count in rows.items()}, False)

    rows = {"train": 601, "validation": 200, "test": 450, "calibration": 201}
    assert origin(**rows).seen == ["validation", "calibration"]
    assert origin(data | {"split": None}, **rows).seen == origin(data | {"score": []}, **rows).seen == []
    named = origin(train=1000, validation=410, test=450, calibration=420)
    assert named.withdrawal(gap=True, attacker=True, tested_earlier=True) is None
    untested = origin(train=800, validation=410, test=450, calibration=200)
    assert untested.withdrawal(gap=True, attacker=False, tested_earlier=False)
    assert not origin(train=800, validation=410, test=200).certifies(measured_earlier=False)


@pytest.mark.parametrize(
    ("data", "guessed", "gap", "attacker"),
    [
        ({}, False, False, False),
        ({"weight": "w"}, False, True, False),
        ({"group": "id"}, False, True, False),
        ({}, True, True, True),
    ],
)
def test_only_a_limit_whose_earlier_test_was_wrong_is_withdrawn(data, guessed, gap, attacker):
    origin = Origin(data, {"calibration": (900, 300)}, guessed)
    assert bool(origin.withdrawal(gap=True, attacker=False, tested_earlier=True)) == gap
    assert bool(origin.withdrawal(gap=False, attacker=True, tested_earlier=True)) == attacker
    assert origin.withdrawal(gap=True, attacker=True, tested_earlier=False) is None


def words(text):
    return " ".join(text.split())


@pytest.mark.parametrize(("name", "cause"), [("score", "rows were cut from"), ("people", "have many rows")])
def test_an_undermined_guarantee_of_a_stored_study_is_never_repeated(name, cause, tmp_path, home):
    old = format_2(name, tmp_path, home)
    shown = [hpo("front", "--study", "old").out]
    assert hpo("report", "--study", "old", "--out", tmp_path / "report.html").status == 0
    shown.append((tmp_path / "report.html").read_text())
    shown.append(hpo("export", "--study", "old", "--out", tmp_path / "model").out)
    shown.append((tmp_path / "model" / "model_card.md").read_text())
    for text in map(words, shown):
        assert cause in text
        assert "Guaranteed with" not in text
        assert not re.search(r"Guaranteed\W*(<[^>]*>\W*)*[Gg]ap", text)
    now, then = (json.loads((each / "model" / "figures.json").read_text()) for each in (tmp_path, old))
    assert (now["trial"], now["guarantee"]) == (then["trial"], None)
    assert any(cause in mark for mark in now["marks"])


def test_a_stored_guarantee_that_no_fix_touches_stands(tmp_path, home):
    old = format_2("limits", tmp_path, home)
    assert hpo("export", "--study", "old", "--out", tmp_path / "model").status == 0
    assert "Guaranteed with 95% confidence" in (tmp_path / "model" / "model_card.md").read_text()
    now, then = (json.loads((each / "model" / "figures.json").read_text()) for each in (tmp_path, old))
    assert now["guarantee"]["tested"] == then["guarantee"]["tested"]


def test_guessed_people_void_the_certificates_until_the_study_is_scored_again(tmp_path, home):
    format_2("people", tmp_path, home)
    front = StoredStudy.open("old").front()
    assert [row["test"]["attacker_bound"] for row in front.rows(everything=True)] == [None, None]
    assert "people were guessed" in " ".join(front.notes)
    assert hpo("worker", "--study", "old").status == 0
    front = StoredStudy.open("old").front()
    assert all(row["test"]["attacker_bound"] for row in front.rows(everything=True))
    assert not front.notes
