"""A worker's side of the queue."""

import time
from collections.abc import Callable, Iterator

from hpo.search.propose import Proposer
from storage import Claim, Queue

LONGEST_PAUSE = 2.0


def batches(
    queue: Queue, proposer: Proposer, limit: int, workers: int = 1, idle: Callable[[float], None] = time.sleep
) -> Iterator[list[Claim]]:
    """Yield batches until the study is at its budget.

    With nothing left to claim, a worker stays: a peer may yet fail, die or hand its trials back.
    It calls `idle` with the most seconds to wait, and records there any trial that was being scored.
    """
    pause = 0.05
    while True:
        in_flight = proposer.in_flight(queue.counts().finished)
        if claims := queue.claim(limit, in_flight=in_flight, propose=proposer, workers=workers):
            yield claims
            pause = 0.05
            continue
        if queue.counts().finished >= queue.budget:
            return
        idle(pause)
        pause = min(1.5 * pause, LONGEST_PAUSE, queue.grace / 6)
