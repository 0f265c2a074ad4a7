"""A comparison of methods, and its files."""

from collections.abc import Sequence
from pathlib import Path

from hpo.comparing import frames, scores, table
from hpo.comparing.latex import as_latex
from hpo.comparing.studies import Run, data_sets
from hpo.config.limits import Limits
from hpo.output import require_replaceable, staged_file
from hpo.spreadsheet import write_csv
from trainers.display import Block, as_html
from trainers.errors import InputError

TABLE, FIGURE = "table.tex", "fronts.pdf"
DATA_SETS_A_PAGE = 3
"""LaTeX would let a longer table or figure run off the page."""


class Comparison:
    """`summary`, `runs`, `differences`, `fronts` and `scales` are DataFrames, as in its CSV files."""

    def __init__(self, runs: Sequence[Run], limits: Limits) -> None:
        self._results = results = [scores.Results.of(data, limits) for data in data_sets(runs)]
        differences = scores.differences(results)
        self.runs, self.differences = frames.runs(results), frames.differences(differences)
        self.summary = frames.summary(self.runs)
        self.fronts, self.scales = frames.fronts(results), frames.scales(results)
        self._tables = table.tables(results, self.summary, differences)
        self._caption, self._noise = table.caption(results), table.on_noise(differences)
        self._notes = list(map(table.about, results))

    def __repr__(self) -> str:
        return self.summary.to_string(index=False)

    def _repr_html_(self) -> str:
        return as_html(*self.blocks())

    def blocks(self) -> list[Block]:
        return [*self._tables, self._caption, *self._notes, self._noise]

    def write(self, out: str | Path, *, force: bool = False) -> None:
        """To the folder `out`. `force` replaces files that no comparison wrote in that form."""
        from hpo.comparing.figure import draw

        starts = range(0, len(self._results), DATA_SETS_A_PAGE)
        pages = [slice(start, start + DATA_SETS_A_PAGE) for start in starts]
        floats = (
            as_latex(self._tables[page], self._caption, [*self._notes[page], self._noise], f"tab:methods{n}")
            for n, page in enumerate(pages, 1)
        )
        with staged_file(Path(out).expanduser() / TABLE, "compare", force=force) as draft:
            draft.write_text("\n".join(floats), encoding="utf-8")
            draw([self._results[page] for page in pages], draft.with_name(FIGURE))
            for name in "summary", "runs", "differences", "fronts", "scales":
                write_csv(getattr(self, name), draft.with_name(f"{name}.csv"))


def require_writable(out: str | Path, *, force: bool) -> None:
    """Before any study runs."""
    if (folder := Path(out).expanduser()).is_file():
        raise InputError(f"{folder} is a file, where a folder must go. Choose another --out.")
    require_replaceable(folder / TABLE, "compare", force=force)
