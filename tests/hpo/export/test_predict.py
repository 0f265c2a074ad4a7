"""`hpo predict` on tables as they come."""

import json
import shutil
from io import StringIO

import numpy as np
import onnx
import pandas as pd
import pytest

from tests.support.command import hpo
from tests.support.exports import loans
from trainers.data.read.tables import delimited, grid
from trainers.serving.manifest import Manifest
from trainers.serving.model import load


@pytest.fixture
def table(tmp_path):
    loans(50, seed=1)[["savings", "hours", "job"]].to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "new.csv"


def test_rows_keep_their_order_and_need_no_database(coded, table, home):
    ran = hpo("predict", coded.folder, table)
    backwards = load(coded.folder).predict(pd.read_csv(table)[::-1])
    assert backwards.index.tolist() == list(range(49, -1, -1))
    pd.testing.assert_frame_equal(pd.read_csv(StringIO(ran.out)), backwards.sort_index(), check_dtype=False)
    assert not home.exists()


def test_an_empty_row_shifts_no_decision(coded, table, tmp_path):
    frame = pd.read_csv(table)
    frame.drop([0, 3]).reindex(frame.index).to_csv(tmp_path / "gaps.csv", index=False)
    whole, gaps = (hpo("predict", coded.folder, file) for file in (table, tmp_path / "gaps.csv"))
    expected = pd.read_csv(StringIO(whole.out)).drop([0, 3]).reindex(frame.index)
    pd.testing.assert_frame_equal(pd.read_csv(StringIO(gaps.out)), expected)
    assert "In 2 of 50 rows there is nothing to predict from" in gaps.err


def test_a_table_saved_another_way_gives_the_same_file(coded, table, tmp_path):
    frame = pd.read_csv(table).rename(columns=str.upper).iloc[:, ::-1]
    frame["JOB"] = " " + frame["JOB"].str.title()
    frame.to_csv(tmp_path / "german.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    assert hpo("predict", coded.folder, tmp_path / "german.csv") == hpo("predict", coded.folder, table)


def test_what_training_never_saw_is_predicted_and_reported(coded):
    frame = pd.DataFrame({"savings": [1, np.nan, 9e9], "hours": 0, "job": ["pilot", "pilot", "nurse"]})
    with pytest.warns(UserWarning, match="rows") as caught:
        predicted = load(coded.folder).predict(frame)
    assert predicted.notna().all(axis=None)
    assert [str(warning.message)[:26] for warning in caught] == [
        "In 2 of 3 rows, 'job' has ",
        "In 1 of 3 rows, 'savings' ",
        "In 1 of 3 rows, 'savings' ",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("savings,job\n1,nurse\n", "no column 'hours'"),
        ("savings,hours,job\n1,many,nurse\n", "row 1 has 'many'"),
    ],
)
def test_a_wrong_table_leaves_earlier_predictions_alone(coded, table, tmp_path, text, message):
    (tmp_path / "wrong.csv").write_text(text)
    assert hpo("predict", coded.folder, table, "--out", tmp_path / "out.csv").status == 0
    earlier = (tmp_path / "out.csv").read_bytes()
    ran = hpo("predict", coded.folder, tmp_path / "wrong.csv", "--out", tmp_path / "out.csv")
    assert (ran.status, (tmp_path / "out.csv").read_bytes()) == (2, earlier)
    assert message in ran.err


def test_the_input_and_the_model_are_never_overwritten(coded, table):
    for path in table, coded.folder / "model.onnx":
        before = path.read_bytes()
        assert hpo("predict", coded.folder, table, "--out", path, "--force").status == 2
        assert path.read_bytes() == before


@pytest.mark.parametrize(
    "held",
    [b"savings,repaid\r\n1,yes\r\n", b"SQLite format 3\0", b"prediction,score,z0\r\noverruled,0.9,1\r\n"],
)
def test_only_earlier_predictions_are_replaced_without_force(coded, table, tmp_path, held):
    (out := tmp_path / "out.csv").write_bytes(held)
    ran = hpo("predict", coded.folder, table, "--out", out)
    assert (ran.status, out.read_bytes(), "--force" in ran.err) == (2, held, True)
    assert hpo("predict", coded.folder, table, "--out", out, "--force").status == 0
    loans(7).to_csv(table, index=False)
    assert hpo("predict", coded.folder, table, "--out", out).status == 0
    assert len(pd.read_csv(out)) == 7


@pytest.mark.parametrize(
    ("name", "runtime"), [("pipeline.onnx", "onnx"), ("model.onnx", "onnx"), ("model.safetensors", "torch")]
)
def test_damaged_weights_are_refused(coded, table, tmp_path, name, runtime):
    folder = shutil.copytree(coded.folder, tmp_path / "model")
    (folder / name).write_bytes((folder / name).read_bytes()[:-1] + b"\xff")
    ran = hpo("predict", folder, table, "--runtime", runtime)
    assert ran.status == 2
    assert "is not the file that was exported" in ran.err


def test_predictions_come_from_the_graph_that_ships(coded, table, tmp_path):
    folder = shutil.copytree(coded.folder, tmp_path / "model")
    pipeline = onnx.load(folder / "pipeline.onnx")
    (last,) = (node for node in pipeline.graph.node if node.output == ["score"])
    last.op_type = "Neg"
    onnx.save(pipeline, folder / "pipeline.onnx")
    Manifest.read(folder).write(folder)
    for rows in table, pd.read_csv(table)[:1]:
        assert load(folder).predict(rows)["score"].equals(-load(coded.folder).predict(rows)["score"])


def test_an_export_without_a_pipeline_predicts_the_same(coded, table, tmp_path):
    folder = shutil.copytree(coded.folder, tmp_path / "model", ignore=shutil.ignore_patterns("pipeline.onnx"))
    Manifest.read(folder).write(folder)
    pd.testing.assert_frame_equal(load(folder).predict(table), load(coded.folder).predict(table))


def test_a_later_format_and_a_folder_without_a_model_are_explained(coded, table, tmp_path):
    assert "holds no exported model" in hpo("predict", tmp_path, table).err
    manifest = json.loads((coded.folder / "model.json").read_text(encoding="utf-8"))
    (tmp_path / "model.json").write_text(json.dumps(manifest | {"format": manifest["format"] + 1}))
    assert "Upgrade fairfront" in hpo("predict", tmp_path, table).err


def test_an_id_is_carried_through_as_it_is_written(coded, table, tmp_path):
    ids = ["007", "1.50", 'a,"b"', "=1+1", *map(str, range(46))]
    pd.read_csv(table).assign(Case=ids).to_csv(table, index=False)
    for _ in "written", "replaced":
        assert hpo("predict", coded.folder, table, "--id", "case", "--out", tmp_path / "out.csv").status == 0
    written = pd.read_csv(tmp_path / "out.csv", dtype=str)
    assert written.columns[:2].tolist() == ["case", "prediction"]
    assert written["case"].tolist() == [*ids[:3], "'=1+1", *ids[4:]]
    frame = pd.read_csv(table, dtype={"Case": str})[::-1]
    for rows in frame, frame[:1]:
        assert load(coded.folder).predict(rows, id="Case")["Case"].equals(rows["Case"])


@pytest.mark.parametrize(("kind", "long"), [("Int64", 2**63 - 2), ("UInt64", 2**64 - 2)])
def test_long_ids_keep_every_digit_beside_a_missing_one(coded, tmp_path, kind, long):
    ids = pd.array([long, None, long + 1, 7], kind)
    loans(4).assign(case=ids).to_parquet(tmp_path / "new.parquet")
    lines = hpo("predict", coded.folder, tmp_path / "new.parquet", "--id", "case").out.splitlines()
    assert [line.split(",")[0] for line in lines] == ["case", str(long), "", str(long + 1), "7"]


def test_a_table_in_parts_gives_the_same_rows_and_notes(coded, tmp_path, monkeypatch):
    rows = loans(300, seed=1).assign(hours=lambda rows: rows.hours + 20)
    rows.loc[::9, "job"], rows.loc[::11, "savings"] = "pilot", np.nan
    (file := tmp_path / "new.csv").write_text(
        rows.drop([200, 290]).reindex(rows.index).to_csv() + "\nA note\n"
    )
    file.write_text(file.read_text().replace("\n200,", "\n,").replace("\n290,", "\n,"))
    whole = hpo("predict", coded.folder, file)
    monkeypatch.setattr(delimited, "BLOCK", 3000)
    monkeypatch.setattr(grid, "_CELLS_AT_ONCE", 500)
    assert len(list(load(coded.folder).stream(file, note=print))) > 4
    assert hpo("predict", coded.folder, file) == whole
    said = " ".join(whole.err.split())
    assert all(words in said for words in ("footnote", "'job' has", "is missing", "far outside", "2 of 300"))


def test_a_fault_in_the_last_part_leaves_nothing_written(coded, table, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK", 300)
    table.write_text(table.read_text() + "1,many,nurse\n")
    for out in [], ["--out", tmp_path / "out.csv"]:
        ran = hpo("predict", coded.folder, table, *out)
        assert (ran.status, ran.out, "row 51 has 'many'" in ran.err) == (2, "", True)
    assert not (tmp_path / "out.csv").exists()
