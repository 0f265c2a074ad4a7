"""Which changes to the user's code are edits, and that a study refuses them."""

import importlib
import sys
from functools import partial

import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import fbeta_score

from hpo.config.definition import Definition
from hpo.config.file import StudyFile
from tests.support.worked import definition
from trainers import plugins
from trainers.errors import InputError
from trainers.plugins.digest import digest

HELPER = "def scaled(x):\n    return 2 * x\n\ndef spare():\n    return 1\n"
CODE = """
import hpo
import kit.tools
from sklearn.tree import DecisionTreeClassifier as Tree
from kit.tools import scaled

LEAF = 5
OPTIONS = {"splitter": "best"}
OPTIONS.update(max_features=1)
UNUSED = 0
log, calls, count = [], {"n": 0}, 0

class Maker:
    def make(self, depth):
        return Tree(max_depth=depth, min_samples_leaf=LEAF, **OPTIONS)

def attacker():
    return Maker().make(3)

def fit(rows, depth=hpo.Choice(1, 2)):
    global count
    count += 1
    calls["n"] += 1
    OPTIONS["random_state"] = count
    log.append(depth)
    if rows is None:
        return None
    return Maker().make(depth).fit([scaled(x) for x in rows.x], kit.tools.scaled(rows.y))
"""
EDITS = [
    ("Choice(1, 2)", "Choice(1, 3)"),
    ("LEAF = 5", "LEAF = 6"),
    ('"best"', '"random"'),
    ("max_features=1", "max_features=2"),
    ("max_depth=depth", "max_depth=depth + 1"),
    ("rows.x", "rows.weight"),
    ("DecisionTreeClassifier", "ExtraTreeClassifier"),
    ("2 * x", "3 * x"),
]
NO_EDITS = [
    ("    global count\n", '    """Fit a tree."""\n    # A remark.\n\n    global count\n'),
    ("Tree(max_depth=depth, ", "Tree(\n            max_depth=depth,\n            "),
    ("UNUSED = 0", "UNUSED = 1"),
    ("return 1", "return 2"),
    ("import hpo\n", "import hpo, json\n\n\n"),
]


@pytest.fixture
def write(tmp_path, monkeypatch):
    """The user's files, with one change, each time in another folder and imported afresh."""
    monkeypatch.setattr(plugins, "_GIVEN", {})

    def forget():
        for name in "mine", "kit", "kit.tools":
            sys.modules.pop(name, None)

    def write(old="", new=""):
        (folder := tmp_path / str(len(list(tmp_path.iterdir()))) / "kit").mkdir(parents=True)
        (folder / "__init__.py").touch()
        (folder / "tools.py").write_text(HELPER.replace(old, new))
        (folder.parent / "mine.py").write_text(code := CODE.replace(old, new))
        monkeypatch.syspath_prepend(folder.parent)
        forget()
        return code

    yield write
    forget()


def in_a_notebook(code):
    exec(code, cells := {"__name__": "__main__"})
    return plugins.register(cells["fit"])


@pytest.mark.parametrize("name_of", [lambda _: "mine:fit", in_a_notebook], ids=["module", "notebook"])
@pytest.mark.parametrize("change", EDITS + NO_EDITS)
def test_only_what_the_code_computes_with_counts(write, name_of, change):
    before = digest(name_of(write()), "method")
    assert (digest(name_of(write(*change)), "method") != before) == (change in EDITS)


def test_a_notebooks_logs_and_counters_are_no_edit(write):
    before = digest(name := in_a_notebook(write()), "method")
    plugins.resolve(name, "method")(None)
    assert digest(name, "method") == before


def test_a_modules_function_is_the_same_by_name_and_as_an_object(write):
    write()
    named = digest("mine:fit", "method")
    assert digest(plugins.register(importlib.import_module("mine").fit), "method") == named


def closure(factor):
    return lambda y, predicted, sample_weight: factor


def instance(factor):
    class Metric:
        def __init__(self, factor):
            self.factor = factor

    return Metric(factor)


def test_two_objects_of_one_name_are_refused():
    plugins.refuse_namesakes([closure, [closure, instance], "text", 3, 4])
    with pytest.raises(InputError, match="<lambda>"):
        plugins.refuse_namesakes([closure(1), [closure(2)]])


@pytest.mark.parametrize(
    "make", [ExtraTreesClassifier, instance, lambda n: partial(fbeta_score, beta=n), closure]
)
def test_an_objects_arguments_count(monkeypatch, make):
    monkeypatch.setattr(plugins, "_GIVEN", {})
    first, same, other = (digest(plugins.register(make(n)), "metric") for n in (2, 2, 3))
    assert first == same != other


@pytest.mark.parametrize(
    ("tables", "role"),
    [
        ({"train": {"method": "mine:fit"}}, "method"),
        ({"metrics": {"utility": "mine:fit"}}, "metric"),
        ({"metrics": {"gap": "mine:fit"}}, "metric"),
        ({"metrics": {"attackers": ["mine:attacker"]}}, "attacker"),
    ],
)
def test_a_study_refuses_edited_code_in_every_role(write, tables, role):
    write()
    stored = Definition.model_validate_json(definition(settings=tables).model_dump_json())
    write(*NO_EDITS[0])
    stored.admit(stored.file, stored.data)
    write("LEAF = 5", "LEAF = 6")
    with pytest.raises(InputError, match=f"the {role} mine:.* has been edited"):
        stored.admit(stored.file, stored.data)


def test_a_study_refuses_an_edited_backbone(write):
    write()
    stored = definition()
    tables = stored.file.tables()
    tables["data"] |= {"kind": "images", "image": "file"}
    tables["model"]["backbone"] = "mine:fit"
    stored = stored.model_copy(update={"file": StudyFile.checked(tables), "code": {"mine:fit": "another"}})
    with pytest.raises(InputError, match="the backbone mine:fit has been edited"):
        stored.refuse_edited_code()


def test_a_study_without_checksums_resumes_unless_its_ranges_have_changed(write):
    write()
    stored = definition(settings={"train": {"method": "mine:fit"}}).model_copy(update={"code": {}})
    write("LEAF = 5", "LEAF = 6")
    stored.admit(stored.file, stored.data)
    write("Choice(1, 2)", "Choice(1, 3)")
    with pytest.raises(InputError, match="has been edited"):
        stored.admit(stored.file, stored.data)
