"""What must be said of a model that estimates an attribute, or was fitted to erase one."""

from collections.abc import Iterable

from hpo.config.definition import Definition
from hpo.front import earlier
from hpo.front.records import Record
from trainers.metrics.results import AttributeEstimate, Disclosure

COLUMNS_NAMED = 3
MINOR = 0.2
"""A column that changes less than this share of what the first one changes is not named."""


def disclosures(definition: Definition, record: Record) -> list[str]:
    """The most important sentence comes first."""
    sentences, file, recipe = [], definition.file, record.recipe
    disclosure, method = record.result.disclosure, definition.methods[recipe.method]
    if names := _estimated(definition, record):
        sentences.append(
            f"{_use(definition, record)} {_estimates(names, disclosure or Disclosure(), plain=method.plain)}."
        )
    erases = method.erases or file.task in ("verification", "perturbation", "embedding")
    if erases and recipe.beta > 0:
        sentences.append(
            f"The erasure holds only for people like those it was fitted to: for others, the release can "
            f"give {file.data.private.title} away."
        )
    if method.decides_by_estimates and disclosure and disclosure.columns:
        column, share = next(iter(disclosure.columns.items()))
        percent = f"{share:.0%}" if share >= 0.01 else "under 1%"
        estimates = "estimates rest" if len(names) > 1 else "estimate rests"
        decisions = "decisions that it was taught" if method.plain else "decisions"
        sentences.append(
            f"{'The' if method.plain else 'Its'} {estimates} most on {column}. Shuffling that column, for "
            f"the estimation alone, changes {percent} of the {decisions}."
        )
    if names and method.plain:
        sentences.append(
            f"It holds no separate classifier of {_listed(names)}, but it leans on proxies: what its score "
            f"adds to an ordinary model’s can give {'them' if len(names) > 1 else 'it'} away."
        )
    elif names:
        sentences.append(
            f"Whoever holds the exported files can extract the classifier{'s' * (len(names) > 1)} of "
            f"{_listed(names)}, and apply {'them' if len(names) > 1 else 'it'} to anyone’s inputs."
        )
    return [*sentences, *earlier.exact_cuts(definition, record, estimates=bool(names))]


def estimation_in_brief(definition: Definition, record: Record) -> str:
    """Empty if the model estimates no attribute."""
    names = _estimated(definition, record)
    return f"{_use(definition, record)} estimating {_listed(names)}." if names else ""


def _estimated(definition: Definition, record: Record) -> list[str]:
    if disclosure := record.result.disclosure:
        return list(_best(disclosure.estimates))
    return earlier.estimated_attributes(definition, record)


def _use(definition: Definition, record: Record) -> str:
    if definition.methods[record.recipe.method].plain:
        return "It learnt to decide partly by"
    decides = definition.methods[record.recipe.method].decides_by_estimates
    return "It decides partly by" if decides else "It adjusts each release by"


def _estimates(names: list[str], disclosure: Disclosure, *, plain: bool) -> str:
    whose = ("" if len(names) > 1 else "an ") if plain else "its "
    phrase = f"{whose}{'estimates' if len(names) > 1 else 'estimate'} of {_listed(names)}"
    if estimates := _best(disclosure.estimates).values():
        phrase += f" (balanced accuracy {_listed(f'{estimate.accuracy:.2f}' for estimate in estimates)})"
    least = MINOR * max(disclosure.columns.values(), default=0)
    if columns := [name for name, share in disclosure.columns.items() if share >= least][:COLUMNS_NAMED]:
        return f"{phrase}, drawn mostly from {_listed(columns)}"
    return f"{phrase}, drawn from its inputs"


def _best(estimates: Iterable[AttributeEstimate]) -> dict[str, AttributeEstimate]:
    """An attribute that is both sensitive and private is estimated twice. The better estimate counts."""
    best: dict[str, AttributeEstimate] = {}
    for estimate in estimates:
        best[estimate.name] = max(best.get(estimate.name, estimate), estimate, key=lambda one: one.accuracy)
    return best


def _listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
