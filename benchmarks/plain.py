"""A trial of `alternating` as a plain PyTorch script: the peer in gpu.py.

It has the same encoded inputs, networks, batches and epochs, and three usual attackers on the same three
folds. It has no database, checkpoints or intervals.
"""

from copy import deepcopy
from itertools import pairwise

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from torch import nn
from torch.nn import functional as F

from trainers.data.samples import Split

ATTACKER_STEPS = 300


def mlp(*widths):
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


class Model(nn.Module):
    def __init__(self, inputs, sizes, recipe):
        super().__init__()
        self.bottleneck, self.cut = recipe.bottleneck, torch.tensor(recipe.threshold).logit()
        width = self.bottleneck.width or sizes.features
        self.extractor, self.classifier = mlp(inputs, sizes.hidden, width), mlp(width, 32, 2)
        if self.bottleneck.width:
            self.extractor.extend([nn.BatchNorm1d(width), nn.Tanh()])
        self.width = 1 if self.bottleneck.kind == "decision" else width

    def forward(self, x):
        z = self.extractor(x)
        if self.bottleneck.kind == "code":
            step = 2 / (self.bottleneck.levels - 1)
            z = (
                z + (torch.rand_like(z) - 0.5) * step
                if self.training
                else ((z + 1) / step).round() * step - 1
            )
        logits = self.classifier(z)
        margin = logits[:, 1:] - logits[:, :1] - self.cut
        if self.bottleneck.kind == "decision":
            z = (2 * margin).sigmoid() if self.training else (margin > 0).float()
        return z, logits, margin[:, 0] > 0


class Script:
    def __init__(self, context):
        samples, self.context = context.samples, context
        self.x = torch.tensor(context.vectors.matrix)
        self.y, self.s, self.p = (
            torch.tensor(labels.codes).long()
            for labels in (samples.target, samples.sensitive, samples.private)
        )
        self.s_weight, self.p_weight = (1 / labels.bincount() for labels in (self.s, self.p))
        # The first optimiser imports much of torch, which belongs to the start.
        weight = nn.Parameter(torch.zeros(()))
        step(torch.optim.Adam([weight]), weight.square())

    def objective(self, recipe):
        released, _, decided = self.train(recipe)
        first, second, _test = (
            self.attack(released, fold) for fold in self.context.task.privacy.attacks[0].plan.folds
        )
        evaluator = self.context.task.evaluators[Split.VALIDATION]
        return *evaluator.objectives(decided.long().numpy()[evaluator.rows]), (first + second) / 2

    def train(self, recipe):
        settings, training = self.context.setup.train, torch.tensor(self.context.samples.rows(Split.TRAIN))
        model = Model(self.x.shape[1], self.context.setup.model, recipe)
        hidden = [max(2 * model.width, 32)] * 2
        fair, private = mlp(model.width + 2, *hidden, 2), mlp(model.width, *hidden, 2)
        own = torch.optim.Adam(model.parameters(), recipe.lr)
        theirs = torch.optim.Adam([*fair.parameters(), *private.parameters()], recipe.adversary_lr)
        steps = len(training) // settings.batch_size
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(own, settings.epochs * steps)

        def adversaries(z, rows):
            told = torch.cat([z, F.one_hot(self.y[rows], 2)], dim=1)
            return (
                F.cross_entropy(fair(told), self.s[rows], self.s_weight),
                F.cross_entropy(private(z), self.p[rows], self.p_weight),
            )

        def loss(z, logits, rows):
            fairness, privacy = adversaries(z, rows)
            return F.cross_entropy(logits, self.y[rows]) - recipe.alpha * fairness - recipe.beta * privacy

        kept = []
        for _ in range(settings.epochs):
            model.train()
            for rows in training[torch.randperm(len(training))].split(settings.batch_size)[:steps]:
                z, logits, _ = model(self.x[rows])
                for _ in range(recipe.adversary_steps):
                    step(theirs, sum(adversaries(z.detach(), rows)))
                step(own, loss(z, logits, rows))
                schedule.step()
            with torch.no_grad():
                rows = self.context.task.evaluators[Split.VALIDATION].rows
                kept.append((float(loss(*model.eval()(self.x[rows])[:2], rows)), deepcopy(model)))
        with torch.no_grad():
            return min(kept, key=lambda pair: pair[0])[1](self.x)

    def attack(self, released, fold):
        z = (released - released.mean(0)) / (released.std(0) + 1e-6)
        known, x, private = fold.known, z.numpy(), self.p.numpy()
        linear = LogisticRegression(class_weight="balanced").fit(x[known], private[known])
        # Sample weights would make scikit-learn bin far more slowly, so the cut is moved instead.
        trees = HistGradientBoostingClassifier().fit(x[known], private[known])
        odds = trees.predict_proba(x[fold.guess]) / np.bincount(private[known])
        guesses = [linear.predict(x[fold.guess]), odds.argmax(1)]
        network = mlp(z.shape[1], 64, 64, 2)
        adam = torch.optim.Adam(network.parameters(), 5e-3)
        for rows in torch.tensor(known)[torch.randint(len(known), (ATTACKER_STEPS, 256))]:
            step(adam, F.cross_entropy(network(z[rows]), self.p[rows], self.p_weight))
        guesses.append(network(z[fold.guess]).argmax(1))
        return max(balanced_accuracy_score(private[fold.guess], guess) for guess in guesses)


def step(optimiser, loss):
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
