"""What a capable user would script in place of a search: probability models, and thousands of rules."""

from itertools import product

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from trainers.data.read.tables.cells import holds_numbers
from trainers.data.samples import Split
from trainers.metrics.utility.classification import Confusion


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
    """Boosted trees on a table's own columns, or logistic regressions on frozen features.

    A rule adds multiples of some terms to each class's gain. With one term for the gap and one for the
    leak, the multipliers form a grid. With more, as many rules are drawn from the same values.
    """

    def __init__(self, context, seed):
        self.samples, self.metrics, self.seed = context.samples, context.setup.metrics, seed
        samples, self.images = context.samples, context.setup.data.has_images
        self.inputs = context.vectors.matrix if self.images else _typed(samples.table)
        self.y, self.s, self.p = samples.labels.codes, samples.sensitive.codes, samples.private.codes
        self.training = samples.split == Split.TRAIN
        self.classes, self.groups = len(samples.labels.classes), len(samples.sensitive.classes)
        self.target = self.probabilities(self.y)
        self.joint = self.target[:, None] * np.stack(
            [self.probabilities(self.s, self.y == label) for label in range(self.classes)], axis=2
        )
        self.private = self.probabilities(self.p)

    def probabilities(self, labels, among=True):
        model = HistGradientBoostingClassifier(max_iter=300, early_stopping=True, random_state=self.seed)
        if self.images:
            linear = LogisticRegressionCV(
                Cs=np.logspace(-4, -1, 7),
                l1_ratios=[0],
                cv=3,
                scoring="neg_log_loss",
                max_iter=500,
                use_legacy_attributes=False,
            )
            model = make_pipeline(StandardScaler(), linear)
        rows = self.training & among & (labels >= 0)
        return model.fit(self.inputs[rows], labels[rows]).predict_proba(self.inputs)

    def candidates(self):
        """The validation costs of every rule, and a function from a rule's number to all rows' decisions."""
        shifts, gaps, leaks = self.terms()
        choices = [SHIFTS] * len(shifts) + [GAP_MULTIPLIERS] * len(gaps) + [LEAK_MULTIPLIERS] * len(leaks)
        rng = np.random.default_rng(self.seed)
        if len(choices) == 3:
            multipliers = np.array(list(product(*choices)))
        else:
            # Many multipliers at once would nearly always ruin the rule, so each rule leaves some out.
            drawn = np.transpose([rng.choice(values, RULES) for values in choices])
            multipliers = drawn * (rng.random(drawn.shape) < rng.uniform(0.1, 1, (RULES, 1)))
        thresholds = np.outer(np.linspace(-0.9, 0.95, 48), np.arange(len(choices)) < len(shifts))
        rules = np.c_[np.ones(48 + RULES), -np.r_[thresholds, multipliers]].astype(np.float32)
        terms = np.array([self.gain(), *shifts, *gaps, *leaks], np.float32)
        rows = self.samples.rows(Split.VALIDATION)
        held = np.ascontiguousarray(terms[:, rows])
        costs = [
            self.costs(np.tensordot(block, held, 1).argmax(2), rows) for block in np.array_split(rules, 64)
        ]
        return np.concatenate(costs), lambda number: np.tensordot(rules[number], terms, 1).argmax(1)

    def gain(self):
        if self.metrics.utility == "accuracy":
            return self.target
        return self.target / self.target[self.training].mean(0) / self.classes

    def terms(self):
        """Each is [rows, classes]: what a decision adds to a share, a difference of rates, or a leak."""
        unit = np.eye(self.classes)
        counted = unit[1:] if self.classes == 2 else unit
        tpr, fpr = [(one, one) for one in counted], [(1 - one, one) for one in counted]
        gaps = []
        for among, decision in {"tpr": tpr, "fpr": fpr, "equalised_odds": tpr + fpr}[self.metrics.gap]:
            gaps += [np.outer(contrast, decision) for contrast in self.contrasts(self.joint @ among)]
        leaks = [np.outer(contrast, one) for contrast in self.contrasts(self.private) for one in unit[1:]]
        return [np.outer(np.ones(len(self.y)), one) for one in unit[1:]], gaps, leaks

    def contrasts(self, probabilities):
        """Of each class against the largest."""
        means = probabilities[self.training].mean(0)
        lifts = (probabilities / means).T
        return np.delete(lifts, means.argmax(), 0) - lifts[means.argmax()]

    def costs(self, decisions, rows):
        """[rules, 3], from [rules, rows]."""

        def table(labels, count):
            members = (labels == np.arange(count)[:, None]).astype(np.float32)
            return np.stack([(decisions == one) @ members.T for one in range(self.classes)], -1)

        def counts(confusion):
            return Confusion(np.einsum("...ii->...i", confusion), confusion.sum(-1), confusion.sum(-2))

        y, s, p = self.y[rows], self.s[rows], self.p[rows]
        by_group = table(np.where(s < 0, -1, s * self.classes + y), self.groups * self.classes)
        rates = counts(by_group.reshape(len(decisions), self.groups, self.classes, -1)).compared(
            self.metrics.gap
        )
        seen = table(p, self.private.shape[1])
        return np.c_[
            -counts(table(y, self.classes)).utility(self.metrics.utility),
            np.ptp(rates, axis=-1).max(-1),
            (seen / seen.sum(2, keepdims=True)).max(1).sum(1) / seen.shape[1],
        ]


def _typed(table):
    """The trees take up to 255 categories a column."""

    def categories(column):
        text = column.astype(str)
        return text.where(text.isin(text.value_counts().index[:250])).astype("category")

    return table.apply(lambda column: column.astype(float) if holds_numbers(column) else categories(column))
