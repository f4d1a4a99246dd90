"""Corpus statistics, and detection of data problems that would bias a model or its scores."""

from gigr.corpus.audit.counts import CategoryCount, LengthStatistics, SplitAudit
from gigr.corpus.audit.report import Audit, audit

__all__ = ["Audit", "CategoryCount", "LengthStatistics", "SplitAudit", "audit"]
