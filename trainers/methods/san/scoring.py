"""From a perturber to the figures that are reported. Nothing that judges it here has trained it."""

from copy import deepcopy

import numpy as np
import torch
from torch import Tensor

from trainers.context import Context
from trainers.data.samples import UNKNOWN, Split
from trainers.inputs.recogniser import Recogniser, embed_grey
from trainers.methods.san import exhibits
from trainers.methods.san.auxiliary import AuxiliaryNetworks
from trainers.methods.san.supervised import Genders, as_inputs, fit_supervised
from trainers.metrics.results import Exhibit, References, Result
from trainers.metrics.utility.pairs import Faces, Pairs
from trainers.metrics.utility.verification import PairEvaluator
from trainers.metrics.weights import balanced_accuracy
from trainers.models.perturber import FaceNetwork, Perturber, Prototype, in_blocks
from trainers.recipe import Release
from trainers.values import Bytes, Floats, Ints, Outputs

SHOWN = 4
"""Faces of each gender in the report."""


class Scorer:
    def __init__(
        self, context: Context, faces: Bytes, genders: Genders, auxiliary: AuxiliaryNetworks
    ) -> None:
        samples, setup = context.samples, context.setup
        self.task, self.setup, self.private, self.device = (
            context.task,
            setup,
            samples.private,
            context.device,
        )
        self.faces, self.embeddings, self.genders = faces, context.vectors.matrix, genders
        self.auxiliary, self.recogniser = auxiliary, Recogniser(setup.model.arcface, self.device)
        self.training = self._of_known_gender(samples.rows(Split.TRAIN, Split.SPARE))
        self.held_out = samples.rows(Split.VALIDATION, Split.TEST)
        evaluators = context.task.evaluators
        self.validation, self.test = evaluators[Split.VALIDATION], evaluators[Split.TEST]

    def result(self, model: Perturber, release: Release, seed: int) -> Result:
        released = self._perturb(model, np.arange(len(self.faces)), Prototype.OP)
        # Only held-out faces are embedded anew. From the training rows, attackers keep the originals'.
        probes = np.array(self.embeddings)
        probes[self.held_out] = embed_grey(self.recogniser, released[self.held_out])
        outputs: Outputs = {"z": released, "probes": probes, "references": self.embeddings}
        result = self.task.evaluate(
            outputs, release, seed, self._views(model.classifier, released, probes, seed)
        )
        for name, evaluator in ("validation", self.validation), ("test", self.test):
            guesses = self._margins(model.classifier, released[evaluator.rows]) > 0
            result = result.amended(
                name,
                adversary_accuracy=balanced_accuracy(
                    self.private.codes[evaluator.rows], guesses.astype(np.int64)
                ),
                extra=self._before_and_after(model, evaluator) | getattr(result, name).extra,
            )
        return result.model_copy(update={"exhibits": self._exhibits(model, probes)})

    def references(self) -> References:
        start = self.auxiliary.perturber.classifier
        return self.task.references({}, self._views(start, self.faces, self.embeddings, seed=0))

    def _views(self, start: FaceNetwork, faces: Bytes, embeddings: Floats, seed: int) -> dict[str, Floats]:
        """What attackers have who know that the faces are perturbed, and learn anew from such faces.

        One view is the last layer of a gender classifier that is retrained from `start`. The other is the
        recogniser's embedding: what lets a face match may well tell its gender.
        """
        network = deepcopy(start).requires_grad_()
        fit_supervised(
            network,
            self.genders.loss,
            as_inputs(faces, self.device),
            self.training,
            epochs=1,
            lr=3e-3,
            seed=seed,
        )
        features = in_blocks(lambda block: network.features(block.to(self.device)).cpu(), torch.tensor(faces))
        return {"a retrained CNN": features.numpy(), "the recogniser": embeddings}

    def _before_and_after(self, model: Perturber, evaluator: PairEvaluator) -> dict[str, float]:
        rows = self._of_known_gender(evaluator.rows)
        versions = {"before": self.faces[rows]}
        versions |= {f"after {each.name}": self._perturb(model, rows, each) for each in Prototype}
        versions["after OP, gender guessed"] = self._perturb(model, rows, Prototype.OP, told=False)
        extra = {
            "match rate before": evaluator.objectives(
                self._against_originals(self.embeddings, evaluator.rows)
            )[0]
        }
        for name, faces in versions.items():
            wrong = (self._margins(self.auxiliary.independent, faces) > 0) != self.private.codes[rows]
            extra[f"independent classifier's error {name}"] = float(wrong.mean())
        return extra

    def _exhibits(self, model: Perturber, probes: Floats) -> tuple[Exhibit, ...]:
        rows = self._of_known_gender(self.test.rows)
        codes = self.private.codes[rows]
        versions = {"before": self.faces[rows]} | {p.name: self._perturb(model, rows, p) for p in Prototype}
        shown = np.concatenate([np.flatnonzero(codes == gender)[:SHOWN] for gender in (0, 1)])
        margins = {name: self._margins(self.auxiliary.independent, faces) for name, faces in versions.items()}

        # Whole people, and first those who have a genuine pair.
        everyone = self.test.everyone
        places = np.lexsort((everyone.identity, everyone.mates == 0))[: self.setup.san.charted]
        pairs, charted = Pairs(everyone.identity[places]), self.test.rows[places]
        embedded = {"before": self.embeddings[charted]}
        for each in Prototype.SM, Prototype.NT:
            embedded[each.name] = embed_grey(self.recogniser, self._perturb(model, charted, each))
        embedded["OP"] = probes[charted]
        originals = self._tensor(embedded["before"])
        rocs = {
            name: pairs.roc(Faces(self._tensor(vectors), originals), 1.0)
            for name, vectors in embedded.items()
        }
        return (
            exhibits.gallery({name: faces[shown] for name, faces in versions.items()}),
            exhibits.classifier_chart(codes, margins, self.private.classes[1]),
            exhibits.matcher_chart(rocs, len(charted)),
        )

    def _perturb(self, model: Perturber, rows: Ints, prototype: Prototype, *, told: bool = True) -> Bytes:
        genders = self.genders.codes[rows] if told else self._tensor(np.full(len(rows), UNKNOWN))
        return in_blocks(
            lambda faces, gender: model(faces.to(self.device), gender, prototype).cpu(),
            torch.from_numpy(self.faces[rows]),
            genders,
        ).numpy()

    def _margins(self, classifier: FaceNetwork, faces: Bytes) -> Floats:
        """Above 0 where it names the second gender."""
        return in_blocks(classifier, self._tensor(faces)).diff()[:, 0].cpu().numpy()

    def _against_originals(self, probes: Floats, rows: Ints) -> Faces:
        return Faces(self._tensor(probes[rows]), self._tensor(self.embeddings[rows]))

    def _of_known_gender(self, rows: Ints) -> Ints:
        return rows[self.private.codes[rows] != UNKNOWN]

    def _tensor(self, array: Floats | Ints) -> Tensor:
        return torch.tensor(array, device=self.device)
