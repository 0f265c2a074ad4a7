"""A few fine-tunes with heads on them, beside a fine-tune for every trial: python -m benchmarks.heads

ResNet18 at 64 pixels tells who smiles, fairly across age, and hides gender. Every choice is made on
validation rows. `front` compares the two searches, and `features` shows each seed's wide release.
Set HPO_HOME to keep the studies.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.studies import Subject, context_of, scale, seconds, volume
from hpo.study.stored import StoredStudy
from trainers.data.samples import Split

SMILING = Subject(
    "smiling",
    str(Path(__file__).with_name("celeba_heads.toml")),
    scale((0.5, 0.92), gap=0.15, attacker=0.88),
)
SHORT = {"search.trials": 16, "search.finetunes": 2}
"""As the default study begins: the baseline, one backbone, and its heads."""
PROBED = "Mouth_Slightly_Open", "High_Cheekbones", "Young", "Eyeglasses", "Wearing_Hat", "Blond_Hair"


def front(subject: Subject) -> None:
    studies = {
        "default": subject.run("default", 0, {}),
        "24 fine-tunes": subject.run("finetunes", 0, {"train.method": "alternating", "search.trials": 24}),
    }
    for name, study in studies.items():
        found = study.front()
        tuned = sum(record.recipe.backbone_trial is None for record in found.records)
        print(
            f"{name}: {len(found.records)} trials, {tuned} fine-tuned, hypervolume "
            f"{volume(found, subject.scale):.3f}, {seconds(study):.0f} CPU-seconds"
        )


def features(study: StoredStudy, celeba: Path) -> None:
    """The most private of the wide releases that `hpo front` shows."""
    found, context = study.front(), context_of(study)
    record = found.private_features
    place = "on the front" if record in found.members else "shown beside the front"
    test = record.result.test
    print(
        f"{study.name}: trial {record.trial} ({place}), {record.result.releases}, accuracy "
        f"{test.utility:.3f} against {found.baseline.result.test.utility:.3f}, "
        f"attacker {test.attacker_accuracy:.3f}"
    )
    trainer, samples = study.trainers(context)(record.recipe), context.samples
    model = trainer.load(record.recipe, study.workspace.artifacts.get(record.checkpoint))
    outputs = model.run(trainer.inputs, trainer.rows)
    table = pd.read_csv(next(celeba.rglob("list_attr_celeba.txt")), sep=r"\s+", skiprows=1)
    labels = table.loc[[path.name for path in samples.images.paths]] > 0
    taught, asked = samples.rows(Split.VALIDATION), samples.rows(Split.TEST)
    for name in PROBED:
        truth, areas = labels[name].to_numpy(), []
        for release in outputs["z"], outputs["prediction"][:, None].astype(np.float32):
            probe = make_pipeline(StandardScaler(), LogisticRegression()).fit(release[taught], truth[taught])
            areas.append(roc_auc_score(truth[asked], probe.decision_function(release[asked])))
        print(f"  {name}: an AUC of {areas[0]:.2f} from the features, and {areas[1]:.2f} from the decision")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["front", "features"])
    parser.add_argument("celeba", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--short", action="store_true", help="only the baseline, one backbone and 14 heads")
    options = parser.parse_args()
    subject = replace(SMILING, data=options.celeba, settings={"train.epochs": options.epochs})
    subject = replace(subject, name=f"smiling{options.epochs}")
    if options.part == "front":
        front(subject)
        return
    for seed in options.seeds:
        study = subject.run("short", seed, SHORT) if options.short else subject.run("default", seed, {})
        features(study, options.celeba)


if __name__ == "__main__":
    main()
