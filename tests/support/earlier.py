"""Studies and exports that earlier releases stored. Never make these anew."""

import shutil
import sqlite3
import tarfile
from contextlib import closing

from storage.tables import studies
from tests.support.needs import ROOT

FORMAT_1, FORMAT_2 = (ROOT / "tests" / "hpo" / "study" / f"format_{number}" for number in (1, 2))
UNREADABLE = {
    "later tables": "format = 99",
    "later settings": "definition = json_set(definition, '$.format', 99)",
    "unknown key": "definition = json_set(definition, '$.file.metrics.novel', 1)",
    "damaged": "definition = 'x'",
}


def spoil(home, change):
    """Makes the first study in `home` one that this release cannot read."""
    with closing(sqlite3.connect(home / "studies.db")) as database, database:
        database.execute(f"UPDATE {studies.name} SET {UNREADABLE[change]} WHERE study_id = 1")


def unpack(file, folder):
    with tarfile.open(file) as archive:
        # Debian 12 has Python 3.11.2, which is older than the argument `filter`.
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(folder)


def install(folder, home):
    shutil.copytree(folder / "artifacts", home / "artifacts")
    with closing(sqlite3.connect(home / "studies.db")) as database:
        database.executescript((folder / "studies.sql").read_text().replace('"/data/', f'"{folder}/data/'))


def format_2(name, tmp_path, home):
    """Installs the study `old`, which version 0.2.0 ran on made-up loans or images, and gives its folder.

    That holds `data` with the study file, the export `model`, its `predictions.csv`, and `front.json`.
    """
    unpack(FORMAT_2 / f"{name}.tar.xz", tmp_path / "old")
    install(tmp_path / "old", home)
    return tmp_path / "old"
