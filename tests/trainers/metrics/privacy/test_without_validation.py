from dataclasses import replace

import numpy as np
import pytest

from tests.support.planted import samples
from trainers.data.samples import Split
from trainers.metrics.privacy.attack import Attack
from trainers.metrics.privacy.folds import MOST_ROWS
from trainers.metrics.settings import MetricSettings


def attack_on(private, group, split=None):
    rows = samples(private, private, private, person=group)
    split = np.full(len(group), Split.TEST) if split is None else split
    return Attack(replace(rows, split=split), MetricSettings())


def test_every_labelled_row_is_guessed_once_by_attackers_who_never_saw_its_person():
    random = np.random.default_rng(0)
    group = random.integers(150, size=600)
    private = np.where(random.random(600) < 0.1, -1, np.where(group < 5, 2, group % 2))
    folds = attack_on(private, group).plan.folds
    assert sorted(np.concatenate([fold.guess for fold in folds])) == np.flatnonzero(private >= 0).tolist()
    for fold in folds:
        assert not set(group[fold.guess]) & set(group[fold.known])
        assert set(private[fold.known]) == {0, 1, 2}


@pytest.mark.parametrize(
    ("rare_share", "rows_a_person", "parts"), [(0.5, 1, 2), (0.35, 1, 3), (0.2, 1, 5), (0.5, 3, 5)]
)
def test_many_rows_are_cut_into_fewer_parts_only_if_no_attacker_loses_a_person(
    rare_share, rows_a_person, parts
):
    group = np.arange(240_000) // rows_a_person
    plan = attack_on((np.random.default_rng(0).random(len(group)) < rare_share)[group] * 1, group).plan
    coarse = plan.coarse[""]
    assert (len(coarse), len(plan.fine[""])) == (parts, 5)
    assert np.array_equal(np.sort(np.concatenate([fold.guess for fold in coarse])), np.arange(len(group)))
    for fold, finer in zip(coarse, plan.folds, strict=False):
        taken, wanted = fold.at_most(MOST_ROWS), finer.at_most(MOST_ROWS)
        assert np.array_equal(np.bincount(taken.labels), np.bincount(wanted.labels))
        assert len(set(taken.people)) == len(set(wanted.people))


def test_a_leak_that_no_line_can_read_is_found():
    released = np.random.default_rng(0).normal(size=(600, 2)).astype(np.float32)
    (leak,) = attack_on((released.prod(1) > 0) * 1, np.arange(600))(released)
    assert leak.attackers["linear"] < 0.65
    assert leak.accuracy > 0.9


def test_a_leak_that_the_training_rows_do_not_show_is_found():
    random = np.random.default_rng(0)
    private, trained = random.integers(2, size=6000), np.arange(6000) < 5000
    codes = random.integers(16, size=6000)
    codes[~trained] = (codes // 2 * 2 + private)[~trained]
    codes[trained] = (codes % 8 + 8 * private)[trained]
    attack = attack_on(private, np.arange(6000), np.where(trained, Split.TRAIN, Split.TEST))
    (leak,) = attack(codes[:, None] * 1.0, discrete=True)
    assert leak.attackers["counting table"] < 0.6
    assert leak.accuracy == leak.attackers["counting table, unseen rows"] > 0.99
