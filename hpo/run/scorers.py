"""Processes that measure a worker's small models on spare cores, while its GPU trains the next stack.

A stack trains in under a second, and one trial's attackers take up to several, mostly in code that has no
use for a GPU. Each scorer reads pickles from stdin, and answers on stdout.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from queue import SimpleQueue

import psutil

from hpo.config.definition import Definition
from hpo.front.records import Measured, measured
from hpo.machine import Machine, core_share, visible_gpus, worker_count
from hpo.study.memory import expected_bytes
from hpo.study.stored import trainer_of
from trainers import plugins
from trainers.context import Context
from trainers.recipe import Recipe

log = logging.getLogger(__name__)

MOST = 16
"""More would wait for the worker."""
FEATURE_BYTES = 4 * 2048
"""Of an image behind a wide backbone. Each scorer holds its own copy."""


class Scorers:
    def __init__(self, count: int) -> None:
        """They import their libraries at once, while the worker imports its own."""
        self._all = [_Scorer() for _ in range(count)]
        self._idle: SimpleQueue[_Scorer] = SimpleQueue()
        self._living, self._counting = set(self._all), threading.Lock()
        self._threads = ThreadPoolExecutor(count, "scorers")

    def brief(self, definition: Definition, context: Context) -> None:
        briefing = pickle.dumps(sys.path) + pickle.dumps((definition, context.portable()))
        for scorer in self._all:
            self._threads.submit(self._ask, scorer, briefing)

    def submit(self, recipe: Recipe, checkpoint: bytes, *, baseline: bool) -> Future[Measured | None]:
        """None if anything went wrong. The worker then measures the trial itself, and meets the cause."""
        order = pickle.dumps((recipe, checkpoint, baseline))
        return self._threads.submit(lambda: self._ask(self._idle.get(), order))

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._living.clear()
        for scorer in self._all:
            if scorer.process.poll() is None:
                _end_children(scorer.process.pid)
                scorer.process.kill()
        self._threads.shutdown()
        for scorer in self._all:
            with suppress(OSError):
                scorer.process.communicate()

    def _ask(self, scorer: "_Scorer", order: bytes) -> Measured | None:
        try:
            answer = scorer.ask(order)
        except (OSError, EOFError, pickle.UnpicklingError):
            with self._counting:
                if scorer in self._living:
                    self._living.discard(scorer)
                    log.warning("A scorer died, perhaps for lack of memory. %d are left.", len(self._living))
                if self._living:
                    return None
            answer = None  # The last one stays in turn, or the next order would wait for ever.
        self._idle.put(scorer)
        return answer


class _Scorer:
    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import main; main()"],
            env=os.environ | {"CUDA_VISIBLE_DEVICES": "-1", "OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            process_group=0,  # Ctrl-C is the worker's to act on.
        )

    def ask(self, order: bytes) -> Measured | None:
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.write(order)
        self.process.stdin.flush()
        return pickle.load(self.process.stdout)


def _end_children(pid: int) -> None:
    """A user's attacker may have started some."""
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.terminate()


def spare_cores(definition: Definition, context: Context, workers: int) -> int:
    """How many scorers suit this worker. None without a GPU, where more workers do better."""
    file = definition.file
    if not (file.stacks and visible_gpus()) or "WORLD_SIZE" in os.environ:
        return 0
    # Another process would find the class of such an object, without the user's settings.
    if any(map(plugins.is_given, (file.metrics.utility, file.metrics.gap, *file.metrics.attackers))):
        return 0
    # Half of the memory stays free, for the workers and for what the estimate leaves out.
    room = Machine.this().free_bytes // (2 * max(workers, worker_count()))
    features = FEATURE_BYTES * len(context.samples) if file.data.has_images else 0
    fitting = room // (expected_bytes(context.samples, context.reader) + features)
    return max(0, min(core_share() - 1, fitting, definition.population, MOST))


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # for what libraries print
    from trainers.metrics import attackers, trees  # noqa: F401  # slow to import, and there is time now

    def answer(value: Measured | None) -> None:
        pickle.dump(value, answers)
        answers.flush()

    def listen() -> None:
        try:
            while True:
                orders.put(pickle.load(sys.stdin.buffer))
        finally:
            _end_children(os.getpid())  # The worker is gone, however it ended.
            os._exit(0)

    orders: SimpleQueue[tuple[Recipe, bytes, bool]] = SimpleQueue()
    with suppress(EOFError):
        sys.path[:] = pickle.load(sys.stdin.buffer)
        definition, context = pickle.load(sys.stdin.buffer)
        trainer = cache(lambda method: trainer_of(method, definition, context))
        threading.Thread(target=listen, daemon=True).start()
        answer(None)
        while True:
            recipe, checkpoint, baseline = orders.get()
            try:
                answer(measured(trainer(recipe.method), recipe, checkpoint, baseline=baseline))
            except Exception as error:
                log.warning("A scorer leaves a trial to its worker: %r", error)
                answer(None)
