"""Small files that would fill the memory are refused before they are read."""

import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from trainers.data import limits
from trainers.data.read.tables import read_parts, read_table
from trainers.errors import InputError


@pytest.mark.parametrize(
    "within", [lambda cells: cells, lambda cells: pa.StructArray.from_arrays([cells], ["a"])]
)
@pytest.mark.parametrize("read", [read_table, lambda path: next(read_parts(path))])
def test_a_long_cell_that_parquet_stores_once_counts_in_every_row(tmp_path, within, read):
    cells = pa.DictionaryArray.from_arrays(np.zeros(10_000, np.int32), ["x" * 100_000])
    pq.write_table(pa.table({"note": within(cells)}), tmp_path / "t.parquet", store_schema=False)
    with pytest.raises(InputError, match="more than the 200 times its size"):
        read(tmp_path / "t.parquet")


@pytest.mark.parametrize("name", ["t.csv.gz", "t.jsonl.gz", "t.dta.gz", "t.feather", "t.parquet/0.parquet"])
def test_a_file_may_expand_only_so_far(tmp_path, monkeypatch, name):
    frame, path = pd.DataFrame({"note": ["x" * 200] * 20_000, "n": 1}), tmp_path / name
    path.parent.mkdir(exist_ok=True)
    {
        ".csv": lambda: frame.to_csv(path, index=False),
        ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        ".dta": lambda: frame.to_stata(path, write_index=False),
        ".feather": lambda: frame.astype({"note": "category"}).to_feather(path),
        ".parquet": lambda: frame.to_parquet(path),
    }[path.suffixes[0]]()
    path = tmp_path / name.partition("/")[0]
    assert len(read_table(path)) == 20_000
    monkeypatch.setattr(limits, "SMALL_TEXT", 10**6)
    with pytest.raises(InputError, match="times its size"):
        read_table(path)


@pytest.mark.parametrize(
    ("name", "content", "limit", "cause"),
    [
        ("t.csv.gz", b"a,b\n" + b"1," * 2**20, "LINE", "bytes in one line"),
        ("t.jsonl.gz", b"{damaged\n" * 2000, "ROWS", "rows"),
        ("t.json.gz", b"[" + b'{"a": 1},' * 2000, "JSON_DOCUMENT", "bytes in one JSON document"),
    ],
    ids=range(3),
)
def test_text_is_measured_before_it_is_parsed(tmp_path, monkeypatch, name, content, limit, cause):
    (tmp_path / name).write_bytes(gzip.compress(content))
    monkeypatch.setattr(limits, limit, 1000)
    with pytest.raises(InputError, match=f"more than the 1,000 {cause}"):
        read_table(tmp_path / name)


def test_each_number_of_an_embedding_counts_as_a_cell(tmp_path, monkeypatch):
    pd.DataFrame({"e": list(np.zeros((10, 200)))}).to_parquet(tmp_path / "t.parquet")
    monkeypatch.setattr(limits, "CELLS", 1000)
    monkeypatch.delattr(pq, "read_table")
    with pytest.raises(InputError, match="more than the 1,000 cells"):
        read_table(tmp_path / "t.parquet")
