"""Run a study as a Slurm job array. The nodes share this machine's files, and its Python."""
