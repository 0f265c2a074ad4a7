"""An exported table model on a server that has onnxruntime and numpy, and nothing else."""

import re
import subprocess
import sys
from io import StringIO
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from tests.support.command import hpo
from tests.support.exports import STUDY, exported, loans, loans_study
from trainers.errors import InputError
from trainers.models.graph import runner
from trainers.serving.model import load

pytestmark = pytest.mark.slow


def served(folder, rows, place):
    """What the model card's own lines print."""
    (lines,) = re.findall(r"```python\n(.*?)```", (folder / "model_card.md").read_text("utf-8"), re.DOTALL)
    assert len(lines.splitlines()) <= 10
    (packages := place / "packages").mkdir()
    for package in np, onnxruntime:
        for path in Path(package.__file__).parents[1].glob(f"{package.__name__}*"):
            (packages / path.name).symlink_to(path)
    (place / "pipeline.onnx").symlink_to(folder / "pipeline.onnx")
    rows.to_csv(place / "rows.csv", index=False)
    script = f"import sys; sys.path.append({str(packages)!r})\n{lines}"
    ran = subprocess.run(
        [sys.executable, "-I", "-S", "-c", script], cwd=place, capture_output=True, text=True
    )
    assert (ran.returncode, ran.stderr) == (0, "")
    return ran.stdout.split()


def test_the_cards_lines_agree_with_predict(coded, tmp_path):
    rows = loans(200, seed=1)
    rows.loc[::7, "savings"] = np.nan
    rows["job"] = np.resize(["NURSE", " Farmer ", "pilot", "", "clerk", "n/a"], 200)
    printed = served(coded.folder, rows, tmp_path)
    predicted = pd.read_csv(StringIO(hpo("predict", coded.folder, tmp_path / "rows.csv").out))
    assert printed == predicted["prediction"].tolist()
    assert set(printed) == {"yes", "no"}

    session = onnxruntime.InferenceSession(coded.folder / "pipeline.onnx")
    score, z = session.run(
        ["score", "z"], {name: rows[name].to_numpy() for name in ("savings", "hours", "job")}
    )
    assert np.c_[score, z] == pytest.approx(predicted.iloc[:, 1:].to_numpy(), abs=1e-6)


def test_the_cards_lines_agree_on_times_bounds_durations_and_embeddings(tmp_path):
    def written_and_plain(rows):
        """As a user's file has them, and as the card says to give them."""
        days, hours = rows.hours.abs().round(2), (rows.hours * 10 + 60).round().clip(upper=75)
        vectors = np.c_[rows.savings, -rows.savings].round(3)
        rows = rows.drop(columns=["savings", "hours"])
        rows["seen"] = np.resize(["2020-01-01", "2020-01-01 00:00:00", "2020-01-02T09:30:00.50"], len(rows))
        written = rows.assign(
            hours=hours.astype(str).replace("75.0", "> 75"),
            wait=pd.to_timedelta(days, unit="D").astype(str),
            vector=list(map(str, vectors.tolist())),
        )
        return written, rows.assign(hours=hours, wait=days, vector_0=vectors[:, 0], vector_1=vectors[:, 1])

    (file := loans_study(tmp_path)).write_text(STUDY.replace("[data]", '[data]\ncategorical = "seen"'))
    written_and_plain(loans())[0].to_csv(tmp_path / "loans.csv", index=False)
    folder, (written, plain) = exported(file).folder, written_and_plain(loans(200, seed=1))
    (tmp_path / "server").mkdir()
    predicted = load(folder).predict(written, note=print)
    assert served(folder, plain, tmp_path / "server") == predicted["prediction"].tolist()
    assert (set(predicted["prediction"]), "> 75" in set(written.hours)) == ({"yes", "no"}, True)


def test_predict_tells_categories_apart_in_any_script_and_of_any_length(tmp_path):
    jobs = {"clerk": "ΟΔΟΣ 한국", "nurse": "x" * 16_000, "farmer": "x" * 15_999}
    (file := loans_study(tmp_path)).write_text(STUDY.replace("code 1x4", "none"))
    loans().replace(jobs).to_csv(tmp_path / "loans.csv", index=False)
    model, rows = load(exported(file).folder), loans(40, seed=1).replace(jobs)
    rows.loc[0, "job"] = "pilot"
    expected = runner(model.folder / "model.onnx")(model.manifest.reader.encoder.transform(rows))["score"]
    assert model.predict(rows, note=print)["score"].to_numpy() == pytest.approx(expected, abs=1e-6)
    assert not (model.folder / "pipeline.onnx").exists()


def test_an_existing_models_score_is_an_input_even_under_an_outputs_name(tmp_path):
    def scored(rows):
        score = 1 / (1 + np.exp(4 - rows.savings - rows.hours))
        return rows.assign(score=score, owner=rows.savings > 3)  # True and False are read as numbers.

    file = loans_study(tmp_path)
    scored(loans()).to_csv(tmp_path / "loans.csv", index=False)
    file.write_text(STUDY.replace("[data]", '[data]\nscore = "score"'))
    folder, rows = exported(file).folder, scored(loans(50, seed=1))
    (tmp_path / "server").mkdir()
    assert served(folder, rows, tmp_path / "server") == load(folder).predict(rows)["prediction"].tolist()
    outputs = onnxruntime.InferenceSession(folder / "pipeline.onnx").get_outputs()
    assert [output.name for output in outputs] == ["prediction", "score_", "z"]
    for wrong in np.nan, 55:
        with pytest.raises(InputError, match="a probability from 0 to 1"):
            load(folder).predict(rows[:1].assign(score=wrong))


@pytest.mark.parametrize(
    "settings",
    [
        {"train.method": "postprocess", "data.target": "grade"},
        {"train.method": "matching"},
        {"train.method": "debias", "data.target": "amount", "data.regression": True, "train.epochs": 2},
    ],
    ids=lambda settings: settings["train.method"],
)
def test_every_kind_of_model_gives_what_it_gave_on_trainings_features(tmp_path, settings):
    (file := loans_study(tmp_path)).write_text(STUDY.partition("[model]")[0])
    folder = exported(file, settings | {"search.trials": 1}, trial=0).folder
    (rows := loans(100, seed=1)).loc[::5, ["savings", "job"]] = np.nan, "pilot"
    model = load(folder)
    fed = {column.name: rows[column.name].to_numpy() for column in model.manifest.reader.encoder.columns}
    session = onnxruntime.InferenceSession(folder / "pipeline.onnx")
    outputs = dict(zip((end.name for end in session.get_outputs()), session.run(None, fed), strict=True))
    expected = runner(folder / "model.onnx")(model.manifest.reader.encoder.transform(rows))
    assert list(outputs) == list(expected)
    for name, values in expected.items():
        assert outputs[name] == pytest.approx(values, rel=1e-5, abs=1e-5)
