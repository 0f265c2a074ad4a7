"""Which of the user's files go to a cluster, and which packages it must have."""

import subprocess
import sys
from pathlib import Path

import pytest

from hpo.config.request import Request
from hpo.run.kubernetes.code import MOST_BYTES, Code
from hpo.run.kubernetes.job import job_for
from trainers.errors import InputError


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    for name in [name for name in sys.modules if name.startswith("mine")]:
        del sys.modules[name]


def write(files, folder="."):
    for name, source in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source.encode() if isinstance(source, str) else source)


def code_of(source):
    write({"mine.py": source})
    return Code.of("study", {"metrics.utility": "mine:score"})


def test_what_imports_lead_to_is_sent_and_is_enough_to_run_it():
    needed = {
        "mine_a/__init__.py": "from . import b",
        "mine_a/b.py": "import mine_space.c",
        "mine_a/deep/__init__.py": "",
        "mine_a/deep/entry.py": """
from ..b import mine_space
def score():
    from mine_late import two
    return mine_space.c.one + two
if __name__ == "__main__":
    import mine_keys
""",
        "mine_space/c.py": "import mine_a\none = 1",
        "mine_late.py": "# coding: latin-1\ntwo = len('éé')".encode("latin-1"),
    }
    write(needed | dict.fromkeys([".env", "mine_keys.py", "mine_a/keys.py", "mine_a/keys.json"], ""))
    code = Code.of("study", {"metrics.attackers": ["mine_a.deep.entry:score"]})
    assert (set(code.files), code.packages) == (set(needed), [])
    write(code.files, "pod")
    run = sys.executable, "-S", "-c", "from mine_a.deep.entry import score; print(score())"
    assert subprocess.check_output(run, cwd="pod") == b"3\n"


def test_a_script_that_might_be_imported_is_not_run():
    write({"mine_script.py": "open('ran', 'w')\ndef plot(): ..."})
    assert "mine_script.py" in code_of("def show():\n    from mine_script import plot").files
    assert not Path("ran").exists()


def test_only_packages_that_are_sure_to_be_imported_are_required():
    source = """
import json, numpy.linalg
from absent_at_top import thing
try:
    import optional
except ImportError:
    import fallback
if TYPE_CHECKING:
    import stubs
def plot():
    import matplotlib
def helper():
    import absent_in_helper
class Model:
    def plot(self):
        import seaborn
def score():
    return helper(), Model()
"""
    assert code_of(source).packages == ["absent_at_top", "absent_in_helper", "numpy"]


def test_an_installed_package_is_required_and_not_sent():
    settings = {"model.estimator": "fairlearn.reductions:GridSearch", "model.backbone": "hf_hub:timm/x"}
    code = Code.of("study", settings)
    assert (code.files, code.packages) == ({}, ["fairlearn"])


@pytest.mark.parametrize(
    "line",
    [
        "PASSWORD = 'Zq7'",
        "connect(password='Zq7')",
        "# url = 'postgresql://me:Zq7@db/loans'",
        "os.environ['HF_TOKEN'] = 'Zq7aaaaaaaaaaaaaaaaa'",
        "api_key: str = 'Zq7aaaaaaaaaaaaaaaaa'",
        "keys = {'aws_secret_access_key': 'Zq7aaaaaa/aaaaaaaaaa'}",
        f"login('hf_Zq7{'a' * 31}')",
        "pem = '-----BEGIN RSA PRIVATE KEY----- Zq7'",
    ],
)
def test_a_credential_is_refused_and_not_repeated(line):
    with pytest.raises(InputError, match=r"mine\.py, line 2, seems to hold") as refused:
        code_of(f"import os\n{line}")
    assert "Zq7" not in str(refused.value)


def test_what_only_looks_like_a_credential_is_sent():
    source = """
password = os.environ["PASSWORD"]
url = f"postgresql://me:{password}@db:5432/loans"
pad_token, token = "<|endoftext|>", "cls"
secret = "marital_status_of_partner"
"""
    assert code_of(source).files == {"mine.py": source.encode()}


@pytest.mark.parametrize(
    ("source", "message"),
    [("#" * (MOST_BYTES + 1), "at most 5 MB"), ("\ndef score(:", "line 2, is not valid Python")],
    ids=["size", "syntax"],
)
def test_code_that_cannot_be_sent_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        code_of(source)


def test_a_studys_name_cannot_lead_to_another_folder():
    with pytest.raises(InputError, match="may hold only letters"):
        job_for(Request("stored", name="../python"))


def test_a_pod_finds_the_code_of_its_study_alone(monkeypatch):
    write({"first/mine.py": "def fit(rows, alpha): ..."}, "code")
    monkeypatch.setenv("HPO_CODE", str(Path("code").absolute()))
    with pytest.raises(InputError, match=r"cannot be imported.*On Kubernetes"):
        Request("adult", name="second", settings={"train.method": "mine:fit"}).resolve()
    assert Request("adult", name="first", settings={"train.method": "mine:fit"}).resolve().name == "first"
