"""Saving a sample."""

from collections.abc import Sequence
from pathlib import Path

from hpo.output import staged_file
from hpo.spreadsheet import write_csv
from trainers.data.read.tables import read_cells, read_table, repeats_of
from trainers.errors import InputError


def check_target(table: Path, target: Path) -> None:
    if target.suffix.lower() != ".csv":
        raise InputError(f"A sample is saved as CSV. Write --out {target.stem}.csv.")
    if target.exists() and table.exists() and target.samefile(table):
        raise InputError(f"The sample would overwrite the table {table}. Give --out another name.")


def copy_rows(table: Path, rows: Sequence[int], target: Path, *, force: bool) -> None:
    """Write these rows of the table, with the header and every cell but a formula as the file spells them."""
    check_target(table, target)
    cells, typed = read_cells(table), read_table(table)
    names = {copy: name for name in cells.columns for copy in repeats_of(typed, name)}
    with staged_file(target, None, force=force) as draft:
        write_csv(cells.iloc[list(rows)].rename(columns=names), draft)
