import linecache
import sys
from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from torch import nn
from torchvision.transforms import functional as T

from trainers.data.samples import Images
from trainers.errors import InputError
from trainers.inputs.backbone import Backbone
from trainers.inputs.pixels import ImageCache, augment
from trainers.settings import ModelSettings
from trainers.values import silent

RESNET = ModelSettings(backbone="resnet18", image_size=32)


@pytest.fixture
def cache(tmp_path):
    paths = tuple(tmp_path / f"{index}.png" for index in range(5))
    for path, pixels in zip(paths, np.random.default_rng(0).integers(256, size=(5, 32, 32, 3)), strict=True):
        Image.fromarray(pixels.astype(np.uint8)).save(path)
    return ImageCache(Images(paths, "one"), 32, tmp_path / "cache", torch.device("cpu"), silent)


def test_frozen_features_are_timms_own(cache):
    model = timm.create_model("resnet18", pretrained=True, num_classes=0).eval()
    config = model.pretrained_cfg
    images = torch.stack([T.to_tensor(Image.open(path)) for path in cache.images.paths])
    expected = model(T.normalize(images, config["mean"], config["std"])).detach()
    np.testing.assert_allclose(cache.features(Backbone(RESNET)), expected, atol=1e-4)


class Branching(nn.Sequential):
    def forward(self, images):
        return super().forward(images if images.sum() > 0 else -images)


def hooked(*layers):
    layers[1].register_forward_hook(lambda _, __, output: 2 * output)
    return nn.Sequential(*layers)


@pytest.mark.parametrize(("build", "folded"), [(nn.Sequential, True), (Branching, False), (hooked, False)])
def test_batch_norms_are_folded_only_where_that_changes_no_feature(build, folded):
    backbone = Backbone(RESNET.model_copy(update={"backbone": "tests.support.tiny:backbone"}))
    backbone.network[1].running_mean += 0.3
    backbone.network = build(*backbone.network).eval()
    images, frozen = torch.randint(256, (4, 32, 32, 3)), backbone.frozen()
    torch.testing.assert_close(frozen(images), backbone(images))
    assert any(isinstance(layer, nn.BatchNorm2d) for layer in frozen.modules()) != folded
    assert isinstance(backbone.network[1], nn.BatchNorm2d)


def test_features_are_reused_only_for_the_same_images_size_and_weights(cache):
    backbone = Backbone(RESNET.model_copy(update={"backbone": "tests.support.tiny:backbone"}))
    calls = []
    backbone.register_forward_hook(lambda _, __, features: calls.append(1) if len(features) == 5 else None)
    for each in (
        cache,
        cache,
        replace(cache, size=24),
        replace(cache, images=replace(cache.images, digest="two")),
    ):
        each.features(backbone)
    assert len(calls) == 3
    next(backbone.parameters()).data += 1
    cache.features(backbone)
    assert len(calls) == 4


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("resnet188", "Did you mean 'resnet18'"),
        ("nowhere:build", "cannot be imported"),
        ("os:getcwd", "returned a str"),
    ],
)
def test_a_wrong_backbone_is_named(name, message):
    with pytest.raises(InputError, match=message):
        Backbone(ModelSettings(backbone=name))


def test_augmentation_shifts_and_mirrors_each_image_by_its_own_draws():
    images = torch.arange(3 * 16 * 16).view(3, 16, 16, 1)
    same, mirrored, shifted = augment(images, torch.tensor([[0, 0, 1.0], [0, 0, 0], [-1, 1, -1]]))
    assert same.equal(images[0])
    assert mirrored.equal(images[1].flip(1))
    assert shifted[:-1].equal(images[2, 1:])


def test_an_edit_to_a_users_backbone_changes_the_key_of_its_features(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    keys = []
    for pooling in "mean", "amax", "mean":
        (tmp_path / "pooled.py").write_text(
            "from torch import nn\n"
            "class Network(nn.Module):\n"
            f"    def forward(self, images): return images.{pooling}((2, 3))\n"
        )
        sys.modules.pop("pooled", None)
        linecache.clearcache()
        keys.append(Backbone(ModelSettings(backbone="pooled:Network", image_size=16)).digest())
    assert keys[0] == keys[2] != keys[1]
