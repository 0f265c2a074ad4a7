"""Matching beside LEACE, and beside further attackers.

python -m benchmarks.matching faces CELEBA RECOGNISER gender|tone    verification, beside LEACE and PCA
python -m benchmarks.matching features CELEBA                        frozen ResNet18 features, likewise
python -m benchmarks.matching scale ROWS                             time and memory, on made-up embeddings
"""

import resource
import tempfile
import time
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import torch
import typer
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.preprocessing import StandardScaler, normalize

from benchmarks.informed_attackers import outside_attackers
from hpo.config.request import Request
from hpo.workspace import Workspace
from trainers.context import Context
from trainers.data.load import load_samples
from trainers.data.samples import UNKNOWN, Split
from trainers.inputs.readers import fit_reader
from trainers.methods import method_named
from trainers.metrics.results import Result
from trainers.protocols import Trainer
from trainers.recipe import Recipe, Release

SEEDS = range(3)
BETA = 15
WIDTHS = 60, 64, 72, 96, 128
ALLOWED = {"gender": 0.04, "tone": 0.03}
"""The narrowest release is picked whose validation TPR is within this of the bare embedding's."""
SCALE_STUDY = """
[data]
path = "rows.parquet"
target = []
sensitive = "site"
private = "secret"
group = "person"
"""

app = typer.Typer(add_completion=False)


def prepared(request: Request) -> Trainer:
    file, cache = request.resolve(), Workspace().cache
    samples = load_samples(file.data, cache)
    return method_named("matching").prepare(Context(samples, file, fit_reader(samples, file), cache))


def fitted(trainer: Trainer, width: int, seed: int) -> tuple[Recipe, bytes]:
    recipe = Recipe(method="matching", seed=seed, beta=BETA, bottleneck=f"narrow {width}")
    return recipe, trainer.fit([recipe])[0].content


def released(trainer: Trainer, recipe: Recipe, checkpoint: bytes) -> np.ndarray:
    return trainer.load(recipe, checkpoint).run(trainer.inputs, trainer.rows)["z"]


def leace(trainer: Trainer, width: int) -> np.ndarray:
    """LEACE, and then principal axes."""
    from concept_erasure import LeaceEraser

    x, private = torch.tensor(trainer.inputs.matrix).double(), trainer.samples.private.codes
    rows = np.flatnonzero((trainer.samples.split == Split.TRAIN) & (private != UNKNOWN))
    erased = LeaceEraser.fit(x[rows], torch.nn.functional.one_hot(torch.tensor(private[rows])).double())(
        x
    ).numpy()
    return normalize(PCA(width).fit(erased[rows]).transform(erased)).astype(np.float32)


def show(trainer: Trainer, name: str, z: np.ndarray, result: Result | None = None) -> None:
    result = result or trainer.task.evaluate({"z": z}, Release("features"), seed=0)
    test, curve = result.test, result.test.attacker_curve
    points = dict(zip(curve.rows, np.round(curve.accuracies, 3).tolist(), strict=True))
    parts = [
        f"utility {test.utility:.3f}, gap {test.fairness_gap:.3f}, attacker {test.attacker_accuracy:.3f}",
        f"strongest: {max(test.attackers, key=test.attackers.get)}",
        f"curve {points}{' rising' * curve.rising}",
        *(f"{key} {test.extra[key]:.2f}" for key in ("10 nearest neighbours kept", "effective width")),
        f"validation {result.validation.utility:.3f}, {result.validation.attacker_accuracy:.3f}",
    ]
    if trainer.samples.probes:
        parts.append(f"probes learnt on training rows {probes(trainer, z):.3f}")
    print(f"{name}: {'; '.join(parts)}", flush=True)


def show_matched(trainer: Trainer, recipe: Recipe, checkpoint: bytes) -> None:
    model, z = trainer.load(recipe, checkpoint), released(trainer, recipe, checkpoint)
    show(trainer, f"{recipe.bottleneck}, seed {recipe.seed}", z, trainer.evaluate(recipe, checkpoint))
    if recipe.seed != SEEDS[0]:  # The outside attackers take longer than all the rest.
        return
    eraser = model.network.eraser
    logits = eraser.flow.critics(torch.tensor(z)).mean(0).detach().numpy() if eraser.flow else z[:, :0]
    eraser.residual = eraser.flow = None
    found = outside_attackers(z, model.run(trainer.inputs, trainer.rows)["z"], logits, trainer.samples)
    print("   ", ", ".join(f"{name} {accuracy:.3f}" for name, accuracy in found.items()), flush=True)


def probes(trainer: Trainer, z: np.ndarray) -> float:
    """By scikit-learn alone."""
    training, test = (trainer.samples.rows(split) for split in (Split.TRAIN, Split.TEST))
    z, model = (
        StandardScaler().fit(z[training]).transform(z),
        LogisticRegression(C=0.01, class_weight="balanced"),
    )
    return fmean(
        balanced_accuracy_score(own.codes[test], model.fit(z[training], own.codes[training]).predict(z[test]))
        for own in trainer.samples.probes
    )


@app.command()
def faces(celeba: Path, recogniser: Path, private: str) -> None:
    settings = {"model.arcface": recogniser} | ({"data.private": "gender"} if private == "gender" else {})
    trainer = prepared(Request("celeba_fr", celeba, settings=settings))

    def tpr(z: np.ndarray) -> float:
        validation = {"z": z[trainer.samples.rows(Split.VALIDATION)]}
        threshold = trainer.task.threshold(validation, Release("features"))
        return trainer.task.measure(Split.VALIDATION, validation, threshold)[0].utility

    bare = np.array(trainer.inputs.matrix)
    least = tpr(bare) - ALLOWED[private]
    show(trainer, "bare", bare)
    width = next(width for width in WIDTHS if tpr(leace(trainer, width)) >= least)
    show(trainer, f"LEACE, {width} axes", leace(trainer, width))
    for seed in SEEDS:
        trials = (fitted(trainer, width, seed) for width in WIDTHS)
        show_matched(trainer, *next(own for own in trials if tpr(released(trainer, *own)) >= least))


@app.command()
def features(
    celeba: Path, width: int = 128, validation: float = 0.25, test: float = 0.3, peers: bool = True
) -> None:
    settings = {"data.validation": validation, "data.test": test}
    trainer = prepared(Request(Path(__file__).with_name("celeba_erase.toml"), celeba, settings=settings))
    bare, rows = np.array(trainer.inputs.matrix), trainer.samples.rows(Split.TEST)
    own = trainer.task.measure(Split.TEST, {"z": bare[rows]}, None)[0].utility
    print(f"bare: utility {own:.3f}; probes learnt on training rows {probes(trainer, bare):.3f}")
    if peers:
        show(trainer, f"LEACE, {width} axes", leace(trainer, width))
    for seed in SEEDS:
        show_matched(trainer, *fitted(trainer, width, seed))


def write_embeddings(path: Path, rows: int, width: int = 512) -> None:
    """Twenty rows a person. The classes differ in mean, in covariance and in shape."""
    random, person = np.random.default_rng(0), np.arange(rows) // 20
    secret, people = random.integers(2, size=person[-1] + 1), random.normal(size=(person[-1] + 1, width))
    people[:, :8] = np.where(secret[:, None], random.exponential(size=(len(people), 8)), people[:, :8])
    people[:, 8:72] *= 1 + secret[:, None] / 2
    x = random.standard_normal((rows, width), np.float32)
    x += people.astype(np.float32)[person]
    x *= np.linspace(2, 0.5, width, dtype=np.float32)
    table = pd.DataFrame(x, copy=False).add_prefix("e")
    table.assign(person=person, secret=secret[person], site=person % 3).to_parquet(path)


@app.command()
def scale(rows: int, evaluate: bool = False) -> None:
    def report(what: str) -> None:
        nonlocal started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{rows:,} rows, {what}: {time.process_time() - started:.1f} CPU-s, peak {peak:.2f} GiB",
            flush=True,
        )
        started = time.process_time()

    with tempfile.TemporaryDirectory() as folder:
        write_embeddings(Path(folder, "rows.parquet"), rows)
        study = Path(folder, "rows.toml")
        study.write_text(SCALE_STUDY)
        started = time.process_time()
        trainer = prepared(Request(study))
        trainer.inputs.load()
        report("reading")
    trainer.statistics("private")
    report("the shared statistics")
    for seed in range(2):
        recipe = Recipe(method="matching", seed=seed, alpha=1, beta=100, bottleneck="narrow 128")
        (checkpoint,) = trainer.fit([recipe])
        report("fitting a trial")
    if evaluate:
        test = trainer.evaluate(recipe, checkpoint.content).test
        report(f"measuring it (attacker {test.attacker_accuracy:.3f})")


if __name__ == "__main__":
    torch.set_num_threads(1)
    app()
