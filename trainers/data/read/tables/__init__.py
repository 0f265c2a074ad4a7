"""The one place that reads users' tables."""

from trainers.data.read.tables.cells import as_numbers, find_column, fold, keys_of
from trainers.data.read.tables.files import (
    Parser,
    read_cells,
    read_parts,
    read_table,
    repeats_of,
    skipped_in,
    table_from,
    value_codes,
)
from trainers.data.read.tables.nested import unusable

__all__ = [
    "Parser",
    "as_numbers",
    "find_column",
    "fold",
    "keys_of",
    "read_cells",
    "read_parts",
    "read_table",
    "repeats_of",
    "skipped_in",
    "table_from",
    "unusable",
    "value_codes",
]
