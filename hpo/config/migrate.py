"""Definitions and recipes that earlier releases stored, as this one reads them. The database is unchanged."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

TASKS = {"pass": "verification", "san": "perturbation"}
AIMS = {"san": {"alpha": "matching", "beta": "privacy"}, "debias": {"alpha": "fairness"}}
TRAINED_BY_EPOCHS = "alternating", "debias", "pass", "san"
TRAITS = {"postprocess": {"decides_by_estimates": True}, "matching": {"erases": True}}
FINE_TUNING_DEFAULTS = {"search.lr": [3e-5, 1e-3], "search.adversary_lr": [3e-4, 3e-3], "train.epochs": 8}


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    stored = deepcopy(stored)
    if stored["format"] == 1:
        stored = _from_format_1(stored)
    if stored["format"] <= 2:
        stored = _from_format_2(stored)
    return stored


def upgraded_recipe(stored: Mapping[str, Any], first_method: str) -> dict[str, Any]:
    """Format 1 did not name the study's one method, and format 2 kept some parameters apart in `own`."""
    recipe = {"method": first_method, **stored, **stored.get("own", {})}
    recipe.pop("own", None)
    return recipe


def _from_format_2(stored: dict[str, Any]) -> dict[str, Any]:
    """It knew methods by their names, and could stop trials early. Those still count towards the budget."""
    stored["file"]["search"].pop("early_stopping", None)
    stored["file"].get("source", {}).pop("search.early_stopping", None)
    for name, space in stored["methods"].items():
        cost = "quick" if space.pop("quick", False) else "single"
        if name in TRAINED_BY_EPOCHS:
            cost = "slow" if name == "san" or stored["file"]["model"]["finetune"] else "stacked"
        space |= {"cost": cost, **TRAITS.get(name, {})}
    return stored


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """It had one method, whose ranges stood in [search], and listed the parameters that it did not use."""
    file, unused = stored["file"], stored.pop("unused")
    search, method = file["search"], file["train"]["method"]
    file["data"]["format"] = 1
    file["train"]["task"] = TASKS.get(
        method, "regression" if file["data"]["regression"] else "classification"
    )
    if search["mode"] == "grid" and method in TASKS:
        file["metrics"]["thresholds"] = "per_group"

    if method in TASKS:  # The classes are people, and up to 100 of them were listed by name.
        stored["data"]["target"]["classes"] = []
        stored["data"]["cells"] = [cell | {"target": None} for cell in stored["data"]["cells"]]

    parameters: dict[str, Any] = {
        name: {"low": search[name][0], "high": search[name][1], "log": name != "threshold"}
        for name in ("alpha", "beta", "lr", "adversary_lr", "threshold")
    }
    parameters |= {name: {"values": search[name]} for name in ("adversary_steps", "bottleneck")}
    space = {
        "parameters": {name: domain for name, domain in parameters.items() if name not in unused},
        "aims": AIMS.get(method, {"alpha": "fairness", "beta": "privacy"}),
    }
    # It wrote out every default, so a value that equals one is taken for one.
    decided = [
        key
        for key, default in FINE_TUNING_DEFAULTS.items()
        for table, name in [key.split(".")]
        if file["model"]["finetune"] and file[table][name] == default
    ]
    decided += ["train.precision", *(f"search.{name}" for name in unused)]
    return stored | {"methods": {method: space}, "decided": decided, "reader": None}
