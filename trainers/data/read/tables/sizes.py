"""Refusing a file that is too large, or that expands too far, before it is read into memory."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from zipfile import ZipFile, is_zipfile

import pyarrow as pa
import pyarrow.compute as pc
from pandas.io.common import get_handle

from trainers.data import limits
from trainers.errors import InputError

COMPRESSED = (".gz", ".bz2", ".xz", ".zip", ".zst")
_BLOCK = 2**20


def uncompressed(path: Path) -> Path:
    """The name that tells a file's format: loans.csv for loans.csv.gz."""
    return path.with_suffix("") if path.suffix.lower() in COMPRESSED else path


def check_size(rows: int, columns: int, source: str) -> None:
    limits.within(rows, limits.ROWS, "rows", source, "Use a random sample of them.")
    limits.within(columns, limits.COLUMNS, "columns", source, "Keep the columns that you need.")
    limits.within(rows * columns, limits.CELLS, "cells", source, "Use fewer rows or columns.")


def check_text(size: int, packed: int, source: str) -> None:
    """`size` bytes of text came from a file of `packed` bytes."""
    limits.within(size, limits.BYTES, "bytes of text", source, "Use fewer rows or columns.")
    if size > max(limits.SMALL_TEXT, limits.EXPANSION * packed):
        raise InputError(
            f"{source} has {packed:,} bytes, and expands to more than the {limits.EXPANSION:,} times its "
            "size that are accepted. Look for repeated rows or very long cells. If they are meant, save "
            "the table as CSV without compression."
        )


def check_stream(path: Path) -> None:
    for _ in _blocks(path):
        pass


def check_delimited(path: Path) -> None:
    line = 0
    for block in _blocks(path):
        end = max(block.rfind(b"\n"), block.rfind(b"\r"))
        line = len(block) - end - 1 + (line if end < 0 else 0)
        limits.within(line, limits.LINE, "bytes in one line", path.name, "Give each row a line.")


def check_json(path: Path) -> None:
    records, document = 0, 0
    for block in _blocks(path):
        check_size(records := records + block.count(b"\n{"), 1, path.name)
        end = block.rfind(b"\n{")
        document = len(block) - end - 1 + (document if end < 0 else 0)
        fix = "Save it as Parquet, or as JSON lines."
        limits.within(document, limits.JSON_DOCUMENT, "bytes in one JSON document", path.name, fix)


def check_workbook(path: Path) -> None:
    if is_zipfile(path):
        with ZipFile(path) as archive:
            check_text(sum(part.file_size for part in archive.infolist()), path.stat().st_size, path.name)


def check_parquet(path: Path, *, in_parts: bool = False) -> None:
    """Of a file, or of a folder of them. A table that is read `in_parts` may have any number of rows."""
    import pyarrow.parquet as pq

    files = [Path(name) for name in pq.ParquetDataset(path).files] if path.is_dir() else [path]
    packed, rows, cells, text = sum(file.stat().st_size for file in files), 0, 0, 0
    for file in files:
        metadata = pq.read_metadata(file)
        groups = map(metadata.row_group, range(metadata.num_row_groups))
        chunks = [group.column(at) for group in groups for at in range(metadata.num_columns)]
        if not in_parts:
            check_size(rows := rows + metadata.num_rows, metadata.num_columns, path.name)
            cells += sum(chunk.num_values for chunk in chunks)  # Each number of an embedding counts.
            limits.within(cells, limits.CELLS, "cells", path.name, "Use fewer rows or columns.")
        chunks = [chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
        check_text(sum(chunk.total_uncompressed_size for chunk in chunks), packed, path.name)
        # A value that repeats is stored once. Read as a dictionary, it is counted without being copied.
        names = {chunk.path_in_schema for chunk in chunks}
        deltas = {chunk.path_in_schema for chunk in chunks if "DELTA" in "".join(chunk.encodings)}
        with pq.ParquetFile(file, read_dictionary=sorted(names - deltas), pre_buffer=False) as reader:
            for name in sorted(names):
                for batch in reader.iter_batches(256 if name in deltas else 2**16, columns=[name]):
                    check_text(text := text + sum(map(text_bytes, batch.columns)), packed, path.name)


def text_bytes(cells: pa.Array) -> int:
    """What the text in these cells takes once each has a copy of its own."""
    if pa.types.is_struct(cells.type):
        return sum(map(text_bytes, cells.flatten()))
    if pa.types.is_nested(cells.type):
        return text_bytes(cells.values)
    is_dictionary = pa.types.is_dictionary(cells.type)
    values = cells.dictionary if is_dictionary else cells
    if values.type not in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        return 0
    lengths = pc.binary_length(values)
    return pc.sum(lengths.take(cells.indices) if is_dictionary else lengths).as_py() or 0


def _blocks(path: Path) -> Iterator[bytes]:
    size, packed = 0, path.stat().st_size
    with get_handle(path, "rb", compression="infer", is_text=False) as opened:
        for block in iter(partial(opened.handle.read, _BLOCK), b""):
            check_text(size := size + len(block), packed, path.name)
            yield block
