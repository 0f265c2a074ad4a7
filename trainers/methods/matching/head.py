"""The classifier of a matched release: a logistic regression that pays α for its gap."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from trainers.methods.matching.moments import members
from trainers.metrics.settings import MetricSettings

ITERATIONS = 80
SOFTNESS = 0.1
"""How far a decision is blurred so that it has a gradient, as a share of the logits' spread."""


class LogisticHead(nn.Module):
    def __init__(self, weight: Tensor, bias: Tensor, threshold: Tensor) -> None:
        super().__init__()
        self.weight, self.bias, self.threshold = nn.Buffer(weight), nn.Buffer(bias), nn.Buffer(threshold)

    def forward(self, z: Tensor) -> dict[str, Tensor]:
        probabilities = (z @ self.weight + self.bias).softmax(-1)
        if len(self.bias) == 2:
            score = probabilities[:, 1]
            prediction = (score > self.threshold).long()
        else:
            score, prediction = probabilities.amax(-1), probabilities.argmax(-1)
        return {"prediction": prediction, "score": score, "probability": score}


def fit_head(
    z: Tensor,
    target: Tensor,
    group: Tensor,
    weight: Tensor,
    classes: int,
    metrics: MetricSettings,
    alpha: float,
) -> LogisticHead:
    mean, spread = z.mean(0), z.std(0).clamp(min=1e-4)
    x, actual = (z - mean) / spread, F.one_hot(target, classes).float()
    balanced = weight if metrics.utility == "accuracy" else weight / (weight @ actual)[target]
    if costs := metrics.costs:  # The cheapest decision is then the one with the higher logit.
        balanced = weight * torch.tensor([costs.false_positive, costs.false_negative])[target]
    groups = members(group, weight)
    slopes, bias = (
        torch.zeros(z.shape[1], classes, requires_grad=True),
        torch.zeros(classes, requires_grad=True),
    )

    def minimise(alpha: float) -> None:
        optimiser = torch.optim.LBFGS([slopes, bias], max_iter=ITERATIONS, line_search_fn="strong_wolfe")

        def closure() -> Tensor:
            optimiser.zero_grad()
            logits = x @ slopes + bias
            loss = F.cross_entropy(logits, target, reduction="none") @ balanced / balanced.sum()
            loss = loss + slopes.square().sum() / len(x)
            if alpha:
                if rate := metrics.stated_rate:  # The gap counts where the score will be cut.
                    logits = logits - (logits[:, 1] - logits[:, 0]).quantile(1 - rate) * torch.arange(2)
                loss = loss + alpha * soft_gap(logits, actual, groups, metrics.parity)
            loss.backward()
            return loss

        optimiser.step(closure)

    # A classifier that knows nothing has no gap, and would be a local minimum to start from.
    minimise(0)
    if alpha and groups.shape[1] > 1:
        minimise(alpha)
    scaled = slopes.detach() / spread[:, None]
    return LogisticHead(scaled, bias.detach() - mean @ scaled, torch.tensor(0.5))


def soft_gap(logits: Tensor, actual: Tensor, groups: Tensor, gap: str) -> Tensor:
    """About the widest difference between two groups. `groups` holds each row's weight in each."""
    # Relative to their spread, or shrinking every logit would close this gap and change no decision.
    spread = (logits - logits.mean(1, keepdim=True)).var(0).sum().add(1e-8).sqrt()
    decided, everyone = (logits / (SOFTNESS * spread)).softmax(1), torch.ones_like(actual)
    among = {
        "tpr": [actual],
        "fpr": [1 - actual],
        "demographic_parity": [everyone],
        "accuracy": [everyone],
    }.get(gap, [actual, 1 - actual])  # A user's own gap has no gradient: equalised odds stands in.
    events = (decided * actual).sum(1, keepdim=True) * everyone if gap == "accuracy" else decided
    counted = slice(int(actual.shape[1] == 2), None)
    sizes = torch.cat([groups.T @ rows[:, counted] for rows in among], dim=1)
    rates = torch.cat([groups.T @ (rows * events)[:, counted] for rows in among], dim=1) / sizes.clamp(
        min=1e-9
    )
    differences = (rates[:, None] - rates) * (sizes[:, None] * sizes > 0)
    return (differences.square().sum() / 2 + 1e-5).sqrt()
