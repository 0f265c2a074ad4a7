"""One model's figures as a person reads them, with no study to compare them with."""

from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from trainers.results import LOW_FPR, Figures

NAMES = {"utility": "utility ↑", "fairness_gap": "gap ↓", "attacker_accuracy": "attacker ↓"}
ATTACKER_TPR = f"attacker’s TPR at an FPR of {LOW_FPR:.0%}"
ADVERSARY = "the adversary used in training"


def group_rows(figures: Figures) -> list[list[str]]:
    """A heading, and a row for each sensitive group."""
    rows = []
    for group in figures.groups:
        missed = None if group.tpr is None else 1 - group.tpr
        rows.append(
            {"utility": group.utility, "TPR": group.tpr, "FNR": missed, "FPR": group.fpr} | group.extra
        )
    names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    return [
        ["group", "rows", *names],
        *(
            [
                group.name,
                f"{group.rows:,}",
                *("" if (v := row[name]) is None else number(v) for name in names),
            ]
            for group, row in zip(figures.groups, rows, strict=True)
        ),
    ]


def show(figures: Figures, bound: float | None, console: Console) -> None:
    objectives = [["", "figure", "confidence interval"]]
    for name in figures.measured:
        low, high = getattr(figures.intervals, name)
        objectives.append([NAMES[name], f"{getattr(figures, name):.3f}", f"{low:.3f}–{high:.3f}"])
    if figures.attackers and figures.attacker_tpr is not None:
        objectives.append([ATTACKER_TPR, f"{figures.attacker_tpr:.3f}"])
    if figures.adversary_accuracy is not None:
        objectives.append([ADVERSARY, f"{figures.adversary_accuracy:.3f}"])
    if bound is not None:
        objectives.append(["any attacker, at most (certified)", f"{bound:.3f}"])
    print_rows(objectives, console)
    print_rows(group_rows(figures), console)
    console.print()


def print_rows(rows: Sequence[Sequence[str]], console: Console) -> None:
    """The first is the heading."""
    table = Table(*rows[0], box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for column in table.columns:
        column.overflow = "fold"  # a figure that is cut short would mislead
    for row in rows[1:]:
        table.add_row(*row)
    console.print("", table)


def figure(value: float) -> str:
    """An objective or a rate."""
    return (f"{value:z.3f}" if abs(value) < 100 else f"{value:,.0f}").replace("-", "−")


def number(value: float) -> str:
    """Three decimals, or more where those would hide a small rate such as a false match rate."""
    return f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:,.3f}"


def many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
