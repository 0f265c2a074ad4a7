"""One trial of matching, for each task. A trial reads shared statistics and a sample of fixed size."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from trainers.context import Context
from trainers.data.samples import UNKNOWN, Split
from trainers.methods.matching.axes import fair_axes, identity_axes, target_axes
from trainers.methods.matching.eraser import Centring, Eraser, Flow, State, part
from trainers.methods.matching.flow import fit_flow
from trainers.methods.matching.guess import common_classes
from trainers.methods.matching.head import LogisticHead, fit_head
from trainers.methods.matching.lift import Lift, fit_lifts
from trainers.methods.matching.moments import BLOCK
from trainers.methods.matching.residual import CONCENTRATION, WITHIN_CLASSES, fit_residual
from trainers.methods.matching.statistics import Statistics
from trainers.methods.matching.transport import fit_transport
from trainers.metrics.results import Disclosure, Result
from trainers.models.reliance import Swaps, measure_estimates
from trainers.models.torch_model import Network, TorchModel
from trainers.protocols import Checkpoint, Monitor, Trainer
from trainers.recipe import Recipe, Release
from trainers.values import Floats, Ints

SAMPLE_ROWS = 16_384
"""About the most that a trial's few gradient steps read. The statistics cover every training row."""
DISCRIMINANT_RIDGE = 10.0
"""Times the features for each training row."""


class Matched(Network):
    def __init__(self, eraser: Eraser, lift: Lift | None = None, head: LogisticHead | None = None) -> None:
        super().__init__()
        self.eraser, self.lift, self.head = eraser, lift, head

    def outputs(self, inputs: Tensor) -> dict[str, Tensor]:
        z = self.eraser(inputs)
        z = self.lift(inputs, z) if self.lift else z
        return {"z": z} | (self.head(z) if self.head else {})


class MatchingTrainer(Trainer):
    keeps_target = False
    """Whether the private classes are matched within each class of `labels`."""

    def __init__(self, context: Context) -> None:
        self.context, self.samples = context, context.samples
        self.inputs, self.task, self.rows = context.vectors, context.task, context.samples.rows(*Split)
        self.statistics = cache(self._statistics)
        self._disclosures: dict[tuple[str, ...], Disclosure] = {}

    @property
    def labels(self) -> Ints:
        """Those by which `axes` chooses, if any."""
        return np.full(len(self.samples), UNKNOWN)

    @abstractmethod
    def axes(self, statistics: Statistics, width: int, alpha: float) -> Tensor: ...

    def finish(self, eraser: Eraser, rows: Ints, recipe: Recipe) -> Matched:
        """Add what the task needs, fitted on `rows`."""
        return Matched(eraser)

    @torch.no_grad()
    def fit(
        self, recipes: Sequence[Recipe], monitor: Monitor | None = None, snapshot: bytes | None = None
    ) -> list[Checkpoint]:
        states = (self._fit(recipe).state_dict() for recipe in recipes)
        return [
            Checkpoint(
                safetensors.torch.save({name: tensor.contiguous().clone() for name, tensor in state.items()})
            )
            for state in states
        ]

    def load(self, recipe: Recipe, checkpoint: bytes) -> TorchModel:
        state = safetensors.torch.load(checkpoint)
        eraser, lift, head = Eraser.of(part(state, "eraser")), part(state, "lift"), part(state, "head")
        network = Matched(eraser, Lift.of(lift) if lift else None, LogisticHead(**head) if head else None)
        threshold = float(head["threshold"]) if head and len(head["bias"]) == 2 else None
        release = Release(recipe.bottleneck.describe(eraser.width), threshold=threshold)
        return TorchModel(network.to(self.context.device), release)

    @torch.no_grad()
    def evaluate(self, recipe: Recipe, checkpoint: bytes) -> Result:
        """The critics are exported, so attackers also get what those make of the release."""
        model, state = self.load(recipe, checkpoint), safetensors.torch.load(checkpoint)
        flow = part(state, "eraser.flow")
        outputs, views = model.run(self.inputs, self.rows), None
        if flow:
            blocks = torch.from_numpy(outputs["z"]).split(BLOCK)
            logits = torch.cat(
                [by_critic.mean(0) for by_critic in map(Flow.of(flow).critics, blocks)]
            ).numpy()
            views = {"": outputs["z"], "the critics' logits": logits[:, 1:] - logits[:, :1]}
        result = self.task.evaluate(outputs, model.release, recipe.seed, views)
        return result.model_copy(update={"disclosure": self._disclosure(state)})

    def _disclosure(self, state: State) -> Disclosure:
        """All trials that guess an attribute share that guess, so it is measured once."""
        parts = {"sensitive": part(state, "lift.groups"), "private": part(state, "eraser.centring")}
        guesses = {
            role: Centring.of(held) for role, held in parts.items() if held and len(held["guess.biases"]) > 1
        }
        if guesses and tuple(guesses) not in self._disclosures:
            self._disclosures[tuple(guesses)] = self._measure_guesses(guesses)
        return self._disclosures.get(tuple(guesses), Disclosure())

    def _measure_guesses(self, guesses: Mapping[str, Centring]) -> Disclosure:
        samples, test, estimates = self.samples, self.samples.rows(Split.TEST), []
        for role, guess in guesses.items():
            labels, attribute = getattr(samples, role), getattr(self.context.setup.data, role)
            modelled = self.common(labels.codes, self._training).numpy() != UNKNOWN
            probabilities = np.zeros((len(test), len(labels.classes)))
            probabilities[:, np.unique(labels.codes[self._training][modelled])] = np.concatenate(
                [
                    guess(self.vectors(rows))[1].numpy()
                    for rows in np.array_split(test, len(test) // BLOCK + 1)
                ]
            )
            estimates += measure_estimates(samples, labels, attribute, probabilities)

        def guessed(inputs: Floats) -> Ints:
            shares = (guess(torch.from_numpy(inputs))[1] for guess in guesses.values())
            return np.column_stack([share.argmax(1).numpy() for share in shares])

        swaps = Swaps(samples, self.context.reader, self.context.vectors.matrix, guessed)
        return Disclosure(estimates=tuple(estimates), columns=swaps.changes())

    def vectors(self, rows: Ints) -> Tensor:
        return torch.from_numpy(self.context.vectors.matrix[rows])

    def common(self, codes: Ints, rows: Ints) -> Tensor:
        """The classes of `rows`, numbered as the guess that was fitted on the training rows numbers them."""
        common = common_classes(
            torch.tensor(codes[self._training]), torch.tensor(self.samples.person[self._training])
        )
        return common[np.searchsorted(self._training, rows)]

    def _fit(self, recipe: Recipe) -> Matched:
        statistics = self.statistics("private" if recipe.beta > 0 else None)
        width, rows = recipe.bottleneck.width or self.inputs.width, self._sample(recipe.seed)
        axes = self.axes(statistics, width, recipe.alpha)[:, :width]
        transport = fit_transport(statistics.guessed, axes, recipe.beta)
        residual = flow = None
        if recipe.beta > 0:
            x, shares = statistics.centring(self.vectors(rows))
            z, person = transport(x, shares), torch.tensor(self.samples.person[rows])
            given = shares, self.common(self.samples.private.codes, rows), person, recipe.beta, recipe.seed
            residual = fit_residual(z, *given, WITHIN_CLASSES if self.keeps_target else CONCENTRATION)
            flow = fit_flow(residual(z, shares) if residual else z, *given)
        return self.finish(Eraser(statistics.centring, transport, residual, flow), rows, recipe)

    def _statistics(self, guessed: str | None) -> Statistics:
        """With a guess of the "private" or the "sensitive" attribute, or of nothing."""

        def compute() -> bytes:
            samples, rows = self.samples, self._training
            codes = getattr(samples, guessed).codes if guessed else np.full(len(samples), UNKNOWN)
            classes, labels, person = (
                torch.tensor(column[rows]) for column in (codes, self.labels, samples.person)
            )
            weight = torch.tensor(samples.weight[rows], dtype=torch.float32)
            given = self.vectors(rows), classes, labels, person, weight
            return Statistics.fit(*given, for_classifier=self.keeps_target).to_bytes()

        return Statistics.from_bytes(self.context.shared(f"matching-{guessed or 'plain'}", compute))

    @cached_property
    def _training(self) -> Ints:
        return self.samples.rows(Split.TRAIN)

    def _sample(self, seed: int) -> Ints:
        """Training rows of people drawn at random, each with all their rows."""
        people = self.samples.person[self._training]
        draws = np.random.default_rng(seed).random(people.max() + 1)[people]
        return np.sort(self._training[np.argsort(draws, kind="stable")[:SAMPLE_ROWS]])


class EmbeddingTrainer(MatchingTrainer):
    @property
    def labels(self) -> Ints:
        return self.samples.sensitive.codes

    def axes(self, statistics: Statistics, width: int, alpha: float) -> Tensor:
        return fair_axes(statistics, width, alpha)


class VerificationTrainer(MatchingTrainer):
    def axes(self, statistics: Statistics, width: int, alpha: float) -> Tensor:
        return identity_axes(statistics)

    def finish(self, eraser: Eraser, rows: Ints, recipe: Recipe) -> Matched:
        if recipe.alpha == 0:
            return Matched(eraser)
        inputs, groups = self.vectors(rows), self.statistics("sensitive").centring
        group, identity = (
            self.common(self.samples.sensitive.codes, rows),
            torch.tensor(self.samples.labels.codes[rows]),
        )
        lifts = fit_lifts(
            eraser(inputs), groups(inputs)[1], group, identity, self.context.setup.metrics.fpr, recipe.alpha
        )
        return Matched(eraser, lift=Lift(groups, lifts))


class ClassificationTrainer(MatchingTrainer):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # An earlier study goes on as its baseline was fitted.
        self.keeps_target = context.samples.format >= 3

    @property
    def labels(self) -> Ints:
        return self.samples.labels.codes

    def axes(self, statistics: Statistics, width: int, alpha: float) -> Tensor:
        ridge = DISCRIMINANT_RIDGE * self.inputs.width / len(self._training)
        return target_axes(statistics, ridge * self.keeps_target)

    def finish(self, eraser: Eraser, rows: Ints, recipe: Recipe) -> Matched:
        samples, metrics = self.samples, self.context.setup.metrics
        target, group = (torch.tensor(labels.codes[rows]) for labels in (samples.labels, samples.sensitive))
        weight, classes = torch.tensor(samples.weight[rows], dtype=torch.float32), len(samples.labels.classes)
        head = fit_head(eraser(self.vectors(rows)), target, group, weight, classes, metrics, recipe.alpha)
        scores = head(eraser(self.vectors(samples.rows(Split.VALIDATION))))["score"]
        head.threshold.fill_(self.task.operating_threshold(scores.numpy(), float(head.threshold)))
        return Matched(eraser, head=head)


TRAINERS: dict[str, Callable[[Context], Trainer]] = {
    "classification": ClassificationTrainer,
    "verification": VerificationTrainer,
    "embedding": EmbeddingTrainer,
}
