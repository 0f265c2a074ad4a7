"""A first guess at the part that each column plays in a study."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from trainers.data.limits import CROWD
from trainers.data.read.tables import find_column, fold, keys_of, unusable
from trainers.data.read.tables.cells import holds_dates, holds_numbers, words_of
from trainers.data.read.words import Mixture
from trainers.data.roles.labels import findings_from, has_uncertain, label_column, labels_from, numbers_in
from trainers.data.samples import SPELLINGS, UNKNOWN, Labels
from trainers.data.settings import Attribute
from trainers.errors import InputError, nearest

OUTCOMES = ("target", "label", "labels", "outcome", "y", "diagnosis")
PERSONAL = ("race", "ethnicity", "sex", "gender", "age", "religion", "nationality", "disability")
"""In the order in which they are offered as the sensitive attribute, and then as the private one."""
FEW = 10
"""A column of numbers with more values than this is cut in two."""
SMALL = 0.05
"""A class with a smaller share of the rows is too small to compare, unless it has `LARGE` rows."""
LARGE = 1_000
_SERIALS = frozenset({"id", "uuid", "index", "key", "nr", "nbr", "unnamed"})


@dataclass(frozen=True)
class ClassRule:
    attribute: Attribute
    labels: Labels
    remark: str
    each: tuple["ClassRule", ...] = ()
    """Of several findings."""


@dataclass(frozen=True)
class ClassRules:
    """Ways to read classes from one column, each needing fewer rows than the one before."""

    every: ClassRule
    large: ClassRule
    two: ClassRule


def names_splits(column: pd.Series) -> bool:
    if holds_numbers(column):
        return False
    keys = keys_of(column)
    return bool(keys.isin(list(SPELLINGS)).all() and keys.nunique() > 1)


def why_no_input(column: pd.Series) -> str | None:
    """Why a model should not read this column, as a phrase that follows its name; None if it may."""
    distinct = column.nunique(dropna=False)
    if distinct == 1:
        return "is the same in every row" if column.count() else "is empty"
    if reason := unusable(column):
        return reason
    if holds_dates(column):
        return "holds dates, which new rows will not share"
    if holds_numbers(column):
        if distinct < 0.95 * len(column) or not pd.api.types.is_integer_dtype(column):
            return None
        counts_up = column.max() - column.min() < len(column)
        return "numbers the rows" if counts_up or _SERIALS & set(words_of(str(column.name))) else None
    counts = keys_of(column).value_counts()
    if len(counts) < 0.95 * len(column) and Mixture.of(column).mostly_numbers:
        return None  # Codes have a long tail, but the common ones tell.
    if len(counts) > 10 and counts[counts < CROWD].sum() > 0.5 * counts.sum():
        return "is text that seldom repeats, such as a name, a remark, or a number with its unit"
    return None


def likely_target(table: pd.DataFrame, free: Sequence[str]) -> str | None:
    """A column named like an outcome, else the last one with few classes that is not personal."""
    impersonal = [name for name in free if not set(words_of(name)) & set(PERSONAL)]
    few = [name for name in reversed(impersonal) if 2 <= table[name].nunique() <= FEW]
    return next(iter(_named(impersonal, OUTCOMES) or (["class"] if "class" in free else few)), None)


def likely_personal(table: pd.DataFrame, free: Sequence[str]) -> str | None:
    def usable(name: str) -> bool:
        return not why_no_input(table[name])

    named = next(filter(usable, _named(free, PERSONAL)), None)
    return named or next(filter(usable, sorted(free, key=lambda name: table[name].nunique())), None)


def is_amount(column: pd.Series) -> bool:
    if holds_numbers(column):
        return column.nunique() > FEW
    mixture = Mixture.of(column)
    return len(mixture.numbers) > FEW and mixture.mostly_numbers and not mixture.are_codes


def listed_in(column: pd.Series) -> pd.Series:
    """How often each word occurs in a column of lists, such as "Mass|Edema". Empty for any other."""
    if holds_numbers(column) or not column.str.contains(r"[|;]").any():
        return pd.Series()
    return column.str.split(r"[|;]", regex=True).explode().str.strip().value_counts()


def finding_named(table: pd.DataFrame, name: str) -> Attribute:
    """A column, or else a word of the first column that lists it."""
    if fold(name) not in map(fold, table.columns):
        listed = [(column, word) for column in table.columns for word in listed_in(table[column]).index]
        for column, word in listed:
            if fold(word) == fold(name):
                return Attribute(column=column, contains=word)
        if listed:
            hint = nearest(name, [*table.columns, *(word for _, word in listed)])
            raise InputError(f"The table has no column {name!r}, and none of its columns lists it. {hint}")
    return Attribute(column=find_column(table, name))


def choices_for_word(table: pd.DataFrame, word: Attribute) -> ClassRules:
    labels = labels_from(table, word)
    only = ClassRule(word, labels, f"in {(labels.codes == 1).sum():,} rows")
    return ClassRules(only, only, only)


def side_by_side(table: pd.DataFrame, findings: Sequence[ClassRules]) -> ClassRules:
    """Several findings as one target. Beside 0 and 1, -1 is taken to mean uncertain, as in CheXpert."""

    def certain(rule: ClassRule) -> ClassRule:
        attribute = Attribute(column=rule.attribute.column, classes=("0", "1"))
        return ClassRule(attribute, labels_from(table, attribute), f"{rule.remark}; -1 is left out (A GUESS)")

    def joined(rules: Iterable[ClassRule]) -> ClassRule:
        each = tuple(rules)
        attribute = Attribute(each=tuple(rule.attribute for rule in each))
        return ClassRule(attribute, findings_from([rule.labels for rule in each], attribute), "", each)

    ladders = (
        [certain(one.every)] * 3 if has_uncertain(one.every.labels) else (one.every, one.large, one.two)
        for one in findings
    )
    return ClassRules(*map(joined, zip(*ladders, strict=True)))


def choices_for(table: pd.DataFrame, name: str, *, amount: bool, missing: Sequence[str]) -> ClassRules:
    """`missing` are words that the study takes for missing values, which here may be classes all the same."""

    def choice(remark: str, **rule: object) -> ClassRule:
        attribute = Attribute.model_validate({"column": name, **rule})
        return ClassRule(attribute, labels_from(table, attribute), remark)

    column = label_column(table, name)
    if amount:
        numbers = numbers_in(column)
        only = choice(
            f"from {numbers.min():g} to {numbers.max():g}, cut near the median", at_least=_cut(numbers)
        )
        return ClassRules(only, only, only)
    if len(found := listed_in(column)):
        present = [word for word in found.index if words_of(word)[:1] not in ([], ["no"], ["none"])]
        only = choice(f"lists {_counted(found.items())}", contains=(present or [found.index[0]])[0] or None)
        return ClassRules(only, only, only)

    classes = _classes(column, labels_from(table, Attribute(column=name)).classes, missing)
    labels = labels_from(table, Attribute(column=name, classes=classes))
    sizes = np.bincount(labels.codes[labels.codes != UNKNOWN], minlength=len(labels.classes))
    counts = pd.Series(sizes, labels.classes)
    commonest = counts.sort_values(ascending=False, kind="stable")
    remark = _counted(commonest.items())
    every = choice(remark + "; people with any other value are left out" * bool(classes), classes=classes)
    if len(counts) <= 2:
        return ClassRules(every, every, every)
    # Of the classes that are too small, a rare outcome is the largest, and the strays follow.
    large = counts[(counts >= min(LARGE, SMALL * counts.sum(), commonest.iloc[1]))]
    numbers = pd.to_numeric(counts.index.to_series(), errors="coerce")
    if numbers.notna().all() and len(counts) > 4 and commonest.iloc[0] < counts.sum() / 2:
        two = choice(f"{remark}; cut near the median", at_least=_cut(numbers.repeat(sizes.tolist())))
    else:
        two = choice(f"{remark}; the commonest against the rest", one_of=commonest.index[0])
    if len(large) == len(counts):
        return ClassRules(every, every, two)
    return ClassRules(
        every, choice(f"{remark}; people of the small classes are left out", classes=tuple(large.index)), two
    )


def _classes(column: pd.Series, found: tuple[str, ...], missing: Sequence[str]) -> tuple[str, ...] | None:
    """The classes to spell out, if the column's own would mislead."""
    written = tuple(sorted(map(str, column.dropna().unique())))
    if "NA" in written and len(written) > 2 and all(re.fullmatch("[A-Z]{2}", each) for each in written):
        return written  # North America or Namibia, among its like.
    words = [each for each in found if not re.search(r"\d", each)]
    if len(words) == 1 and len(found) > 2 and all(each.isdigit() or each in words for each in found):
        return tuple(each for each in found if each not in words)  # Codes, and one word for "does not apply".
    return found if len(found) > 1 and {each.casefold() for each in found} & set(missing) else None


def _cut(numbers: pd.Series) -> float:
    median = float(numbers[numbers > numbers.min()].median())
    rounded = float(f"{median:.2g}")
    return rounded if 0.2 < (numbers.dropna() >= rounded).mean() < 0.8 else median


def _named(columns: Sequence[str], words: Sequence[str]) -> list[str]:
    """Those with one of the `words`, in their order, and the shortest first."""
    return [name for word in words for name in sorted(columns, key=len) if word in words_of(name)]


def _counted(counts: Iterable[tuple[object, int]]) -> str:
    listed = [f"{name} ({count:,})" for name, count in counts]
    return ", ".join(listed[:15]) + (", …" if len(listed) > 15 else "")
