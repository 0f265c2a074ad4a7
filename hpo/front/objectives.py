"""Which objectives a study has, and what they are called. Every table, plot and sentence reads it here."""

import re
from dataclasses import dataclass
from typing import Literal

from hpo.config.definition import Definition
from hpo.front.words import gap_name, utility_name

Key = Literal["utility", "fairness_gap", "attacker_accuracy"]
"""An objective's field in `Figures`."""


@dataclass(frozen=True)
class Objective:
    key: Key
    topic: str
    word: str
    """Whatever the study measures: "gap"."""
    name: str
    """Short enough for an axis: "TPR gap"."""
    label: str
    """Clear when it stands alone: "true positive rate gap across sex"."""
    definition: str

    @property
    def arrow(self) -> str:
        """Which way is better."""
        return "↑" if self.key == "utility" else "↓"


def objectives_of(definition: Definition) -> dict[Key, Objective]:
    """Utility comes first. A study without a sensitive or a private attribute stores it as one class."""
    found = [_utility(definition)]
    if definition.data.sensitive.class_count > 1:
        found.append(_fairness(definition))
    if definition.data.private.class_count > 1:
        found.append(_privacy(definition))
    return {objective.key: objective for objective in found}


def task_of(definition: Definition) -> str:
    """In one sentence."""
    data, objectives = definition.file.data, objectives_of(definition)
    aims = {
        "verification": "Verify faces",
        "perturbation": "Perturb faces so that they still match",
        "embedding": "Keep embeddings useful",
    }
    parts = [aims.get(definition.file.task, f"Predict {data.target.title}")]
    if "fairness_gap" in objectives:
        parts.append(f"fairly across {data.sensitive.title}")
    if "attacker_accuracy" in objectives:
        parts.append(f"without revealing {private_name(definition)}")
    return f"{', '.join(parts)}."


def private_name(definition: Definition) -> str:
    return definition.file.data.private.title


def spelt_out(text: str) -> str:
    return (
        text.replace("an FPR", "a FPR")
        .replace("TPR", "true positive rate")
        .replace("FPR", "false positive rate")
    )


def _utility(definition: Definition) -> Objective:
    full = utility_name(definition.file)
    name = re.split(r",| \(| at ", full)[0]
    label = spelt_out(re.split(r",| \(| in each| over all", full)[0])
    return Objective("utility", "Utility", "utility", name, label, f"{full}.")


def _fairness(definition: Definition) -> Objective:
    compared, groups = gap_name(definition.file), definition.file.data.sensitive.title
    criterion = re.search(r"\((.*)\)", compared)
    name = f"{criterion[1] if criterion else compared.removeprefix('the ')} gap"
    if definition.file.task == "embedding":
        name = "utility gap"
    label = spelt_out(name)
    if definition.file.data.regression and ", in " in compared:
        name = label = f"standardised {compared.removeprefix('the ').partition(',')[0]} gap"
    meaning = f"the largest difference between groups of {groups} in {compared}."
    return Objective("fairness_gap", "Fairness", "gap", name, f"{label} across {groups}", meaning)


def _privacy(definition: Definition) -> Objective:
    private, several = private_name(definition), bool(definition.file.data.private.each)
    meaning = f"the balanced accuracy of the best attacker trained to infer {private} from a model’s output."
    worst = " Each is attacked apart and the worst counts, on the scale of the one with the fewest classes."
    return Objective(
        "attacker_accuracy",
        "Privacy",
        "attacker",
        "attacker accuracy",
        f"attacker’s balanced accuracy on {private}{', at worst' * several}",
        meaning + worst * several,
    )
