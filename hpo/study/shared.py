"""What all of a study's trials share: computed by one worker, and kept with the study's artifacts."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from hpo.study.cpu import Meter
from hpo.workspace import Workspace
from storage import ArtifactError, Queue, Unreachable
from trainers.values import derive_seed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shared:
    queue: Queue
    workspace: Workspace
    meter: Meter

    def __call__(self, name: str, compute: Callable[[], bytes]) -> bytes:
        artifacts = self.workspace.artifacts
        if artifact := self.queue.shared(name):
            with suppress(ArtifactError):  # It is read again under the lock, where another may restore it.
                return artifacts.get(artifact)
        with self.alone(name):
            if (artifact := self.queue.shared(name)) is None:
                with self.meter.running():
                    computed = artifacts.put(compute())
                if (artifact := self.queue.share(name, computed)) != computed:
                    artifacts.discard(computed)
            try:
                return artifacts.get(artifact)
            except Unreachable:
                raise
            except ArtifactError as error:
                log.warning("Fitting again what the trials share (%s). %s", name, error)
                if artifacts.restore(artifact, content := compute()):
                    return content
                raise ArtifactError(
                    f"{error} It holds what the trials share ({name}), and fitting that again gave another "
                    "result, which would not be comparable. Without it, start a new study with --name."
                ) from None

    @contextmanager
    def alone(self, job: str) -> Iterator[None]:
        """Of the workers that share a cache, one does the job. Others may too, so it must be repeatable."""
        path = self.workspace.cache / "locks" / f"{derive_seed(self.queue.name, job)}.lock"
        lock, pulse = FileLock(path), path.with_suffix(".pulse")
        if not self._acquire(lock, pulse, job):
            yield
            return
        done = threading.Event()

        def beat() -> None:
            while not done.wait(self.queue.grace / 6):
                with suppress(OSError):
                    pulse.touch()

        try:
            threading.Thread(target=beat, name="pulse", daemon=True).start()
            yield
        finally:
            done.set()
            lock.release()

    def _acquire(self, lock: FileLock, pulse: Path, job: str) -> bool:
        """False once the holder has been silent for as long as would cost it its trials."""
        grace, last_pulse, heard, told = self.queue.grace, None, time.monotonic(), False
        while time.monotonic() - heard < grace:
            with suppress(Timeout):
                lock.acquire(timeout=grace / 6)
                return True
            if not told:
                log.info("Waiting for another worker's share of the work (%s).", job, extra={"shown": True})
                told = True
            with suppress(FileNotFoundError):
                if (now := pulse.stat().st_mtime_ns) != last_pulse:
                    last_pulse, heard = now, time.monotonic()
        log.warning("Another worker has been silent for %g seconds, so this one takes over (%s).", grace, job)
        return False
