"""Awkward populations. To add one, write a function that draws people, and mark it with `@population`.

The labels are `repaid`, `race` (sensitive) and `ill` (private). `risk` is an existing model's score. The
product never sees a column that starts with `_`: `_race` and `_ill` hold the labels of everyone where some
are unknown, `_rows` is how many rows a person has, and `_balance` is the weight that `data.balanced` aims at.
With several findings, each has a column in place of `repaid`, and one such as `risk_mass` in place of `risk`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier

LABELS = {"target": "repaid", "sensitive": "race", "private": "ill"}
POPULATIONS = {}


@dataclass(frozen=True)
class Population:
    people: Callable
    """From a random generator and a count, to a table with one row a person."""
    visit: Callable | None = None
    """Draws anew whatever differs between the rows of one person."""
    data: dict = field(default_factory=dict)
    """Keys of [data], beside the labels."""
    metrics: dict = field(default_factory=dict)
    settings: dict = field(default_factory=dict)
    limits: dict = field(default_factory=dict)
    """Of its studies, like `settings`. Some models should meet them, and the most useful should not."""
    awkward: tuple = ("decision",)
    """Which of the existing model's outputs are hard to measure here. Studies run in any case."""
    released: dict = field(default_factory=lambda: {"prediction": "decision"})
    """What `hpo.measure` is given as the decision."""
    measured: int = 800
    """How many people `measure` and `evaluate` are given."""
    studied: int = 4000
    findings: tuple = ()

    @property
    def labels(self):
        return LABELS | ({"target": {"each": self.findings}} if self.findings else {})

    def each(self, column):
        """The columns of that name, such as `risk`: one for each finding, or else just the one."""
        return [f"{column}_{name}" for name in self.findings] or [column]

    @property
    def name(self):
        return self.people.__name__

    def draw(self, seed, sampled, counted=0):
        """A sample as a user would have it, and a census of other people, in which to count the truth."""
        random = np.random.default_rng([*seed, *self.name.encode()])
        table = self.people(random, sampled + counted)
        sample, census = table[:sampled], table[sampled:]
        if self.visit:
            sample = self.visit(random, sample.loc[sample.index.repeat(sample["_rows"])])
        cut = dict(zip(self.each("decision"), self.each("risk"), strict=True))
        sample, census = (
            part.assign(**{decision: (part[risk] > 0.5) * 1 for decision, risk in cut.items()})
            for part in (sample, census)
        )
        return sample.filter(regex="^[^_]").reset_index(drop=True), census.reset_index(drop=True)


def population(**options):
    def register(people):
        POPULATIONS[people.__name__] = Population(people, **options)
        return people

    return register


def applicants(random, count, *, repaid=None, race=None, ill=None, clarity=None, leak=0.5):
    """Income tells who repays, by default less clearly for race 0, and tells a little of illness."""
    repaid, race, ill = (random.integers(2, size=count) if x is None else x * 1 for x in (repaid, race, ill))
    clarity = np.where(race == 0, 0.5, 1.0) if clarity is None else clarity
    income = random.normal((2 * repaid - 1) * clarity + leak * (ill - 0.5)).round(4)
    inputs = {"income": income, "rent": random.normal(race).round(4)}
    return pd.DataFrame({"repaid": repaid, "race": race, "ill": ill, **inputs, "risk": expit(income)})


def words(prefix, codes):
    return np.array([f"{prefix} {chr(97 + k // 26)}{chr(97 + k % 26)}" for k in range(codes.max() + 1)])[
        codes
    ]


@population()
def blameless(random, count):
    """No gap and no leak, so that a lower limit or a verdict that finds one is wrong."""
    return applicants(random, count, clarity=0.8, leak=0).drop(columns="rent")


@population(awkward=("decision", "score"))
def districts(random, count):
    """Clusters that are not people: nearly all of a district share the private class, and its score."""
    district = random.integers(50, size=count)
    risk = np.random.default_rng(0).uniform(0.15, 0.85, 50).round(3)[district]
    repaid, moved = random.random(count) < risk, random.random(count) < 0.03
    table = applicants(random, count, repaid=repaid, ill=(district + moved) % 2)
    return table.assign(district=words("ward", district), risk=risk)


@population(data={"group": "id"}, awkward=("score",))
def first_names(random, count):
    """The user says who is who, and a name that many people share gives the private class away."""
    name = random.integers(40, size=count)
    risk = np.random.default_rng(1).uniform(0.15, 0.85, 40).round(3)[name]
    table = applicants(random, count, repaid=random.random(count) < risk, ill=name % 2)
    return table.assign(id=np.arange(count), name=words("kim", name), risk=risk)


def _another_visit(random, table):
    income = random.normal(table["_income"], 0.5).round(4)
    return table.assign(income=income, risk=expit(income))


@population(visit=_another_visit, data={"group": "id"}, limits={"gap": 0.35, "attacker": 0.6})
def frequent_visitors(random, count):
    """A few people have most of the rows, and in one race they are served worse."""
    rows, race = np.ceil(random.lognormal(-0.5, 2, count)).astype(int), random.integers(2, size=count)
    table = applicants(random, count, race=race, clarity=np.where((rows > 20) & (race == 0), 0, 1.2))
    return _another_visit(random, table.assign(id=np.arange(count), _rows=rows, _income=table["income"]))


@population(limits={"gap": 0.09}, awkward=("score",), studied=6000)
def fingerprints(random, count):
    """Three categories tell the private class only in their combination, which a smooth score identifies."""
    world, codes = np.random.default_rng(2), random.integers(9, size=(3, count))
    risk = expit(np.take_along_axis(world.normal(0, 0.8, (3, 9)), codes, axis=1).sum(0))
    repaid, ill = (random.random((2, count)) < [risk, world.beta(0.4, 0.4, (9, 9, 9))[tuple(codes)]]) * 1
    inputs = {name: words(name, code) for name, code in zip(("job", "school", "town"), codes, strict=True)}
    return pd.DataFrame({"repaid": repaid, "race": codes[0] % 2, "ill": ill, **inputs, "risk": risk})


@population(awkward=("score",))
def overconfident(random, count):
    """Nearly every score rounds to 0 or 1, and the private class lies in how near it comes."""
    table = applicants(random, count)
    return table.assign(risk=expit(np.sign(table["income"]) * random.normal(26 - 4 * table["ill"], 2)))


@population(limits={"attacker": 0.56}, measured=1200, studied=6000)
def withheld_labels(random, count):
    """Most people on a benefit withhold that they are ill, and most of the worst served their race."""
    race, ill = random.integers(2, size=(2, count))
    abroad, benefit = random.random((2, count)) < [0.3 * (race == 0), 0.4 * ill]
    table = applicants(random, count, race=race, ill=ill, clarity=np.where(abroad, -0.5, 0.9), leak=0)
    silent = random.random(count) < 0.9
    return table.assign(
        benefit=benefit * 1,
        repaid=table["repaid"].mask(benefit, 1),
        risk=expit(table["income"] + 5 * benefit),
        race=table["race"].mask(abroad & silent),
        ill=table["ill"].mask(benefit & silent),
        _race=race,
        _ill=ill,
    )


@population(
    data={"weight": "weight"},
    metrics={"utility": "accuracy", "gap": "tpr"},
    limits={"gap": 0.25, "attacker": 0.68},
)
def survey(random, count):
    """The people who are hard to reach weigh the most, are served worse, and give more away."""
    remote, race = random.random(count) < 0.08, random.integers(2, size=count)
    clarity, leak = np.where(remote & (race == 0), 0.1, 1), np.where(remote, 2, 0.2)
    table = applicants(random, count, race=race, clarity=clarity, leak=leak)
    return table.assign(weight=(random.lognormal(0, 0.7, count) * np.where(remote, 8, 1)).round(3))


@population(limits={"gap": 0.3, "attacker": 0.62}, studied=8000)
def rare_groups(random, count):
    """The worst-served of four races is 4% of the people, and 10% are ill."""
    race = random.choice(4, count, p=[0.04, 0.1, 0.26, 0.6])
    return applicants(random, count, race=race, ill=random.random(count) < 0.1, leak=0.8)


@population(data={"balanced": True}, limits={"gap": 0.17}, awkward=(), studied=12_000)
def unequal_cells(random, count):
    """The ill are served better, and most are of one race. So there is a gap, until cells count equally."""
    race, usual = random.integers(2, size=count), random.random(count) < 0.8
    ill = np.where(usual, race, 1 - race)
    table = applicants(random, count, race=race, ill=ill, clarity=np.where(ill, 1.8, 0.2), leak=0)
    return table.drop(columns="rent").assign(_balance=np.where(usual, 1, 4))


@population(
    metrics={"utility": "auc", "gap": "demographic_parity"},
    settings={"search.bottleneck": "code 1x4"},
    limits={"attacker": 0.47},
    released={"score": "risk"},
    measured=1200,
)
def grades(random, count):
    """A release of four values, and three private classes of unequal size."""
    table = applicants(random, count, ill=random.choice(3, count, p=[0.6, 0.3, 0.1]), leak=0.4)
    return table.assign(risk=(np.floor(table["risk"] * 4) + 0.5) / 4)


def _unequal_incomes(random, count, shares):
    race = random.choice(len(shares), count, p=shares)
    return applicants(random, count, race=race, repaid=random.random(count) < np.where(race, 0.5, 0.25))


@population(
    metrics={"utility": "accuracy", "gap": "impact_ratio", "positive_rate": 0.4},
    limits={"gap": None, "impact_ratio": 0.7},
    awkward=(),
    studied=8000,
)
def lending(random, count):
    """40% are approved, and a minority repays half as often."""
    return _unequal_incomes(random, count, [0.2, 0.8])


@population(
    metrics={"costs": {"false_positive": 4, "false_negative": 1}, "gap": "impact_ratio", "reference": 2},
    limits={"gap": None, "impact_ratio": 0.3},
    studied=6000,
)
def costly_defaults(random, count):
    """Few are approved, so that the smallest of three races has a rate that rests on a handful."""
    return _unequal_incomes(random, count, [0.08, 0.3, 0.62])


@population(data={"score": "risk", "split": "part"}, limits={"gap": 0.12}, awkward=(), studied=5500)
def memorised(random, count):
    """The existing model is perfect on its training rows, and the table says which those are."""
    table, trained = applicants(random, count, leak=0.1), 4000
    inputs = table[["income", "rent"]]
    forest = RandomForestClassifier(20, random_state=0).fit(inputs[:trained], table["repaid"][:trained])
    part = np.where(table.index < trained, "train", np.where(table.index % 2, "validation", "test"))
    return table.assign(risk=forest.predict_proba(inputs)[:, 1], part=part)


FINDINGS = "effusion", "oedema", "mass", "nodule"


@population(
    findings=FINDINGS,
    settings={"train.method": "alternating", "search.bottleneck": "decision"},
    limits={"gap": 0.2, "attacker": 0.66},
    studied=8000,
)
def several_findings(random, count):
    """Two findings and their errors nearly always go together, and a third is rare. The gaps are about equal,
    so that the worst is mostly the unluckiest. The label of the last is often left open where it is faint."""
    race, ill = random.integers(2, size=(2, count))
    table = pd.DataFrame({"race": race, "ill": ill, "rent": random.normal(3 * race).round(4)})
    rates = np.outer([0.35, 0.12, 0.3], np.where(race, 1.6, 0.4))
    (first, *others), noise = random.random((3, count)) < rates, random.normal(size=count)
    twin = first ^ (random.random(count) < 0.03)
    present = first, twin, *others
    errors = noise, random.normal(noise, 0.2), *random.normal(size=(2, count))
    for name, has, error in zip(FINDINGS, present, errors, strict=True):
        sign = (2 * has - 1 + error + 0.4 * (race - 0.5) + 0.3 * (ill - 0.5)).round(4)
        table = table.assign(**{name: has * 1, f"sign_{name}": sign, f"risk_{name}": expit(sign)})
    left_open = (table["sign_nodule"].abs() < 0.7) & (random.random(count) < 0.7)
    return table.assign(_nodule=table["nodule"], nodule=table["nodule"].mask(left_open))
