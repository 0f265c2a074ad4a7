"""The devices that a worker trains on. Under `accelerate launch`, rank 0 gives orders to the others."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hpo.machine import visible_gpus
from storage import StorageError
from trainers.errors import InputError, Unavailable
from trainers.protocols import Trainer

if TYPE_CHECKING:
    import torch
    from accelerate import Accelerator

log = logging.getLogger(__name__)

PATIENCE = timedelta(seconds=60)
"""How long a rank that met an error waits to hear that all the others did."""
_DRIVER_FIX = "Check `nvidia-smi`, and that the driver is new enough for this build of torch."


class Ranks:
    """Usually there is one, and then nothing here imports torch before the accelerator is asked for."""

    def __init__(self) -> None:
        self._count = int(os.environ.get("WORLD_SIZE", 1))
        self.leads = self._count == 1 or self.accelerator.is_main_process
        if self._count > 1:
            import torch.distributed

            # Orders travel apart from gradients. A rank may wait days for its next one, while a
            # collective on GPUs times out in minutes.
            self._orders: Any = torch.distributed.new_group(backend="gloo", timeout=timedelta(days=20))
            self._errors: Any = torch.distributed.new_group(backend="gloo", timeout=PATIENCE)
        elif _requires_gpu():
            import torch

            # Before it holds a trial: each start on a broken node would use up one of that trial's retries.
            check_device(torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu"))

    @cached_property
    def accelerator(self) -> "Accelerator":
        from accelerate import Accelerator

        # The study sets its own precision, whatever `accelerate config` was told.
        accelerator = Accelerator(mixed_precision="no")
        if accelerator.num_processes != self._count:
            raise InputError("Several ranks need WORLD_SIZE to be set. Start them with `accelerate launch`.")
        check_device(accelerator.device)
        if accelerator.is_main_process:
            ranks = f"{self._count} ranks of " if self._count > 1 else ""
            log.info("Training on %s%s.", ranks, _name_of(accelerator.device), extra={"shown": True})
        return accelerator

    @property
    def device_name(self) -> str:
        """Such as "NVIDIA H100 80GB HBM3", or "CPU", as it is for methods that never ask for a device."""
        return _name_of(self.accelerator.device) if "accelerator" in vars(self) else "CPU"

    def share(self, trainer: Trainer) -> bool:
        """Whether other ranks take part in its training."""
        if self._count == 1:
            return False
        from trainers.training.trainer import EpochTrainer

        return isinstance(trainer, EpochTrainer)

    def tell(self, order: object) -> None:
        if self._count > 1:
            self._broadcast(order)

    def listen(self) -> Any:
        """Rank 0's next order. When it leaves, so does this rank, and rank 0 gives the exit status."""
        order = self._broadcast(None)
        if order is None:
            raise SystemExit(0)
        return order

    @contextmanager
    def leading(self) -> Iterator[None]:
        """After a signal or a crash the others may not be listening, and their launcher ends them."""
        try:
            yield
        except (InputError, StorageError):
            with suppress(RuntimeError):
                self.tell(None)
            raise
        self.tell(None)

    def regroup(self, error: Exception) -> None:
        """After an error in training. Unless all ranks met one, they are out of step, and this raises it."""
        if self._count > 1:
            import torch.distributed

            try:
                torch.distributed.barrier(self._errors)
            except RuntimeError:
                raise error from None

    def _broadcast(self, order: object) -> object:
        import torch.distributed

        box = [order]
        torch.distributed.broadcast_object_list(box, src=0, group=self._orders)
        return box[0]


def _name_of(device: "torch.device") -> str:
    import torch

    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return device.type.upper()


def check_device(device: "torch.device") -> None:
    """With a driver that is too old for it, torch only says that there is no GPU, and takes the CPU."""
    import torch

    if device.type != "cpu":
        try:
            torch.ones(2, device=device).sum().item()
        except RuntimeError as error:
            cause = str(error).strip().partition("\n")[0]
            raise Unavailable(f"The GPU cannot be used: {cause}. {_DRIVER_FIX}") from None
    elif _requires_gpu():
        raise Unavailable(
            f"This worker asked for a GPU (HPO_REQUIRE_GPU), but {_why_no_cuda()}. {_DRIVER_FIX}"
        )
    elif visible_gpus():
        log.warning("Training on the CPU: this machine has a GPU, but %s. %s", _why_no_cuda(), _DRIVER_FIX)


def _requires_gpu() -> bool:
    return bool(os.environ.get("HPO_REQUIRE_GPU", "").strip("0"))


def _why_no_cuda() -> str:
    import torch

    try:
        torch.cuda.init()
    except (RuntimeError, AssertionError) as error:
        return f"torch {torch.__version__} cannot use one ({str(error).partition('. ')[0].strip()})"
    return "Accelerate is set to use the CPU"
