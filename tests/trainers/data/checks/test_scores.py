"""An existing model's scores, and the rows on which it may be measured."""

import numpy as np
import pandas as pd
import pytest

from tests.support.people import loaded, people, settings_for
from trainers.data.load import load_samples
from trainers.data.samples import Split
from trainers.errors import InputError


def scored(*parts, seen=0):
    """Calibrated scores, but for the first `seen` rows, which lean towards the truth as a forest's do."""
    table, random = people(1800), np.random.default_rng(1)
    risk = random.beta(1, 1, len(table))
    happened = random.random(len(table)) < risk
    risk[:seen] = (0.63 * happened + 0.37 * risk)[:seen]
    fold = np.repeat(["train", *parts], [1000, *[800 // len(parts)] * len(parts)])
    return table.assign(risk=risk, outcome=np.where(happened, "yes", "no"), fold=fold)


@pytest.mark.parametrize(
    ("parts", "sizes"),
    [
        (["test"], [267, 267, 267]),
        (["val"], [267, 267, 267]),
        (["val", "test"], [400, 200, 200]),
        (["val", "calibration"], [200, 200, 400]),
    ],
)
def test_no_held_out_row_is_one_that_the_existing_model_was_trained_on(tmp_path, parts, sizes):
    table = scored(*parts)
    samples = loaded(table, tmp_path, score="risk", split="fold", calibration=0.2)
    assert ((samples.split == Split.TRAIN) == (table.fold == "train")).all()
    held_out = Split.VALIDATION, Split.TEST, Split.CALIBRATION
    assert [len(samples.rows(part)) for part in held_out] == pytest.approx(sizes, abs=3)
    assert pd.Series(samples.split).groupby(table.family).nunique().max() == 1


def test_without_unseen_rows_an_existing_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="names no validation or test rows"):
        loaded(scored("train"), tmp_path, score="risk", split="fold")


def test_a_copy_of_the_existing_models_training_row_is_not_held_out(tmp_path):
    table = scored("val", "test")
    table = pd.concat([table, table[:30].assign(fold="test")]).drop(columns="family")
    samples = loaded(table, tmp_path, score="risk", split="fold", group="")
    assert np.bincount(samples.split).tolist() == [1000, 400, 400]


def test_a_stored_study_keeps_its_rows_and_is_told_that_they_flatter(tmp_path):
    table, keys = scored("val", "test"), {"split": "fold", "calibration": 0.2}
    samples = loaded(table, tmp_path, score="risk", format=2, **keys)
    assert (samples.split == loaded(table, tmp_path, **keys).split).all()
    assert "training rows, which flatters it: calibration." in " ".join(samples.notes)


def test_scores_that_were_fitted_to_the_table_guarantee_nothing(tmp_path):
    honest, fitted = scored("test"), scored("test", seen=1800)
    assert "errs on" not in " ".join(loaded(honest, tmp_path, score="risk", calibration=0.2).notes)
    assert "fitted to this table" in " ".join(loaded(fitted, tmp_path, score="risk").notes)
    with pytest.raises(InputError, match="could guarantee no limit"):
        loaded(fitted, tmp_path, score="risk", calibration=0.2)


@pytest.mark.parametrize("seen", [0, 1000])
def test_in_sample_scores_of_the_training_rows_are_pointed_out(tmp_path, seen):
    samples = loaded(scored("test", seen=seen), tmp_path, score="risk", split="fold")
    assert ("out-of-fold" in " ".join(samples.notes)) == bool(seen)


@pytest.mark.parametrize("seen", [1000, 1800])
def test_a_score_gives_the_target_away_only_if_it_does_so_on_unseen_rows(tmp_path, seen):
    samples = loaded(scored("test", seen=seen), tmp_path, score="risk", split="fold")
    assert ("read off the input 'risk'" in " ".join(samples.notes)) == (seen == 1800)


def test_a_rounding_error_outside_0_to_1_is_no_other_probability(tmp_path):
    table = scored("test")
    table.loc[:1, "risk"] = 1 + 2e-7, -1e-9
    assert loaded(table, tmp_path, score="risk").score[:2].tolist() == [[0, 1], [1, 0]]


def test_demographic_parity_needs_no_positive_in_a_group(tmp_path):
    table = people()
    table.loc[:99, ["sex", "outcome"]] = "Other", "no"
    with pytest.raises(InputError, match="sex = 'Other' and outcome = 'yes'"):
        loaded(table, tmp_path)
    assert len(load_samples(settings_for(tmp_path / "people.csv"), tmp_path, gap="demographic_parity")) == 400
