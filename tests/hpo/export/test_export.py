"""The folder and the card that `hpo export` writes, and what it refuses."""

import json
import shutil
from dataclasses import replace

import pytest
from safetensors import safe_open
from sklearn.linear_model import LogisticRegression

from hpo.config.request import Request
from hpo.export.check import reproduce
from hpo.export.export import export
from hpo.run.clean import clean
from hpo.run.worker import work
from hpo.show.markdown import as_markdown
from hpo.show.summary import Summary
from tests.support.command import hpo
from tests.support.exports import loans, loans_study
from tests.support.needs import ROOT
from tests.support.worked import baseline, store, trial
from trainers.errors import InputError
from trainers.plugins import register
from trainers.values import silent

FILES = {"model.json", "model.onnx", "model.safetensors", "pipeline.onnx", "model_card.md", "figures.json"}


@pytest.fixture
def stored(coded, home):
    """The study `loans`, copied to where the command looks."""
    shutil.copytree(coded.study.workspace.home, home)


def test_the_folder_holds_no_adversary_no_person_and_no_path(coded):
    assert {path.name for path in coded.folder.iterdir()} == FILES
    with safe_open(coded.folder / "model.safetensors", "np") as weights:
        assert not [name for name in weights.keys() if "advers" in name]  # noqa: SIM118
    for path in coded.folder.iterdir():
        for secret in str(coded.folder.parent), str(ROOT), "site-packages", "H0-1":
            assert secret.encode() not in path.read_bytes(), path.name


def test_the_card_shows_the_picks_bound_and_what_it_does_not_cover(coded, stored):
    record = coded.card.pick.record
    shown = json.loads(hpo("front", "--study", "loans", "--format", "json").out)
    bounds = {row["trial"]: row["test"]["attacker_bound"] for row in shown if row["test"]["attacker_bound"]}
    # The front's bounds hold together. A fixed rule picked this model, which so keeps the whole risk.
    assert bounds[record.trial] == record.result.certificate.bound(0.05 / len(bounds))
    bound = record.result.certificate.bound(0.05)
    assert json.loads((coded.folder / "figures.json").read_text())["test"]["attacker_bound"] == bound
    card = (coded.folder / "model_card.md").read_text(encoding="utf-8")
    assert f"above **{bound:.3f}**" in card
    assert f"| the adversary used in training | {coded.test.adversary_accuracy:.3f} |" in card
    assert f"| female | {coded.test.groups[0].rows} | {coded.test.groups[0].utility:.3f} |" in card
    assert "links several releases" in card
    assert as_markdown(*Summary.of(coded.card.front).blocks()) in card


def test_a_trial_off_the_front_shares_its_risk_with_every_trial(coded):
    front = replace(coded.card.front, members=())
    certificate = coded.card.pick.record.result.certificate
    by_number = replace(coded.card.pick, by_default=False)
    assert replace(coded.card, front=front, pick=by_number).bound == pytest.approx(
        certificate.bound(0.05 / 3)
    )


def test_names_from_the_data_are_no_markup_in_the_card(coded):
    result = coded.card.pick.record.result
    groups = [group.model_copy(update={"name": "<img src=x>|\n# [a](b)"}) for group in result.test.groups]
    result = result.model_copy(update={"test": result.test.model_copy(update={"groups": groups})})
    pick = replace(coded.card.pick, record=replace(coded.card.pick.record, result=result))
    assert r"| \<img src=x>\| # \[a\](b) |" in replace(coded.card, pick=pick).markdown()


def test_the_card_and_the_terminal_give_the_attackers_tpr(coded):
    record, test = coded.card.pick.record, coded.test.model_copy(update={"attacker_tpr": 0.321})
    record = replace(record, result=record.result.model_copy(update={"test": test}))
    card = replace(coded.card, pick=replace(coded.card.pick, record=record))
    assert "TPR at an FPR of 1%\nis **0.321**" in card.markdown()
    assert "The attacker’s TPR at an FPR of 1% is 0.321." in card.blocks


def test_other_seeds_are_shown_and_not_shipped(coded):
    first, second = coded.card.other_seeds
    assert first != second
    assert coded.card.spread["utility"][::2] == tuple(sorted([first.utility, second.utility]))
    assert [own.utility for own in coded.card.reproduced] == [coded.test.utility] * 2


def test_a_model_that_misses_the_recorded_figures_is_refused(coded):
    recorded = coded.test.model_copy(update={"utility": coded.test.utility + 0.05})
    with pytest.raises(InputError, match="not the model that was measured"):
        reproduce(coded.folder, coded.samples, recorded, silent)


def test_an_export_takes_the_place_of_an_earlier_one(coded, stored, tmp_path):
    folder = shutil.copytree(coded.folder, tmp_path / "model")
    trial = (coded.card.pick.record.trial + 1) % 3
    ran = hpo("export", "--study", "loans", "--out", folder, "--trial", trial)
    assert ran.status == 0
    assert f"Exported trial {trial}" in ran.out
    assert json.loads((folder / "figures.json").read_text())["trial"] == trial
    assert {path.name for path in tmp_path.iterdir()} == {"model", "hpo-runs"}


@pytest.mark.parametrize("name", ["thesis.tex", "model_card.md", "model.json"])
def test_a_file_that_the_user_added_or_edited_is_never_lost(coded, stored, tmp_path, name):
    folder = shutil.copytree(coded.folder, tmp_path / "model")
    (folder / name).write_text("mine")
    ran = hpo("export", "--study", "loans", "--out", folder)
    assert (ran.status, (folder / name).read_text()) == (2, "mine")
    assert "would be lost" in ran.err


def test_the_last_copy_of_a_trial_needs_force_which_keeps_the_users_files(coded, stored, tmp_path):
    folder, study = shutil.copytree(coded.folder, tmp_path / "model"), type(coded.study).open("loans")
    trial = coded.card.pick.record.trial
    clean(study, [study.front().records[trial]])
    command = "export", "--study", "loans", "--out", folder, "--trial", (trial + 1) % 3
    ran = hpo(*command)
    assert (ran.status, "last copy" in ran.err) == (2, True)
    assert json.loads((folder / "figures.json").read_text())["trial"] == trial
    (folder / "thesis.tex").write_text("mine")
    assert hpo(*command, "--force").status == 0
    assert json.loads((folder / "figures.json").read_text())["trial"] != trial
    assert {path.name for path in folder.iterdir()} == FILES | {"thesis.tex"}


def test_a_model_of_a_study_that_is_gone_is_a_last_copy(coded, tmp_path):
    folder = shutil.copytree(coded.folder, tmp_path / "model")
    for name in "other", "loans":
        with pytest.raises(InputError, match="last copy"):
            export(store([baseline(), trial((0.8, 0.1, 0.6)), trial((0.7, 0.1, 0.5))], name), folder)


def test_a_model_whose_stored_weights_are_damaged_is_a_last_copy(coded, stored, tmp_path, home):
    folder, record = shutil.copytree(coded.folder, tmp_path / "model"), coded.card.pick.record
    (home / "artifacts" / record.checkpoint).write_bytes(b"damaged")
    ran = hpo("export", "--study", "loans", "--out", folder, "--trial", (record.trial + 1) % 3)
    assert (ran.status, "damaged). It may be the last copy" in ran.err) == (2, True)


def test_another_studys_model_is_replaced_only_while_its_data_is_there(tmp_path):
    def logistic(rows):
        return LogisticRegression().fit(rows.x, rows.y)

    file, folder, studies = loans_study(tmp_path), tmp_path / "model", []
    for name in "first", "second":
        loans(seed=len(studies)).to_csv(table := tmp_path / f"{name}.csv", index=False)
        settings = {"data.path": table, "train.method": register(logistic), "search.bottleneck": "decision"}
        studies.append(work(Request(file, name=name, settings=settings)))
        export(studies[-1], folder, trial=0)
    before = (folder / "model.onnx").read_bytes()
    loans(seed=2).to_csv(table, index=False)
    with pytest.raises(InputError, match=r"The data has changed.*last copy"):
        export(studies[0], folder, trial=0)
    assert (folder / "model.onnx").read_bytes() == before


def test_an_interrupted_export_leaves_the_earlier_one(coded, tmp_path):
    folder = shutil.copytree(coded.folder, tmp_path / "model")

    def interrupt(doing, *_):
        if "Checking" in doing:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        export(coded.study, folder, trial=(coded.card.pick.record.trial + 1) % 3, progress=interrupt)
    assert {path.name for path in folder.iterdir()} == FILES
    assert (folder / "model.onnx").read_bytes() == (coded.folder / "model.onnx").read_bytes()


def test_a_file_is_no_place_for_a_folder(coded, tmp_path):
    (tmp_path / "file").write_text("")
    for out in tmp_path / "file", tmp_path / "file" / "model":
        with pytest.raises(InputError, match="--out"):
            export(coded.study, out, force=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--max-gap", 0.001], "The nearest is trial"),
        (["--max-attacker", 60], "such as 0.05"),
        (["--trial", 9], "no complete trial 9"),
        (["--trial", 0, "--max-gap", 1], "one way only"),
        (["--prefer", "high"], "not three numbers"),
        (["--prefer", "1,1"], "three weights"),
        (["--data", "nowhere"], "needs the data"),
    ],
)
def test_a_wrong_request_writes_nothing(stored, tmp_path, options, message):
    ran = hpo("export", "--study", "loans", "--out", tmp_path / "model", *options)
    assert ran.status == 2
    assert message in ran.err
    assert [path.name for path in tmp_path.iterdir()] == ["hpo-runs"]


def test_changed_data_is_refused(stored, tmp_path):
    loans().assign(hours=lambda table: table["hours"] + 1).to_csv(tmp_path / "loans.csv", index=False)
    ran = hpo("export", "--study", "loans", "--out", tmp_path / "model", "--data", tmp_path)
    assert ran.status == 2
    assert "the inputs differ" in ran.err


def test_cleaned_weights_are_named_as_the_cause(coded, stored, tmp_path):
    study = type(coded.study).open("loans")
    clean(study, [study.front().records[1]])
    ran = hpo("export", "--study", "loans", "--out", tmp_path / "model", "--trial", 1)
    assert ran.status == 2
    assert "hpo clean" in ran.err
