"""The main job: eight workers on real faces, on an empty Postgres."""

import json
import sys
import time
from contextlib import suppress

import psutil
import pytest

from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from tests.support.command import hpo
from tests.support.needs import real_data

pytestmark = pytest.mark.slow

RESNET = "--study", "celeba_age", "--set", "model.backbone=resnet18"


def launch(*arguments):
    """Run to the end, and print the time and the most memory that all its processes held together."""
    command = [sys.executable, "-P", "-m", "hpo", "launch", *map(str, arguments)]
    started, most = time.monotonic(), 0
    with psutil.Popen(command) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                most = max(most, sum(member.memory_full_info().pss for member in family))
            time.sleep(2)
    print(f"{time.monotonic() - started:.0f} s, {most / 1e9:.1f} GB")
    assert process.returncode == 0


@pytest.mark.long
def test_eight_workers_search_frozen_faces(postgres, monkeypatch):
    monkeypatch.setenv("HPO_STORAGE", postgres.url)
    monkeypatch.delenv("OMP_NUM_THREADS")
    launch(*RESNET, "--data", real_data("celeba"), "--frozen", "--workers", 8, "--trials", 32)
    assert json.loads(hpo("status", "--study", "celeba_age", "--format", "json").out)["complete"] == 32
    assert (
        max(
            record.result.test.utility
            for record in StoredStudy.open("celeba_age", Workspace()).front().members
        )
        >= 0.65
    )


@pytest.mark.long
def test_a_short_fine_tuned_run_learns():
    short = "--set", "model.image_size=64", "--set", "train.epochs=2", "--set", "train.batch_size=32"
    launch(*RESNET, "--data", real_data("celeba"), *short, "--trials", 2)
    assert StoredStudy.open("celeba_age").front().baseline.result.test.utility > 0.55
