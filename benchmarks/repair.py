"""A model from outside is measured, repaired to declared limits and exported, and then judged a year later.

python -m benchmarks.repair FOLDER

FOLDER holds NIST's excerpts of the American Community Survey, for 2018 and 2019. Adults' income of $50,000 or
more is predicted, sex is sensitive, an age of 40 or more is private, and every figure is survey-weighted.
"""

import argparse
import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import hpo
from benchmarks.subjects import CODES, INCOMES, OLDER, RICH

ROLES = {"target": RICH, "sensitive": "SEX", "private": OLDER, "weight": "PWGTP"}
WITHHELD = [*INCOMES, "PWGTP", "WGTP"]
"""Their model reads all else, sex and age included, as is usual for this task."""
FIGURES = "utility", "fairness_gap", "attacker_accuracy"
RESAMPLES = 2000


def adults(folder: Path, year: int) -> pd.DataFrame:
    """In random order. The national file and a state's may hold the same person."""
    table = pd.concat(pd.read_csv(file, na_values="N") for file in sorted(folder.glob(f"*{year}.csv")))
    return table.query("AGEP >= 18").drop_duplicates().sample(frac=1, random_state=0, ignore_index=True)


def inputs(table: pd.DataFrame) -> pd.DataFrame:
    return table.drop(columns=WITHHELD).astype({name: "category" for name in CODES if name != "INDP"})


def figures(table: pd.DataFrame, decision: str, weights: np.ndarray) -> np.ndarray:
    """Worked out apart from the product. The best reading of one bit is the bit itself, or its opposite."""

    def rates(cells: pd.Series) -> np.ndarray:
        return np.bincount(cells, weights * table[decision].to_numpy()) / np.bincount(cells, weights)

    rich, older = (RICH["at_least"] <= table.PINCP) * 1, (OLDER["at_least"] <= table.AGEP) * 1
    gap = np.ptp(rates(2 * rich + table.SEX - 1).reshape(2, 2), axis=1).max()
    return np.array([0.5 + np.diff(rates(rich))[0] / 2, gap, 0.5 + np.ptp(rates(older)) / 2])


def changes(table: pd.DataFrame) -> np.ndarray:
    """[low and high, figure]: a paired bootstrap's 95% interval of each figure's change."""
    random = np.random.default_rng(0)
    draws = (table.PWGTP.to_numpy() * random.poisson(size=len(table)) for _ in range(RESAMPLES))
    return np.quantile(
        [figures(table, "after", w) - figures(table, "before", w) for w in draws], [0.025, 0.975], 0
    )


def main(folder: Path, limits: dict[str, float], trials: int, out: Path) -> None:
    earlier, later = adults(folder, 2018), adults(folder, 2019)
    own, rest = earlier[: len(earlier) // 3], earlier[len(earlier) // 3 :]
    theirs = HistGradientBoostingClassifier(class_weight="balanced", random_state=0)
    theirs.fit(inputs(own), RICH["at_least"] <= own.PINCP, sample_weight=own.PWGTP)
    rest, later = (rows.assign(theirs=theirs.predict_proba(inputs(rows))[:, 1]) for rows in (rest, later))
    measured = hpo.measure(rest.assign(before=rest.theirs > 0.5), **ROLES, prediction="before", unseen=True)
    print(f"Their model, trained on {len(own):,} people of 2018, on the others: {measured}")

    dropped = [*INCOMES[1:], "WGTP"]
    file = hpo.from_frame(rest, name="repair", **ROLES, score="theirs", drop=dropped, categorical=CODES)
    settings = {"train.method": "postprocess", **{f"limits.{name}": most for name, most in limits.items()}}
    card = hpo.work(file, trials=trials, settings=settings).export(out)
    print(card, card.summary.assurance, sep="\n")

    later = later.assign(
        before=(later.theirs > 0.5) * 1, after=hpo.load(out).predict(later, note=str).prediction
    )
    before, after = (
        hpo.measure(later, **ROLES, prediction=name, unseen=True) for name in ("before", "after")
    )
    for name, found in ("before", before), ("after", after):
        np.testing.assert_allclose(found.values, figures(later, name, later.PWGTP.to_numpy()), atol=2e-3)
    print(f"\n| on {len(later):,} adults of 2019 | before | after | change |\n|---|---|---|---|")
    for name, (low, high) in zip(FIGURES, changes(later).T, strict=True):
        cells = (
            "{:.3f} ({:.3f} to {:.3f})".format(getattr(own, name), *getattr(own.intervals, name))
            for own in (before, after)
        )
        change = getattr(after, name) - getattr(before, name)
        print(f"| {name} | {' | '.join(cells)} | {change:+.3f} ({low:+.3f} to {high:+.3f}) |")
    print(f"| attacker_bound | {before.attacker_bound:.3f} | {after.attacker_bound:.3f} | |")
    print(f"\n{time.process_time():.0f} CPU-seconds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--gap", type=float, default=0.10)
    parser.add_argument("--attacker", type=float, default=0.58)
    parser.add_argument("--trials", type=int, default=64)
    options = parser.parse_args()
    with TemporaryDirectory() as home:
        os.environ["HPO_HOME"] = home
        main(
            options.folder,
            {"gap": options.gap, "attacker": options.attacker},
            options.trials,
            Path(home, "model"),
        )
