"""What must be said of a model that estimates an attribute, or was fitted to erase one."""

from hpo.config.definition import Definition
from hpo.front.records import Record


def disclosures(definition: Definition, record: Record) -> list[str]:
    """Sentences for the summary, the most important first."""
    return []
