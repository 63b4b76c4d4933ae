"""HTML: highlighted spans for notebooks, and pages of errors and of findings.

All text is escaped, and a page lets no script run but its own, which filters by kind and type.

>>> "PER" in highlight("张三在北京", [(0, 2, "PER"), (3, 5, "LOC")])
True
"""

from crfcore.report.evaluation import html_report
from crfcore.report.findings import html_findings
from crfcore.report.marks import HTML, highlight

__all__ = ["HTML", "highlight", "html_findings", "html_report"]
