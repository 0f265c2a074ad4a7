"""Cells that hold more than a plain number or word."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest

from tests.support.people import people
from trainers.data.encode.encoder import TableEncoder
from trainers.data.formats import rules_of
from trainers.data.read.tables import read_parts, read_table, table_from, unusable, value_codes
from trainers.data.read.user_data import read_user_data
from trainers.data.read.words import amounts_in, slips_in
from trainers.data.roles.labels import label_column, labels_from
from trainers.data.settings import Attribute, DataSettings
from trainers.errors import InputError

CLEAN = people(30)
VECTORS = np.random.default_rng(0).normal(size=(30, 24)).astype(np.float32)


def saved(frame, path, **options):
    frame.to_csv(path, index=False) if path.suffix == ".csv" else frame.to_parquet(path)
    return read_table(path, **options)


def source(path, **keys):
    return read_user_data(DataSettings(path=path, **{"target": "outcome", "sensitive": "sex"} | keys))


@pytest.mark.parametrize(
    ("cell", "cut", "expected"),
    [
        *((cell, 75, 1) for cell in ("75 or older", "> 75", "75+", "≥75", "Age 75 years and over")),
        *((cell, 18, 0) for cell in ("<18", "Under 18 years", "17 or younger", "less than 1 year old")),
        ("over 75", 76, 1),
        ("<= 17", 18, 0),
    ],
)
def test_a_bound_lies_on_its_side_of_a_cut(cell, cut, expected):
    ages = pd.Series([*map(str, range(20, 70)), cell], dtype="str", name="age")
    assert labels_from(ages.to_frame(), Attribute(column="age", at_least=cut)).codes[-1] == expected
    assert not slips_in(ages)


@pytest.mark.parametrize(
    ("cell", "rule"),
    [("75+", {"at_least": 80}), ("<=18", {"at_least": 18}), (">75", {"at_least": 30, "below": 90})],
)
def test_a_cut_through_a_bound_is_refused(cell, rule):
    with pytest.raises(InputError, match="either side of the cut"):
        labels_from(pd.DataFrame({"age": ["30", "50", cell]}), Attribute(column="age", **rule))


def test_float32_is_cut_as_its_text_is(tmp_path):
    frame, rule = (
        pd.DataFrame({"p": np.float32([0.6, 0.7, 0.9])}),
        Attribute(column="p", at_least=0.7, below=0.9),
    )
    for name in "t.csv", "t.parquet":
        assert labels_from(saved(frame, tmp_path / name), rule).codes.tolist() == [0, 1, 0]
    assert labels_from(
        read_table(tmp_path / "t.parquet", parser=rules_of(2).parser), rule
    ).codes.tolist() == [0, 0, 1]


def test_a_bound_among_amounts_is_its_number_with_a_note(tmp_path):
    pay = [*map(str, range(100, 128)), "$1,500 or more", "< 50"]
    table = saved(CLEAN.assign(pay=pay), tmp_path / "t.csv")
    assert amounts_in(table.pay).tolist()[-3:] == [127, 1500, 50]
    assert "'$1,500 or more', '< 50' in 'pay'" in source(tmp_path / "t.csv").notes[0]
    encoder = TableEncoder.fit(pd.DataFrame({"pay": np.arange(2000.0)}))
    assert encoder.parse(table).numbers[0, -2:].tolist() == [1500, 50]


LABELS = {
    "pay": {0: "None", 90: "90 (90+ in 1980)", 99: "Refused"},
    "use": {0: "None", 1: "Some", 2: "Some"},
    "late": {0: "On time", 1: "Late"},
    "agrees": {1: "Yes", 2: "No"},
}
CODED = pd.DataFrame(
    {"pay": [0, 40, 90, 99], "use": [0, 1, 2, 0], "late": [0, 1, 1, 0], "agrees": [1, 2, 1, 2]}
)


def test_a_value_label_that_describes_an_amount_leaves_it_one(tmp_path):
    CODED.to_stata(path := tmp_path / "t.dta", write_index=False, value_labels=LABELS)
    table = read_table(path)
    assert table.pay.tolist() == ["0", "40", "90", "Refused"]
    assert table.use.tolist() == ["None", "Some", "Some", "None"]
    CODED[:1].to_stata(path, write_index=False, value_labels=LABELS)
    assert read_table(path).pay.tolist() == [0]


def test_the_label_of_the_code_1_is_the_positive_class(tmp_path):
    CODED.drop(columns="use").to_stata(
        path := tmp_path / "t.dta", write_index=False, value_labels={k: LABELS[k] for k in ("late", "agrees")}
    )
    table, earlier = (
        read_table(path, text=["late", "agrees"], parser=rules_of(format).parser) for format in (3, 2)
    )
    assert value_codes(table, "Late") == {"On time": 0, "Late": 1}
    assert labels_from(table, Attribute(column="late")).classes == ("On time", "Late")
    assert labels_from(table, Attribute(column="agrees")).classes == ("No", "Yes")
    assert labels_from(earlier, Attribute(column="late")).classes == ("Late", "On time")


@pytest.mark.parametrize(
    "written", [np.ndarray.tolist, list, np.array, lambda row: f"tensor({row.tolist()}, device='cuda:0')"]
)
@pytest.mark.filterwarnings("error")
def test_an_embedding_in_a_csv_is_read_as_from_parquet(tmp_path, written):
    table = saved(CLEAN.assign(e=[None, *map(written, VECTORS[1:])]), tmp_path / "t.csv")
    expected = saved(CLEAN.assign(e=[None, *VECTORS[1:]]), tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(table, expected, atol=1e-6)
    assert table.filter(like="e_").to_numpy()[1:] == pytest.approx(VECTORS[1:], abs=1e-6)
    assert table.e_0.isna().tolist() == [True, *[False] * 29]


def test_an_embedding_stays_one_column_where_it_is_dropped_or_the_study_is_older(tmp_path):
    assert "e" in saved(CLEAN.assign(e=VECTORS.tolist()), tmp_path / "t.csv", parser=rules_of(2).parser)
    assert "e" in source(tmp_path / "t.csv", drop="e").table


@pytest.mark.parametrize(
    ("name", "cells", "cause"),
    [
        ("t.parquet", [row[: 5 + at % 2] for at, row in enumerate(VECTORS)], "not as many numbers"),
        ("t.csv", list(np.tile(VECTORS, 50)), "cut short"),
        ("t.parquet", [{"bytes": b"\x89PNG" + bytes([row]), "path": None} for row in range(30)], "embedded"),
    ],
    ids=range(3),
)
def test_a_column_that_can_be_no_input_is_refused_only_as_one(tmp_path, name, cells, cause):
    saved(CLEAN.assign(e=cells), tmp_path / name)
    with pytest.raises(InputError, match=cause):
        source(tmp_path / name)
    assert len(source(tmp_path / name, drop="e").table) == 30


def test_bands_in_brackets_are_no_embedding():
    table = table_from(pd.DataFrame({"band": ["[0,45]"] * 20 + ["(45,99.5]"]}))
    assert unusable(table.band) is None


def test_lists_of_tags_can_be_searched(tmp_path):
    table = saved(pd.DataFrame({"tags": [[], ["Mass", "Edema"], ["Mass"], None]}), tmp_path / "t.parquet")
    assert labels_from(table, Attribute(column="tags", contains="Edema")).codes.tolist() == [0, 1, 0, -1]


def test_a_duration_is_a_number_of_days(tmp_path):
    frame = pd.DataFrame({"row": list("abcd"), "stay": pd.to_timedelta([36, None, -6, 48], unit="h")})
    frame.to_json(tmp_path / "t.json", orient="table")
    objects = frame.assign(
        stay=pd.Series([datetime.timedelta(hours=36), None, *frame.stay[2:]], dtype=object)
    )
    tables = [saved(frame, tmp_path / name) for name in ("t.csv", "t.parquet")]
    for table in (*tables, read_table(tmp_path / "t.json"), table_from(objects)):
        np.testing.assert_array_equal(table.stay, [1.5, np.nan, -0.25, 2])
    assert read_table(tmp_path / "t.parquet", parser=rules_of(2).parser).stay.dtype == "str"


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_one_time_of_day_does_not_change_the_other_dates(tmp_path, name):
    days = pd.DataFrame({"n": 1, "day": pd.to_datetime(["2024-01-01", "2024-02-01"] * 5)})
    timed = pd.concat([days, pd.DataFrame({"n": [1], "day": [pd.Timestamp("2024-02-01 09:30:00.5")]})])
    tables = [saved(each, tmp_path / name)[["day"]] for each in (days, timed)]
    for fitted, given in (tables, tables[::-1]):
        positions = TableEncoder.fit(fitted).categories[0].parse(given.day)
        assert positions.tolist() == [*[0, 1] * 5, -1][: len(given)]


def written_with_a_gap(path, numbers):
    table = pa.table({"id": numbers, "x": range(len(numbers))})
    if path.suffix == ".arrow":
        with pa.ipc.new_stream(path, table.schema) as writer:
            writer.write_table(table)
    elif path.suffix.startswith(".json"):
        frame = table.to_pandas(types_mapper=pd.ArrowDtype).astype(object)
        frame.to_json(path, orient="records", lines=path.suffix == ".jsonl")
    else:
        (pq.write_table if path.suffix == ".parquet" else pyarrow.orc.write_table)(table, path)
    return path


@pytest.mark.parametrize("name", ["t.parquet", "t.arrow", "t.orc", "t.json", "t.jsonl"])
def test_whole_numbers_beside_a_missing_one_keep_every_digit(tmp_path, name):
    for first in 7, 2**60 + 1:
        path, expected = written_with_a_gap(tmp_path / name, [first, None, first + 1]), [first, first + 1]
        for format in 2, 3:
            (part,) = read_parts(path, ids=["id"], parser=rules_of(format).parser)
            assert (part.id.dtype, part.id.dropna().tolist()) == ("Int64", expected)
    assert read_table(path).id.dropna().tolist() == list(map(str, expected))
    assert read_table(path, parser=rules_of(2).parser).id.dtype == float


def test_a_column_that_is_repeated_exactly_is_no_conflict(tmp_path):
    frame = pd.DataFrame([[0, 0, 1, 2], [1, 1, 1, 1]], columns=["y", "y", "z", "z"])
    table = saved(frame, tmp_path / "t.csv", text=["y", "z"])
    assert label_column(table, "y").tolist() == ["0", "1"]
    with pytest.raises(InputError, match="two different columns"):
        label_column(table, "z")
