"""How soon the default search has a good front on Adult, and what a study of 60,000 census rows costs.

python -m benchmarks.cpu_seconds [--adult] [--acs FOLDER [--against CHECKOUT]]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.studies import ADULT, SEEDS, seconds, spread, timed, volume
from benchmarks.subjects import large_census
from hpo.front.front import Front

GOOD = 0.825
"""About the hypervolume at which a search of networks alone ends."""


def first_good_front(study) -> float:
    """The CPU-seconds after which the front stays good."""
    trials = sorted(study.queue.trials(), key=lambda trial: trial.datetime_complete)
    count = len(trials)
    while volume(Front.of(trials[:count], study.definition), ADULT.scale) >= GOOD:
        count -= 1
    return seconds(study, trials[count : count + 1]) if count < len(trials) else float("inf")


def adult() -> None:
    studies = [ADULT.run("search", seed, {}) for seed in SEEDS]
    print(
        f"Adult: hypervolume {spread([volume(study.front(), ADULT.scale) for study in studies])}, "
        f"above {GOOD} after {spread(list(map(first_good_front, studies)), 1)} CPU-seconds "
        f"of {spread(list(map(seconds, studies)), 0)}"
    )


def census(folder: Path, checkout: Path | None) -> None:
    subject = large_census(folder)
    for variant, settings in ("alone", {"train.method": "postprocess"}), ("search", {}):
        used = [seconds(subject.run(variant, seed, settings)) for seed in SEEDS]
        print(f"60,000 rows, {settings or 'by default'}: {spread(used, 1)} CPU-seconds", flush=True)
    if checkout:
        with tempfile.TemporaryDirectory() as home:
            command = [sys.executable, "-m", "hpo", "worker", "--study", subject.study]
            clock = timed(command, cwd=checkout, env={"PYTHONPATH": str(checkout), "HPO_HOME": home})
        print(f"60,000 rows, by the default of {checkout}: {clock[-1][1]:.0f} CPU-seconds")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adult", action="store_true")
    parser.add_argument("--acs", type=Path)
    parser.add_argument("--against", type=Path, help="another version's source, to time in the same run")
    options = parser.parse_args()
    if options.adult:
        adult()
    if options.acs:
        census(options.acs, options.against and options.against.resolve())
