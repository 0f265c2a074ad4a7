"""What must be said of a model that estimates an attribute, or was fitted to erase one."""

from collections.abc import Iterable

from hpo.config.definition import Definition
from hpo.front.objectives import private_name
from hpo.front.records import Record
from trainers.disclosure import AttributeEstimate, Disclosure

NAMED = 3
"""The most columns that a sentence names."""
MINOR = 0.2
"""A column that changes less than this share of what the first one changes is not named."""


def disclosures(definition: Definition, record: Record) -> list[str]:
    """Sentences for the summary, the most important first."""
    sentences, file, recipe = [], definition.file, record.recipe
    disclosure = record.result.disclosure
    names = list(_best(disclosure.estimates)) if disclosure else _estimated_by_recipe(definition, record)
    if names:
        sentences.append(_estimation(recipe.method, names, disclosure or Disclosure()))
    erases = recipe.method == "matching" or file.task in ("verification", "perturbation", "embedding")
    if erases and recipe.beta > 0:
        sentences.append(
            f"The erasure holds only for people like those it was fitted to: for others, the release can "
            f"give {private_name(definition)} away."
        )
    if recipe.method == "postprocess" and disclosure and disclosure.columns:
        column, share = next(iter(disclosure.columns.items()))
        percent = f"{share:.0%}" if share >= 0.01 else "under 1%"
        sentences.append(
            f"Estimating from another person’s value of {column} changes {percent} of its decisions."
        )
    if names:
        sentences.append(
            f"Whoever holds the exported files can take out the classifier{'s' * (len(names) > 1)} of "
            f"{_listed(names)}, and apply {'them' if len(names) > 1 else 'it'} to anyone’s inputs."
        )
    has_trees = recipe.method == "postprocess" and not file.data.has_images and (names or not file.data.score)
    if has_trees and file.data.format < 3:
        sentences.append(
            "An earlier release fitted its trees, whose cuts can give away single training people’s exact "
            "amounts. A new study rounds them."
        )
    return sentences


def _estimation(method: str, names: list[str], disclosure: Disclosure) -> str:
    verb = "It decides partly" if method == "postprocess" else "It adjusts each release"
    sentence = f"{verb} by its {'estimates' if len(names) > 1 else 'estimate'} of {_listed(names)}"
    if estimates := _best(disclosure.estimates).values():
        sentence += f" (balanced accuracy {_listed(f'{estimate.accuracy:.2f}' for estimate in estimates)})"
    least = MINOR * max(disclosure.columns.values(), default=0)
    if columns := [name for name, share in disclosure.columns.items() if share >= least][:NAMED]:
        return f"{sentence}, drawn mostly from {_listed(columns)}."
    return f"{sentence}, drawn from its inputs."


def _best(estimates: Iterable[AttributeEstimate]) -> dict[str, AttributeEstimate]:
    """An attribute that is both sensitive and private is estimated twice. The better estimate counts."""
    best: dict[str, AttributeEstimate] = {}
    for estimate in estimates:
        best[estimate.name] = max(best.get(estimate.name, estimate), estimate, key=lambda one: one.accuracy)
    return best


def _estimated_by_recipe(definition: Definition, record: Record) -> list[str]:
    """For a trial of an earlier release, which stored no disclosure."""
    recipe, data = record.recipe, definition.file.data
    if recipe.method not in ("postprocess", "matching"):
        return []
    by_group = recipe.alpha > 0 and (recipe.method == "postprocess" or definition.file.task == "verification")
    used = (data.sensitive, by_group), (data.private, recipe.beta > 0)
    return list(dict.fromkeys(attribute.title for attribute, weighed in used if weighed and attribute.parts))


def _listed(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last
