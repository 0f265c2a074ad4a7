"""Slurm, through its own commands. None of them needs its accounting database."""

import os
import re
import subprocess
from collections.abc import Mapping

from hpo.run.cluster import ClusterError
from trainers.errors import InputError

_NOT_PASSED_ON = re.compile(
    r"(SQUEUE|SINFO|SCANCEL)_|SLURM_(ARRAY|CPUS|GPUS|JOB|MEM|NTASKS|RESTART|STEP)|CUDA_VISIBLE_DEVICES$"
)
"""The user's own filters would hide jobs, and a new job would mistake this process's share for its own."""


def slurm(*words: str, stdin: str = "", variables: Mapping[str, str] = {}) -> str:
    environment = {name: value for name, value in os.environ.items() if not _NOT_PASSED_ON.match(name)}
    try:
        ran = subprocess.run(
            words,
            input=stdin,
            env=environment | dict(variables),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=120,
        )
    except FileNotFoundError:
        raise InputError(
            f"{words[0]} is not installed here. Launch on the cluster's login node, or leave out --on slurm."
        ) from None
    except subprocess.TimeoutExpired:
        raise ClusterError(f"{words[0]} got no answer. Check `scontrol ping`.") from None
    if ran.returncode:
        # A site's own rules give their reason in a line before Slurm's.
        lines = (re.sub(r"^\w+: (error|fatal): ", "", line) for line in ran.stderr.strip().splitlines())
        raise ClusterError(f"{words[0]} failed: {'. '.join(line.rstrip('.') for line in lines)}.")
    return ran.stdout


def rows(*words: str) -> list[list[str]]:
    """What squeue or sinfo lists."""
    return [line.split() for line in slurm(*words, "--all", "--noheader").splitlines()]
