"""What is said of one model, and that the terminal and the Markdown say it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hpo.front.compare import Estimate, verdict
from hpo.front.front import Front
from hpo.front.pareto_testing import Guarantee
from hpo.front.pick import pick, picks
from hpo.run.dashboard_summary import study_attributes
from hpo.show.markdown import as_markdown
from hpo.show.summary import Summary
from tests.support.command import hpo
from tests.support.worked import baseline, read, samples, store, trial
from trainers.data.load import load_samples
from trainers.data.samples import Split
from trainers.data.settings import DataSettings
from trainers.metrics.certificate import Certificate
from trainers.metrics.results import AttackerCurve, Figures

CERTIFICATE = Certificate(best_on_sample=0.55, squared_weights=1e-4)
RISING = AttackerCurve(rows=(100, 200), accuracies=(0.55, 0.6), rising=True)


def summary(trials, number=1, **options):
    return Summary.of(read(trials, **options).front, number)


def decision(point, **rest):
    return trial(point, bottleneck="decision", certificate=CERTIFICATE, **rest)


def changes(model):
    return [row.change for row in model.rows]


@pytest.mark.parametrize(
    ("objective", "low", "expected"),
    [
        ("utility", 0.61, "better"),
        ("utility", 0.59, "unclear"),
        ("utility", 0.31, "unclear"),
        ("utility", 0.29, "worse"),
        ("fairness_gap", 0.61, "worse"),
        ("attacker_accuracy", 0.29, "better"),
    ],
)
def test_a_difference_that_cannot_be_paired_counts_only_where_intervals_do_not_meet(objective, low, expected):
    assert verdict(objective, Estimate(low + 0.05, low, low + 0.1), Estimate(0.5, 0.4, 0.6)) == expected


def test_models_are_picked_on_validation_rows_and_judged_on_test_rows():
    lucky = trial((0.9, 0.1, 0.7), (0.99, 0.0, 0.5))
    honest = trial((0.91, 0.05, 0.6), (0.8, 0.15, 0.785))
    front = read([baseline(), lucky, honest]).front
    assert {record.trial for record in picks(front).values()} == {2}
    assert changes(Summary.of(front)) == ["worse", "better", "no clear change"]


def test_a_model_that_only_guesses_is_never_the_fairest_nor_better():
    front = read([baseline(), trial((0.5, 0, 0.5)), trial((0.7, 0.1, 0.7)), trial((0.895, 0.15, 0.8))]).front
    assert picks(front)["fairest"].trial == 2
    guessing = Summary.of(front, 1)
    assert changes(guessing) == ["worse", "", ""]
    assert guessing.warnings[0].startswith("This model is little or no better than guessing")


def test_a_decision_is_compared_with_the_baselines_decision_and_features_with_its_features():
    trials = [baseline(), decision((0.9, 0.2, 0.6)), trial((0.9, 0.2, 0.6))]
    decided, features = (summary(trials, number, decision=(0.9, 0.2, 0.605)) for number in (1, 2))
    assert (decided.rows[2].against, decided.rows[2].baseline.value) == ("its decision alone", 0.605)
    assert (features.rows[2].against, features.rows[2].baseline.value) == ("", 0.8)
    assert decided.baseline_releases == features.baseline_releases == "32 features"
    assert (changes(decided)[2], changes(features)[2]) == ("no clear change", "better")


def test_a_decision_is_not_called_more_private_than_features():
    assert changes(summary([baseline(), decision((0.9, 0.2, 0.6))]))[2] == "not comparable"


def test_only_a_certificate_is_called_guaranteed():
    trials = [baseline(), decision((0.9, 0.2, 0.55)), trial((0.9, 0.1, 0.6))]
    cut = {"data": {"private": {"column": "age", "at_least": 40}}}
    # 0.55 + sqrt(ln 20 / 2 × 1e-4), rounded up
    assert "exceeds 0.563 on age ≥ 40 " in summary(trials, settings=cut).guaranteed
    assert "gap" in summary(trials).not_guaranteed
    assert summary(trials, 2).guaranteed.startswith("Nothing")
    assert "stronger attackers" in summary(trials, 2).not_guaranteed


def test_limits_are_called_guaranteed_only_of_the_model_that_passed_their_test():
    data = replace(samples(), split=np.array([0, 1, 2, Split.CALIBRATION])[np.arange(1200) % 4])
    trials = [baseline(), decision((0.8, 0, 0.5)), decision((0.85, 0.2, 0.5))]
    front = read(trials, data=data, settings={"limits": {"gap": 0.1}}).front
    kept = tuple(replace(record, checkpoint="kept") for record in front.records)
    front = Front.among(kept, front.definition, kept[0], front.references)

    def tested(passed):
        outcome = {"trial": 1, "gap": 0.05, "attacker": None, "passed": passed}
        return replace(
            front, guarantee=Guarantee(limits={"gap": 0.1}, confidence=0.95, rows=9, tested=[outcome])
        )

    before, passed, other = Summary.of(front), Summary.of(tested(True)), Summary.of(tested(True), 2)
    failed = Summary.of(tested(False))
    assert before.not_guaranteed.startswith("The limits (gap ≤ 0.1). Exporting without --trial tests them")
    assert (before.title, passed.title) == ("Provisional: trial 1", "Recommended: trial 1")
    assert before.command == passed.command == "hpo export --study worked --trial 1 --out model"
    assert "On test rows, its equalised odds gap misses the study’s limit." in other.headlines
    assert not any("misses" in line for line in passed.headlines)
    assert passed.guaranteed.startswith("Gap ≤ 0.1 (95% confidence); no attacker")
    assert "gap" not in passed.not_guaranteed
    assert not any("gap" in model.guaranteed.lower() for model in (before, other, failed))
    assert other.not_guaranteed == failed.not_guaranteed == "The limits (gap ≤ 0.1)."
    assert failed.warnings[0] == "No model passed the test of the study’s limits."


@pytest.mark.parametrize(
    ("favourable", "women", "men", "harm", "leniency"),
    [
        (None, (0.9, 0.9, 0.1), (0.9, 0.9, 0.1), "", ""),
        (None, (0.9, 0.7, 0.1), (0.8, 0.7, 0.1), "TPR for “men” 0.900→0.700.", ""),
        (None, (0.8, 0.9, 0.3), (0.9, 0.9, 0.1), "", "FPR for “women” 0.100→0.300."),
        ("no", (0.9, 0.7, 0.1), (0.8, 0.7, 0.1), "", "TPR for “men” 0.900→0.700."),
        ("no", (0.8, 0.9, 0.3), (0.9, 0.9, 0.1), "FPR for “women” 0.100→0.300.", ""),
    ],
)
def test_harm_is_getting_the_favourable_outcome_less_often_on_merit(favourable, women, men, harm, leniency):
    trials = [baseline(), trial((0.9, 0.02, 0.8), groups={"women": women, "men": men})]
    model = summary(trials, settings={"metrics": {"gap": "tpr", "favourable": favourable}})
    for lines, expected in (model.warnings, harm), (model.cautions, leniency):
        assert "".join(str(line).partition(": ")[2] for line in lines) == expected
    reason = pick(model.front).reason
    assert f"“{favourable or 'yes'}” is " in reason
    assert "metrics.favourable" in reason


@pytest.mark.parametrize(
    ("adversary", "beta", "fooled"), [(0.52, 1, True), (0.78, 1, False), (0.52, 0, False)]
)
def test_an_adversary_that_was_only_fooled_is_told(adversary, beta, fooled):
    told = summary([baseline(), trial((0.9, 0.1, 0.8), beta=beta, adversary_accuracy=adversary)]).cautions
    assert any("only 0.520. It was fooled" in line and "0.800" in line for line in told) == fooled


@pytest.mark.parametrize(
    ("point", "as_well"),
    [((0.8, 0.15, 0.7), False), ((0.895, 0.105, 0.605), True), ((0.9, 0.01, 0.52), True)],
)
def test_a_gain_that_a_moved_threshold_also_gives_is_told(point, as_well):
    told = summary([baseline(), trial((0.9, 0.1, 0.6))], sweep=[(point, point)]).cautions
    assert any("probability of 0.10 does as well" in line for line in told) == as_well


def test_a_threshold_that_only_lies_within_wide_intervals_does_not_do_as_well():
    recipe, result = trial((0.695, 0.103, 0.6))
    wide = {"utility": (0.66, 0.73), "fairness_gap": (0, 0.22), "attacker_accuracy": (0.56, 0.64)}
    result = result.model_copy(update={"test": Figures(**dict(result.test) | {"intervals": wide})})
    point = 0.666, 0.199, 0.6
    told = summary([baseline((0.7, 0.3, 0.6)), (recipe, result)], sweep=[(point, point)]).cautions
    assert not any("does as well" in line for line in told)


@pytest.mark.parametrize(
    ("others", "number", "sweep", "headlines"),
    [
        ([trial((0.9, 0.15, 0.6))], 1, [], []),
        ([trial((0.9, 0.195, 0.795))], 1, [], ["No objective clearly improves."]),
        ([trial((0.7, 0.3, 0.9))], None, [], ["No trial is preferred to the baseline."]),
        ([], None, [], []),
        ([trial((0.9, 0.1, 0.6))], 1, [((0.9, 0.1, 0.6),) * 2], ["A moved threshold does as well."]),
        (
            [trial((0.9, 0.1, 0.6)), trial((0.95, 0.2, 0.8))],
            1,
            [],
            ["Trial 2 is more useful than the baseline."],
        ),
    ],
)
def test_what_undermines_a_gain_is_a_headline(others, number, sweep, headlines):
    assert Summary.of(read([baseline(), *others], sweep=sweep).front, number).headlines == headlines


def test_a_gap_that_is_closed_by_errors_is_a_headline_with_the_worst_figures():
    groups = {"women": (0.8, 0.85, 0.3), "men": (0.8, 0.85, 0.25)}
    before = {"women": (0.9, 0.88, 0.1), "men": (0.9, 0.95, 0.1)}
    assert summary([baseline(groups=before), trial((0.9, 0.05, 0.8), groups=groups)]).headlines == [
        "2 groups do worse: TPR for “men” 0.950→0.850.",
        "More are wrongly favoured: FPR for “women” 0.100→0.300.",
    ]


@pytest.mark.parametrize(("limit", "unmet"), [(0.105, True), (0.12, False)])
def test_limits_that_no_model_is_shown_to_meet_are_a_headline(limit, unmet):
    front = read([baseline(), trial((0.9, 0.1, 0.6))], settings={"limits": {"gap": limit}}).front
    assert ("No model is shown to meet the study’s limits." in Summary.of(front).headlines) == unmet


@pytest.mark.parametrize(("rate", "recommended"), [(0.23, 1), (0.35, 2)])
def test_a_model_that_misses_a_fixed_positive_rate_is_not_recommended(rate, recommended):
    trials = [
        baseline(positive_rate=0.21),
        trial((0.9, 0.01, 0.55), positive_rate=rate),
        trial((0.901, 0.1, 0.6), positive_rate=0.21),
    ]
    model = summary(trials, settings={"metrics": {"utility": "auc"}})
    assert model.front.recommended.trial == recommended
    assert ("decides 35% of validation rows positive" in str(model.warnings)) == (recommended == 2)


def test_only_the_default_pick_has_its_bound_to_itself():
    front = read([baseline(), decision((0.89, 0.05, 0.55)), decision((0.7, 0.01, 0.5))]).front
    assert front.recommended.trial == 1
    assert Summary.of(front).bound == CERTIFICATE.bound(0.05)
    assert Summary.of(front).command == "hpo export --study worked --out model"
    for chosen in {"trial": 1}, {"max_gap": 0.07}, {"prefer": (1, 1, 1)}:
        assert Summary(front, pick(front, **chosen)).bound == CERTIFICATE.bound(0.025)


def test_an_input_that_gives_the_target_away_is_said_before_the_figures(tmp_path):
    table = pd.DataFrame(
        {"y": np.arange(600) % 2, "s": np.arange(600) // 2 % 2, "x": np.arange(600.0) ** 0.5}
    )
    table.assign(outcome=table.y.map({0: "open", 1: "closed"})).to_csv(path := tmp_path / "t.csv")
    data = load_samples(DataSettings(path=path, target="y", sensitive="s"), path.parent)
    data = replace(samples(), notes=data.notes)
    assert "'outcome'" in summary([baseline(), trial((0.9, 0.1, 0.6))], data=data).warnings[0]


def test_the_terminal_and_the_dashboard_give_the_summary():
    trials = [baseline(), trial((0.89, 0.05, 0.55), attacker_curve=RISING), decision((0.7, 0.04, 0.54))]
    front = store(trials).front()
    model, table = Summary.of(front), hpo("front", "--study", "worked").out
    assert model.title == "Recommended: trial 1"
    assert max(map(len, table.splitlines())) <= 80
    for text in " ".join(table.split()), str(study_attributes(front)):
        for line in model.title, model.guaranteed, model.not_guaranteed, "still rising with more rows":
            assert line in text
        for row in model.rows:
            assert str(row.model) in text
            assert str(row.baseline) in text


def test_the_table_lists_the_baselines_decision_beside_its_features():
    store([baseline(), decision((0.89, 0.1, 0.55))], decision=(0.9, 0.2, 0.605))
    rows = [
        line.split() for line in hpo("front", "--study", "worked").out.splitlines() if line.startswith("0 ")
    ]
    assert [row[-2:] for row in rows] == [["0.800±.010", "baseline"], ["0.605±.010", "baseline"]]


def test_names_from_the_data_are_no_markup_in_markdown():
    text = as_markdown(*summary([baseline()], 0, data=samples(name="<img src=x>|")).blocks())
    assert text.count(r"\<img src=x>\|") == text.count("<img") == 1


def test_a_regressions_gap_says_that_it_is_standardised():
    model = summary([baseline()], 0, data=samples(target=()), settings={"data": {"regression": True}})
    assert "standard" in model.rows[1].objective.label
