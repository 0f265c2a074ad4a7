"""The order in which models are tested."""

from dataclasses import replace

import numpy as np

from hpo.front.pareto_testing import Guarantee, until_one_fails
from hpo.front.pareto_testing import Tested as Outcome
from hpo.front.pick import pick
from hpo.show.guarantee import assurance
from tests.support.worked import baseline, read, samples, trial
from trainers.data.samples import Split
from trainers.metrics.certificate import Certificate

LIMITS = {"limits": {"gap": 0.1, "attacker": 0.6}}
CERTIFIED = {"bottleneck": "decision", "certificate": Certificate(best_on_sample=0.5, squared_weights=1e-4)}


def front_of(*points, features=()):
    data = samples()
    data = replace(data, split=np.array([0, 1, 2, Split.CALIBRATION])[np.arange(len(data)) % 4])
    trials = [baseline(), *(trial(point, **CERTIFIED) for point in points), *map(trial, features)]
    front = read(trials, data=data, settings=LIMITS).front
    return replace(
        front, records=tuple(replace(record, checkpoint="kept") for record in front.records), members=()
    )


def order(front):
    return [record.trial for record in front.testing_order]


def test_the_safest_model_comes_first_and_each_later_one_is_more_useful():
    front = front_of(
        (0.85, 0.09, 0.5),
        (0.7, 0, 0.5),
        (0.75, 0.02, 0.5),
        (0.8, 0.02, 0.58),
        (0.78, 0.09, 0.5),
        (0.89, 0.2, 0.5),
    )
    assert order(front) == [3, 4, 1]


def test_the_first_model_gives_up_no_headroom_for_utility():
    assert order(front_of((0.7, 0.08, 0.5), (0.8, 0.0805, 0.5), (0.81, 0.081, 0.5))) == [1, 3]


def test_features_are_never_tested_against_a_limit_on_the_attacker():
    assert order(front_of((0.7, 0, 0.5), features=[(0.89, 0, 0.5)])) == [1]


def test_the_test_ends_at_the_first_failure():
    front = front_of((0.7, 0, 0.5), (0.8, 0.085, 0.5), (0.85, 0.095, 0.5))
    tested = until_one_fails(
        front.testing_order, lambda r: Outcome(trial=r.trial, gap=0, attacker=0, passed=r.trial != 2)
    )
    assert [each.trial for each in tested] == [1, 2]
    guarantee = Guarantee(limits=LIMITS["limits"], confidence=0.95, rows=300, tested=tested)
    front = replace(front, members=front.records)
    assert pick(front).record.trial == 2
    assert "not guaranteed yet" in assurance(front, front.recommended)

    front = replace(front, guarantee=guarantee)
    assert pick(front).record.trial == 1
    assert assurance(front, front.records[1]).startswith("Guaranteed with 95% confidence")
    assert all("no guarantee" in assurance(front, front.records[other]) for other in (0, 2, 3))
