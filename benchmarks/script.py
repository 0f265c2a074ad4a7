"""What a capable user would script in place of a search: probability models, and thousands of rules.

python -m benchmarks.script TABLE.csv [--utility accuracy] [--gap tpr]

The table has the inputs, the codes y, s and p, and each row's split and person; `table_of` in peers.py
writes a study's. The script imports nothing of fairfront, so that it can be timed as a process of its own.
It has the study's rows: models of three folds, and out-of-fold and validation rows on which to pick rules.
"""

import argparse
from itertools import product

import moocore
import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FOLDS = 3
MOST_MODELS = 20
NO_INPUTS = ["y", "s", "p", "split", "person"]


def signed(low, high, count):
    sizes = np.geomspace(low, high, count)
    return np.r_[0, sizes, -sizes]


SHIFTS, GAP_MULTIPLIERS, LEAK_MULTIPLIERS = (
    np.linspace(-0.6, 0.9, 16),
    signed(0.004, 0.25, 9),
    signed(0.03, 2, 12),
)
RULES = len(SHIFTS) * len(GAP_MULTIPLIERS) * len(LEAK_MULTIPLIERS)


class Script:
    """Boosted trees on a table's own columns or, with `linear`, logistic regressions on frozen features.

    A rule adds multiples of some terms to each class's gain. With one term for the gap and one for the
    leak, the multipliers form a grid. With more, as many rules are drawn from the same values.
    """

    def __init__(self, table, utility, gap, seed=0, *, linear=False):
        self.utility, self.gap, self.seed, self.linear = utility, gap, seed, linear
        self.inputs = _typed(table.drop(columns=NO_INPUTS))
        self.y, self.s, self.p = (table[name].to_numpy() for name in "ysp")
        self.classes, self.groups = self.y.max() + 1, self.s.max() + 1
        self.training = (table.split == "train").to_numpy()
        self.known = np.flatnonzero(table.split.isin(["train", "validation"]))
        person = pd.factorize(table.person)[0]
        self.fold = np.random.default_rng(seed).permutation(person.max() + 1)[person] % FOLDS
        self.target, self.private = self.probabilities(self.y), self.probabilities(self.p)
        compared = {"tpr": [1], "fpr": [0]}.get(gap) if self.classes == 2 else None
        self.joint = np.zeros((len(table), self.groups, self.classes))
        for label in compared or range(self.classes):
            self.joint[..., label] = self.target[:, [label]] * self.probabilities(self.s, self.y == label)
        self.rules, self.terms = self._rules()

    def probabilities(self, labels, among=True):
        """Out of fold for the training rows, and the folds' mean for the others."""
        x, usable = self.inputs, self.training & among & (labels >= 0)
        found = np.zeros((len(labels), labels.max() + 1))
        for fold in range(FOLDS):
            held = self.training & (self.fold == fold)
            model = self._fitted(labels, usable & ~held, usable & held)
            found[np.ix_(held, model.classes_)] = model.predict_proba(x[held])
            found[np.ix_(~self.training, model.classes_)] += model.predict_proba(x[~self.training]) / FOLDS
        return found

    def _fitted(self, labels, rows, held):
        x = self.inputs
        if self.linear:
            grid = {"Cs": np.logspace(-4, -1, 7), "l1_ratios": [0], "cv": 3, "scoring": "neg_log_loss"}
            model = LogisticRegressionCV(**grid, max_iter=500, use_legacy_attributes=False)
            return make_pipeline(StandardScaler(), model).fit(x[rows], labels[rows])
        model = HistGradientBoostingClassifier(max_iter=300, early_stopping=True, random_state=self.seed)
        return model.fit(x[rows], labels[rows], X_val=x[held], y_val=labels[held])

    def candidates(self):
        """[rules, 3]: the costs of every rule, on the out-of-fold and the validation rows."""
        terms, blocks = np.ascontiguousarray(self.terms[..., self.known]), np.array_split(self.rules, 256)
        cells = self._cells(self.known)
        return self._costs(np.concatenate([_counts(_decisions(block, terms), cells) for block in blocks]))

    def decisions(self, numbers, rows=slice(None)):
        """[rules, rows] of some rules."""
        return np.argmax(np.tensordot(self.rules[numbers], self.terms[..., rows], 1), 1)

    def costs(self, decisions, rows):
        """[models, 3] on some rows, from decisions of all."""
        chosen = np.array(decisions)[:, rows] == np.arange(1, self.classes)[:, None, None]
        return self._costs(_counts(chosen, self._cells(rows)))

    def _rules(self):
        """[rules, terms], and [terms, classes, rows]: what a decision adds to a share, a gap or a leak."""
        unit = np.eye(self.classes)
        counted = unit[1:] if self.classes == 2 else unit
        gaps = [
            np.outer(decision, contrast)
            for decision in counted
            for among in self._compared(decision)
            for contrast in self._contrasts(self.joint @ among)
        ]
        leaks = [np.outer(one, contrast) for contrast in self._contrasts(self.private) for one in unit[1:]]
        shifts = [np.outer(one, np.ones(len(self.y))) for one in unit[1:]]
        choices = [SHIFTS] * len(shifts) + [GAP_MULTIPLIERS] * len(gaps) + [LEAK_MULTIPLIERS] * len(leaks)
        if len(choices) == 3:
            multipliers = np.array(list(product(*choices)))
        else:
            # Many multipliers at once would nearly always ruin the rule, so each rule leaves some out.
            rng = np.random.default_rng(self.seed)
            drawn = np.transpose([rng.choice(values, RULES) for values in choices])
            multipliers = drawn * (rng.random(drawn.shape) < rng.uniform(0.1, 1, (RULES, 1)))
        thresholds = np.outer(np.linspace(-0.9, 0.95, 48), np.arange(len(choices)) < len(shifts))
        rules = np.c_[np.ones(48 + RULES), -np.r_[thresholds, multipliers]].astype(np.float32)
        worth = 1 if self.utility == "accuracy" else 1 / self.target[self.training].mean(0) / self.classes
        return rules, np.array([(self.target * worth).T, *shifts, *gaps, *leaks], np.float32)

    def _compared(self, label):
        """For each rate of deciding a class that the gap compares, the true classes that it is among."""
        return {
            "tpr": [label],
            "fpr": [1 - label],
            "equalised_odds": [label, 1 - label],
            "demographic_parity": [np.ones_like(label)],
        }[self.gap]

    def _contrasts(self, probabilities):
        """Of each class against the largest."""
        means = probabilities[self.training].mean(0)
        lifts = (probabilities / means).T
        return np.delete(lifts, means.argmax(), 0) - lifts[means.argmax()]

    def _cells(self, rows):
        """[rows, cells]: the target's classes, those within each group, and the private classes."""
        y, s, p = self.y[rows], self.s[rows], self.p[rows]
        parts = (y, self.classes), (s * self.classes + y, self.groups * self.classes), (p, p.max() + 1)
        return np.hstack([codes[:, None] == np.arange(count) for codes, count in parts]).astype(np.float32)

    def _costs(self, counts):
        """From [models, decisions, cells]."""
        overall, by_group, seen = np.split(counts, [self.classes, self.classes * (1 + self.groups)], axis=2)
        by_group, hits = by_group.reshape(*counts.shape[:2], self.groups, -1), np.einsum("mii->mi", overall)
        actual, unit = overall.sum(1), np.eye(self.classes)
        utility = hits.sum(1) / actual.sum(1) if self.utility == "accuracy" else (hits / actual).mean(1)
        gaps = [
            np.ptp(by_group[:, label] @ among / (by_group.sum(1) @ among), axis=1)
            for label in range(int(self.classes == 2), self.classes)
            for among in self._compared(unit[label])
        ]
        return np.c_[
            -utility, np.max(gaps, 0), (seen / seen.sum(1, keepdims=True)).max(2).sum(1) / seen.shape[2]
        ]


def picked(costs, best, worst, count=MOST_MODELS):
    """The places of at most `count` costs, each adding most to the hypervolume of those before it.

    More models would raise a hypervolume on test rows by luck alone.
    """
    scaled = ((np.reshape(costs, (-1, 3)) - best) / np.subtract(worst, best)).clip(0)
    chosen, rest = [], np.flatnonzero(moocore.is_nondominated(costs)).tolist() if len(costs) else []
    while rest and len(chosen) < count:
        volumes = [moocore.hypervolume(scaled[[*chosen, place]], ref=[1, 1, 1]) for place in rest]
        chosen.append(rest.pop(np.argmax(volumes)))
    return chosen


def _decisions(rules, terms):
    """For each class but the first, [rules, rows] of whether it is decided."""
    if terms.shape[1] == 2:
        return [rules @ (terms[:, 1] - terms[:, 0]) > 0]
    decided = np.tensordot(rules, terms, 1).argmax(1)
    return [decided == label for label in range(1, terms.shape[1])]


def _counts(decisions, cells):
    others = np.stack([chosen.astype(np.float32) @ cells for chosen in decisions], 1)
    return np.concatenate([np.ones(len(cells), np.float32) @ cells - others.sum(1, keepdims=True), others], 1)


def _typed(table):
    """The trees take up to 255 categories a column."""

    def categories(column):
        text = column.astype(str)
        return text.where(text.isin(text.value_counts().index[:250])).astype("category")

    return table.apply(lambda column: column if column.dtype.kind in "iuf" else categories(column))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table")
    parser.add_argument("--utility", default="accuracy")
    parser.add_argument("--gap", default="tpr")
    options = parser.parse_args()
    table = pd.read_csv(options.table)
    script = Script(table, options.utility, options.gap)
    costs = script.candidates()
    front = costs[moocore.is_nondominated(costs)]
    chosen = picked(costs, front.min(0), front.max(0) + 0.01)
    figures = abs(script.costs(script.decisions(chosen), np.flatnonzero(table.split == "test")))
    print(pd.DataFrame(figures, chosen, ["utility", "gap", "attacker"]).round(3))


if __name__ == "__main__":
    main()
