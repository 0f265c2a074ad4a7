"""The figures of docs/papers/grid.md, from a stored grid: python benchmarks/paper.py adult_grid"""

import sys

from hpo.report.grid import Grid
from hpo.study.stored import StoredStudy


def main(name: str) -> None:
    study = StoredStudy.open(name)
    grid = Grid.of(study.front())
    trials = grid.trials
    print(f"{name}: {study.queue.counts()}, {trials['useless'].sum()} useless")
    for objective in grid.keys:
        print(f"\n{objective}, the median on test rows; the baseline has {grid.baseline.estimate(objective)}")
        print(grid.medians(objective).round(3).to_string())
    print()
    for record, contrast in grid.best():
        weights = f"α = {record.recipe.alpha:g}, β = {record.recipe.beta:g}"
        print(f"best {contrast.objective}: {weights}: {contrast.estimate}, {contrast.verdict}")
    for each in grid.correlations():
        print(f"{each.first} with {each.second}: {each.pearson:+.2f}")


if __name__ == "__main__":
    main(sys.argv[1])
