"""The finished trials of a study, the Pareto front among them, and picking from it."""
