"""What a study's objectives are called in a sentence."""

from trainers.plugins import is_plugin
from trainers.settings import Setup

GAPS = {
    "equalised_odds": "TPR or FPR, whichever differs more (equalised odds)",
    "accuracy": "accuracy",
    "tpr": "TPR",
    "fpr": "FPR",
    "demographic_parity": "the rate of positive decisions (demographic parity)",
}


def utility_name(setup: Setup) -> str:
    if is_plugin(setup.metrics.utility):
        return setup.metrics.utility
    if setup.task == "embedding":
        return (
            "mean balanced accuracy of the probes"
            if setup.data.probes
            else "share of nearest neighbours kept"
        )
    if setup.data.regression:
        return "R²"
    if setup.matches_faces:
        rate = "true match rate" if setup.task == "perturbation" else "verification TPR"
        where = "in each group" if setup.metrics.thresholds == "per_group" else "over all pairs"
        return f"{rate} at an FPR of {setup.metrics.fpr:g} {where}"
    if setup.metrics.utility == "tpr":
        return f"TPR at an FPR of {setup.metrics.fpr:g}"
    name = "AUC" if setup.metrics.utility == "auc" else setup.metrics.utility.replace("_", " ")
    return f"{name}, with all cells weighted equally" if setup.data.balanced else name


def gap_name(setup: Setup) -> str:
    """What the groups differ in."""
    if is_plugin(setup.metrics.gap):
        return setup.metrics.gap
    if setup.task == "embedding":
        return f"the {utility_name(setup)}"
    if setup.data.regression:
        compared = "prediction" if setup.metrics.gap == "demographic_parity" else "error"
        return f"the mean {compared}, in standard deviations of the target"
    return GAPS[setup.metrics.gap]
