"""The frozen transformer that turns a text into one vector."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from trainers.cache import cached_rows
from trainers.errors import InputError
from trainers.inputs.hub import from_hub, network_of
from trainers.inputs.text import embedded
from trainers.values import Floats, Progress

MOST_TOKENS = 256
"""What a text has beyond these is not read."""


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
                lambda *given: network([torch.as_tensor(own, device=device) for own in given]).cpu().numpy(),
            )

        key = ["text", digest.hexdigest()]
        return cached_rows(
            cache, key, len(texts), compute, doing="Reading text", progress=progress, shard=1024
        )
