"""What each study scores, and how the methods differ. Validation rows pick, and test rows measure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, filterfalse
from math import isfinite
from statistics import mean
from typing import Literal, Self, get_args

from hpo.comparing.noise import LEVEL, corrected_t_test, holm
from hpo.comparing.studies import DataSet, Run
from hpo.config.limits import Limits
from hpo.front.front import Front
from hpo.front.objectives import Key, Objective, objectives_of
from hpo.front.pick import checked_limits
from hpo.front.records import Record
from hpo.front.volume import Scale
from trainers.metrics.results import Objectives

Measure = Literal["hypervolume", "utility"]


@dataclass(frozen=True)
class Score:
    run: Run
    hypervolume: float
    pick: Record | None
    """The most useful model within the limits, if there is one."""
    utility: float
    """The pick's. Without one it is that of guessing, which meets any limits."""
    held: bool
    """Whether there is a pick, and its test figures are within the limits too."""

    @classmethod
    def of(cls, run: Run, scale: Scale, limits: Limits) -> Self:
        front = run.front
        assert front.references
        # Not by confidence limits, as an export picks: some methods' intervals rest on more rows, and at a
        # tight limit only those would have a model.
        pick = next((each for each in front.members if not limits.excess(each.result.validation)), None)
        utility = pick.result.test.utility if pick else front.references.test.guess_utility
        held = pick is not None and not limits.excess(pick.result.test)
        return cls(run, scale.of_picks(front), pick, utility, held)

    def has(self, measure: Measure) -> bool:
        """Whether any model stands behind the figure."""
        return bool(self.pick if measure == "utility" else self.run.front.members)


@dataclass(frozen=True)
class Results:
    """Of one data set."""

    data: DataSet
    objectives: dict[Key, Objective]
    scale: Scale
    limits: Limits
    methods: dict[str, list[Score]]

    @classmethod
    def of(cls, data: DataSet, limits: Limits) -> Self:
        """Without `limits`, the studies' own count."""
        first, scale = data.runs[0], Scale.shared_by([run.front for run in data.runs])
        assert scale
        limits = checked_limits(first.file, limits) or first.file.limits
        methods = {
            name: [Score.of(_on_equal_terms(run, data), scale, limits) for run in runs]
            for name, runs in data.methods.items()
        }
        return cls(data, objectives_of(first.definition), scale, limits, methods)

    def breaks_limits(self, method: str) -> bool:
        """Whether its picks do so on test rows, in the mean over the seeds."""
        if not (tests := [score.pick.result.test for score in self.methods[method] if score.pick]):
            return False
        means = {key: mean(getattr(test, key) for test in tests) for key in get_args(Key)}
        return self.limits.excess(Objectives(**means)) > 0

    def column(self, key: Key) -> str:
        """What an objective is called in a CSV file, such as `impact_ratio` for the gap."""
        return self.data.runs[0].file.metrics.readings.get(key, key)

    def ends(self, key: Key) -> list[float]:
        """The worst and the best end of the scale, in the user's terms."""
        return [
            self.objectives[key].reading(getattr(end, key)) for end in (self.scale.worst, self.scale.best)
        ]


def _on_equal_terms(run: Run, data: DataSet) -> Run:
    """With a front of the models that keep the positive rate, and are useful beside the seed's best baseline.

    By its own baseline, a weaker method would keep fair models that a stronger one has to leave out.
    """
    front, floors = run.front, (each.front.least_utility for each in data.runs if each.seed == run.seed)
    least = max(filter(isfinite, floors), default=front.least_utility)
    kept = (r for r in filterfalse(front.misses_rate, front.records) if r.result.validation.utility >= least)
    return replace(run, front=Front.among(tuple(kept), front.definition, front.baseline, front.references))


@dataclass(frozen=True)
class Difference:
    data: str
    measure: Measure
    ahead: str
    behind: str
    by: float
    """In the mean over the seeds."""
    untested: str | None
    """Why there is no verdict, if there is none."""
    p: float | None
    adjusted_p: float | None = None

    @property
    def beyond_noise(self) -> bool:
        return self.adjusted_p is not None and self.adjusted_p < LEVEL


def differences(results: Sequence[Results]) -> list[Difference]:
    """Between every two methods of a data set. The verdicts hold together, over all data sets."""
    found = [difference for each in results for difference in _differences(each)]
    adjusted = iter(holm([each.p for each in found if each.p is not None]))
    return [each if each.p is None else replace(each, adjusted_p=next(adjusted)) for each in found]


def _differences(results: Results) -> Iterator[Difference]:
    data = results.data
    untestable, test_share = data.untestable, data.test_share
    for measure in get_args(Measure):
        for (name, ours), (other, theirs) in combinations(results.methods.items(), 2):
            paired = [getattr(a, measure) - getattr(b, measure) for a, b in zip(ours, theirs, strict=True)]
            ahead, behind = (name, other) if mean(paired) >= 0 else (other, name)
            if untestable:
                untested = untestable
            elif not all(score.has(measure) for score in (*ours, *theirs)):
                # Of two equal methods, one may fail in every seed by luck. A t-test would call that proof.
                untested = "a method has no model under some seed"
            elif measure == "utility" and results.breaks_limits(ahead):
                untested = "the method that is ahead breaks the limits on test rows"
            else:
                untested = None
            p = None if untested else corrected_t_test(paired, test_share)
            yield Difference(data.name, measure, ahead, behind, abs(mean(paired)), untested, p)
