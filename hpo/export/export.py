"""From a study and a rule for picking, to a folder that runs on its own."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from hpo.export.card import CARD, FIGURES, Card
from hpo.export.folder import ExportedTrial, earlier_export
from hpo.export.seeds import retrain
from hpo.front.objectives import gap_name, utility_name
from hpo.front.pick import pick, within
from hpo.front.records import Record
from hpo.output import staged
from hpo.show.guarantee import failure
from hpo.study.calibrate import calibrate
from hpo.study.rescore import rescore
from hpo.study.stored import StoredStudy
from trainers.context import Context
from trainers.data.load import load_samples
from trainers.data.samples import Samples
from trainers.data.summary import summarise
from trainers.errors import InputError
from trainers.plugins import refusing_exit
from trainers.serving.manifest import Manifest
from trainers.values import Progress, silent

if TYPE_CHECKING:
    from hpo.export.check import Reproduced


def export(
    study: StoredStudy | Path | str,
    out: Path | str,
    *,
    trial: int | None = None,
    max_gap: float | None = None,
    max_attacker: float | None = None,
    min_impact_ratio: float | None = None,
    prefer: Sequence[float] | None = None,
    seeds: int = 0,
    force: bool = False,
    progress: Progress = silent,
) -> Card:
    """Write the picked model to the folder `out`, once it has reproduced its test figures from there.

    The pick is by `trial`, by limits, or by the weights in `prefer` (utility, fairness, privacy). Without
    any it is the recommended model, which has to meet the study's own limits.
    With `seeds`, its recipe is first trained that many times more, for the card.
    """
    if seeds < 0:
        raise InputError(f"--seeds is a number of trainings, which cannot be {seeds}.")
    study = study if isinstance(study, StoredStudy) else StoredStudy.open(study)
    if seeds:
        study.definition.refuse_edited_code()
    samples = cache(partial(_samples, study, progress))
    if study.front().due:
        rescore(study, samples(), progress)
    out = Path(out).expanduser()
    earlier = partial(earlier_export, out, cache(partial(_rehearse, study, samples, progress)), force=force)
    earlier()  # A folder that cannot be used is refused before the work, as well as after it.
    if study.file.limits and all(
        rule is None for rule in (trial, max_gap, max_attacker, min_impact_ratio, prefer)
    ):
        _require_limits(study, samples, progress, force=force)
    front = study.front()
    picked = pick(
        front,
        trial=trial,
        max_gap=max_gap,
        max_attacker=max_attacker,
        min_impact_ratio=min_impact_ratio,
        prefer=prefer,
    )
    record = picked.record
    if record.checkpoint is None:
        raise InputError(
            f"`hpo clean` has removed the weights of trial {record.trial}. Export one that is on the front."
        )

    with staged(out, force=force, earlier=earlier) as folder, refusing_exit("The export"):
        context = study.context(samples(), progress)
        manifest, reproduced = _write_model(folder, study, record, context)
        others = retrain(study, context, record.recipe, seeds) if seeds else []
        card = Card(front, picked, manifest, tuple(reproduced), tuple(others))
        (folder / CARD).write_text(card.markdown(), encoding="utf-8")
        (folder / FIGURES).write_text(card.json(), encoding="utf-8")
        manifest.write(folder)
    return card


def _write_model(
    folder: Path, study: StoredStudy, record: Record, context: Context
) -> tuple[Manifest, "list[Reproduced]"]:
    # Imported only now, so that a wrong option or folder is refused before onnx has loaded.
    from hpo.export.check import reproduce
    from trainers.serving.pack import pack

    assert record.checkpoint
    trainer = study.trainers(context)(record.recipe)
    model = trainer.load(record.recipe, study.workspace.artifacts.get(record.checkpoint))
    names = utility_name(study.file), gap_name(study.file)
    manifest = pack(folder, context, model, trainer.inputs, record.result, names)
    return manifest, reproduce(folder, context.samples, record.result.test, context.progress)


def _rehearse(
    current: StoredStudy, samples: Callable[[], Samples], progress: Progress, origin: ExportedTrial
) -> None:
    """Raise unless the trial behind an earlier export can be exported again."""
    study = current if origin.study == current.name else StoredStudy.open(origin.study, current.workspace)
    record = next((record for record in study.front().records if origin.is_of(record)), None)
    if record is None or record.checkpoint is None:
        raise InputError(f"The study {study.name!r} no longer holds its weights.")
    if study is current:
        # The export that is about to take its place proves the rest: the data, the backbone, the metrics.
        trainer = study.trainers(study.context(samples(), progress))(record.recipe)
        trainer.load(record.recipe, study.workspace.artifacts.get(record.checkpoint))
        return
    with TemporaryDirectory() as folder:
        _write_model(Path(folder), study, record, study.context(_samples(study, progress), progress))


def _require_limits(
    study: StoredStudy, samples: Callable[[], Samples], progress: Progress, *, force: bool
) -> None:
    """Refuse unless the recommended model meets the study's limits. They are tested if that is still due."""
    front, limits = study.front(), study.file.limits
    nearest = pick(front).record.trial
    if front.definition.unprovable:
        within(front, limits)
        return
    if not front.guarantee:
        more = f"`hpo launch --study {study.name}"
        if not front.testing_order:
            raise InputError(
                f"By validation rows, no useful model has a fair chance to prove the study's limits "
                f"({limits}), so the calibration rows are kept for later. `hpo check` says what they can "
                f"prove. Search further with {more} --trials N`, or take the nearest model without a "
                f"guarantee: --trial {nearest}."
            )
        if (finished := study.queue.counts().finished) < study.queue.budget and not force:
            raise InputError(
                f"The limits can be tested only once, and {finished} of {study.queue.budget} trials are "
                f"finished. Finish them with {more}`, give --force to test now, or take --trial {nearest} "
                "without a guarantee."
            )
        calibrate(study, samples(), progress)
    guarantee = study.front().guarantee
    assert guarantee
    if guarantee.trial is None:
        raise InputError(
            f"{failure(guarantee)} These rows are spent, and a guarantee needs new ones. "
            f"--trial {guarantee.tested[0].trial} exports that model without one."
        )


def _samples(study: StoredStudy, progress: Progress) -> Samples:
    """The preprocessing is fitted on the study's data, and the export is checked on it."""
    fix = "The export needs the data as the study had it: say where that lies with --data."
    try:
        samples = load_samples(study.file.data, study.workspace.cache, progress, gap=study.file.metrics.gap)
    except InputError as error:
        raise InputError(f"{error} {fix}") from error
    if differences := study.definition.data.differences(summarise(samples)):
        raise InputError(f"The data has changed since {study.name!r} began: {'; '.join(differences)}. {fix}")
    return samples
