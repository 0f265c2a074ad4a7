import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hpo.config.request import Request
from hpo.data.check import check
from hpo.run.schedule import Schedule
from hpo.study import memory
from tests.support.command import hpo
from tests.support.needs import real_data
from tests.support.people import people, visits
from tests.support.tiny import tiny_table
from trainers.data.load import load_samples

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def drafted(table, *options):
    ran = hpo("init", table, *options)
    assert ran.status == 0, ran.err
    return Request(ran.out.strip()).resolve().data


def found(table, tmp_path, data=""):
    table.to_csv("t.csv", index=False)
    keys = (
        'path = "t.csv"\ntarget = "outcome"\nsensitive = "sex"\nprivate = { column = "age", at_least = 40 }'
    )
    (tmp_path / "t.toml").write_text(f'[data]\n{keys}\ngroup = "family"\n{data}')
    return [(each.kind, each.message) for each in check(Request("t.toml")).findings]


def test_compas_keeps_nothing_that_was_recorded_after_the_outcome():
    data = drafted(real_data("compas") / "compas-scores-two-years.csv")
    assert (data.target.column, data.sensitive.column, data.private.column) == (
        "two_year_recid",
        "race",
        "sex",
    )
    checked = check(Request("compas-scores-two-years.toml"))
    assert sum(split.groups for split in checked.data.splits) == 7_214
    inputs = set(checked.data.columns)
    assert {"age", "priors_count", "c_charge_degree", "juv_fel_count"} <= inputs
    assert not {"id", "end", "event", "priors_count.1", "in_custody"} & inputs
    assert not [name for name in inputs if "recid" in name or name.startswith(("r_", "vr_"))]
    assert {each.kind for each in checked.findings} <= {"small_cell"}


def test_the_nih_table_becomes_a_study_of_images_by_patient():
    folder = real_data("nih").resolve()
    data = drafted(folder / "Data_Entry_2017_v2020.csv", "--sensitive", "patient age")
    assert (data.kind, data.image, data.root, data.group) == (
        "images",
        "Image Index",
        folder / "images",
        "Patient ID",
    )
    assert (data.target.contains, data.sensitive.at_least, data.private.column) == (
        "Effusion",
        60,
        "Patient Gender",
    )


def test_a_draft_is_valid_whatever_the_table_calls_things(tmp_path):
    odd = 'a "b"\\\n[search] # \x7f'
    table = people().assign(
        **{odd: 1}, fold=["train"] * 300 + ["test"] * 100, sex=["x\ny = 1", "\x1b[31m'"] * 200
    )
    table.to_csv("my data (2).csv", index=False)
    data = drafted("my data (2).csv", "--out", "studies/one.toml")
    assert odd in data.drop
    assert data.split == "fold"
    assert tomllib.loads((tmp_path / "studies/one.toml").read_text())["data"]["path"] == "../my data (2).csv"


def test_a_draft_guesses_that_the_positive_class_is_the_favourable_one():
    people().to_csv("t.csv", index=False)
    for target, favourable in ("outcome", "yes"), ("city", None):
        drafted("t.csv", "--target", target, "--force")
        assert Request("t.toml").resolve().metrics.favourable == favourable


def test_a_strong_honest_input_is_not_dropped(tmp_path):
    table = people(2000)
    table["score"] = 2.6 * (table.outcome == "yes") + np.random.default_rng(1).normal(size=2000)
    table.to_csv("t.csv", index=False)
    assert "score" not in drafted("t.csv").drop
    assert '# "score",  # consider' in (tmp_path / "t.toml").read_text()


def test_init_replaces_a_file_only_when_told_to(tmp_path):
    people().to_csv("t.csv", index=False)
    (tmp_path / "t.toml").write_text("mine")
    assert hpo("init", "t.csv").status == 2
    assert (tmp_path / "t.toml").read_text() == "mine"
    assert hpo("init", "t.csv", "--force").status == 0


def test_sound_data_has_no_findings(tmp_path):
    assert found(people(3000), tmp_path) == []


def test_check_finds_answers_proxies_and_useless_inputs(tmp_path):
    table = people(3000)
    yes, rows = table.outcome == "yes", table.index
    table = table.assign(
        paid=np.where(yes, 900, 100) + rows % 50,
        reminder=np.where(yes & (rows % 5 == 0), "sent", None),
        title=np.where(table.sex == "Male", "Mr", "Ms"),
        row_id=rows * 3,
        seen="2024-01-" + (rows % 28 + 1).astype(str),
    )
    assert [(kind, message.split("'")[1]) for kind, message in found(table, tmp_path)] == [
        ("gives_target_away", "paid"),
        ("gives_target_away", "reminder"),
        ("proxy", "title"),
        ("poor_input", "row_id"),
        ("poor_input", "seen"),
    ]


def test_a_cell_is_small_by_its_people_and_not_its_rows(tmp_path):
    table = people(3000)
    assert "small_cell" in dict(found(table.assign(family=table.index // 100), tmp_path))


def test_check_prints_labels_as_text_and_creates_no_study(tmp_path):
    found(people().assign(sex=["[bold]f", "\x1b[31mm"] * 200), tmp_path)
    shown = hpo("check", "--study", "t.toml").out
    assert "[bold]f" in shown
    assert "\x1b" not in shown
    assert "Expected time" in shown
    report = json.loads(hpo("check", "--study", "t.toml", "--format", "json").out)
    assert [split["rows"] for split in report["data"]["splits"]] == [240, 80, 80]
    assert json.loads(hpo("status", "--format", "json").out) == []


def test_the_expected_time_grows_with_the_budget(tmp_path):
    short, long = (
        check(Request(tiny_table(tmp_path), trials=trials)).expected_seconds for trials in (10, 10_000)
    )
    assert 0 < 10 * short < long


def test_the_estimates_grow_with_the_classes_and_most_where_rules_are_solved(tmp_path, monkeypatch):
    monkeypatch.setattr(Schedule, "workers", lambda *_: 1)
    monkeypatch.setattr(Schedule, "fills_gpus", lambda *_: False)
    study, random = tiny_table(tmp_path), np.random.default_rng(0)
    study.write_text(study.read_text().partition("[model]")[0])
    table = pd.DataFrame(random.integers(2, size=(5000, 2)), columns=["s", "p"])

    def checked(classes, method):
        labels = table.assign(x=random.random(len(table)), y=[f"c{row % classes}" for row in table.index])
        labels.to_csv(tmp_path / "tiny.csv", index=False)
        found = check(Request(study, trials=64, settings={"train.method": method, "metrics.gap": "accuracy"}))
        return np.array([found.expected_seconds, found.expected_bytes])

    networks, rules = (checked(100, name) - checked(2, name) for name in ("alternating", "postprocess"))
    assert (networks > 0).all()
    # Measured with 100 classes: about 9 CPU-seconds a trial, and 0.6 GB more than with few.
    assert 9 / 2 < rules[0] / 64 < 9 * 2
    assert 0.5e9 < rules[1] < 1e9
    assert (rules > 10 * networks).all()


@pytest.mark.parametrize("command", ["check", "worker"])
def test_a_study_that_cannot_fit_into_a_containers_memory_is_refused(command, tmp_path, monkeypatch):
    study = tiny_table(tmp_path)
    room = check(Request(study)).expected_bytes - 1
    monkeypatch.setattr(memory, "total_bytes", lambda: room)
    ran = hpo(command, "--study", study)
    assert (ran.status, "GB of memory for this study" in ran.err) == (2, True)
    assert json.loads(hpo("status", "--format", "json").out) == []


def test_check_refuses_what_a_launch_would(tmp_path):
    ran = hpo("check", "--study", tiny_table(tmp_path), "--set", "data.private=q")
    assert (ran.status, ran.out) == (2, "")
    assert "no column 'q'" in ran.err


@pytest.mark.parametrize("share", [0.5, 0.04])
def test_stray_labels_do_not_hide_a_giveaway(share):
    table = people(3000).assign(outcome=np.where(np.arange(3000) % 100 < 100 * share, "yes", "no"))
    table["reminders"] = np.where(table.outcome == "yes", 0, 1 + table.index % 3)
    table.loc[::97, "outcome"] = "unknown"
    table.to_csv("t.csv", index=False)
    assert drafted("t.csv").drop[-1] == "reminders"


def test_check_assures_only_of_the_people_that_it_knows(tmp_path):
    visits(100, 4).to_csv("t.csv", index=False)
    assert drafted("t.csv").group is None  # It could be a place, and a stated group is trusted.
    assert '# group = "Mitglied"' in (tmp_path / "t.toml").read_text()
    assert "No value of 'Mitglied' lies in two splits." in hpo("check", "--study", "t.toml").out
    assert "each row counts as one" in hpo("check", "--study", "t.toml", "--set", 'data.group=""').out


def test_init_keeps_a_split_that_it_cannot_use_beside_a_score():
    people().assign(fold=np.where(people().sex == "Male", "train", "test"), p=0.5).to_csv(
        "t.csv", index=False
    )
    assert drafted("t.csv", "--score", "p", "--sensitive", "sex").split == "fold"


def test_init_keeps_top_coded_amounts_embeddings_and_durations():
    table, random = people(), np.random.default_rng(0)
    table.assign(
        age=table.age.astype(str).mask(table.age > 60, "over 60"),
        hours=[f"{hours}" if hours < 50 else "50+" for hours in random.integers(1, 60, len(table))],
        e=random.normal(size=(len(table), 3)).tolist(),
        stay=random.integers(1, 900, len(table)).astype("m8[D]"),
    ).to_csv("t.csv", index=False)
    samples = load_samples(drafted("t.csv", "--private", "age"), Path("cache"))
    assert (samples.private.codes[table.age > 60] == 1).all()
    assert {"hours", "e_2", "stay"} <= set(samples.table.select_dtypes("number"))
    assert samples.table.hours.max() == 50


def test_init_knows_north_america_among_its_like():
    people().assign(region=["AS", "EU", "NA", "EU"] * 100).to_csv("t.csv", index=False)
    assert drafted("t.csv", "--sensitive", "region").sensitive.classes == ("AS", "EU", "NA")


AWKWARD = {
    "words among amounts": {"score": ["Exempt"] * 9 + ["about 3", "?!", *people().score[11:]]},
    "a rare N beside a target of Y and N": {"score": ["N", *people().score[1:]], "outcome": ["Y", "N"] * 200},
    "infinity": {"score": [np.inf, *people().score[1:]]},
    "a word among ages": {"age": ["N"] * 20 + ["90+", *people().age[21:]]},
    "stray classes": {"outcome": ["maybe", *people().outcome[1:]], "sex": [*people().sex[1:], "x"]},
    "many classes": {"outcome": np.arange(400) % 10, "sex": np.random.default_rng(0).integers(9, size=400)},
    "a split without one group": {"fold": np.where(people().sex == "Male", "train", "test")},
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_check_accepts_what_init_drafts(kind):
    people().assign(**AWKWARD[kind]).to_csv("t.csv", index=False)
    drafted("t.csv", "--target", "outcome", "--sensitive", "sex", "--private", "age")
    data = check(Request("t.toml")).data
    assert (data.columns, data.rows >= 399) == (("city", "income", "ratio", "score"), True)


def test_init_says_so_if_no_draft_can_run():
    people(6).to_csv("t.csv", index=False)
    assert "cannot run yet" in hpo("init", "t.csv").err


def test_a_census_file_needs_no_edit():
    roles = "--target", "PINCP", "--sensitive", "RAC1P", "--private", "DEYE", "--weight", "PWGTP"
    drafted(real_data("acs") / "ma2018.csv", *roles)
    inputs = set(check(Request("ma2018.toml")).data.columns)
    assert {"AGEP", "EDU", "INDP", "NOC"} <= inputs
    assert not {"PINCP_DECILE", "PWGTP"} & inputs


def pictures(folder, names):
    for number, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (4, 4), (number % 256, number // 256, 0)).save(folder / name)


def test_the_image_column_is_the_one_whose_files_exist_also_through_links(tmp_path):
    pictures(tmp_path / "disk", [f"part_{row % 2}/SCAN_{row}.png" for row in range(200)])
    (work := tmp_path / "work").mkdir()
    (work / "linked").symlink_to(tmp_path / "disk")
    (tmp_path / "disk" / "loop").symlink_to(work)
    table = people(200).assign(
        mask=[f"{row}.png" for row in range(200)], scan=[f"SCAN_{row}" for row in range(200)]
    )
    table.to_csv(work / "t.csv", index=False)
    assert drafted(work / "t.csv").image == "scan"
    assert load_samples(Request("t.toml").resolve().data, tmp_path).images.paths[3].name == "SCAN_3.png"


@pytest.mark.parametrize(("suffix", "said"), [("", "reads the table alone"), (".png", "images are missing")])
def test_images_that_are_not_found_are_not_dropped_in_silence(suffix, said):
    people().assign(image_id=[f"S{row}{suffix}" for row in range(400)]).to_csv("t.csv", index=False)
    assert said in hpo("init", "t.csv").err


def test_a_folder_for_each_class_is_a_study(tmp_path):
    table = people(200).assign(fold=["train", "train", "val", "test"] * 50)
    pictures(
        tmp_path / "scans",
        [f"{r.fold}/{r.outcome}/{r.sex}/{r.age // 50}/{r.Index}.png" for r in table.itertuples()],
    )
    samples = load_samples(drafted("scans"), tmp_path)
    assert (samples.target.classes, samples.sensitive.classes) == (("no", "yes"), ("Female", "Male"))
    assert np.bincount(samples.split).tolist() == [100, 50, 50]
