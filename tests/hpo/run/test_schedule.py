"""How many workers a study gets, from what its methods cost and what the machine has."""

import pytest

from hpo.config.request import Request
from hpo.config.space import spaces_of
from hpo.machine import Machine
from hpo.run.schedule import Schedule

GB = 2**30


def schedule(preset, *methods):
    file = Request(preset, settings={"train.method": methods} if methods else {}).resolve()
    return Schedule(file, spaces_of(file, file.search))


@pytest.mark.parametrize(("cores", "free", "workers"), [(2, 16, 2), (64, 256, 8), (8, 4, 2), (8, 1, 1)])
def test_small_models_get_a_worker_a_core_within_the_memory(cores, free, workers):
    assert schedule("adult").workers(Machine(cores, (), free * GB)) == workers


@pytest.mark.parametrize(("gpus", "workers"), [((), 1), (("2", "5"), 2)])
def test_a_backbone_gets_a_worker_a_gpu_which_holds_one_trial(gpus, workers):
    fine_tuned = schedule("celeba_age")
    assert (fine_tuned.workers(Machine(16, gpus, 64 * GB)), fine_tuned.claim_size) == (workers, 1)


@pytest.mark.parametrize(
    ("methods", "needed", "workers"),
    [
        (["alternating", "postprocess"], 1, 1),
        (["alternating", "matching"], 1, 4),
        (["postprocess"], 1, 4),
        (["postprocess"], 8, 2),
    ],
)
def test_workers_share_a_gpu_unless_stacks_fill_it(methods, needed, workers):
    assert schedule("adult", *methods).workers(Machine(16, ("0",), 16 * GB), needed * GB) == workers
