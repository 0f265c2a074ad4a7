"""Free text as vectors, apart from the network that makes them. Importing this loads no torch."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from trainers.errors import InputError
from trainers.values import Floats, Ints

if TYPE_CHECKING:
    from tokenizers import Tokenizer

TEXT_GRAPH, TOKENIZER = "text.onnx", "tokenizer.json"
TEXTS_AT_ONCE = 32

Embed = Callable[[Sequence[str]], Floats]


def embedded(texts: Sequence[str], tokenizer: "Tokenizer", network: Callable[[Ints, Ints], Floats]) -> Floats:
    """Each distinct text is read once, among others of its length. `network` takes tokens and a mask."""
    distinct, parts = sorted(dict.fromkeys(texts), key=len), []
    for start in range(0, len(distinct), TEXTS_AT_ONCE):
        batch = tokenizer.encode_batch(distinct[start : start + TEXTS_AT_ONCE])
        tokens, mask = (
            np.array([(text.ids, text.attention_mask) for text in batch], np.int64).swapaxes(0, 1).copy()
        )
        parts.append(network(tokens, mask))
    places = {text: place for place, text in enumerate(distinct)}
    return np.concatenate(parts)[[places[text] for text in texts]]


def exported_embedder(folder: Path) -> Embed:
    """The text encoder in an exported model's folder."""
    import onnxruntime

    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise InputError("This model reads free text. Run: pip install tokenizers") from None
    tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
    session = onnxruntime.InferenceSession(folder / TEXT_GRAPH, providers=["CPUExecutionProvider"])
    return lambda texts: embedded(
        texts, tokenizer, lambda tokens, mask: session.run(None, {"tokens": tokens, "mask": mask})[0]
    )
