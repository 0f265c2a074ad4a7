"""What a model estimates of the attributes. It is stored with each trial, so its fields are a format."""

from trainers.values import Value


class AttributeEstimate(Value):
    name: str
    accuracy: float
    """Balanced, on the test rows."""


class Disclosure(Value):
    """Of a model whose method may estimate the sensitive or the private attribute from the inputs."""

    estimates: tuple[AttributeEstimate, ...] = ()
    """Those that this model uses, and that its export therefore holds."""
    columns: dict[str, float] = {}
    """The input columns on which the estimates rest most. For each, the share of test rows whose outcome
    changes when the estimators alone are given another row's value of it. The outcome is the decision for
    `postprocess`, and the estimated class for `matching`."""
    cut: float | None = None
    """With two classes, the probability of the target above which a rule that reads no estimate decides
    positive. None too if it decides the same for everyone."""
