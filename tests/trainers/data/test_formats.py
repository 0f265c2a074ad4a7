"""Stored studies read their data as their releases did. Those made the digests: never make them anew."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.support.people import people, settings_for, visits
from trainers.data.encode.earlier import ENCODERS
from trainers.data.images import resized
from trainers.data.load import load_samples
from trainers.data.settings import DataSettings
from trainers.data.summary import summarise


def odd_cells(folder):
    table = people().assign(
        flag=[True, False] * 200,
        sex=["True", "1", "maybe", "false"] * 100,
        code=["250.1", "250.10", "V12", "NA", "08.5"] * 80,
        zone=["1.5", "1.50", "2", "3"] * 100,
    )
    table.assign(score=[f"5{row % 7},125" for row in range(400)], ratio=1).to_csv(
        folder / "t.csv", sep="\t", index=False
    )
    return settings_for(folder / "t.csv", categorical="zone", skew={"group": "True"})


def unnoticed_people(folder):
    table = visits(100, 12)
    table.assign(contact=table.Mitglied + "@example.org").to_csv(folder / "t.csv", index=False)
    return settings_for(folder / "t.csv", group=None)


def patients_and_copies(folder):
    table = people().rename(columns={"family": "patient_id"})
    pd.concat([table, table[:50].assign(patient_id=None)]).to_csv(folder / "t.csv", index=False)
    return settings_for(folder / "t.csv", group=None, balanced=True)


def fresh_ids(folder):
    pd.concat([people()] * 2).assign(family=range(800)).to_csv(folder / "t.csv", index=False)
    return settings_for(folder / "t.csv", group=None)


def no_header(folder):
    people()[["outcome", "sex", "age", "city"]].to_csv(folder / "t.csv", index=False, header=False)
    target, sensitive, age, _ = (folder / "t.csv").read_text().split(",", 3)
    private = {"column": age, "at_least": 40}
    return settings_for(folder / "t.csv", target=target, sensitive=sensitive, private=private, group=None)


def deep_images(folder):
    for row in range(120):
        Image.fromarray(np.arange(16, dtype=np.int32).reshape(4, 4) * row * 5 - row).save(
            folder / f"{row}.tif"
        )
    people(120).assign(file=[f"{row}.tif" for row in range(120)]).to_csv(folder / "t.csv", index=False)
    return settings_for(folder / "t.csv", kind="images", image="file")


def adult(folder):
    return DataSettings(
        kind="adult", target="income", sensitive="sex", private={"column": "age", "at_least": 40}
    )


RELEASED = {
    (odd_cells, 1): ("812b26607d1d", "9263edc4b32e"),
    (unnoticed_people, 1): ("a690b8a9659a", "4a062f1d287c"),
    (patients_and_copies, 1): ("a8ba316a1f72", "8caa9f04d628"),
    (fresh_ids, 1): ("f8cc2ee9944e", "35ffbbd7af69"),
    (no_header, 1): ("cd51c42e9943", "0658c9f7ed6c"),
    (deep_images, 1): ("cc21c71ffb24", "aec1be3520ad"),
    (adult, 1): ("662ad4a91495", "b9130ed140cf"),
    (unnoticed_people, 2): ("2d5194502c0f", "af54955f64fa"),
    (patients_and_copies, 2): ("a8ba316a1f72", "babd940869b1"),
    (fresh_ids, 2): ("70d4267a3744", "4cf59b4f6bb4"),
    (deep_images, 2): ("50cc3c32b7e7", "f99648eca17c"),
}


def digest(content):
    return hashlib.sha256(content).hexdigest()[:12]


def stored(study, folder, format):
    return load_samples(study(folder).model_copy(update={"format": format}), folder / "cache")


@pytest.mark.parametrize(("study", "format"), RELEASED)
def test_the_fingerprint_and_the_inputs_are_as_they_were(tmp_path, study, format):
    samples = stored(study, tmp_path, format)
    if study is deep_images:
        inputs = np.stack([resized(path, 4, samples.images.scale) for path in samples.images.paths])
    else:
        encoder = ENCODERS[format].model_validate_json(ENCODERS[format].of(samples).model_dump_json())
        inputs = encoder.transform(samples.table)
    fingerprint = repr(summarise(samples).fingerprint).encode()
    assert (digest(fingerprint), digest(inputs.tobytes())) == RELEASED[study, format]


def test_the_encoder_holds_no_name_although_the_study_took_rows_for_people(tmp_path):
    encoder = ENCODERS[1].of(stored(unnoticed_people, tmp_path, 1)).model_dump_json()
    assert "@" not in encoder
    assert '"m1' not in encoder
    assert "zürich" in encoder
