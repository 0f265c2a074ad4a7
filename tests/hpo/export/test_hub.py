"""Text columns and image backbones in the Hugging Face hub's layout, with tiny networks built here."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

import hpo
from trainers.errors import Unavailable
from trainers.inputs import hub
from trainers.inputs.backbone import Backbone
from trainers.inputs.hub import TextNetwork
from trainers.inputs.text import exported_embedder
from trainers.models.graph import runner, to_onnx
from trainers.serving.pack import _write_text_encoder
from trainers.settings import ModelSettings

pytestmark = pytest.mark.slow

TINY = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
WORDS = ["paid", "late", "very", "never", "loan", "the", "rent", "always"]
RANDOM = np.random.default_rng(0)
LABELS = {role: RANDOM.integers(2, size=500) for role in ("target", "sensitive", "private")}


def saved(folder, config):
    torch.manual_seed(0)
    (network := transformers.AutoModel.from_config(config).eval()).save_pretrained(folder)
    return network


def test_a_text_column_is_learnt_from_and_exported_with_its_encoder(tmp_path):
    vocabulary = {word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    (tokenizer := transformers.BertTokenizer(vocabulary)).save_pretrained(source := tmp_path / "bert")
    network = saved(source, transformers.BertConfig(vocab_size=len(vocabulary), intermediate_size=16, **TINY))
    notes = [
        " ".join([*[WORDS[y]] * 3, *RANDOM.choice(WORDS[2:], RANDOM.integers(9))]) for y in LABELS["target"]
    ]
    table = pd.DataFrame(LABELS).assign(notes=notes, pay=RANDOM.normal(size=500))
    table.loc[0, "notes"], table.loc[1, "notes"] = None, "late " * 2000
    file = hpo.from_frame(table, name="notes", text="notes", **{role: role for role in LABELS})
    settings = {"model.text_encoder": str(source), "train.method": "postprocess"}
    assert "poor_input" not in [finding.kind for finding in hpo.check(file, settings=settings).findings]
    card = hpo.work(file, trials=1, settings=settings).export(folder := tmp_path / "model")
    shutil.rmtree(source)

    model = hpo.load(folder)
    predicted = model.predict(table, note=print)
    assert (predicted["prediction"] == table["target"]).mean() > 0.9
    assert model.predict(table[2:3], note=print).equals(predicted[2:3])
    assert model.evaluate(table[::-1]).utility == pytest.approx(card.pick.record.result.test.utility)
    mean = network(**tokenizer(notes[2], return_tensors="pt")).last_hidden_state.mean(1)[0].detach().numpy()
    features = exported_embedder(folder)(notes[:3])
    assert features[2] == pytest.approx(4 * mean / np.linalg.norm(mean), abs=1e-4)
    assert not (folder / "pipeline.onnx").exists()
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in folder.iterdir())


def vision(folder, config):
    network = saved(folder, config)
    (folder / "preprocessor_config.json").write_text(
        json.dumps({"image_mean": [0.5] * 3, "image_std": [0.25] * 3})
    )
    return network


@pytest.mark.parametrize(
    "config",
    [
        transformers.Dinov2Config(image_size=16, patch_size=8, **TINY),
        transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1]),
    ],
    ids=["transformer", "convolutional"],
)
def test_a_backbone_gives_the_networks_own_pooled_features(tmp_path, config):
    network, pixels = vision(tmp_path, config), torch.randint(256, (2, 16, 16, 3), dtype=torch.uint8)
    expected = network(((pixels / 255 - 0.5) / 0.25).permute(0, 3, 1, 2)).pooler_output.flatten(1)
    backbone = Backbone(ModelSettings(backbone=str(tmp_path), image_size=16))
    torch.testing.assert_close(backbone.frozen()(pixels), expected, atol=1e-4, rtol=1e-4)


def test_an_image_backbone_is_exported_whole(tmp_path):
    vision(source := tmp_path / "dino", transformers.Dinov2Config(image_size=16, patch_size=8, **TINY))
    pixels = RANDOM.integers(128, size=(500, 16, 16, 3)) + 127 * LABELS["target"][:, None, None, None]
    file = hpo.from_arrays(pixels := pixels.astype(np.uint8), name="scans", **LABELS)
    settings = {"model.backbone": str(source), "model.image_size": 16, "train.method": "alternating"}
    settings |= {"train.epochs": 20, "search.bottleneck": "decision", "search.lr": 0.01}
    hpo.work(file, trials=1, settings=settings).export(tmp_path / "model")
    shutil.rmtree(source)
    for runtime in "onnx", "torch":
        predicted = hpo.load(tmp_path / "model", runtime).predict(pixels[:40])
        assert predicted["prediction"].tolist() == LABELS["target"][:40].tolist()


def test_a_folder_without_a_network_is_explained(tmp_path):
    with pytest.raises(hpo.InputError, match="cannot be loaded"):
        Backbone(ModelSettings(backbone=str(tmp_path)))


PIXELS = torch.randint(256, (3, 16, 16, 3), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))
VIT = {"image_size": 16, "patch_size": 4, "intermediate_size": 16, **TINY}


def test_a_masked_autoencoder_sees_every_patch(tmp_path):
    vision(tmp_path, transformers.ViTMAEConfig(**VIT))
    whole = transformers.AutoModel.from_pretrained(tmp_path, mask_ratio=0.0)
    expected = whole(((PIXELS / 255 - 0.5) / 0.25).permute(0, 3, 1, 2)).last_hidden_state[:, 0]
    backbone = Backbone(ModelSettings(backbone=str(tmp_path), image_size=16))
    assert torch.equal(backbone(PIXELS), backbone(PIXELS))
    torch.testing.assert_close(backbone(PIXELS), expected, atol=1e-4, rtol=1e-4)
    graph = to_onnx(backbone, PIXELS[:2], ["inputs"], ["z"]).model_proto.SerializeToString()
    assert runner(graph)(PIXELS.numpy())["z"] == pytest.approx(expected.detach().numpy(), abs=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"do_normalize": False},
        {"do_rescale": False, "image_mean": [120, 110, 100], "image_std": [60, 60, 50]},
        {"rescale_factor": 1 / 127.5, "image_mean": 1.0, "image_std": 1.0},
    ],
)
def test_images_are_scaled_as_the_networks_preprocessor_does_it(tmp_path, settings):
    network = saved(tmp_path, transformers.ViTConfig(**VIT))
    (processor := transformers.ViTImageProcessor(do_resize=False, **settings)).save_pretrained(tmp_path)
    expected = network(**processor(list(PIXELS.numpy()), return_tensors="pt")).last_hidden_state[:, 0]
    backbone = Backbone(ModelSettings(backbone=str(tmp_path), image_size=16))
    torch.testing.assert_close(backbone(PIXELS), expected, atol=1e-4, rtol=1e-4)


def test_a_stored_study_keeps_the_normalisation_that_it_was_trained_with(tmp_path):
    saved(tmp_path, transformers.ViTConfig(**VIT))
    transformers.ViTImageProcessor(do_normalize=False).save_pretrained(tmp_path)
    assert Backbone(ModelSettings(backbone=str(tmp_path), image_size=16), 2).mean.tolist() == [127.5] * 3


@pytest.mark.parametrize(("status", "refusal"), [(404, hpo.InputError), (503, Unavailable)])
def test_a_preprocessor_that_the_hub_lacks_is_no_outage(status, refusal, monkeypatch):
    def fails(*_):
        error = OSError("no answer")
        error.response = SimpleNamespace(status_code=status)
        raise error

    def finds_none(*_):
        raise OSError("Can't load image processor")

    monkeypatch.setattr(hub.hub, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(hub, "hf_hub_download", fails)
    monkeypatch.setattr(transformers.ImageProcessingMixin, "get_image_processor_dict", finds_none)
    with pytest.raises(hpo.InputError) as raised:
        hub._preprocessor("someone/network")
    assert raised.type is refusal


def test_t5_reads_text_with_its_encoder_and_an_image_network_is_refused(tmp_path):
    vocabulary = {word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    (tokenizer := transformers.BertTokenizer(vocabulary)).save_pretrained(tmp_path)
    sizes = {"d_model": 16, "d_kv": 8, "d_ff": 16, "num_layers": 1, "num_heads": 2}
    saved(tmp_path, transformers.T5Config(vocab_size=len(vocabulary), **sizes))
    tokens = tokenizer("never paid the rent", return_tensors="pt").input_ids
    mean = transformers.T5EncoderModel.from_pretrained(tmp_path)(tokens).last_hidden_state.mean(1).detach()
    found = TextNetwork(str(tmp_path)).embed(["never paid the rent"], tmp_path / "cache", mean.device, print)
    assert found == pytest.approx((4 * mean / mean.norm()).numpy(), abs=1e-4)
    _write_text_encoder(tmp_path, str(tmp_path))
    assert exported_embedder(tmp_path)(["never paid the rent"]) == pytest.approx(found, abs=1e-4)

    saved(tmp_path, transformers.ViTConfig(**VIT))
    with pytest.raises(hpo.InputError, match="no features for a text"):
        TextNetwork(str(tmp_path))
