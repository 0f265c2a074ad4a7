"""Formats that know their columns' types, read by pandas and its neighbours, each imported for its format."""

import io
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from trainers.data.read.tables.cells import fold, holds_numbers, spell
from trainers.data.read.tables.delimited import text_of
from trainers.data.read.tables.grid import Sheet
from trainers.data.read.tables.json_files import read_json
from trainers.data.read.tables.numbers import MAY_BE_BOUND, bound_in
from trainers.data.read.tables.sizes import check_size, check_text, text_bytes
from trainers.errors import InputError

PARQUET = (".parquet", ".pq")
JSON = (".json", ".jsonl", ".ndjson")
_EXACT = {pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}
"""Beside a missing value these would become floats, which lose the last digits of a long id."""
_NOTHING = re.compile(
    r"(?:0\W* )?(?:none|nothing|zero|nil|never|no (?!answer|response|reply|data|info|opinion))(?:\b.*)?"
)

ValueLabels = Mapping[float, str]


def sheet_of(frame: pd.DataFrame, source: str) -> Sheet:
    codes = frame.attrs.get("codes", {})
    frame = frame.reset_index(drop=not set(frame.index.names) - {None, *frame.columns})
    frame.attrs = {}
    if frame.empty:
        raise InputError(f"{source} has no rows.")
    check_size(*frame.shape, source)
    header = [str(name).strip() for name in frame.columns]
    return Sheet(header, [column for _, column in frame.items()], codes=codes)


def parquet_parts(path: Path) -> Iterator[Sheet]:
    """Some rows of one file at a time, indexed by their positions in it."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file:
        if not file.metadata.num_rows:
            raise InputError(f"{path.name} has no rows.")
        start = 0
        for batch in file.iter_batches(max(1024, 2**20 // file.metadata.num_columns), use_threads=False):
            sheet = sheet_of(batch.to_pandas(types_mapper=_EXACT.get), path.name)
            positions = pd.RangeIndex(start, start := start + len(batch))
            yield replace(sheet, columns=[column.set_axis(positions) for column in sheet.columns])


def _parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet as pq

    return pq.read_table(path).to_pandas(types_mapper=_EXACT.get)


def _orc(path: Path) -> pd.DataFrame:
    import pyarrow.orc

    return _frame(pyarrow.orc.read_table(path), path)


def _arrow(path: Path) -> pd.DataFrame:
    """Arrow's file format, which Feather is, or its stream format, which Hugging Face saves."""
    import pyarrow.feather

    with path.open("rb") as file:
        is_file = file.read(6).startswith((b"ARROW1", b"FEA1"))
        file.seek(0)
        return _frame(
            pyarrow.feather.read_table(file) if is_file else pa.ipc.open_stream(file).read_all(), path
        )


def _frame(table: pa.Table, path: Path) -> pd.DataFrame:
    check_size(table.num_rows, table.num_columns, path.name)
    text = sum(text_bytes(chunk) for column in table.columns for chunk in column.chunks)
    check_text(text, path.stat().st_size, path.name)
    return table.to_pandas(types_mapper=_EXACT.get)


def _sas_transport(path: Path) -> pd.DataFrame:
    # pandas decodes this format's zero as the least of its positive numbers.
    return pd.read_sas(path, format="xport", encoding="cp1252").replace(2.0**-260, 0.0)


def _arff(path: Path) -> pd.DataFrame:
    from scipy.io.arff import loadarff

    with text_of(path) as file:
        frame = pd.DataFrame(loadarff(io.StringIO(file.read()))[0])
    return frame.apply(lambda column: column if holds_numbers(column) else column.astype("str"))


def _stata(path: Path) -> pd.DataFrame:
    with pd.read_stata(path, convert_categoricals=False, iterator=True) as reader:
        frame, tables = reader.read(), reader.value_labels()  # type: ignore[attr-defined]
        # pandas has no public way to tell which table of labels belongs to a column.
        names = zip(frame.columns, reader._lbllist, strict=True)  # type: ignore[attr-defined]
    return _labelled(frame, {column: tables[name] for column, name in names if name in tables})


def _spss(path: Path) -> pd.DataFrame:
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


FRAME_READERS: Mapping[str, Callable[[Path], pd.DataFrame]] = {
    **dict.fromkeys(PARQUET, _parquet),
    **dict.fromkeys((".feather", ".arrow", ".arrows"), _arrow),
    **dict.fromkeys(JSON, read_json),
    ".orc": _orc,
    ".dta": _stata,
    ".sas7bdat": lambda path: pd.read_sas(path, format="sas7bdat", encoding="infer"),
    ".xpt": _sas_transport,
    ".sav": _spss,
    ".arff": _arff,
}
