"""Fairwashing audits: how fair could these decisions be made to look, and can a sample be trusted?"""

from hpo.audit.cases import Question
from hpo.audit.check import check_sample
from hpo.audit.explanation import audit_explanation
from hpo.audit.sample import audit_sample

__all__ = ["Question", "audit_explanation", "audit_sample", "check_sample"]
