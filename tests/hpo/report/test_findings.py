import pytest

from hpo.report import findings
from hpo.report.context import context
from hpo.report.evidence import Estimate, verdict
from hpo.report.picks import Role
from hpo.report.volume import Scale
from tests.support.worked import baseline, read, samples, trial
from trainers.results import Certificate, Gallery


def found(trials, other=None, **options):
    """By topic."""
    study = read(trials, **options)
    other = other and read(other, "other")
    scale = Scale.shared_by([each.front for each in (study, other) if each])
    return {each.topic: each for each in (*findings.answers(study), *context(study, other, scale))}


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
def test_a_difference_counts_only_where_intervals_do_not_meet(objective, low, expected):
    assert verdict(objective, Estimate(low + 0.05, low, low + 0.1), Estimate(0.5, 0.4, 0.6)) == expected


def test_models_are_picked_on_validation_rows_whatever_the_test_rows_say():
    lucky = trial((0.9, 0.1, 0.7), (0.99, 0.0, 0.5))
    honest = trial((0.91, 0.05, 0.6), (0.8, 0.15, 0.75))
    (pick,) = read([baseline(), lucky, honest]).picks
    assert (pick.record.trial, pick.roles) == (2, tuple(Role))
    assert pick.verdicts == {"utility": "worse", "fairness_gap": "better", "attacker_accuracy": "better"}


def test_a_model_that_only_guesses_is_never_the_fairest():
    study = read([baseline(), trial((0.5, 0, 0.5)), trial((0.7, 0.1, 0.7)), trial((0.895, 0.15, 0.8))])
    assert study.pick(Role.FAIR).record.trial == 2
    assert study.pick(Role.FAIR_AT_PAR).record.trial == 3


def test_a_gain_on_validation_rows_alone_is_no_gain():
    told = found([baseline(), trial((0.9, 0.05, 0.6), (0.9, 0.185, 0.785))])
    assert told["Fairness"].headline == "No narrower gap is shown"
    assert told["Privacy"].headline == "No gain in privacy is shown"
    assert "0.185 (0.175–0.195): no clear change" in told["Fairness"].text
    assert all(each.tone != "gain" for each in told.values())


@pytest.mark.parametrize(
    ("utility", "cost"), [(0.895, "at the baseline’s"), (0.885, "at a cost of 0.015 in")]
)
def test_a_clear_gain_is_told_with_its_cost(utility, cost):
    code = trial(
        (utility, 0.2, 0.55),
        bottleneck="code 1x4",
        certificate=Certificate(best_on_sample=0.55, squared_weights=1e-4),
    )
    privacy = found([baseline(), code])["Privacy"]
    assert privacy.headline == f"Attackers learn less, {cost} utility"
    assert "releases a code 1x4" in privacy.text
    assert "exceeds 0.563" in privacy.text  # 0.55 + sqrt(ln 20 / 2 × 1e-4), rounded up


@pytest.mark.parametrize(
    ("women", "men", "harm"),
    [
        ((0.9, 0.9, 0.1), (0.9, 0.9, 0.1), None),
        ((0.9, 0.7, 0.1), (0.9, 0.7, 0.1), "men (TPR from 0.900 to 0.700)"),
        ((0.9, 0.9, 0.3), (0.9, 0.9, 0.1), "women (FPR from 0.100 to 0.300)"),
    ],
)
def test_a_gap_that_closed_by_harming_a_group_is_told(women, men, harm):
    fairness = found([baseline(), trial((0.9, 0.02, 0.8), groups={"women": women, "men": men})])["Fairness"]
    assert ("harming a group" in fairness.headline) == bool(harm)
    assert f"worse for {harm}" in fairness.text if harm else fairness.tone == "gain"


@pytest.mark.parametrize(("own", "beta", "fooled"), [(0.52, 1, True), (0.78, 1, False), (0.52, 0, False)])
def test_an_adversary_that_was_only_fooled_is_told(own, beta, fooled):
    told = found([baseline(), trial((0.9, 0.1, 0.8), beta=beta, adversary_accuracy=own)])
    assert ("Adversaries" in told) == fooled
    assert (
        not fooled
        or "0.520 where a fresh attacker scored 0.800. In 1 it was only" in told["Adversaries"].text
    )


@pytest.mark.parametrize(
    ("rival", "headline", "keeps_up"),
    [
        ((0.8, 0.15, 0.7), "The front is ahead", False),
        ((0.895, 0.105, 0.605), "not clearly ahead", True),
        ((0.9, 0.01, 0.52), "does better than this front", True),
    ],
)
def test_a_gain_that_a_moved_threshold_also_gives_is_not_credited_to_training(rival, headline, keeps_up):
    told = found([baseline(), trial((0.9, 0.1, 0.6))], sweep=[(rival, rival)])["The rival"]
    assert headline in told.headline
    assert ("keeps up with trial 1" in told.text) == keeps_up


@pytest.mark.parametrize(
    ("theirs", "headline"),
    [
        ((0.9, 0.105, 0.6), "Neither front"),
        ((0.9, 0.01, 0.52), "other has"),
        ((0.7, 0.15, 0.7), "worked has"),
    ],
)
def test_a_comparison_names_a_winner_only_where_there_is_one(theirs, headline):
    told = found([baseline(), trial((0.9, 0.1, 0.6))], [baseline(), trial(theirs)])
    assert told["Comparison"].headline.startswith(headline)


def test_an_unfinished_study_and_small_cells_are_told():
    told = found([baseline(), None], budget=8, data=samples(groups=list("abcdefghijkl")))
    assert told["Unfinished"].text == "1 of its 8 trials are done."
    assert "of the 24 cells" in told["Data"].text


def test_perturbed_faces_are_shown_even_if_no_perturbing_model_reaches_the_front():
    faces = (Gallery(title="Faces", caption="", strips={}),)
    trials = [
        trial((utility, 0.2, 0.99), adversary_accuracy=own, exhibits=faces)
        for utility, own in ((0.88, 0.6), (0.85, 0.3), (0.7, 0.1))
    ]
    study = read([baseline(exhibits=faces), *trials])
    assert [record.trial for record in study.exhibited.values()] == [2, 0]
    assert list(study.models) == ["baseline (trial 0)", "trial 2"]
