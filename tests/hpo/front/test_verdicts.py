"""Two models on the same rows: paired verdicts, levelling down, and whose decisions change."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest

from hpo.front.verdicts import by_intervals, changed_decisions, levels_down, on_same_rows
from hpo.show.summary import Summary
from tests.support.worked import baseline, read
from trainers.data.samples import Labels, Quantities, Samples, Split
from trainers.errors import InputError
from trainers.metrics.settings import MetricSettings
from trainers.recipe import Release
from trainers.tasks import Classification, Regression

ROWS = 6000


def people(seed=0, rows_each=1):
    random = np.random.default_rng(seed)
    y, s, p = random.integers(2, size=(3, ROWS // rows_each)).repeat(rows_each, axis=1)
    person = np.arange(ROWS) // rows_each
    return Samples(
        inputs=pd.DataFrame({"x": random.random(ROWS)}),
        target=Labels("hired", y, ("no", "yes")),
        sensitive=Labels("sex", s, ("women", "men")),
        private=Labels("health", p, ("ill", "well")),
        person=person,
        split=np.where(person % 2, Split.TEST, Split.VALIDATION),
        weight=np.ones(ROWS),
    )


def decide(data, tprs, fprs=(0.2, 0.2), seed=1):
    """With one seed, two such models differ only where their rates do."""
    rates = np.array([fprs, tprs])[data.labels.codes, data.sensitive.codes]
    return (np.random.default_rng(seed).random(ROWS)[data.person] < rates) * 1


def measure(data, decisions, **metrics):
    task = Classification(data, MetricSettings(**{"utility": "accuracy", "gap": "tpr"} | metrics))
    outputs = {"prediction": decisions, "z": decisions[:, None] * 1.0}
    return task.evaluate(outputs, Release("the decision alone", discrete=True), seed=0)


def test_a_small_loss_on_the_same_rows_is_seen_although_the_intervals_meet():
    data = people()
    before, after = (measure(data, decide(data, tprs)) for tprs in ((0.6, 0.8), (0.6, 0.76)))
    for key, found in ("utility", "worse"), ("fairness_gap", "better"):
        assert by_intervals(key, *(getattr(r.test.intervals, key) for r in (after, before))) == "unclear"
        assert on_same_rows(key, after, before, 0.95, 0.5) == found
    assert on_same_rows("attacker_accuracy", after, before, 0.95, 0.5) == "unclear"


def test_the_verdict_on_accuracy_is_mcnemars():
    data, decided = people(), set()
    test, first = data.rows(Split.TEST), decide(data, (0.7, 0.7))
    before = measure(data, first)
    for seed in range(40):
        second = first ^ (np.random.default_rng(seed + 2).random(ROWS) < 0.0004 * seed)
        right = [(each == data.labels.codes)[test] for each in (first, second)]
        lost, changed = int((right[0] & ~right[1]).sum()), int((right[0] != right[1]).sum())
        chance = binomtest(lost, changed).pvalue if changed else 1
        if not 0.01 < chance < 0.15:
            decided.add(found := on_same_rows("utility", measure(data, second), before, 0.95, 0.5))
            assert found == ("worse" if chance < 0.05 else "unclear")
    assert decided == {"worse", "unclear"}


@pytest.mark.parametrize(("rows_each", "tprs"), [(1, (0.7, 0.7)), (10, (0.6, 0.8))])
def test_equally_good_models_are_seldom_told_apart(rows_each, tprs):
    errors = np.zeros(3)
    for seed in range(60):
        data = people(seed, rows_each)
        pair = [measure(data, decide(data, tprs, seed=seed + shift)) for shift in (100, 200)]
        errors += [on_same_rows(key, *pair, 0.95, 0.5) != "unclear" for key in pair[0].test.measured]
    assert errors.max() <= 7  # 3 are expected, and 8 has a chance of 1%


def test_a_faint_leak_that_grows_is_not_called_better():
    def leaking(data, leak):
        rate = 0.5 + leak * (data.private.codes - 0.5)
        return measure(data, (np.random.default_rng(100).random(ROWS) < rate) * 1)

    samples = list(map(people, range(30)))
    found = [on_same_rows("attacker_accuracy", leaking(s, 0.02), leaking(s, 0), 0.95, 0.5) for s in samples]
    assert found.count("better") <= 1
    clear = leaking(samples[0], 0.2), leaking(samples[0], 0)
    assert on_same_rows("attacker_accuracy", *clear, 0.95, 0.5) == "worse"
    assert on_same_rows("attacker_accuracy", *clear[::-1], 0.95, 0.5) == "better"


def test_a_regressions_small_loss_is_seen_too():
    random = np.random.default_rng(0)
    signal, noise, blur = random.normal(size=(3, ROWS))
    data = replace(people(), target=Quantities("pay", signal + noise))
    task = Regression(replace(data, private=Labels("none", 0 * data.person, ("all",))), MetricSettings())
    before, after = (
        task.evaluate({"prediction": each, "z": each[:, None]}, Release("it"), seed=0)
        for each in (signal, signal + 0.2 * blur)
    )
    assert by_intervals("utility", after.test.intervals.utility, before.test.intervals.utility) == "unclear"
    assert on_same_rows("utility", after, before, 0.95, 0.5) == "worse"


@pytest.mark.parametrize(
    ("tprs", "fprs", "if_positive_is_good", "if_negative_is_good"),
    [
        ((0.46, 0.43), (0.1, 0.1), True, False),
        ((0.57, 0.43), (0.2, 0.3), True, False),
        ((0.60, 0.60), (0.2, 0.3), False, False),
        ((0.70, 0.70), (0.4, 0.4), False, True),
    ],
)
def test_levelling_down_is_judged_by_the_outcome_that_people_want(
    tprs, fprs, if_positive_is_good, if_negative_is_good
):
    data = people()
    for favourable, expected in (
        (None, if_positive_is_good),
        ("No", if_negative_is_good),
        (0, if_negative_is_good),
    ):
        after, before = (
            measure(data, decide(data, *rates), favourable=favourable)
            for rates in ((tprs, fprs), ((0.57, 0.7), (0.2, 0.3)))
        )
        assert levels_down(after, before, 0.95) == expected


def test_an_outcome_that_the_target_lacks_is_refused():
    with pytest.raises(InputError, match=r"metrics\.favourable: 'hired' has no class 'nope'"):
        measure(people(), np.zeros(ROWS, int), favourable="nope")


def test_no_model_that_levels_down_is_recommended_unless_it_is_asked_for():
    data, (recipe, _) = people(), baseline()

    def front(*models, **options):
        return read([(recipe, measure(data, decide(data, *rates))) for rates in models], **options).front

    start, down, up = ((0.6, 0.9),), ((0.5, 0.5), (0.02, 0.02)), ((0.7, 0.75), (0.25, 0.25))
    assert front(start, down, up).recommended.trial == 2
    assert front(start, down, settings={"limits": {"gap": 0.15}}).recommended.trial == 1
    alone = Summary.of(front(start, down))
    assert alone.is_baseline
    assert alone.warnings[0].startswith("Only the baseline qualifies: better compromises, such as trial 1,")


def test_whose_decisions_change():
    data = people()
    first, second = decide(data, (0.6, 0.8)), decide(data, (0.7, 0.78), (0.1, 0.2))
    table = pd.DataFrame({"up": second > first, "down": second < first})[data.split == Split.TEST]
    expected = table.groupby(np.take(data.sensitive.classes, data.sensitive.codes)[table.index]).mean()
    changes = changed_decisions(measure(data, second), measure(data, first))
    assert changes == [(name, *expected.loc[name], None) for name in ("women", "men")]


def test_changed_decisions_count_by_weight():
    data = people()
    first, heavy = decide(data, (0.6, 0.8)), np.arange(ROWS) % 10 < 2
    weight = np.where(heavy, 2.5, 0.625)
    data = replace(data, weight=weight, row_weight=weight)
    task = Classification(data, MetricSettings(), lambda: np.zeros((ROWS, 1)))
    weights = task.references({"prediction": first}).weights
    changes = changed_decisions(measure(data, first ^ heavy), measure(data, first), weights)
    assert [each.up + each.down for each in changes] == pytest.approx([0.5, 0.5], abs=0.04)
