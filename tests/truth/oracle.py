"""A model's true figures, counted in a census. Nothing here comes from the product."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score, roc_auc_score

COMPARED = {"equalised_odds": [[0], [1]], "tpr": [[1]], "fpr": [[0]], "demographic_parity": [[0, 1]]}
"""For each gap, the outcomes among which the groups' rates of approval are compared."""


@dataclass(frozen=True)
class Truth:
    """Of the people whose labels are known, weighted as the user asked."""

    census: pd.DataFrame
    outputs: pd.DataFrame
    """`prediction`, `score`, and the release in `z0`, `z1`, …"""
    metrics: dict
    people: int
    """How many the product was given. An outside attacker learns from three fifths as many."""
    continuous: bool = False

    @cached_property
    def findings(self):
        """Where `outputs` has a `prediction_NAME` for each of several: their truths, where they are known."""
        found = {}
        for name in self.outputs.filter(regex="^prediction_").columns.str.removeprefix("prediction_"):
            known = self.census[name].notna()
            outputs = self.outputs.filter(regex=f"_{name}$").rename(
                columns=lambda column: column.split("_")[0]
            )
            census = self.census.assign(repaid=self.census[name])
            found[name] = replace(self, census=census[known], outputs=outputs[known])
        return found

    @cached_property
    def everyone(self):
        labels = {
            name: self.census.get(f"_{name}", self.census[name]) for name in ("race", "ill", *self.findings)
        }
        return replace(self, census=self.census.assign(**labels))

    @cached_property
    def unbalanced(self):
        return replace(self, census=self.census.assign(_balance=1))

    @cached_property
    def decision_alone(self):
        decisions = self.outputs.filter(regex="^prediction")
        released = {f"z{at}": decisions[name] for at, name in enumerate(decisions)}
        return replace(self, outputs=decisions.assign(**released), continuous=False)

    @cached_property
    def utility(self):
        if self.findings:
            return np.mean([each.utility for each in self.findings.values()])
        if costs := self.metrics.get("costs"):
            error = self.outputs["prediction"] - self.census["repaid"]
            paid = error.map({1: costs["false_positive"], 0: 0, -1: costs["false_negative"]})
            return -np.average(paid, weights=self._row_weight)
        score, column = {
            "balanced_accuracy": (balanced_accuracy_score, "prediction"),
            "accuracy": (accuracy_score, "prediction"),
            "auc": (roc_auc_score, "score"),
        }[self.metrics.get("utility", "balanced_accuracy")]
        return score(self.census["repaid"], self.outputs[column], sample_weight=self._row_weight)

    @cached_property
    def fairness_gap(self):
        if self.findings:
            return max(each.fairness_gap for each in self.findings.values())
        weights = pd.DataFrame(
            {"all": self._row_weight, "approved": self._row_weight * self.outputs["prediction"]}
        )
        if self.metrics.get("gap") == "impact_ratio":
            total = weights.groupby(self.census["race"]).sum()
            rates = total["approved"] / total["all"]
            return 1 - rates.min() / rates[self.metrics.get("reference", rates.idxmax())]
        totals = [
            weights[self.census["repaid"].isin(outcomes)].groupby(self.census["race"]).sum()
            for outcomes in COMPARED[self.metrics.get("gap", "equalised_odds")]
        ]
        return max(np.ptp(total["approved"] / total["all"]) for total in totals)

    @cached_property
    def attacker_accuracy(self):
        """Of the best possible attacker, who names the class in which a release is commonest.

        Counting finds that attacker for a discrete release only. People count alike, whatever their rows.
        """
        if self.continuous:
            return None
        shares = self._shares(self.census.index)
        return shares.max(axis="columns").sum() / shares.shape[1]

    @cached_property
    def look_up_table(self):
        shares = self._shares(self._taught)
        return self._accuracy(self._codes.map(shares.idxmax(axis="columns")).fillna(0))

    @cached_property
    def outside_learner(self):
        forest = ExtraTreesClassifier(30, min_samples_leaf=5, class_weight="balanced", random_state=0)
        rows, ranks = self._taught, self._release.rank()
        forest.fit(ranks.loc[rows], self.census["ill"][rows], self._weight[rows])
        return self._accuracy(pd.Series(forest.predict(ranks)))

    @property
    def _weight(self):
        return self.census.get("weight", pd.Series(1.0, self.census.index))

    @property
    def _row_weight(self):
        return self._weight * self.census.get("_rows", 1) * self.census.get("_balance", 1)

    @property
    def _release(self):
        return self.outputs.filter(regex=r"^z\d+$")

    @cached_property
    def _codes(self):
        return self._release.groupby(list(self._release)).ngroup()

    @property
    def _taught(self):
        return self.census["ill"][: self.people * 3 // 5].dropna().index

    def _shares(self, rows):
        """How each private class is spread over the values of the release."""
        table = self._weight[rows].groupby([self._codes[rows], self.census["ill"][rows]]).sum().unstack()
        return (table / table.sum()).fillna(0)

    def _accuracy(self, guesses):
        rows = self.census["ill"][self.people :].dropna().index
        return balanced_accuracy_score(
            self.census["ill"][rows], guesses[rows], sample_weight=self._weight[rows]
        )
