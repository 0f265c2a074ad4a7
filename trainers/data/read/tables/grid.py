"""Finding the table in a workbook or a text file: below any title, above any footnote, without empty rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

import pandas as pd
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from trainers.data.read.tables.cells import spell
from trainers.data.read.tables.header import PREVIEW, Header, HeaderRule, Line, Row, filled
from trainers.data.read.tables.numbers import Notation
from trainers.data.read.tables.sizes import check_size
from trainers.errors import InputError

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_TOTALS = frozenset({"total", "total:", "totals", "grand total"})
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Sheet:
    """What the reader of each kind of file yields: columns, before their text is taken for numbers."""

    header: list[str]
    columns: list[pd.Series]
    notes: list[str] = field(default_factory=list)
    notation: Notation = field(default_factory=Notation)
    codes: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """For each column with value labels, the number that the file stores for each label."""


def read_workbook(path: Path, header_rule: HeaderRule) -> Sheet:
    """The columns are indexed by each row's position below the header, in which empty rows count too."""
    with CalamineWorkbook.from_path(path) as book:
        shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in shown]
        sheets = [sheet for sheet in sheets if sheet.height]
        if not sheets:
            raise InputError(f"{path.name} is empty. It needs a header and rows below it.")
        # Beside the data, workbooks hold a cover, notes or a summary.
        largest = max(sheets, key=lambda each: each.height * each.width)
        lines = filled_lines([spell(cell) for cell in row] for row in largest.iter_rows())
        preview = list(islice(lines, PREVIEW))
        header = find_header(preview, path.name, header_rule)
        below = chain((line for line in preview if line[0] >= header.top), lines)
        sheet = joined(sheets_below(header, (), below, path.name), path.name)
    note = f"Of the {len(sheets)} sheets in {path.name}, only the largest was read: {largest.name!r}."
    return replace(sheet, notes=[*sheet.notes, note]) if len(sheets) > 1 else sheet


def filled_lines(rows: Iterable[Row], first: int = 1) -> Iterator[Line]:
    return ((number, row) for number, row in enumerate(rows, first) if any(map(str.strip, row)))


def find_header(preview: list[Line], source: str, header_rule: HeaderRule) -> Header:
    if not preview:
        raise InputError(f"{source} is empty. It needs a header and rows below it.")
    header = header_rule(preview, source)
    check_size(0, len(header.names), source)
    return header


def sheets_below(
    header: Header, plain: Iterable[pd.DataFrame], lines: Iterable[Line], source: str
) -> Iterator[Sheet]:
    """The data in parts: blocks of cells that are `all_data`, and then the `lines` that follow them.

    The last part has the notes, since footnotes come last.
    """
    skipped = list(header.skipped)

    def blocks() -> Iterator[pd.DataFrame]:
        count = 0
        for cells in plain:
            yield cells.set_axis(pd.RangeIndex(count, count := count + len(cells)))
        body = _body(lines, header.names, skipped, source, header.top + count - 1 if count else 0)
        while block := list(islice(body, _CELLS_AT_ONCE // len(header.names))):
            positions = [line - header.top for line, _ in block]
            yield pd.DataFrame([cells for _, cells in block], positions, dtype="str")

    last = None
    for cells in blocks():
        if last is not None:
            yield last
        last = Sheet(header.names, [column for _, column in cells.items()])
    if last is None:
        raise InputError(f"{source} has a header but no rows below it.")
    listed = ", ".join(map(str, skipped[:10])) + (", …" if len(skipped) > 10 else "")
    notes = [f"Lines of {source} read as a title, total, footnote or header, not as data: {listed}."]
    yield replace(last, notes=[*header.notes, *notes * bool(skipped)])


def joined(parts: Iterable[Sheet], source: str) -> Sheet:
    kept, rows = [], 0
    for part in parts:
        check_size(rows := rows + len(part.columns[0]), len(part.header), source)
        kept.append(part)
    columns = zip(*(part.columns for part in kept), strict=True)
    return kept[0] if len(kept) == 1 else replace(kept[-1], columns=[pd.concat(pieces) for pieces in columns])


def all_data(cells: pd.DataFrame, names: Row) -> bool:
    """Whether no row can be empty, a repeated header or a total, which only `_body` can judge."""
    first = cells.iloc[:, 0].str.strip().str.lower()
    blank = cells[first == ""]
    has_empty_row = len(blank) and blank.apply(lambda column: column.str.strip() == "").all(axis=1).any()
    return not has_empty_row and not first.isin({*_TOTALS, names[0].lower()}).any()


def _body(
    lines: Iterable[Line], header: Row, skipped: list[int], source: str, previous: int
) -> Iterator[Line]:
    """`previous` is the number of the last line of data above `lines`, or 0."""
    width = len(header)
    named = max(index for index, name in enumerate(header) if name) + 1
    footnotes: list[Line] = []
    totals = set(_TOTALS)
    for number, row in lines:
        apart = bool(footnotes) or len(row) < named or 0 < previous < number - 1
        previous, first = number, row[0].strip().lower()
        if (first in totals and filled(row) < named) or (apart and named > 2 and first and filled(row) == 1):
            footnotes.append((number, row))
            continue
        # Rows follow, so these were no footnotes.
        for line, cells in (*footnotes, (number, row)):
            if cells[0].strip() == header[0] and [cell.strip() for cell in cells] == header:
                skipped.append(line)
            elif len(cells) < named or filled(cells[width:]):
                raise InputError(
                    f"Line {line} of {source} has {len(cells)} cells, but the header has {named}. "
                    "Fix that line; a value that holds the separator needs quotes around it."
                )
            else:
                yield line, cells if len(cells) == width else (cells + [""] * width)[:width]
        footnotes.clear()
        totals.discard(first)  # Here it is a category, as in a total hip replacement.
    skipped.extend(line for line, _ in footnotes)
