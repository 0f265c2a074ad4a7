"""Picking one model: by its number, by limits, or by preference. No rule reads a test figure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from hpo.config.file import StudyFile
from hpo.config.limits import Limits
from hpo.front.choice import best, cautious, compromise, csr
from hpo.front.front import Front
from hpo.front.objectives import favourable_note, objectives_of
from hpo.front.pareto_testing import headroom
from hpo.front.records import Record
from trainers.errors import InputError
from trainers.plugins import is_plugin


@dataclass(frozen=True)
class Pick:
    record: Record
    reason: str
    """A sentence that says how the model was picked."""
    by_default: bool = False
    """Whether a fixed rule picked it on validation rows, with no test figure in view."""


def pick(
    front: Front,
    *,
    trial: int | None = None,
    max_gap: float | None = None,
    max_attacker: float | None = None,
    min_impact_ratio: float | None = None,
    prefer: Sequence[float] | None = None,
) -> Pick:
    """By whichever one rule is given; without any, the recommended model."""
    limits = Limits.model_construct(gap=max_gap, attacker=max_attacker, impact_ratio=min_impact_ratio)
    if (trial is not None) + bool(limits) + (prefer is not None) > 1:
        raise InputError("Pick in one way only: by --trial, by limits such as --max-gap, or by --prefer.")
    if trial is not None:
        return _numbered(front, trial)
    if not front.recommended:
        raise InputError(explain_empty(front))
    if limits:
        return within(front, checked_limits(front.definition.file, limits))
    if prefer is None:
        return Pick(front.recommended, _by_default(front, front.recommended), by_default=True)
    return Pick(
        preferred(front, prefer),
        "On validation rows it has the best CSR, with utility, fairness and privacy weighted "
        f"{' : '.join(f'{weight:g}' for weight in prefer)}.",
    )


def preferred(front: Front, weights: Sequence[float]) -> Record:
    """The member of the front with the best CSR, each objective being scaled over the whole study."""
    if len(weights) != 3 or not all(0 <= weight < math.inf for weight in weights) or not any(weights):
        raise InputError(
            "--prefer needs three weights, for utility, fairness and privacy, that are not negative and "
            "not all 0. Write, say, --prefer 0.6,0.2,0.2."
        )
    scores = csr([record.result.validation for record in front.records], weights)
    by_trial = dict(zip((record.trial for record in front.records), scores.tolist(), strict=True))
    return max(front.members, key=lambda record: by_trial[record.trial])


def picks(front: Front) -> dict[str, Record]:
    """The recommended model, and among those shown the best in each objective, on validation rows."""
    if not front.recommended:
        return {}
    roles = {"utility": "most useful", "fairness_gap": "fairest", "attacker_accuracy": "most private"}
    return {"recommended": front.recommended} | {
        roles[key]: best(front.shown, key) for key in objectives_of(front.definition)
    }


def explain_empty(front: Front) -> str:
    if not front.records:
        return "The front is empty: no trial is complete yet. See `hpo status`."
    if not (front.baseline and front.references):
        return "The front is empty until the baseline, against which all models are judged, is complete."
    validation, guess = front.baseline.result.validation, front.references.validation.guess_utility
    shown = validation.reading("utility")
    low, high = shown.ends(*validation.intervals.utility)
    return (
        "The front is empty: the baseline does no better than guessing, so no model counts as useful. On "
        f"validation rows its {shown.word} is {shown(validation.utility):.3f} ({low:.3f} to {high:.3f}), and "
        f"guessing gives {shown(guess):.3f}. Train for more epochs or on more rows, or see `hpo check` and "
        "`hpo front --all`."
    )


def _numbered(front: Front, trial: int) -> Pick:
    record = next((record for record in front.records if record.trial == trial), None)
    if record is None:
        name = front.definition.file.name
        raise InputError(f"{name!r} has no complete trial {trial}. See `hpo front --study {name} --all`.")
    if front.baseline_guesses:
        status = "It is not shown to be useful: the study's baseline does no better than guessing."
    elif front.useless(record):
        status = "It is left off the front as useless: it does little or no better than guessing."
    else:
        status = f"It is {'' if record in front.members else 'not '}on the front."
    return Pick(record, f"It was chosen by its number. {status}")


def _by_default(front: Front, record: Record) -> str:
    limits, guarantee = front.definition.file.limits, front.guarantee
    if not limits:
        return _as_compromise(front)
    if guarantee and front.withdrawal:
        return "The test of the study's limits picked it, though that test guarantees nothing."
    if guarantee and guarantee.trial == record.trial:
        return "It is the most useful model that passed the test of the study's limits."
    if guarantee:
        return "It was the likeliest to pass the test of the study's limits, and failed it."
    if front.testing_order:
        if headroom(record, front.definition) < 0:
            return "On validation rows it is the likeliest to pass the study's limits, and yet may well fail."
        return "On validation rows it is the most useful model that is expected to pass the study's limits."
    if limits.excess(cautious(record.result.validation)):
        return "No model is shown to meet the study's limits on validation rows, and it is the nearest."
    return within(front, limits).reason


def _as_compromise(front: Front) -> str:
    objectives = objectives_of(front.definition)
    ratio = front.definition.file.metrics.gap == "impact_ratio"
    ideals = {"fairness_gap": "an impact ratio of 1" if ratio else "no gap", "attacker_accuracy": "no leak"}
    cautious_end = "The ratio counts at its lower" if ratio else "The gap counts at its upper"
    ideal = " and ".join(words for key, words in ideals.items() if key in objectives)
    among = " among the models that do not level down" * any(map(front.levels_down, front.members))
    sentences = [
        f"On validation rows it is the best compromise{among}: the nearest to the best utility with {ideal}.",
        f"{cautious_end} confidence limit." * ("fairness_gap" in objectives),
        "It is a plain model, and takes the place of a post-processed one that is not clearly better."
        * bool(
            front.baseline
            and front.plain_instead(compromise(front.qualified, front.baseline, front.references))
        ),
        "Models that miss the study's positive rate are passed over."
        * any(map(front.misses_rate, front.members)),
        favourable_note(front.definition),
    ]
    return " ".join(filter(None, sentences))


def checked_limits(file: StudyFile, limits: Limits) -> Limits:
    limits.refuse_absent(file.data)
    if file.metrics.gap == "impact_ratio" and limits.gap is not None:
        raise InputError(
            "The study's gap is the impact ratio. In place of --max-gap, give --min-impact-ratio."
        )
    if file.metrics.gap != "impact_ratio" and limits.impact_ratio is not None:
        raise InputError(f"The study's gap is {file.metrics.gap!r}, not the impact ratio. Give --max-gap.")
    if not 0 <= (limits.impact_ratio or 0) <= 1:
        raise InputError(f"The impact ratio cannot be limited to {limits.impact_ratio:g}. Write, say, 0.8.")
    widest = math.inf if file.data.regression or is_plugin(file.metrics.gap) else 1
    for name, limit, most in limits.beside(widest, 1):
        if not 0 <= limit <= most:
            raise InputError(
                f"The {name} cannot be limited to {limit:g}. Write a share, such as 0.05 for 5%."
            )
    return limits


def within(front: Front, limits: Limits) -> Pick:
    """By upper confidence limits on validation rows, which guarantee nothing."""
    nearest = front.nearest(limits)
    upper = cautious(nearest.result.validation)
    found = limits.proved(upper.fairness_gap, upper.attacker_accuracy).replace(" ≤", "").replace(" ≥", "")
    ends = "upper confidence limits" if limits.impact_ratio is None else "confidence limits"
    utility = objectives_of(front.definition)["utility"].reading
    if limits.excess(upper):
        raise InputError(
            f"No useful model has {ends} on validation rows that meet {limits}. "
            f"The nearest is trial {nearest.trial}, with {found}, at {utility.word} "
            f"{utility(nearest.result.validation.utility):.3f}. Loosen the limits, or take "
            f"--trial {nearest.trial}."
        )
    return Pick(
        nearest,
        f"On validation rows it is the most useful model whose {ends} ({found}) "
        f"meet {limits}. Those rows also drove the search, so this is no guarantee: see its test figures.",
    )
