"""A large table's encoded rows, which are mostly zeros, kept without them. Importing this loads no torch."""

from typing import Any, cast

import numpy as np
import pandas as pd
import scipy

from trainers.data.encode.encoder import Numbers, TableEncoder
from trainers.values import Floats, Ints

DENSE_BYTES = 2**28
"""A matrix of up to so many stays dense, which is quicker to read."""
BLOCK = 2**15


class SparseRows:
    """Stands in for the dense matrix: indexing gives the same rows, dense, and numpy can convert it whole."""

    dtype = np.dtype(np.float32)

    def __init__(self, encoder: TableEncoder, table: pd.DataFrame) -> None:
        blocks = (encoder.transform(table.iloc[at : at + BLOCK]) for at in range(0, len(table), BLOCK))
        self._rows = scipy.sparse.vstack([scipy.sparse.csr_array(block) for block in blocks], format="csr")
        self.shape: tuple[int, int] = self._rows.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Floats:
        return self._rows[rows].toarray()

    def packed(self, rows: Ints) -> "scipy.sparse.csr_array":
        return self._rows[rows]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.asarray(self._rows.toarray(), dtype)


def encoded(encoder: TableEncoder, table: pd.DataFrame) -> Floats:
    if encoded_bytes(encoder, len(table)) == 4 * encoder.width * len(table):
        return encoder.transform(table)
    return cast(Floats, SparseRows(encoder, table))


def encoded_bytes(encoder: TableEncoder, rows: int) -> int:
    """An estimate. A category sets one feature and a number half of its bins; each needs an index too."""
    values = sum((column.width + 1) // 2 if isinstance(column, Numbers) else 1 for column in encoder.columns)
    dense, packed = 4 * encoder.width * rows, 8 * values * rows
    return packed if dense > DENSE_BYTES and 2 * packed < dense else dense
