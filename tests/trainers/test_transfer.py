import numpy as np
import pytest

from tests.support import planted
from trainers import transfer
from trainers.data.samples import Split


@pytest.mark.parametrize("seed", range(5))
def test_whole_people_of_every_group_are_held_out_and_nobody_else_is_touched(seed):
    random = np.random.default_rng(seed)
    person = random.integers(600, size=2000)
    target, private = random.integers(2, size=(2, 2000))
    group = (np.arange(600) < 20)[person]
    context = planted.context(np.zeros((2000, 1)), planted.samples(target, group, private, person=person))
    context = context.afresh(seed).having(vectors=context.vectors)
    whole, backbone, heads = (
        each.samples for each in (context, transfer.for_backbone(context), transfer.for_heads(context))
    )
    first, second = backbone.rows(Split.TRAIN), heads.rows(Split.TRAIN)

    assert sorted([*first, *second]) == whole.rows(Split.TRAIN).tolist()
    assert not set(person[first]) & set(person[second])
    assert len(set(person[second])) == pytest.approx(0.3 * len(set(person[whole.rows(Split.TRAIN)])), abs=1)
    assert group[first].any()
    assert group[second].any()
    for part in backbone, heads:
        for splits in [Split.VALIDATION], [Split.TEST], [Split.TRAIN, Split.SPARE]:
            assert (part.rows(*splits) == whole.rows(*splits)).all()
