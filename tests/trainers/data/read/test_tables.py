from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.people import people
from trainers.data import limits
from trainers.data.read.tables import (
    delimited,
    find_column,
    keys_of,
    read_cells,
    read_table,
    repeats_of,
    skipped_in,
    table_from,
)
from trainers.data.read.tables.json_files import read_json
from trainers.errors import InputError

CLEAN = people(30)
TEXT = CLEAN.to_csv(index=False)
HEADER, FIRST, *REST = TEXT.splitlines(keepends=True)


def read(tmp_path, text):
    (tmp_path / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(tmp_path / "t.csv")


FORMS = {
    "clean": TEXT,
    "byte-order mark and CRLF": "\ufeff" + TEXT.replace("\n", "\r\n"),
    "old Mac line ends": TEXT.replace("\n", "\r"),
    "tabs": CLEAN.to_csv(index=False, sep="\t"),
    "bars": CLEAN.to_csv(index=False, sep="|"),
    "semicolons": CLEAN.to_csv(index=False, sep=";"),
    "decimal commas": CLEAN.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "thousands": CLEAN.assign(income=CLEAN.income.map("{:,}".format)).to_csv(index=False),
    "thousands points": CLEAN.assign(income=CLEAN.income.map("{:,}".format).str.replace(",", ".")).to_csv(
        index=False, sep=";", decimal=","
    ),
    "currency": CLEAN.assign(income=CLEAN.income.map("${:,}".format)).to_csv(index=False),
    "title": "Loans, 2024\n\n" + TEXT,
    "padded title": "Loans,,,,,,,\nExported,today,,,,,,\n,,,,,,,\n" + TEXT,
    "separator line": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "empty rows": HEADER + FIRST + "\n  \n,,,,,,,\n" + "".join(REST) + "\n\n",
    "repeated header": HEADER + FIRST + HEADER + "".join(REST),
    "total and footnote": TEXT + "Total,1234,,99,1,1,,\nSource: the ledger\n",
    "trailing separator": TEXT.replace("\n", ",\n"),
    "spaces": TEXT.replace("Male,", " Male ,").replace("age,", " age ,"),
    "Windows": TEXT.encode("cp1252"),
    "Unicode text": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "spaces between cells": CLEAN.to_csv(index=False, sep=" ", na_rep="NA"),
    "aligned columns": CLEAN.to_csv(index=False, sep="\t", na_rep="NA", quoting=2).replace("\t", "    "),
    "codes above the names": ",X1,X2,X3,X4,X5,X6,Y\n" + TEXT,
    "units below the names": HEADER + ",years,,EUR,points,share,,\n" + FIRST + "".join(REST),
    "missing words": CLEAN.to_csv(index=False, na_rep="N/A"),
    "missing dashes": CLEAN.to_csv(index=False, na_rep="-"),
}


@pytest.mark.parametrize("form", FORMS)
def test_text_as_people_save_it_reads_like_the_clean_table(tmp_path, form):
    pd.testing.assert_frame_equal(read(tmp_path, FORMS[form]), CLEAN)


WRITERS = {
    **dict.fromkeys(
        ["t.csv.gz", "t.csv.bz2", "t.CSV.XZ", "t.zip"], lambda path: CLEAN.to_csv(path, index=False)
    ),
    "t.jsonl.gz": lambda path: CLEAN.to_json(path, orient="records", lines=True),
    "lines.json": lambda path: CLEAN.to_json(path, orient="records", lines=True),
    "t.json": lambda path: CLEAN.to_json(path, orient="records", indent=2),
    **{
        f"{form}.json": partial(CLEAN.to_json, orient=form) for form in ("split", "table", "index", "columns")
    },
    "t.dta": lambda path: CLEAN.astype({"sex": "category"}).to_stata(path, write_index=False, version=118),
    "t.feather": CLEAN.to_feather,
    "t.orc": CLEAN.to_orc,
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_is_read_by_its_suffix(tmp_path, name):
    WRITERS[name](tmp_path / name)
    pd.testing.assert_frame_equal(read_table(tmp_path / name), CLEAN, check_dtype=name != "t.dta")


def test_json_lines_are_read_alike_in_parts(tmp_path):
    frame = CLEAN.assign(late=[None] * 20 + [1.5] * 10, never=None)
    frame.to_json(tmp_path / "t.jsonl", orient="records", lines=True)
    parts, whole = (table_from(read_json(tmp_path / "t.jsonl", lines)) for lines in (7, None))
    pd.testing.assert_frame_equal(parts.drop(columns="never"), whole.drop(columns="never"))
    assert parts.never.isna().all()


def test_arff_is_read_with_its_missing_values(tmp_path):
    text = "% UCI\n@relation t\n@attribute 'job title' {cook,'head nurse'}\n@attribute pay real\n@data\n"
    (tmp_path / "t.arff").write_text(text + "'head nurse',1.5\n?,?\n")
    expected = pd.DataFrame({"job title": ["head nurse", None], "pay": [1.5, None]})
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.arff"), expected)


def test_the_row_names_that_r_writes_are_a_column_without_a_name(tmp_path):
    table = read(tmp_path, CLEAN.to_csv(sep=" ", index_label=False, na_rep="NA"))
    pd.testing.assert_frame_equal(table.drop(columns="Unnamed: 0"), CLEAN)


@pytest.mark.parametrize("word", ["é", "Zürich ½", "会員", "Иван", "Ã©", "→★", "O’Neil", "x\u00a0y"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, word):
    assert read(tmp_path, f"a,b\n{word},1\n")["a"].tolist() == [word]


def test_one_column_of_names_is_not_split_at_its_spaces(tmp_path):
    assert read(tmp_path, "file\n" + "my old photo.jpg\n" * 9).shape == (9, 1)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(
        st.sampled_from(["1,x", "2.5, y", '3,"p,q"', '4, "p,q"', '5,"a\nb"', ",", "", "a,b", "Total,", '6,"'])
    )
)
def test_arrow_reads_what_the_csv_module_does(tmp_path_factory, lines):
    def outcome():
        try:
            read(folder := tmp_path_factory.getbasetemp(), "a,b\n0,z\n" + "\n".join(lines))
        except InputError as error:
            return str(error)
        return read_table(folder / "t.csv", positions=True).to_json()

    quick = outcome()
    with mock.patch.object(delimited, "_at_once", return_value=None):
        assert outcome() == quick


def test_a_workbook_is_read_from_its_largest_sheet_below_the_title(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Read me": ["Loans"]}).to_excel(book, sheet_name="Notes", index=False)
        CLEAN.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
        book.sheets["Data"]["A1"] = "Loans in 2024"
    table = read_table(tmp_path / "t.xlsx")
    pd.testing.assert_frame_equal(table, CLEAN)
    assert "'Data'" in skipped_in(table)[-1]


def test_parquet_keeps_its_types_and_spreads_a_column_of_vectors(tmp_path):
    frame = CLEAN.astype({"sex": "category", "age": "Int64"}).assign(e=list(np.arange(60.0).reshape(30, 2)))
    frame.set_index("family").to_parquet(tmp_path / "t.parquet")
    table = read_table(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(table[CLEAN.columns], CLEAN)
    assert table[["e_0", "e_1"]].iloc[-1].tolist() == [58, 59]
    pd.testing.assert_frame_equal(table_from(frame.set_index(frame.index + 5)), table)


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("(1,200.50)", -1200.5),
        ("12.5-", -12.5),
        ("−3e2", -300),
        ("1\u00a0234.5", 1234.5),
        ("12%", 0.12),
        ("1,23,456", 123456),
        ("\uff11\uff12", 12),
    ],
)
def test_numbers_are_read_as_they_are_meant(tmp_path, cell, number):
    assert read(tmp_path, f'a,b\n"{cell}",x\n0.5,y\n')["a"].tolist() == [number, 0.5]


def test_codes_stay_text(tmp_path):
    table = read(tmp_path, "zip,id\n01234,12345678901234567890\n99999,12345678901234567891\n")
    assert table.to_numpy().tolist() == [["01234", "12345678901234567890"], ["99999", "12345678901234567891"]]


def test_a_last_row_that_is_data_is_kept(tmp_path):
    assert len(read(tmp_path, "kind,a,b\nTotal,1,2\nPartial,3,4\nTotal,5,\n7,,\n")) == 4


def test_what_is_passed_over_is_reported(tmp_path):
    assert skipped_in(read(tmp_path, "Loans\n" + TEXT + "Total,1,,,,,,\n"))[0].endswith(": 1, 33.")


def test_rows_keep_their_positions_past_empty_ones(tmp_path):
    read(tmp_path, "Loans\na,b\n1,x\n,\n2,y\n\n3,z\n")
    assert read_table(tmp_path / "t.csv", positions=True)["a"].to_dict() == {0: 1, 2: 2, 4: 3}


@pytest.mark.parametrize("columns", [CLEAN.columns, ["income", "score"], ["sex", "outcome"]])
def test_a_file_without_a_header_keeps_its_first_row(tmp_path, columns):
    table = read(tmp_path, CLEAN[columns].to_csv(index=False, header=False))
    pd.testing.assert_frame_equal(table.set_axis(columns, axis=1), CLEAN[columns])
    assert "has no header" in skipped_in(table)[0]
    with pytest.raises(InputError, match="has no header"):
        find_column(table, "income")


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,2021", "a,2019,2021", "1990,2000,2010"])
def test_numbers_may_be_names(tmp_path, header):
    assert list(read(tmp_path, header + "\n2,1,0\n3,0,1\n1,2,2\n")) == header.split(",")


def test_repeated_names_are_told_apart(tmp_path):
    table = read(tmp_path, "a,a,a.1,a\n1,2,3,4\n")
    assert table.iloc[0].to_dict() == {"a": 1, "a.2": 2, "a.1": 3, "a.3": 4}
    assert repeats_of(table, "a") == ["a.2", "a.3"]


def test_cells_are_available_as_they_stand(tmp_path):
    read(tmp_path, "a;b\n1,50;NA\n;x\n")
    assert read_cells(tmp_path / "t.csv").to_numpy().tolist() == [["1,50", "NA"], ["", "x"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        (b"\x81\x8d\xff", "not text in UTF-8"),
        (TEXT.encode("utf-16-le"), "not text in UTF-8"),
        ("a;b\n1.234;x\n", "could be 1.234 or 1234"),
        ("a\tb\n50,125\tx\n", "could be 50125 or 50.125"),
        (HEADER + "F1,3\n" + "".join(REST), "Line 2 of t.csv has 2 cells"),
        (TEXT + FIRST.strip() + ",more\n", "Line 32 of t.csv has 9 cells"),
        ('a,b\n1,x\n2,"y\n3,z\n', "unclosed quote"),
    ],
    ids=range(9),
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)


@pytest.mark.parametrize(
    "name", ["t.xlsx", "t.parquet", "t.dta", "t.jsonl", "t.arff", "t.xpt", "t.csv.gz", "absent.csv", "."]
)
def test_a_file_that_is_no_table_is_refused(tmp_path, name):
    if name.startswith("t."):
        (tmp_path / name).write_text("<html>")
    with pytest.raises(InputError, match=r"cannot be read as a table|no table at"):
        read_table(tmp_path / name)


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ROWS", 29)
    with pytest.raises(InputError, match="more than the 29 rows"):
        read(tmp_path, TEXT)


def test_a_column_is_found_in_any_letter_case_and_a_typo_gets_a_hint():
    assert find_column(CLEAN, " Income") == "income"
    with pytest.raises(InputError, match="Did you mean 'income'"):
        find_column(CLEAN, "incom")


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.lists(
        st.sampled_from(["1", "1.0", "01", "2.50", "1e2", "5%", "A", " a", "NA", "x y"]),
        min_size=1,
        max_size=4,
    )
)
def test_a_cells_key_does_not_depend_on_the_rest_of_its_file(tmp_path_factory, cells):
    folder = tmp_path_factory.getbasetemp()
    text = "c,d\n" + "".join(f"{cell},0\n" for cell in cells)
    alone, among_words = (keys_of(read(folder, each)["c"]).fillna("") for each in (text, text + "word,0\n"))
    assert alone.tolist() == among_words.tolist()[:-1]
