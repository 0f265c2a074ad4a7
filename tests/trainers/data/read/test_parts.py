"""A table that is read in parts is the table that is read whole."""

import numpy as np
import pandas as pd
import pytest

from trainers.data.read.tables import delimited, read_parts, read_table
from trainers.errors import InputError

TABLE = pd.DataFrame({"name": ["plain"] * 39 + ["Zoë\nsecond line"], "pay": np.arange(40) / 4})


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_text_in_parts(tmp_path, monkeypatch, encoding, name):
    monkeypatch.setattr(delimited, "BLOCK", 150)
    TABLE.to_csv(tmp_path / name, sep=";", decimal=",", index=False, encoding=encoding)
    parts = list(read_parts(tmp_path / name))
    assert len(parts) > 2
    pd.testing.assert_frame_equal(pd.concat(parts), TABLE)
    pd.testing.assert_frame_equal(read_table(tmp_path / name), TABLE)


def test_parquet_in_parts(tmp_path):
    (table := pd.DataFrame({"x": np.arange(600_000), "y": 0.5})).to_parquet(tmp_path / "t.parquet")
    first, second = read_parts(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(pd.concat([first, second]), table)


@pytest.mark.parametrize(("early", "refused"), [("1.234", True), ("1234", False)])
def test_a_decimal_mark_that_shows_too_late_is_refused(tmp_path, monkeypatch, early, refused):
    monkeypatch.setattr(delimited, "BLOCK", 100)
    (file := tmp_path / "t.tsv").write_text("name\tpay\n" + f"a\t{early}\n" * 30 + "b\t1,5\n")
    if refused:
        with pytest.raises(InputError, match="another decimal mark"):
            list(read_parts(file))
    else:
        assert pd.concat(read_parts(file)).pay.tolist() == read_table(file).pay.tolist()
