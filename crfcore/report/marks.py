"""Text with marked spans, as HTML."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

from crfcore.io.tokens import gaps, token_texts
from crfcore.metrics.spans import as_span
from crfcore.schemes.spans import Span, ordered_spans

# The last two classes keep a notebook's MathJax away from dollar signs in the text.
CLASSES = "crfcore tex2jax_ignore mathjax_ignore"
_N_COLOURS = 8
TEXT_STYLE = """
.crfcore .text { line-height: 2.1; white-space: pre-wrap; overflow-wrap: anywhere }
.crfcore mark { color: #111; padding: .15em .3em; margin: 0 .1em; border-radius: .3em;
  -webkit-box-decoration-break: clone; box-decoration-break: clone }
.crfcore mark small { margin-inline-start: .4em; font-size: .7em; font-weight: 600; unicode-bidi: isolate;
  white-space: nowrap; user-select: none }
""" + "".join(
    f".crfcore .c{n} {{ background: hsl({(200 + n * 135) % 360} 80% 84%) }}\n" for n in range(_N_COLOURS)
)


class HTML(str):
    """Markup that a notebook shows when it is the value of a cell."""

    def _repr_html_(self) -> str:
        return str(self)


class Mark(NamedTuple):
    start: int
    end: int
    caption: str
    css_class: str

    @classmethod
    def of(cls, span: Span, css_class: str) -> "Mark":
        caption = span.label if span.probability is None else f"{span.label} {span.probability:.2f}".lstrip()
        return cls(span.start, span.end, caption, css_class)


def highlight(
    tokens_or_text: Sequence[object], spans: Iterable[object], *, separator: str | None = None
) -> HTML:
    """A sentence with its spans marked and labelled, as HTML.

    Parameters
    ----------
    tokens_or_text : str or list
        A text, whose spans count characters, or tokens, whose spans count tokens.
    spans : iterable of Span, of Entity or of (start, end, label)
        They may not overlap. A span's probability is shown beside its label.
    separator : str, optional
        What stands between tokens: by default a space, but nothing between characters or Chinese words.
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
    marks = [Mark.of(span, f"c{colours[span.label]}") for span in ordered]
    text = marked(tokens, marks, usual_separator([tokens]) if separator is None else separator)
    return HTML(f'<div class="{CLASSES}"><style>{TEXT_STYLE}</style>{text}</div>')


def usual_separator(sentences: list[list[str]]) -> str | None:
    """None, for words, leaves it to their script."""
    return None if any(len(token) > 1 for tokens in sentences for token in tokens) else ""


def marked(tokens: list[str], marks: list[Mark], separator: str | None) -> str:
    words = [escape(token) for token in tokens]
    for start, end, caption, css_class in marks:
        words[start] = f'<mark class="{css_class}">{words[start]}'
        words[end - 1] += f"<small>{escape(caption)}</small></mark>" if caption else "</mark>"
    text = "".join(escape(gap) + word for gap, word in zip(gaps(tokens, separator), words, strict=True))
    return f'<div class="text" dir="auto">{text}</div>'
