"""A study with no training behind it, for testing the queue."""

import optuna
import pytest

import storage

OBJECTIVES = {"utility": "maximize", "gap": "minimize"}
SPACE = {"x": optuna.distributions.FloatDistribution(0, 1)}


def propose(study, index):
    study.sampler = optuna.samplers.RandomSampler(seed=index)
    trial = study.ask(SPACE)
    trial.set_user_attr("recipe", {"x": trial.params["x"], "seed": index})
    study._storage.set_trial_system_attr(trial._trial_id, "generation", index // 4)
    return trial


def claim(queue, limit=1, in_flight=None, **options):
    return queue.claim(limit, in_flight=in_flight, propose=propose, **options)


def join(url, home, budget=8):
    """The study as a new worker sees it."""
    return storage.connect(url, home).create("toy", {"about": "nothing"}, budget, OBJECTIVES)


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue("postgres").url if request.param == "postgres" else None
