#!/bin/bash
#SBATCH --job-name=hpo
#SBATCH --array=0-7
#SBATCH --requeue
#SBATCH --signal=B:USR1@60
#SBATCH --open-mode=append

# Each task of the array is one worker. On the signal, it hands its trials back and requeues itself.
# The database is in the environment, as HPO_STORAGE, so that no password is written here.
set -e

# Load modules and set variables here.

# `hpo launch --template` writes the next line anew: the study's name, then options of `hpo worker`.
arguments=()

exec python -P -m hpo.run.slurm.task "${arguments[@]}"
