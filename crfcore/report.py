"""HTML: highlighted spans for notebooks, and a page of scores and errors. All text is escaped."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np

from crfcore._arrays import offsets_of
from crfcore.io.tokens import token_texts
from crfcore.metrics.alignment import Aligned, Sequences, align, check_lengths
from crfcore.metrics.counts import COLUMNS, UNTYPED, Counts, Scores
from crfcore.metrics.matching import Entities, match_tags
from crfcore.metrics.spans import as_span
from crfcore.metrics.tokens import count_tokens, errors_per_sequence
from crfcore.schemes import check_scheme
from crfcore.schemes.detection import likely_schemes
from crfcore.schemes.spans import ordered_spans

__all__ = ["HTML", "highlight", "html_report"]

# The last two classes keep a notebook's MathJax away from dollar signs in the text.
_CLASSES = "crfcore tex2jax_ignore mathjax_ignore"
_N_COLOURS = 8
_TEXT_STYLE = """
.crfcore .text { line-height: 2.1; white-space: pre-wrap; overflow-wrap: anywhere }
.crfcore mark { color: #111; padding: .15em .3em; margin: 0 .1em; border-radius: .3em;
  -webkit-box-decoration-break: clone; box-decoration-break: clone }
.crfcore mark small { margin-inline-start: .4em; font-size: .7em; font-weight: 600; unicode-bidi: isolate;
  white-space: nowrap; user-select: none }
""" + "".join(
    f".crfcore .c{n} {{ background: hsl({(200 + n * 135) % 360} 80% 84%) }}\n" for n in range(_N_COLOURS)
)
_PAGE_STYLE = """
:root { color-scheme: light dark }
body { font: 16px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.6em; overflow-wrap: anywhere }
h2 { font-size: 1.2em; margin-top: 1.8em }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15em .8em; text-align: right }
th:first-child { text-align: left; padding-left: 0 }
tbody { border-top: 1px solid #888 }
tbody th { font-weight: normal }
section { display: grid; grid-template-columns: 4em 5.5em 1fr; align-items: baseline; padding: .6em 0;
  border-top: 1px solid #8884; content-visibility: auto; contain-intrinsic-size: auto 6em }
section > a { grid-row: span 2 }
section > a, section > span { color: inherit; opacity: .65; font-size: .85em; text-decoration: none }
mark.right { background: #e6e6e6 }
mark.missed { background: #ffdf8e; border-bottom: 2px dashed #8a6100 }
mark.wrong { background: #ffc2c2; border-bottom: 2px solid #b00020 }
"""
_LEGEND = (
    '<mark class="missed">in the gold, not predicted</mark> '
    '<mark class="wrong">predicted, not in the gold</mark>'
)


class HTML(str):
    """Markup that a notebook shows when it is the value of a cell."""

    def _repr_html_(self) -> str:
        return str(self)


class _Mark(NamedTuple):
    start: int
    end: int
    caption: str
    css_class: str


def highlight(
    tokens_or_text: Sequence[Any], spans: Iterable[Sequence[Any]], *, separator: str | None = None
) -> HTML:
    """A sentence with its spans marked and labelled, as HTML.

    Parameters
    ----------
    tokens_or_text : str or list
        A text, whose spans count characters, or tokens, whose spans count tokens.
    spans : iterable of Span, of Entity or of (start, end, label)
        They may not overlap. A span's probability is shown beside its label.
    separator : str, optional
        What stands between tokens: by default a space, or nothing if all tokens are single characters.
    """
    tokens = token_texts(tokens_or_text)
    ordered = ordered_spans(map(as_span, spans), len(tokens))
    # A label has the same colour in every sentence, unless another label here has taken it.
    colours: dict[str, int] = {}
    for label in sorted({span.label for span in ordered}):
        own = sum(map(ord, label))
        free = (
            c % _N_COLOURS for c in range(own, own + _N_COLOURS) if c % _N_COLOURS not in colours.values()
        )
        colours[label] = next(free, own % _N_COLOURS)
    marks = [
        _Mark(start, end, label if p is None else f"{label} {p:.2f}".lstrip(), f"c{colours[label]}")
        for start, end, label, p in ordered
    ]
    text = _marked(tokens, marks, _separator([tokens]) if separator is None else separator)
    return HTML(f'<div class="{_CLASSES}"><style>{_TEXT_STYLE}</style>{text}</div>')


def html_report(
    X: Iterable[Sequence[Any]],
    y_true: Sequences,
    y_pred: Sequences,
    *,
    scheme: str | None = None,
    title: str = "Evaluation",
    separator: str | None = None,
) -> str:
    """One self-contained page with the scores and each wrong entity in its sentence. Save it as UTF-8.

    ``X`` holds the sentences: strings of characters, lists of tokens, or lists of column rows that start with
    the token. ``scheme`` makes the scores strict. Plain labels get token scores and each wrong token.
    """
    sentences = [token_texts(sentence) for sentence in X]
    aligned = align(y_true, y_pred)
    check_lengths("X", offsets_of(map(len, sentences)), "y_true", aligned.offsets)
    errors, token_counts = errors_per_sequence(aligned), count_tokens(aligned)
    summary = f"Sentences: {len(sentences):,}. Tokens: {len(aligned.true):,}. "
    summary += f"Token accuracy: {token_counts.average('micro').f1:.4f}."

    if scheme is None and not likely_schemes(aligned.true, aligned.offsets, aligned.labels):
        heading, legend, counts = "Token scores", _LEGEND, token_counts
        wrong = np.flatnonzero(aligned.true != aligned.pred)
        unmatched = np.zeros(len(wrong), np.bool_)
        true, pred = (
            Entities(wrong, wrong + 1, ids[wrong], unmatched) for ids in (aligned.true, aligned.pred)
        )
        names = [str(label) for label in aligned.labels]
    else:
        heading = "Entity scores" if scheme is None else f"Entity scores, strict {check_scheme(scheme)}"
        legend = f'{_LEGEND} <mark class="right">correct</mark>'
        true, pred, names, _ = matching = match_tags(aligned, scheme)
        counts = matching.counts()

    separator = _separator(sentences) if separator is None else separator
    sections = []
    for n in np.flatnonzero(errors).tolist():
        gold_marks, pred_marks = (
            _marks(true, names, aligned, n, "missed"),
            _marks(pred, names, aligned, n, "wrong"),
        )
        if gold_marks != pred_marks:
            sections.append(
                f'<section id="s{n + 1}"><a href="#s{n + 1}">#{n + 1}</a>'
                f"<span>gold</span>{_marked(sentences[n], gold_marks, separator)}"
                f"<span>predicted</span>{_marked(sentences[n], pred_marks, separator)}</section>\n"
            )
    return f"""<!DOCTYPE html>
<html><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(title)}</title>
<style>{_TEXT_STYLE}{_PAGE_STYLE}</style></head>
<body class="{_CLASSES}">
<h1>{escape(title)}</h1>
<p>{summary}</p>
<h2>{heading}</h2>
{_table(counts)}
<h2>Sentences with errors: {len(sections):,}</h2>
{f'<p class="text">{legend}</p>' if sections else ""}
{"".join(sections)}</body></html>
"""


def _marks(entities: Entities, names: list[str], aligned: Aligned, n: int, error_class: str) -> list[_Mark]:
    """The entities of sequence ``n``."""
    offset = int(aligned.offsets[n])
    first, last = np.searchsorted(entities.starts, aligned.offsets[n : n + 2])
    return [
        _Mark(start - offset, end - offset, names[kind], "right" if matched else error_class)
        for start, end, kind, matched in zip(
            *(column[first:last].tolist() for column in entities), strict=True
        )
    ]


def _separator(sentences: list[list[str]]) -> str:
    return " " if any(len(token) > 1 for tokens in sentences for token in tokens) else ""


def _marked(tokens: list[str], marks: list[_Mark], separator: str) -> str:
    words, separator = [escape(token) for token in tokens], escape(separator)
    pieces, done = [], 0
    for start, end, caption, css_class in marks:
        small = f"<small>{escape(caption)}</small>" if caption else ""
        pieces += words[done:start]
        pieces.append(f'<mark class="{css_class}">{separator.join(words[start:end])}{small}</mark>')
        done = end
    return f'<div class="text" dir="auto">{separator.join(pieces + words[done:])}</div>'


def _table(counts: Counts) -> str:
    def body(rows: dict[Any, Scores]) -> str:
        lines = (
            f"<tr><th>{escape(str(name) or UNTYPED)}</th><td>{'</td><td>'.join(scores.cells(4))}</td></tr>\n"
            for name, scores in rows.items()
        )
        return f"<tbody>\n{''.join(lines)}</tbody>"

    head = f"<thead><tr><th></th><th>{'</th><th>'.join(COLUMNS)}</th></tr></thead>"
    return f"<table>{head}{body(counts.by_class())}{body(counts.averages())}</table>"
