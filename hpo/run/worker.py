"""One worker: it joins a study, and trains its trials until the study is at its budget."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from hpo.config.file import StudyFile
from hpo.config.request import Request
from hpo.front.front import flat
from hpo.machine import limit_threads
from hpo.run.claimed import ClaimedTrial
from hpo.run.ranks import Ranks
from hpo.run.runner import Runner, train_along
from hpo.run.schedule import Schedule
from hpo.run.scoring import Scoring
from hpo.search.propose import Proposer
from hpo.study.cpu import Meter
from hpo.study.memory import expected_bytes, require_room
from hpo.study.rescore import rescore
from hpo.study.stored import StoredStudy
from hpo.study.trainers import Trainers
from hpo.workspace import Workspace
from storage import Claim, Queue
from trainers.context import Context
from trainers.data.samples import Samples, Split
from trainers.plugins import is_plugin, refusing_exit
from trainers.values import Progress, silent

LONGEST_PAUSE = 2.0

Callback = Callable[[dict[str, Any]], object]
"""Given each trial that a worker completes, as a row of `Study.front(everything=True)`."""


def work(
    request: Request | str,
    workspace: Workspace | None = None,
    progress: Progress = silent,
    workers: int = 1,
    callback: Callback | None = None,
) -> StoredStudy:
    """Work in this process until the study is done. The study is created if it is absent.

    `workers` is how many will share the study, which sizes a new one's population.
    Under `accelerate launch`, only rank 0 reaches the database or returns; the others exit with it.
    """
    request = request if isinstance(request, Request) else Request(request)
    workspace, ranks = workspace or Workspace(), Ranks()
    if not ranks.leads:
        _follow(ranks, workspace)
    with ranks.leading():
        study, samples = join(request.resolve(workspace.database), workspace, progress, workers)
        study.queue.reset_failures()
        serve(study, samples, ranks, progress, workers, callback)
    return study


def join(
    file: StudyFile, workspace: Workspace, progress: Progress, workers: int = 1
) -> tuple[StoredStudy, Samples]:
    """Whatever is wrong with the input is found here, and before a study is created for it."""
    samples = _samples(file, workspace, progress)
    workspace.artifacts.check()
    with refusing_exit(f"Checking the study {file.name!r}"):
        study = StoredStudy.establish(file, samples, workspace, workers)
    require_room(expected_bytes(samples, study.definition))
    rescore(study, samples, progress)
    return study, samples


def serve(
    study: StoredStudy,
    samples: Samples,
    ranks: Ranks,
    progress: Progress,
    workers: int = 1,
    callback: Callback | None = None,
    *,
    repeatable: bool = False,
) -> None:
    """`workers` is how many are known to share the study, though they may not have arrived yet."""
    queue, definition = study.queue, study.definition
    if queue.counts().finished >= queue.budget:
        return

    def finished(trial: int) -> None:
        if callback:
            callback(next(flat(row) for row in study.front().rows(everything=True) if row["trial"] == trial))

    context = _on(ranks, study.context(samples, progress))
    ranks.tell((study.file, definition, context.reader))
    schedule = Schedule(study.file, definition.methods, repeatable)
    processes, thread = schedule.scorers(definition, context, workers), schedule.scores_in_thread(context)
    with (
        queue.attending(),
        closing(Scoring(definition, context, thread=thread, processes=processes)) as scoring,
    ):
        trainers = _loaded(study.trainers(context), study.meter)
        runner = Runner(trainers, schedule, scoring, ranks, study.meter, progress, finished)
        if thread:
            # Scoring needs them. Computing them traces the backbone, which patches every thread's modules.
            with limit_threads(samples):
                context.vectors.load()
        proposer = Proposer(definition, context.task.guess_utility(Split.VALIDATION))
        limited = partial(limit_threads, samples, beside_gpu=thread)
        with runner.blaming_the_method(), limited():
            for claims in batches(queue, proposer, schedule.claim_size, workers, runner.idle):
                with limited():  # again, since workers come and go
                    runner.run([ClaimedTrial(claim, study) for claim in claims])
        study.meter.flush()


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


def _follow(ranks: Ranks, workspace: Workspace) -> None:
    """On every rank but the first. It ends by exiting."""
    file, definition, reader = ranks.listen()
    samples = _samples(file, workspace, silent)
    context = _on(
        ranks, Context(samples, file, reader, workspace.cache, seed=file.search.seed, name=file.name)
    )
    trainers = _loaded(Trainers(definition, context))
    with limit_threads(samples):
        train_along(trainers, ranks)


def _samples(file: StudyFile, workspace: Workspace, progress: Progress) -> Samples:
    from trainers.data.load import load_samples

    return load_samples(file.data, workspace.cache, progress, gap=file.metrics.gap)


def _on(ranks: Ranks, context: Context) -> Context:
    return replace(context, make_accelerator=lambda: ranks.accelerator)


def _loaded(trainers: Trainers, meter: Meter | None = None) -> Trainers:
    """All workers compute the study's inputs together, before any of them holds a trial."""
    names = [name for name, space in trainers.definition.methods.items() if not space.on_backbone]
    with refusing_exit("Preparing the methods"):
        for name in names:
            # A user's class may fit something here. Other methods only import their libraries.
            if meter and is_plugin(name) and not trainers.definition.methods[name].function:
                with meter.running():
                    trainers.of(name)
        for inputs in [trainers.of(name).inputs for name in names]:
            with limit_threads(trainers.context.samples):  # Of the libraries that the methods have loaded.
                inputs.load()
    return trainers
