"""A whole front: the table of its models, with the summary of the recommended one."""

from collections.abc import Callable, Sequence

from hpo.front.compare import Baseline, Estimate, still_rising
from hpo.front.front import Front
from hpo.front.objectives import objectives_of, task_of
from hpo.front.pick import explain_empty
from hpo.front.records import Record
from hpo.show.summary import Summary
from hpo.show.terminal import fits
from trainers.display import Block, Cell, Items, Link, Strong, Table, figure, many

Columns = dict[str, Sequence[Cell]]
"""The cells under each heading."""


def overview(front: Front, *, everything: bool = False, width: int = 200) -> list[Block]:
    """What `hpo front` prints, and what a study shows in a notebook."""
    blocks: list[Block] = []
    if records := front.records if everything else front.shown:
        table = _fitted(_columns(front, records, front.certified(everything=everything), compact=True), width)
        title = Strong(f"{front.definition.file.name}:", task_of(front.definition))
        blocks += [title, _counts(front, records), table, _legend(front, table)]
    notes = list(front.definition.data.notes)
    if front.recommended:
        summary = Summary.of(front)
        blocks += [Strong(f"{summary.title}.", summary.pick.reason), *summary.blocks(short_names=True)]
        notes = [note for note in notes if note not in summary.warnings]
    else:
        blocks += [explain_empty(front), *front.notes]
    return [*blocks, Items("The data:", notes)]


def front_table(front: Front, anchor: Callable[[Record], str]) -> Table:
    """The same models for a page, with whole intervals, longer names, and a link to each."""
    records = _listed(front, front.shown)
    links: Columns = {"trial": [Link(str(record.trial), anchor(record)) for record in records]}
    return _table(_columns(front, front.shown, front.certified(), compact=False) | links)


def _listed(front: Front, records: Sequence[Record]) -> list[Record]:
    """With the baseline first."""
    baseline = Baseline.of(front)
    first = baseline.outputs if baseline else []
    return [*first, *(record for record in records if record not in first)]


def _columns(front: Front, records: Sequence[Record], bounds: dict[int, float], *, compact: bool) -> Columns:
    """On test rows. `compact` ones fit in 80 characters."""
    records, objectives = _listed(front, records), objectives_of(front.definition)
    columns: Columns = {"trial": [str(record.trial) for record in records]}
    if len(front.definition.methods) > 1 or not compact:
        columns["method"] = [record.recipe.method.rpartition(":")[2] for record in records]
    columns["on"] = ["" if (on := record.recipe.backbone_trial) is None else str(on) for record in records]
    for weight in front.weights:
        columns[weight.symbol] = [_weight(weight.of(record.recipe)) for record in records]
    columns["output"] = [
        str(r.recipe.bottleneck) if compact and r.recipe.bottleneck.discrete else r.result.releases
        for r in records
    ]
    for each in objectives.values():
        estimates = [Estimate.of(record.result.test, each.key) for record in records]
        if compact:
            columns[f"{each.word} {each.arrow}"] = list(map(_with_margin, estimates))
        else:
            columns[f"{each.name} {each.arrow}"] = [estimate.cell for estimate in estimates]
    if "attacker_accuracy" in objectives:
        heading = "bound" if compact else "certified bound"
        columns[heading] = [
            _bound(bounds.get(r.trial), rising=still_rising(r), compact=compact) for r in records
        ]
    columns[""] = [", ".join(_tags(front, record)) for record in records]
    return {heading: cells for heading, cells in columns.items() if any(cells)}


def _fitted(columns: Columns, width: int) -> Table:
    """A narrow terminal loses the parameters first."""
    for spare in ("α", "β"), ("method",):
        if not fits(_table(columns), width):
            columns = {heading: cells for heading, cells in columns.items() if heading not in spare}
    return _table(columns)


def _table(columns: Columns) -> Table:
    words = [column for column, heading in enumerate(columns) if heading in ("trial", "method", "output", "")]
    return Table(list(columns), list(zip(*columns.values(), strict=True)), words)


def _bound(bound: float | None, *, rising: bool, compact: bool) -> str:
    if bound is not None:
        return figure(bound)
    if compact:
        return "rises" if rising else ""
    return "none; still rising" if rising else "none"


def _weight(value: float) -> str:
    return f"{value:.2g}" if value < 9.95 else f"{value:.0f}"


def _with_margin(estimate: Estimate) -> str:
    """The longer side of the interval."""
    margin = max(estimate.value - estimate.low, estimate.high - estimate.value)
    return f"{figure(estimate.reading(estimate.value))}±{figure(margin).removeprefix('0')}"


def _tags(front: Front, record: Record) -> list[str]:
    """What sets the model apart in a list, in a word each."""
    baseline = front.baseline is not None and record.trial == front.baseline.trial
    off = record not in front.members and not baseline
    words = {
        "baseline": baseline,
        "provisional" if front.awaits_test else "recommended": record is front.recommended,
        "useless": front.useless(record),
        "misses the rate": front.misses_rate(record) and not front.eligible(record),
        "dominated": off and front.eligible(record),
        "outdated": record.outdated and not (front.baseline and front.baseline.outdated),
    }
    return [word for word, holds in words.items() if holds]


def _counts(front: Front, shown: Sequence[Record]) -> str:
    stopped = f" and {front.stopped:,} stopped early" * bool(front.stopped)
    fewer = f"; {len(shown)} that really differ are shown" * (len(shown) < len(front.members))
    return (
        f"{many(len(front.records), 'trial')} complete{stopped}. The Pareto front, chosen on validation "
        f"rows, holds {len(front.members):,}{fewer}."
    )


def _legend(front: Front, table: Table) -> str:
    objectives = objectives_of(front.definition)
    columns = dict(zip(table.heading, zip(*table.rows, strict=True), strict=True))
    bounds = set(columns.get("bound", ())) - {""}
    parts = [f"{each.word}: {each.label}" for each in objectives.values()]
    if "attacker_accuracy" in objectives:
        chance = f" (chance is {front.references.test.chance:.3g})" if front.references else ""
        parts[-1] = f"attacker: balanced accuracy {objectives['attacker_accuracy'].scope}{chance}"
    parts += ["code WxL: W numbers of L levels"] * any(
        str(cell).startswith("code") for cell in columns["output"]
    )
    parts += ["bound: certified for any attacker, for all these models at once"] * bool(bounds - {"rises"})
    parts += ["rises: the attacker is still rising with more rows"] * ("rises" in bounds)
    parts += [f"{each.symbol}: weight of {each.aim}" for each in front.weights if each.symbol in columns]
    confidence = f"{100 * front.definition.file.metrics.confidence:g}%"
    return f"Test figures; ± covers the {confidence} confidence interval. {'; '.join(parts)}."


def advice(front: Front, launch: str = "hpo launch") -> list[str]:
    """What to try next. `launch` is the command that runs more trials."""
    study = f"--study {front.definition.file.name}"
    steps = [(f"hpo front {study} --all", "every trial")]
    if front.members:
        exported = "the model that passes the limits" if front.awaits_test else "the recommended model"
        steps = [
            (f"hpo report {study} --out report.html", "plots, groups and intervals"),
            (f"hpo export {study} --out model", exported),
        ]
    if front.definition.file.search.mode == "pareto" and not front.baseline_guesses:
        finished = len(front.records) + front.stopped
        steps.append((f"{launch} {study} --trials {2 * max(finished, 8)}", "search further"))
    width = max(len(command) for command, _ in steps)
    return ["Next:", *(f"  {command:{width}}  # {purpose}" for command, purpose in steps)]
