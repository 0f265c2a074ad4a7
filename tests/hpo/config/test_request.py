import json
import shutil

import pytest

from hpo.config.request import Request, parse_setting, presets
from hpo.config.space import spaces_of
from hpo.study.stored import StoredStudy
from hpo.workspace import Workspace
from tests.support.tiny import tiny_images, tiny_table
from trainers.data.load import load_samples
from trainers.errors import InputError
from trainers.ranges import Choice, Range


def establish(request, workers=1):
    workspace = Workspace()
    file = request.resolve(workspace.database)
    return StoredStudy.establish(file, load_samples(file.data, workspace.cache), workspace, workers)


@pytest.mark.parametrize("mode", ["pareto", "grid"])
@pytest.mark.parametrize("preset", presets())
def test_every_preset_resolves_and_survives_being_written_out(preset, mode, tmp_path):
    file = Request(preset, mode=mode).resolve()
    (tmp_path / "study.json").write_text(json.dumps(file.tables()))
    assert file.name == preset + "_grid" * (mode == "grid")
    assert Request(tmp_path / "study.json").resolve().tables() == file.tables()


def test_a_grid_has_192_trials_of_the_papers_model():
    file = Request("adult", mode="grid").resolve()
    (space,) = spaces_of(file, file.search).values()
    assert (file.search.trials, space.parameters["bottleneck"]) == (192, Choice("none"))


def test_a_grid_varies_only_the_weights_that_its_method_has():
    assert Request("adult_debias", mode="grid").resolve().search.trials == 8 * 3


@pytest.mark.parametrize(
    ("preset", "key", "value"),
    [
        ("adult", "model.backbone", "resnet50"),
        ("adult", "train.augment", False),
        ("adult", "san.size", 32),
        ("adult_debias", "search.beta", 1),
        ("celeba_san", "search.bottleneck", "narrow 8"),
        ("celeba_san", "search.adversary_lr", 0.1),
        ("celeba_fr", "model.image_size", 64),
        ("celeba_fr", "search.threshold", 0.3),
        ("eyepacs", "search.threshold", 0.3),
    ],
)
def test_a_setting_that_no_method_uses_is_refused(preset, key, value):
    with pytest.raises(InputError, match=f"{key} would be ignored"):
        Request(preset, settings={key: value}).resolve()


def test_a_study_derived_as_frozen_has_the_rates_and_epochs_of_a_frozen_one(tmp_path):
    file = tiny_images(tmp_path)
    file.write_text(file.read_text().replace("lr = [0.02, 0.05]", "").replace("epochs = 4", ""))
    establish(Request(file))
    derived = establish(Request("pictures", frozen=True, name="derived")).definition
    fresh = establish(Request(file, frozen=True, name="fresh")).definition
    assert derived.methods["alternating"] == fresh.methods["alternating"]
    assert derived.methods["alternating"].parameters["lr"] == Range(1e-3, 1e-2, log=True)
    assert derived.file.train.epochs == fresh.file.train.epochs > 8


@pytest.mark.parametrize(
    ("old", "new"), [("hidden = 16", "hidden = 17"), ("hidden = 16", ""), ("[data]", '[data]\ndrop = "x_p"')]
)
def test_an_edited_study_file_is_noticed_by_readers_and_by_workers(tmp_path, old, new):
    file = tiny_table(tmp_path)
    establish(Request(file, settings={"train.epochs": 2}))
    assert StoredStudy.open(file).name == "tiny"  # An option given at the launch is no edit.
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=r"(model.hidden|data.drop) is .* in the study"):
        StoredStudy.open(file)
    with pytest.raises(InputError, match=r"(model.hidden|data.drop) is .* in the study"):
        establish(Request(file, settings={"train.epochs": 2}))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("train.epoch=3", "Unknown key 'train.epoch'. Did you mean 'epochs'?"),
        ("serch.trials=3", "Did you mean 'search'?"),
        ("search.epochs=3", "Did you mean 'train.epochs'?"),
        ("data.private.at_lest=3", "Did you mean 'at_least'?"),
        ("train.epochs=many", "train.epochs: it should be a valid integer"),
        ("metrics.gap=parity", "'demographic_parity'"),
        ("search.lr=[0.1, 0.01]", "0 < low ≤ high"),
        ("search.bottleneck=code 1x1", "is no bottleneck"),
        ("search=3", "search: it should be"),
        ("name=a/b", "may hold only letters"),
        ("epochs", "is not KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_named_with_its_fix(setting, message):
    with pytest.raises(InputError) as error:
        Request("adult", settings=dict([parse_setting(setting)])).resolve()
    assert message in str(error.value)


def test_an_unknown_study_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'celeba_age'"):
        Request("celeba-age").resolve()


def test_a_file_saved_on_windows_reads_the_same_with_paths_relative_to_itself(tmp_path):
    path = tiny_table(tmp_path)
    clean = Request(path).resolve()
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Request(path).resolve() == clean
    assert clean.data.path == tmp_path / "tiny.csv"


def test_a_stored_study_wins_over_the_preset_of_its_name(tmp_path):
    establish(Request(tiny_table(tmp_path), name="adult"))
    assert Request("adult").resolve(Workspace().database).data.kind == "table"


def test_a_stated_key_that_differs_is_refused_by_name(tmp_path):
    establish(Request(tiny_table(tmp_path)))
    with pytest.raises(InputError, match=r"train.epochs is 9 here, and 3 in the study.*--name"):
        establish(Request("tiny", settings={"train.epochs": 9}))


def test_other_data_is_refused_by_name(tmp_path):
    establish(Request(tiny_table(tmp_path)))
    table = tmp_path / "tiny.csv"
    table.write_text(table.read_text().replace(",0\n", ",1\n", 1))
    with pytest.raises(InputError, match="the private labels differ"):
        establish(Request("tiny"))


def test_another_path_and_a_higher_budget_are_no_difference(tmp_path):
    first = establish(Request(tiny_table(tmp_path)))
    (tmp_path / "moved").mkdir()
    shutil.move(tmp_path / "tiny.csv", tmp_path / "moved")
    again = establish(Request("tiny", data=tmp_path / "moved", trials=9))
    assert (again.definition, again.queue.budget) == (first.definition, 9)
    assert StoredStudy.open("tiny").file.search.trials == 9


def test_a_stored_study_is_the_start_of_its_grid(tmp_path):
    establish(Request(tiny_table(tmp_path)))
    grid = Request("tiny", mode="grid").resolve(Workspace().database)
    assert (grid.name, grid.search.trials, grid.model.hidden) == ("tiny_grid", 192, 16)


@pytest.mark.parametrize(("trials", "workers", "population"), [(64, 1, 12), (32, 8, 8), (32, 20, 20)])
def test_the_population_fits_the_budget_and_the_workers(tmp_path, trials, workers, population):
    assert (
        establish(Request(tiny_table(tmp_path), trials=trials), workers).definition.population == population
    )


@pytest.mark.parametrize("preset", ["celeba_age", "chexpert", "eyepacs"])
def test_a_classification_preset_searches_wide_heads_and_its_grid_is_the_papers(preset):
    file = Request(preset).resolve()
    spaces = spaces_of(file, file.search)
    assert {"matching", "postprocess", "frozen_alternating"} <= {n for n in spaces if spaces[n].on_backbone}
    assert "narrow 8" in spaces["matching"].parameters["bottleneck"].values

    grid = Request(preset, mode="grid").resolve()
    assert (grid.finetunes, grid.train.method, grid.search.trials) == (True, ("alternating",), 192)
    assert spaces_of(grid, grid.search)["alternating"].parameters["bottleneck"].values == ("none",)
