"""A measurement as one page that works offline."""

from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from hpo.front.figures import ATTACKER_TPR, group_rows, number
from hpo.output import staged_file
from trainers.errors import InputError

if TYPE_CHECKING:
    from hpo.measuring.measurement import Measurement


def check_name(out: Path) -> None:
    if out.suffix.lower() not in ("", ".html", ".htm"):
        raise InputError(
            f"The report is a web page, so {out.name!r} should end in .html. A browser can print it to PDF."
        )


def write_page(measured: "Measurement", out: Path, *, force: bool) -> Path:
    check_name(out)
    loader = ChoiceLoader([PackageLoader("hpo.measuring", "."), PackageLoader("hpo.report")])
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    pages.filters["number"] = number
    page = pages.get_template("measurement.html").render(
        measured=measured, groups=group_rows(measured), attacker_tpr=ATTACKER_TPR
    )
    with staged_file(out, "measure", force=force) as draft:
        draft.write_bytes(page.encode())
    return out
