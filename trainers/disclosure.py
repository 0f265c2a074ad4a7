"""Moved. This stays until its last importer has changed."""

from trainers.metrics.results import AttributeEstimate as AttributeEstimate
from trainers.metrics.results import Disclosure as Disclosure
