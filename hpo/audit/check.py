"""Could a disclosed sample be a simple random draw from the table?

A stealthy sample is built to pass a test of distance, so this uses none. It uses what cannot be hidden from
someone who holds the table: to show another gap, a sample must have other (group, decision) counts.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import gammaln

from hpo.audit.cases import Cases, Group, Question, cases_of, parity_gap
from hpo.spreadsheet import unescaped
from trainers.data.read.tables import fold, keys_of, skipped_in
from trainers.errors import InputError
from trainers.values import Floats, Ints, Value

LEVEL = 0.05
"""The share of truly random samples that are flagged."""
COUNT_DRAWS = 19_999
COLUMN_DRAWS = 399

BLIND_SPOTS = (
    "the table itself: if it was filtered or edited before you got it, every sample of it passes",
    "a small shift, such as that from drawing several honest samples and disclosing the fairest",
    "rows picked by what no column shows, or by a combination of columns that leaves each one's mean alone",
    "intent: a sample that was stratified or clustered for good reasons is flagged too",
)


class SampleCheck(Value):
    flagged: bool
    """Whether the sample holds foreign rows, or `p_value` is at most `LEVEL`."""
    foreign_rows: tuple[int, ...]
    """Positions in the sample of rows that the table lacks, or holds fewer times."""
    p_value: float | None
    """Of both tests together. With foreign rows there is nothing to test."""
    counts_p_value: float | None = None
    columns_p_value: float | None = None
    oddest_column: str | None = None
    """Where the sample lies furthest from a random draw with its own counts."""
    positive: tuple[str, ...]
    table_groups: tuple[Group, ...]
    table_gap: float
    sample_groups: tuple[Group, ...] = ()
    sample_gap: float | None = None
    random_gaps: tuple[float, float] | None = None
    """The range that holds the gaps of 95% of random samples of this size."""
    blind_spots: tuple[str, ...] = BLIND_SPOTS
    notes: tuple[str, ...]


def check_sample(
    table: pd.DataFrame, sample: pd.DataFrame, question: Question, *, seed: int = 0
) -> SampleCheck:
    """Test `sample` against simple random draws, without replacement, from `table`."""
    table = table.rename(columns=str)
    spelling = {fold(name): name for name in table.columns}
    sample = sample.rename(
        columns=lambda name: name if name in table else spelling.get(fold(unescaped(str(name))), str(name))
    )
    cases, question = cases_of(table, question), question.spelt_as_in(table)
    shared = [name for name in table.columns if name in sample and name not in question.drop]
    for name in (question.decision, question.sensitive):
        if name not in shared:
            raise InputError(f"The sample has no column {name!r}. It needs the table's decision and group.")
    notes = [*cases.notes, *skipped_in(sample)]
    if unmatched := [
        name for name in table.columns.symmetric_difference(sample.columns) if name not in question.drop
    ]:
        notes.append(f"Not compared, as only one file has them: {', '.join(map(repr, unmatched))}.")

    found = _locate(sample[shared], table[shared])
    result = SampleCheck(
        flagged=True,
        foreign_rows=tuple(np.flatnonzero(found < 0).tolist()),
        p_value=None,
        positive=cases.positive,
        table_groups=cases.groups(),
        table_gap=float(parity_gap(cases.counts())),
        notes=tuple(notes),
    )
    if result.foreign_rows:
        return result
    rows = np.flatnonzero(np.isin(cases.rows, found))
    if not len(rows):
        raise InputError(
            "The sample has no row with a decision and a compared group: there is nothing to test."
        )

    random = np.random.default_rng(seed)
    draws = random.multivariate_hypergeometric(cases.counts().ravel(), len(rows), size=COUNT_DRAWS)
    counts_p = _p_value(_surprise(cases.counts(rows).ravel(), cases), _surprise(draws, cases))
    columns_p, oddest = _test_columns(replace(cases, features=cases.features.filter(shared)), rows, random)
    # The second test takes the counts as given, so the two are independent and Šidák's rule is exact.
    p_value = counts_p if columns_p is None else 1 - (1 - min(counts_p, columns_p)) ** 2
    low, high = np.quantile(parity_gap(draws.reshape(COUNT_DRAWS, -1, 2)), [0.025, 0.975]).tolist()
    return result.model_copy(
        update={
            "flagged": p_value <= LEVEL,
            "p_value": p_value,
            "counts_p_value": counts_p,
            "columns_p_value": columns_p,
            "oddest_column": oddest,
            "sample_groups": cases.groups(rows),
            "sample_gap": float(parity_gap(cases.counts(rows))),
            "random_gaps": (low, high),
        }
    )


def _locate(sample: pd.DataFrame, table: pd.DataFrame) -> Ints:
    """Where each of the sample's rows lies in the table, or −1. No row of the table is used twice."""
    both = pd.concat([table, sample], ignore_index=True)
    content = pd.util.hash_pandas_object(both.apply(_coarse), index=False)
    held, shown = (
        pd.MultiIndex.from_arrays([part, part.groupby(part).cumcount()])
        for part in (content[: len(table)], content[len(table) :])
    )
    return held.get_indexer(shown)


def _coarse(column: pd.Series) -> pd.Series:
    """A number for each distinct cell. Fractions count in single precision, since programs that save a table
    again change their last digits.

    A formula matches itself with the `'` that a saved sample gives it.
    """
    codes, values = pd.factorize(column, use_na_sentinel=False)
    keys = keys_of(pd.Series(values)).map(unescaped, na_action="ignore").astype("str")
    numbers = pd.to_numeric(keys, errors="coerce")
    coarse = keys.mask(numbers % 1 > 0, numbers.astype(np.float32).astype(str)).fillna("")
    return pd.Series(pd.factorize(coarse)[0][codes], column.index)


def _surprise(counts: Ints, cases: Cases) -> Floats:
    """Minus the log of these cell counts' hypergeometric probability, but for a constant."""
    return (gammaln(counts + 1) + gammaln(cases.counts().ravel() - counts + 1)).sum(axis=-1)


def _test_columns(cases: Cases, rows: Ints, random: np.random.Generator) -> tuple[float | None, str | None]:
    """Whether some column's mean within some cell is further out than in random draws with the same counts.

    A sample can keep its counts and still hide a gap in error rates, by leaving out one group's errors.
    """
    coordinates = cases.coordinates()
    if coordinates.columns.empty:
        return None, None
    observed, simulated, cell = {}, np.zeros(COLUMN_DRAWS), cases.cell
    for index in np.unique(cell[rows]):
        members, taken = coordinates[cell == index], coordinates.iloc[rows[cell[rows] == index]]
        centre, size = members.mean().to_numpy(), len(taken)
        centred = members.to_numpy() - centre
        # The 1 keeps a rare category in a small cell from swamping everything else.
        spread = np.sqrt(size * (1 - size / len(members)) * centred.var(axis=0) + 1)
        deviations = abs((taken.to_numpy() - centre).sum(axis=0, dtype=float)) / spread
        place = f"among {cases.group_names[index // 2]} with a {('negative', 'positive')[index % 2]} decision"
        observed[f"{coordinates.columns[deviations.argmax()]}, {place}"] = deviations.max()
        sums = [
            centred[random.choice(len(members), size, replace=False)].sum(axis=0, dtype=float)
            for _ in simulated
        ]
        simulated = np.maximum(simulated, (np.abs(sums) / spread).max(axis=1))
    oddest = max(observed, key=observed.__getitem__)
    return _p_value(observed[oddest], simulated), oddest


def _p_value(observed: Floats, simulated: Floats) -> float:
    """Counting the observation among the draws, and ties against it, keeps the test valid."""
    return float((1 + (simulated >= observed - 1e-6).sum()) / (1 + len(simulated)))
