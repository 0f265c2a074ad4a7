"""The audits' findings, as plain tables and sentences."""

from collections.abc import Iterator, Sequence

from hpo.audit.cases import Group
from hpo.audit.check import LEVEL, SampleCheck
from hpo.audit.explanation import ExplanationAudit
from hpo.audit.sample import SampleAudit
from trainers.display import Block, Items, Strong, Table


def explanation_blocks(audit: ExplanationAudit) -> Iterator[Block]:
    yield from _groups(audit.positive, {"table": audit.groups})
    washed = audit.front[audit.half_gap]
    yield (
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
    yield Table(["list", "rules", "fidelity", "gap", "least fidelity in a group"], rows, words=(0, 4))
    for number, each in enumerate(audit.front, start=1):
        lead = f"List {number}: fidelity {each.fidelity:.3f}, gap {each.gap:.3f}"
        yield Items(lead, str(each.rules).splitlines(), bullet="")
    yield f"The rules could use: {', '.join(audit.columns)}."
    yield from audit.notes


def sample_blocks(audit: SampleAudit) -> Iterator[Block]:
    yield from _groups(audit.positive, {"table": audit.groups, "stealthy sample": audit.stealthy.groups})
    samples = {"random": audit.random, "case-control": audit.case_control, "stealthy": audit.stealthy}
    rows = [["the table", f"{sum(group.rows for group in audit.groups):,}", f"{audit.gap:.3f}", ""]]
    for name, sample in samples.items():
        rows.append([name, f"{len(sample.rows):,}", f"{sample.gap:.3f}", f"{sample.distance:.3f}"])
    yield Table(["sample", "rows", "gap", "Wasserstein distance"], rows)
    yield f"Distances are over the group and: {', '.join(audit.columns)}."
    yield from audit.notes


def check_blocks(check: SampleCheck) -> Iterator[Block]:
    if foreign := check.foreign_rows:
        listed = ", ".join(str(row + 1) for row in foreign[:10]) + (", …" if foreign[10:] else "")
        yield Strong("FLAGGED: this is not a sample of the table.")
        yield (
            f"Rows that the table lacks, or holds fewer times: {len(foreign):,} (rows {listed}). "
            "If a column was rounded or recoded for disclosure, leave it out with --drop."
        )
    elif check.random_gaps:
        verdict = "FLAGGED: unlikely to be" if check.flagged else "Not flagged: this could be"
        yield Strong(
            f"{verdict} a random draw from the table (p = {check.p_value:.2g}; "
            f"{LEVEL:.0%} of random draws are flagged)."
        )
        yield from _groups(check.positive, {"table": check.table_groups, "sample": check.sample_groups})
        findings = [
            f"The sample's gap is {check.sample_gap:.3f} and the table's {check.table_gap:.3f}. Of random "
            f"samples this large, 95% show {check.random_gaps[0]:.3f} to {check.random_gaps[1]:.3f}.",
            f"Counts of (group, decision): p = {check.counts_p_value:.2g}.",
        ]
        if check.oddest_column:
            findings.append(
                f"Other columns, given those counts: p = {check.columns_p_value:.2g}. "
                f"Furthest out: {check.oddest_column}."
            )
        yield Items("", findings, bullet="")
        yield Items("This test cannot see:", check.blind_spots)
    yield from check.notes


def _groups(positive: Sequence[str], sources: dict[str, Sequence[Group]]) -> Iterator[Block]:
    """The first source has every group."""
    cells = [
        {group.name: f"{group.positive_rate:.3f} of {group.rows:,}" for group in groups}
        for groups in sources.values()
    ]
    rows = [[name, *(column.get(name, "no rows") for column in cells)] for name in cells[0]]
    yield f"Share of positive decisions ({', '.join(positive)}):"
    yield Table(["group", *sources], rows)
