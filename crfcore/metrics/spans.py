"""Entities given as spans, where tags could stand: for each sequence, a list of (start, end, label)."""

from collections.abc import Iterable, Sequence
from operator import index
from typing import Any

from crfcore.schemes import Span
from crfcore.schemes.flat import as_rows


def entity_rows(sequences: Iterable[Any], name: str) -> list[Any]:
    """A list with the tags or the spans of each sequence."""
    rows = as_rows(sequences, name)
    if rows and isinstance(rows[0], tuple) and holds_spans([rows]) and not holds_spans(rows[:1]):
        raise ValueError(
            f"{name} must hold one list of spans for each sequence, but item 0 is {rows[0]!r}: "
            "a level of nesting is missing"
        )
    return rows


def holds_spans(rows: Sequence[Any]) -> bool:
    """Whether these sequences are lists of spans. If all are empty they are, since nothing was found."""
    first = next((next(iter(row)) for row in rows if len(row)), None)
    if first is None:
        return not any(map(len, rows))
    if isinstance(first, tuple | list):  # unless it is a choice of tags
        return bool(first) and not all(isinstance(part, str) for part in first)
    return hasattr(first, "start")


def as_span(value: Any) -> Span:
    """A `Span` from itself, from an `Entity`, or from (start, end, label) with or without a probability."""
    if hasattr(value, "start"):
        return Span(index(value.start), index(value.end), value.label, getattr(value, "probability", None))
    start, end, *rest = value
    return Span(index(start), index(end), *rest)


def checked_spans(row: Sequence[Any], where: str, length: int | None) -> list[Span]:
    """One sequence's distinct spans, in order. They may overlap, but not pass a known `length`."""
    spans = set()
    for value in row:
        try:
            span = as_span(value)
        except (TypeError, ValueError, AttributeError):
            raise ValueError(f"{where}: expected a span, (start, end, label), not {value!r}") from None
        if not isinstance(span.label, str):
            raise ValueError(f"{where}: the label of span {span[:3]} is not a string")
        if not 0 <= span.start < span.end:
            raise ValueError(f"{where}: span {span[:3]} is empty or starts before 0")
        if length is not None and span.end > length:
            raise ValueError(
                f"{where}: span {span[:3]} lies outside the {length} tokens; here, spans must count tokens"
            )
        spans.add(span)
    return sorted(spans, key=lambda span: span[:3])
