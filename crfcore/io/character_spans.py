"""Spans over characters, as annotation tools store them, turned into tags over tokens."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from crfcore.io.text import excerpt
from crfcore.io.tokens import starts_in
from crfcore.schemes import from_spans

OVERLAP = "span(s) overlapped a longer one and were left out"
CUT = "span(s) cut a token and were widened to whole tokens"
BLANK = "span(s) held no token and were left out"

_START_KEYS = ("start", "start_offset", "start_char", "start_idx", "begin")
_END_KEYS = ("end", "end_offset", "end_char", "end_idx")
_LABEL_KEYS = ("label", "type", "labels", "tag", "entity_type", "entity_group", "entity")
_MENTION_KEYS = ("text", "mention", "word", "span", "value", "entity")


class CharacterSpan(NamedTuple):
    start: int
    end: int
    label: str


def parse_spans(stored: Any, text: str) -> list[CharacterSpan]:
    """Spans in any of the dialects, each checked against the text."""
    if isinstance(stored, dict):
        return list(_by_label_and_mention(stored, text))
    if not isinstance(stored, list):
        raise ValueError(f"expected a list of spans, found {excerpt(stored)}")
    spans = []
    for span in stored:
        if isinstance(span, list) and len(span) in (3, 4):
            spans.append(_checked(text, *span))
        elif isinstance(span, dict):
            keys = [
                next((key for key in ks if key in span), "") for ks in (_START_KEYS, _END_KEYS, _LABEL_KEYS)
            ]
            if not all(keys):
                raise ValueError(f"a span needs a start, an end and a label: {excerpt(span)}")
            start, end, label = (span[key] for key in keys)
            mentions = (span[key] for key in _MENTION_KEYS if key not in keys and key in span)
            label = label[0] if isinstance(label, list) and len(label) == 1 else label
            spans.append(_checked(text, start, end, label, next(mentions, None)))
        else:
            raise ValueError(f"expected a span such as [start, end, label], found {excerpt(span)}")
    return spans


def _by_label_and_mention(stored: dict[str, Any], text: str) -> Iterable[CharacterSpan]:
    """CLUENER's ``{label: {mention: [[first, last], ...]}}``, in which the ends are inclusive."""
    for label, mentions in stored.items():
        if not isinstance(mentions, dict) or not all(isinstance(p, list) for p in mentions.values()):
            raise ValueError(f"expected {{mention: [[first, last]]}} under {excerpt(label)}")
        for mention, places in mentions.items():
            for place in places:
                if not isinstance(place, list) or len(place) != 2:
                    raise ValueError(f"expected [first, last] for {excerpt(mention)}, found {excerpt(place)}")
                yield _checked(text, place[0], _offset(place[1]) + 1, label, mention)


def _offset(value: Any) -> int:
    if isinstance(value, str) and value.strip().isdecimal():
        return int(value)
    if type(value) is int or (type(value) is float and value.is_integer()):
        return int(value)
    raise ValueError(f"the offset {excerpt(value)} is not a whole number")


def _checked(text: str, start: Any, end: Any, label: Any, mention: Any = None) -> CharacterSpan:
    start, end = _offset(start), _offset(end)
    if type(label) not in (str, int) or not str(label).strip():
        raise ValueError(f"the span from {start} to {end} has the label {excerpt(label)}")
    if isinstance(mention, str) and text[start:end] != mention:
        raise ValueError(
            f"the offsets {start} to {end} give {excerpt(text[start:end])}, not the stored {excerpt(mention)}"
        )
    if not 0 <= start < end <= len(text):
        raise ValueError(f"the span from {start} to {end} is empty or outside the {len(text)} characters")
    return CharacterSpan(start, end, str(label).strip())


def to_tags(text: str, tokens: Sequence[str], spans: Iterable[CharacterSpan]) -> tuple[list[str], list[str]]:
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
