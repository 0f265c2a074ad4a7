import sqlite3
import traceback
from contextlib import closing
from urllib.parse import quote

import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from storage import Counts, StorageError, Unreachable, connect
from storage.address import parse
from tests.support.ports import free_port
from tests.support.postgres import PASSWORD
from tests.support.queues import OBJECTIVES, claim, join

pytestmark = pytest.mark.slow


def test_reading_an_empty_home_creates_nothing(tmp_path):
    database = connect(None, tmp_path / "home")
    assert (database.names(), database.open("toy")) == ([], None)
    assert list(tmp_path.iterdir()) == []


def test_reading_an_empty_postgres_creates_nothing(postgres, tmp_path):
    database = connect(postgres.url, tmp_path)
    assert (database.names(), database.open("toy")) == ([], None)
    assert postgres.sql("SELECT * FROM pg_tables WHERE schemaname = 'public'") == []


def test_creating_a_study_that_exists_leaves_it_unchanged(url, tmp_path):
    home = tmp_path / "a {x} ?home% é"
    join(url, home, budget=8)
    again = connect(url, home).create("toy", {"about": "more"}, 99, {"other": "minimize"})
    assert (again.definition, again.budget) == ({"about": "nothing"}, 8)
    assert again.study.metric_names == list(OBJECTIVES)
    assert connect(url, home).names() == ["toy"]


def test_a_study_deleted_in_the_dashboard_starts_afresh(url, tmp_path):
    queue = join(url, tmp_path)
    queue.fail(claim(queue)[0], "diverged")
    database = connect(url, tmp_path)
    optuna.delete_study(study_name="toy", storage=database.optuna)
    assert database.names() == []
    with pytest.raises(StorageError, match="was deleted"):
        claim(queue)

    fresh = join(url, tmp_path, budget=3)
    assert (fresh.budget, fresh.counts(), fresh.failures()) == (3, Counts(), {})
    with pytest.raises(StorageError, match="was deleted"):
        claim(queue)


def test_another_programs_study_is_left_alone(tmp_path):
    optuna.create_study(storage=f"sqlite:///{tmp_path}/studies.db", study_name="toy")
    with pytest.raises(StorageError, match="another program's study"):
        join(None, tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    join(None, tmp_path)
    with closing(sqlite3.connect(tmp_path / "studies.db")) as connection, connection:
        connection.execute("UPDATE fairfront_studies SET format = 99")
    with pytest.raises(StorageError, match=r"format 99.*Upgrade"):
        connect(None, tmp_path).open("toy")


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "studies.db").write_text("Not a database, but long enough to look for a header in.")
    with pytest.raises(StorageError, match=r"studies\.db: file is not a database"):
        connect(None, tmp_path)


@pytest.mark.parametrize(
    "form",
    [
        "postgres://hpo:{quoted}@{place}",
        "postgresql://hpo:{raw}@{place}",
        " postgresql+psycopg2://hpo:{quoted}@{place}?sslmode=disable\n",
        "postgresql://hpo@{place}?password={quoted}",
        "postgresql://{place}?password={raw}&user=hpo",
    ],
)
def test_every_way_to_write_the_url_connects_and_hides_the_password(postgres, tmp_path, form):
    place = f"127.0.0.1:{postgres.server.port}/{postgres.name}"
    url = form.format(raw=PASSWORD, quoted=quote(PASSWORD, safe=""), place=place)
    queue = join(url, tmp_path)
    database = connect(url, tmp_path)
    assert database.names() == [queue.name]
    assert database.label == f"postgresql://hpo@{place}"
    assert "Zq7" not in database.optuna.url + repr(database.optuna.engine)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("ab1@:/?#&={}[]' é", min_size=1))
def test_any_password_is_read_whole_escaped_or_not(password):
    for typed in password, quote(password, safe=""):
        address = parse(f"postgresql://me:{typed}@db.example:5432/runs?sslmode=require")
        assert address.parameters["password"] == password
        assert address.label == "postgresql://me@db.example:5432/runs"


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("postgresql://hpo:{secret}@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://hpo:{secret}@127.0.0.1:{closed}/postgres", "Connection refused"),
        ("postgresql://hpo:{right}@127.0.0.1:{port}/absent", '"absent" does not exist'),
        ("postgresql://hpo:{secret}/postgres", "not of the form"),
        ("postgresql://hpo:{secret}@127.0.0.1:{port}/postgres?colour=red", "not of the form"),
        ("mysql://hpo:{secret}@127.0.0.1:{closed}/runs", "not of the form"),
        ("hpo:{secret}@127.0.0.1:{closed}", "not of the form"),
    ],
)
def test_a_wrong_url_names_the_cause_and_not_the_password(postgres, tmp_path, form, cause):
    ports = {"port": postgres.server.port, "closed": free_port()}
    url = form.format(secret="Zq7{x}", right=quote(PASSWORD, safe=""), **ports)
    with pytest.raises(StorageError, match=cause) as raised:
        connect(url, tmp_path)
    assert isinstance(raised.value, Unreachable) == (cause == "Connection refused")
    assert "Zq7" not in "".join(traceback.format_exception(raised.value))
    assert "\n" not in str(raised.value)
