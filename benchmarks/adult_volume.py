"""Hypervolumes of stored Adult studies on one fixed scale: python benchmarks/adult_volume.py STUDY..."""

import sys

from hpo.report.volume import Scale
from hpo.study.stored import Study
from trainers.results import Objectives

SCALE = Scale(
    best=Objectives(utility=0.86, fairness_gap=0, attacker_accuracy=0.5),
    worst=Objectives(utility=0.764, fairness_gap=0.15, attacker_accuracy=0.73),
)

if __name__ == "__main__":
    for name in sys.argv[1:]:
        front = Study.open(name).front()
        ours, rival = SCALE.of_front(front).value, SCALE.of_sweep(front)
        print(f"{name}: {len(front.records)} trials, {ours:.3f}; the baseline's threshold sweep {rival:.3f}")
