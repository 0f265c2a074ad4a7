"""The encoder's three ways to read a cell (pandas, the short cut for a few rows, ONNX) against each other."""

import numpy as np
import onnx
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainers.data.encoding import Numbers, TableEncoder
from trainers.data.tables import table_from
from trainers.models.graph import GRAPH, runner
from trainers.serving.few_rows import parse_few
from trainers.serving.manifest import PIPELINE
from trainers.serving.pipeline import encoder_graph, write_pipeline

KNOWN = ["Never married", "Straße", "Zoë’s", "a.b (c)", "한국", "ΟΔΟΣ", "1", "250.10", "10%", "$1,000", None]
SPELT = [
    *["NEVER  married ", "never\xa0Married", "STRASSE", "stra\u200bße", "zoe\u0308's", "A.B (C)", "οδος"],
    *["1.0", "TRUE", "\uff11", "0.1", "1000", "", " ", "N/A", "?", "none", "Exempt", "-9", "-9.0"],
]
UNSEEN = ["nevermarried", "never", "axb (c)", "strase", "zoe's", "250.1", "01", "1\n1", "false"]
TABLE = pd.DataFrame(
    {
        "kind": pd.array(KNOWN * 20, "str"),
        "pay": np.random.default_rng(0).choice([np.nan, 1, 2.5, 40, 1e6], 220),
        "zone": pd.array(list("12") * 110, "str"),
    }
)


@pytest.fixture(scope="module")
def encoder():
    columns = TableEncoder.fit(TABLE).columns
    return TableEncoder(
        format=2, columns=[own.model_copy(update={"missing": ("Exempt", "-9")}) for own in columns]
    )


def test_the_graph_reads_every_spelling_as_the_encoder_does(encoder):
    cells = [*KNOWN[:-1], *SPELT, *UNSEEN]
    pay, zone = np.resize([np.nan, -9, 0, 2, 39.9, 1e9], len(cells)), np.resize(["2", "1.0", "3"], len(cells))
    new = pd.DataFrame({"kind": cells, "pay": pay, "zone": zone})
    run = runner(encoder_graph(encoder, TABLE).SerializeToString())
    (features,) = run(np.array(cells, object), pay, zone).values()
    assert features.tolist() == encoder.transform(new).tolist()
    assert new.kind[encoder.parse(new).positions[:, 0] < 0].tolist() == UNSEEN


@pytest.mark.parametrize("columns", [["kind"], ["pay"]])
def test_a_table_of_one_kind_of_column_has_a_graph(columns):
    encoder = TableEncoder.fit(table := TABLE[columns].dropna())
    (features,) = runner(encoder_graph(encoder, table).SerializeToString())(table.to_numpy().ravel()).values()
    assert features.tolist() == encoder.transform(table).tolist()


@pytest.mark.parametrize(
    "days", [["2021-03-01", "2021-03-02"], ["2021-03-01 00:00:00", "2021-03-02 00:00:00"]]
)
def test_a_day_is_known_with_its_midnight_and_without(days):
    encoder = TableEncoder.fit(table := pd.DataFrame({"day": days * 10}))
    run = runner(encoder_graph(encoder, table).SerializeToString())
    (features,) = run(np.array(["2021-03-01 00:00:00", "2021-03-02", "2021-03-02 09:30:00"], object)).values()
    assert features.tolist() == [[1, 0], [0, 1], [0, 0]]


def written(folder, table, encoder=None):
    """The pipeline before a model that releases its inputs, if there is one."""
    encoder = encoder or TableEncoder.fit(table)
    shape = f"float[rows, {encoder.width}]"
    model = (
        f'<ir_version: 9, opset_import: ["": 18]> m ({shape} inputs) => ({shape} z) {{z = Identity(inputs)}}'
    )
    onnx.save(onnx.parser.parse_model(model), folder / GRAPH)
    write_pipeline(folder, encoder, table, [])
    return folder / PIPELINE


@pytest.mark.parametrize(
    "names",
    [
        ("AGE", "_AGE", "__AGE"),
        ("encoder/3", "_encoder/3", "column/0"),
        ("model/z", "z", "z_"),
        ("_", "inputs", "a b"),
    ],
)
def test_columns_may_have_any_names(tmp_path, names):
    table = TABLE.set_axis(names, axis=1).dropna()
    onnx.checker.check_model(path := written(tmp_path, table), full_check=True)
    assert tuple(given.name for given in onnx.load(path).graph.input) == names
    (z,) = runner(path)(*(table[name].to_numpy() for name in names)).values()
    assert z.tolist() == TableEncoder.fit(table).transform(table).tolist()


@pytest.mark.parametrize("wrong", [np.nan, -0.01, 1.01, 55, np.inf])
def test_a_score_that_is_no_probability_stops_the_graph(tmp_path, wrong):
    encoder = TableEncoder(
        format=2, columns=[Numbers(name="risk", centre=0, marks_missing=False, is_score=True)]
    )
    run = runner(written(tmp_path, pd.DataFrame({"risk": [0.2, 0.9]}), encoder))
    assert run(np.array([-1e-7, 0.25, 1 + 1e-6]))["z"].ravel().tolist() == [0, 0.25, 1]
    with pytest.raises(Exception, match="risk must be a probability from 0 to 1"):
        run(np.array([0.5, wrong]))


@pytest.mark.parametrize(
    "category", ["word " * 3200, "x" * 16_000, "i" * 500], ids=["words", "one", "ligatures"]
)
def test_a_category_that_is_too_long_is_named_as_the_cause(tmp_path, caplog, category):
    assert not written(tmp_path, pd.DataFrame({"note": ["short", category] * 10})).exists()
    assert "a category of the column 'note' is too long" in caplog.text


def test_the_longest_category_that_is_accepted_compiles(tmp_path):
    table = pd.DataFrame({"note": ["short", "b " * 740] * 10})
    (z,) = runner(written(tmp_path, table))(table["note"].to_numpy()).values()
    assert z[:2].tolist() == [[0, 1], [1, 0]]


def test_a_column_that_the_graph_would_misread_is_named(tmp_path, caplog):
    """Format 1 keeps a category of one person as a digest, which ONNX cannot compute."""
    table = pd.DataFrame({"age": np.arange(40.0), "doctor": ["Dr Who", "Dr No"] * 20})
    encoder = TableEncoder.fit(table, np.arange(40) % 2, format=1)
    assert not written(tmp_path, table, encoder).exists()
    assert "pipeline.onnx is left out of the export, since ONNX would read the column 'doctor'" in caplog.text


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    kind=st.sampled_from([*KNOWN, *SPELT, *UNSEEN, 1, 1.0, True, np.nan, pd.NA]),
    pay=st.sampled_from([None, np.nan, 3, 2.5, -9, True, "-9", "1.234", "exempt", "N/A", ""]),
    zone=st.sampled_from([1, 2.0, "2", 3, -9]),
)
def test_the_short_cut_reads_a_row_as_the_encoder_does(encoder, kind, pay, zone):
    row = pd.DataFrame([{"zone": zone, "kind": kind, "pay": pay}])
    usual = encoder.parse(table_from(row, text=["kind", "zone"]))
    np.testing.assert_equal(tuple(parse_few(encoder, row)), tuple(usual))


@pytest.mark.parametrize("cells", [{"pay": "1,5"}, {"pay": np.inf}, {"pay": "many"}, {"kind": 250.1}])
def test_the_short_cut_leaves_what_is_doubtful_alone(encoder, cells):
    assert parse_few(encoder, TABLE[:1].assign(**cells)) is None
