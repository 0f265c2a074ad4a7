"""The `[metrics]` table of a study file."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from trainers.metrics.results import Readings
from trainers.plugins import is_plugin
from trainers.values import Value

Utility = Literal["balanced_accuracy", "accuracy", "tpr", "auc", "cost"]
Gap = Literal["equalised_odds", "accuracy", "tpr", "fpr", "demographic_parity", "impact_ratio"]


def _one_of(*built_in: str) -> AfterValidator:
    def check(name: str) -> str:
        if name in built_in or is_plugin(name):
            return name
        raise ValueError(" or ".join([*map(repr, built_in), "your own, as 'module:object', is expected"]))

    return AfterValidator(check)


def _as_text(given: object) -> object:
    return str(given) if isinstance(given, int | float) else given


def _rate(given: object) -> object:
    if given in (None, "base_rate") or (isinstance(given, int | float) and 0 < given < 1):
        return given
    raise ValueError(f"a share between 0 and 1, such as 0.4, or 'base_rate' is expected, not {given!r}")


class Costs(Value):
    """Of one wrong decision, in any unit."""

    false_positive: float = Field(gt=0)
    false_negative: float = Field(gt=0)

    @property
    def threshold(self) -> float:
        """The probability of the positive class above which a positive decision is the cheaper one."""
        return self.false_positive / (self.false_positive + self.false_negative)


class MetricSettings(Value):
    utility: Annotated[str, _one_of(*get_args(Utility))] = "balanced_accuracy"
    """One of `Utility`, or the user's function of (y_true, y_pred, sample_weight). More is better."""
    gap: Annotated[str, _one_of(*get_args(Gap))] = "equalised_odds"
    """One of `Gap`, or such a function: the gap is then its highest value in a group less its lowest."""
    attackers: tuple[Annotated[str, _one_of()], ...] = ()
    """Further attackers: scikit-learn classifiers, or functions that return one."""
    fpr: float = Field(default=0.1, gt=0, lt=1)
    """Where utility is the TPR, the false positive rate at which it is read."""
    positive_rate: Annotated[float | Literal["base_rate"] | None, BeforeValidator(_rate)] = None
    """Every model's threshold then makes this share of validation rows positive, or as many as really are."""
    costs: Costs | None = None
    """Every model's threshold is then the cheapest on validation rows. Utility is by default "cost"."""
    reference: Annotated[str, BeforeValidator(_as_text)] | None = None
    """The group that the impact ratio sets the others against. By default the one with the highest rate."""
    favourable: Annotated[str, BeforeValidator(_as_text)] | None = None
    """The class of the target that people want. Of two classes it is the positive one, unless named."""
    confidence: float = Field(default=0.95, ge=0.5, le=0.99)
    """Of the intervals and of the certificate."""
    useless_below: float = Field(default=0.25, ge=0, le=1)
    """The share of the baseline's gain over guessing that a model must keep to be on the front."""
    thresholds: Literal["shared", "per_group"] = "shared"
    """For pairs of faces: one threshold for everyone, as deployed, or the paper's one for each group."""

    @property
    def sets_threshold(self) -> bool:
        """Whether all models are read at one operating point, so that no threshold is searched."""
        return self.fixes_rate or self.costs is not None

    @property
    def fixes_rate(self) -> bool:
        """Whether that point is a rate of positive decisions: of all rows, or of the negative ones."""
        return self.utility == "tpr" or self.positive_rate is not None

    @property
    def stated_rate(self) -> float | None:
        """The positive rate, if it is given as a number."""
        return None if self.positive_rate == "base_rate" else self.positive_rate

    @property
    def parity(self) -> str:
        """The gap that training aims at. Equal rates of the favourable outcome are a ratio of 1."""
        return "demographic_parity" if self.gap == "impact_ratio" else self.gap

    @property
    def readings(self) -> Readings:
        cost: Readings = {"utility": "expected_cost"} if self.utility == "cost" else {}
        return {**cost, "fairness_gap": "impact_ratio"} if self.gap == "impact_ratio" else cost

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        implied = {"costs": ("utility", "cost"), "reference": ("gap", "impact_ratio")}
        return dict(pair for key, pair in implied.items() if given.get(key) is not None) | given

    @model_validator(mode="after")
    def _one_operating_point(self) -> Self:
        if self.utility == "tpr" and self.positive_rate:
            raise ValueError("the TPR is read at metrics.fpr, so leave positive_rate out")
        if self.costs and self.fixes_rate:
            other = "positive_rate" if self.positive_rate else "utility = 'tpr'"
            raise ValueError(f"costs and {other} would each set the threshold, so leave one out")
        if self.utility == "cost" and not self.costs:
            raise ValueError("utility = 'cost' needs costs = { false_positive = …, false_negative = … }")
        if self.reference is not None and self.gap != "impact_ratio":
            raise ValueError(f"only gap = 'impact_ratio' has a reference group, and the gap is {self.gap!r}")
        return self
