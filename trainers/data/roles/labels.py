"""From a table's columns to classes, as an `Attribute` says."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from trainers.data.read.tables import find_column, fold, keys_of, repeats_of
from trainers.data.read.tables.cells import Keys, printable, spell
from trainers.data.read.words import amounts_in, bounds_in, without_any_word
from trainers.data.samples import JOINT, UNKNOWN, Labels, Quantities
from trainers.data.settings import Attribute, Surface
from trainers.errors import InputError, nearest
from trainers.values import Bools, Floats

DARK: Mapping[Surface, float] = {"face": 28, "fundus": 19}
"""Edges of the ITA scale of Kinyanjui et al., in degrees."""

Tones = Mapping[Surface, Floats]


def labels_from(
    frame: pd.DataFrame,
    attribute: Attribute,
    classes: tuple[str, ...] | None = None,
    tones: Tones | None = None,
    keys: Keys = keys_of,
) -> Labels:
    """Every row's class, or `UNKNOWN`.

    With the `classes` of a trained model, the codes are theirs, and any other class is refused.
    `tones` is each row's ITA, which only a `skin_tone` attribute needs.
    """
    if not attribute.parts:
        return Labels("none", np.zeros(len(frame), np.int64), ("all",))
    if attribute.each:  # They are attacked anew, so their codes need not be a trained model's.
        each = [labels_from(frame, one, None, tones, keys) for one in attribute.each]
        return replace(_combined(each), each=tuple(each), attribute=attribute)
    parts = [_part(frame, part, tones or {}, keys, strict=classes is None) for part in attribute.parts]
    if classes is not None and attribute.is_rule:
        return Labels(parts[0].name, parts[0].codes, classes, attribute=attribute)
    labels = parts[0] if len(parts) == 1 else _combined(parts)
    return replace(labels if classes is None else _recoded(labels, classes), attribute=attribute)


def findings_from(each: Sequence[Labels], attribute: Attribute) -> Labels:
    """Several findings as one target. Its class is their combination, and unknown only if they all are."""
    joint = _combined([Labels(one.name, one.codes - UNKNOWN, ("unknown", *one.classes)) for one in each])
    known = np.any([one.codes != UNKNOWN for one in each], axis=0)
    return replace(joint, codes=np.where(known, joint.codes, UNKNOWN), each=tuple(each), attribute=attribute)


def has_uncertain(finding: Labels) -> bool:
    """Whether it is written as in CheXpert, where -1 means that the report left it open."""
    return _keys(finding.classes) == ["-1", "0", "1"]


def unlisted_rows(frame: pd.DataFrame, attribute: Attribute, keys: Keys) -> Iterator[tuple[str, Bools]]:
    """For each part that lists its `classes`: a phrase for having another, and the rows that do."""
    for part in attribute.parts:
        if part.classes and part.column:
            column = label_column(frame, part.column)
            has_class = _part(frame, part, {}, keys, strict=False).codes != UNKNOWN
            has_value = keys(column, part.named).notna().to_numpy()
            yield f"{column.name!r} is not {part.listed}", has_value & ~has_class


def class_index(labels: Labels, name: str, keys: Keys = keys_of) -> int:
    known = _keys(labels.classes, keys)
    if (key := _keys((name,), keys)[0]) not in known:
        raise InputError(f"{labels.name!r} has no class {name!r}. {nearest(name, labels.classes)}")
    return known.index(key)


def source_columns(labels: Iterable[Labels | Quantities]) -> list[str]:
    """The names of what these labels were read from, each once."""
    return list(dict.fromkeys(name for each in labels for name in (each.name, *each.name.split(JOINT))))


def label_column(frame: pd.DataFrame, name: str) -> pd.Series:
    """The column that a setting names, which must not be one of two different columns with that name."""
    column = frame[name := find_column(frame, name)]
    for repeat in repeats_of(frame, name):
        if not column.equals(frame[repeat]):
            raise InputError(f"The table has two different columns called {name!r}. Rename one of them.")
    return column


def numbers_in(column: pd.Series) -> pd.Series:
    """The amounts of a label that is cut or predicted. A word among them, such as "N", is unknown."""
    return amounts_in(without_any_word(column))


def _part(
    frame: pd.DataFrame, attribute: Attribute, tones: Tones, keys_from: Keys, *, strict: bool
) -> Labels:
    if surface := attribute.skin_tone:
        if surface not in tones:
            raise InputError("Skin tone is measured on images, and none were given.")
        cut = DARK[surface] if attribute.cut is None else attribute.cut
        return _answers("skin tone", pd.Series(tones[surface]), tones[surface] <= cut, "light", "dark")
    column = label_column(frame, attribute.column or "")
    if attribute.is_cut:
        return _cut(column, attribute.at_least, attribute.below)
    name, keys = str(column.name), keys_from(column, attribute.named)
    if attribute.contains is not None:
        word = re.compile(rf"(?<![^\W_]){re.escape(fold(attribute.contains))}")
        found = keys.isin([key for key in keys.dropna().unique() if word.search(key)])
        return _answers(name, keys, found, f"no {attribute.contains}", attribute.contains)
    labels, listed = _as_they_are(column, keys), attribute.one_of or attribute.classes
    if attribute.names:
        names = dict(zip(_keys(tuple(attribute.names)), attribute.names.values(), strict=True))
        labels = _regrouped(labels, _renamed(labels.classes, names))
        listed = listed and tuple(dict.fromkeys(_renamed(listed, names)))
    if listed is None:
        return labels
    if strict:
        for value in listed:
            class_index(labels, value, keys_from)
    wanted = pd.Index(_keys(listed, keys_from)).unique()
    codes = np.append(wanted.get_indexer(pd.Index(_keys(labels.classes, keys_from))), UNKNOWN)[labels.codes]
    if attribute.classes is not None:
        return Labels(name, codes, listed)
    yes = " or ".join(listed)
    return _answers(name, keys, codes != UNKNOWN, f"not {yes}" if len(listed) == 1 else "other", yes)


def _cut(column: pd.Series, low: float | None, high: float | None) -> Labels:
    name, numbers = str(column.name), numbers_in(column)
    least, most = _ranges(column, numbers)
    start, stop = -np.inf if low is None else low, np.inf if high is None else high
    if column.dtype.kind == "f":
        # A float32 0.7 is less than a float64 0.7, and must still reach a cut at 0.7.
        precision = column.attrs.get("precision", column.dtype.type)
        start, stop = float(precision(start)), float(precision(stop))
    inside = (least >= start) & ((most < stop) | (high is None))
    if (unclear := ~inside & (most >= start) & (least < stop)).any():
        raise InputError(
            f"In the column {name!r}, {column[unclear].iloc[0]!r} may lie on either side of the cut. "
            "Move the cut, or name that value in data.missing to count it as unknown."
        )
    edges = [(spell(edge), *signs) for edge, signs in ((low, "<≥"), (high, "≥<")) if edge is not None]
    no = " or ".join(f"{sign} {edge}" for edge, sign, _ in edges)
    yes = " and ".join(f"{sign} {edge}" for edge, _, sign in edges)
    return _answers(name, numbers, inside, f"{name} {no}", f"{name} {yes}")


def _ranges(column: pd.Series, numbers: pd.Series) -> tuple[pd.Series, pd.Series]:
    """The least and the most that each cell can mean. They differ where it is a bound, such as "> 75"."""
    if not (bounds := bounds_in(column)):
        return numbers, numbers
    sign = column.map({cell: bound.sign for cell, bound in bounds.items()})
    if (numbers.dropna() % 1 == 0).all():
        above, below = numbers + 1, numbers - 1
    else:
        above, below = numbers, pd.Series(np.nextafter(numbers, -np.inf), numbers.index)
    least = numbers.mask(sign == ">", above).mask(sign.isin(["<", "<="]), -np.inf)
    return least, numbers.mask(sign == "<", below).mask(sign.isin([">", ">="]), np.inf)


def _renamed(classes: tuple[str, ...], names: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(names.get(key, name) for key, name in zip(_keys(classes), classes, strict=True))


def _regrouped(labels: Labels, classes: tuple[str, ...]) -> Labels:
    """With new names for the classes, in their order. Those of one name are merged."""
    codes, merged = pd.factorize(pd.Index(classes))
    return Labels(labels.name, np.append(codes, UNKNOWN)[labels.codes], tuple(merged))


def _answers(name: str, known: pd.Series, answers: pd.Series | np.ndarray, no: str, yes: str) -> Labels:
    return Labels(name, np.where(known.notna(), answers, UNKNOWN).astype(np.int64), (no, yes))


def _as_they_are(column: pd.Series, keys: pd.Series) -> Labels:
    """Classes in order of number, then of the alphabet, each under its commonest spelling.

    Value labels of the codes 0 and 1 count as those numbers, so that 1 stays the positive class.
    """
    distinct = pd.Series(keys.dropna().unique(), dtype="str")
    numbers = pd.to_numeric(distinct, errors="coerce")
    if codes := column.attrs.get("codes", {}).get(column.name):
        coded = distinct.map(dict(zip(_keys(tuple(codes)), codes.values(), strict=True))).fillna(numbers)
        numbers = coded if set(coded) == {0, 1} else numbers
    order = pd.DataFrame({"number": numbers, "key": distinct})
    ordered = pd.Index(order.sort_values(["number", "key"])["key"])
    counts = pd.DataFrame({"key": keys, "cell": column}).groupby(["key", "cell"], observed=True).size()
    spelling = {key: printable(spell(cell)) for key, cell in counts.sort_values(kind="stable").index}
    return Labels(str(column.name), ordered.get_indexer(keys), tuple(spelling[key] for key in ordered))


def _combined(parts: list[Labels]) -> Labels:
    stacked = np.stack([part.codes for part in parts], axis=1)
    known = (stacked != UNKNOWN).all(axis=1)
    inverse = pd.DataFrame(stacked[known]).groupby(list(range(len(parts)))).ngroup().to_numpy()
    combinations = stacked[known][np.unique(inverse, return_index=True)[1]].tolist()
    codes = np.full(len(stacked), UNKNOWN)
    codes[known] = inverse
    classes = [
        JOINT.join(part.classes[code] for part, code in zip(parts, each, strict=True))
        for each in combinations
    ]
    return Labels(JOINT.join(part.name for part in parts), codes, tuple(classes))


def _recoded(labels: Labels, classes: tuple[str, ...]) -> Labels:
    trained = {key: code for code, key in enumerate(_keys(classes))}
    for name, key in zip(labels.classes, _keys(labels.classes), strict=True):
        if key not in trained:
            raise InputError(
                f"{labels.name!r} has the class {name!r}, which the model was not trained with. "
                f"{nearest(name, classes)}"
            )
    codes = np.array([*(trained[key] for key in _keys(labels.classes)), UNKNOWN])
    return Labels(labels.name, codes[labels.codes], classes)


def _keys(names: tuple[str, ...], keys_from: Keys = keys_of) -> list[str]:
    return keys_from(pd.Series(names, dtype="str"), names).fillna("").tolist()
