"""Each image data set, from its files to a front."""

import pytest

from hpo.config.request import Request
from hpo.data.draft import write_study
from hpo.run.worker import work
from tests.support import layouts
from tests.support.needs import real_data

pytestmark = pytest.mark.slow

SMALL = {
    "model.backbone": "tests.support.tiny:backbone",
    "model.image_size": 16,
    "model.features": 4,
    "train.epochs": 8,
    "train.batch_size": 16,
    "search.lr": 0.01,
}


@pytest.mark.parametrize(("name", "frozen"), [("eyepacs", True), ("chexpert", False)])
def test_a_preset_learns_from_a_folder_in_the_real_layout(tmp_path, name, frozen):
    getattr(layouts, name)(tmp_path)
    front = work(Request(name, tmp_path, trials=2, frozen=frozen, settings=SMALL)).front()
    assert len(front.records) == 2
    assert front.baseline.result.test.utility > 0.8


def test_the_nih_sample_runs_from_its_drafted_study(tmp_path):
    study = write_study(real_data("nih") / "Data_Entry_2017_v2020.csv", tmp_path / "nih.toml")
    front = work(Request(study, trials=1, settings=SMALL | {"train.epochs": 1})).front()
    assert sum(split.groups for split in front.definition.data.splits) == 264
    assert [group.name for group in front.baseline.result.test.groups] == ["F", "M"]
