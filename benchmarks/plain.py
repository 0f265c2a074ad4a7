"""Whole trials a second on Adult, beside a plain Optuna and PyTorch script.

The script repeats every fourth trial of a study on one core: the same encoded inputs, networks, batches and
epochs, and three usual attackers on the same three folds. It has no database, checkpoints or intervals, and
its start is not timed. The study's time is that of its worker's whole process. Both are CPU-seconds.

python -m benchmarks.plain [--seeds N] [--trials N] [networks | decision | weights ...]
"""

import argparse
import time
import warnings
from collections import Counter
from copy import deepcopy
from itertools import pairwise

import numpy as np
import optuna
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from threadpoolctl import threadpool_limits
from torch import nn
from torch.nn import functional as F

from benchmarks.search import run
from benchmarks.studies import ADULT, SEEDS, context_of, seconds, spread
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
        samples, self.context, self.spent = context.samples, context, Counter()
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
        started = time.process_time()
        released, _, decided = self.train(recipe)
        trained = time.process_time()
        first, second, _test = (
            self.attack(released, fold) for fold in self.context.task.privacy.attacks[0].plan.folds
        )
        evaluator = self.context.task.evaluators[Split.VALIDATION]
        self.spent.update(training=trained - started, attackers=time.process_time() - trained)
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


def compare(variant, seeds, trials):
    ours, plain, training = [], [], []
    for seed in seeds:
        study = run(ADULT, variant, seed, trials)
        records, script = study.front().records, Script(context_of(study))
        recipes = [record.recipe for record in records[::4]]
        optuna.create_study(directions=["maximize", "minimize", "minimize"]).optimize(
            lambda trial, script=script, recipes=recipes: script.objective(recipes[trial.number]),
            len(recipes),
        )
        ours.append(seconds(study) / len(records))
        plain.append(script.spent.total() / len(recipes))
        training.append(script.spent["training"] / len(recipes))
    print(
        f"{variant}: {spread(ours, 2)} s a trial; the script {spread(plain, 2)} s, of which training "
        f"{spread(training, 2)}; {spread(np.divide(plain, ours).tolist(), 1)} times as quick",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*", default=["networks", "decision", "weights"])
    parser.add_argument("--seeds", type=int, default=len(SEEDS))
    parser.add_argument("--trials", type=int, help="in place of the study's 64")
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    warnings.filterwarnings("ignore", category=ConvergenceWarning)
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for variant in options.variants:
            compare(variant, SEEDS[: options.seeds], options.trials)
