"""A fine-tune's learning rate follows from its backbone, and is an ordinary range of the study."""

from dataclasses import replace

import pytest
import torch
from torch import nn

from hpo.config.definition import Definition
from hpo.config.request import Request
from hpo.search.space import Space
from tests.support.planted import prepared
from tests.support.tiny import IMAGES, tiny_images
from trainers.data.load import load_samples
from trainers.defaults import resolve_defaults
from trainers.recipe import Recipe
from trainers.settings import ModelSettings
from trainers.training.rate import RATES, backbone_rate, found_rate

X = torch.randn(2, 16, 40, generator=torch.Generator().manual_seed(0))


def network(scale):
    """Its norm undoes the scale, so weights that are ten times as large need steps ten times as long."""
    torch.manual_seed(0)
    norm = nn.BatchNorm1d(30, eps=1e-20, affine=False)
    layers = nn.Linear(40, 30, bias=False), norm, nn.ReLU()
    layers[0].weight.data *= scale
    return nn.Sequential(*layers)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    path = tiny_images(tmp_path_factory.mktemp("pictures"))
    path.write_text(IMAGES.replace("lr = [0.02, 0.05]\n", "").replace("batch_size = 64\n", ""))
    return path, load_samples(Request(path).resolve().data, path.parent / "cache")


class Amplified(nn.Linear):
    """Its weights are 1, and what it learns counts `gain` times."""

    def __init__(self, gain):
        super().__init__(40, 30, bias=False)
        self.gain = gain
        nn.init.ones_(self.weight)

    def forward(self, x):
        return x[:, :30] + self.gain * x @ (self.weight - 1).T


def test_the_rate_falls_as_the_features_grow_more_sensitive():
    """A step of r on 40 weights moves a feature by r · gain · √40. A fifth of it is 3/4 at 0.6 / gain."""
    rates = [found_rate(Amplified(gain), *X) for gain in (1e2, 1e3, 1e4)]
    assert rates == pytest.approx([7e-3, 7e-4, 7e-5], rel=0.3)


def test_the_rate_is_a_small_share_of_the_weights():
    """Their mean size is scale / (2 · √40), and a thirtieth of that is 0.0026 · scale."""
    assert [found_rate(network(scale), *X) for scale in (1, 0.1, 0.01)] == [2e-3, 2e-4, 2e-5]


def test_dropout_is_no_change_of_the_features_and_nothing_is_disturbed():
    dropping = nn.Sequential(Amplified(1e3), nn.Dropout(0.5)).eval()
    weights, random = dropping[0].weight.clone(), torch.get_rng_state()
    rate = found_rate(dropping, *X)
    assert torch.get_rng_state().equal(random)
    assert rate == pytest.approx(found_rate(Amplified(1e3), *X), rel=0.5)
    assert dropping[0].weight.equal(weights)
    assert not dropping.training


@pytest.mark.parametrize("backbone", [nn.Flatten(), network(1).requires_grad_(False), network(1e3)])
def test_a_backbone_that_no_rate_changes_gets_the_greatest(backbone):
    assert found_rate(backbone, *X) == pytest.approx(max(RATES))


@pytest.mark.slow
def test_resnet18_gets_a_rate_near_the_best_of_its_fine_tunes(study):
    """On faces and on X-rays, 0.004 and 0.005 did better than 0.002 and below, and than 0.01 and above."""
    assert 0.003 <= backbone_rate(ModelSettings(backbone="resnet18", image_size=64), study[1]) <= 0.007


@pytest.mark.parametrize("method", ["alternating", "debias"])
@pytest.mark.parametrize("mode", ["pareto", "grid"])
@pytest.mark.parametrize("stated", [None, 0.03])
def test_the_baseline_has_the_found_rate_unless_one_is_stated(study, monkeypatch, method, mode, stated):
    monkeypatch.setattr("trainers.training.rate.found_rate", lambda *_: 1.5e-5)
    settings = {"train.method": method} | ({"search.lr": stated} if stated else {})
    methods = Definition.new(Request(study[0], mode=mode, settings=settings).resolve(), study[1]).methods
    assert Space(methods).unpenalised(0)[0].lr == (stated or 1.5e-5)
    searched = methods[method].parameters["lr"]
    assert (searched.low, searched.high) == pytest.approx((stated, stated) if stated else (7.5e-6, 3e-5))


@pytest.mark.parametrize(("finetune", "stated", "size"), [(True, 0, 32), (True, 256, 256), (False, 0, 256)])
def test_a_fine_tune_on_few_images_takes_small_batches(study, finetune, stated, size):
    file = Request(study[0], frozen=not finetune, settings={"train.batch_size": stated}).resolve()
    assert resolve_defaults(file, study[1]).train.batch_size == size


@pytest.mark.parametrize(("format", "moves"), [(3, (1e-4 / 9, 2e-3 / 9)), (2, (1e-4, 1e-4))])
def test_a_fine_tune_warms_up_with_a_quick_head_unless_it_was_begun_by_an_earlier_release(
    study, format, moves
):
    """Adam's first step moves each weight by its rate. There are 4 epochs of 15 steps, and 9 warm up."""
    path, samples = study
    trainer = prepared(Request(path).resolve(), path.parent / "cache", replace(samples, format=format))
    stack = trainer.stack(
        [Recipe(method="alternating", seed=0, lr=1e-4, adversary_lr=1e-3, adversary_steps=1)]
    )
    weights = stack.networks.model.stem.network[0].weight, stack.networks.model.classifier.weight
    before = [weight.clone() for weight in weights]
    stack.model_adam.apply_gradients([torch.ones_like(weight) for weight in stack.model_adam.weights])
    for first, weight, move in zip(before, weights, moves, strict=True):
        torch.testing.assert_close(first - weight, torch.full_like(first, move), rtol=0.01, atol=0)
