"""One worker: it joins a study, and trains its trials until the study is at its budget."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from hpo.config.definition import Definition
from hpo.config.file import StudyFile
from hpo.config.request import Request
from hpo.front.front import flat
from hpo.machine import limit_threads
from hpo.run.batches import batches
from hpo.run.claimed import ClaimedTrial
from hpo.run.ranks import Ranks
from hpo.run.scorers import Scorers, spare_cores
from hpo.search.propose import Proposer
from hpo.study.memory import expected_bytes, require_room
from hpo.study.rescore import rescore
from hpo.study.stored import Study, trainer_of
from hpo.workspace import Workspace
from storage import TooManyFailures
from trainers.context import Context
from trainers.data.samples import Samples, Split
from trainers.errors import InputError
from trainers.methods import STACKED
from trainers.plugins import refusing_exit
from trainers.values import Progress, silent

if TYPE_CHECKING:
    from hpo.run.stacks import Runner


Callback = Callable[[dict[str, Any]], object]
"""Given each trial that a worker completes, as a row of `Study.front(everything=True)`."""


def work(
    request: Request | str,
    workspace: Workspace | None = None,
    progress: Progress = silent,
    workers: int = 1,
    callback: Callback | None = None,
) -> Study:
    """Work in this process until the study is done. The study is created if it is absent.

    `workers` is how many will share the study, which sizes a new one's population.
    Under `accelerate launch`, only rank 0 reaches the database or returns; the others exit with it.
    """
    request = request if isinstance(request, Request) else Request(request)
    workspace, ranks = workspace or Workspace(), Ranks()
    if not ranks.leads:
        file, definition, reader = ranks.listen()
        context = Context(_samples(file, workspace, silent), file, reader, workspace.cache)
        runner = _runner(definition, _on(ranks, context), ranks)
        with limit_threads(context.samples):
            runner.train_along()
    with ranks.leading():
        study, samples = join(request.resolve(workspace.database), workspace, progress, workers)
        study.queue.forgive()
        serve(study, samples, ranks, progress, workers, callback)
    return study


def join(
    file: StudyFile, workspace: Workspace, progress: Progress, workers: int = 1
) -> tuple[Study, Samples]:
    """Whatever is wrong with the input is found here, and before a study is created for it."""
    samples = _samples(file, workspace, progress)
    workspace.artifacts.check()
    with refusing_exit(f"Checking the study {file.name!r}"):
        study = Study.establish(file, samples, workspace, workers)
    require_room(expected_bytes(samples, study.definition.reader))
    rescore(study, samples, progress)
    return study, samples


def serve(
    study: Study,
    samples: Samples,
    ranks: Ranks,
    progress: Progress,
    workers: int = 1,
    callback: Callback | None = None,
    *,
    in_turn: bool = False,
) -> None:
    """`workers` is how many are known to share the study, though they may not have arrived yet.

    With `in_turn`, each trial is scored before training goes on, so that no proposal depends on timing.
    """
    queue, definition = study.queue, study.definition
    if queue.counts().finished >= queue.budget:
        return

    def finished(trial: int) -> None:
        if callback:
            callback(next(flat(row) for row in study.front().rows(everything=True) if row["trial"] == trial))

    context = _on(ranks, study.context(samples, progress))
    ranks.tell((study.file, definition, context.reader))
    with queue.attending(), ExitStack() as ending:
        scorers = None
        if not in_turn and (cores := spare_cores(definition, context, workers)):
            ending.callback((scorers := Scorers(cores)).close)
        runner = _runner(definition, context, ranks)
        runner = replace(runner, finished=finished, scorers=scorers, in_turn=in_turn)
        ending.callback(runner.close)
        ending.enter_context(_blaming_the_method(runner))
        if scorers:
            scorers.brief(definition, context)
        proposer = Proposer(definition, context.task.guess_utility(Split.VALIDATION))
        limited = partial(limit_threads, samples, beside_gpu=runner.overlaps)
        ending.enter_context(limited())  # for a trial that is scored between batches
        for claims in batches(queue, proposer, runner.limit, workers, runner.idle):
            held = [ClaimedTrial(claim, study) for claim in claims]
            # Quick trials go first: the baseline and the reference attackers take longer than all of them.
            held.sort(key=lambda trial: not definition.methods[trial.recipe.method].quick)
            if scorers:  # But these should have the networks early, to score them meanwhile.
                held.sort(key=lambda trial: trial.recipe.method not in STACKED)
            with limited():
                runner.run(held)


@contextmanager
def _blaming_the_method(runner: "Runner") -> Iterator[None]:
    """A study that stops over a method's unusable models has wrong input, and the exit status says so."""
    try:
        yield
    except TooManyFailures as error:
        if any(reason.rstrip(".") in str(error) for reason in runner.refusals):
            raise InputError(str(error)) from None
        raise


def _samples(file: StudyFile, workspace: Workspace, progress: Progress) -> Samples:
    from trainers.data.load import load_samples

    return load_samples(file.data, workspace.cache, progress, gap=file.metrics.gap)


def _on(ranks: Ranks, context: Context) -> Context:
    return replace(context, make_accelerator=lambda: ranks.accelerator)


def _runner(definition: Definition, context: Context, ranks: Ranks) -> "Runner":
    from hpo.run.stacks import Runner

    with limit_threads(context.samples), refusing_exit("Preparing the methods"):
        trainers = {name: trainer_of(name, definition, context) for name in definition.methods}
        for trainer in trainers.values():
            trainer.inputs.load()
        runner = Runner(trainers, definition.methods, context.setup.train.epochs, ranks, context.progress)
        if runner.overlaps:
            # Scoring needs them. Computing them traces the backbone, which patches every thread's modules.
            context.vectors.load()
    return runner
