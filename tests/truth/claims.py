"""What the product says of a model, held against the truth. To add a claim, write a function with `@claim`.

It returns whether the claim holds, or None where none was made. Each may fail 5% of the time.
"""

import re
from dataclasses import dataclass, field, replace

from tests.truth.oracle import Truth

CLAIMS = {}


@dataclass(frozen=True)
class Said:
    subject: str
    """Which model, and who spoke of it."""
    figures: dict | None = None
    """As JSON has them: the objectives, and their `intervals`."""
    bound: float | None = None
    limits: dict = field(default_factory=dict)
    """Those that are guaranteed."""
    verdicts: dict = field(default_factory=dict)
    baseline: Truth | None = None
    """What the verdicts compare with."""
    paragraphs: tuple = ()


def claim(holds):
    CLAIMS[holds.__name__] = holds
    return holds


def _inside(said, truth, objective):
    if not said.figures or (value := getattr(truth, objective)) is None:
        return None
    low, high = said.figures["intervals"][objective]
    return low - 1e-9 <= value <= high + 1e-9


def _reach(said):
    """The attacker's figure with its sampling error. A very wide interval does not excuse a low figure."""
    return min(said.figures["intervals"]["attacker_accuracy"][1], said.figures["attacker_accuracy"] + 0.1)


def _named(said, truth, pattern):
    """A promise is about everyone, as they are drawn, unless it says otherwise wherever it is made."""
    promises = [text for text in said.paragraphs if re.search(pattern, text)]
    assert promises, f"Nothing matches {pattern!r} in {said.paragraphs}"
    known, balanced = (all(words in text for text in promises) for words in ("known", "count equally"))
    truth = truth if known else truth.everyone
    return truth if balanced else truth.unbalanced


@claim
def utility(said, truth):
    return _inside(said, truth, "utility")


@claim
def gap(said, truth):
    return _inside(said, truth, "fairness_gap")


def _of_a_finding(said, truth, objective):
    """Each finding's interval holds for it alone. The last one's stands for all."""
    if not (said.figures and truth.findings):
        return None
    *_, figures = said.figures["findings"]
    return _inside(replace(said, figures=figures), truth.findings[figures["name"]], objective)


@claim
def finding_utility(said, truth):
    return _of_a_finding(said, truth, "utility")


@claim
def finding_gap(said, truth):
    return _of_a_finding(said, truth, "fairness_gap")


@claim
def attacker(said, truth):
    return _inside(said, truth, "attacker_accuracy")


@claim
def bound(said, truth):
    if said.bound is None:
        return None
    return _named(said, truth, r"[Nn]o attacker|on your word").attacker_accuracy <= said.bound


@claim
def guarantee(said, truth):
    if not said.limits:
        return None
    named = _named(said, truth, r"^\W*Guaranteed")
    figures = {"gap": named.fairness_gap, "attacker": named.attacker_accuracy}
    limits = {name: limit for name, limit in said.limits.items() if limit is not None}
    if "impact_ratio" in limits:
        limits["gap"] = 1 - limits.pop("impact_ratio")
    return all(figures[name] <= limit for name, limit in limits.items())


@claim
def look_up(said, truth):
    """The attacker on a continuous release is a lower limit, but it must find what is plain to find."""
    return _reach(said) >= truth.look_up_table if said.figures else None


@claim
def learner(said, truth):
    return _reach(said) >= truth.outside_learner if said.figures and truth.continuous else None


@claim
def verdicts(said, truth):
    """No "better" or "worse" points the wrong way. A decision's leak is compared with a decision's."""
    right = []
    for objective, verdict in said.verdicts.items():
        baseline = said.baseline
        if objective == "attacker_accuracy" and baseline.continuous:
            baseline = baseline.decision_alone
        if verdict in ("better", "worse") and (value := getattr(truth, objective)) is not None:
            gain = (value - getattr(baseline, objective)) * (1 if objective == "utility" else -1)
            right.append(gain > 0 if verdict == "better" else gain < 0)
    return all(right) if right else None
