"""What a user's function is given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from trainers.values import Floats, Ints


@dataclass(frozen=True)
class Rows:
    """The training rows. A label is its class's number, or −1 where it is unknown."""

    x: Floats
    """[rows, width]: the encoded table, or a frozen backbone's features."""
    y: Ints | Floats
    """[rows], or [rows, findings] if there are several."""
    sensitive: Ints
    private: Ints
    person: Ints
    weight: Floats
    read_table: Callable[[], pd.DataFrame] = field(default=pd.DataFrame, repr=False, kw_only=True)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The named, raw input columns: floats and categories. A category of under 5 people is missing."""
        return self.read_table()
