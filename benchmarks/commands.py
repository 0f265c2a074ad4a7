"""Every command and Python call, on a small and a large table, beside pandas reading the same file.

OMP_NUM_THREADS=1 python -m benchmarks.commands ACS_FOLDER [--rows 300000]

The small table is NIST's excerpt for Massachusetts in 2019, as it is. The large one is drawn from the others.
A command is a whole process. The calls share this one, so the first that needs a library also imports it.
"""

import argparse
import os
import re
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryDirectory
from time import process_time
from warnings import simplefilter

import numpy as np
import pandas as pd
import psutil
import tomli_w
import torch
from lightgbm import LGBMClassifier

import hpo
from benchmarks.rows import drawn
from benchmarks.serving import ROOT, compile_source, cost
from benchmarks.subjects import INCOMES, OLDER, RICH
from hpo.audit import Question, audit_explanation, audit_sample, check_sample

ROLES = {"target": RICH, "sensitive": "SEX", "private": OLDER}
DATA = {**ROLES, "drop": [*INCOMES[1:], "PWGTP", "WGTP"]}
SEARCH = {"search": {"trials": 3}, "train": {"epochs": 1}}
RULE = {"method": "postprocess", "alpha": 0.3, "beta": 0.3}
FINDINGS = [RICH, {"column": "EDU", "at_least": 9}]
LEAVES = {"num_leaves": [15, 31]}
PEER = "pandas.read_csv"

Step = tuple[str, str | None, Callable[[], object] | None]
"""A name, the arguments of `hpo`, and the same in Python."""


def steps(table: pd.DataFrame) -> Iterator[Step]:
    """In an order in which each finds the files that it needs."""
    table.to_csv("rows.csv", index=False)
    Path("s.toml").write_text(tomli_w.dumps({"data": {"path": "rows.csv", **DATA}, **SEARCH}))
    yield PEER, PEER, partial(pd.read_csv, "rows.csv", low_memory=False)
    yield "--help", "--help", None
    yield "init", "init rows.csv", partial(hpo.init, "rows.csv", "draft.toml")
    yield "from_frame", None, partial(hpo.from_frame, table, name="frame", **DATA)
    inputs = table.select_dtypes("number").to_numpy(np.float32)
    labels = dict(zip(ROLES, table[["DEYE", "SEX", "DEAR"]].to_numpy().T, strict=True))
    yield "from_arrays", None, partial(hpo.from_arrays, inputs, name="arrays", **labels)
    dataset = torch.utils.data.TensorDataset(*map(torch.tensor, (inputs, *labels.values())))
    yield "from_dataset", None, partial(hpo.from_dataset, dataset, name="dataset")
    yield "check", "check --study s.toml", partial(hpo.check, "s.toml")
    launch = partial(hpo.launch, "s.toml", name="t", workers=1)
    yield "launch, a trial of each method", "launch --study s.toml --workers 1", launch
    yield "Study.enqueue", None, lambda: [hpo.Study(name).enqueue(**RULE) for name in "st"]
    yield "worker, one more trial", "worker --study s", partial(hpo.work, "t")
    yield (
        "launch --on kubernetes --dry-run",
        "launch --study s.toml --on kubernetes --image fairfront:1 --dry-run",
        lambda: hpo.kubernetes_job("s.toml", image="fairfront:1").yaml(),
    )
    yield (
        "launch --on slurm --dry-run",
        "launch --study s.toml --on slurm --dry-run",
        lambda: hpo.slurm_job("s.toml").script(),
    )
    study = partial(hpo.Study, "t")
    yield "status", "status", hpo.studies
    yield "status --study", "status --study s", lambda: study().status()
    yield "front", "front --study s", lambda: study().front()
    yield "Study.results, .optuna", None, lambda: (study().results(), study().optuna.trials)
    yield "dashboard, to its first answer", "dashboard --port 0", None
    yield "report", "report --study s --out s.html", lambda: study().report("t.html")
    yield from model_steps(table, "rule", trial=3)
    yield from model_steps(table, "plain model", trial=2)
    yield from model_steps(table, "network", trial=0)
    yield "clean", "clean --study s", lambda: study().clean()
    yield from own_steps(table)
    yield from decision_steps(table)


def own_steps(table: pd.DataFrame) -> Iterator[Step]:
    """Studies of the user's estimator, and of several findings."""
    tuned = {"model": {"estimator": "lightgbm:LGBMClassifier"}, "search": {"trials": 4, "parameters": LEAVES}}
    Path("own.toml").write_text(tomli_w.dumps({"data": {"path": "rows.csv", **DATA}, **tuned}))
    tune = partial(hpo.tune, LGBMClassifier(), table, parameters=LEAVES, trials=4, **DATA)
    yield "tune, four trials of reduction", "worker --study own.toml", tune
    yield "compare, two studies", "compare s own --out both", partial(hpo.compare, ["s", "own"], "t_both")
    data = DATA | {"path": "rows.csv", "target": {"each": FINDINGS}}
    Path("each.toml").write_text(tomli_w.dumps({"data": data, **SEARCH, "search": {"trials": 1}}))
    yield "worker, two findings", "worker --study each.toml", partial(hpo.work, "each.toml", name="both")


def model_steps(table: pd.DataFrame, kind: str, trial: int) -> Iterator[Step]:
    folder = kind.split()[0]
    export = partial(hpo.Study("t").export, f"t_{folder}", trial=trial)
    yield f"export, {kind}", f"export --study s --trial {trial} --out {folder}", export
    yield f"load, {kind}", None, partial(hpo.load, folder)
    model = hpo.load(folder)
    yield f"predict, {kind}", f"predict {folder} rows.csv --out {folder}.csv", partial(model.predict, table)
    yield f"stream, {kind}", None, lambda: deque(model.stream("rows.csv"), 0)
    table[1:].to_csv("other.csv", index=False)  # Of the study's own table, only the test rows are scored.
    yield f"evaluate, {kind}", f"evaluate {folder} other.csv", partial(model.evaluate, table[1:])


def decision_steps(table: pd.DataFrame) -> Iterator[Step]:
    predicted = pd.read_csv("network.csv", usecols=["score"])
    table = table.assign(prediction=(predicted.score > 0.5) * 1, score=predicted.score)
    table.to_csv("decisions.csv", index=False)
    labels = "--target PINCP>=50000 --sensitive SEX --private AGEP>=40"
    for output in "prediction", "score":
        yield (
            f"measure --{output}",
            f"measure decisions.csv {labels} --{output} {output}",
            partial(hpo.measure, table, **ROLES, **{output: output}),
        )
    metrics = {"positive_rate": 0.4, "gap": "impact_ratio"}
    yield (
        "measure --positive-rate",
        f"measure decisions.csv {labels} --score score --positive-rate 0.4 --gap impact_ratio",
        partial(hpo.measure, table, **ROLES, score="score", metrics=metrics),
    )
    question = Question(decision="prediction", sensitive="SEX")
    asked = "decisions.csv --decision prediction --sensitive SEX"
    yield "audit explanation", f"audit explanation {asked}", partial(audit_explanation, table, question)
    yield (
        "audit sample",
        f"audit sample {asked} --size 1000 --out sample.csv",
        partial(audit_sample, table, question, size=1000),
    )
    yield (
        "audit sample --check",
        f"audit sample {asked} --check sample.csv",
        partial(check_sample, table, table.sample(1000, random_state=0), question),
    )


def command_seconds(command: str) -> float:
    if command == PEER:
        return min(cost("-c", "import pandas; pandas.read_csv('rows.csv')")[0] for _ in range(3))
    if not command.startswith("dashboard"):
        return cost("-m", "hpo", *command.split())[0]
    with psutil.Popen([sys.executable, "-m", "hpo", *command.split()], stderr=PIPE, text=True) as server:
        try:
            port = next(found[1] for line in server.stderr if (found := re.search(r"\.1:(\d+)/", line)))
            connection = HTTPConnection("127.0.0.1", int(port))
            connection.request("GET", "/api/studies")
            assert connection.getresponse().status == 200
            return sum(server.cpu_times()[:4])
        finally:
            server.terminate()


def call_seconds(call: Callable[[], object]) -> float:
    """With the processes that it starts."""
    start = process_time() + sum(os.times()[2:4])
    call()
    return process_time() + sum(os.times()[2:4]) - start


def timed(table: pd.DataFrame) -> pd.DataFrame:
    """CPU-seconds, and in brackets how many times the peer's they are."""
    seconds = {}
    with TemporaryDirectory() as folder, chdir(folder):
        os.environ["HPO_HOME"] = folder
        for name, command, call in steps(table):
            seconds[name] = command and command_seconds(command), call and call_seconds(call)
            print(name, *seconds[name], file=sys.stderr)
    found = pd.DataFrame.from_dict(seconds, "index", float, ["command", "Python"])
    cells = found.map("{:.2f}".format) + (found / found.loc[PEER]).map(" ({:.1f}×)".format)
    return cells.where(found.notna(), "").add_suffix(f", {len(table):,} rows")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("acs", type=Path)
    parser.add_argument("--rows", type=int, default=300_000, help="of the large table; 0 leaves it out")
    options = parser.parse_args()
    compile_source(ROOT)
    simplefilter("ignore", UserWarning)
    others = pd.concat(pd.read_csv(file) for file in sorted(options.acs.glob("[nt]*.csv")))
    tables = pd.read_csv(options.acs / "ma2019.csv"), drawn(others, options.rows)
    print(pd.concat(map(timed, filter(len, tables)), axis="columns").to_string())
