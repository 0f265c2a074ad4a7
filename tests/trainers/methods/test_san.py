import base64
import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import save

from hpo.config.request import Request
from hpo.study.stored import draft
from hpo.workspace import Workspace
from tests.support.faces import faces_study
from tests.support.planted import prepared
from trainers.data.load import load_samples
from trainers.data.samples import Labels, Split
from trainers.errors import Diverged, InputError
from trainers.methods.san import auxiliary
from trainers.models.perturber import Autoencoder, Prototype
from trainers.recipe import Recipe
from trainers.settings import SanSettings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faces")
    file = Request(faces_study(folder, "san")).resolve()
    samples = load_samples(file.data, folder / "cache")
    return samples, file, folder / "cache"


@pytest.fixture(scope="module")
def trainer(study):
    samples, file, cache = study
    return prepared(file, cache, samples)


def recipe(**given):
    return Recipe(**{"method": "san", "seed": 0, "lr": 2e-2} | given)


@pytest.fixture(scope="module")
def weights(study):
    """With so large a β, and trained to the end, the prototype alone decides the gender that is shown."""
    samples, file, cache = study
    longer = file.model_copy(update={"train": file.train.model_copy(update={"epochs": 64})})
    return prepared(longer, cache, samples).best_epochs([recipe(alpha=100, beta=150, lr=0.03)])[0].weights


@pytest.fixture(scope="module")
def result(trainer, weights):
    return trainer.evaluate(recipe(), save(weights))


def test_opposite_prototypes_fool_an_independent_classifier_while_faces_still_match(result):
    extra = result.test.extra
    assert extra["independent classifier's error before"] < 0.05
    assert extra["independent classifier's error after SM"] < 0.05
    assert extra["independent classifier's error after OP"] > 0.5
    assert extra["independent classifier's error after OP, gender guessed"] > 0.5
    assert result.test.utility > 0.9 * extra["match rate before"] > 0.7


def test_a_retrained_attacker_is_not_fooled_by_a_flipped_label(result):
    assert result.test.adversary_accuracy < 0.3
    assert result.test.attacker_accuracy == max(result.test.attackers.values()) > 0.9


def test_exhibits_show_faces_and_curves_before_and_after_each_prototype(result):
    gallery, classifier, matcher = result.exhibits
    for names in gallery.strips, *([curve.name for curve in chart.curves] for chart in (classifier, matcher)):
        assert list(names)[:4] == ["before", "SM", "NT", "OP"]
    assert Image.open(io.BytesIO(base64.b64decode(gallery.strips["OP"]))).size == (8 * 16, 16)
    before, *_, opposite = (np.trapezoid(curve.y, curve.x) for curve in classifier.curves[:4])
    assert before > 0.95 > 0.5 > opposite
    assert "not independent" in matcher.caption


def test_training_moves_the_autoencoder_alone(trainer, weights):
    start = trainer.auxiliary.perturber.state_dict()
    moved = {
        name for name, tensor in start.items() if not torch.equal(tensor.cpu(), weights[f"model.{name}"])
    }
    assert moved == {name for name in start if name.startswith("autoencoder.")} - {"autoencoder.prototypes"}


def test_prototypes_are_the_mean_training_faces(study, trainer):
    samples, rows = study[0], study[0].rows(Split.TRAIN)
    for gender, prototype in enumerate(trainer.auxiliary.perturber.autoencoder.prototypes):
        of_gender = trainer.inputs.pixels[rows[samples.private.codes[rows] == gender]]
        assert prototype.cpu().numpy() == pytest.approx(of_gender.mean(0), abs=1e-3)


def test_the_decoders_prototype_is_the_only_difference_between_the_outputs():
    autoencoder = Autoencoder(SanSettings(size=16, decoder=(4, 4))).requires_grad_(False)
    autoencoder.prototypes[1] = 10
    autoencoder.from_prototype.fill_(2)
    same, neutral, opposite = autoencoder(torch.full((2, 16, 16), 100), torch.tensor([0, 1]), *Prototype)
    assert (neutral - same).mean((1, 2)).tolist() == pytest.approx([10, -10])
    assert (opposite - same).mean((1, 2)).tolist() == pytest.approx([20, -20])


def test_a_stated_gender_wins_and_an_unstated_one_is_guessed(study, trainer, weights):
    model, faces = trainer.perturber(weights).cpu(), torch.tensor(trainer.inputs.pixels[:12])
    true = torch.tensor(study[0].private.codes[:12]).long()
    assert torch.equal(model(faces, torch.full((12,), -1)), model(faces, true))
    assert not torch.equal(model(faces, 1 - true), model(faces, true))


def test_workers_that_start_together_lay_the_groundwork_once_and_from_training_rows(
    study, tmp_path, monkeypatch
):
    samples, setup, _ = study
    fits = []
    monkeypatch.setattr(auxiliary, "fit_supervised", lambda _, __, ___, rows, **____: fits.append(rows))
    with ThreadPoolExecutor(3) as pool:
        made = list(pool.map(lambda _: prepared(setup, tmp_path, samples).auxiliary, range(3)))
    assert len(fits) == 4
    assert all(np.array_equal(rows, samples.rows(Split.TRAIN)) for rows in fits)
    torch.testing.assert_close(*(each.perturber.state_dict() for each in made[::2]))

    assert prepared(setup, tmp_path, replace(samples, split=np.roll(samples.split, 3))).auxiliary
    assert len(fits) == 8
    # Another study trains its own, so that its CPU time is whole.
    first = prepared(setup, tmp_path, samples)
    assert type(first)(replace(first.context, name="another")).auxiliary
    assert len(fits) == 12


def test_weights_that_are_not_finite_fail_the_trial(trainer, weights):
    with pytest.raises(Diverged):
        trainer.perturber(weights | {"model.autoencoder.from_prototype": torch.tensor(torch.nan)})


def test_an_attribute_of_three_classes_is_refused(study):
    samples, setup, _ = study
    three = Labels("hair", np.arange(len(samples)) % 3, ("a", "b", "c"))
    with pytest.raises(InputError, match="swaps two classes"):
        draft(setup, replace(samples, private=three), Workspace())
