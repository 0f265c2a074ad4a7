"""Whom the figures cover."""

import pytest

from tests.support.people import loaded, people
from trainers.data.checks.population import attacked

RACE = {"column": "race", "classes": ["Black", "White"]}
TABLE = people().assign(race=["White", "Black"] * 180 + ["Asian"] * 30 + [None] * 10)


@pytest.mark.parametrize(
    ("roles", "whom"),
    [
        ({"private": RACE}, "people whose race is Black or White"),
        ({"private": "race"}, "people whose race is known"),
        ({"private": [RACE, "sex"]}, "people whose sex is known and whose race is Black or White"),
        ({"private": RACE | {"names": {"Black": "B"}}}, "people whose race is B or White"),
        ({"target": RACE | {"column": "RACE"}}, "people whose RACE is Black or White"),
        ({"sensitive": RACE}, ""),
    ],
)
def test_a_class_that_is_not_listed_is_not_covered(tmp_path, roles, whom):
    assert attacked(loaded(TABLE, tmp_path, group="", **roles)) == whom


def test_each_private_attribute_covers_its_own_people(tmp_path):
    whom = attacked(loaded(TABLE, tmp_path, group="", private={"each": [RACE, "sex"]}))
    assert whom.startswith("people whose race is Black or White (the attacker on race")
    assert whom.endswith("people whose sex is known (the attacker on sex)")


def test_unlisted_and_missing_rows_are_counted_apart(tmp_path):
    assert loaded(TABLE, tmp_path, group="", sensitive=RACE).notes == (
        "'race' is not Black or White for 30 of the rows, which the gap leaves out.",
        "'race' is unknown for 10 of the rows, which the gap leaves out.",
    )
    assert loaded(TABLE, tmp_path, group="", target=RACE).notes == (
        "30 of 400 rows are left out because their 'race' is not Black or White.",
        "10 of 370 rows are left out because their 'race' is unknown.",
    )
