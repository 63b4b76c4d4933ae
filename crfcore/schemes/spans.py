"""Spans, and their spelling as tags."""

import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from crfcore._arrays import Ints
from crfcore.schemes.flat import UNLABELLED, LabelIds
from crfcore.schemes.grammar import PREFIXES, Grammar, check_scheme
from crfcore.schemes.spelling import USUAL, Spelling


class Span(NamedTuple):
    """An entity over the tokens ``start`` to ``end``, exclusive. Equality ignores ``probability``."""

    start: int
    end: int
    label: str
    probability: float | None = None

    def __eq__(self, other: object) -> bool:
        return self[:3] == (other[:3] if isinstance(other, Span) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self[:3])


def to_spans(tags: Sequence[str], scheme: str | None = None) -> list[Span]:
    """The entities of one tag sequence.

    With a scheme, ill-formed entities are left out, with a warning. Without, tags are read as conlleval
    reads them, and every tag but ``O`` is part of an entity.
    """
    grammar, ids, offsets = _read(tags, scheme)
    spans = _as_spans(grammar, *grammar.spans(ids, offsets))
    if scheme is None:
        return spans
    strict = _as_spans(grammar, *grammar.strict_spans(ids, offsets))
    if strict != spans:
        warnings.warn(
            f"left out tags that are ill-formed in scheme {grammar.scheme}, first at position "
            f"{min(set(spans) - set(strict)).start}; scheme=None keeps them",
            stacklevel=2,
        )
    return strict


def from_spans(
    spans: Iterable[Sequence[Any]], length: int, scheme: str, spelling: Spelling = USUAL
) -> list[str]:
    """The tags of ``length`` tokens that hold these spans, each a `Span` or ``(start, end, label)``."""
    scheme = check_scheme(scheme)
    marks = PREFIXES[scheme]
    tags = ["O"] * length
    previous = None
    for span in ordered_spans(spans, length):
        start, end, label, _ = span
        if end - start == 1:
            tags[start] = spelling.tag(marks.only, label)
        else:
            tags[start:end] = [spelling.tag(marks.middle, label)] * (end - start)
            tags[start] = spelling.tag(marks.first, label)
            tags[end - 1] = spelling.tag(marks.last, label)
        if previous and (previous.end, previous.label) == (start, label):
            if scheme == "IOB1":
                tags[start] = spelling.tag("B", label)
            elif scheme == "IOE1":
                tags[start - 1] = spelling.tag("E", label)
        previous = span
    return tags


def ordered_spans(spans: Iterable[Sequence[Any]], length: int) -> list[Span]:
    """The spans from left to right. They must lie within ``length`` tokens and not overlap."""
    ordered = sorted((Span(*span) for span in spans), key=lambda span: span[:2])
    for n, span in enumerate(ordered):
        if not isinstance(span.label, str):
            raise ValueError(f"the label of span {span[:3]} is not a string")
        if not 0 <= span.start < span.end <= length:
            raise ValueError(f"span {span[:3]} is empty or lies outside the {length} tokens")
        if n and span.start < ordered[n - 1].end:
            raise ValueError(f"spans {ordered[n - 1][:3]} and {span[:3]} overlap")
    return ordered


def convert(
    tags: Sequence[str], source: str | None, target: str, spelling: Spelling | None = None
) -> list[str]:
    """One tag sequence in another scheme, spelt as before. Ill-formed entities are kept, as by conlleval."""
    grammar, ids, offsets = _read(tags, source)
    return from_spans(
        _as_spans(grammar, *grammar.spans(ids, offsets)), len(ids), target, spelling or grammar.spelling
    )


def _read(tags: Sequence[str], scheme: str | None) -> tuple[Grammar, Ints, Ints]:
    tags = list(tags)
    index = LabelIds()
    ids, offsets = index.encode([tags])
    if UNLABELLED in ids:
        position = int(ids.argmin())
        raise ValueError(f"expected the tags of one sequence, but position {position} is {tags[position]!r}")
    return Grammar(index.labels, scheme), ids, offsets


def _as_spans(grammar: Grammar, starts: Ints, ends: Ints, types: Ints) -> list[Span]:
    names = [grammar.type_names[n] for n in types.tolist()]
    return list(map(Span, starts.tolist(), ends.tolist(), names))
