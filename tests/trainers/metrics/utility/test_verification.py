import numpy as np
import pytest
import torch
from sklearn.metrics import roc_curve
from sklearn.neighbors import NearestNeighbors

from tests.support.faces import embedded
from trainers.errors import InputError
from trainers.metrics.settings import MetricSettings
from trainers.metrics.utility import pairs
from trainers.metrics.utility.pairs import Faces, Pairs
from trainers.metrics.utility.verification import PairEvaluator, without_copies


def judge_of(samples, fpr=0.01, thresholds="per_group"):
    metrics = MetricSettings(utility="tpr", gap="tpr", fpr=fpr, thresholds=thresholds)
    return PairEvaluator(samples, np.arange(len(samples)), metrics)


def faces(vectors):
    return Faces(torch.tensor(vectors), torch.tensor(vectors))


def unordered_pairs(vectors, person):
    first, second = np.triu_indices(len(person), 1)
    return person[first] == person[second], (vectors[first].astype(float) * vectors[second]).sum(1)


def tpr_by_sklearn(genuine, scores, fpr):
    false, true, _ = roc_curve(genuine, scores, drop_intermediate=False)
    return true[false <= fpr].max()


@pytest.mark.parametrize(
    ("seed", "fpr", "block"), [(0, 1e-3, 2**21), (1, 1e-3, 1000), (2, 0.01, 1), (3, 0.1, 5000)]
)
def test_each_groups_tpr_is_scikit_learns_whatever_the_block(seed, fpr, block, monkeypatch):
    monkeypatch.setattr(pairs, "BLOCK", block)
    samples, vectors = embedded(seed=seed)
    expected = [
        tpr_by_sklearn(*unordered_pairs(vectors[members], samples.target.codes[members]), fpr)
        for members in (samples.sensitive.codes == 0, samples.sensitive.codes == 1)
    ]
    fairness, _ = judge_of(samples, fpr).measure(faces(vectors), 0.5)
    assert [group.tpr for group in fairness.groups] == pytest.approx(expected)
    assert (fairness.utility, fairness.gap) == pytest.approx((np.mean(expected), np.ptp(expected)))
    assert all(0.9 * fpr < group.fpr <= fpr for group in fairness.groups)


def test_probes_are_never_compared_with_their_own_original():
    samples, references = embedded()
    probes = references + np.random.default_rng(0).normal(0, 0.1, references.shape).astype(np.float32)
    person, others = samples.target.codes, ~np.eye(len(samples), dtype=bool)
    expected = tpr_by_sklearn((person[:, None] == person)[others], (probes @ references.T)[others], 0.01)
    roc = Pairs(person).roc(Faces(torch.tensor(probes), torch.tensor(references)), 0.01)
    assert roc.tpr(0.01) == pytest.approx(expected)


def test_the_one_threshold_meets_the_fpr_over_all_pairs_and_each_group_is_read_at_it():
    samples, vectors = embedded()
    evaluator, person = judge_of(samples), samples.target.codes
    threshold = evaluator.threshold(faces(vectors))
    fairness, everyone = evaluator.measure(faces(vectors), threshold)

    assert 0.0099 < everyone["FPR at the one threshold"] <= 0.01
    for code, group in enumerate(fairness.groups):
        members = samples.sensitive.codes == code
        genuine, scores = unordered_pairs(vectors[members], person[members])
        assert group.extra["TPR at the one threshold"] == pytest.approx((scores[genuine] > threshold).mean())
        assert group.extra["FPR at the one threshold"] == pytest.approx((scores[~genuine] > threshold).mean())


def test_the_objectives_are_those_of_the_deployed_threshold_and_unequal_fprs_are_shown():
    samples, vectors = embedded()
    # The second group's faces crowd together: its own ROC is much the same, but its scores are higher.
    vectors[samples.sensitive.codes == 1, 0] += 0.8
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    evaluator, person = judge_of(samples, thresholds="shared"), samples.target.codes
    threshold = evaluator.threshold(faces(vectors))
    pairs = [
        unordered_pairs(vectors[members], person[members])
        for members in samples.sensitive.codes == [[0], [1]]
    ]
    tprs = [(scores[genuine] > threshold).mean() for genuine, scores in pairs]
    fprs = [(scores[~genuine] > threshold).mean() for genuine, scores in pairs]

    fairness, everyone = evaluator.measure(faces(vectors), threshold)
    assert (fairness.utility, fairness.gap) == pytest.approx((np.mean(tprs), np.ptp(tprs)))
    assert evaluator.objectives(faces(vectors)) == pytest.approx((fairness.utility, fairness.gap))
    assert [group.fpr for group in fairness.groups] == pytest.approx(fprs)
    assert everyone["highest FPR over lowest"] == pytest.approx(fprs[1] / fprs[0])
    assert everyone["highest FPR in a group"] == pytest.approx(fprs[1])
    assert abs(fairness.gap - judge_of(samples).objectives(faces(vectors))[1]) > 0.02


def test_rank_one_asks_only_about_people_with_another_image():
    samples, vectors = embedded()
    person = samples.target.codes
    nearest = NearestNeighbors(n_neighbors=1).fit(vectors).kneighbors(return_distance=False)[:, 0]
    expected = (person[nearest] == person)[np.bincount(person)[person] > 1].mean()
    assert judge_of(samples).measure(faces(vectors), 0.5)[1]["rank-1 identification"] == pytest.approx(
        expected
    )


def test_a_head_that_maps_everyone_to_one_point_matches_nobody():
    samples, vectors = embedded()
    evaluator, collapsed = judge_of(samples), faces(np.full_like(vectors, 0.25))
    fairness, everyone = evaluator.measure(collapsed, evaluator.threshold(collapsed))
    assert (
        fairness.utility == everyone["TPR at the one threshold"] == everyone["FPR at the one threshold"] == 0
    )


def test_intervals_are_as_wide_as_the_spread_over_new_people():
    utilities, widths = [], []
    for seed in range(60):
        samples, vectors = embedded(seed=seed)
        utilities.append(judge_of(samples).objectives(faces(vectors))[0])
        if seed < 8:
            widths.append(np.ptp(judge_of(samples).measure(faces(vectors), 0.5)[0].utility_interval))
    assert np.mean(widths) == pytest.approx(2 * 1.96 * np.std(utilities), rel=0.2)


def test_a_copy_of_a_photograph_makes_no_genuine_pair():
    _, vectors = embedded()
    vectors[5] = vectors[3]
    assert without_copies(np.arange(2, 7), vectors).tolist() == [2, 3, 4, 6]


def test_too_few_impostor_pairs_are_refused():
    with pytest.raises(InputError, match=r"test images with gender 'f' give .* fewer than 10,000"):
        judge_of(embedded(people=60)[0], 1e-3)


def test_too_few_genuine_pairs_are_refused():
    samples, _ = embedded()
    one_each = np.unique(samples.target.codes, return_index=True)[1]
    with pytest.raises(InputError, match="0 pairs of one person"):
        PairEvaluator(samples, one_each, MetricSettings())
