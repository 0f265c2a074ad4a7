import csv

import pandas as pd
import pytest

from hpo.spreadsheet import write_csv


def written(table, tmp_path):
    write_csv(table, tmp_path / "table.csv")
    with (tmp_path / "table.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", ["str", "object", "category"])
@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1+1", " =1+1", "-inf"])
def test_a_formula_stays_text_in_cells_and_headings(text, dtype, tmp_path):
    assert written(pd.DataFrame({text: [text]}, dtype=dtype), tmp_path) == [[f"'{text}"], [f"'{text}"]]


@pytest.mark.parametrize("text", ["-1", "+2.5", "-1e-3", "<=50K", "<b>x</b>", "age ≥ 40", "a,b", "a\r=1+1"])
def test_other_text_is_written_as_it_stands(text, tmp_path):
    assert written(pd.DataFrame({"label": [text]}), tmp_path) == [["label"], [text]]


def test_numbers_blanks_and_repeated_headings_survive_and_the_table_is_unchanged(tmp_path):
    table = pd.DataFrame([[-0.5, "=x", -3], [None, None, 4]], columns=["a", "a", "b"])
    assert written(table, tmp_path) == [["a", "a", "b"], ["-0.5", "'=x", "-3"], ["", "", "4"]]
    assert table.iloc[0, 1] == "=x"
