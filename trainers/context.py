"""All that a method is given of a study."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from trainers.data.samples import Samples
from trainers.inputs.readers import Reader, TableReader
from trainers.inputs.sparse import encoded
from trainers.inputs.table import RawTable
from trainers.inputs.vectors import Vectors
from trainers.protocols import Inputs
from trainers.settings import Setup
from trainers.tasks import Task, task_class
from trainers.values import Progress, silent

if TYPE_CHECKING:
    import torch
    from accelerate import Accelerator

Shared = Callable[[str, Callable[[], bytes]], bytes]
"""By name, bytes that are computed once for a study, kept with it, and the same for all its workers."""


def _unshared(name: str, compute: Callable[[], bytes]) -> bytes:
    return compute()


def _accelerator() -> Accelerator:
    from accelerate import Accelerator

    # The study sets its own precision, whatever `accelerate config` was told.
    return Accelerator(mixed_precision="no")


@dataclass(frozen=True)
class Context:
    """Its parts are made when they are first asked for, and so is the import of torch."""

    samples: Samples
    setup: Setup
    reader: Reader
    """From raw rows to what a network reads. It was fitted on the training rows."""
    cache: Path
    progress: Progress = silent
    shared: Shared = _unshared
    seed: int = 0
    """Of the study, for what its trials share."""
    name: str = ""
    """Of the study, for what it keeps apart in the cache."""
    spare_core: bool = False
    """Whether the attackers may use one beyond their threads."""
    make_accelerator: Callable[[], Accelerator] = field(default=_accelerator, repr=False)

    def afresh(self, seed: int) -> Context:
        """For a trial that shares nothing with the study's others."""
        return replace(self, shared=_unshared, seed=seed)

    def portable(self) -> Context:
        """A copy to pickle, with which another process's CPU measures models that read `vectors`."""
        copy = Context(self.samples, self.setup, self.reader, self.cache, seed=self.seed, spare_core=True)
        return copy.having(vectors=self.vectors.portable())

    def having(self, **parts: object) -> Context:
        """A copy that is given these parts, and does not make them."""
        copy = replace(self)
        vars(copy).update(parts)
        return copy

    @cached_property
    def accelerator(self) -> Accelerator:
        from trainers.nn.device import compute_exactly

        compute_exactly()
        return self.make_accelerator()

    @property
    def device(self) -> torch.device:
        return self.accelerator.device

    @cached_property
    def vectors(self) -> Vectors:
        """One fixed vector a row: an encoded table, or a frozen backbone's or recogniser's features."""
        if isinstance(self.reader, TableReader) and not (encoder := self.reader.encoder).texts:
            return Vectors(lambda: encoded(encoder, self.samples.table), encoder.width, lambda: self.device)
        from trainers.inputs.prepare import vectors

        return vectors(self.samples, self.setup, self.reader, self.cache, self.device, self.progress)

    @cached_property
    def table(self) -> RawTable:
        """For a study of a table: its named, raw columns."""
        assert isinstance(self.reader, TableReader)
        return RawTable(self.samples, self.reader)

    @cached_property
    def inputs(self) -> Inputs:
        """The pixels, where a backbone is fine-tuned or images are perturbed; otherwise `vectors`."""
        if not self.setup.reads_pixels:
            return self.vectors
        from trainers.inputs.prepare import pixels

        return pixels(self.samples, self.setup, self.vectors, self.cache, self.device, self.progress)

    @cached_property
    def task(self) -> Task:
        return task_class(self.setup.task)(
            self.samples,
            self.setup.metrics,
            lambda: self.vectors.matrix,
            lambda: self.device,
            self.spare_core,
        )
