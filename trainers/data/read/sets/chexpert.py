"""CheXpert (Irvin et al.), frontal views, with race from its demographics workbook.

The table has `Sex`, `Age`, `AP/PA`, the 14 findings as 0 or 1, `race`, `patient` and `split`.
"""

import re
from pathlib import Path

import pandas as pd

from trainers.data.read.source import Download, Source, asks_for, with_columns
from trainers.data.read.tables import as_numbers, fold, read_table
from trainers.data.settings import DataSettings

NEEDS = (
    "train.csv, valid.csv, train/, valid/ and 'CHEXPERT DEMO.xlsx', "
    "from https://aimi.stanford.edu/datasets/chexpert-chest-x-rays"
)
WORKBOOK = "CHEXPERT DEMO.xlsx"
FIRST_COLUMNS = ("Path", "Sex", "Age", "Frontal/Lateral", "AP/PA")
UNCERTAIN = -1
RACES = {
    "White": r"white|caucasian",
    "Black": r"black|african",
    "Asian": r"asian",
    "Pacific Islander": r"pacific islander|hawaiian",
    "Native American": r"native american|american indian|alaska",
    "Other": r"other",
}
"""Whole words, tried in this order. What matches none, such as "Patient Refused", is unknown."""


def read_chexpert(settings: DataSettings) -> Source:
    tops = [settings.folder / name for name in ("", "CheXpert-v1.0-small", "CheXpert-v1.0")]
    files = Download("CheXpert", NEEDS, [*tops, settings.folder.absolute().parent])
    parts, images = [], []
    # valid.csv was labelled by radiologists and is the test; validation comes from training patients.
    for name, split in (("train.csv", "train"), ("valid.csv", "test")):
        path = files.need(name)
        parts.append(with_columns(read_table(path), path, *FIRST_COLUMNS).assign(split=split))
        # Paths start with the download's top folder, which may since have been renamed.
        images += [path.parent.joinpath(*image.split("/")[-4:]) for image in parts[-1]["Path"].astype("str")]
    table = pd.concat(parts, ignore_index=True)
    for finding in table.columns.difference([*FIRST_COLUMNS, "split"]):
        # A blank is a finding that the report does not mention.
        grades = as_numbers(table[finding]).fillna(0)
        table[finding] = grades.mask(grades == UNCERTAIN)
    table["Sex"] = table["Sex"].mask(table["Sex"] == "Unknown")
    table["Age"] = table["Age"].mask(table["Age"] == 0)
    table["patient"] = table["Path"].str.extract(r"(patient\d+)", expand=False)
    if asks_for(settings, "race"):
        table["race"] = table["patient"].map(_races(files.need(WORKBOOK)))
    source = Source(table=table, images=images, group="patient", split="split")
    return source.without(
        (table["Frontal/Lateral"] != "Frontal").to_numpy(), "they are lateral views"
    ).present()


def race_of(spelling: str) -> str | None:
    return next((race for race, words in RACES.items() if re.search(rf"\b({words})\b", fold(spelling))), None)


def _races(workbook: Path) -> pd.Series:
    people = with_columns(read_table(workbook), workbook, "PATIENT", "PRIMARY_RACE").drop_duplicates(
        "PATIENT"
    )
    spellings = people.set_index("PATIENT")["PRIMARY_RACE"].dropna()
    return spellings.map({spelling: race_of(spelling) for spelling in spellings.unique()})
