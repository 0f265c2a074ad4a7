"""A search of networks alone beside the paper's grid, the threshold sweep, its own parts, and other samplers.

python -m benchmarks.search [--celeba FOLDER] [VARIANT...]
"""

import argparse

from benchmarks.studies import SEEDS, Subject, parse, seconds, spread
from hpo.front.front import Front
from hpo.study.stored import StoredStudy

VARIANTS = {
    "weights": {"search.bottleneck": "none", "search.threshold": 0.5},
    "bottleneck": {"search.threshold": 0.5},
    "networks": {},
    "decision": {"search.bottleneck": "decision"},
    **{sampler: {"search.sampler": sampler} for sampler in ("random", "nsga3", "tpe", "gp")},
}


def run(subject: Subject, variant: str, seed: int, trials: int | None = None) -> StoredStudy:
    settings = VARIANTS[variant] | {"train.method": "alternating"}
    if trials:
        return subject.run(f"{variant}_of_{trials}", seed, settings | {"search.trials": trials})
    return subject.run(variant, seed, settings)


def searches(subject: Subject, variant: str) -> None:
    studies = [run(subject, variant, seed) for seed in SEEDS]
    ours = [subject.scale.of_front(study.front()).value for study in studies]
    print(f"{variant}: {spread(ours)} in {spread(list(map(seconds, studies)), 0)} s", flush=True)
    if variant == "networks":
        sweeps = [subject.scale.of_sweep(study.front()) for study in studies]
        ratios = [own / sweep for own, sweep in zip(ours, sweeps, strict=True)]
        print(f"the baseline's sweep: {spread(sweeps)}; the search has {spread(ratios, 2)} times that")


def grid(subject: Subject) -> None:
    """One grid, which holds three seeds of every cell."""
    study = subject.run("grid", 0, {"search.mode": "grid"})
    whole, trials = subject.scale.of_front(study.front()).value, study.queue.trials()
    repeats = [[trial for trial in trials if trial.params["repeat"] == seed] for seed in SEEDS]
    alone = [subject.scale.of_front(Front.of([trials[0], *own], study.definition)).value for own in repeats]
    print(f"grid: {whole:.3f} in {seconds(study):.0f} s; one seed's cells alone {spread(alone)}")

    reached = []
    for seed in SEEDS:
        search = run(subject, "networks", seed)
        steps = subject.scale.progress(search.front())
        behind = max((step.trials for step in steps if step.test < whole), default=0)
        reached.append(
            seconds(search, search.queue.trials()[: behind + 1]) if behind < len(steps) else float("inf")
        )
    print(f"the search stays above that after {spread(reached, 0)} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*", default=[*VARIANTS, "grid"])
    subject, options = parse(parser)
    for variant in options.variants:
        grid(subject) if variant == "grid" else searches(subject, variant)
