"""Stata and SPSS files, whose numbers may have labels."""

import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from trainers.data.tables.bounds import MAY_BE_BOUND, bound_in
from trainers.data.tables.cells import fold, spell

ValueLabels = Mapping[float, str]

_NOTHING = re.compile(
    r"(?:0\W* )?(?:none|nothing|zero|nil|never|no (?!answer|response|reply|data|info|opinion))(?:\b.*)?"
)


def read_stata(path: Path) -> pd.DataFrame:
    with pd.read_stata(path, convert_categoricals=False, iterator=True) as reader:
        frame, tables = reader.read(), reader.value_labels()
        # pandas has no public way to tell which table of labels belongs to a column.
        names = zip(frame.columns, reader._lbllist, strict=True)  # type: ignore[attr-defined]
    return _labelled(frame, {column: tables[name] for column, name in names if name in tables})


def read_spss(path: Path) -> pd.DataFrame:
    frame = pd.read_spss(path, convert_categoricals=False)
    labels, frame.attrs = frame.attrs["variable_value_labels"], {}
    return _labelled(frame, labels)


def _labelled(frame: pd.DataFrame, labels: Mapping[str, ValueLabels]) -> pd.DataFrame:
    """With labels in place of codes. `attrs["codes"]` has, for each such column, the code of each label."""
    codes = {}
    for name, given in labels.items():
        words = {code: label for code, label in given.items() if not _is_amount(code, given)}
        if (used := frame[name].isin(list(words))).any():
            plain = frame[name][~used].map(spell, na_action="ignore")
            frame[name] = frame[name].map(words).astype(object).where(used, plain).astype("str")
            codes[name] = {label.strip(): code for code, label in words.items()}
    frame.attrs = {"codes": codes}
    return frame


def _is_amount(code: float, labels: ValueLabels) -> bool:
    """Whether a label only describes its number, as "None" does 0 and "90 (90+ in 1980)" does 90.

    The rows play no part in this, so that a file of one row is read as the study's was.
    """
    label = fold(labels[code])
    if code == 0 and _NOTHING.fullmatch(label):
        return 1 not in labels  # Otherwise it begins a scale, such as None, Some, Many.
    says_code = set(re.findall(r"\d+", label.partition("(")[0])) == {spell(code)}
    return bool(says_code and re.search(MAY_BE_BOUND, label) and not bound_in(label))
