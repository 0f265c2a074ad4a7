"""The exported graph against the encoder that training used."""

import numpy as np
import onnx
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trainers.data.encode.earlier import Encoder1, Encoder2
from trainers.data.encode.encoder import Numbers, TableEncoder
from trainers.data.read.tables import table_from
from trainers.models.graph import GRAPH, runner
from trainers.serving.manifest import PIPELINE, UNSEEN
from trainers.serving.pipeline import encoder_graph, spellings_in, write_pipeline
from trainers.serving.tables import parse_plain

KNOWN = ["Never married", "Straße", "Zoë’s", "a.b (c)", "한국", "ΟΔΟΣ", "1", "250.10", "10%", "$1,000", None]
SPELT = [
    *["NEVER  married ", "never\xa0Married", "STRASSE", "stra\u200bße", "zoe\u0308's", "A.B (C)", "οδος"],
    *["1.0", "TRUE", "\uff11", "0.1", "1000", "", " ", "N/A", "?", "none", "Exempt", "-9", "-9.0"],
]
OTHERS = ["nevermarried", "never", "axb (c)", "strase", "zoe's", "250.1", "01", "1\n1", "false"]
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
    return TableEncoder(columns=[each.model_copy(update={"missing": ("Exempt", "-9")}) for each in columns])


def features_of(encoder, table, *columns):
    run = runner(encoder_graph(encoder, spellings_in(table, encoder)).SerializeToString())
    return run(*map(np.asarray, columns)).popitem()[1]


def test_the_graph_reads_every_spelling_as_the_encoder_does(encoder):
    cells = [*KNOWN[:-1], *SPELT, *OTHERS]
    pay, zone = np.resize([np.nan, -9, 0, 2, 39.9, 1e9], len(cells)), np.resize(["2", "1.0", "3"], len(cells))
    new = pd.DataFrame({"kind": cells, "pay": pay, "zone": zone})
    features = features_of(encoder, TABLE, new.kind, pay, zone)
    assert features.tolist() == encoder.transform(new).tolist()
    assert new.kind[encoder.parse(new).positions[0] < 0].tolist() == OTHERS


def test_a_key_means_the_same_whether_or_not_other_cells_need_matching(encoder):
    keys = [*encoder.categories[0].known, UNSEEN]
    pay, zone = np.ones(len(keys)), ["1"] * len(keys)
    looked_up = features_of(encoder, TABLE, keys, pay, zone)
    assert looked_up[:, : len(keys) - 1].tolist() == np.eye(len(keys))[:, :-1].tolist()
    assert features_of(encoder, TABLE, keys, pay, [" 1 "] * len(keys)).tolist() == looked_up.tolist()


@pytest.mark.parametrize("column", ["kind", "pay"])
def test_a_table_of_one_kind_of_column_has_a_graph(column):
    encoder = TableEncoder.fit(table := TABLE[[column]].dropna())
    assert features_of(encoder, table, table[column]).tolist() == encoder.transform(table).tolist()


@pytest.mark.parametrize(
    "first", [["2021-03-01"], ["2021-03-01 00:00:00"], ["2021-03-01", "2021-03-01 00:00:00.000"]]
)
def test_a_moment_is_one_category_however_many_zeros_follow_it(first):
    table = pd.DataFrame({"day": [*first, "2021-03-02 09:30:00", "2021-03-02 09:30:00.250"] * 10})
    written = {
        (1, 0, 0): ["2021-03-01", "2021-03-01 00:00:00", "2021-03-01T00:00:00.000000"],
        (0, 1, 0): ["2021-03-02T09:30:00", " 2021-03-02  09:30:00.000"],
        (0, 0, 1): ["2021-03-02 09:30:00.25", "2021-03-02t09:30:00.250000000"],
        (0, 0, 0): ["2021-03-02", "2021-03-01 00:00:01", "2021-03-02 09:30:00.251"],
    }
    encoder = TableEncoder.fit(table)
    for features, cells in written.items():
        assert (encoder.transform(pd.DataFrame({"day": cells})) == features).all()
        assert (features_of(encoder, table, cells) == features).all()


def test_format_2_still_tells_a_day_from_its_midnight():
    encoder = Encoder2.fit(table := pd.DataFrame({"day": ["2021-03-01", "2021-03-02 00:00:00"] * 10}))
    cells = ["2021-03-01", "2021-03-02 00:00:00", "2021-03-01 00:00:00", "2021-03-02"]
    expected = [[1, 0], [0, 1], [0, 0], [0, 0]]
    assert encoder.transform(pd.DataFrame({"day": cells})).tolist() == expected
    assert features_of(encoder, table, cells).tolist() == expected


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
    encoder = TableEncoder(columns=[Numbers(name="risk", centre=0, marks_missing=False, is_score=True)])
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
    encoder = Encoder1.fit(table, np.arange(40) % 2)
    assert not written(tmp_path, table, encoder).exists()
    assert "pipeline.onnx is left out of the export, since ONNX would read the column 'doctor'" in caplog.text


@pytest.mark.parametrize("kind", [Encoder1, TableEncoder], ids=["digests", "long"])
def test_without_spellings_a_graph_reads_the_keys_of_any_encoder(kind):
    table = pd.DataFrame({"doctor": ["Dr Who", "x" * 16_000] * 20})
    encoder = kind.fit(table, np.arange(40) % 2 if kind is Encoder1 else None)
    keys = np.array([*encoder.categories[0].known, UNSEEN], object)
    (features,) = runner(encoder_graph(encoder).SerializeToString())(keys).values()
    assert features.tolist() == [[1, 0], [0, 1], [0, 0]]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(
    kind=st.sampled_from([*KNOWN, *SPELT, *OTHERS, 1, 1.0, True, np.nan, pd.NA]),
    pay=st.sampled_from([None, np.nan, 3, 2.5, -9, True, "-9", "1.234", "exempt", "N/A", ""]),
    zone=st.sampled_from([1, 2.0, "2", 3, -9]),
)
def test_the_short_cut_reads_a_row_as_the_encoder_does(encoder, kind, pay, zone):
    row = pd.DataFrame([{"zone": zone, "kind": kind, "pay": pay}])
    usual = encoder.parse(table_from(row, text=["kind", "zone"]))
    np.testing.assert_equal(tuple(parse_plain(encoder, row)), tuple(usual))


@pytest.mark.parametrize("cells", [{"pay": "1,5"}, {"pay": np.inf}, {"pay": "many"}, {"kind": 250.1}])
def test_the_short_cut_leaves_what_is_doubtful_alone(encoder, cells):
    assert parse_plain(encoder, TABLE[:1].assign(**cells)) is None
