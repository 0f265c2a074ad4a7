"""One worker of two real ranks. `accelerate launch --cpu` starts only one, so `debug_launcher` stands in."""

import subprocess
import sys

import safetensors.torch
import torch
from accelerate import Accelerator

from hpo.study.stored import Study
from storage import Counts
from tests.support.needs import ROOT
from tests.support.tiny import tiny_images
from trainers.data.load import load_samples
from trainers.tasks.task import prepare

TWO_RANKS = """
import os, sys
import safetensors.torch, timm, torch
from accelerate import debug_launcher
from hpo.cli.app import main
from hpo.run import stacks

class Watched(stacks.Fitting):
    begun = 0

    def __iter__(self):
        Watched.begun += 1
        if Watched.begun == 2:
            raise torch.OutOfMemoryError
        yield from super().__iter__()
        name = f"{self.method.recipes[0].seed}-{torch.distributed.get_rank()}"
        safetensors.torch.save_file(self.best[0].weights, os.path.join(sys.argv[2], name))

def rank():
    stacks.Fitting = Watched
    if torch.distributed.get_rank() > 0:
        os.environ["HPO_STORAGE"] = "no URL, so that any use of the database fails"
    main(["worker", "--study", sys.argv[1]])

debug_launcher(rank, num_processes=2)
"""


def test_two_ranks_end_with_equal_weights_and_the_figures_of_one_process(tmp_path):
    command = [sys.executable, "-c", TWO_RANKS, tiny_images(tmp_path), tmp_path]
    subprocess.run(command, cwd=ROOT, check=True, timeout=600)

    study = Study.open("pictures")
    assert study.queue.counts() == Counts(complete=2, failed=1)
    assert next(iter(study.queue.failures())).startswith("out of memory")
    cache = study.workspace.cache
    task = prepare(load_samples(study.file.data, cache), study.file, cache, Accelerator())
    for record in study.front().records:
        weights = safetensors.torch.load(study.workspace.artifacts.get(record.checkpoint))
        for rank in range(2):
            own = safetensors.torch.load_file(tmp_path / f"{record.recipe.seed}-{rank}")
            torch.testing.assert_close(own, weights, rtol=0, atol=0)
        assert task.score(record.recipe, weights) == record.result
    assert study.front().baseline.result.test.utility > 0.9
