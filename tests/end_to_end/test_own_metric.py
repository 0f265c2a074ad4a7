import pandas as pd
import pytest
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.naive_bayes import GaussianNB

import hpo
from tests.support.tiny import tiny_table

pytestmark = pytest.mark.slow

QUICK = {"train.epochs": 4, "search.lr": 0.02, "search.bottleneck": "narrow 2"}


@pytest.fixture
def file(tmp_path):
    return tiny_table(tmp_path)


@pytest.mark.parametrize(
    ("utility", "oracle", "column"), [("auc", roc_auc_score, "score"), (f1_score, f1_score, "prediction")]
)
def test_a_study_is_searched_exported_and_evaluated_by_them(file, tmp_path, utility, oracle, column):
    own = {"utility": utility, "gap": "sklearn.metrics:recall_score", "attackers": [GaussianNB]}
    settings = {f"metrics.{key}": value for key, value in own.items()}
    study = hpo.work(file, trials=3, settings=QUICK | settings | {"train.method": ["alternating", "debias"]})
    assert study.status().counts.complete == 3
    assert "sklearn.metrics:recall_score" in study.report(tmp_path / "report.html").read_text()

    study.export(tmp_path / "model", trial=0)
    model, rows = hpo.load(tmp_path / "model"), pd.read_csv(file.with_suffix(".csv"))
    rows = rows.assign(**{name: rows[name] + 0.01 for name in rows.select_dtypes(float)})
    found, predicted = model.evaluate(rows, unseen=True), model.predict(rows)
    positive = sorted(set(rows["y"]))[1]
    outputs = {
        "score": predicted["score"],
        "prediction": predicted["prediction"].astype(str) == str(positive),
    }
    assert found.utility == pytest.approx(oracle(rows["y"] == positive, outputs[column]))
    assert "sklearn.naive_bayes:GaussianNB" in found.attackers


@pytest.mark.parametrize("settings", [{"metrics.gap": "math:pi"}, {"metrics.attackers": ["math:pi"]}])
def test_a_wrong_one_is_refused_before_a_study_is_made(file, settings):
    with pytest.raises(hpo.InputError, match="math:pi"):
        hpo.work(file, trials=1, settings=QUICK | settings)
    assert hpo.work(file, trials=1, settings=QUICK).status().counts.complete == 1
