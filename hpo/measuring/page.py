"""A measurement as one page that works offline."""

from pathlib import Path

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from hpo.output import staged_file
from trainers.display import (
    ATTACKER_TPR,
    as_html,
    calibration_blocks,
    figure,
    finding_table,
    group_table,
    interval,
    named_figures,
)
from trainers.errors import InputError
from trainers.serving.evaluation import Evaluation


def check_name(out: Path) -> None:
    if out.suffix.lower() not in ("", ".html", ".htm"):
        raise InputError(
            f"The report is a web page, so {out.name!r} should end in .html. A browser can print it to PDF."
        )


def write_page(measured: Evaluation, out: Path, *, force: bool) -> Path:
    check_name(out)
    loader = ChoiceLoader([PackageLoader("hpo.measuring", "."), PackageLoader("hpo.report")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    pages.filters |= {"figure": figure, "html": as_html}
    page = pages.get_template("measurement.html").render(
        measured=measured,
        interval=interval,
        findings=finding_table(measured),
        groups=group_table(measured.groups),
        calibration=as_html(*calibration_blocks(measured.groups)),
        extra=named_figures(["over all rows", ""], measured.extra),
        attackers=named_figures(["attacker", "balanced accuracy"], measured.attackers),
        attacker_tpr=ATTACKER_TPR,
    )
    with staged_file(out, "measure", force=force) as draft:
        draft.write_bytes(page.encode())
    return out
