"""The operating point and the impact ratio as a user meets them: settings, `measure`, picks and pages."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import demographic_parity_ratio
from sklearn.calibration import calibration_curve

from hpo import InputError, from_frame, load, measure, work
from hpo.front.pick import pick
from hpo.front.volume import Scale
from hpo.report import plots
from hpo.report.tables import tables
from hpo.show.markdown import as_markdown
from hpo.show.overview import overview
from hpo.show.summary import Summary
from tests.support.command import hpo
from tests.support.worked import baseline, definition, read, trial
from tests.truth.populations import POPULATIONS

COSTS = {"false_positive": 5, "false_negative": 1}
ROLES = {"target": "repaid", "sensitive": "race"}
PEOPLE, CENSUS = POPULATIONS["lending"].draw((0,), 6000, 20_000)


def test_what_a_setting_implies():
    limited = definition(settings={"limits": {"impact_ratio": 0.8}}).file
    assert (limited.metrics.gap, limited.data.calibration) == ("impact_ratio", 0.2)
    assert definition(settings={"metrics": {"costs": COSTS}}).file.metrics.utility == "cost"
    for point in {"costs": COSTS}, {"positive_rate": 0.4}:
        ranked = definition(settings={"metrics": {"utility": "auc"} | point})
        assert ranked.file.metrics.positive_rate == point.get("positive_rate")
        assert "threshold" not in ranked.parameters


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"metrics": {"positive_rate": 40}}, "between 0 and 1"),
        ({"metrics": {"positive_rate": 0.4, "costs": COSTS}}, "each set the threshold"),
        ({"metrics": {"costs": {"false_positive": 5}}}, "false_negative"),
        ({"metrics": {"utility": "cost"}}, "needs costs"),
        ({"metrics": {"gap": "tpr", "reference": "men"}}, "only gap = 'impact_ratio'"),
        ({"metrics": {"gap": "tpr"}, "limits": {"impact_ratio": 0.8}}, "the gap is 'tpr'"),
        ({"metrics": {"gap": "impact_ratio"}, "limits": {"gap": 0.8}}, "In place of limits.gap"),
        ({"limits": {"impact_ratio": 80}}, "less than 1"),
    ],
)
def test_what_is_ambiguous_is_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        definition(settings=settings)


def test_measure_cuts_any_score_at_the_rate():
    table = PEOPLE.assign(points=600 + 50 * PEOPLE["income"] + PEOPLE.index / 1e7)
    found = measure(table, **ROLES, score="points", metrics={"positive_rate": 0.4, "gap": "impact_ratio"})
    approved = table["points"] > table["points"].quantile(0.6)
    ratio = demographic_parity_ratio(table["repaid"], approved, sensitive_features=table["race"])
    assert (found.impact_ratio, found.extra["positive rate"]) == pytest.approx((ratio, 0.4))
    assert (table["points"] > float(re.search(r"> ([\d.]+)\. That is 40.0%", found.notes[1])[1])).equals(
        approved
    )
    assert "mean calibrated score" in found.groups[0].calibration

    tied = measure(
        table.assign(points=table["income"] > 0), **ROLES, score="points", metrics={"positive_rate": 0.4}
    )
    assert f"the nearest is {(table['income'] > 0).mean():.1%}" in tied.notes[1]
    with pytest.raises(InputError, match="leave out --prediction"):
        measure(table, **ROLES, prediction="decision", metrics={"positive_rate": 0.4})
    with pytest.raises(InputError, match=r"metrics\.reference"):
        measure(table, **ROLES, prediction="decision", metrics={"reference": "7"})


def test_a_probability_is_taken_as_it_is_given():
    group, rows = measure(PEOPLE, **ROLES, score="risk").groups[0], PEOPLE.query("race == 0")
    true, predicted = calibration_curve(rows["repaid"], rows["risk"], n_bins=10)
    sizes = np.histogram(rows["risk"], 10, (0, 1))[0]
    error = np.average(abs(true - predicted), weights=sizes[sizes > 0])
    assert group.calibration["calibration error"] == pytest.approx(error, abs=1e-3)
    assert group.calibration["mean score"] == pytest.approx(rows["risk"].mean())


def test_the_cheapest_cut_of_a_useless_score_does_not_look_useful():
    random, costs = np.random.default_rng(0), {"costs": {"false_positive": 1, "false_negative": 1}}
    tables = (
        PEOPLE[:200].assign(repaid=random.integers(2, size=200), risk=random.random(200)) for _ in range(60)
    )
    assert (
        np.mean([measure(table, **ROLES, score="risk", metrics=costs).expected_cost for table in tables])
        > 0.48
    )


def test_the_command_shows_the_cost_and_the_ratio_and_flags_one_above_five_fourths(tmp_path):
    PEOPLE.to_csv(tmp_path / "t.csv", index=False)
    rates, error = PEOPLE.groupby("race")["decision"].mean(), PEOPLE["decision"] - PEOPLE["repaid"]
    cost, ratio = 5 * (error > 0).mean() + (error < 0).mean(), rates[0] / rates[1]
    flags = tmp_path / "t.csv", "--target", "repaid", "--sensitive", "race", "--prediction", "decision"
    shown = hpo("measure", *flags, "--costs", "5,1", "--reference", "1", "--out", tmp_path / "m.html").out
    assert re.search(rf"cost ↓ +{cost:.3f}.*\n *ratio ↑ +{ratio:.3f}", shown)
    page = (tmp_path / "m.html").read_text()
    assert all(f"<strong>{figure:.3f}</strong>" in page for figure in (cost, ratio))

    found = json.loads(hpo("measure", *flags, "--reference", "0", "--format", "json").out)
    assert (found["impact_ratio"], found["fairness_gap"]) == (1, 0)
    assert f"above 1.25 for “1” ({1 / ratio:.3f})" in " ".join(found["notes"])


@pytest.fixture
def study():
    """The baseline costs 0.2 at a ratio of 0.4, and the others 0.25 at 0.85 and 0.3 at 0.95."""
    shown = {"readings": {"utility": "expected_cost", "fairness_gap": "impact_ratio"}}
    points = (-0.25, 0.15, 0.6), (-0.3, 0.05, 0.6)
    trials = [baseline((-0.2, 0.6, 0.7), **shown), *(trial(point, **shown) for point in points)]
    data = read(trials, settings={"metrics": {"costs": COSTS, "gap": "impact_ratio"}})
    front = data.front
    floor = front.references.test.model_copy(update={"guess_utility": -0.5})
    references = front.references.model_copy(update={"validation": floor, "test": floor})
    return replace(data, front=front.among(front.records, front.definition, front.baseline, references))


def test_a_study_is_shown_in_the_users_terms_with_the_right_way_up(study):
    cost, ratio, _ = Summary.of(study.front, 1).rows
    assert (str(cost.model), cost.verdict) == ("0.250 (0.240–0.260)", "worse")
    assert (str(ratio.model), ratio.verdict) == ("0.850 (0.840–0.860)", "better")
    assert re.search(r"cost ↓.*ratio ↑", text := as_markdown(*overview(study.front)))
    assert "0.400±.010" in text

    frames = tables([study], Scale.shared_by([study.front]))
    for name in "front", "picks":
        row = frames[name].set_index("trial").loc[2]
        assert row[
            ["test_expected_cost", "test_impact_ratio", "test_impact_ratio_low"]
        ].tolist() == pytest.approx([0.3, 0.95, 0.94])
    drawn = next(plots.overview(study.models, plots.front_layers(study), study))
    assert sum(sorted(dot.point for dot in drawn.dots), ()) == pytest.approx(
        (0.4, 0.2, 0.85, 0.25, 0.95, 0.3)
    )


def test_a_pick_by_the_ratio_reads_its_lower_limit(study):
    assert [pick(study.front, min_impact_ratio=least).record.trial for least in (0.3, 0.83, 0.845)] == [
        0,
        1,
        2,
    ]
    with pytest.raises(InputError, match=r"trial 2, with impact ratio 0\.940, at cost 0\.300"):
        pick(study.front, min_impact_ratio=0.95)
    with pytest.raises(InputError, match="--min-impact-ratio"):
        pick(study.front, max_gap=0.8)


def test_a_model_that_misses_the_stated_rate_is_off_the_front_and_a_near_one_says_so():
    trials = [
        baseline(positive_rate=0.37),
        trial((0.95, 0, 0.5), positive_rate=0),
        trial((0.85, 0.1, 0.6), positive_rate=0.42),
    ]
    front = read(trials, settings={"metrics": {"positive_rate": 0.4}}).front
    assert [record.trial for record in front.members] == [0, 2]
    assert "a positive rate of 40%: the nearest is 37.0%" in " ".join(Summary.of(front, 0).warnings)


@pytest.mark.slow
def test_costs_leave_the_rules_able_to_reach_parity():
    file = from_frame(
        PEOPLE.assign(rent=PEOPLE["rent"] + PEOPLE["race"]).drop(columns=["risk", "decision"]),
        name="loans",
        **ROLES,
    )
    settings = {"train.method": "postprocess", "metrics.gap": "impact_ratio", "metrics.costs": COSTS}
    front = work(file, trials=6, settings=settings).front(everything=True)
    assert front["validation_impact_ratio"].iloc[0] < 0.5
    assert front["validation_impact_ratio"].max() > 0.85


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "point"),
    [
        ("alternating", {"positive_rate": 0.15}),
        ("debias", {"costs": COSTS}),
        ("matching", {"positive_rate": 0.15}),
        ("postprocess", {"costs": COSTS}),
        ("reduction", {"positive_rate": 0.15}),
    ],
)
def test_every_method_is_read_at_the_operating_point(method, point, tmp_path):
    file = from_frame(PEOPLE.drop(columns=["risk", "decision"]), name="loans", **ROLES, private="ill")
    settings = {"train.method": method, "metrics.gap": "impact_ratio"}
    study = work(
        file, trials=1, settings=settings | {f"metrics.{key}": value for key, value in point.items()}
    )
    card = study.export(tmp_path / "model", trial=0)
    decided = pd.to_numeric(load(tmp_path / "model").predict(CENSUS)["prediction"])
    if "costs" in point:
        cost = np.where(decided, 5 * (1 - CENSUS["repaid"]), CENSUS["repaid"]).mean()
        assert cost < 0.85 * CENSUS["repaid"].mean()
        assert card.pick.record.result.test.expected_cost == pytest.approx(cost, abs=0.08)
    else:
        assert card.pick.record.result.validation.extra["positive rate"] == pytest.approx(0.15, abs=0.002)
        assert decided.mean() == pytest.approx(0.15, abs=0.03)
    assert "false omission rate" in card.markdown()
