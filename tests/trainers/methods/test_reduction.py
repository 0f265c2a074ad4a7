"""The user's own estimator, from `hpo.tune` to an export."""

import json
import re
import sys
from types import ModuleType

import lightgbm
import numpy as np
import onnx
import pandas as pd
import pytest
import xgboost
from fairlearn.metrics import demographic_parity_difference
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import hpo
from tests.support.needs import ROOT
from trainers.methods.reduction import trainer
from trainers.methods.reduction.trainer import weighted_labels

INPUTS = ["wage (net)", "hours", "job", "branch", "owns", "area"]
"""Not in the order of their names, which a list of constraints must not depend on."""
PARITY = {"metrics.utility": "accuracy", "metrics.gap": "demographic_parity"}


def applicants(rows=3000, seed=0):
    random = np.random.default_rng(seed)
    group = random.random(rows) < 0.4
    frame = pd.DataFrame(
        {
            "wage (net)": np.round(random.normal(size=rows) - group, 3),
            "hours": np.where(random.random(rows) < 0.1, np.nan, random.integers(10, 60, rows)),
            "job": pd.Series(random.choice(["Clerk", "Self employed", "Chef", None], rows), dtype="str"),
            "branch": pd.Categorical(random.integers(8, 13, rows)),
            "owns": random.random(rows) < 0.5,
            "area": np.round(group + random.normal(0, 0.3, rows), 3),
        }
    )
    merit = frame["wage (net)"] + (frame.job == "Chef") + frame.hours.isna() + frame.branch.astype(int) % 2
    merit += random.normal(0, 0.7, rows)
    split = np.array(["train", "train", "train", "validation", "test"])[np.arange(rows) % 5]
    return frame.assign(y=(merit > 0.4) * 1, group=np.where(group, "b", "a"), split=split)


def tune(estimator, frame=None, trials=1, settings=PARITY, **more):
    frame = applicants() if frame is None else frame
    roles = {"target": "y", "sensitive": "group", "split": "split"} | more
    return hpo.tune(estimator, frame, trials=trials, settings=settings, **roles)


def tried(study, **parameters):
    study.enqueue(**parameters)
    return hpo.work(study.name).front(everything=True).iloc[-1]


def trees(**more):
    return LGBMClassifier(**{"n_estimators": 25, "num_leaves": 8, "verbose": -1} | more)


def production_pipeline():
    categories = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore")
    )
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), ["wage (net)", "hours", "area"]),
        (categories, make_column_selector(dtype_include=["str", "category"])),
    )
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize("classes", [2, 3, 6])
def test_a_label_weighs_what_the_next_best_would_lose(classes):
    gains = np.random.default_rng(0).normal(size=(200, classes))
    rows, labels, weights = weighted_labels(gains)
    lost = np.array([max(row) - sorted(row)[-2] for row in gains])
    assert (gains[rows, labels] == gains.max(1)).all()
    assert weights == pytest.approx(lost / lost.mean())


def test_a_class_that_is_never_best_keeps_a_slight_label_where_it_loses_least():
    rows, labels, weights = weighted_labels(np.array([[1.0, 0, 0.9], [2, 5, 1]]))
    assert (rows.tolist(), labels.tolist()) == ([0, 1, 0], [0, 1, 2])
    assert weights == pytest.approx([0.1 / 1.55, 3 / 1.55, trainer.SLIGHT])


@pytest.mark.slow
@pytest.mark.parametrize("make", [trees, lambda: XGBClassifier(n_estimators=10), production_pipeline])
def test_the_baseline_is_the_estimator_as_given(make, tmp_path):
    frame, fresh = applicants(), applicants(500, seed=1)
    tune(make(), frame).export(tmp_path / "model", trial=0)
    estimator, training = make(), frame[frame.split == "train"]
    kinds = {"job": pd.CategoricalDtype(sorted(set(frame.job.dropna())))}
    if isinstance(estimator, XGBClassifier):
        estimator.set_params(enable_categorical=True)
    estimator.fit(training[INPUTS].astype(kinds), training.y)
    found = hpo.load(tmp_path / "model").predict(fresh[INPUTS])
    expected = estimator.predict_proba(fresh[INPUTS].astype(kinds))[:, 1]
    assert np.isclose(found.score, expected, atol=1e-3).mean() > 0.98
    assert (found.prediction == (expected > 0.5)).mean() > 0.98
    card = (tmp_path / "model" / "model_card.md").read_text()
    assert "your model" in card
    assert "Your estimator is exported as it was fitted" in card


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator",
    [
        trees(monotone_constraints=[1, 0, 0, 0, 0, 0], class_weight={0: 1, 1: 9}),
        XGBClassifier(
            n_estimators=20, max_depth=3, monotone_constraints={"wage (net)": 1}, scale_pos_weight=9
        ),
        HistGradientBoostingClassifier(max_iter=30, monotonic_cst=[1, 0, 0, 0, 0, 0]),
        RandomForestClassifier(20, min_samples_leaf=10, max_features=0.5, monotonic_cst=[1, 0, 0, 0, 0, 0]),
        LogisticRegression(class_weight="balanced"),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_export_is_fair_accurate_and_monotone_and_its_own_file_agrees(estimator, tmp_path):
    study, fresh, out = tune(estimator), applicants(4000, seed=1), tmp_path / "model"
    study.export(out, trial=int(tried(study, alpha=1, multiplier_scale=1).trial))
    model = hpo.load(out)
    found = model.predict(fresh[INPUTS])
    assert demographic_parity_difference(fresh.y, fresh.y, sensitive_features=fresh.group) > 0.25
    assert demographic_parity_difference(fresh.y, found.prediction, sensitive_features=fresh.group) < 0.09
    assert (found.prediction == fresh.y).mean() > 0.74
    scores = [
        model.predict(fresh[:200].assign(**{"wage (net)": wage})).score for wage in np.linspace(-3, 3, 25)
    ]
    assert np.diff(scores, axis=0).min() >= -1e-6

    card = (out / "model_card.md").read_text()
    assert re.search(r"by an estimate of group \(balanced accuracy 0\.9\d\), drawn mostly from area", card)
    assert "blind" not in card
    assert not any(path.suffix in (".pkl", ".joblib") for path in out.iterdir())
    if isinstance(estimator, LGBMClassifier | XGBClassifier):
        about = json.loads((out / "estimator.json").read_text())
        kinds = {name: pd.CategoricalDtype(known) for name, known in about["categories"].items()}
        inputs = fresh[list(about["columns"])].astype(kinds)
        if isinstance(estimator, LGBMClassifier):
            native = lightgbm.Booster(model_file=out / "lightgbm.txt").predict(inputs)
        else:
            native = xgboost.Booster(model_file=out / "xgboost.json").inplace_predict(inputs)
        assert np.isclose(native, found.score, atol=1e-4).mean() > 0.995
        assert ((native > about["threshold"]) == found.prediction).mean() > 0.995
        graph = onnx.load(out / "pipeline.onnx").graph
        assert sum(node.op_type.startswith("TreeEnsemble") for node in graph.node) == 1


@pytest.mark.slow
def test_the_rule_makes_up_for_a_model_that_cannot_follow_it(monkeypatch):
    """One group lies on both sides of the other in `area`, which a linear model cannot use."""
    frame = applicants(8000)
    frame["area"] *= np.random.default_rng(0).choice([-1, 1], len(frame))
    frame["proxy"] = (frame.group == "b") + np.random.default_rng(1).normal(0, 0.8, len(frame))
    study = tune(LogisticRegression(), frame)
    corrected = tried(study, alpha=1, multiplier_scale=1)
    monkeypatch.setattr(trainer, "MISS", 2)
    assert corrected.test_fairness_gap < 0.7 * tried(study, alpha=1, multiplier_scale=1).test_fairness_gap


@pytest.mark.slow
def test_a_second_fit_that_overshoots_is_not_kept(tmp_path):
    """With these rows, the forest's second fit favours the other group by 0.16."""
    forest = RandomForestClassifier(
        20, min_samples_leaf=10, max_features=0.5, monotonic_cst=[1, 0, 0, 0, 0, 0]
    )
    study, fresh = tune(forest, applicants(seed=4)), applicants(8000, seed=11)
    study.export(tmp_path / "model", trial=int(tried(study, alpha=1, multiplier_scale=1).trial))
    found = hpo.load(tmp_path / "model").predict(fresh[INPUTS]).prediction
    assert demographic_parity_difference(fresh.y, found, sensitive_features=fresh.group) < 0.11


@pytest.mark.slow
def test_no_fit_sees_another_trials_columns(tmp_path):
    """Trials share their preprocessing where they can."""
    frame, fresh = applicants()[["wage (net)", "area", "branch", "y", "group", "split"]], applicants(500, 1)
    study = tune(LogisticRegression(), frame, settings=PARITY | {"search.optional_inputs": ["area"]})
    training = frame[frame.split == "train"]
    for numbers in ["wage (net)"], ["wage (net)", "area"]:
        out = tmp_path / str(len(numbers))
        study.export(out, trial=int(tried(study, use_area="area" in numbers).trial))
        columns = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(), ["branch"]))
        expected = make_pipeline(columns, LogisticRegression()).fit(training, training.y)
        found = hpo.load(out).predict(fresh[[*numbers, "branch"]]).score
        assert found.to_numpy() == pytest.approx(expected.predict_proba(fresh)[:, 1], abs=5e-3)


@pytest.mark.slow
def test_a_forest_that_memorises_its_rows_is_not_taken_for_fair():
    study = tune(RandomForestClassifier(20), applicants(8000), settings=PARITY | {"metrics.gap": "tpr"})
    given, fair = study.front(everything=True).iloc[0], tried(study, alpha=1, multiplier_scale=1)
    assert fair.test_fairness_gap < given.test_fairness_gap / 2


@pytest.mark.slow
def test_three_classes_three_groups_and_a_private_attribute():
    frame = applicants(5000)
    frame["y"] += frame["wage (net)"] > 0.8
    frame["secret"] = (frame.job == "Chef") * 1
    frame.loc[(frame.group == "a") & frame.owns, "group"] = "c"
    study = tune(trees(), frame, private="secret")
    baseline, fair = study.front(everything=True).iloc[0], tried(study, alpha=1, beta=2, multiplier_scale=1)
    assert fair.test_fairness_gap < baseline.test_fairness_gap / 2
    assert fair.test_attacker_accuracy < 0.56 < baseline.test_attacker_accuracy
    assert fair.test_utility > 0.6


@pytest.mark.slow
def test_parameters_and_inputs_are_searched():
    parameters = {
        "num_leaves": hpo.Range(4, 16, log=True),
        "reg_lambda": hpo.Range(0, 1),
        "n_estimators": [30, 40],
    }
    settings = PARITY | {"search.optional_inputs": ["area", "job"]}
    study = tune(trees(n_estimators=1), trials=20, parameters=parameters, settings=settings)
    every = study.front(everything=True)
    assert every.loc[0, ["baseline", "n_estimators", "num_leaves", "use_area", "alpha"]].tolist() == [
        True,
        1,
        8,
        True,
        0,
    ]
    assert (every.num_leaves % 1 == 0).all()
    assert (every.reg_lambda % 1 != 0).any()
    assert set(every.use_area) == {True, False}


@pytest.mark.slow
def test_a_better_tuned_model_is_a_second_yardstick_and_a_left_out_input_is_not_needed(tmp_path):
    settings = PARITY | {"search.optional_inputs": ["job", "hours"]}
    study = tune(trees(n_estimators=3, num_leaves=2), parameters={"num_leaves": [2, 16]}, settings=settings)
    tuned, fair = (
        tried(study, num_leaves=16),
        tried(study, num_leaves=16, alpha=1, use_job=False, use_hours=False),
    )
    card = study.export(tmp_path / "model", trial=int(fair.trial)).markdown()
    given = study.front(everything=True).test_utility[0]
    assert f"price is {given - fair.test_utility:.3f} against your model as given" in card
    assert f"and {tuned.test_utility - fair.test_utility:.3f} against it as tuned" in card
    assert (
        len(hpo.load(tmp_path / "model").predict(applicants(50)[INPUTS].drop(columns=["job", "hours"]))) == 50
    )
    booster = lightgbm.Booster(model_file=tmp_path / "model" / "lightgbm.txt")
    assert booster.feature_importance()[1:3].tolist() == [0, 0]


@pytest.mark.slow
def test_the_report_says_when_no_better_alternative_was_found(tmp_path):
    page = tune(trees()).report(tmp_path / "report.html").read_text()
    assert "No better alternative to your model was found in 1 trial." in page


@pytest.mark.slow
def test_the_default_trees_locate_nobody(tmp_path):
    frame = applicants()
    frame["wage (net)"] = 1000 * (frame["wage (net)"] + np.random.default_rng(0).random(len(frame)) / 1000)
    file = hpo.from_frame(frame, name="plain", target="y", sensitive="group", split="split")
    hpo.work(file, trials=1, settings={"train.method": "reduction"}).export(tmp_path / "model", trial=0)
    text = (tmp_path / "model" / "lightgbm.txt").read_text()
    stored = np.array(
        re.findall(r"-?\d+(?:\.\d+)?", " ".join(re.findall(r"(?:threshold|feature_infos)=.*", text))), float
    )
    wages = np.sort(frame["wage (net)"][frame.split == "train"].to_numpy(np.float32)).astype(float)
    telling = np.r_[wages, (wages[1:] + wages[:-1]) / 2]
    assert len(stored := stored[np.abs(stored) > 100]) > 50
    assert (np.abs(stored[:, None] - telling).min(1) < 1e-4).mean() < 0.02


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.estimator": KNeighborsClassifier()}, "takes no weights"),
        ({"model.estimator": LinearSVC()}, "has no predict_proba"),
        ({"model.estimator": LinearRegression()}, "is no classifier"),
        ({"model.estimator": "math:pi"}, "no scikit-learn estimator"),
        (
            {
                "model.estimator": make_pipeline(
                    make_column_transformer((FunctionTransformer(np.tanh), ["area"])), trees()
                )
            },
            "cannot be written as ONNX",
        ),
        ({"model.estimator": trees(monotone_constraints={"wage": 1})}, "'wage', which is no input"),
        ({"model.estimator": trees(), "search.parameters.num_leafs": [4]}, "Did you mean 'num_leaves'"),
        ({"model.estimator": trees(), "search.optional_inputs": ["jobs"]}, "Did you mean 'job'"),
        ({"model.estimator": trees(), "train.method": "postprocess"}, "model.estimator would be ignored"),
    ],
)
def test_check_refuses_before_any_trial(settings, message):
    file = hpo.from_frame(applicants(1000), name="refused", target="y", sensitive="group", split="split")
    with pytest.raises(hpo.InputError, match=message):
        hpo.check(file, settings=settings)
    assert hpo.studies() == []


@pytest.mark.slow
def test_an_edited_estimator_does_not_join_its_study(monkeypatch):
    first = tune(trees())
    assert tune(trees()).name == first.name != tune(trees(num_leaves=9)).name
    with pytest.raises(hpo.InputError, match=r"already exists.*model\.estimator"):
        tune(trees(monotone_constraints=np.ones(6)), name=first.name)

    # A module whose source stays the same, as if it read its model from a file.
    monkeypatch.setitem(sys.modules, "production", module := ModuleType("production"))
    module.model = trees()
    named = tune("production:model")
    module.model = trees(num_leaves=9)
    with pytest.raises(hpo.InputError, match="the estimator production:model has been edited"):
        hpo.work(named.name, trials=2)


@pytest.mark.slow
def test_a_fitted_model_keeps_its_columns_and_their_order(tmp_path):
    frame = applicants()
    fitted = trees(monotone_constraints=[0, -1]).fit(frame[["area", "wage (net)"]], frame.y)
    tune(fitted, frame).export(tmp_path / "model", trial=0)
    rows = pd.DataFrame({"wage (net)": [-2, 2], "area": 0})
    assert np.diff(hpo.load(tmp_path / "model").predict(rows).score) <= 0


@pytest.mark.slow
def test_enqueued_trials_run_by_either_route():
    study = tune(SGDClassifier("log_loss"), parameters={"alpha": hpo.Range(1e-4, 1, log=True)})
    study.optuna.enqueue_trial({"log10_alpha": -1, "model__alpha": 0.5})
    study.optuna.enqueue_trial({"alpha": 77})
    study.optuna.enqueue_trial({"alpha": 0.25})
    every = hpo.work(study.name).front(everything=True).set_index("trial")
    assert every.loc[1:, ["alpha", "model__alpha"]].to_numpy().tolist() == [[0.1, 0.5], [0.25, 0.0001]]
    assert every.index.tolist() == [0, 1, 3]
    assert ["alpha cannot be 77" in reason for reason in study.status().failures] == [True]
    with pytest.raises(hpo.InputError, match="Did you mean 'alpha'"):
        study.enqueue(alfa=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "estimator", [trees(), XGBClassifier(enable_categorical=True), production_pipeline()]
)
def test_a_function_gets_the_named_columns_and_returns_these_estimators(estimator, tmp_path):
    fitted = []

    def method(rows, trim=0):
        assert list(rows.table.columns) == INPUTS
        assert list(rows.table.job.cat.categories) == ["Chef", "Clerk", "Self employed"]
        fitted.append((clone(estimator).fit(rows.table[trim:], rows.y[trim:]), rows.table, trim))
        return fitted[-1][0]

    frame = applicants()
    file = hpo.from_frame(
        frame, name="f", target="y", sensitive="group", split="split", categorical=["branch"]
    )
    study = hpo.work(file, trials=2, settings={"train.method": method, "search.parameters.trim": [5]})
    study.export(tmp_path / "model", trial=0)
    assert [trim for *_, trim in fitted] == [0, 5]
    found = hpo.load(tmp_path / "model").predict(frame[frame.split == "train"])
    assert found.score.to_numpy() == pytest.approx(fitted[0][0].predict_proba(fitted[0][1])[:, 1], abs=1e-4)


def scores_of(study, rows, folder, trial=0):
    study.export(folder, trial=trial)
    return hpo.load(folder).predict(rows, note=str)


@pytest.mark.slow
@pytest.mark.parametrize(
    "step",
    [
        OrdinalEncoder(encoded_missing_value=-1),
        OneHotEncoder(categories=[[8, 9, 10, 11, 12]], handle_unknown="ignore"),
        make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()),
        make_pipeline(SimpleImputer(), StandardScaler()),
    ],
)
def test_whole_number_categories_reach_a_pipeline_as_numbers(step, tmp_path):
    frame = applicants()
    frame["y"] = (frame.branch.astype(int) + frame["wage (net)"] > 10) * 1
    frame.loc[::31, "branch"] = None
    model = make_pipeline(make_column_transformer((step, ["branch"])), LogisticRegression())
    training = frame[frame.split == "train"]
    expected = clone(model).fit(training[INPUTS], training.y).predict_proba(frame[INPUTS])[:, 1]
    assert scores_of(tune(model, frame), frame, tmp_path / "m").score.to_numpy() == pytest.approx(
        expected, abs=2e-3
    )


@pytest.mark.slow
@pytest.mark.parametrize("labels", [("default", "Repaid"), (2, 1), ("bad", "good")])
def test_constraints_and_class_weights_mean_what_they_did_for_the_users_labels(labels, tmp_path):
    frame, columns = applicants(), ["wage (net)", "area"]
    frame["y"] = np.take(labels, frame.y)
    sign = 1 if labels[1] > labels[0] else -1
    model = trees(monotone_constraints=[sign, 0], class_weight={labels[0]: 4})
    model.fit(frame[frame.split == "train"][columns], frame.y[frame.split == "train"])
    found = scores_of(tune(model, frame), frame, tmp_path / "m")
    assert (found.prediction == model.predict(frame[columns])).mean() > 0.98
    about = json.loads((tmp_path / "m" / "estimator.json").read_text())
    second = (
        lightgbm.Booster(model_file=tmp_path / "m" / "lightgbm.txt").predict(frame[columns])
        > about["threshold"]
    )
    assert (np.take(about["classes"], second * 1) == found.prediction.astype(str)).mean() > 0.995


@pytest.mark.slow
def test_what_a_model_was_told_in_fit_is_kept_refused_or_noticed(tmp_path):
    frame, held, columns = applicants(), applicants(500, seed=1), ["wage (net)", "hours"]
    stopping = {
        "eval_set": [(held[columns], held.y)],
        "callbacks": [lightgbm.early_stopping(5, verbose=False)],
    }
    early = trees(n_estimators=500).fit(frame[columns], frame.y, **stopping)
    card = tune(early, parameters={"n_estimators": [5]}).export(tmp_path / "m", trial=0).markdown()
    assert (
        lightgbm.Booster(model_file=tmp_path / "m" / "lightgbm.txt").num_trees()
        == early.best_iteration_
        < 500
    )
    assert "your model, fitted again" in card
    assert "otherwise than the fitted model" not in card

    with pytest.raises(hpo.InputError, match=r"'hours' as categories\. Name it in data\.categorical"):
        tune(trees().fit(frame[columns], frame.y, categorical_feature=["hours"]))

    study = tune(trees(num_leaves=7).fit(frame[columns], frame.y, sample_weight=1 + 9 * frame.y))
    card = study.export(tmp_path / "w", trial=int(tried(study, alpha=1).trial)).markdown()
    assert "otherwise than the fitted model that you gave" in card
    assert "Against your model" not in card


@pytest.mark.slow
def test_the_librarys_file_decides_alike_on_missing_numbers_by_the_how_tos_recipe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = applicants()
    frame["hours"] = frame.hours.fillna(-999)
    table = frame.assign(**{"wage (net)": frame["wage (net)"].mask(frame.index % 2 == 0)})
    frame["wage (net)"] += 3
    found = scores_of(tune(trees(), frame, missing=["-999"]), table, "alternative")
    recipe = re.findall(r"```python\n(.*?)```", (ROOT / "docs/how-to/own-model.md").read_text(), re.DOTALL)[
        -1
    ]
    exec(recipe, names := {"pd": pd, "table": table})
    assert (names["approved"] == found.prediction).mean() > 0.995


@pytest.mark.slow
def test_a_category_is_left_out_of_a_pipeline_whose_constraints_count_its_features():
    columns = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["job"]), ("passthrough", ["wage (net)"])
    )
    model = make_pipeline(columns, trees(monotone_constraints=[0, 0, 0, 0, 1]))
    study = tune(model, settings=PARITY | {"search.optional_inputs": ["job"]})
    assert not tried(study, use_job=False).use_job
    assert not study.status().failures
