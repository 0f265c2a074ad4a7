"""Adam with a learning rate for each trial of a stack, which `torch.optim` cannot express."""

from collections.abc import Iterable, Mapping, Sequence

import torch
from accelerate import Accelerator
from torch import Tensor, nn

BETAS = 0.9, 0.999
EPSILON = 1e-8


class Adam(nn.Module):
    """Moves the weights that it was given, unless they are frozen, and no others.

    All gradients are joined in one buffer, so the arithmetic takes a dozen kernels however many tensors
    there are, and it reads nothing back from the device.

    It is a module so that its moments travel with the method's state. Given an accelerator, it
    averages gradients over the ranks itself: unlike DistributedDataParallel, that allows several
    backward passes through one network in a step, which every adversarial method needs.
    """

    rates: Tensor
    mean: Tensor
    square: Tensor
    steps: Tensor
    betas: Tensor
    scratch: Tensor
    """For a whole backbone, fresh memory at every step would cost more than the arithmetic."""

    def __init__(
        self,
        weights: Iterable[Tensor],
        rates: Sequence[float],
        accelerator: Accelerator | None = None,
        *,
        warm_up: int = 0,
        factors: Mapping[Tensor, float] = {},
    ) -> None:
        """The rates rise from 0 over the first `warm_up` steps. A weight's is multiplied by its factor."""
        super().__init__()
        self.weights = [weight for weight in weights if weight.requires_grad]
        self.warm_up, self.factors = warm_up, [factors.get(weight, 1.0) for weight in self.weights]
        self.accelerator = accelerator if accelerator and accelerator.num_processes > 1 else None
        self.sizes = [weight.numel() // len(rates) for weight in self.weights]
        self.register_buffer("rates", torch.tensor(rates)[:, None])
        self.register_buffer("mean", torch.zeros(len(rates), sum(self.sizes)))
        self.register_buffer("square", torch.zeros_like(self.mean))
        self.register_buffer("steps", torch.zeros(len(rates), 1))
        self.register_buffer("betas", torch.tensor([BETAS] * len(rates)), persistent=False)
        self.register_buffer("scratch", torch.empty_like(self.mean), persistent=False)

    def step(self, losses: Tensor, pace: Tensor | float = 1.0) -> None:
        """One step down each trial's loss, at `pace` times its learning rate."""
        self.apply_gradients(torch.autograd.grad(losses.sum(), self.weights, materialize_grads=True), pace)

    @torch.no_grad()
    def apply_gradients(self, gradients: Sequence[Tensor], pace: Tensor | float = 1.0) -> None:
        parts = [
            _as_stored(part, weight).reshape(-1, size)
            for part, weight, size in zip(gradients, self.weights, self.sizes, strict=True)
        ]
        gradient = torch.cat(parts, dim=1, out=self.scratch)
        if self.accelerator is not None:
            gradient = self.accelerator.reduce(gradient, "mean")
        steps = self.steps.add_(1)
        if self.warm_up:
            pace = pace * (steps / self.warm_up).clamp(max=1)
        of_mean, of_square = (1 - self.betas**steps).split(1, dim=1)
        self.mean.lerp_(gradient, 1 - BETAS[0])
        self.square.lerp_(gradient.square_(), 1 - BETAS[1])
        # ε lies under the root, since `rsqrt` is several times as quick as `sqrt` and a division.
        variance = torch.div(self.square, of_square, out=gradient).add_(EPSILON**2)
        update = variance.rsqrt_().mul_(self.mean)
        update.mul_(self.rates * pace / of_mean)
        weights = [_as_stored(weight, weight) for weight in self.weights]
        moves = list(zip(weights, update.split_with_sizes(self.sizes, dim=1), self.factors, strict=True))
        for factor in set(self.factors):
            alike = [(weight, move.view_as(weight)) for weight, move, own in moves if own == factor]
            torch._foreach_sub_(*zip(*alike, strict=True), alpha=factor)


def _as_stored(tensor: Tensor, weight: Tensor) -> Tensor:
    """With its values in the order that the weight's have in memory, which saves two copies a step."""
    if weight.is_contiguous() or weight.ndim != 4:
        return tensor
    return tensor.reshape(weight.shape).permute(0, 2, 3, 1)  # channels last
