"""Moved. This stays until its last importer has changed."""

from trainers.tasks import figures_of

figures = figures_of
