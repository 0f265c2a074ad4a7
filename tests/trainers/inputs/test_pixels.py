from dataclasses import replace

import numpy as np
import pytest
import timm
import torch
from PIL import Image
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


def test_features_are_reused_only_for_the_same_images_size_and_weights(cache):
    backbone = Backbone(RESNET.model_copy(update={"backbone": "tests.support.tiny:backbone"}))
    calls = []
    backbone.register_forward_hook(lambda *_: calls.append(1))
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
