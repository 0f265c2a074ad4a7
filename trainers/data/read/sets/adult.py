"""UCI Adult (Becker and Kohavi, CC BY 4.0), which ships in the package."""

from pathlib import Path

import pandas as pd

from trainers.data.read.source import Download, Source
from trainers.data.settings import DataSettings
from trainers.errors import InputError

PACKAGED = Path(__file__).with_name("adult_files")
COLUMNS = (
    *("age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation"),
    *("relationship", "race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country"),
    "income",
)


def read_adult(settings: DataSettings) -> Source:
    needs = "adult.data and adult.test, from the UCI repository (without --data, the packaged copy is used)"
    files = Download("Adult", needs, [settings.path or PACKAGED])
    parts = [
        _read(files.need(f"{name}.gz", name)).assign(split=split)
        for name, split in (("adult.data", "train"), ("adult.test", "test"))
    ]
    # fnlwgt is the census's sampling weight, which says nothing about the person.
    table = pd.concat(parts, ignore_index=True).drop(columns="fnlwgt")
    table["income"] = table["income"].str.removesuffix(".")
    return Source(table=table, split="split")


def _read(path: Path) -> pd.DataFrame:
    try:
        table = pd.read_csv(path, header=None, skipinitialspace=True, comment="|", na_values="?")
        return table.set_axis(list(COLUMNS), axis="columns")
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} is not the original file. Leave out --data to use the packaged copy."
        ) from error
