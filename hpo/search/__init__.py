"""Which trial comes next: the baseline, a cell of the grid, or a proposal of the sampler."""
