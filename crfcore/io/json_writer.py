"""Records written as JSON: tokens and tags, or texts and spans as an annotation tool imports them."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from crfcore.io.character_spans import is_wide, utf16_offsets
from crfcore.io.dialect import CHOICES
from crfcore.io.json_records import Record
from crfcore.io.text import StrPath, write_text
from crfcore.io.tokens import starts_in
from crfcore.io.writable import rows_of, unwritable
from crfcore.schemes import marks_entities, to_spans

TOOLS = ("doccano", "label-studio")
_UNTYPED = "WORD"  # the tools want a name for every span
_DECLARATIONS = [("offsets", unit) for unit in CHOICES["offsets"]]
_UNSAFE = re.compile(r"[\x85\u2028\u2029\ud800-\udfff]")
_encode = json.JSONEncoder(ensure_ascii=False).encode


def write_jsonl(
    path: StrPath,
    X: Iterable[Any],
    y: Iterable[Any],
    *,
    encoding: str = "utf-8",
    texts: Iterable[str] | None = None,
    tool: str = "doccano",
) -> None:
    """Write ``tokens``, ``tags`` and, for column rows, ``features``.

    Given the ``texts`` that the tokens were split from, write texts and spans for a ``tool`` to import:
    ``"doccano"`` or ``"label-studio"``.
    """
    write_records(path, to_records(X, y, texts, tool), None if texts is None else tool, encoding)


def write_records(
    path: StrPath, records: Iterable[Record], tool: str | None, encoding: str = "utf-8"
) -> None:
    """A record a line. Label Studio wants them in an array."""
    if tool == "label-studio":
        write_text(path, ["[\n", ",\n".join(map(dumps, records)), "\n]\n"], encoding)
    else:
        write_text(path, (dumps(record) + "\n" for record in records), encoding)


def to_records(
    X: Iterable[Any], y: Iterable[Any], texts: Iterable[str] | None, tool: str
) -> Iterator[Record]:
    sources = None if texts is None else list(texts)
    sequences = list(rows_of(X, y))
    labels = list({row[-1] for _, rows in sequences for row in rows})
    has_entities = labels == ["O"] or marks_entities(labels)
    for number, rows in sequences:
        tokens, tags = [row[0] for row in rows], [row[-1] for row in rows]
        if tokens and not isinstance(tokens[0], str):
            raise unwritable(number, 0, "a record needs tokens, and these are numbers; use CSV")
        record: Record = {"tokens": tokens, "tags": tags}
        if sources is not None:
            try:
                starts = starts_in(sources[number], tokens)
            except (IndexError, ValueError):
                raise ValueError(f"the tokens of sequence {number} are not in texts[{number}]") from None
            found = to_spans(tags) if has_entities else [(t, t + 1, tag, None) for t, tag in enumerate(tags)]
            spans = [
                (starts[first], starts[stop - 1] + len(tokens[stop - 1]), label)
                for first, stop, label, _ in found
            ]
            record = span_record(tool, sources[number], spans)
        if rows and len(rows[0]) > 2:
            record["features"] = [row[1:-1] for row in rows]
        yield record


def span_record(tool: str, text: str, spans: Iterable[Sequence[Any]], guessed: bool = False) -> Record:
    """A text with spans, each starting ``(start, end, label)`` in code points, as the tool imports them."""
    triples: list[list[Any]] = [[span[0], span[1], str(span[2]) or _UNTYPED] for span in spans]
    if tool not in TOOLS:
        raise ValueError(f"tool must be one of {', '.join(TOOLS)}, not {tool!r}")
    if tool == "label-studio":  # the names are those of its template for named entities
        values = [
            {"start": start, "end": end, "text": text[start:end], "labels": [label]}
            for start, end, label in triples
        ]
        result = [
            {"from_name": "label", "to_name": "text", "type": "labels", "value": value} for value in values
        ]
        return {"data": {"text": text}, "predictions" if guessed else "annotations": [{"result": result}]}
    if not is_wide(text):
        return {"text": text, "label": triples}
    # doccano counts UTF-16 units. It exports other keys as it got them, so the file can say so.
    units = utf16_offsets(text)
    return {
        "text": text,
        "label": [[units[start], units[end], label] for start, end, label in triples],
        "offsets": "utf-16",
    }


def merged(source: Record, record: Record) -> Record:
    """A new record with the other keys of the one that it was made from."""
    kept = {key: value for key, value in source.items() if (key, value) not in _DECLARATIONS}
    if "data" in record and isinstance(kept.get("data"), dict):
        return kept | record | {"data": kept["data"] | record["data"]}
    if "data" in record:  # Label Studio keeps only what lies under `data`
        return record | {"data": kept | record["data"]}
    return kept | record


def dumps(record: Record) -> str:
    """A record on one line, in a form that UTF-8 can hold."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", _encode(record))
