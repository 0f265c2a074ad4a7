"""`hpo init`: a commented study file for a table."""

import json
import os
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from hpo.data.plan import Plan, plan_for
from trainers.data.read.tables.cells import printable
from trainers.data.read.tables.sizes import uncompressed
from trainers.data.settings import Attribute
from trainers.errors import InputError

ROLES = {
    "target": "What the model predicts",
    "sensitive": "The groups between which it should be fair",
    "private": "What nobody should be able to recover from its output",
}
COLUMNS = {
    "group": ("person", "The person behind each row, who then never lies in two splits."),
    "split": (
        "fold",
        "A column of train, validation and test. Without one, 20% is drawn for each of the last two.",
    ),
    "weight": ("people", "Row weights, such as a survey's, for training and for every figure."),
    "score": ("old_model", 'The probabilities of an existing model, for the method "postprocess" to repair.'),
}
"""Keys that may name a column, each with an example and its meaning."""
RULES = """\
# Each of the next three is a column, or a rule on one:
#   { column = "age", at_least = 60 }    { column = "race", one_of = ["Black", "Asian"] }
#   { column = "findings", contains = "Effusion" }    { combine = ["sex", "race"] } for their combinations
#   { column = "age", at_least = 25, below = 61 }    { column = "sex", names = { 1 = "M", 2 = "F" } }
# The target may be several findings at once: { each = ["Effusion", "Mass"] }"""
MODEL = """
[model]
backbone = "resnet18"  # any timm name
image_size = 128
finetune = false       # true trains the backbone too, which wants a GPU"""
METRICS = """
[metrics]
# utility = "balanced_accuracy"  # or "accuracy", "tpr"
# gap = "equalised_odds"         # or "accuracy", "tpr", "fpr", "demographic_parity", "impact_ratio"
# positive_rate = 0.4            # or costs = { false_positive = 5, false_negative = 1 }
"""
SEARCH = """
[train]
# batch_size = 256
# epochs = 8  # by default as many as suit the number of rows

[search]
trials = 64
seed = 0"""


def write_study(
    table: Path,
    out: Path | None = None,
    *,
    target: str | Sequence[str] | None = None,
    sensitive: str | None = None,
    private: str | None = None,
    group: str | None = None,
    weight: str | None = None,
    score: str | None = None,
    image: str | None = None,
    root: Path | None = None,
    overwrite: bool = False,
    note: Callable[[str], None] = lambda text: None,
) -> Path:
    """Write a study file, by default here and named after the table. Columns not named are guessed.

    `note` is told what the user should know before they open the file.
    """
    out = out or Path(f"{_plain(uncompressed(table).stem)}.toml")
    if out.suffix.lower() != ".toml":
        raise InputError(f"A study file's name ends in .toml, and {out.name!r} does not. Change --out.")
    targets = [target] if isinstance(target, str) else list(dict.fromkeys(target or ()))
    keys = {"sensitive": sensitive, "private": private}
    keys |= {"group": group, "weight": weight, "score": score, "image": image}
    given = {key: name for key, name in keys.items() if name}
    plan = plan_for(table, given, targets, root and root.absolute())
    text = (
        "\n".join(_lines(plan, table, out, guessed=set(ROLES) - {*given, *["target"] * bool(targets)})) + "\n"
    )
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with out.open("w" if overwrite else "x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{out} exists. Name another file with --out, or replace it with --force.") from None
    except OSError as error:
        raise InputError(
            f"{out} cannot be written: {error.strerror}. Name another file with --out."
        ) from None
    for warning in plan.warnings:
        note(warning)
    return out


def _lines(plan: Plan, table: Path, out: Path, guessed: set[str]) -> Iterator[str]:
    image = plan.columns.get("image")
    yield from _comment(f"A study of {table.name}, which has {plan.rows:,} rows. Review it, then run:")
    yield from _comment(f"hpo check --study {out.name}")
    for warning in plan.warnings:
        yield from _comment(warning)
    yield f"name = {_toml(_plain(out.stem))}\n\n[data]"
    yield f"kind = {_toml('images' if image else 'table')}"
    yield f"path = {_toml(_relative(table, out))}"
    if image:
        yield f"image = {_toml(image)}"
        yield f"root = {_toml(_relative(plan.root, out))}  # the folder of images"
    yield f"\n{RULES}"
    for role, choice in plan.choices.items():
        labels, guess = choice.labels, " (A GUESS)" * (role in guessed)
        if choice.each:
            yield f"\n# {ROLES[role]}: several findings. Each leaves out the rows where it is unknown."
            yield f"{role} = {{ each = ["
            yield from (f"    {_attribute(one.attribute)},  # {printable(one.remark)}" for one in choice.each)
            yield "] }"
            continue
        positive = (
            f"; {labels.classes[1]!r} is the positive class"
            if role == "target" and len(labels.classes) == 2
            else ""
        )
        yield ""
        yield from _comment(f"{ROLES[role]}{guess}. {labels.name}: {choice.remark}{positive}.")
        yield f"{role} = {_attribute(choice.attribute)}"
    yield ""
    for key, (example, meaning) in COLUMNS.items():
        yield f"# {meaning}"
        if key == "group" and plan.likely_group:
            yield '# A GUESS: set it only if each value is one person. For a place or a kind, set group = "".'
            example = plan.likely_group
        yield f"{key} = {_toml(plan.columns[key])}" if key in plan.columns else f"# {key} = {_toml(example)}"
    yield "# Further words for a missing value. A word that recurs among amounts is taken for one anyway."
    yield f"missing = {_toml(plan.missing)}" if plan.missing else '# missing = ["unknown", "-999"]'
    yield from [MODEL] if image else _input_lines(plan)
    yield METRICS.rstrip()
    if len(classes := (target := plan.choices["target"]).labels.classes) == 2 and not target.each:
        yield "# The outcome that people want (A GUESS). Where a positive is the harm, name the other class."
        yield f"favourable = {_toml(classes[1])}"
    yield SEARCH


def _input_lines(plan: Plan) -> Iterator[str]:
    yield "\n# Columns that the model must not read: above all, whatever is recorded after the outcome."
    yield "drop = ["
    yield from (f"    {_toml(name)},  # {printable(reason)}" for name, reason in plan.drop.items())
    yield from (f"    # {_toml(name)},  # consider: {printable(why)}" for name, why in plan.doubtful.items())
    yield "]"
    more = f", and {len(plan.inputs) - 60:,} more" if len(plan.inputs) > 60 else ""
    yield from _comment(f"That leaves as inputs: {', '.join(plan.inputs[:60])}{more}.")
    yield '# categorical = ["postcode"]  # inputs whose numbers are codes, not amounts'


def _relative(path: Path, out: Path) -> str:
    """Relative where the two would be moved together, and otherwise absolute."""
    relative = Path(os.path.relpath(path.parent.resolve() / path.name, out.parent.resolve()))
    return (relative if relative.parts.count("..") <= 1 else path.resolve()).as_posix()


def _attribute(attribute: Attribute) -> str:
    keys = attribute.model_dump(exclude_none=True)
    if len(keys) == 1:
        return _toml(attribute.column)
    return "{ " + ", ".join(f"{key} = {_toml(value)}" for key, value in keys.items()) + " }"


def _toml(value: object) -> str:
    """Strings, numbers and lists are written as in JSON, save that TOML forbids a bare DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f").removesuffix(".0")


def _comment(text: str) -> list[str]:
    return textwrap.wrap(
        printable(text), 100, initial_indent="# ", subsequent_indent="# ", break_on_hyphens=False
    )


def _plain(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name).strip("_-")[:80] or "study"
