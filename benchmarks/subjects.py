"""The benchmarks' tasks. Their tables are written to HPO_HOME."""

from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from benchmarks.populations import KINDS
from benchmarks.studies import Subject
from hpo.workspace import Workspace

CODES = "PUMA", "MSP", "HISP", "RAC1P", "HOUSING_TYPE", "OWN_RENT", "INDP", "INDP_CAT", "DVET"
INCOMES = ["PINCP", "PINCP_DECILE", "POVPIP"]
OLDER = {"column": "AGEP", "at_least": 40}
RICH = {"column": "PINCP", "at_least": 50_000}


def census(folder: Path) -> list[Subject]:
    """From NIST's excerpts of the American Community Survey."""
    adults = _adults(folder / "national2019.csv")
    housed = adults[adults.HOUSING_TYPE == "c1"].drop(columns="HOUSING_TYPE")
    owners = housed.drop(columns=["OWN_RENT", "RAC1P", "MSP"]).assign(
        owns=(housed.OWN_RENT == "c1") * 1,
        race=housed.RAC1P.map({"c1": "White", "c2": "Black", "c6": "Asian"}).fillna("Other"),
        married=housed.MSP.isin(["c1", "c2"]) * 1,
    )
    schooled = adults[adults.AGEP >= 25]
    schooled = schooled.drop(columns=["EDU", "RAC1P"]).assign(
        education=np.array(["school", "college", "degree"])[np.digitize(schooled.EDU, [7, 9])],
        white=(schooled.RAC1P == "c1") * 1,
    )
    return [
        _subject(
            "income", adults.drop(columns=INCOMES[1:]), RICH, "SEX", OLDER, utility="accuracy", gap="tpr"
        ),
        _subject("home", owners, "owns", "race", "married"),
        _subject("education", schooled, "education", "SEX", "white"),
    ]


def poverty(folder: Path) -> Subject:
    adults = _adults(folder / "tx2019.csv").dropna(subset="POVPIP")
    table = adults.drop(columns=[*INCOMES, "HISP"]).assign(
        comfortable=(adults.POVPIP >= 300) * 1, hispanic=(adults.HISP != "c0") * 1
    )
    return _subject("poverty", table, "comfortable", "hispanic", "SEX", gap="demographic_parity")


def other_census(folder: Path) -> list[Subject]:
    """Five with other targets, on which nothing was tuned."""
    nation, texas, massachusetts = (
        _adults(*sorted(folder.glob(files))) for files in ("national2018.csv", "tx201?.csv", "ma201?.csv")
    )
    housed = nation[nation.HOUSING_TYPE == "c1"]
    parents = housed.drop(columns=[*INCOMES[1:], "NOC", "NPF", "HOUSING_TYPE", "HISP"]).assign(
        children=(housed.NOC > 0) * 1, hispanic=(housed.HISP != "c0") * 1
    )
    handicaps = ["DREM", "DPHY", "DEYE", "DEAR"]
    disabled = texas.drop(columns=[*INCOMES[1:], *handicaps, "DVET", "MSP"]).assign(
        disabled=(texas[handicaps] == 1).any(axis=1) * 1, married=texas.MSP.isin(["c1", "c2"]) * 1
    )
    rated = nation.dropna(subset="POVPIP")
    needy = rated.drop(columns=[*INCOMES, "RAC1P"]).assign(
        needy=(rated.POVPIP < 200) * 1, race=rated.RAC1P.map({"c1": "White", "c2": "Black"}).fillna("Other")
    )
    working = massachusetts.dropna(subset="INDP")
    industry = working.INDP_CAT.str[1:].astype(int)
    working = working.drop(columns=[*INCOMES[1:], "INDP", "INDP_CAT"]).assign(
        sector=np.select([industry < 8, industry.between(11, 13)], ["goods", "care"], "services")
    )
    schooled = texas[texas.AGEP >= 25]
    schooled = schooled.drop(columns=[*INCOMES[1:], "EDU", "AGEP"]).assign(
        dropout=(schooled.EDU < 5) * 1,
        age=np.array(["to 39", "to 54", "to 69", "older"])[np.digitize(schooled.AGEP, [40, 55, 70])],
    )
    return [
        _subject("children", parents, "children", "hispanic", "SEX"),
        _subject("disability", disabled, "disabled", "SEX", "married", gap="tpr"),
        _subject("need", needy, "needy", "race", OLDER, utility="accuracy", gap="demographic_parity"),
        _subject("sector", working, "sector", "SEX", OLDER),
        _subject("dropout", schooled, "dropout", "age", "SEX", gap="fpr"),
    ]


def population(kind: str, world: int, rows: int = 20_000) -> Subject:
    table, _ = KINDS[kind](world, rows, seed=[world, 0])
    return _subject(f"{kind}{world}", table, "y", "s", "p", utility="accuracy", gap="tpr")


def large_census(folder: Path) -> Subject:
    adults = _adults(*sorted(folder.glob("*.csv"))).sample(60_000, random_state=0)
    return _subject("large", adults.drop(columns=INCOMES[1:]), RICH, "SEX", OLDER)


def compas(file: Path) -> Subject:
    """From ProPublica's two-year file."""
    counts = ["juv_fel_count", "juv_misd_count", "juv_other_count", "priors_count"]
    columns = ["two_year_recid", "race", "sex", "age", *counts, "c_charge_degree", "c_charge_desc"]
    table = pd.read_csv(file)[columns].query("race in ['African-American', 'Caucasian']")
    return _subject("compas", table, "two_year_recid", "race", "sex", utility="accuracy", gap="fpr")


def _adults(*files: Path) -> pd.DataFrame:
    table = pd.concat([pd.read_csv(file, na_values="N") for file in files]).query("AGEP >= 18")
    codes = {name: "c" + table[name].astype(str).str.removesuffix(".0") for name in CODES}
    return table.assign(**codes).drop(columns=["PWGTP", "WGTP"])


def _subject(name, table, target, sensitive, private, **metrics) -> Subject:
    folder = Workspace().cache / "benchmarks"
    folder.mkdir(parents=True, exist_ok=True)
    table.to_csv(folder / f"{name}.csv", index=False)
    data = {
        "kind": "table",
        "path": f"{name}.csv",
        "target": target,
        "sensitive": sensitive,
        "private": private,
    }
    (study := folder / f"{name}.toml").write_text(tomli_w.dumps({"data": data, "metrics": metrics}))
    return Subject(name, str(study), private=private["column"] if isinstance(private, dict) else private)
