"""Train a stack of trials by epochs, and keep each one's best."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import safetensors.torch
import torch
from torch import Tensor

from trainers.context import Context
from trainers.data.samples import Split
from trainers.metrics.results import References, Result
from trainers.nn.stacked import Weights
from trainers.plugins import is_plugin
from trainers.protocols import Checkpoint, Epoch, Model, Monitor, Trainer
from trainers.recipe import Recipe
from trainers.training.loop import Stack, State, train
from trainers.transfer import taken_apart
from trainers.values import Ints, Outputs

SNAPSHOT_FORMAT = 2


@dataclass(frozen=True)
class Best:
    loss: float
    epoch: int
    read: Callable[[], Weights]

    @cached_property
    def weights(self) -> Weights:
        """Fetched from the device only when asked for: a later epoch is mostly better."""
        return self.read()


class EpochTrainer(Trainer):
    """Every rank of a worker takes part in `fit`.

    A checkpoint holds the model's weights under `model.`, beside those of its adversaries.
    """

    def __init__(self, context: Context) -> None:
        self.context, self.inputs, self.task = context, context.inputs, context.task
        self.rows, self.training = context.samples.rows(*Split), context.samples.rows(Split.TRAIN)
        self.reads_pixels = context.setup.reads_pixels
        self._latest: tuple[Recipe, bytes, Outputs] | None = None

    @abstractmethod
    def stack(self, recipes: Sequence[Recipe]) -> Stack:
        """Untrained. Every rank builds and trains it."""

    @abstractmethod
    def model(self, recipe: Recipe, weights: Weights) -> Model: ...

    def adversary_accuracy(
        self, recipe: Recipe, weights: Weights, released: Tensor, rows: Ints
    ) -> float | None:
        """That of the training's own privacy adversary, if there is one, on what `rows` release."""
        return None

    def fit(
        self, recipes: Sequence[Recipe], monitor: Monitor | None = None, snapshot: bytes | None = None
    ) -> list[Checkpoint | None]:
        return [
            Checkpoint(safetensors.torch.save(best.weights), best.epoch) if best else None
            for best in self.best_epochs(recipes, monitor, snapshot)
        ]

    def best_epochs(
        self, recipes: Sequence[Recipe], monitor: Monitor | None = None, snapshot: bytes | None = None
    ) -> list[Best | None]:
        """For each recipe, the epoch of least validation loss; None if it diverged."""
        stack, resumed = self.stack(recipes), _resumed(snapshot) if snapshot else None
        # A user's backbone may draw or branch on the host at a step that no check of the first ones sees.
        stack.replayable &= not (self.reads_pixels and is_plugin(self.context.setup.model.backbone))
        start, kept = (resumed[0], {0: resumed[1]}) if resumed else (None, {})
        diverged: set[int] = set()
        for epoch in train(stack, self.context.setup.train, start):
            state = {name: tensor.clone() for name, tensor in stack.networks.state_dict().items()}
            for trial, loss in enumerate(epoch.losses):
                if trial in diverged or not math.isfinite(loss):
                    diverged.add(trial)
                    kept.pop(trial, None)
                elif trial not in kept or loss < kept[trial].loss:
                    kept[trial] = Best(loss, epoch.state.epochs, partial(stack.weights, trial, state))
            if not kept:
                break
            if monitor:
                monitor(Epoch(epoch.state.epochs, partial(_snapshot, epoch.state, kept)))
        return [kept.get(trial) for trial in range(len(recipes))]

    def load(self, recipe: Recipe, checkpoint: bytes) -> Model:
        return self.model(recipe, safetensors.torch.load(checkpoint))

    def evaluate(self, recipe: Recipe, checkpoint: bytes) -> Result:
        weights = safetensors.torch.load(checkpoint)
        model = self.model(recipe, weights)
        self._latest = None
        # The features that its heads will read are cached on the way.
        inputs, reader = (
            taken_apart(recipe, model, self.context) if recipe.holds_out else (self.inputs, model)
        )
        outputs = reader.run(inputs, self.rows)
        if self.reads_pixels:
            self._latest = recipe, checkpoint, outputs
        result = self.task.evaluate(outputs, model.release, recipe.seed)
        if not self.context.samples.privates:
            return result
        for name, split in ("validation", Split.VALIDATION), ("test", Split.TEST):
            rows = self.context.samples.rows(split)
            with torch.no_grad():
                released = torch.as_tensor(outputs["z"][rows], device=self.context.device)
                result = result.amended(
                    name, adversary_accuracy=self.adversary_accuracy(recipe, weights, released, rows)
                )
        return result

    def outputs(self, recipe: Recipe, checkpoint: bytes) -> Outputs:
        """For all rows. A pass over images is costly, so that of the trial last evaluated is kept."""
        if (latest := self._latest) and latest[:2] == (recipe, checkpoint):
            return latest[2]
        return self.load(recipe, checkpoint).run(self.inputs, self.rows)

    def references(self, recipe: Recipe, checkpoint: bytes) -> References:
        return self.task.references(self.outputs(recipe, checkpoint))


def _snapshot(state: State, kept: dict[int, Best]) -> bytes:
    (best,) = kept.values()
    numbers = [SNAPSHOT_FORMAT, state.epochs, best.epoch, best.loss]
    tensors = {"numbers": torch.tensor(numbers, dtype=torch.float64)}
    for part, weights in ("state", state.tensors), ("best", best.weights):
        for name, tensor in weights.items():
            tensors[f"{part}/{name}"] = tensor.to("cpu", copy=True, memory_format=torch.contiguous_format)
    return safetensors.torch.save(tensors)


def _resumed(snapshot: bytes) -> tuple[State, Best] | None:
    tensors = safetensors.torch.load(snapshot)
    version, *numbers = tensors.pop("numbers").tolist()
    if version != SNAPSHOT_FORMAT:
        return None  # Training from the start gives the same result.
    parts: dict[str, Weights] = {"state": {}, "best": {}}
    for key, tensor in tensors.items():
        part, _, name = key.partition("/")
        parts[part][name] = tensor
    epochs, best_epoch, loss = numbers
    return State(int(epochs), parts["state"]), Best(loss, int(best_epoch), lambda: parts["best"])
