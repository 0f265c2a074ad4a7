import pkgutil

import optuna
import pandas as pd
import pytest

import hpo
from tests.support.tiny import tiny_table

pytestmark = pytest.mark.slow

LABELS = {"target": "y", "sensitive": "s", "private": "p"}
QUICK = {"train.epochs": 4, "search.lr": 0.02, "search.bottleneck": "decision"}


@pytest.fixture
def frame(tmp_path):
    return pd.read_csv(tiny_table(tmp_path).with_suffix(".csv"))


def test_a_dataframe_becomes_a_study_whose_front_is_a_dataframe(frame):
    file = hpo.from_frame(frame, name="mine", **LABELS)
    assert hpo.check(file).data.rows == len(frame)
    study = hpo.work(file, trials=5, settings=QUICK)
    everything = hpo.Study("mine").front(everything=True)
    assert isinstance(study.optuna, optuna.Study)
    assert list(everything["validation_utility"]) == [trial.values[0] for trial in study.optuna.trials]
    assert set(study.front()["trial"]) == set(everything.query("on_front")["trial"])
    assert study.status().counts.complete == 5
    assert set(study.clean()) == set(everything.query("not on_front and not baseline")["trial"])


def test_a_changed_dataframe_is_refused_and_the_stored_study_keeps_its_data(frame):
    hpo.work(hpo.from_frame(frame, name="mine", **LABELS), trials=1, settings=QUICK)
    with pytest.raises(hpo.InputError, match="rows instead of"):
        hpo.work(hpo.from_frame(frame[:-1], name="mine", **LABELS))
    assert hpo.work("mine", trials=2).status().counts.complete == 2


def test_a_wrong_key_or_column_is_refused_before_anything_is_saved(frame, home):
    with pytest.raises(hpo.InputError, match="Did you mean 'group'"):
        hpo.from_frame(frame, name="mine", grop="x", **LABELS)
    with pytest.raises(hpo.InputError, match="a name of its own"):
        hpo.from_frame(
            pd.concat([frame, frame.y.iloc[::-1].set_axis(frame.index)], axis=1), name="mine", **LABELS
        )
    assert not home.exists()


def test_a_column_of_numbers_and_words_is_read_as_its_csv_would_be(frame, tmp_path):
    frame = frame.assign(mixed=[1, "a"] * (len(frame) // 2))
    file = hpo.from_frame(frame, name="mine", **LABELS)
    frame.to_csv(tmp_path / "mixed.csv", index=False)
    from_csv = hpo.check(file, settings={"data.path": str(tmp_path / "mixed.csv")})
    assert "mixed" in from_csv.data.columns
    assert hpo.check(file).data == from_csv.data


def test_no_public_name_is_also_a_module_which_would_replace_it_once_imported():
    assert not set(hpo.__all__) & {module.name for module in pkgutil.iter_modules(hpo.__path__)}
