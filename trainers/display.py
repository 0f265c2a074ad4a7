"""Figures as plain tables and sentences, which the terminal, Markdown and HTML each print in one way.

HTML is printed here, since an evaluation shows itself in a notebook. `hpo.show` prints the other two.
"""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from html import escape
from operator import attrgetter
from typing import NamedTuple, Self

from trainers.metrics.results import EXPECTED_COST, IMPACT_RATIO, LOW_FPR, Figures, GroupFigures

HIGHEST_RATIO = 1.25
"""Above this, the reference group has under four fifths of another's rate."""
RATE_MET = 0.005
"""A positive rate this near to the stated one needs no remark."""
ATTACKER_TPR = f"attacker’s TPR at an FPR of {LOW_FPR:.0%}"
ADVERSARY = "the adversary used in training"
ANY_ATTACKER = "any attacker, at most (certified)"


class Noted(NamedTuple):
    """A figure with a lesser one beside it, such as its interval."""

    figure: str
    note: str

    def __str__(self) -> str:
        return f"{self.figure} ({self.note})"


class Link(str):
    """Text that in HTML leads to a part of the same page."""

    anchor: str

    def __new__(cls, text: str, anchor: str) -> Self:
        link = super().__new__(cls, text)
        link.anchor = anchor
        return link


Cell = str | Noted


class Table(NamedTuple):
    heading: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    words: Collection[int] = (0,)
    """The columns that hold words. The others hold figures."""


class Strong(NamedTuple):
    """A paragraph that opens in bold."""

    lead: str
    rest: str = ""


class Items(NamedTuple):
    """A list under a lead, which may be empty. Without items, nothing is shown."""

    lead: str
    items: Sequence[str]
    bullet: str = "- "


Block = str | Strong | Items | Table


def figure(value: float) -> str:
    """An objective or a rate."""
    return (f"{value:z.3f}" if abs(value) < 100 else f"{value:,.0f}").replace("-", "−")


def number(value: float) -> str:
    """Three decimals, or more where those would hide a small rate such as a false match rate."""
    return (f"{value:.2g}" if 0 < abs(value) < 0.01 else f"{value:z,.3f}").replace("-", "−")


def rounded_up(upper_limit: float) -> str:
    """A lower figure would claim too much, and typed as a limit it would not admit its own model."""
    return f"{math.ceil(round(upper_limit * 1000, 9)) / 1000:.3f}"


def rounded_down(lower_limit: float) -> str:
    return f"{math.floor(round(lower_limit * 1000, 9)) / 1000:.3f}"


def interval(low: float, high: float) -> str:
    return f"{figure(low)}{'–' if low >= 0 else ' to '}{figure(high)}"


def many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_brief(figures: Figures) -> str:
    readings = {key: figures.reading(key) for key in figures.measured}
    return ", ".join(f"{shown.word} {shown(getattr(figures, key)):.3f}" for key, shown in readings.items())


def missed_rate(rate: float, stated: float | None) -> str | None:
    if stated is None or abs(rate - stated) <= min(RATE_MET, stated / 20):
        return None
    return f"Tied scores prevent a positive rate of {100 * stated:g}%: the nearest is {rate:.1%}."


def ratio_flags(figures: Figures) -> list[str]:
    """What the least impact ratio does not show."""
    if figures.impact_ratio is None:
        return []
    ratios = {
        group.title: group.extra[IMPACT_RATIO] for group in figures.groups if IMPACT_RATIO in group.extra
    }
    without = dict.fromkeys(group.finding for group in figures.groups if IMPACT_RATIO not in group.extra)
    flags = [
        f"Nobody in the reference group gets the favourable outcome{f' in {finding}' if finding else ''}, "
        "so no group has a ratio to it."
        for finding in without
    ]
    above = [f"{name} ({figure(ratio)})" for name, ratio in ratios.items() if ratio > HIGHEST_RATIO]
    flag = f"The impact ratio is above {HIGHEST_RATIO} for {', '.join(above)}"
    return flags + [f"{flag}: the reference group is at a disadvantage."] * bool(above)


def guessed_findings(figures: Figures) -> list[str]:
    """A mean hides a finding that the model has given up, and whose gap is then closed for free."""
    names = [each.name for each in figures.findings if each.intervals["utility"][0] <= each.guess_utility]
    flag = f"It is not clearly better than guessing in {', '.join(names)}, so a small gap there is no gain."
    return [flag] if names else []


def named_figures(heading: Sequence[str], figures: Mapping[str, float]) -> Table:
    return Table(heading, [[name, number(value)] for name, value in figures.items()])


def group_rates(group: GroupFigures) -> dict[str, float | None]:
    missed = None if group.tpr is None else 1 - group.tpr
    utility = None if EXPECTED_COST in group.extra else group.utility
    return {"utility": utility, "TPR": group.tpr, "FNR": missed, "FPR": group.fpr, **group.extra}


def group_table(
    groups: Sequence[GroupFigures],
    beside: Sequence[GroupFigures] = (),
    figures: Callable[[GroupFigures], Mapping[str, float | None]] = group_rates,
) -> Table:
    """A row for each sensitive group. `beside` holds another model's figures for the same groups."""
    rates = list(map(figures, groups))
    names = [name for name in max(rates, key=len) if any(row.get(name) is not None for row in rates)]

    def cell(value: float | None, other: float | None) -> Cell:
        if value is None:
            return ""
        return number(value) if other is None else Noted(number(value), number(other))

    others = list(map(figures, beside)) or [{}] * len(groups)
    who = {"finding": "finding", "group": "name"} if groups[0].finding else {"group": "name"}
    rows = [
        [
            *(getattr(group, key) for key in who.values()),
            f"{group.rows:,}",
            *(cell(ours.get(name), theirs.get(name)) for name in names),
        ]
        for group, ours, theirs in zip(groups, rates, others, strict=True)
    ]
    return Table([*who, "rows", *names], rows, range(len(who)))


def finding_table(figures: Figures, rates: Sequence[str] = ("AUC",)) -> Table:
    """A row for each of several findings, with those of the `rates` that it has. Empty for one target."""
    keys = [key for key in figures.measured if key != "attacker_accuracy"]
    rows = []
    for each in figures.findings:
        cells: list[Cell] = [each.name, f"{each.rows:,}"]
        for key, reading in ((key, figures.reading(key)) for key in keys):
            cells.append(
                Noted(figure(reading(getattr(each, key))), interval(*reading.ends(*each.intervals[key])))
            )
        further = each.extra | {"threshold": each.threshold}
        rows.append(cells + ["" if (value := further.get(name)) is None else number(value) for name in rates])
    return Table(["finding", "rows", *(figures.reading(key).word for key in keys), *rates], rows)


def calibration_blocks(groups: Sequence[GroupFigures], beside: Sequence[GroupFigures] = ()) -> list[Block]:
    """Each group's calibration, under a legend. Only a classifier has any."""
    if not any(group.calibration for group in groups):
        return []
    table = group_table(groups, beside, attrgetter("calibration"))
    legend = (
        "Calibration: the share of positives in each group (base rate), among those decided positive "
        "(precision), and among the others (false omission rate)."
    )
    if "mean calibrated score" in table.heading:
        legend += " The score only ranks, so it was first calibrated on other rows, alike for all groups."
    return [legend, table]


def tables_of(figures: Figures, bound: float | None) -> list[Block]:
    """All of one model's figures, with no study to compare them with."""
    rows = [
        [
            f"{reading.word} {reading.arrow}",
            figure(reading(getattr(figures, key))),
            interval(*reading.ends(*getattr(figures.intervals, key))),
        ]
        for key in figures.measured
        for reading in [figures.reading(key)]
    ]
    attackers = {
        ATTACKER_TPR: figures.attacker_tpr,
        ADVERSARY: figures.adversary_accuracy,
        ANY_ATTACKER: bound,
    }
    if figures.attackers:
        rows += [[name, figure(value), ""] for name, value in attackers.items() if value is not None]
    return [
        Table(["", "figure", "confidence interval"], rows),
        finding_table(figures),
        group_table(figures.groups),
        *calibration_blocks(figures.groups),
        named_figures(["over all rows", ""], figures.extra),
    ]


def shown(blocks: Iterable[Block]) -> list[Block]:
    """Without the tables and lists that are empty."""
    return [b for b in blocks if (b.rows if isinstance(b, Table) else b.items if isinstance(b, Items) else b)]


def as_html(*blocks: Block) -> str:
    """Users' names for columns and classes stay text."""
    return "\n".join(map(_html, shown(blocks)))


def _html(block: Block) -> str:
    match block:
        case Table(heading, rows, words):
            head = _html_row(heading, heading, words, headers=len(heading))
            body = "\n".join(_html_row(row, heading, words, headers=1) for row in rows)
            return f'<div class="scroll"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'
        case Items(lead, items):
            return f"{as_html(lead)}<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>"
        case Strong(lead, rest):
            return f"<p><b>{escape(lead)}</b> {escape(rest)}</p>"
        case _:
            return f"<p>{escape(block)}</p>"


def _html_row(cells: Sequence[Cell], heading: Sequence[str], words: Collection[int], headers: int) -> str:
    """Each cell carries its heading, for a screen too narrow for the columns."""
    parts = []
    for column, (cell, label) in enumerate(zip(cells, heading, strict=True)):
        tag, kind = "th" if column < headers else "td", "" if column in words else ' class="figure"'
        parts.append(f'<{tag}{kind} data-label="{escape(label)}">{_html_cell(cell)}</{tag}>')
    return f"<tr>{''.join(parts)}</tr>"


def _html_cell(cell: Cell) -> str:
    if isinstance(cell, Noted):
        return f"{escape(cell.figure)} <small>{escape(cell.note)}</small>"
    return f'<a href="#{escape(cell.anchor)}">{escape(cell)}</a>' if isinstance(cell, Link) else escape(cell)
