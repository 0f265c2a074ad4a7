"""Moved. This stays until its last importer has changed."""

from trainers.metrics.attackers import boosted_trees as boosted_trees
