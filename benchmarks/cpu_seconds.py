"""What starting a command and a study of Adult cost, each beside its peer. All are whole processes.

OMP_NUM_THREADS=1 python -m benchmarks.cpu_seconds [--against CHECKOUT]
"""

import argparse
import os
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.peers import table_of
from benchmarks.serving import ROOT, compile_source, cost
from benchmarks.studies import SEEDS, context_of, spread
from hpo.study.stored import StoredStudy

STARTS = 9


def seconds(arguments: str, source: Path = ROOT) -> float:
    os.environ["PYTHONPATH"] = str(source)  # A launcher's workers do not look in the current folder.
    with chdir(source):
        return cost(*arguments.split())[0]


def launched(name: str, seed: int, more: str = "", source: Path = ROOT) -> float:
    study = f"--study adult --name {name}{seed} --set search.seed={seed}"
    return seconds(f"-m hpo launch --workers 1 {study} {more}", source)


def show(what: str, pairs: list[tuple[float, float]]) -> None:
    ours, theirs = zip(*pairs, strict=True)
    ratios = [mine / peer for mine, peer in pairs]
    print(f"{what}: {spread(ours, 1)} CPU-s; peer {spread(theirs, 1)}; ratio {spread(ratios, 2)}", flush=True)


def rules_alone(table: Path) -> None:
    pairs = []
    for seed in SEEDS:
        ours = launched("rules", seed, "--set train.method=postprocess")
        table_of(context_of(StoredStudy.open(f"rules{seed}"))).to_csv(table, index=False)
        pairs.append((ours, seconds(f"-m benchmarks.script {table}")))
    show("postprocess alone, beside the script", pairs)


def default_study(checkout: Path) -> None:
    pairs = [(launched("default", seed), launched("other", seed, source=checkout)) for seed in SEEDS]
    show(f"the default study, beside {checkout.name}", pairs)


def starts(study: str) -> None:
    for command in "--help", "status", f"front --study {study}":
        pairs = [(seconds(f"-m hpo {command}"), cost("-c", "import pandas")[0]) for _ in range(STARTS)]
        ours, theirs = map(median, zip(*pairs, strict=True))
        ratio = median(mine / peer for mine, peer in pairs)
        print(f"{command}: {ours:.2f} CPU-s; importing pandas {theirs:.2f}; ratio {ratio:.2f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, help="another version's source, to time its default study")
    options = parser.parse_args()
    for source in {ROOT, options.against or ROOT}:
        compile_source(source)
    with TemporaryDirectory() as home:
        os.environ["HPO_HOME"] = home
        rules_alone(Path(home, "adult.csv"))
        if options.against:
            default_study(options.against.resolve())
        starts("default0" if options.against else "rules0")
