"""Tables with the same columns as one LaTeX float. Users' names stay text."""

import re
import unicodedata
from collections.abc import Sequence

from trainers.data.read.tables.cells import printable
from trainers.display import Cell, Noted, Table

SPELLED = str.maketrans(
    {character: f"\\{character}" for character in "#$%&{}"}
    # In brackets or after a star, a row's first word would be read as an argument of the line break.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "_": r"\_"}
    | {"`": r"\textasciigrave{}", "²": "$^2$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r"\texttt{\char34}"}
    | {"±": r"$\pm$", "−": "$-$", "≤": r"$\leq$", "≥": r"$\geq$", "↑": r"$\uparrow$", "↓": r"$\downarrow$"}
)
LIGATURE = re.compile(r"(?<=[-,'])(?=[-,'])")


def as_latex(tables: Sequence[Table], caption: str, notes: Sequence[str], label: str) -> str:
    first = tables[0]
    columns = "".join("l" if column in first.words else "r" for column in range(1, len(first.heading)))
    bodies = ("\n".join([_row(table.heading), r"\midrule", *map(_row, table.rows)]) for table in tables)
    lines = [
        r"% This needs \usepackage{booktabs,tabularx}.",
        r"\begin{table*}",
        rf"\caption{{{escaped(caption)}}}",
        rf"\label{{{label}}}",
        r"\smallskip\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{tabularx}}{{\linewidth}}{{@{{}}>{{\raggedright\arraybackslash}}X{columns}@{{}}}}",
        r"\toprule",
        "\n\\midrule\n".join(bodies),
        r"\bottomrule",
        r"\end{tabularx}",
        *(rf"\par\smallskip {escaped(note)}" for note in notes if note),
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def escaped(text: str) -> str:
    """A long name such as `package.module:function` may break between its parts."""
    parts = re.split(r"(?<=[.:_=])(?=[^\W\d])", unicodedata.normalize("NFC", printable(text)))
    return LIGATURE.sub("{}", r"\allowbreak{}".join(part.translate(SPELLED) for part in parts))


def _row(cells: Sequence[Cell]) -> str:
    return " & ".join(map(_cell, cells)) + r" \\"


def _cell(cell: Cell) -> str:
    if isinstance(cell, Noted):
        return rf"{escaped(cell.figure)}\textsuperscript{{{escaped(cell.note)}}}"
    return escaped(cell)
