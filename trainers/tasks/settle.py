"""The last checks before a study is created: those that need both the data and the model."""

from typing import TypeVar

from trainers.data.samples import Labels, Samples, Split
from trainers.errors import InputError
from trainers.metrics.decisions import Judge
from trainers.settings import Setup

S = TypeVar("S", bound=Setup)


def settle(setup: S, samples: Samples) -> S:
    """Refuse what would fail every trial, and decide what is left to the machine.

    For a table this imports no torch. For images it loads the backbone, which downloads its weights once.
    """
    _check_classification(setup, samples)
    if setup.train.precision != "auto":
        return setup
    precision = "bf16" if setup.finetunes and _has_bf16() else "fp32"
    return setup.model_copy(update={"train": setup.train.model_copy(update={"precision": precision})})


def _check_classification(setup: Setup, samples: Samples) -> None:
    if not isinstance(samples.target, Labels):
        raise InputError('Only adversarial debiasing trains a regression. Set train.method = "debias".')
    if setup.data.identities:
        raise InputError('Identities are verified, not classified. Set train.method = "pass".')
    if setup.metrics.utility == "tpr" and len(samples.target.classes) != 2:
        raise InputError(
            f"The TPR needs a target of two classes, and {samples.target.name!r} has "
            f'{len(samples.target.classes)}. Set metrics.utility = "balanced_accuracy".'
        )
    for split in Split.VALIDATION, Split.TEST:
        Judge(samples, samples.rows(split), setup.metrics)
    if setup.data.has_images:
        from trainers.inputs.backbone import Backbone

        Backbone(setup.model)


def _has_bf16() -> bool:
    """In the hardware: emulated, it is slower than fp32."""
    import torch

    if torch.cuda.is_available():
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))
