"""Small studies of every kind of table, run and exported in this process."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hpo.config.request import Request
from hpo.export.card import Card
from hpo.export.export import export
from hpo.run.worker import work
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from trainers.data.load import load_samples

DATA = """
[data]
path = "loans.csv"
target = "repaid"
sensitive = "sex"
private = { column = "age", at_least = 50 }
group = "household"
drop = ["repaid", "grade", "amount"]
"""
STUDY = f"""{DATA}
[model]
hidden = 16
features = 3

[train]
method = "alternating"
epochs = 4
batch_size = 64

[search]
trials = 1
lr = 0.02
bottleneck = "code 1x4"
"""

GRADES = ["=1+1", "<b>fair</b>", "good | best"]


def loans(rows=1000, seed=0):
    """Savings tell of age and of the three possible targets; hours tell of sex."""
    random = np.random.default_rng(seed)
    age, male = random.integers(20, 80, rows), random.random(rows) < 0.5
    savings, hours = age / 15 + random.normal(size=rows), male + random.normal(size=rows)
    job = random.choice(["clerk", "nurse", "farmer"], rows)
    merit = savings + hours + (job == "nurse") + random.normal(size=rows) / 2
    return pd.DataFrame(
        {
            "household": [f"H{seed}-{row // 2}" for row in range(rows)],
            "savings": savings.round(3),
            "hours": hours.round(3),
            "job": job,
            "age": age,
            "sex": np.where(male, "male", "female"),
            "repaid": np.where(merit > 4, "yes", "no"),
            "grade": np.array(GRADES)[np.digitize(merit, [3.3, 5])],
            "amount": (50_000 + 1000 * merit).round(),
        }
    )


def loans_study(folder):
    loans().to_csv(folder / "loans.csv", index=False)
    (folder / "loans.toml").write_text(STUDY)
    return folder / "loans.toml"


@dataclass
class Exported:
    study: StoredStudy
    card: Card
    folder: Path

    @property
    def samples(self):
        return load_samples(self.study.file.data, self.study.workspace.cache)

    @property
    def test(self):
        return self.card.pick.record.result.test


def exported(file, settings=None, **options):
    """The study of `file`, stored beside it, with its model in the folder `model`."""
    study = work(Request(file, settings=settings or {}), Workspace(home=file.parent / "runs"))
    return Exported(study, export(study, file.parent / "model", **options), file.parent / "model")
