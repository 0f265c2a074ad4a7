"""What a rule estimates, what its export holds, and what is said of both."""

from types import SimpleNamespace

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import balanced_accuracy_score

from hpo.config.request import Request
from hpo.show.disclosure import disclosures
from hpo.study.stored import draft
from hpo.workspace import Workspace
from tests.support import planted
from trainers.data.encode.disclosure import CROWD, Amounts
from trainers.data.load import load_samples
from trainers.data.samples import Split
from trainers.errors import InputError
from trainers.methods import method_named
from trainers.models.graph import runner

STUDY = """
[data]
path = "people.csv"
target = "hired"
sensitive = "sex"
private = "band"
"""


def people(rows=3000):
    """Skill decides. Only the title tells of sex, and only the music of the band of age."""
    rng = np.random.default_rng(0)
    male, older = rng.random((2, rows)) < 0.5
    skill = rng.normal(size=rows) + 0.7 * male + 0.7 * older
    return pd.DataFrame(
        {
            "title": np.where(male ^ (rng.random(rows) < 0.05), "Mr", "Ms"),
            "music": np.where(older ^ (rng.random(rows) < 0.2), "jazz", "pop"),
            "skill": skill.round(3),
            "noise": rng.normal(size=rows).round(3),
            "sex": np.where(male, "male", "female"),
            "band": np.where(older, "older", "younger"),
            "hired": (rng.random(rows) < expit(3 * skill - 2)) * 1,
        }
    )


def study(folder, table, settings):
    table.to_csv(folder / "people.csv", index=False)
    (folder / "people.toml").write_text(STUDY)
    file = Request(folder / "people.toml", settings=settings).resolve()
    samples = load_samples(file.data, folder)
    return draft(file, samples, Workspace(home=folder)), samples


def prepared(folder, table, settings):
    definition, samples = study(folder, table, settings)
    return definition, planted.prepared(definition.file, folder, samples)


def trial(trainer, method="postprocess", bottleneck="decision", **weights):
    recipe = planted.recipe(method=method, bottleneck=bottleneck, **weights)
    (checkpoint,) = trainer.fit([recipe])
    result, model = trainer.evaluate(recipe, checkpoint.content), trainer.load(recipe, checkpoint.content)
    return SimpleNamespace(recipe=recipe, result=result, model=model)


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    settings = {"train.method": "postprocess", "metrics.gap": "demographic_parity"}
    return prepared(tmp_path_factory.mktemp("rules"), people(), settings)


@pytest.mark.parametrize(
    ("weights", "name", "column", "truth"),
    [({"alpha": 1}, "sex", "title", 0.95), ({"beta": 1}, "band", "music", 0.8)],
)
def test_the_estimate_and_its_column_are_named(rules, weights, name, column, truth):
    definition, trainer = rules
    record = trial(trainer, **weights)
    (estimate,) = record.result.disclosure.estimates
    assert (estimate.name, estimate.accuracy) == (name, pytest.approx(truth, abs=0.04))
    first, *_, last = disclosures(definition, record)
    assert first.startswith(
        f"It decides partly by its estimate of {name} (balanced accuracy {estimate.accuracy:.2f})"
    )
    assert f"mostly from {column}" in first
    assert "noise" not in first
    assert f"classifier of {name}" in last


@pytest.mark.parametrize(("utility", "bottleneck"), [("balanced_accuracy", "decision"), ("auc", "code 1x16")])
def test_the_cut_is_where_the_exported_graph_begins_to_approve_a_given_score(tmp_path, utility, bottleneck):
    table = people().assign(risk=lambda rows: expit(3 * rows.skill - 6))
    table["hired"] = (np.random.default_rng(1).random(len(table)) < table.risk) * 1
    settings = {"train.method": "postprocess", "data.score": "risk", "metrics.utility": utility}
    _, trainer = prepared(tmp_path, table, settings)
    record = trial(trainer, bottleneck=bottleneck)
    approved = record.model.run(trainer.inputs, trainer.rows)["prediction"] == 1
    assert table.risk[~approved].max() <= record.result.disclosure.cut < table.risk[approved].min() < 0.48


def test_the_share_of_changed_decisions_is_that_of_the_exported_graph(rules):
    """The title adds nothing to the skill, so it acts through the estimate of sex alone."""
    _, trainer = rules
    record, table = trial(trainer, alpha=1), trainer.samples.table
    encoder, run = trainer.context.reader.encoder, runner(record.model.graph)
    shuffled = table.assign(title=np.random.default_rng(1).permutation(table["title"]))
    before, after = (run(encoder.transform(rows))["prediction"] for rows in (table, shuffled))
    assert np.mean(before != after) > 0.05
    assert record.result.disclosure.columns["title"] == pytest.approx(np.mean(before != after), abs=0.03)


@pytest.mark.parametrize(
    ("weights", "held"),
    [
        ({}, {"target"}),
        ({"alpha": 1}, {"target", "groups_0", "groups_1"}),
        ({"beta": 1}, {"target", "private"}),
        ({"alpha": 1, "beta": 1}, {"target", "groups_0", "groups_1", "private"}),
    ],
)
def test_the_export_holds_only_the_models_that_the_rule_reads(rules, weights, held):
    definition, trainer = rules
    record, samples = trial(trainer, **weights), trainer.samples
    onnx.checker.check_model(record.model.graph, full_check=True)
    nodes = onnx.load_from_string(record.model.graph).graph.node
    assert {node.output[0].split("/")[0] for node in nodes if "/" in node.output[0]} == held
    rows = samples.rows(Split.TEST)
    decided = runner(record.model.graph)(trainer.inputs.matrix[rows])["prediction"]
    assert balanced_accuracy_score(samples.labels.codes[rows], decided) == pytest.approx(
        record.result.test.utility
    )
    assert bool(disclosures(definition, record)) == bool(weights)


def test_a_trial_of_format_2_is_disclosed_from_its_recipe(rules):
    definition, trainer = rules
    file, record = definition.file, trial(trainer, alpha=1, beta=1)
    assert len(disclosures(definition, record)[0].split()) <= 25
    record.result = record.result.model_copy(update={"disclosure": None})
    file = file.model_copy(update={"data": file.data.model_copy(update={"format": 2})})
    first, _, cuts = disclosures(definition.model_copy(update={"file": file}), record)
    assert first == "It decides partly by its estimates of sex and band, drawn from its inputs."
    assert "exact amounts" in cuts


def test_an_eraser_says_what_it_guesses_and_for_whom_it_holds(tmp_path):
    definition, trainer = prepared(
        tmp_path, people(900), {"train.method": "matching", "data.private": "sex", "data.sensitive": "band"}
    )
    record = trial(trainer, "matching", "narrow 1", beta=10)
    (estimate,) = record.result.disclosure.estimates
    assert (estimate.name, estimate.accuracy) == ("sex", pytest.approx(0.95, abs=0.05))
    guess, scope, _ = disclosures(definition, record)
    assert guess.endswith("drawn mostly from title.")
    assert "only for people like those it was fitted to" in scope
    assert disclosures(definition, trial(trainer, "matching", "narrow 1")) == []


@pytest.mark.parametrize("release", ["decision", "code 1x16"])
@pytest.mark.parametrize("utility", ["accuracy", "balanced_accuracy"])
def test_the_unpenalised_rule_is_a_cut_of_the_existing_models_score(tmp_path, utility, release):
    table = people(600)
    table["risk"] = expit(2 * table["skill"] + 0.5).round(4)  # Far too high on average.
    settings = {"train.method": "postprocess", "data.score": "risk", "metrics.utility": utility}
    _, trainer = prepared(tmp_path, table, settings)
    record, risk = trial(trainer, bottleneck=release), trainer.samples.table["risk"]
    decided = runner(record.model.graph)(trainer.inputs.matrix)["prediction"]
    cut = 0.5 if utility == "accuracy" else risk[trainer.estimates.training].mean()
    assert (decided == (risk > cut)).all()
    assert b"TreeEnsemble" not in record.model.graph


@pytest.mark.parametrize(("classes", "groups"), [(101, 2), (60, 9)])
def test_too_many_classes_are_refused_at_once(classes, groups):
    codes = np.arange(2000)
    context = planted.context(
        np.zeros((2000, 1)), planted.samples(codes % classes, codes % groups, codes % 2)
    )
    with pytest.raises(InputError, match="at most 100 classes, and 500 pairs"):
        method_named("postprocess").check(context)


def test_a_default_search_of_many_classes_goes_on_without_rules(tmp_path):
    table = people(24_240).assign(hired=lambda rows: rows.index % 101)
    definition, _ = study(tmp_path, table, {})
    assert list(definition.methods) == ["alternating"]
    assert "goes on without 'postprocess'" in definition.data.notes[-2]
    assert "goes on without 'reduction'" in definition.data.notes[-1]
    with pytest.raises(InputError, match="at most 100 classes"):
        study(tmp_path, table, {"train.method": "postprocess"})


def test_several_private_attributes_are_estimated_apart(tmp_path):
    settings = {"train.method": "postprocess", "data.private": {"each": ["band", "sex"]}}
    definition, trainer = prepared(tmp_path, people(1500), settings)
    record = trial(trainer, alpha=1, beta=1)
    found = {estimate.name: estimate.accuracy for estimate in record.result.disclosure.estimates}
    assert found == pytest.approx({"sex": 0.95, "band": 0.8}, abs=0.06)
    assert "estimates of sex and band (" in disclosures(definition, record)[0]


def test_an_image_feature_is_not_taken_for_the_existing_models_score():
    codes, data = (
        np.arange(100) % 2,
        {"kind": "images", "path": "faces.csv", "image": "file", "score": "risk"},
    )
    context = planted.context(np.zeros((100, 1)), planted.samples(codes, codes, codes), data=data)
    with pytest.raises(InputError, match="score needs a table"):
        method_named("postprocess").check(context)


@pytest.mark.parametrize("rows_a_person", [1, 7])
def test_a_blurred_cut_moves_less_than_a_crowd_and_ignores_the_cents(rows_a_person):
    salaries = np.sort(np.random.default_rng(0).lognormal(10, 1, 300).round(2))
    person = np.arange(300).repeat(rows_a_person)

    def cuts(values):
        amounts = Amounts(values[person], person)
        return np.array([amounts.blurred_cut(cut) for cut in (values[:-1] + values[1:]) / 2])

    assert np.abs(np.searchsorted(salaries, cuts(salaries), "right") - np.arange(1, 300)).max() < CROWD
    assert np.mean(cuts(salaries) == cuts(salaries + 0.37)) > 0.98


def test_a_blurred_cut_still_parts_two_common_values():
    amounts = Amounts(np.repeat([0.5, 0.501, 0.9], 5), np.arange(15))
    assert 0.5 < amounts.blurred_cut(0.5005) < 0.501
