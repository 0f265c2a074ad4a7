"""CelebA (Liu, Luo, Wang and Tang), in its original, torchvision and Kaggle layouts.

The table has the 40 attributes as 0 or 1, `gender`, `age`, `identity` and `partition`.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trainers.data.read.skin_tone import MEAN_LANDMARKS
from trainers.data.read.source import Download, Source, with_columns
from trainers.data.settings import DataSettings
from trainers.errors import InputError

NEEDS = (
    "img_align_celeba/, list_attr_celeba.txt, identity_CelebA.txt and list_eval_partition.txt, "
    "from https://mmlab.ie.cuhk.edu.hk/projects/CelebA.html"
)
PARTITIONS = {0: "train", 1: "validation", 2: "test"}


def read_celeba(settings: DataSettings) -> Source:
    tops = (settings.folder, settings.folder / "celeba", settings.folder / "CelebA")
    files = Download("CelebA", NEEDS, [top / part for top in tops for part in ("", "Anno", "Eval", "Img")])
    table, notes = celeba_table(files, identities=settings.identities)
    folder = files.need("img_align_celeba/img_align_celeba", "img_align_celeba")
    if points := files.find("list_landmarks_align_celeba.txt", "list_landmarks_align_celeba.csv"):
        landmarks = _for(table.index, points, width=10).to_numpy(float).reshape(-1, 5, 2)
    else:
        landmarks = np.broadcast_to(MEAN_LANDMARKS, (len(table), 5, 2))
    source = Source(
        table=table.reset_index(drop=True),
        images=[folder / name for name in table.index],
        landmarks=landmarks,
        group="identity" if "identity" in table else None,
        notes=notes,
    ).present()
    if "partition" in table and source.table["partition"].nunique() == len(PARTITIONS):
        return replace(source, split="partition")
    reason = "leaves a split of these images empty" if "partition" in table else "is not in the folder"
    note = f"CelebA's official partition {reason}, so they are split by {source.group or 'image'}."
    return source if settings.split else replace(source, notes=(*source.notes, note))


def celeba_table(files: Download, *, identities: bool) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The lists, joined by file name, and a note if it is not known who is who."""
    path = files.need("list_attr_celeba.csv", "list_attr_celeba.txt")
    table = (with_columns(_read_list(path), path, "Male", "Young") > 0).astype(np.int8)
    table["gender"] = np.where(table["Male"], "Male", "Female")
    table["age"] = np.where(table["Young"], "young", "older")
    if partition := files.find("list_eval_partition.txt", "list_eval_partition.csv"):
        table["partition"] = _for(table.index, partition, width=1).iloc[:, 0].map(PARTITIONS)
    names = ("identity_CelebA.csv", "identity_CelebA.txt")
    if people := files.need(*names) if identities else files.find(*names):
        table["identity"] = _for(table.index, people, width=1).iloc[:, 0]
        return table, ()
    if "partition" not in table:
        files.need(*names)
    return table, (
        "Without identity_CelebA.txt, each image counts as a person, so intervals are too narrow.",
    )


def _for(images: pd.Index, path: Path, *, width: int) -> pd.DataFrame:
    rows = _read_list(path)
    if rows.shape[1] != width or not images.isin(rows.index).all():
        raise InputError(f"{path} does not cover the images of list_attr_celeba. Download it again.")
    return rows.loc[images]


def _read_list(path: Path) -> pd.DataFrame:
    """Whole numbers by file name. A .txt list starts with a count and a header, or with neither."""
    try:
        if path.suffix == ".csv":
            rows = pd.read_csv(path, index_col=0)
        else:
            with path.open(encoding="utf-8-sig") as file:
                counted = file.readline().strip().isdigit()
            if counted:  # The header has no name for the file column, which pandas then takes for the index.
                rows = pd.read_csv(path, sep=r"\s+", skiprows=1)
            else:
                rows = pd.read_csv(path, sep=r"\s+", header=None, index_col=0)
        if rows.empty or not rows.index.is_unique:
            raise ValueError("no rows, or an image listed twice")
        return rows.astype(np.int64)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} is not CelebA's list: it is cut short, or is the page that Google Drive sends "
            "when its quota is used up. Download it again."
        ) from error
