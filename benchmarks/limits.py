"""What studies of Adult export under limits: python -m benchmarks.limits [--seeds 5] [--set KEY=VALUE]"""

import argparse
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd

import hpo
from hpo.config.request import parse_setting
from trainers.errors import InputError
from trainers.metrics.results import Objectives


def adult(seeds: int, given: dict[str, object]) -> pd.DataFrame:
    """Real default studies, each with splits of its own, and the test figures of what they export."""
    rows = []
    for seed in range(seeds):
        settings = {
            "limits.gap": 0.1,
            "limits.attacker": 0.56,
            "data.seed": seed,
            "search.seed": seed,
        } | given
        start, study = time.process_time(), hpo.work("adult", name=f"adult_limits_{seed}", settings=settings)
        rows.append({"seed": seed})
        with tempfile.TemporaryDirectory() as folder, suppress(InputError):
            record = study.export(Path(folder, "model")).pick.record
            rows[-1] |= {"method": record.recipe.method} | record.result.test.model_dump(
                include={*Objectives.model_fields}
            )
        rows[-1]["CPU-seconds"] = time.process_time() - start
    return pd.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    print(adult(options.seeds, dict(map(parse_setting, options.set))).round(3).to_string(index=False))
