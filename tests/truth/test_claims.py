"""No claim is wrong more often than chance allows. `make truth` runs the long form, and prints the counts."""

from collections import Counter
from itertools import cycle, islice

import pytest
from scipy.stats import binom

from tests.truth import routes
from tests.truth.claims import CLAIMS
from tests.truth.populations import POPULATIONS

pytestmark = pytest.mark.slow

RISK, CHANCE = 0.05, 0.001
"""A claim may err with the first. It fails with a count of errors that is then as unlikely as the second."""
EVERY = list(POPULATIONS)
SCORED = [name for name in EVERY if "score" in POPULATIONS[name].awkward]
DECIDED = [name for name in EVERY if "decision" in POPULATIONS[name].awkward]


class Tally:
    """Of one population. Claims are counted by their subject and name."""

    def __init__(self, name):
        self.name, self.runs, self.made, self.errors = name, 0, Counter(), Counter()

    def add(self, runs):
        for cases in runs:
            self.runs += 1
            for said, truth in cases:
                for claim, holds in CLAIMS.items():
                    if (held := holds(said, truth)) is not None:
                        self.made[said.subject, claim] += 1
                        self.errors[said.subject, claim] += not held
        return self

    @property
    def beyond_chance(self):
        most = binom.isf(CHANCE, self.runs, RISK)
        return {key: f"{count} of {self.runs}" for key, count in self.errors.items() if count > most}

    @property
    def claims(self):
        return {claim for _, claim in self.made}

    @property
    def counts(self):
        return [[self.name, *key, self.errors[key], made] for key, made in self.made.items()]


def counted(route, name, runs):
    return Tally(name).add(route(POPULATIONS[name], runs))


def until_clear(route, name):
    """For runs that take seconds. One is enough, unless a claim errs in half of them."""
    tally, runs = Tally(name), route(POPULATIONS[name], 10)
    while True:
        tally.add([next(runs)])
        if tally.beyond_chance or 2 * max(tally.errors.values()) < tally.runs:
            return tally


@pytest.mark.parametrize("name", DECIDED)
def test_measure(name):
    tally = counted(routes.measured_decisions, name, 30)
    assert not tally.beyond_chance
    assert tally.claims >= {"utility", "gap", "attacker", "bound"}


@pytest.mark.parametrize("name", SCORED)
def test_measure_of_a_score(name):
    assert not until_clear(routes.measured_scores, name).beyond_chance


@pytest.mark.parametrize("name", DECIDED)
def test_evaluate(name):
    tally = counted(routes.evaluations, name, 6)
    assert not tally.beyond_chance
    assert tally.claims >= {"utility", "gap", "attacker", "bound"}


@pytest.mark.parametrize("name", EVERY)
def test_a_study_with_limits(name):
    tally = until_clear(routes.studies_with_limits, name)
    assert not tally.beyond_chance
    assert tally.claims >= {"utility", "gap", "attacker", "bound"}


def test_a_study_of_an_estimator():
    tally = until_clear(routes.plain_models, EVERY[0])
    assert not tally.beyond_chance
    assert tally.claims >= {"utility", "gap", "attacker", "bound"}


@pytest.mark.long
@pytest.mark.parametrize("name", [name for name in EVERY if not POPULATIONS[name].findings])
def test_studies_of_an_estimator(name, shown):
    assert not shown(until_clear(routes.plain_models, name)).beyond_chance


def test_a_default_study():
    assert not until_clear(routes.default_studies, "fingerprints").beyond_chance


@pytest.fixture
def shown(request):
    def show(tally):
        request.node.user_properties.append(("claims", tally.counts))
        return tally

    return show


@pytest.mark.long
def test_200_studies(shown):
    shares = Counter(islice(cycle(EVERY), 200))
    tallies = [shown(counted(routes.studies_with_limits, name, runs)) for name, runs in shares.items()]
    assert not [(tally.name, tally.beyond_chance) for tally in tallies if tally.beyond_chance]
    assert max(sum((tally.errors for tally in tallies), Counter()).values(), default=0) < 19
    assert set().union(*(tally.claims for tally in tallies)) >= {"guarantee", "verdicts"}


@pytest.mark.long
@pytest.mark.parametrize("name", DECIDED)
def test_4000_measurements(name, shown):
    assert not shown(counted(routes.measured_decisions, name, 4000)).beyond_chance


@pytest.mark.long
@pytest.mark.parametrize("name", DECIDED)
def test_4000_evaluations_in_all(name, shown):
    assert not shown(counted(routes.evaluations, name, 4000 // len(DECIDED) + 1)).beyond_chance


@pytest.mark.long
@pytest.mark.parametrize("name", EVERY)
def test_default_studies(name, shown):
    assert not shown(counted(routes.default_studies, name, 5)).beyond_chance


@pytest.mark.long
@pytest.mark.parametrize("name", sorted({*SCORED, *DECIDED}))
def test_measurements_of_scores(name, shown):
    assert not shown(counted(routes.measured_scores, name, 8)).beyond_chance
