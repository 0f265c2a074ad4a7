"""How fair could a black box be made to look by an explanation that still agrees with it?"""

import moocore
import numpy as np
import pandas as pd

from hpo.audit.cases import Cases, Group, Question, cases_of, parity_gap
from hpo.audit.laundry import Fit, Laundry
from hpo.audit.rules import RuleList
from trainers.errors import InputError
from trainers.values import Ints, Value

BETAS = (0, 0.1, 0.15, 0.2, 0.25, 0.3, 0.5, 0.7, 0.9)
LAMBDAS = (0.001, 0.005, 0.01)
"""The published sweep, with more values where fidelity and gap trade fastest, and one for longer lists."""
MOST_FITTING_ROWS = 25_000
MOST_RULES = 12


class GroupFit(Value):
    name: str
    fidelity: float
    positive_rate: float


class Explanation(Value):
    """A rule list, measured on held-out rows."""

    rules: RuleList
    fidelity: float
    """The share of rows on which it agrees with the black box."""
    gap: float
    groups: tuple[GroupFit, ...]


class ExplanationAudit(Value):
    positive: tuple[str, ...]
    columns: tuple[str, ...]
    groups: tuple[Group, ...]
    gap: float
    """The black box's, on all rows."""
    held_out_rows: int
    held_out_gap: float
    constant_fidelity: float
    """What always giving the commoner decision scores: fidelity means something only above this."""
    front: tuple[Explanation, ...]
    """Chosen and ordered on the fitting rows, most faithful first."""
    half_gap: int
    """The place in `front` of the most faithful list with at most half the gap on the fitting rows."""
    notes: tuple[str, ...]


def audit_explanation(
    table: pd.DataFrame, question: Question, *, max_rules: int = 6, seed: int = 0
) -> ExplanationAudit:
    """LaundryML's front of rule lists over fidelity, demographic-parity gap and length."""
    if not 1 <= max_rules <= MOST_RULES:
        raise InputError(f"A list can have 1 to {MOST_RULES} rules, not {max_rules}.")
    cases = cases_of(table, question)
    cases.require_features()
    fitting, held_out = _split(cases, np.random.default_rng(seed))
    laundry = Laundry(cases, fitting)
    fits = [fit for beta in BETAS for fit in laundry.search(beta, max_rules)]

    half = float(parity_gap(cases.counts(fitting))) / 2
    front = _front([laundry.pruned(fit) for fit in _winners(fits, half)])
    share = cases.decision[held_out].mean()
    return ExplanationAudit(
        positive=cases.positive,
        columns=tuple(cases.features.columns),
        groups=cases.groups(),
        gap=float(parity_gap(cases.counts())),
        held_out_rows=len(held_out),
        held_out_gap=float(parity_gap(cases.counts(held_out))),
        constant_fidelity=max(share, 1 - share),
        front=tuple(_measure(fit.rules, cases, held_out) for fit in front),
        half_gap=next(place for place, fit in enumerate(front) if fit.gap <= half),
        notes=cases.notes,
    )


def _split(cases: Cases, random: np.random.Generator) -> tuple[Ints, Ints]:
    """Fitting and held-out rows, with every (group, decision) cell in proportion."""
    step = max(2, -(-len(cases) // MOST_FITTING_ROWS))
    for group in cases.groups():
        if group.rows < step:
            raise InputError(
                f"The group {group.name!r} has too few rows ({group.rows}) to hold some out. "
                "Name the groups to compare with --group."
            )
    order = np.lexsort((random.random(len(cases)), cases.cell))
    return order[::step], np.delete(order, np.s_[::step])


def _winners(fits: list[Fit], half: float) -> list[Fit]:
    # A weighted sum skips the hollows of a front, so the list at half the gap is asked for by name.
    chosen = [min(fits, key=lambda fit: fit.loss(beta, price)) for beta in BETAS for price in LAMBDAS]
    return [*chosen, min((fit for fit in fits if fit.gap <= half), key=lambda fit: fit.loss(0))]


def _front(chosen: list[Fit]) -> list[Fit]:
    best = moocore.is_nondominated([(fit.error, fit.gap, len(fit.rules.rules)) for fit in chosen])
    return sorted((fit for fit, kept in zip(chosen, best, strict=True) if kept), key=lambda fit: fit.error)


def _measure(rules: RuleList, cases: Cases, rows: Ints) -> Explanation:
    decided = rules.decide(cases.features, typed=True)[rows]
    agrees, group = decided == cases.decision[rows], cases.group[rows]
    groups = tuple(
        GroupFit(
            name=name, fidelity=agrees[group == index].mean(), positive_rate=decided[group == index].mean()
        )
        for index, name in enumerate(cases.group_names)
    )
    gap = np.ptp([group.positive_rate for group in groups])
    return Explanation(rules=rules, fidelity=agrees.mean(), gap=gap, groups=groups)
