import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

from hpo.config.request import Request
from tests.support import layouts
from tests.support.needs import real_data
from trainers.data.encode.encoder import TableEncoder
from trainers.data.load import load_samples
from trainers.data.read.sets import READERS
from trainers.data.read.sets.celeba import celeba_table
from trainers.data.read.source import Download
from trainers.data.roles.labels import labels_from
from trainers.data.samples import Split
from trainers.data.settings import Attribute
from trainers.errors import InputError

pytestmark = pytest.mark.slow


def preset(name, folder=None, **changes):
    return Request(name, folder).resolve().data.model_copy(update=changes)


def whole(samples, groups):
    split = np.where(samples.split == Split.SPARE, Split.TRAIN, samples.split)
    return pd.Series(split).groupby(np.asarray(groups)).nunique().max() == 1


def test_adult_ships_with_its_published_counts(tmp_path):
    samples = load_samples(preset("adult"), tmp_path)
    test = samples.rows(Split.TEST)
    assert (len(samples), len(test), samples.target.codes[test].sum()) == (48_842, 16_281, 3_846)
    assert samples.target.classes == ("<=50K", ">50K")
    assert not {"fnlwgt", "age", "sex", "income", "split"} & set(samples.inputs)
    assert (len(set(samples.person)), samples.notes) == (48_842, ())
    assert TableEncoder.fit(samples.inputs).width < 200


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faces")
    return folder, layouts.celeba(folder, people=40)


@pytest.mark.parametrize("layout", ["original", "torchvision", "kaggle"])
def test_celeba_is_read_in_each_layout(tmp_path, layout):
    truth = layouts.celeba(tmp_path, layout, people=40)
    samples = load_samples(preset("celeba_age", tmp_path, skew=None), tmp_path / "cache")
    found = [samples.target.codes, samples.sensitive.codes, samples.private.codes, samples.split]
    assert np.array_equal(found, [1 - truth.young, truth.male, truth.dark, truth.partition])
    assert samples.inputs.landmarks[3, 4].tolist() == [106, 153]
    assert len(set(samples.person)) == (120 if layout == "kaggle" else 40)


def test_a_part_of_celeba_is_split_by_identity_and_says_so(tmp_path, faces):
    folder, truth = shutil.copytree(faces[0], tmp_path / "part"), faces[1]
    for name in truth.index[truth.partition == 2]:
        (folder / "Img" / "img_align_celeba" / name).unlink()
    settings = preset("celeba_age", folder, target=Attribute(column="identity"), skew=None, balanced=False)
    samples = load_samples(settings, tmp_path)
    assert settings.identities
    assert whole(samples, truth.identity[truth.partition < 2])
    assert "24 of 120 rows are left out" in samples.notes[0]
    assert "split by identity" in samples.notes[1]


@pytest.mark.parametrize("name", ["list_attr_celeba.txt", "identity_CelebA.txt"])
def test_a_quota_page_in_place_of_a_list_is_explained(tmp_path, faces, name):
    folder = shutil.copytree(faces[0], tmp_path / "quota")
    (folder / "Anno" / name).write_text(
        "<!DOCTYPE html><html><title>Google Drive - Quota exceeded</title></html>"
    )
    with pytest.raises(InputError, match="Google Drive"):
        load_samples(preset("celeba_age", folder), tmp_path)


def test_the_whole_celeba_lists_agree_in_both_forms(tmp_path):
    tables = []
    with zipfile.ZipFile(real_data("celeba_whole_lists.zip")) as lists:
        for form in "txt", "csv":
            lists.extractall(tmp_path / form, [name for name in lists.namelist() if name.endswith(form)])
            tables.append(celeba_table(Download("CelebA", "", [tmp_path / form]), identities=False)[0])
    original, kaggle = tables
    assert original.partition.value_counts().to_dict() == {
        "train": 162_770,
        "validation": 19_867,
        "test": 19_962,
    }
    assert original.identity.nunique() == 10_177
    assert original.groupby("identity").partition.nunique().max() == 1
    assert original.drop(columns="identity").equals(kaggle)


def test_eyepacs_joins_kaggles_grades_with_eyeq(tmp_path):
    truth = layouts.eyepacs(tmp_path).set_index("image")
    samples = load_samples(preset("eyepacs", tmp_path), tmp_path / "cache")
    truth = truth.loc[[path.stem for path in samples.inputs.paths]]
    found = [
        samples.target.codes,
        samples.sensitive.codes,
        samples.private.codes,
        samples.split == Split.TEST,
    ]
    good = np.where(truth.graded, truth.quality == 0, -1)
    assert np.array_equal(found, [truth.level >= 2, truth.dark, good, truth.split == "test"])
    assert whole(samples, truth.index.str.split("_").str[0])


def test_the_real_eyepacs_sample_gets_its_labels():
    folder = real_data("eyepacs")
    settings = preset("eyepacs", folder)
    source = READERS["eyepacs"](settings)
    names = [path.stem for path in source.images]
    levels = pd.concat(
        pd.read_csv(folder / name, index_col="image")
        for name in ("trainLabels.csv", "retinopathy_solution.csv")
    )
    eyeq = pd.concat(pd.read_csv(path, index_col="image") for path in folder.glob("Label_EyeQ_*.csv"))
    quality = eyeq.quality.reindex([f"{name}.jpeg" for name in names])
    assert (len(names), quality.count()) == (175, 159)
    assert np.array_equal(labels_from(source.table, settings.target).codes, levels.level[names] >= 2)
    assert np.array_equal(
        labels_from(source.table, settings.private).codes, np.where(quality.isna(), -1, quality == 0)
    )


@pytest.mark.parametrize("inside", ["", "CheXpert-v1.0-small"])
def test_chexpert_is_read_with_its_workbook(tmp_path, inside):
    truth = layouts.chexpert(tmp_path)
    samples = load_samples(
        preset("chexpert", tmp_path / inside, private=Attribute(column="race"), validation=0.3), tmp_path
    )
    truth = truth[(truth["Frontal/Lateral"] == "Frontal") & (truth["Pleural Effusion"] != -1)]
    assert samples.inputs.paths == tuple(tmp_path / path for path in truth.Path)
    found = [samples.target.codes, samples.sensitive.codes, samples.split == Split.TEST]
    older = np.where(truth.Age == 0, -1, truth.Age >= 60)
    assert np.array_equal(found, [truth["Pleural Effusion"] == 1, older, truth.split == "valid"])
    assert [(*samples.private.classes, "")[code] for code in samples.private.codes] == truth.race.fillna(
        ""
    ).tolist()
    assert whole(samples, truth.patient)
    assert "60 of 480 rows are left out because they are lateral views." in samples.notes


@pytest.mark.parametrize(
    ("name", "kind", "file"),
    [
        ("celeba_age", "celeba", "list_attr_celeba.txt"),
        ("eyepacs",) * 2 + ("trainLabels.csv",),
        ("chexpert",) * 2 + ("train.csv",),
    ],
)
def test_absent_data_says_what_is_needed_from_where_and_where_it_looked(
    tmp_path, monkeypatch, name, kind, file
):
    monkeypatch.setenv("HPO_DATA", str(tmp_path))
    with pytest.raises(InputError, match=rf"needs .* from https://.* no {file} in {tmp_path / kind}\. "):
        load_samples(preset(name), tmp_path)
