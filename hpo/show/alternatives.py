"""What a search tried, and what it found beside the user's own model: the record that a reviewer asks for."""

from collections.abc import Iterator

from hpo.front.compare import Baseline, Estimate
from hpo.front.front import Front, is_users_model
from hpo.front.objectives import objectives_of
from hpo.front.records import Record
from trainers.display import Table, many
from trainers.ranges import Choice, Domain

DEPARTURE = 0.08
"""A refit on other rows changes some decisions too, but seldom this share."""


def searched(front: Front) -> Table:
    """Each method's parameters, with the values that its complete trials took."""
    rows = []
    for method, space in front.definition.methods.items():
        recipes = [record.recipe for record in front.records if record.recipe.method == method]
        for name, domain in space.parameters.items():
            given, values = space.given.get(name), {recipe.parameters.get(name) for recipe in recipes}
            heading = f"{method} ({many(len(recipes), 'trial')})"
            rows.append(
                [heading, name, _worded(domain), f"{len(values):,}", "" if given is None else str(given)]
            )
    return Table(["method", "parameter", "searched", "values tried", "as given"], rows, words=(0, 1, 2, 4))


def departure(front: Front) -> str:
    """Empty unless the baseline is a poor stand-in for the fitted model that the user gave."""
    disclosure = front.baseline and front.baseline.result.disclosure
    if not (disclosure and (share := disclosure.departure or 0) > DEPARTURE):
        return ""
    return (
        f"The baseline decides {share:.0%} of validation rows otherwise than the fitted model that you gave. "
        "That model may have seen those rows, or been told more in fit, so nothing here compares with it."
    )


def outcome(front: Front, record: Record) -> str:
    """Whether the model is a better alternative to the user's. Empty if the study cannot tell."""
    baseline, objectives = Baseline.of(front), objectives_of(front.definition)
    if not (baseline and is_users_model(baseline.records[0], front.definition)) or departure(front):
        return ""
    among = many(len(front.records), "trial")
    failed = front.guarantee.trial is None if front.guarantee else not front.testing_order
    if failed and front.definition.file.data.calibration and record is front.recommended:
        return f"No better alternative that meets the study’s limits was found in {among}."
    verdicts = {each.name: baseline.compare(record, key)[1] for key, each in objectives.items()}
    better, worse = ([name for name in verdicts if verdicts[name] == side] for side in ("better", "worse"))
    if not better or record in baseline.records:
        if record is not front.recommended:
            return "It is no better alternative to your model." * (record not in baseline.records)
        tested = f": on test rows, trial {record.trial} is clearly better in nothing"
        tested *= record not in baseline.records
        return f"No better alternative to your model was found in {among}{tested}."
    price = f"clearly worse in {' and '.join(worse)}" if worse else "clearly worse in nothing"
    against = f"Against your model{' fitted again' * bool(front.definition.file.model.estimator)}"
    return f"{against}, on test rows, it is clearly better in {' and '.join(better)}, and {price}."


def price_against_tuning(front: Front, record: Record) -> Iterator[str]:
    """A model as it was given may be badly tuned, which would hide some of the price of fairness."""
    if (
        not (front.baseline and (tuned := front.tuned))
        or departure(front)
        or not (record.recipe.alpha or record.recipe.beta)
    ):
        return
    ours, given, best = (each.result.test for each in (record, front.baseline, tuned))
    yield (
        f"Tuning alone (trial {tuned.trial}) beats your model on validation rows. On test rows its "
        f"{objectives_of(front.definition)['utility'].name} is {Estimate.of(best, 'utility')}, and your "
        f"model’s {Estimate.of(given, 'utility')}. So this model’s price is "
        f"{given.utility - ours.utility:.3f} against your model as given, and "
        f"{best.utility - ours.utility:.3f} against it as tuned."
    )


def _worded(domain: Domain) -> str:
    if isinstance(domain, Choice):
        return ", ".join(map(str, domain.values))
    return f"{domain.low:g} to {domain.high:g}{', on a log scale' * domain.log}"
