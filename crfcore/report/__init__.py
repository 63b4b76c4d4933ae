"""HTML: highlighted spans for notebooks, and pages of errors and of findings. All text is escaped."""

from crfcore.report.evaluation import html_report
from crfcore.report.findings import html_findings
from crfcore.report.marks import HTML, highlight

__all__ = ["HTML", "highlight", "html_findings", "html_report"]
