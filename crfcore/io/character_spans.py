"""Spans as annotation tools store them, placed in their text and turned into tags over tokens."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from crfcore.io.dialect import Dialect, advice
from crfcore.io.json_records import dig
from crfcore.io.text import excerpt
from crfcore.io.tokens import starts_in
from crfcore.schemes import from_spans

OVERLAP = "span(s) overlapped a longer one and were left out"
CUT = "span(s) cut a token and were widened to whole tokens"
BLANK = "span(s) held no token and were left out"


class Stored(NamedTuple):
    start: int
    end: int
    label: str
    mention: str | None = None


def stored_spans(value: Any, keys: Sequence[str]) -> Iterator[Stored]:
    """Objects with these keys, lists in their order, or CLUENER's ``{type: {mention: [[start, end]]}}``."""
    if isinstance(value, dict):
        try:
            groups = [(label, mention, value[label][mention]) for label in value for mention in value[label]]
            value = [[*pair, label, mention] for label, mention, pairs in groups for pair in pairs]
        except (TypeError, LookupError):
            expected = "{type: {mention: [[first, last]]}}"
            raise ValueError(f"expected {expected}, found {excerpt(value)}") from None
    for span in value if isinstance(value, list) else [value]:
        if isinstance(span, dict) and span.get("answer") in ("reject", "ignore"):
            continue
        parts = [dig(span, key) for key in keys] if isinstance(span, dict) else span
        if not isinstance(parts, list) or len(parts) not in (3, 4) or None in parts[:2]:
            raise ValueError(f"expected a span with {', '.join(keys[:3])}, found {excerpt(span)}")
        start, end = _offset(parts[0]), _offset(parts[1])
        mention = parts[-1] if min(len(parts), len(keys)) == 4 and isinstance(parts[-1], str) else None
        for label in parts[2] if isinstance(parts[2], list) else [parts[2]]:
            if type(label) not in (str, int) or not str(label).strip():
                raise ValueError(f"the span from {start} to {end} has the label {excerpt(label)}")
            yield Stored(start, end, str(label).strip(), mention)


def _offset(value: Any) -> int:
    if type(value) is int or (type(value) is float and value.is_integer()) or str(value).strip().isdecimal():
        return int(value)
    raise ValueError(f"the offset {excerpt(value)} is not a whole number")


def utf16_offsets(text: str) -> list[int]:
    """The offset in UTF-16 units of each code point, and of the end."""
    return list(accumulate((1 + (character > "\uffff") for character in text), initial=0))


def is_wide(text: str) -> bool:
    """Whether UTF-16 units and code points differ in a text."""
    return max(text, default="") > "\uffff"


def in_code_points(
    spans: Iterable[Stored], text: str, tokens: Sequence[str], ends: str | None, unit: str | None
) -> list[tuple[int, int]]:
    """The bounds of each span under one reading of its offsets; -1 where they point at nothing."""
    bounds = [(span.start, span.end + (ends == "inclusive")) for span in spans]
    if unit == "utf-16" and is_wide(text):
        starts = stops = {offset: index for index, offset in enumerate(utf16_offsets(text))}
    elif unit == "tokens":
        starts = dict(enumerate(starts_in(text, tokens)))
        stops = {index + 1: start + len(tokens[index]) for index, start in starts.items()}
    else:
        return bounds
    return [(starts.get(start, -1), stops.get(end, -1)) for start, end in bounds]


def placed(spans: list[Stored], text: str, tokens: Sequence[str], dialect: Dialect) -> Iterator[Stored]:
    """The spans with offsets that slice the text, each checked against it."""
    bounds = in_code_points(spans, text, tokens, dialect.ends, dialect.offsets)
    for span, (start, end) in zip(spans, bounds, strict=True):
        where, found = f"the offsets {span.start} to {span.end}", text[start:end]
        if span.start == span.end and dialect.ends != "inclusive":
            raise ValueError(f"{where} give nothing; for one character, add {advice('ends', 'inclusive')}")
        if not 0 <= start < end <= len(text):
            raise ValueError(f"{where} are outside the {len(text)} characters")
        # Tools trim mentions, and Label Studio escapes their line breaks.
        if span.mention not in (None, found) and _words(span.mention or "") != _words(found):
            raise ValueError(
                f"{where} give {excerpt(found)}, not the stored {excerpt(span.mention)}. To go by the "
                f"offsets, add {advice('span_keys', list(dialect.span_keys or ())[:3])} and "
                f"{advice('ends', dialect.ends)} and {advice('offsets', dialect.offsets)}"
            )
        yield Stored(start, end, span.label)


def _words(mention: str) -> list[str]:
    return mention.replace("\\n", " ").split()


def to_tags(text: str, tokens: Sequence[str], spans: Iterable[Stored]) -> tuple[list[str], list[str]]:
    """BIO tags, and a remark for each span that could not be kept as it was."""
    starts = starts_in(text, tokens)
    ends = [start + len(token) for start, token in zip(starts, tokens, strict=True)]
    used = bytearray(len(tokens))
    kept, remarks = [], []
    for span in sorted(dict.fromkeys(spans), key=lambda span: (span.start - span.end, span.start)):
        first, stop = bisect_right(ends, span.start), bisect_left(starts, span.end)
        if first >= stop:
            remarks.append(BLANK)
        elif used.find(1, first, stop) >= 0:
            remarks.append(OVERLAP)
        else:
            if starts[first] < span.start or ends[stop - 1] > span.end:
                remarks.append(CUT)
            used[first:stop] = b"\1" * (stop - first)
            kept.append((first, stop, span.label))
    return from_spans(kept, len(tokens), "BIO"), remarks
