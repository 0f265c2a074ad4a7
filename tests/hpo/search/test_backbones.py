"""The order of fine-tunes and heads, with workers that are simulated on a clock."""

import heapq
from collections import Counter
from itertools import count

import optuna
import pytest
from optuna.trial import TrialState

from hpo.config.definition import Definition
from hpo.config.request import Request
from hpo.config.space import spaces_of
from hpo.front.records import CHECKPOINT, RECIPE, REFERENCES, UNPENALISED
from hpo.search.propose import Proposer
from storage import FAILURE
from storage.artifacts import describe
from tests.support.worked import samples
from trainers.errors import InputError
from trainers.recipe import Recipe

FLOORS = {"guess_utility": 0.5, "chance": 0.5, "attacker_on_input": 0.9}
FINE_TUNE, HEAD = 100, 2
"""Seconds."""


def proposer(**settings):
    file = Request(
        "celeba_age", settings={f"search.{key}": value for key, value in settings.items()}
    ).resolve()
    table = Definition.new(Request("adult").resolve(), samples())
    return Proposer(table.model_copy(update={"file": file, "methods": spaces_of(file, file.search)}))


def utility(recipe, trial):
    return 0.9 - 0.001 * recipe.alpha


def search(workers=1, *, budget=None, utility=utility, fails=lambda recipe: False, study=None, **settings):
    """The study, and the share of the workers' time in which they had a trial."""
    propose, index = proposer(**settings), count(len(study.trials) if study else 0)
    study = study or optuna.create_study(directions=["maximize", "minimize", "minimize"])
    budget, running, now, busy = budget or propose.search.trials, [], 0, 0
    while (complete := len(study.get_trials(False, [TrialState.COMPLETE]))) < budget:
        while len(running) < min(workers, budget - complete) and (trial := propose(study, next(index))):
            if FAILURE in trial.user_attrs:
                study.tell(trial, state=TrialState.FAIL)
                continue
            recipe = Recipe(**trial.user_attrs[RECIPE])
            seconds = FINE_TUNE + trial.number % 7 if recipe.backbone_trial is None else HEAD
            heapq.heappush(running, (now + seconds, trial.number, trial, recipe))
            busy += seconds
        now, _, trial, recipe = heapq.heappop(running)
        if fails(recipe):
            study.tell(trial, state=TrialState.FAIL)
            continue
        if trial.user_attrs[UNPENALISED]:
            trial.set_user_attr(REFERENCES, {"validation": FLOORS, "test": FLOORS})
        trial.storage.set_trial_system_attr(trial._trial_id, *describe(CHECKPOINT, f"weights-{trial.number}"))
        study.tell(
            trial, (utility(recipe, trial.number), 0.2 / (1 + recipe.alpha), 0.5 + 0.2 / (1 + recipe.beta))
        )
    return study, busy / (workers * now)


def recipes(study):
    return {t.number: Recipe(**t.user_attrs[RECIPE]) for t in study.get_trials(False, [TrialState.COMPLETE])}


def fine_tunes(study):
    return {number: recipe for number, recipe in recipes(study).items() if recipe.backbone_trial is None}


def heads(study):
    return Counter(r.backbone_trial for r in recipes(study).values() if r.backbone_trial is not None)


def test_a_few_trials_fine_tune_and_every_backbone_gets_heads_of_every_method():
    study, _ = search()
    baseline, plain, *adversarial = (tuned := fine_tunes(study)).values()
    assert len(tuned) == 5
    assert (baseline.holds_out, plain.holds_out, plain.alpha, plain.beta) == (False, True, 0, 0)
    assert plain.lr == baseline.lr
    assert all(recipe.holds_out for recipe in adversarial)
    assert all(recipe.alpha or recipe.beta for recipe in adversarial)
    first = recipes(study)[3]
    assert (first.method, first.alpha, str(first.bottleneck)) == ("matching", 0, "narrow 2")
    pairs = {(recipe.backbone_trial, recipe.method) for recipe in recipes(study).values()}
    methods = "postprocess", "matching", "frozen_alternating"
    assert pairs - {(None, "alternating")} == {(number, m) for number in list(tuned)[1:] for m in methods}


@pytest.mark.parametrize("workers", [2, 3, 8])
def test_workers_stay_busy_and_some_fine_tunes_are_bred(workers):
    study, busy = search(workers)
    tuned = fine_tunes(study)
    assert list(tuned)[:workers] == list(range(workers))
    assert len(tuned) == {2: 6, 3: 7, 8: 16}[workers]
    assert set(heads(study)) == set(tuned) - {0}
    assert busy > (0.75 if workers == 3 else 0.85)  # Three do not share seven fine-tunes evenly.
    bred = [n for n in tuned if set(study.trials[n].system_attrs["fixed_params"]) == {"method"}]
    assert bred


@pytest.mark.parametrize("trials", [1, 2, 3, 4, 9])
@pytest.mark.parametrize("workers", [1, 8])
def test_any_budget_is_used_up_and_has_heads_from_three_trials(trials, workers):
    study, _ = search(workers, trials=trials)
    assert len(recipes(study)) == trials
    assert bool(heads(study)) == (trials > 2)


def test_the_stated_number_of_fine_tunes_wins():
    assert len(fine_tunes(search(8, finetunes=3, trials=20)[0])) == 3


def test_a_study_that_is_extended_fine_tunes_again():
    assert len(fine_tunes(search(trials=16, budget=32)[0])) == 10


def test_the_backbone_with_the_best_heads_gets_most_and_a_useless_one_none():
    def merit(recipe, trial):
        return (
            0.5 if trial > 1 and recipe.holds_out and trial < 20 else 0.8 + 0.1 * (recipe.backbone_trial == 1)
        )

    study, _ = search(utility=merit)
    assert heads(study).most_common(1)[0][0] == 1
    assert list(fine_tunes(study))[2] not in heads(study)


def test_a_backbone_whose_heads_fail_is_given_up():
    study, _ = search(trials=16, fails=lambda recipe: recipe.backbone_trial == 1)
    assert len(study.get_trials(False, [TrialState.FAIL])) == 3
    assert heads(study)


def test_an_enqueued_head_takes_the_backbone_that_it_names():
    study, _ = search(trials=12)
    last = list(fine_tunes(study))[-1]
    for backbone in last, 0:
        study.enqueue_trial({"method": "matching", "beta": 7, "backbone_trial": backbone})
    search(trials=12, budget=14, study=study)
    assert (recipes(study)[12].backbone_trial, recipes(study)[12].beta) == (last, 7)
    assert "backbone_trial cannot be 0" in study.trials[13].user_attrs[FAILURE]
    with pytest.raises(InputError, match="Leave backbone_trial out"):
        proposer().enqueued_recipe({"method": "alternating", "backbone_trial": 1})


@pytest.mark.parametrize("preset", ["celeba_age", "chexpert", "eyepacs"])
def test_the_papers_presets_get_heads_but_not_in_a_grid_or_with_one_method(preset):
    assert set(Request(preset).resolve().train.method) > {"alternating", "frozen_alternating", "matching"}
    assert Request(preset, mode="grid").resolve().train.method == ("alternating",)
    with pytest.raises(InputError, match=r"search\.finetunes would be ignored"):
        Request(preset, settings={"train.method": "alternating", "search.finetunes": 3}).resolve()
