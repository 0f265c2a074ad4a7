"""The device that a worker trains on: its name, and whether it is the one that was asked for."""

import logging
import os

import torch

from hpo.machine import visible_gpus
from trainers.errors import Unavailable

log = logging.getLogger(__name__)

_FIX = "Check `nvidia-smi`, and that the driver is new enough for this build of torch."


def name_of(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return device.type.upper()


def check(device: torch.device) -> None:
    """With a driver that is too old for it, torch only says that there is no GPU, and takes the CPU."""
    required = bool(os.environ.get("HPO_REQUIRE_GPU", "").strip("0"))
    if device.type != "cpu":
        try:
            torch.ones(2, device=device).sum().item()
        except RuntimeError as error:
            cause = str(error).strip().partition("\n")[0]
            raise Unavailable(f"The GPU cannot be used: {cause}. {_FIX}") from None
    elif required:
        raise Unavailable(f"This worker asked for a GPU (HPO_REQUIRE_GPU), but {_why_no_cuda()}. {_FIX}")
    elif visible_gpus():
        log.warning("Training on the CPU: this machine has a GPU, but %s. %s", _why_no_cuda(), _FIX)


def _why_no_cuda() -> str:
    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        return f"torch {torch.__version__} cannot use one ({str(error).partition('. ')[0].strip()})"
    return "Accelerate is set to use the CPU"
