"""Moved. This stays until its last importer has changed."""

from trainers.metrics.certificate import Certificate as Certificate
