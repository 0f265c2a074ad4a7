"""A study with [limits], from `hpo check` to a guaranteed export."""

import json

import pandas as pd
import pytest

import hpo as api
from hpo.config.request import Request
from hpo.study.stored import StoredStudy
from tests.support.command import hpo
from tests.support.tiny import tiny_table
from trainers.data.load import load_samples
from trainers.data.samples import Split
from trainers.errors import InputError

pytestmark = pytest.mark.slow

LOOSE = "gap = 0.4\nattacker = 0.75"


def study_file(folder, limits=LOOSE):
    file = tiny_table(folder)
    file.write_text(f"{file.read_text()}\n[limits]\n{limits}\n")
    return file


def figures(folder):
    return json.loads((folder / "figures.json").read_text())


def calibration_rows(file, folder):
    return load_samples(Request(file).resolve().data, folder).rows(Split.CALIBRATION)


def test_one_model_is_guaranteed_once_and_for_good(tmp_path):
    study = api.work(study_file(tmp_path))
    study.report(tmp_path / "report.html")
    assert study.export(tmp_path / "other", max_gap=0.4).guarantee is None
    assert study.results().guarantee is None

    card = study.export(tmp_path / "model")
    trial, stored = card.pick.record.trial, figures(tmp_path / "model")["guarantee"]
    assert (stored["limits"], stored["rows"]) == ({"gap": 0.4, "attacker": 0.75, "impact_ratio": None}, 200)
    assert [each["trial"] for each in stored["tested"] if each["passed"]][-1] == trial
    assert card.summary.assurance.startswith("Guaranteed with 95% confidence")
    assert "gap ≤ 0.4 and attacker accuracy ≤ 0.75" in (tmp_path / "model" / "model_card.md").read_text()

    api.work("tiny", trials=10)
    assert study.export(tmp_path / "later", trial=9).guarantee is None
    assert figures(tmp_path / "later")["guarantee"] is None
    assert trial not in study.clean()
    assert study.export(tmp_path / "again").pick.record.trial == trial
    assert figures(tmp_path / "again")["guarantee"] == stored


def test_an_unfinished_study_is_tested_only_by_force(tmp_path):
    study = api.work(study_file(tmp_path))
    StoredStudy.open("tiny").queue.raise_budget(8)
    with pytest.raises(InputError, match="only once, and 4 of 8"):
        study.export(tmp_path / "model")
    assert study.results().guarantee is None
    assert study.export(tmp_path / "model", force=True).guarantee


def test_hopeless_limits_leave_the_calibration_rows_unspent(tmp_path):
    study = api.work(study_file(tmp_path, "attacker = 0.3"))
    with pytest.raises(InputError, match="kept for later"):
        study.export(tmp_path / "model")
    assert study.results().guarantee is None


@pytest.mark.parametrize("method", ["alternating", "postprocess"])
def test_only_the_test_sees_the_calibration_rows(tmp_path, method):
    """On those rows alone, the second table hides the target's column from one group, and swaps the rest."""
    file = study_file(tmp_path, "gap = 0.4")
    options = {"trials": 3, "settings": {"train.method": method}}
    first = api.work(file, name="first", **options)
    table, rows = pd.read_csv(tmp_path / "tiny.csv"), calibration_rows(file, tmp_path)
    table.loc[rows, "x_y"] = (table["x_y"] - 50 * table["s"])[rows]
    table.loc[rows, "p"] = 1 - table["p"][rows]
    table.to_csv(tmp_path / "tiny.csv", index=False)
    second = api.work(file, name="second", **options)
    assert first.results().rows(everything=True) == second.results().rows(everything=True)

    for _ in range(2):
        with pytest.raises(InputError, match=r"No model is guaranteed .* prove only gap ≤"):
            second.export(tmp_path / "model")
    assert not (tmp_path / "model").exists()
    assert len(second.results().guarantee.tested) == 1


def test_limits_take_their_rows_from_training_alone(tmp_path):
    plain = load_samples(Request(tiny_table(tmp_path)).resolve().data, tmp_path)
    assert not len(plain.rows(Split.CALIBRATION))
    assert set(plain.split[calibration_rows(study_file(tmp_path), tmp_path)]) == {Split.TRAIN}


def test_check_says_what_the_rows_can_prove(tmp_path):
    file = study_file(tmp_path, "gap = 0.05\nattacker = 0.7")
    gap, attacker = api.check(file).limits
    assert gap.limit < gap.least < gap.likely
    assert gap.rows_needed > 200 > attacker.rows_needed
    said = hpo("check", "--study", file).out
    assert "gap ≤ 0.05 cannot be proved" in said
    assert "attacker ≤ 0.7 is within reach" in said


def test_limits_that_no_rows_could_prove_set_none_aside_and_say_so(tmp_path):
    file, options = study_file(tmp_path, "attacker = 1"), {"settings": {"search.bottleneck": "narrow 1"}}
    checked = api.check(file, **options)
    assert "calibration" not in [split.split for split in checked.data.splits]
    card = api.work(file, trials=2, **options).export(tmp_path / "model")
    assert card.guarantee is None
    assert checked.unprovable in card.summary.assurance
    assert "no guarantee" in card.pick.reason


@pytest.mark.parametrize(
    ("line", "written", "limits"),
    [
        ('private = "p"', "", "gap = 0.4"),
        ('sensitive = "s"', "", "attacker = 0.75"),
        ('private = "p"', 'private = { each = ["p", "s"] }', LOOSE),
    ],
)
def test_studies_without_an_attribute_or_with_several_are_guaranteed_too(tmp_path, line, written, limits):
    file = study_file(tmp_path, limits)
    file.write_text(file.read_text().replace(line, written))
    options = {"settings": {"train.method": "postprocess"}}
    assert len(api.check(file, **options).limits) == len(limits.splitlines())
    assert api.work(file, **options).export(tmp_path / "model").guarantee


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"limits.gap": 10}, "Write a share"),
        ({"limits.attacker": 56}, "limits.attacker"),
        ({"limits.gapp": 0.1}, "Did you mean 'gap'"),
        ({"limits.gap": 0.1, "data.test": 0.6}, "none for training"),
        ({"data.calibration": 0.1}, "would be ignored"),
    ],
)
def test_meaningless_limits_are_refused(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        Request(tiny_table(tmp_path), settings=settings).resolve()


def test_a_studys_limits_cannot_be_changed(tmp_path):
    file = study_file(tmp_path)
    api.work(file, trials=1)
    study_file(tmp_path, "gap = 0.5\nattacker = 0.75")
    with pytest.raises(InputError, match=r"limits\.gap is 0\.5 here"):
        api.Study(file)
