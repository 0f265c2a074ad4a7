"""EyePACS as Kaggle distributes it, with the quality grades of EyeQ (Fu et al.).

The table has `level` (0 to 4), `quality` (good, usable or reject), `patient`, `eye` and `split`.
"""

from pathlib import Path

import pandas as pd

from trainers.data.read.source import Download, Source, asks_for, with_columns
from trainers.data.read.tables import read_table
from trainers.data.settings import DataSettings

NEEDS = (
    "train/, test/, trainLabels.csv and retinopathy_solution.csv, from "
    "https://www.kaggle.com/c/diabetic-retinopathy-detection, and Label_EyeQ_train.csv and "
    "Label_EyeQ_test.csv, from https://github.com/HzFu/EyeQ"
)
LABELS = {"train": "trainLabels.csv", "test": "retinopathy_solution.csv"}
QUALITIES = {0: "good", 1: "usable", 2: "reject"}


def read_eyepacs(settings: DataSettings) -> Source:
    files = Download("EyePACS", NEEDS, [settings.folder / part for part in ("", "data", "EyeQ", "EyeQ/data")])
    # Kaggle's download has no grades for the test images; they were published after the contest.
    splits = ["train", "test"] if files.find(LABELS["test"]) else ["train"]
    graded = asks_for(settings, "quality")
    parts, images = [], []
    for split in splits:
        part = _read(files.need(f"{LABELS[split]}/{LABELS[split]}", LABELS[split]), "image", "level")
        folder = files.need(f"{split}/{split}", split)
        images += [folder / f"{name}.jpeg" for name in part["image"]]
        eyeq = f"Label_EyeQ_{split}.csv"
        if path := files.need(eyeq) if graded else files.find(eyeq):
            # EyeQ repeats the retinopathy grade and disagrees on three images; Kaggle's is the original.
            quality = _read(path, "image", "quality").drop_duplicates("image").set_index("image")["quality"]
            part["quality"] = part["image"].map(quality).map(QUALITIES)
        parts.append(part.assign(split=split))
    table = pd.concat(parts, ignore_index=True)
    table[["patient", "eye"]] = table["image"].str.partition("_")[[0, 2]]
    notes = () if "test" in splits else (f"Without {LABELS['test']}, Kaggle's test images are not used.",)
    return Source(table=table, images=images, group="patient", split="split", notes=notes).present()


def _read(path: Path, *columns: str) -> pd.DataFrame:
    table = with_columns(read_table(path), path, *columns)[list(columns)]
    return table.assign(image=table["image"].astype("str").str.removesuffix(".jpeg"))
