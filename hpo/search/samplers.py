"""Optuna's samplers, set up for budgets of tens of trials, and which trials are fit to be parents."""

import warnings
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import moocore
import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import nsgaii
from optuna.trial import FrozenTrial, TrialState

from hpo.config.definition import Definition
from hpo.config.space import MethodSpace
from hpo.front.pareto_testing import headroom
from hpo.front.records import RESULT, Record, least_useful_utility, references_of
from hpo.search.holes import fill_hole
from trainers.values import Floats

Values = Sequence[float]
"""Utility, the gap and the attacker, on validation rows."""

TO_COSTS = np.array([-1, 1, 1])
MARGIN = 0.1
"""How far past the worst figures hypervolume is measured from, so that those count for something too."""
FAR = 1000
"""Stands for the infinite lack of headroom of a release that cannot be certified."""
QUICK_SHARES = 3
"""How many times a quick method counts, when the next trial's method is drawn."""
BRED = 0.15
"""The share of trials that are bred where holes are filled, since filling never leaves the known front."""


def teachers(methods: Mapping[str, MethodSpace]) -> dict[str, str]:
    """For each method of plain models that is not searched, the method whose best rules it learns.

    A rule costs a tenth of a plain model, and shows as well which weights are good.
    """
    quick = {name: space for name, space in methods.items() if space.cost == "quick" and not space.given}
    rules = [name for name, space in quick.items() if space.decides_by_estimates and not space.plain]
    return {name: rules[0] for name, space in quick.items() if space.plain and rules}


@dataclass(frozen=True)
class Selection:
    least_utility: float = -np.inf
    """A model that only guesses has no gap and no leak, so nothing would ever dominate it."""
    anchors: tuple[Values, ...] = ()
    """What is had without a model. Hypervolume is measured from there at the least."""
    headroom: Mapping[int, float] | None = None
    """By trial, in a study with limits."""
    barred: Collection[int] = ()
    """The trials that may be no parents."""

    @classmethod
    def of(cls, trials: Sequence[FrozenTrial], definition: Definition, guess: float | None = None) -> Self:
        """Until the baseline is complete, the most useful trial stands in for it, given a `guess`'s utility.

        Beside a GPU, half of a study may be over before the baseline's reference attackers are.
        """
        complete, rooms = [trial for trial in trials if trial.state == TrialState.COMPLETE], None
        if definition.file.limits:
            rooms = {
                trial.number: headroom(Record.of(trial, definition), definition)
                for trial in complete
                if RESULT in trial.user_attrs
            }
        unpenalised = [(trial.values[0], found) for trial in complete if (found := references_of(trial))]
        if unpenalised:
            utility, guess = (
                max(utility for utility, _ in unpenalised),
                unpenalised[0][1].validation.guess_utility,
            )
            attacker = unpenalised[0][1].validation.attacker_on_input
        elif guess is not None and complete:
            utility, _, attacker = np.max([trial.values for trial in complete], axis=0)
        else:
            return cls(headroom=rooms)
        least = least_useful_utility(utility, guess, definition.file.metrics)
        return cls(least, ((guess, 0, attacker),), rooms)

    def parents(self, trials: Sequence[FrozenTrial], count: int) -> list[FrozenTrial]:
        """The fittest or, with limits, the best on either side of an even chance to pass them.

        That is where the guaranteed model will lie. The safest trials would only breed needless caution.
        """
        trials = [trial for trial in trials if trial.number not in self.barred]
        if self.headroom is None:
            return [trials[place] for place in self.fittest([trial.values for trial in trials], count)]
        if not (useful := [trial for trial in trials if trial.values[0] >= self.least_utility]):
            return []
        rooms = np.clip([self.headroom.get(trial.number, -np.inf) for trial in useful], -FAR, FAR)
        ranks = moocore.pareto_rank(np.c_[[trial.values[0] for trial in useful], rooms], maximise=True)
        return [useful[place] for place in np.argsort(ranks + np.abs(rooms), kind="stable")[:count]]

    def fittest(self, points: Sequence[Values], count: int) -> list[int]:
        """The places of `count` useful points, or of all if they are fewer.

        As in NSGA-II, whole fronts are taken while they fit. But with three noisy objectives most points
        are on the first, so the last front is thinned by hypervolume, where NSGA-II would seek only variety.
        """
        useful = np.flatnonzero([point[0] >= self.least_utility for point in points])
        if len(useful) <= count:
            return useful.tolist()
        costs = np.array(points)[useful] * TO_COSTS
        reference, ranks = self.reference(costs), moocore.pareto_rank(costs)
        last = np.sort(ranks)[count - 1]
        whole, thinned = np.flatnonzero(ranks < last), np.flatnonzero(ranks == last)
        while len(whole) + len(thinned) > count:
            thinned = np.delete(thinned, moocore.hv_contributions(costs[thinned], ref=reference).argmin())
        return sorted(useful[np.r_[whole, thinned]].tolist())

    def reference(self, costs: Floats) -> Floats:
        """From which their hypervolume is measured."""
        box = np.vstack([costs, *(anchor * TO_COSTS for anchor in self.anchors)])
        return box.max(0) + MARGIN * np.ptp(box, axis=0) + 1e-9


class NSGAII(optuna.samplers.NSGAIISampler):
    """NSGA-II without generations: every child is bred from the fittest trials so far, and is new.

    Optuna's moves on only once a whole generation is complete, so workers would wait for the slowest trial.
    Of several methods, each breeds from its own trials, as often as it has members among the fittest.
    A quick method's members count several times, since its trials cost so much less. Without limits, most
    children of rules, and of the models that learn them, lie midway across the widest hole in their front.
    """

    def __init__(
        self,
        selection: Selection,
        methods: Mapping[str, MethodSpace],
        *,
        population_size: int,
        **options: Any,
    ) -> None:
        super().__init__(population_size=population_size, **options)
        self.selection, self.parents = selection, max(2, population_size // 2)
        self.methods = methods
        self._random = np.random.default_rng(options["seed"])
        self._method: str | None = None

    def get_trial_generation(self, study: optuna.Study, trial: FrozenTrial) -> int:
        return 0

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        """Every trial has every parameter, so there is no need to compare them all, as Optuna does."""
        complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        return dict(sorted(complete[-1].distributions.items())) if complete else {}

    def get_parent_population(self, study: optuna.Study, generation: int) -> list[FrozenTrial]:
        complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        of_method = [trial for trial in complete if trial.params.get("method") == self._method]
        return fittest if len(fittest := self.selection.parents(of_method, self.parents)) >= 2 else []

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        earlier = [other.params.items() for other in study.get_trials(deepcopy=False)]
        chosen = {}
        if "method" in search_space:
            stated = trial.system_attrs.get("fixed_params", {}).get("method")
            self._method = chosen["method"] = stated or self._drawn_method(study)
        space = self.methods[self._method or next(iter(self.methods))]
        fills = (space.cost == "quick" or space.plain) and not space.given and self.selection.headroom is None
        if search_space and fills and self._random.random() > BRED and (child := self._in_widest_hole(study)):
            return child
        for _ in range(20):
            if not (child := super().sample_relative(study, trial, search_space)):
                break
            if not any((child | chosen).items() <= params for params in earlier):
                return child | chosen
        return chosen  # Optuna then draws every other parameter at random.

    def _drawn_method(self, study: optuna.Study) -> str:
        complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        fit = [trial.params["method"] for trial in self.selection.parents(complete, 2 * self.parents)]
        shares = {name: QUICK_SHARES if space.cost == "quick" else 1 for name, space in self.methods.items()}
        shares |= dict.fromkeys(teachers(self.methods), 0)
        draws = [name for name in (*self.methods, *fit) for _ in range(shares[name])]
        return draws[self._random.integers(len(draws))]

    def _in_widest_hole(self, study: optuna.Study) -> dict[str, Any] | None:
        asked = [
            trial for trial in study.get_trials(deepcopy=False) if trial.params.get("method") == self._method
        ]
        complete = (trial for trial in asked if trial.state == TrialState.COMPLETE)
        if not (useful := [trial for trial in complete if trial.values[0] >= self.selection.least_utility]):
            return None
        costs = np.array([trial.values for trial in useful]) * TO_COSTS
        return fill_hole(useful, costs, self.selection.reference(costs), asked, self._random)


def sampler(
    name: str, population: int, seed: int, selection: Selection, methods: Mapping[str, MethodSpace]
) -> optuna.samplers.BaseSampler:
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        genetic: dict[str, Any] = {
            "population_size": population,
            "crossover": nsgaii.SBXCrossover(),
            "crossover_prob": 1.0,
            "seed": seed,
        }
        match name:
            case "nsga2":
                # Optuna's usual mutation is so slight that a few generations never leave their parents.
                mutation = nsgaii.PolynomialMutation(eta=1)
                return NSGAII(selection, methods, mutation=mutation, mutation_prob=0.25, **genetic)
            case "nsga3":
                return optuna.samplers.NSGAIIISampler(**genetic)
            case "tpe":
                return optuna.samplers.TPESampler(n_startup_trials=2, constant_liar=True, seed=seed)
            case "gp":
                return optuna.samplers.GPSampler(n_startup_trials=2, seed=seed)
            case _:
                return optuna.samplers.RandomSampler(seed)
