"""The page of an audit's findings."""

from collections.abc import Callable, Iterable, Sequence
from html import escape

from crfcore.analysis.finding import Finding
from crfcore.io.tokens import token_texts
from crfcore.report.marks import Mark, marked, usual_separator
from crfcore.report.page import Entry, Fault, listing, page

CONTEXT = 30  # tokens on either side
_LEGEND = '<mark class="wrong">as labelled</mark> <mark class="suggested">as suggested</mark>'


def html_findings(
    X: Iterable[Sequence[object]],
    findings: Iterable[Finding],
    *,
    title: str = "Audit",
    separator: str | None = None,
    place: Callable[[int, int], str] = lambda sequence, _: f"#{sequence + 1}",
) -> str:
    """One self-contained page with each finding of `audit` in its context. Save it as UTF-8.

    `X` and `separator` are as for `html_report`. `place` names a position in a sequence, as by its line.
    """
    sentences = [token_texts(sentence) for sentence in X]
    between = usual_separator(sentences) if separator is None else separator

    def entry(finding: Finding) -> Entry:
        given = finding.given_bounds or (finding.start, finding.end)
        first, last = max(min(finding.start, given[0]) - CONTEXT, 0), max(finding.end, given[1]) + CONTEXT

        def row(start: int, end: int, label: str | None, css_class: str) -> str:
            marks = [] if label is None else [Mark(start - first, end - first, str(label), css_class)]
            return marked(sentences[finding.sequence][first:last], marks, between)

        note = f"{finding.kind.replace('_', ' ')}, score {finding.score:.2f}"
        if finding.elsewhere is not None:
            note += f"; labelled so at {place(*finding.elsewhere)}"
        rows = [
            ("given", row(*given, finding.given, "wrong")),
            ("suggested", row(finding.start, finding.end, finding.suggested, "suggested")),
            ("", f'<div class="note">{escape(note)}</div>'),
        ]
        types = [str(label) for label in (finding.given, finding.suggested) if label is not None]
        fault = Fault(finding.kind, types, finding.score)
        return Entry(finding.sequence, place(finding.sequence, finding.start), rows, [fault])

    entries = list(map(entry, findings))
    return page(
        title, [f"<h2>Findings: {len(entries):,}</h2>\n", listing(entries, _LEGEND, likeliest_first=True)]
    )
