"""Moved. This stays until its last importer has changed."""

from trainers.metrics.attackers import CustomAttacker

OwnAttacker = CustomAttacker
