"""What the default study of a million census rows costs.

python -m benchmarks.rows ACS_FOLDER [--rows 1000000] [options of hpo worker]

The rows are drawn from NIST's excerpts of the American Community Survey, and each gets a density of its own,
so that none is a copy. A run is one worker's whole process, from reading the file to the last attacker.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.subjects import INCOMES, _adults

STUDY = """
[data]
kind = "table"
path = "rows.csv"
target = { column = "PINCP", at_least = 50_000 }
sensitive = "SEX"
private = { column = "AGEP", at_least = 40 }
"""


def drawn(table: pd.DataFrame, rows: int) -> pd.DataFrame:
    table = table.sample(rows, replace=True, random_state=0, ignore_index=True)
    return table.assign(DENSITY=(table.DENSITY * np.random.default_rng(0).uniform(0.9, 1.1, rows)).round(3))


def write_study(acs: Path, rows: int, home: Path) -> Path:
    table = _adults(*sorted(acs.glob("*.csv"))).drop(columns=INCOMES[1:])
    drawn(table, rows).to_csv(home / "rows.csv", index=False)
    (home / "rows.toml").write_text(STUDY)
    return home / "rows.toml"


def cost(study: Path, options: list[str]) -> tuple[float, float, float]:
    """CPU-seconds on one core, the peak resident memory in GB, and the GB that `hpo check` expects."""
    hpo, options = [sys.executable, "-m", "hpo"], ["--study", str(study), *options]
    env = os.environ | {"HPO_HOME": str(study.parent), "OMP_NUM_THREADS": "1"}
    check = json.loads(subprocess.check_output([*hpo, "check", "--format=json", *options], env=env))
    _, status, usage = os.wait4(subprocess.Popen([*hpo, "worker", *options], env=env).pid, 0)
    if status:
        sys.exit("The worker failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9, check["expected_bytes"] / 1e9


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("acs", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    given, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as home:
        seconds, memory, expected = cost(write_study(given.acs, given.rows, Path(home)), options)
    print(f"{given.rows:,} rows: {seconds:.0f} CPU-seconds, {memory:.2f} GB, expected {expected:.2f}")
