"""Moving a batch to the device, and how the device computes."""

from collections.abc import Callable
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor

T = TypeVar("T")


def pinned(tensor: Tensor, device: torch.device) -> Tensor:
    """In memory from which `device` can fetch it by itself."""
    if device.type != "cuda":
        return tensor
    with torch.cuda.device(device):  # A new thread would pin through the first GPU.
        return tensor.pin_memory()


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy to the device without waiting for the work that is queued on it."""
    return pinned(tensor, device).to(device, non_blocking=device.type == "cuda")


def on_own_stream(work: Callable[[], T], device: torch.device) -> T:
    """For a second thread, which would otherwise wait for a whole epoch each time that it reads a result."""
    if device.type != "cuda":
        return work()
    # Streams come from a pool for each priority, so this is never one on which a graph is being recorded.
    with torch.cuda.stream(_urgent_stream(device)):
        return work()


@cache
def _urgent_stream(device: torch.device) -> torch.cuda.Stream:
    """Always the same, since memory that is freed on one stream is kept for that stream."""
    return torch.cuda.Stream(device, priority=-1)


def compute_exactly() -> None:
    """Unless told, cuDNN rounds a convolution's inputs to TF32's 10 bits, and adds them up in any order."""
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.deterministic = True
