"""Where a method's front has its widest hole, which is where a cheap trial adds most."""

import math
from collections.abc import Sequence
from typing import Any

import moocore
import numpy as np
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import FrozenTrial

from hpo.search.space import Params
from trainers.values import Floats

PAIRS = 200
"""At most so many are weighed for one trial."""


def fill_hole(
    complete: Sequence[FrozenTrial],
    costs: Floats,
    reference: Floats,
    asked: Sequence[FrozenTrial],
    rng: np.random.Generator,
) -> Params | None:
    """The parameters midway between the two trials of the front whose mean `costs` add most hypervolume.

    A front of weighted sums is convex, so such a trial does about that well, or better. `asked` holds the
    unfinished trials too. One of those that lies midway counts as having filled its hole.
    """
    members = np.flatnonzero(moocore.is_nondominated(costs))
    first, second = members[np.array(np.triu_indices(len(members), 1))]
    front, middles = costs[members], (costs[first] + costs[second]) / 2
    spaces = complete[0].distributions
    finished = {
        tuple(trial.params.get(name) for name in spaces): trial.state.is_finished() for trial in asked
    }
    holes = []
    for pair in rng.permutation(len(middles))[: 5 * PAIRS]:
        one, other = complete[first[pair]].params, complete[second[pair]].params
        point = tuple(_midway(one[name], other[name], space) for name, space in spaces.items())
        if point not in finished:
            holes.append((point, middles[pair]))
        elif not finished[point]:
            front = np.vstack([front, middles[pair]])
    volume = moocore.Hypervolume(ref=reference)
    holes = [(point, middle) for point, middle in holes if (middle < front).any(1).all()][:PAIRS]
    if not holes:
        return None
    point, _ = max(holes, key=lambda hole: volume(np.vstack([front, hole[1]])))
    return dict(zip(spaces, point, strict=True))


def _midway(one: Any, other: Any, space: BaseDistribution) -> Any:
    """Of two choices, the first."""
    if one == other or not isinstance(space, FloatDistribution | IntDistribution):
        return one
    middle = math.sqrt(one * other) if space.log else (one + other) / 2
    return round(middle) if isinstance(space, IntDistribution) else middle
