"""A report's files: its page, and a folder of tables beside it."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from hpo.output import staged_file
from hpo.report import repeat
from hpo.spreadsheet import write_csv


def tables_folder(page: Path) -> Path:
    return page.with_name(f"{page.stem}-tables")


def write_report(
    out: Path, page: str, tables: Mapping[str, pd.DataFrame], study_file: str, *, force: bool
) -> None:
    """An earlier report's table that this one lacks is removed, so that it cannot pass for this one's."""
    with staged_file(out, "report", force=force) as draft:
        draft.write_bytes(page.encode())
        folder = tables_folder(draft.with_name(out.name))
        folder.mkdir()
        (folder / repeat.FILE).write_text(study_file, encoding="utf-8")
        for name, table in tables.items():
            if not table.empty:
                write_csv(table, folder / f"{name}.csv")
