"""How fast an exported model predicts, and `hpo measure` measures, beside LightGBM and fairlearn.

OMP_NUM_THREADS=1 python -m benchmarks.serving [predict | measure] [--rows 1000000] [--network]
"""

import argparse
import compileall
import os
import subprocess
import sys
import time
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

import hpo
from hpo.config.request import Request
from trainers.data.load import load_samples

ROOT = Path(__file__).parents[1]
PREDICT = """
import lightgbm, pandas
score = lightgbm.Booster(model_file="peer.txt").predict(pandas.read_csv("rows.csv", dtype={words}))
pandas.DataFrame(dict(prediction=score > 0.5, score=score)).to_csv("peer.csv", index=False)
"""
MEASURE = """
import pandas
from fairlearn.metrics import equalized_odds_difference
rows = pandas.read_csv("decisions.csv")
equalized_odds_difference(rows.y, rows.decision, sensitive_features=rows.s)
"""
# A child's peak memory starts from its parent's, so a small process stands between.
WATCH = """
import os, subprocess, sys
usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(usage[1], usage[2].ru_utime + usage[2].ru_stime, usage[2].ru_maxrss / 1024)
"""


def compile_source(source: Path) -> None:
    """As installing does, and has done for the peers."""
    for package in "hpo", "trainers", "storage":
        compileall.compile_dir(source / package, quiet=1)


def cost(*arguments: str) -> tuple[float, float]:
    """CPU-seconds and peak megabytes of a Python process, start-up included."""
    ran = subprocess.run([sys.executable, "-c", WATCH, sys.executable, *arguments], capture_output=True)
    status, seconds, megabytes = map(float, ran.stdout.split())
    if status:
        sys.exit(ran.stderr.decode())
    return seconds, megabytes


def compare(what: str, ours: str, peer: str) -> None:
    (seconds, memory), (peer_seconds, peer_memory) = cost("-m", "hpo", *ours.split()), cost("-c", peer)
    print(
        f"{what}: {seconds:.1f} CPU-s in {memory:.0f} MB; peer {peer_seconds:.1f} in {peer_memory:.0f} MB; "
        f"ratio {seconds / peer_seconds:.2f}"
    )


def milliseconds(predict, table: pd.DataFrame) -> float:
    """The median, over different rows."""
    times = []
    for row in range(200):
        one, start = table[row : row + 1], time.process_time()
        predict(one)
        times.append(time.process_time() - start)
    return 1000 * median(times)


def predicting(rows: int, network: bool) -> None:
    """The recommended model of the default study of Adult, or else a network that releases 32 features."""
    if network:
        hpo.work("adult", trials=1, settings={"train.method": "alternating"}).export("model", trial=0)
    else:
        print("The recommended model:", hpo.work("adult").export("model").pick.record.recipe)
    samples = load_samples(Request("adult").resolve().data, Path("cache"))
    table = samples.table
    words = dict.fromkeys(table.select_dtypes("str"), "category")
    peer = LGBMClassifier(verbose=-1).fit(table.astype(words), samples.labels.codes).booster_
    peer.save_model("peer.txt")

    model = hpo.load("model")
    ours = milliseconds(lambda row: model.predict(row, note=str), table)
    theirs = milliseconds(lambda row: peer.predict(row.astype(words)), table)
    print(f"one row: {ours:.2f} CPU-ms; the peer {theirs:.2f}; ratio {ours / theirs:.2f}")
    table.sample(rows, replace=True, random_state=0).to_csv("rows.csv", index=False)
    compare(f"predict, {rows:,} rows", "predict model rows.csv --out out.csv", PREDICT.format(words=words))


def measuring(rows: int = 100_000) -> None:
    y, s, p, wrong = np.random.default_rng(0).random((4, rows)) < [[0.3], [0.4], [0.5], [0.2]]
    (pd.DataFrame({"y": y, "s": s, "p": p, "decision": y ^ wrong}) * 1).to_csv("decisions.csv", index=False)
    command = "measure decisions.csv --target y --sensitive s --private p --prediction decision --unseen"
    compare(f"measure, {rows:,} decisions", command, MEASURE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["predict", "measure"])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--network", action="store_true")
    options = parser.parse_args()
    compile_source(ROOT)
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["HPO_HOME"] = folder
        if options.part != "measure":
            predicting(options.rows, options.network)
        if options.part != "predict":
            measuring()
