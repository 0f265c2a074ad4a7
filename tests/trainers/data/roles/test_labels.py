import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from trainers.data.roles.labels import labels_from
from trainers.data.settings import Attribute
from trainers.errors import InputError

FRAME = pd.DataFrame(
    {
        "sex": ["Male", "female", "MALE ", None, "Male"],
        "age": [39, 40, np.nan, 61, 9],
        "grade": [10, 9, 2, 2, 10],
        "found": ["Mass|Effusion", "No Finding", "effusion", None, "Noneffusion"],
    }
)


@pytest.mark.parametrize(
    ("attribute", "codes", "classes"),
    [
        ("sex", [1, 0, 1, -1, 1], ("female", "Male")),
        ("grade", [2, 1, 0, 0, 2], ("2", "9", "10")),
        ({"column": "age", "at_least": 40}, [0, 1, -1, 1, 0], ("age < 40", "age ≥ 40")),
        (
            {"column": "age", "at_least": 39, "below": 61},
            [1, 1, -1, 0, 0],
            ("age < 39 or ≥ 61", "age ≥ 39 and < 61"),
        ),
        ({"column": "age", "below": 40}, [1, 0, -1, 0, 1], ("age ≥ 40", "age < 40")),
        ({"column": "grade", "names": {2: "low", 9: "high", 10: "high"}}, [1, 1, 0, 0, 1], ("low", "high")),
        ({"column": "grade", "names": {2: "low"}, "classes": [10, "low"]}, [0, -1, 1, 1, 0], ("10", "low")),
        ({"column": "grade", "names": {2: "low"}, "one_of": 2}, [0, 0, 1, 1, 0], ("not low", "low")),
        ({"column": "grade", "one_of": [9, 10.0]}, [1, 1, 0, 0, 1], ("other", "9 or 10.0")),
        ({"column": "found", "contains": "Effusion"}, [1, 0, 1, -1, 0], ("no Effusion", "Effusion")),
        ({"column": "sex", "contains": "male"}, [1, 0, 1, -1, 1], ("no male", "male")),
        ({"column": "grade", "classes": [10, 2]}, [0, -1, 1, 1, 0], ("10", "2")),
        (
            ["sex", {"column": "age", "at_least": 40}],
            [1, 0, -1, -1, 1],
            ("female & age ≥ 40", "Male & age < 40"),
        ),
    ],
)
def test_an_attribute_labels_each_row(attribute, codes, classes):
    labels = labels_from(FRAME, Attribute.model_validate(attribute))
    assert (labels.codes.tolist(), labels.classes) == (codes, classes)


def test_skin_tone_is_dark_up_to_the_cut():
    tones = {"face": np.array([28, 28.1, np.nan, 10, 50])}
    assert labels_from(FRAME, Attribute(skin_tone="face"), tones=tones).codes.tolist() == [1, 0, -1, 1, 0]
    assert labels_from(FRAME, Attribute(skin_tone="face", cut=10), tones=tones).codes.tolist() == [
        0,
        0,
        -1,
        1,
        0,
    ]


def test_other_data_gets_the_trained_codes_although_it_lacks_a_class():
    men = pd.DataFrame({"Sex": ["male", None]})
    assert labels_from(men, Attribute(column="sex"), ("Female", "Male")).codes.tolist() == [1, -1]
    assert labels_from(men, Attribute(column="sex", one_of="female"), ("a", "b")).codes.tolist() == [0, -1]


def test_a_class_that_was_never_trained_is_refused():
    with pytest.raises(InputError, match="'female', which the model was not trained with"):
        labels_from(FRAME, Attribute(column="sex"), ("F", "Male"))


def test_a_misspelt_value_is_refused_rather_than_matching_nothing():
    with pytest.raises(InputError, match="Did you mean 'female'"):
        labels_from(FRAME, Attribute(column="sex", one_of=["Male", "femal"]))


def test_a_cut_on_words_names_the_cell():
    with pytest.raises(InputError, match="row 1 has 'Male'"):
        labels_from(FRAME, Attribute(column="sex", at_least=1))


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"column": "a", "at_least": 1, "contains": "b"},
        {"skin_tone": "face", "at_least": 1},
        {"column": "a", "cut": 3},
        {"column": "a", "at_least": 3, "below": 3},
        {"column": "a", "below": 3, "names": {1: "b"}},
        {"column": "a", "classes": ["x", "X"]},
    ],
)
def test_an_attribute_that_says_two_things_is_refused(keys):
    with pytest.raises(ValidationError):
        Attribute(**keys)
