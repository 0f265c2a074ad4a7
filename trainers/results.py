"""Moved. This stays until its last importer has changed."""

from trainers.metrics.results import *  # noqa: F403
