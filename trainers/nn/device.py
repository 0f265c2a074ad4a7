"""Moving a batch to the device, and how the device computes."""

from collections.abc import Callable
from functools import cache, partial
from typing import TypeVar

import torch
from torch import Tensor, nn

M = TypeVar("M", bound=nn.Module)


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy to the device without waiting for the work that is queued on it."""
    if device.type != "cuda":
        return tensor.to(device)
    with torch.cuda.device(device):  # A new thread would pin through the first GPU.
        return tensor.pin_memory().to(device, non_blocking=True)


def sender(device: torch.device) -> Callable[[Tensor], Tensor]:
    """For another thread, to copy tensors that this one will use, while the device goes on computing."""
    if device.type != "cuda":
        return partial(send, device=device)
    user, stream = torch.cuda.current_stream(device), _stream(device, "copies")

    def copy(tensor: Tensor) -> Tensor:
        with torch.cuda.stream(stream):
            sent = send(tensor, device)
        stream.synchronize()
        sent.record_stream(user)
        return sent

    return copy


def for_inference(network: M, device: torch.device) -> M:
    """On the device. In fp32, cuDNN is a fifth quicker with channels first."""
    layout = torch.contiguous_format if device.type == "cuda" else torch.preserve_format
    return network.to(device, memory_format=layout)  # type: ignore[call-overload]


def use_scoring_stream(device: torch.device) -> None:
    """For a second thread, which would otherwise wait for a whole epoch each time that it reads a result."""
    if device.type == "cuda":
        torch.cuda.set_stream(_stream(device, "scoring"))


@cache
def _stream(device: torch.device, purpose: str) -> torch.cuda.Stream:
    """One for each purpose, since memory that is freed on a stream is kept for that stream.

    Each priority has its own pool of streams, so this is never one on which a graph is being recorded.
    """
    return torch.cuda.Stream(device, priority=-1)


def compute_exactly() -> None:
    """Unless told, cuDNN rounds a convolution's inputs to TF32's 10 bits, and adds them up in any order."""
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True
