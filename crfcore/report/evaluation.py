"""The page of a model's scores and errors."""

import warnings
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from html import escape
from itertools import groupby, takewhile
from operator import attrgetter

import numpy as np

from crfcore._arrays import offsets_of
from crfcore.analysis.curve import precision_recall_curve
from crfcore.analysis.errors import Error, errors_in
from crfcore.analysis.summary import Tokens, conclusions, summarise, tables
from crfcore.io.tokens import token_texts
from crfcore.metrics.alignment import Sequences, align, check_lengths
from crfcore.metrics.counts import COLUMNS, UNTYPED, Counts
from crfcore.metrics.matching import Entities, Matching, are_plain, match_any, spans_of
from crfcore.metrics.spans import entity_rows, holds_spans
from crfcore.report.curve import curve_markup
from crfcore.report.marks import Mark, marked, usual_separator
from crfcore.report.page import Entry, Fault, listing, page, table
from crfcore.schemes import Span, check_scheme
from crfcore.schemes.spans import ordered_spans

_LEGEND = (
    '<mark class="missed">in the gold, not predicted</mark> '
    '<mark class="wrong">predicted, not in the gold</mark>'
)


def html_report(
    X: Iterable[Sequence[object]],
    y_true: Sequences,
    y_pred: Sequences,
    *,
    scheme: str | None = None,
    title: str = "Evaluation",
    separator: str | None = None,
    candidates: Sequences | None = None,
    train: tuple[Tokens, Sequences] | None = None,
    y_other: Sequences | None = None,
) -> str:
    """One self-contained page with the scores and each wrong entity in its sentence. Save it as UTF-8.

    Parameters
    ----------
    X : iterable
        The sentences: strings of characters, lists of tokens, or column rows that start with the token.
    y_true, y_pred : iterable
        Tags or spans; errors can be ordered by the probabilities of spans. Plain labels get token scores and
        each wrong token.
    scheme : str, optional
        Makes the scores strict.
    candidates : iterable, optional
        Spans from a low threshold, for a precision-recall curve and to order the missed entities.
    train : (X_train, y_train), optional
        For the recall on names that it has, and on others.
    y_other : iterable, optional
        A second model's predictions, for a paired test.
    """
    sentences = [token_texts(sentence) for sentence in X]
    gold, predicted = entity_rows(y_true, "y_true"), entity_rows(y_pred, "y_pred")
    offsets = offsets_of(map(len, sentences))
    if len(gold) != len(sentences) or not holds_spans(gold):
        check_lengths("X", offsets, "y_true", offsets_of(map(len, gold)))
    matching = match_any(gold, predicted, scheme)

    overview, plain = f"Sentences: {len(sentences):,}. Tokens: {offsets[-1]:,}.", False
    if not holds_spans(gold) and not holds_spans(predicted):
        aligned = align(gold, predicted)
        overview += f" Token accuracy: {np.mean(aligned.true == aligned.pred):.4f}."
        plain = scheme is None and are_plain(aligned)
    heading = "Token scores" if plain else "Entity scores"
    if scheme is not None:
        heading += f", strict {check_scheme(scheme)}"

    with warnings.catch_warnings(action="ignore"):  # of ill-formed gold, which matching has just given
        other = None if y_other is None else list(y_other)
        summary = summarise(
            gold, predicted, scheme=scheme, plain=plain, X=sentences, train=train, y_other=other
        )
        likely = None if candidates is None else spans_of(list(candidates), "candidates", None, None)
        curve = None if likely is None else precision_recall_curve(gold, likely, scheme=scheme)
    separator = usual_separator(sentences) if separator is None else separator
    entries = _entries(sentences, matching, likely, separator, show_right=not plain)
    body = [
        f"<p>{overview}</p>\n",
        *(f"<p>{escape(line[0].upper() + line[1:])}.</p>\n" for line in conclusions(summary)),
        '<div class="tables">',
        _scores_table(heading, matching.counts()),
        *(table(name, rows[0], rows[1:]) for name, rows in tables(summary)),
        '</div><div class="tables">',
        "" if curve is None else curve_markup(curve),
        f"</div><h2>Sentences with errors: {len(entries):,}</h2>\n",
        listing(entries, _LEGEND if plain else f'{_LEGEND} <mark class="right">correct</mark>'),
    ]
    return page(title, body)


def _scores_table(heading: str, counts: Counts) -> str:
    classes, averages = (
        [[str(name) or UNTYPED, *scores.cells(4)] for name, scores in rows.items()]
        for rows in (counts.by_class(), counts.averages())
    )
    return table(heading, ["", *COLUMNS], classes, averages)


def _entries(
    sentences: list[list[str]],
    matching: Matching,
    candidates: list[list[Span]] | None,
    separator: str | None,
    show_right: bool,
) -> list[Entry]:
    matching = matching._replace(type_names=list(map(str, matching.type_names)))

    def row(n: int, side: Entities, error_class: str) -> str:
        own = np.arange(*np.searchsorted(side.starts, matching.offsets[n : n + 2]))
        own = own if show_right else own[~side.matched[own]]
        try:
            spans = ordered_spans(matching.spans(side, own), len(sentences[n]))
        except ValueError as error:
            raise ValueError(f"sequence {n} cannot be shown: {error}") from None
        classes = ["right" if matched else error_class for matched in side.matched[own].tolist()]
        return marked(sentences[n], list(map(Mark.of, spans, classes)), separator)

    entries = []
    for n, errors in groupby(errors_in(matching), attrgetter("sequence")):
        rows = [("gold", row(n, matching.true, "missed")), ("predicted", row(n, matching.pred, "wrong"))]
        entries.append(
            Entry(
                n,
                f"#{n + 1}",
                rows,
                [_fault(error, None if candidates is None else candidates[n]) for error in errors],
            )
        )
    return entries


def _fault(error: Error, candidates: list[Span] | None) -> Fault:
    """Its probability is the predicted entity's or, where one is missed, the best candidate's there."""
    probability = None
    if error.predicted is not None:
        probability = error.predicted.probability
    elif error.gold is not None and candidates is not None:
        start, end = error.gold[:2]
        last = bisect_left(candidates, end, key=attrgetter("start"))
        there = takewhile(lambda span: span.end > start, (candidates[n] for n in reversed(range(last))))
        probability = max((span.probability or 0 for span in there), default=0)
    return Fault(error.kind, [span.label for span in (error.gold, error.predicted) if span], probability)
