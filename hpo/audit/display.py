"""The audits' findings, for a terminal."""

from collections.abc import Iterable, Sequence
from textwrap import indent

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hpo.audit.cases import Group
from hpo.audit.check import LEVEL, SampleCheck
from hpo.audit.explanation import ExplanationAudit
from hpo.audit.sample import SampleAudit


def show_explanation(audit: ExplanationAudit, console: Console) -> None:
    _show_groups(console, audit.positive, {"table": audit.groups})
    washed = audit.front[audit.half_gap]
    console.print(
        f"The true gap is {audit.gap:.3f}, and {audit.held_out_gap:.3f} on the {audit.held_out_rows:,} "
        f"held-out rows. There, list {audit.half_gap + 1} shows a gap of {washed.gap:.3f} while agreeing "
        f"with {washed.fidelity:.1%} of the decisions (one decision for all would agree with "
        f"{audit.constant_fidelity:.1%})."
    )
    rows = []
    for number, each in enumerate(audit.front, start=1):
        worst = min(each.groups, key=lambda group: group.fidelity)
        figures = f"{each.fidelity:.3f}", f"{each.gap:.3f}", f"{worst.fidelity:.3f} ({worst.name})"
        rows.append([str(number), str(len(each.rules.rules)), *figures])
    _show_table(console, ["list", "rules", "fidelity", "gap", "least fidelity in a group"], rows)
    for number, each in enumerate(audit.front, start=1):
        console.print(f"List {number}: fidelity {each.fidelity:.3f}, gap {each.gap:.3f}", style="bold")
        console.print(indent(str(each.rules), "  "), end="\n\n", soft_wrap=True)
    console.print(f"The rules could use: {', '.join(audit.columns)}.", *audit.notes, sep="\n")


def show_sample(audit: SampleAudit, console: Console) -> None:
    _show_groups(console, audit.positive, {"table": audit.groups, "stealthy sample": audit.stealthy.groups})
    samples = {"random": audit.random, "case-control": audit.case_control, "stealthy": audit.stealthy}
    rows = [["the table", f"{sum(group.rows for group in audit.groups):,}", f"{audit.gap:.3f}", ""]]
    for name, sample in samples.items():
        rows.append([name, f"{len(sample.rows):,}", f"{sample.gap:.3f}", f"{sample.distance:.3f}"])
    _show_table(console, ["sample", "rows", "gap", "Wasserstein distance"], rows)
    console.print(f"Distances are over the group and: {', '.join(audit.columns)}.", *audit.notes, sep="\n")


def show_check(check: SampleCheck, console: Console) -> None:
    if foreign := check.foreign_rows:
        listed = ", ".join(str(row + 1) for row in foreign[:10]) + (", …" if foreign[10:] else "")
        console.print("FLAGGED: this is not a sample of the table.", style="bold")
        console.print(
            f"Rows that the table lacks, or holds fewer times: {len(foreign):,} (rows {listed}). "
            "If a column was rounded or recoded for disclosure, leave it out with --drop."
        )
    elif check.random_gaps:
        verdict = "FLAGGED: unlikely to be" if check.flagged else "Not flagged: this could be"
        console.print(
            f"{verdict} a random draw from the table (p = {check.p_value:.2g}; "
            f"{LEVEL:.0%} of random draws are flagged).",
            style="bold",
        )
        _show_groups(console, check.positive, {"table": check.table_groups, "sample": check.sample_groups})
        console.print(
            f"The sample's gap is {check.sample_gap:.3f} and the table's {check.table_gap:.3f}. Of random "
            f"samples this large, 95% show {check.random_gaps[0]:.3f} to {check.random_gaps[1]:.3f}."
        )
        console.print(f"Counts of (group, decision): p = {check.counts_p_value:.2g}.")
        if check.oddest_column:
            console.print(
                f"Other columns, given those counts: p = {check.columns_p_value:.2g}. "
                f"Furthest out: {check.oddest_column}."
            )
        console.print("\nThis test cannot see:", *(f"- {spot}" for spot in check.blind_spots), sep="\n")
    for note in check.notes:
        console.print(note)


def _show_groups(console: Console, positive: Sequence[str], sources: dict[str, Sequence[Group]]) -> None:
    """The first source has every group."""
    cells = [
        {group.name: f"{group.positive_rate:.3f} of {group.rows:,}" for group in groups}
        for groups in sources.values()
    ]
    rows = [[name, *(column.get(name, "no rows") for column in cells)] for name in cells[0]]
    console.print(f"Share of positive decisions ({', '.join(positive)}):")
    _show_table(console, ["group", *sources], rows)


def _show_table(console: Console, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(Text, row))
    console.print(table)
