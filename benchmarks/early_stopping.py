"""Fine-tuned studies with and without early stopping: python -m benchmarks.early_stopping CELEBA

The backbone is timm's smallest pretrained ResNet at 32 pixels, so that one core can run whole studies.
"""

import sys
from dataclasses import replace
from pathlib import Path

from benchmarks.studies import CELEBA, SEEDS, scale, spread
from hpo.front.front import Front
from hpo.front.records import ESTIMATES

EPOCHS = 8
SETTINGS = {
    "model.backbone": "test_resnet.r160_in1k",
    "model.image_size": 32,
    "model.finetune": True,
    "train.epochs": EPOCHS,
    "train.batch_size": 64,
    "search.lr": [5e-4, 5e-3],
    "search.trials": 24,
}
SUBJECT = replace(
    CELEBA,
    name="finetuned",
    scale=scale((0.525, 0.88), gap=0.2, attacker=0.71),
    settings=CELEBA.settings | SETTINGS,
)

if __name__ == "__main__":
    subject = replace(SUBJECT, data=Path(sys.argv[1]))
    for variant, stops in ("whole", False), ("stopped", True):
        volumes, halves, epochs = [], [], []
        for seed in SEEDS:
            study = subject.run(variant, seed, {"search.early_stopping": stops})
            volumes.append(subject.scale.of_front(study.front()).value)
            trials = study.queue.trials()
            halves.append(
                subject.scale.of_front(Front.of(trials[: len(trials) // 2], study.definition)).value
            )
            epochs.append(sum(EPOCHS if t.values else max(map(int, t.user_attrs[ESTIMATES])) for t in trials))
        print(f"{variant}: hypervolume {spread(volumes)}, epochs {spread(epochs, 0)}")
        print(f"  after half of the trials {spread(halves)}", flush=True)
