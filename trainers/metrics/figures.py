"""The three objectives of one split, put together."""

from collections.abc import Mapping

from trainers.metrics.decisions import Fairness
from trainers.metrics.leak import Leak
from trainers.results import Figures, Intervals


def figures(fairness: Fairness, leak: Leak, extra: Mapping[str, float] = {}) -> Figures:
    if leak.with_cell_weights is not None:
        extra = {**extra, "attacker, cells weighted equally": leak.with_cell_weights}
    by_attribute = {f"attacker on {name}": accuracy for name, accuracy in leak.by_attribute.items()}
    return Figures(
        utility=fairness.utility,
        fairness_gap=fairness.gap,
        attacker_accuracy=leak.accuracy,
        intervals=Intervals(
            utility=fairness.utility_interval,
            fairness_gap=fairness.gap_interval,
            attacker_accuracy=leak.interval,
        ),
        groups=fairness.groups,
        attackers=leak.attackers,
        attacker_tpr=leak.tpr if leak.attackers else None,
        attacker_curve=leak.curve,
        extra={**extra, **by_attribute},
    )
