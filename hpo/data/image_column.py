"""Which column of a table names images, judged by the files that lie near it."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd

from trainers.data.images import SUFFIXES
from trainers.data.read.folders import files_under, is_image
from trainers.data.read.tables import fold
from trainers.data.read.tables.cells import mostly, spell, words_of
from trainers.data.read.tables.nested import holds_bytes

DEPTH, FILES = 5, 1_000_000
"""How far to look: the table may lie in a home folder."""
SAMPLE = 500
_PICTURES = re.compile("image|img|photo|pic|scan|jpe?g|png|dicom|dcm", re.IGNORECASE)
_NAMED_SO = frozenset({"image", "img", "photo", "picture", "file", "filename", "filepath", "path"})


@dataclass(frozen=True)
class ImageColumn:
    name: str | None
    root: Path
    doubts: tuple[str, ...] = ()


def find_images(table: pd.DataFrame, folder: Path, named: str | None, root: Path | None) -> ImageColumn:
    """The column that is `named`, or else the one whose values are files below `root` or near `folder`."""
    by_suffix = [name for name in table.columns if mostly(table[name], _ending_in(SUFFIXES))]
    candidates = (
        [named] if named else [*by_suffix, *(name for name in table.columns if _seldom_repeats(table[name]))]
    )
    files = _images_near([root] if root else [folder, *_beside(folder)]) if candidates else {}
    roots = {name: _roots(table[name], files) for name in candidates}
    # Row numbers may match files by chance, so a column of text wins a tie.
    best = max(roots, key=lambda name: (len(roots[name]), table[name].dtype == "str"), default=None)
    if best and len(roots[best]) >= min(SAMPLE, table[best].count()) / (
        10 if table[best].dtype == "str" else 2
    ):
        return ImageColumn(best, root or Path(os.path.commonpath(roots[best])))
    if named or by_suffix:
        return ImageColumn(named or by_suffix[0], root or folder)
    if embedded := next((name for name in table.columns if holds_bytes(table[name])), None):
        doubt = (
            f"This study reads the table alone, though {embedded!r} may hold embedded images. For a study of "
            f"them, use hpo.from_frame(table, image={embedded!r}, ...) in Python."
        )
        return ImageColumn(None, folder, (doubt,))
    suspects = [name for name in candidates if _NAMED_SO & set(words_of(name))]
    if not suspects and len(files) < len(table):
        return ImageColumn(None, folder)
    cause = (
        f"{suspects[0]!r} may name images, but none was found"
        if suspects
        else "no column names the images near it"
    )
    doubt = (
        f"This study reads the table alone: {cause}. For a study of images, run init with --image and --root."
    )
    return ImageColumn(None, folder, (doubt,))


def _ending_in(suffixes: tuple[str, ...]) -> str:
    return f"(?i).*(?:{'|'.join(map(re.escape, suffixes))})$"


def _seldom_repeats(column: pd.Series) -> bool:
    return not pd.api.types.is_float_dtype(column) and column.nunique() > len(column) / 4


def _beside(folder: Path) -> list[Path]:
    """As where labels/ and images/ lie side by side."""
    return [each for each in folder.parent.glob("*/") if _PICTURES.search(each.name) and each != folder]


def _images_near(folders: list[Path]) -> dict[str, list[str]]:
    """Their paths, by file name and by its stem."""
    found = defaultdict(list)
    for folder in folders:
        for name in filter(is_image, islice(files_under(folder, DEPTH), FILES)):
            base = fold(name.rpartition("/")[2])
            for key in base, base.rpartition(".")[0]:
                found[key].append(f"{folder.as_posix()}/{name}")
    return found


def _roots(column: pd.Series, files: dict[str, list[str]]) -> list[Path]:
    """For each of some names that leads to a file, the folder from which it does."""
    known, roots = column.dropna(), []
    for cell in known.sample(min(SAMPLE, len(known)), random_state=0) if files else ():
        name = Path(spell(cell).replace("\\", "/"))
        wanted = f"/{fold(name.as_posix())}"
        for path in map(Path, files.get(fold(name.name), ())):
            if any(fold(each.as_posix()).endswith(wanted) for each in (path, path.with_suffix(""))):
                roots.append(path.parents[len(name.parts) - 1])
                break
    return roots
