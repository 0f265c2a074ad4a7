"""The training step. With g the gradient of the task's loss and a that of the adversary's loss,

the adversary steps down   its own loss
the predictor steps down   g − proj_a(g) − α·a,   for each parameter tensor apart
"""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from trainers.data.samples import Split
from trainers.methods.debias.adversary import Adversary
from trainers.models.classifier import Classifier
from trainers.nn.adam import Adam
from trainers.protocols import Inputs
from trainers.recipe import Recipe
from trainers.tasks import Task
from trainers.training.batch import Batch
from trainers.training.classifier import set_thresholds
from trainers.training.loop import Stack
from trainers.values import Ints

Loss = Callable[[Tensor, Tensor], Tensor]
"""From outputs and their rows, to each trial's loss."""


def direction(g: Tensor, a: Tensor, alpha: Tensor) -> Tensor:
    """For one parameter tensor of all trials. A trial with α = 0 is undefended, and follows g."""
    g, a, alpha = g.reshape(len(alpha), -1), a.reshape(len(alpha), -1), alpha[:, None]
    unit = a / a.norm(dim=1, keepdim=True).clamp(min=torch.finfo(a.dtype).eps ** 2)
    projection = (g * unit).sum(1, keepdim=True) * unit
    return torch.where(alpha > 0, g - projection - alpha * a, g)


class Networks(nn.Module):
    def __init__(self, model: Classifier, adversary: Adversary) -> None:
        super().__init__()
        self.model, self.adversary = model, adversary


class ProjectedStack(Stack):
    networks: Networks
    alpha: Tensor
    replayable = True

    def __init__(
        self,
        recipes: Sequence[Recipe],
        networks: Networks,
        model_adam: Adam,
        task_loss: Loss,
        inputs: Inputs,
        rows: Ints,
        task: Task,
        accelerator: Accelerator,
    ) -> None:
        """`model_adam` has no accelerator: the projection is not linear, so ranks are averaged before it."""
        super().__init__(recipes, inputs, rows, accelerator)
        self.networks, self.task_loss, self.task = networks, task_loss, task
        self.register_buffer("alpha", torch.tensor([recipe.alpha for recipe in recipes]))
        self.model_adam = model_adam
        self.adversary_adam = Adam(
            networks.adversary.parameters(), [r.adversary_lr for r in recipes], accelerator
        )

    def step(self, batch: Batch) -> None:
        model, adversary = self.networks.model, self.networks.adversary
        outputs = model(batch.inputs, batch.noise).logits
        for _ in range(self.recipes[0].adversary_steps):
            self.adversary_adam.step(adversary(outputs.detach(), model.threshold, batch.rows))

        g = self._gradients(self.task_loss(outputs, batch.rows))
        a = self._gradients(adversary(outputs, model.threshold, batch.rows))
        steps = [direction(*tensor, self.alpha) for tensor in zip(g, a, strict=True)]
        self.model_adam.apply_gradients(steps, batch.decay)

    def validate(self) -> list[float]:
        """The task's loss, plus α times what an adversary could gain from the gap: about half its square.

        The training's own adversary lags behind, and would pick the epoch in which it lagged most.
        """
        model, evaluator = self.networks.model, self.task.evaluators[Split.VALIDATION]
        set_thresholds(model, self.inputs, self.task)
        outputs = model.run(self.inputs, evaluator.rows).logits
        rows = torch.as_tensor(evaluator.rows, device=self.alpha.device)[None]
        gaps = np.array([evaluator.objectives(decided)[1] for decided in model.decide(outputs).cpu().numpy()])
        losses = self.task_loss(outputs, rows).cpu().numpy() + self.alpha.cpu().numpy() * gaps**2 / 2
        return losses.tolist()

    def _gradients(self, losses: Tensor) -> Sequence[Tensor]:
        weights = self.model_adam.weights
        gradients = torch.autograd.grad(losses.sum(), weights, retain_graph=True, materialize_grads=True)
        if self.accelerator.num_processes == 1:
            return gradients
        joined = self.accelerator.reduce(torch.cat([part.flatten() for part in gradients]), "mean")
        return joined.split([weight.numel() for weight in weights])
