"""Two ways to train faster on a GPU, each checked before it is used.

A step as a CUDA graph takes one launch in place of some hundred, which small networks wait for. Compiling a
backbone takes about a minute, once for each worker.
"""

import logging
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace

import torch
import torch._functorch.config
from torch import Tensor, nn

from trainers.training.batch import Batch

log = logging.getLogger(__name__)


Step = Callable[[Batch], None]
Record = Callable[[Step, Batch], Callable[[], object]]
"""Gives a function that repeats the step's kernels on the batch's memory. It may run the step meanwhile."""

CHECKED_STEPS = 3
REPAYING_IMAGES = 150_000
"""That one trial trains on, over all its epochs: four such trials of a ResNet50 win the minute back.

The budget has no say, since compiled kernels round differently and a trial must not depend on it.
"""

_FAILED: set[Record] = set()
"""The recorders that this process does not try again. Each failed capture keeps its pool of GPU memory."""


def cuda_graph(step: Step, batch: Batch) -> Callable[[], object]:
    # Libraries allocate for a stream when they first meet it, which they may not do during a capture.
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    try:
        with torch.cuda.stream(stream):
            step(batch)
            # Other threads may be using the device, to score a trial or to fetch images.
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                step(batch)
    finally:
        torch.cuda.synchronize()
    return graph.replay


class Replayed:
    """Takes the first steps eagerly, and then again as a recording, which is used only if it agrees.

    Either way, training goes on from where the eager steps left it.
    """

    def __init__(self, module: nn.Module, step: Step, record: Record = cuda_graph) -> None:
        """`step` changes nothing but the `module`'s state, in place."""
        self.module, self.step, self.record = module, step, record
        self.replay: Step | None = None
        self._first: list[Batch] = []
        self._start: list[Tensor] = []
        self._taken = 0

    def __call__(self, batch: Batch) -> None:
        self._taken += 1
        if self._taken > CHECKED_STEPS or self.record in _FAILED:
            return (self.replay or self.step)(batch)
        self._start = self._start or self._state(batch)
        self._first.append(batch)
        self.step(batch)
        if self._taken == CHECKED_STEPS:
            eager = self._state(batch)
            try:
                self.replay = self._checked(eager)
            except RuntimeError as error:
                log.warning("Training without a CUDA graph: %s", str(error).strip().partition("\n")[0])
            self._restore(eager, batch)
            self._first, self._start = [], []
        return None

    def _checked(self, eager: list[Tensor]) -> Step:
        inputs, rows, noise, decay = (tensor.clone() for tensor in self._first[0].tensors)
        fixed = replace(self._first[0], inputs=inputs, rows=rows, noise=noise, decay=decay)
        try:
            run = self.record(self.step, fixed)
        except RuntimeError:
            _FAILED.add(self.record)
            raise

        def replay(batch: Batch) -> None:
            for place, tensor in zip(fixed.tensors, batch.tensors, strict=True):
                place.copy_(tensor)
            run()

        self._restore(self._start, fixed)
        for batch in self._first:
            replay(batch)
        pairs = zip(self.module.state_dict().values(), eager[1:], strict=True)
        agree = [torch.isclose(*pair, rtol=1e-5, atol=1e-7, equal_nan=True).all() for pair in pairs]
        if not torch.stack(agree).all():
            raise RuntimeError("its first steps differ from the same steps without it")
        return replay

    def _state(self, batch: Batch) -> list[Tensor]:
        """The device's random state, for dropout, and then copies of the module's tensors."""
        device = batch.rows.device
        random = torch.cuda.get_rng_state(device) if device.type == "cuda" else torch.get_rng_state()
        return [random, *(tensor.clone() for tensor in self.module.state_dict().values())]

    def _restore(self, state: list[Tensor], batch: Batch) -> None:
        (random, *tensors), device = state, batch.rows.device
        torch.cuda.set_rng_state(random, device) if device.type == "cuda" else torch.set_rng_state(random)
        for current, tensor in zip(self.module.state_dict().values(), tensors, strict=True):
            current.copy_(tensor)


def compiled(backbone: nn.Module, example: Tensor, backend: str = "inductor") -> nn.Module:
    """A copy with the same state, whose forward and backward passes have run. If they fail, `backbone`."""
    quick = deepcopy(backbone).to(example.device).train()
    eager, forward = quick.forward, torch.compile(quick.forward, backend=backend, dynamic=False)
    # Validation has other shapes, and would compile it again for each.
    quick.forward = lambda images: (forward if quick.training else eager)(images)
    try:
        # `debias` goes backward twice, so the first pass may not overwrite what the forward one saved.
        with torch._functorch.config.patch(donated_buffer=False):
            quick(example).sum().backward(retain_graph=True)
    except Exception as error:  # such as a missing C compiler; the compiler's errors share no base class
        log.warning("Training without compilation: %s", str(error).strip().partition("\n")[0])
        return backbone
    quick.zero_grad()
    quick.load_state_dict(backbone.state_dict())
    return quick
