import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hpo.output import staged, staged_file
from tests.support.needs import ROOT
from trainers.errors import InputError


def write(folder, files, *, force=False, earlier=(), then=None):
    with staged(folder, force=force, earlier=lambda: [folder / name for name in earlier]) as draft:
        for name, text in files.items():
            (draft / name).write_text(text)
        if then:
            raise then


def write_file(file, text, command="predict", *, force=False):
    with staged_file(file, command, force=force) as draft:
        draft.write_text(text)


def held(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_one_file_in_the_way_stops_them_all_until_forced(tmp_path):
    write(tmp_path, {"b": "mine", "c": "mine"})
    with pytest.raises(InputError, match="--force"):
        write(tmp_path, {"a": "new", "b": "new"})
    assert held(tmp_path) == {"b": "mine", "c": "mine"}
    write(tmp_path, {"a": "new", "b": "new"}, force=True)
    assert held(tmp_path) == {"a": "new", "b": "new", "c": "mine"}


def test_earlier_equal_and_empty_files_need_no_force(tmp_path):
    write(tmp_path, {"earlier": "old", "stale": "old", "equal": "new", "empty": ""})
    files = dict.fromkeys(["earlier", "equal", "empty"], "new")
    write(tmp_path, files, earlier=["earlier", "stale"])
    assert held(tmp_path) == files


@pytest.mark.parametrize("folder", [".", "new/deeper"])
def test_an_interruption_leaves_all_as_it_was(tmp_path, folder):
    write(tmp_path, {"a": "old"})
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / folder, {"a": "half"}, force=True, then=KeyboardInterrupt)
    assert held(tmp_path) == {"a": "old"}


def test_a_link_and_a_private_file_stay_so(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    write(tmp_path, {"link": "new"})
    assert (tmp_path / "link").is_symlink()
    assert ((tmp_path / "real").read_text(), (tmp_path / "real").stat().st_mode & 0o777) == ("new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as threads:
        heard = threads.submit(pipe.read_text)
        write_file(pipe, "rows")
    assert (heard.result(), pipe.is_fifo()) == ("rows", True)


@pytest.mark.parametrize("mode", ["a", "w"])
def test_a_file_that_the_shell_opened_is_written_where_it_stands(tmp_path, mode):
    (file := tmp_path / "all.csv").write_text("earlier ")
    with file.open(mode) as opened:
        (tmp_path / "stdout").symlink_to(descriptor := Path(f"/dev/fd/{opened.fileno()}"))
        write_file(descriptor, "one ")
        write_file(tmp_path / "stdout", "two ", force=True)
        opened.write("last")
    assert file.read_text() == "earlier " * (mode == "a") + "one two last"


def test_a_command_replaces_only_what_it_wrote_itself_and_nobody_changed(tmp_path):
    write_file(file := tmp_path / "page.html", "first", "measure")
    write_file(file, "second", "measure")
    with pytest.raises(InputError, match="--force"):
        write_file(file, "third", "report")
    file.write_text("second, with my notes")
    with pytest.raises(InputError, match="--force"):
        write_file(file, "third", "measure")
    assert file.read_text() == "second, with my notes"
    write_file(file, "third", "report", force=True)
    write_file(file, "fourth", "report")
    assert file.read_text() == "fourth"


@pytest.mark.parametrize("text", ["{", "[]", '{"predict": 3}'])
def test_a_damaged_receipt_proves_nothing(tmp_path, text):
    write_file(file := tmp_path / "p.csv", "first")
    next(tmp_path.glob(".*")).write_text(text)
    with pytest.raises(InputError, match="--force"):
        write_file(file, "second")


def test_a_receipt_reaches_no_file_outside_its_folder(tmp_path):
    (mine := tmp_path / "mine").write_text("first")
    write_file(file := tmp_path / "out" / "p.csv", "first")
    checksums = json.loads((receipt := next(file.parent.glob(".*"))).read_text())["predict"]
    receipt.write_text(
        json.dumps({"predict": dict.fromkeys(["p.csv", "../mine", str(mine)], checksums["p.csv"])})
    )
    write_file(file, "second")
    assert mine.exists()


def test_the_draft_of_a_killed_command_is_removed_and_a_living_ones_is_not(tmp_path):
    killed = (
        "import os, pathlib, sys; from hpo.output import staged\n"
        "with staged(pathlib.Path(sys.argv[1]), force=False): os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", killed, tmp_path / "model"], check=False, cwd=ROOT)
    (left,) = tmp_path.iterdir()
    with staged(tmp_path / "model", force=False) as living:
        (living / "a").write_text("new")
        write(tmp_path / "other", {"b": "new"})
    assert ({path.name for path in tmp_path.iterdir()}, left.exists()) == ({"model", "other"}, False)
    assert held(tmp_path / "model") == {"a": "new"}


def test_force_puts_no_file_in_a_folders_place_nor_the_reverse(tmp_path):
    write(tmp_path / "folder", {"file": "mine"})
    for folder in tmp_path, tmp_path / "folder" / "file":
        with pytest.raises(InputError, match="--out"):
            write(folder, {"folder": "new"}, force=True)
    assert held(tmp_path / "folder") == {"file": "mine"}
