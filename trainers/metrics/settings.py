"""The `[metrics]` table of a study file."""

from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from trainers.plugins import is_plugin
from trainers.values import Value

Utility = Literal["balanced_accuracy", "accuracy", "tpr", "auc"]
Gap = Literal["equalised_odds", "accuracy", "tpr", "fpr", "demographic_parity"]


def _one_of(*built_in: str) -> AfterValidator:
    def check(name: str) -> str:
        if name in built_in or is_plugin(name):
            return name
        raise ValueError(" or ".join([*map(repr, built_in), "your own, as 'module:object', is expected"]))

    return AfterValidator(check)


def _as_text(given: object) -> object:
    return str(given) if isinstance(given, int | float) else given


class MetricSettings(Value):
    utility: Annotated[str, _one_of(*get_args(Utility))] = "balanced_accuracy"
    """One of `Utility`, or the user's function of (y_true, y_pred, sample_weight). More is better."""
    gap: Annotated[str, _one_of(*get_args(Gap))] = "equalised_odds"
    """One of `Gap`, or such a function: the gap is then its highest value in a group less its lowest."""
    attackers: tuple[Annotated[str, _one_of()], ...] = ()
    """Further attackers: scikit-learn classifiers, or functions that return one."""
    fpr: float = Field(default=0.1, gt=0, lt=1)
    """Where utility is the TPR, the false positive rate at which it is read."""
    positive_rate: Literal["base_rate"] | None = None
    """Every model's threshold then makes as many validation rows positive as really are."""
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
        return self.utility == "tpr" or self.positive_rate is not None

    @model_validator(mode="after")
    def _one_operating_point(self) -> Self:
        if self.utility == "tpr" and self.positive_rate:
            raise ValueError("the TPR is read at metrics.fpr, so leave positive_rate out")
        return self
