"""One worker of two real ranks. `accelerate launch --cpu` starts only one, so `debug_launcher` stands in."""

import subprocess
import sys

import pytest
import safetensors.torch
import torch
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError, ProcessFailure

from hpo.study.stored import StoredStudy
from storage import Counts
from tests.support.needs import ROOT
from tests.support.tiny import tiny_images
from trainers.data.load import load_samples

pytestmark = pytest.mark.slow

TWO_RANKS = """
import os, sys
import safetensors.torch, timm, torch
from accelerate import debug_launcher
from hpo.cli.app import main
from trainers.training.trainer import EpochTrainer

best_epochs, begun = EpochTrainer.best_epochs, []

def watched(trainer, recipes, *others):
    begun.append(recipes)
    if len(begun) == 2:
        raise torch.OutOfMemoryError
    (best,) = best_epochs(trainer, recipes, *others)
    name = f"{recipes[0].seed}-{torch.distributed.get_rank()}"
    safetensors.torch.save_file(best.weights, os.path.join(sys.argv[2], name))
    return [best]

def rank():
    EpochTrainer.best_epochs = watched
    if torch.distributed.get_rank() > 0:
        os.environ["HPO_STORAGE"] = "no URL, so that any use of the database fails"
    main(["worker", "--study", sys.argv[1]])

debug_launcher(rank, num_processes=2)
"""

HEADS = """
import os, sys, torch
from accelerate import debug_launcher
from hpo.cli.app import main
from trainers.methods import base

def rank():
    base.STEPS = 30  # At each, the ranks wait for each other.
    if torch.distributed.get_rank() > 0:
        os.environ["HPO_STORAGE"] = "no URL, so that any use of the database fails"
    methods = 'train.method=["alternating", "frozen_alternating"]'
    main(["worker", "--study", sys.argv[1], "--trials", "3", "--set", methods, "--set", "search.seed=5"])

debug_launcher(rank, num_processes=2)
"""


def test_a_rank_that_cannot_reach_the_database_is_given_the_backbone_of_a_head(tmp_path):
    subprocess.run([sys.executable, "-c", HEADS, tiny_images(tmp_path)], cwd=ROOT, check=True, timeout=600)
    *_, head = StoredStudy.open("pictures").front().records
    assert (head.trial, head.recipe.backbone_trial) == (2, 1)
    assert head.result.test.utility > 0.6


def test_two_ranks_end_with_equal_weights_and_the_figures_of_one_process(tmp_path):
    command = [sys.executable, "-c", TWO_RANKS, tiny_images(tmp_path), tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, timeout=600)

    study = StoredStudy.open("pictures")
    assert study.queue.counts() == Counts(complete=2, failed=1)
    assert next(iter(study.queue.failures())).startswith("out of memory")
    trainer = study.trainers(study.context(load_samples(study.file.data, study.workspace.cache))).of(
        "alternating"
    )
    for record in study.front().records:
        weights = safetensors.torch.load(study.workspace.artifacts.get(record.checkpoint))
        for rank in range(2):
            on_rank = safetensors.torch.load_file(tmp_path / f"{record.recipe.seed}-{rank}")
            torch.testing.assert_close(on_rank, weights, rtol=0, atol=0)
        assert trainer.evaluate(record.recipe, safetensors.torch.save(weights)) == record.result
    assert study.front().baseline.result.test.utility > 0.9


ONE_RANK_FAILS = """
import os, sys
from datetime import timedelta
import timm, torch
from accelerate import debug_launcher
from hpo.cli.app import main
from hpo.run import ranks
from trainers.methods.alternating.step import AlternatingStack

def step(stack, batch):
    raise ValueError("only the second rank met this")

def rank():
    if torch.distributed.get_rank() == 1:
        os.environ["TORCHELASTIC_ERROR_FILE"] = sys.argv[2]
        AlternatingStack.step = step
    ranks.PATIENCE = timedelta(seconds=10)
    main(["worker", "--study", sys.argv[1]])

debug_launcher(rank, num_processes=2)
"""


def test_an_error_on_another_rank_ends_the_worker_and_reaches_the_end_of_the_launchers_log(tmp_path):
    told = tmp_path / "error.json"
    command = [sys.executable, "-c", ONE_RANK_FAILS, tiny_images(tmp_path), told]
    assert subprocess.run(command, cwd=ROOT, timeout=300).returncode == 1
    # What `accelerate launch --multi_gpu` raises last. Kubernetes keeps a log's last 2,048 bytes.
    last = ChildFailedError("hpo", {1: ProcessFailure(1, pid=1, exitcode=1, error_file=str(told))})
    assert "ValueError: only the second rank met this" in str(last)[-2048:]
