"""Networks from the Hugging Face hub, or from a folder in its layout. They need the extra `hub`."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import constants as hub
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

from trainers.cache import cached_rows
from trainers.errors import InputError, Unavailable
from trainers.inputs.text import embedded
from trainers.values import Floats, Progress

PREPROCESSOR = "preprocessor_config.json"
MOST_TOKENS = 256
"""What a text has beyond these is not read."""


@contextmanager
def loading(name: str, *, downloads: bool) -> Iterator[None]:
    """Explains why a network could not be had, and tells an outage from a wrong name."""
    try:
        yield
    except Exception as error:  # the hub's client raises errors of many unrelated kinds
        cause = str(error).strip().partition("\n")[0]
        raise (Unavailable if downloads and _may_pass(error) else InputError)(
            f"The weights of {name!r} cannot be loaded ({cause}). Check the name and the network, "
            "or fill HF_HOME on a machine that is online and copy it here."
        ) from error


@contextmanager
def from_hub(name: str) -> Iterator[Any]:
    """The library `transformers`, with which to load `name`."""
    try:
        import transformers
    except ImportError:
        raise InputError(
            f"{name!r} needs the extra 'hub'. In your clone of fairfront, run: pip install '.[hub]'"
        ) from None
    with loading(name, downloads=not Path(name).exists()):
        yield transformers


def config_of(name: str) -> Any:
    with from_hub(name) as transformers:
        return transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)


def network_of(name: str, *, pretrained: bool = True) -> Any:
    """Without its head. No code that comes with a model is run."""
    config, options = config_of(name), {"dtype": torch.float32, "trust_remote_code": False}
    with from_hub(name) as transformers:
        if not pretrained:
            return transformers.AutoModel.from_config(config, **options)
        return transformers.AutoModel.from_pretrained(name, config=config, **options)


class TextNetwork(nn.Module):
    """The mean of the tokens' features, scaled so that the features' mean square is 1."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.network = network_of(name).eval().requires_grad_(False)
        if self._fault():  # A model such as T5 runs whole only with a text to write. Its encoder reads.
            self.network = self.network.get_encoder()
        if cause := self._fault():
            raise InputError(
                f"{name!r} gives no features for a text ({cause}). Set model.text_encoder to a text encoder."
            )
        with from_hub(name) as transformers:
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self.tokenizer = tokenizer.backend_tokenizer
        self.tokenizer.enable_truncation(min(MOST_TOKENS, tokenizer.model_max_length))
        self.tokenizer.enable_padding(pad_id=tokenizer.pad_token_id or 0)

    def forward(self, inputs: Sequence[Tensor]) -> Tensor:
        tokens, mask = inputs
        features = self.network(input_ids=tokens, attention_mask=mask).last_hidden_state
        return nn.functional.normalize((features * mask[..., None]).sum(1)) * features.shape[-1] ** 0.5

    def _fault(self) -> str | None:
        try:
            self([torch.ones(1, 8, dtype=torch.int64)] * 2)
        except (RuntimeError, ValueError, AttributeError, TypeError) as error:
            return str(error).strip().partition("\n")[0] or type(error).__name__
        return None

    def embed(self, texts: Sequence[str], cache: Path, device: torch.device, progress: Progress) -> Floats:
        """Computed once, by whichever workers get to each part first."""
        digest = hashlib.sha256(repr((list(texts), self.tokenizer.to_str())).encode())
        for name, weights in self.state_dict().items():
            if "pooler" not in name:  # which is unused, and random where a model comes without one
                digest.update(weights.cpu().contiguous().numpy().tobytes())

        def compute(rows: range) -> Floats:
            network = self.to(device)
            return embedded(
                texts[rows.start : rows.stop],
                self.tokenizer,
                lambda *given: (
                    network([torch.as_tensor(part, device=device) for part in given]).cpu().numpy()
                ),
            )

        key = ["text", digest.hexdigest()]
        return cached_rows(
            cache, key, len(texts), compute, doing="Reading text", progress=progress, shard=1024
        )


class VisionNetwork(nn.Module):
    """From normalised images to their class token or, where there is none, their mean feature."""

    def __init__(self, name: str, *, pretrained: bool, format: int) -> None:
        super().__init__()
        network = network_of(name, pretrained=pretrained)
        self.network: Any = getattr(network, "vision_model", network)
        names = [path.rpartition(".")[2] for path, _ in self.network.named_parameters()]
        self.has_class_token = not {"cls_token", "class_embedding"}.isdisjoint(names)
        # Processes that train together wait for every gradient, and these weights never get one.
        for path, weights in self.network.named_parameters():
            weights.requires_grad_(
                not path.startswith(("pooler.", "head.")) and not path.endswith("mask_token")
            )
        self.pretrained_cfg = _normalisation(name, format) if pretrained else {}
        # A masked autoencoder hides patches at random, even when it is not training.
        self.shuffles = network.config.model_type == "vit_mae"
        if self.shuffles:
            network.config.mask_ratio = 0.0

    def extra_repr(self) -> str:
        """Part of the key under which features are cached."""
        return "unmasked" if self.shuffles else ""

    def forward(self, images: Tensor) -> Tensor:
        in_order = {}
        if self.shuffles:
            patches = self.network.embeddings.patch_embeddings.num_patches
            in_order["noise"] = (
                torch.arange(patches, device=images.device).expand(images.shape[0], -1).float()
            )
        features = self.network(pixel_values=images, **in_order).last_hidden_state
        if features.ndim == 4:
            return features.mean((2, 3))
        return features[:, 0] if self.has_class_token else features.mean(1)


def _normalisation(name: str, format: int) -> dict[str, list[float]]:
    """The mean and deviation, for pixels from 0 to 1, that do what the network's preprocessor does."""
    settings = _preprocessor(name)
    stated = {key: settings[f"image_{key}"] for key in ("mean", "std") if settings.get(f"image_{key}")}
    if format < 3:  # Its studies were trained on images that were always normalised.
        return stated
    if settings.get("do_normalize") is False:
        stated = {"mean": 0.0, "std": 1.0}
    factor = 1 if settings.get("do_rescale") is False else settings.get("rescale_factor") or 1 / 255
    return {key: (torch.tensor(value) / (255 * factor)).expand(3).tolist() for key, value in stated.items()}


def _preprocessor(name: str) -> dict[str, Any]:
    with from_hub(name) as transformers:
        try:
            return transformers.ImageProcessingMixin.get_image_processor_dict(name)[0]
        except OSError as error:
            # transformers says the same of a file that the hub lacks as of one that it cannot reach.
            if not Path(name).exists():
                hf_hub_download(name, PREPROCESSOR)
            raise ValueError(f"it has no readable {PREPROCESSOR} to say how images are normalised") from error


def _may_pass(error: BaseException) -> bool:
    """A failed download may, unless the hub has refused the name, or the user has turned the hub off."""
    status = getattr(getattr(error, "response", None), "status_code", None)
    refused = isinstance(error, ValueError) or status in (400, 401, 403, 404)
    return not (hub.HF_HUB_OFFLINE or refused) and (error.__cause__ is None or _may_pass(error.__cause__))
