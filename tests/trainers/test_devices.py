"""What a GPU needs of the training step. Tests marked `cuda` need one, and the others stand in for them."""

from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from hpo.config.request import Request
from tests.support import planted, tiny
from tests.support.planted import noisy_labels_trainer, recipe
from trainers.architectures import Predictor
from trainers.models.classifier import untrained
from trainers.nn.stacked import Generators
from trainers.training import classifier, loop
from trainers.training.batch import batches
from trainers.training.gpu import Replayed, compiled

pytestmark = pytest.mark.slow

MIXED = [
    recipe(seed=seed, alpha=1, beta=1, bottleneck=bottleneck, adversary_steps=3 - seed // 2)
    for seed, bottleneck in enumerate(["none", "code 2x3", "narrow 2", "decision"])
]
DEBIAS = [recipe(seed=seed, alpha=seed, bottleneck="decision") for seed in range(2)]
STACKS = pytest.mark.parametrize(("method", "recipes"), [("alternating", MIXED), ("debias", DEBIAS)])


def some_batches(trainer, recipes, device="cpu"):
    order = torch.arange(6 * len(recipes) * 16).view(6, len(recipes), 16)
    generators, widths = Generators(range(len(recipes))), [2] * len(recipes)
    return list(
        batches(
            trainer.inputs,
            order,
            generators,
            noise_widths=widths,
            first=0,
            steps=6,
            device=torch.device(device),
        )
    )


def traced(step, batch):
    """As a CUDA graph does, a trace keeps the tensors' memory and forgets the host's part."""
    return torch.no_grad(make_fx(lambda: step(batch))())


class OnTheDeviceAlone(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        for tensor in filter(torch.is_tensor, tree_leaves([args, kwargs, result])):
            assert tensor.is_meta, function
            assert tensor.dtype != torch.float64, function
        return result


@STACKS
def test_a_step_reads_nothing_back_and_uses_no_tensor_of_the_host(method, recipes, monkeypatch):
    trainer = noisy_labels_trainer(method=method)
    monkeypatch.setattr(type(trainer.context), "device", torch.device("meta"))
    # As in a move to CUDA, the optimisers' weights must stay the same objects.
    monkeypatch.setattr(torch.__future__, "_swap_module_params_on_conversion", True)
    trainer.inputs.device = torch.device("meta")
    stack, (batch, *_) = trainer.stack(recipes).to("meta"), some_batches(trainer, recipes, "meta")
    assert stack.replayable
    with OnTheDeviceAlone():
        stack.step(replace(batch, generators=None, step=None, steps=None))


@STACKS
def test_a_recorded_step_trains_as_the_eager_one(method, recipes):
    trainer = noisy_labels_trainer(method=method)
    eager, recorded = trainer.stack(recipes), trainer.stack(recipes)
    step = Replayed(recorded, recorded.step, traced)
    for batch in some_batches(trainer, recipes):
        eager.step(batch)
        step(batch)
    assert step.replay
    torch.testing.assert_close(recorded.state_dict(), eager.state_dict(), rtol=0, atol=0)


def refused(step, batch):
    step(batch)
    raise RuntimeError("operation not permitted when stream is capturing")


def with_a_frozen_schedule(step, batch):
    return lambda: step(replace(batch, decay=torch.ones(())))


@pytest.mark.parametrize("record", [refused, with_a_frozen_schedule])
def test_a_recording_that_fails_or_differs_is_dropped_and_leaves_no_trace(record, caplog):
    trainer = noisy_labels_trainer()
    eager, recorded = trainer.stack(MIXED), trainer.stack(MIXED)
    step = Replayed(recorded, recorded.step, record)
    for batch in some_batches(trainer, MIXED):
        eager.step(batch)
        step(batch)
    assert step.replay is None
    assert "without a CUDA graph" in caplog.text
    torch.testing.assert_close(recorded.state_dict(), eager.state_dict(), rtol=0, atol=0)


def test_a_failed_capture_is_not_tried_again_for_the_next_trials():
    trainer, attempts = noisy_labels_trainer(), []

    def record(step, batch):
        attempts.append(batch)
        refused(step, batch)

    for stack in trainer.stack(MIXED), trainer.stack(MIXED):
        step = Replayed(stack, stack.step, record)
        for batch in some_batches(trainer, MIXED):
            step(batch)
    assert len(attempts) == 1


def test_a_compiled_backbone_keeps_its_state_and_one_that_cannot_be_compiled_stays(caplog):
    backbone, images = tiny.backbone(), torch.rand(4, 3, 8, 8)
    quick = compiled(backbone, images, "aot_eager")
    assert quick is not backbone
    torch.testing.assert_close(quick.state_dict(), backbone.state_dict(), rtol=0, atol=0)
    loss = quick(images).sum()
    for _ in range(2):
        (gradient,) = torch.autograd.grad(loss, quick[1].weight, retain_graph=True)
    torch.testing.assert_close(gradient, torch.autograd.grad(backbone(images).sum(), backbone[1].weight)[0])

    def without_a_c_compiler(graph, inputs):
        raise OSError("no C compiler")

    assert compiled(backbone, images, without_a_c_compiler) is backbone
    assert "without compilation" in caplog.text


def test_a_regressor_takes_no_float64_to_its_device():
    sizes = Predictor(
        kind="regression", backbone=None, inputs=3, hidden=(4,), features=2, outputs=1, bottleneck="none"
    )
    model = untrained(sizes, None).to("meta")
    moved = {name: tensor.dtype for name, tensor in model.state_dict().items() if tensor.is_meta}
    assert set(moved.values()) == {torch.float32}
    assert model.state_dict().keys() - moved.keys() == {"centre", "spread"}


def partly_frozen():
    backbone = tiny.backbone()
    backbone[0].requires_grad_(False)
    return backbone


@pytest.mark.parametrize("method", ["alternating", "debias"])
def test_a_backbones_frozen_layer_stays_and_the_rest_learns(method, tmp_path, monkeypatch):
    monkeypatch.setattr(tiny, "partly_frozen", partly_frozen, raising=False)
    settings = {
        "model.backbone": "tests.support.tiny:partly_frozen",
        "train.epochs": 1,
        "train.method": method,
    }
    trainer = planted.prepared(Request(tiny.tiny_images(tmp_path), settings=settings).resolve(), tmp_path)
    (best,), before = trainer.best_epochs(DEBIAS[1:]), trainer.inputs.stem().state_dict()
    assert best.weights["model.stem.network.0.weight"].equal(before["network.0.weight"].cpu())
    assert not best.weights["model.stem.network.1.weight"].equal(before["network.1.weight"].cpu())


@pytest.mark.parametrize(("utility", "validates_in"), [("accuracy", torch.bfloat16), ("tpr", torch.float32)])
def test_bf16_may_pick_the_epoch_but_sets_no_threshold_and_gives_no_figure(utility, validates_in, tmp_path):
    settings = {"train.precision": "bf16", "metrics.utility": utility}
    trainer = planted.prepared(Request(tiny.tiny_images(tmp_path), settings=settings).resolve(), tmp_path)

    def precision(backbone):
        found = []
        backbone.network.register_forward_hook(lambda *given: found.append(given[-1].dtype))
        backbone(torch.zeros(2, 16, 16, 3, dtype=torch.uint8, device=backbone.mean.device))
        return found[0]

    stack = trainer.stack([recipe()])
    assert precision(stack.train().networks.model.stem) == torch.bfloat16
    assert precision(stack.eval().networks.model.stem) == validates_in
    assert precision(trainer.model(recipe(), stack.weights(0)).network.stem) == torch.float32
    assert precision(trainer.context.vectors.frozen) == torch.float32


@pytest.mark.cuda
@STACKS
def test_a_cuda_graph_is_trusted_and_trains_as_eager_steps(method, recipes, monkeypatch, caplog):
    trainer = noisy_labels_trainer(method=method, cpu=False)
    assert trainer.context.device.type == "cuda"
    replayed = trainer.fit(recipes)
    assert "without a CUDA graph" not in caplog.text
    monkeypatch.setattr(loop, "Replayed", lambda stack, step: step)
    assert trainer.fit(recipes) == replayed


@pytest.mark.cuda
def test_convolutions_are_in_fp32_and_repeat_exactly():
    device, layer = noisy_labels_trainer(cpu=False).context.device, nn.Conv2d(64, 64, 3)
    images = torch.as_tensor(np.random.default_rng(0).normal(size=(32, 64, 28, 28)), dtype=torch.float32)
    there = deepcopy(layer).to(device)
    torch.testing.assert_close(there(images.to(device)).cpu(), layer(images), atol=5e-5, rtol=0)
    first, second = (torch.autograd.grad(there(images.to(device)).square().sum(), there.weight) for _ in "12")
    assert first[0].equal(second[0])


@pytest.mark.cuda
def test_a_backbone_is_compiled_and_replayed_and_learns(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(classifier, "REPAYING_IMAGES", 0)
    settings = {"model.backbone": "test_resnet", "model.pretrained": False, "train.method": "debias"}
    trainer = planted.prepared(Request(tiny.tiny_images(tmp_path), settings=settings).resolve(), tmp_path)
    (result,) = planted.results(trainer, recipe(bottleneck="decision"))
    assert "Training without" not in caplog.text
    assert result.validation.utility > 0.8
