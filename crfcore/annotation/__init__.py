"""Cheaper labelling: what to label next, and which labels are wrong."""

from crfcore.analysis.finding import Finding
from crfcore.annotation.auditing import audit
from crfcore.annotation.suggesting import suggest

__all__ = ["Finding", "audit", "suggest"]
