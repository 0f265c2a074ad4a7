"""One worker: it joins a study, and trains its trials until the study is at its budget."""

from typing import TYPE_CHECKING

from hpo.run.batches import batches
from hpo.run.held import Held
from hpo.run.ranks import Ranks
from hpo.search.propose import Proposer
from hpo.search.rungs import Rungs
from hpo.study.file import StudyFile
from hpo.study.request import Request
from hpo.study.stored import Study
from hpo.workspace import Workspace
from trainers.data.samples import Samples
from trainers.values import Progress, silent

if TYPE_CHECKING:
    from hpo.run.stacks import Trainer


def work(
    request: Request | str, workspace: Workspace | None = None, progress: Progress = silent, workers: int = 1
) -> Study:
    """Work in this process until the study is done. The study is created if it is absent.

    `workers` is how many will share the study, which sizes a new one's population.
    Under `accelerate launch`, only rank 0 reaches the database or returns; the others exit with it.
    """
    request = request if isinstance(request, Request) else Request(request)
    workspace, ranks = workspace or Workspace(), Ranks()
    if not ranks.leads:
        file = ranks.listen()
        _trainer(file, _samples(file, workspace, silent), workspace, ranks, silent).train_along()
    with ranks.leading():
        study, samples = join(request.resolve(workspace.database), workspace, progress, workers)
        study.queue.forgive()
        serve(study, samples, ranks, progress, workers)
    return study


def join(
    file: StudyFile, workspace: Workspace, progress: Progress, workers: int = 1
) -> tuple[Study, Samples]:
    """Whatever is wrong with the input is found here, and before a study is created for it."""
    samples = _samples(file, workspace, progress)
    workspace.artifacts.check()
    return Study.establish(file, samples, workspace, workers), samples


def serve(study: Study, samples: Samples, ranks: Ranks, progress: Progress, workers: int = 1) -> None:
    """`workers` is how many are known to share the study, though they may not have arrived yet."""
    queue, artifacts = study.queue, study.workspace.artifacts
    if queue.counts().finished >= queue.budget:
        return
    ranks.tell(study.file)
    with queue.attending():
        rungs = Rungs(study.file, queue.trials)
        trainer = _trainer(study.file, samples, study.workspace, ranks, progress, rungs)
        for claims in batches(queue, Proposer(study.definition), trainer.limit, workers):
            trainer.run([Held(claim, queue, artifacts) for claim in claims])


def _samples(file: StudyFile, workspace: Workspace, progress: Progress) -> Samples:
    from trainers.data.load import load_samples

    return load_samples(file.data, workspace.cache, progress)


def _trainer(
    file: StudyFile,
    samples: Samples,
    workspace: Workspace,
    ranks: Ranks,
    progress: Progress,
    rungs: Rungs | None = None,
) -> "Trainer":
    from hpo.run.stacks import Trainer
    from trainers.tasks.task import prepare

    task = prepare(samples, file, workspace.cache, ranks.accelerator, progress)
    return Trainer(task, file.train, ranks, progress, rungs)
