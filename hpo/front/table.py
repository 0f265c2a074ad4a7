"""The front, and one model of it, as a person reads them in a terminal."""

from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from hpo.front.compare import Estimate
from hpo.front.explain import explain_empty
from hpo.front.figures import ATTACKER_TPR, figure, group_rows, many, print_rows
from hpo.front.front import Front
from hpo.front.objectives import objectives_of, task_of
from hpo.front.records import Record
from hpo.front.summary import Summary, certified, listed, still_rising, tags

Columns = dict[str, list[str]]
"""The cells under each heading."""


def show(front: Front, console: Console, *, everything: bool = False) -> None:
    shown = front.records if everything else front.shown
    if shown:
        console.print(f"{front.definition.file.name}: {task_of(front.definition)}\n{_counts(front, shown)}\n")
        bounds = certified(front, everything=everything)
        columns = _fitted(_columns(front, listed(front, shown), bounds), console.width)
        console.print(_table(columns), "", sep="", crop=False)
        console.print(_legend(front, columns))
    if front.recommended:
        console.print()
        show_summary(Summary.of(front), console)
    else:
        console.print(explain_empty(front))
    said = Summary.of(front).warnings if front.recommended else []
    for note in (
        *front.notes,
        *(f"Data: {note}" for note in front.definition.data.notes if note not in said),
    ):
        console.print(note)


def show_summary(summary: Summary, console: Console) -> None:
    console.print(f"{summary.title}. {summary.pick.reason}")
    heading, output, *_ = summary.table
    rows = [[r.objective.name, str(r.model), str(r.baseline or ""), r.change] for r in summary.rows]
    print_rows([heading, output, *rows], console)
    console.print(f"\n{summary.basis}")
    console.print(f"Guaranteed: {summary.guaranteed}\nNot guaranteed: {summary.not_guaranteed}")
    unproved = None if summary.guarantee else summary.assurance
    for line in filter(None, (*summary.warnings, unproved, *summary.cautions)):
        console.print(line)


def show_details(
    summary: Summary, console: Console, spread: Mapping[str, tuple[float, float, float]]
) -> None:
    """`spread` holds each objective's least, median and greatest value over other seeds."""
    test, objectives = summary.record.result.test, summary.objectives
    if test.attacker_tpr is not None and "attacker_accuracy" in objectives:
        console.print(f"The {ATTACKER_TPR} is {figure(test.attacker_tpr)}.")
    if "fairness_gap" in objectives:
        print_rows(group_rows(test), console)
    if spread:
        rows = [[each.name, *map(figure, spread[key])] for key, each in objectives.items()]
        print_rows([["other seeds", "least", "median", "greatest"], *rows], console)
    console.print()


def _counts(front: Front, shown: Sequence[Record]) -> str:
    stopped = f" and {front.stopped:,} stopped early" * bool(front.stopped)
    fewer = f"; {len(shown)} that really differ are shown" * (len(shown) < len(front.members))
    return (
        f"{many(len(front.records), 'trial')} complete{stopped}. The Pareto front, chosen on validation "
        f"rows, holds {len(front.members):,}{fewer}."
    )


def _columns(front: Front, records: Sequence[Record], bounds: dict[int, float]) -> Columns:
    columns = {"trial": [str(record.trial) for record in records]}
    if len(front.definition.methods) > 1:
        columns["method"] = [record.recipe.method.rpartition(":")[2] for record in records]
    for weight in front.weights:
        columns[weight.symbol] = [_weight(weight.of(record.recipe)) for record in records]
    columns["output"] = [
        str(r.recipe.bottleneck) if r.recipe.bottleneck.discrete else r.result.releases for r in records
    ]
    for each in objectives_of(front.definition).values():
        estimates = (Estimate.of(record.result.test, each.key) for record in records)
        columns[f"{each.word} {each.arrow}"] = list(map(_with_margin, estimates))
    if "attacker_accuracy" in objectives_of(front.definition):
        columns["bound"] = [
            figure(bounds[r.trial]) if r.trial in bounds else "rises" * still_rising(r) for r in records
        ]
    columns[""] = [", ".join(tags(front, record)) for record in records]
    return {heading: cells for heading, cells in columns.items() if any(cells)}


def _width(columns: Columns) -> int:
    return sum(1 + max(map(len, [heading, *cells])) for heading, cells in columns.items()) - 1


def _fitted(columns: Columns, width: int) -> Columns:
    """A narrow terminal loses the parameters first. A figure is never cut short or folded."""
    for spare in ("α", "β"), ("method",):
        if _width(columns) > width:
            columns = {heading: cells for heading, cells in columns.items() if heading not in spare}
    return columns


def _table(columns: Columns) -> Table:
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, padding=0)
    table.width = _width(columns)
    for column in table.columns:
        column.no_wrap = True
    for row in zip(*columns.values(), strict=True):
        table.add_row(*row)
    return table


def _weight(value: float) -> str:
    return f"{value:.2g}" if value < 9.95 else f"{value:.0f}"


def _with_margin(estimate: Estimate) -> str:
    """The longer side of the interval, so that the table fits in 80 columns."""
    margin = max(estimate.value - estimate.low, estimate.high - estimate.value)
    return f"{figure(estimate.value)}±{figure(margin).removeprefix('0')}"


def _legend(front: Front, columns: Columns) -> str:
    objectives, bounds = objectives_of(front.definition), set(columns.get("bound", ())) - {""}
    parts = [f"{each.word}: {each.label.removeprefix('attacker’s ')}" for each in objectives.values()]
    if front.references and "attacker_accuracy" in objectives:
        parts[-1] += f" (chance is {front.references.test.chance:.3g})"
    parts += ["code WxL: W numbers of L levels"] * any(cell.startswith("code") for cell in columns["output"])
    parts += ["bound: certified for any attacker, for all these models at once"] * bool(bounds - {"rises"})
    parts += ["rises: the attacker is still rising with more rows"] * ("rises" in bounds)
    parts += [f"{each.symbol}: weight of {each.aim}" for each in front.weights if each.symbol in columns]
    confidence = f"{100 * front.definition.file.metrics.confidence:g}%"
    return f"Test figures; ± covers the {confidence} confidence interval. {'; '.join(parts)}."
