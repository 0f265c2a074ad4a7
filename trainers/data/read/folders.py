"""Folders of images: what they hold, and which file a table means."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from trainers.data.images import SUFFIXES
from trainers.data.read.tables import find_column, fold
from trainers.data.read.tables.cells import spell
from trainers.data.read.tables.nested import holds_bytes
from trainers.data.samples import SPELLINGS
from trainers.errors import InputError


def files_under(root: Path, depth: int | None = None) -> Iterator[str]:
    """Paths from `root`, in order, without hidden ones. Links are followed, but to each folder only once."""
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        parts = Path(folder).relative_to(root).parts
        visible = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        folders[:] = [] if len(parts) == depth else visible
        yield from ("/".join((*parts, name)) for name in sorted(names) if not name.startswith("."))


def is_image(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def folder_table(root: Path) -> pd.DataFrame:
    """A row for each image, and a column for each level of folders: `split`, `class`, `folder_2`, …."""
    names = list(files_under(root))
    if not (images := list(filter(is_image, names))):
        raise InputError(f"{root} is a folder without images. Name a table, or a folder of images.")
    levels = pd.DataFrame([name.split("/")[:-1] for name in images], dtype="str")
    table, number = pd.DataFrame({"image": images}), 0
    for _, level in levels.items():
        if level.str.lower().isin(list(SPELLINGS)).all():
            table["split"] = level
        elif level.nunique(dropna=False) > 1:
            number += 1
            table["class" if number == 1 else f"folder_{number}"] = level
    if others := [name for name in names if not is_image(name)]:
        table.attrs["notes"] = [f"Files that are no images were passed over: {len(others):,}."]
    return table


def image_paths(table: pd.DataFrame, column: str, root: Path) -> list[Path]:
    """The file behind each row. A name may lack its suffix, or lie in any one subfolder of `root`."""
    names = table[find_column(table, column)]
    if holds_bytes(names):
        raise InputError(
            f"The column {column!r} holds embedded images, not the names of image files. Save them as files "
            f"and name those. For a new study, hpo.from_frame(table, image={column!r}, ...) does that."
        )
    if not root.is_dir():
        raise InputError(f"There is no folder of images at {root}. Correct data.root.")
    if names.isna().any():
        row = int(names.isna().argmax()) + 1
        raise InputError(f"Row {row} names no image in the column {column!r}. Fill it in, or remove the row.")
    paths = [root / spell(name).replace("\\", "/") for name in names]
    if not (lost := [row for row, path in enumerate(paths) if not os.path.isfile(path)]):  # noqa: PTH113
        return paths
    found = defaultdict(list)
    for path in (root.absolute() / name for name in filter(is_image, files_under(root))):
        found[fold(path.name)].append(path)
        found[fold(path.stem)].append(path)
    for row in lost:
        # Only the name's own folders count: another patient's view1.jpg is not this one's.
        wanted = fold(paths[row].as_posix().removeprefix(f"{root.as_posix()}/"))
        matches = {
            path.resolve(): path
            for path in found.get(wanted.rpartition("/")[2], ())
            if any(fold(each.as_posix()).endswith(f"/{wanted}") for each in (path, path.with_suffix("")))
        }
        first, *others = matches.values() or [paths[row]]
        if others:
            raise InputError(
                f"The image {spell(names.iloc[row])!r} could be {first} or {others[0]}. "
                "Give its whole path in the table, or set data.root."
            )
        paths[row] = first
    return paths
