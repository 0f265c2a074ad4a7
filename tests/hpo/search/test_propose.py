from collections import Counter
from itertools import product

import moocore
import numpy as np
import optuna
import pytest
from optuna.trial import TrialState

from hpo.config.definition import Definition
from hpo.config.request import Request
from hpo.front.records import RECIPE, REFERENCES, UNPENALISED
from hpo.search import samplers
from hpo.search.propose import Proposer
from tests.support.worked import samples
from trainers.recipe import Recipe

FLOORS = {"guess_utility": 0.5, "chance": 0.5, "attacker_on_input": 0.7}


def toy(recipe):
    """Each weight buys its own objective with utility; from α = 3 on, the model only guesses."""
    if recipe.alpha >= 3:
        return 0.5, 0.0, 0.5
    return (
        0.9 - 0.01 * (recipe.alpha + recipe.beta) - recipe.parameters.get("lr", 1e-3),
        0.2 / (1 + recipe.alpha),
        0.5 + 0.2 / (1 + recipe.beta),
    )


def search(count, *, fails=(), mode="pareto", methods="alternating", toy=toy, **settings):
    settings = {f"search.{key}": value for key, value in settings.items()}
    file = Request(
        "adult", mode=mode, settings=settings | ({"train.method": methods} if methods else {})
    ).resolve()
    propose = Proposer(Definition.new(file, samples()))
    study = optuna.create_study(directions=["maximize", "minimize", "minimize"])
    for index in range(count):
        trial = propose(study, index)
        if index in fails:
            study.tell(trial, state=TrialState.FAIL)
            continue
        if trial.user_attrs[UNPENALISED]:
            trial.set_user_attr(REFERENCES, {"validation": FLOORS, "test": FLOORS})
        study.tell(trial, toy(Recipe(**trial.user_attrs[RECIPE])))
    return study


def recipes(study):
    return [Recipe(**trial.user_attrs[RECIPE]) for trial in study.get_trials(states=[TrialState.COMPLETE])]


@pytest.mark.parametrize("sampler", ["nsga2", "nsga3", "tpe", "gp", "random"])
def test_one_seed_repeats_the_proposals_and_another_does_not(sampler):
    first, again, other = (recipes(search(6, sampler=sampler, population=4, seed=seed)) for seed in (0, 0, 1))
    assert first == again
    assert not set(first) & set(other)


def test_the_baseline_comes_first_and_again_if_it_fails():
    study = search(4, fails=[0])
    assert [trial.user_attrs[UNPENALISED] for trial in study.trials] == [True, True, False, False]
    baseline = recipes(study)[0]
    assert (baseline.alpha, baseline.beta, str(baseline.bottleneck), baseline.threshold) == (
        0,
        0,
        "none",
        0.5,
    )


def test_every_method_has_an_unpenalised_trial_and_one_that_keeps_failing_is_given_up():
    def unpenalised(**options):
        study = search(8, methods=["postprocess", "debias", "alternating"], **options)
        return [t.user_attrs[RECIPE]["method"] for t in study.trials if t.user_attrs[UNPENALISED]]

    assert unpenalised() == ["alternating", "postprocess", "debias"]
    assert unpenalised(fails=[0, 1, 2]) == ["alternating"] * 3 + ["postprocess", "debias"]


def test_no_trial_is_repeated_and_weights_are_in_range_or_exactly_zero():
    found = recipes(search(200))
    assert len({recipe.model_copy(update={"seed": 0}) for recipe in found}) == 200
    assert len({recipe.seed for recipe in found}) == 200
    assert all(
        weight == 0 or 0.01 <= weight <= 10 for recipe in found for weight in (recipe.alpha, recipe.beta)
    )
    assert any(recipe.alpha == 0 and recipe.beta > 0 for recipe in found)


def test_the_first_generation_tries_every_kind_of_release_and_breeds():
    study = search(13, sampler="nsga3")
    assert {recipe.bottleneck.kind for recipe in recipes(study)[1:12]} == {
        "none",
        "narrow",
        "code",
        "decision",
    }
    assert [trial.system_attrs["NSGAIIISampler:generation"] for trial in study.trials] == [0] * 12 + [1]


def test_a_model_that_only_guesses_is_no_parent():
    study = search(64)
    parents = {trial.number for trial in study.sampler.get_parent_population(study, 0)}
    useless = {trial.number for trial in study.trials if trial.values[0] == 0.5}
    assert parents
    assert useless
    assert not parents & useless


def test_nor_is_it_one_while_the_baseline_is_still_being_scored():
    file = Request("adult", settings={"train.method": "alternating"}).resolve()
    propose = Proposer(Definition.new(file, samples()), FLOORS["guess_utility"])
    study = optuna.create_study(directions=["maximize", "minimize", "minimize"])
    propose(study, 0)
    for index in range(1, 40):
        trial = propose(study, index)
        study.tell(trial, toy(Recipe(**trial.user_attrs[RECIPE])))
    parents = study.sampler.get_parent_population(study, 0)
    assert any(trial.values[0] == 0.5 for trial in study.trials[1:])
    assert min(trial.values[0] for trial in parents) > 0.59


def test_nsga2_beats_chance_although_guessing_is_never_dominated():
    def volume(sampler, seed):
        values = np.array([trial.values for trial in search(48, sampler=sampler, seed=seed).trials])
        return moocore.hypervolume(values, ref=[0.6, 0.2, 0.7], maximise=[True, False, False])

    assert sum(volume("nsga2", seed) - volume("random", seed) for seed in range(4)) > 0


def test_a_study_releases_nothing_that_its_file_rules_out():
    found = recipes(search(30, bottleneck="code", threshold=0.7, adversary_steps=2, beta=1))
    assert {(r.bottleneck.kind, r.threshold, r.adversary_steps) for r in found} == {("code", 0.7, 2)}
    assert [recipe.beta for recipe in found] == [0] + [1] * 29


def test_the_default_search_begins_with_quick_trials():
    study = search(26, methods=None)
    found = recipes(study)
    methods = [recipe.method for recipe in found]
    assert methods == ["alternating", "postprocess", "reduction", *["postprocess"] * 17, *["alternating"] * 6]
    assert [trial.number for trial in study.trials if trial.user_attrs[UNPENALISED]] == [0, 1, 2]
    assert (found[1].alpha, found[1].beta, found[1].threshold) == (0, 0, 0.5)
    corners = [(recipe.alpha, recipe.beta, recipe.threshold) for recipe in found[3:6]]
    assert np.array(corners) == pytest.approx(np.array([[1, 2, 0.5], [1, 0, 0.5], [0, 2, 0.5]]))
    assert {recipe.bottleneck.kind for recipe in found[20:]} == {"none", "narrow", "code", "decision"}


def test_plain_models_learn_rules_that_were_tried_and_each_once():
    found = recipes(search(64, methods=None))
    rules, plain = (
        [(round(r.alpha, 9), round(r.beta, 9), r.threshold) for r in found if r.method == method]
        for method in ("postprocess", "reduction")
    )
    assert len(plain) == len(set(plain)) == 6
    assert set(plain) < set(rules)


def test_filling_holes_beats_breeding(monkeypatch):
    def saturating(recipe):
        """As with rules, nothing changes past the weight that closes the gap or the leak."""
        fair, private = min(recipe.alpha / 0.1, 1), min(recipe.beta / 0.5, 1)
        utility = 0.9 - 0.1 * (fair**2 + private**2) - (recipe.threshold - 0.5) ** 2
        return utility, 0.2 * (1 - fair), 0.7 - 0.2 * private

    def volume():
        values = [trial.values for trial in search(48, methods="postprocess", toy=saturating).trials]
        return moocore.hypervolume(values, ref=[0.6, 0.2, 0.7], maximise=[True, False, False])

    filled = volume()
    monkeypatch.setattr(samplers, "BRED", 1)
    assert filled > volume()


@pytest.mark.parametrize("better", ["alternating", "postprocess"])
def test_the_rest_goes_mostly_to_the_method_that_pays(better):
    def unequal(recipe):
        return np.add(toy(recipe), [0, 0, 0] if recipe.method == better else [-0.2, 0.2, 0.2]).tolist()

    later = Counter(recipe.method for recipe in recipes(search(100, methods=None, toy=unequal))[38:])
    assert later.total() / 2 < later[better]
    assert later["postprocess"]


@pytest.mark.parametrize("trials", [2, 3, 5, 8])
def test_a_small_budget_is_shared_too(trials):
    later = {recipe.method for recipe in recipes(search(trials, methods=None, trials=trials))[1:]}
    assert later == set(["postprocess", "reduction", "alternating"][: trials - 1])


def test_a_grid_is_the_papers_method_alone():
    assert {recipe.method for recipe in recipes(search(5, mode="grid", methods=None))} == {"alternating"}


def test_the_grid_visits_every_cell_three_times_although_trials_fail():
    found = recipes(search(194, mode="grid", fails=[0, 70]))
    values = [0, 0.01, 0.05, 0.1, 0.5, 1, 5, 10]
    assert Counter((recipe.alpha, recipe.beta) for recipe in found) == dict.fromkeys(
        product(values, values), 3
    )
    assert len({recipe.seed for recipe in found}) == 192
