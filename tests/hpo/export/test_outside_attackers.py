"""The reported privacy of an exported model, put to attackers from outside."""

import pytest

from hpo.config.request import Request
from tests.support.needs import ROOT, real_data
from tests.support.outsiders import outside_attackers
from tests.support.planted import prepared, recipe
from trainers.data.samples import Split
from trainers.serving.model import load
from trainers.serving.pack import pack

pytestmark = pytest.mark.slow


def test_no_other_family_of_attacker_beats_the_reported_figure(tmp_path):
    file = Request("adult", settings={"train.epochs": 2}).resolve()
    trainer = prepared(file, tmp_path / "cache")
    samples = trainer.context.samples
    # Features that were trained to mislead one attacker are where a weak set of attackers would show.
    defended = recipe(beta=1, lr=0.005, adversary_lr=0.005, bottleneck="narrow 2")
    (checkpoint,) = trainer.fit([defended])
    result, model = (way(defended, checkpoint.content) for way in (trainer.evaluate, trainer.load))

    (folder := tmp_path / "model").mkdir()
    pack(folder, trainer.context, model, trainer.inputs, result, ("accuracy", "TPR"))
    frame = load(folder).predict(samples.inputs, note=print)
    rows = samples.rows(Split.TEST)
    right = (frame["prediction"] == ">50K") == samples.target.codes
    assert right[rows].mean() == pytest.approx(result.test.utility, abs=2e-4)

    strongest = max(outside_attackers(frame[["z0", "z1"]].to_numpy(), samples).values())
    assert 0.55 < strongest <= result.test.attacker_accuracy + 0.02


@pytest.mark.long
def test_nor_on_the_features_of_faces(tmp_path):
    file = Request(ROOT / "benchmarks" / "celeba_smiling.toml", real_data("celeba")).resolve()
    trainer = prepared(file, tmp_path)
    for bottleneck in "none", "narrow 4", "code 4x3":
        tried = recipe(beta=1, lr=3e-3, adversary_lr=3e-3, adversary_steps=3, bottleneck=bottleneck)
        checkpoint = trainer.fit([tried])[0].content
        reported = trainer.evaluate(tried, checkpoint).test.attacker_accuracy
        released = trainer.load(tried, checkpoint).run(trainer.inputs, trainer.rows)["z"]
        found = outside_attackers(released, trainer.context.samples, trees=100, svm_rows=8000)
        print(
            f"{bottleneck}: reported {reported:.3f};", *(f"{name} {each:.3f}" for name, each in found.items())
        )
        assert max(found.values()) <= reported + 0.02
