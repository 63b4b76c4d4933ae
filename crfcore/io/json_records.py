"""The records of a JSON or JSON Lines file, and the values in them."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any

from crfcore.io.corpus import Blocks, Options
from crfcore.io.text import RecordNumber, excerpt, fault, numbered_lines

Record = dict[str, Any]
Records = list[tuple[int, Record]]


def batches(name: str, blocks: Blocks, options: Options) -> Iterator[Records]:
    """The records of each block. A file whose first line is left open is one value, and is parsed whole."""
    blocks = iter(blocks)
    records: Records = []
    started = False
    for block in blocks:
        for number, line in numbered_lines(*block):
            if not (line := line.lstrip("\ufeff").strip()):
                continue
            if (
                not started
                and line.count("[") + line.count("{") > line.count("]") + line.count("}")
                and line[-1] in "[{,:"
            ):
                yield as_records(
                    name,
                    block[0],
                    _parsed(name, block[0], "".join(text for _, text in chain([block], blocks))),
                )
                return
            records += as_records(name, number, _parsed(name, number, line), len(records))
            started = True
        if records and options.stream_limit:
            yield records
            records = []
    if records:
        yield records


def as_records(name: str, line: int, value: object, before: int = 0) -> Records:
    """A record, or those of an array."""
    in_array = isinstance(value, list) and not _is_pair(value)
    records: Records = []
    for item in value if in_array else [value]:  # type: ignore[attr-defined]
        number = RecordNumber(before + len(records) + 1) if in_array else line
        record = {"text": item[0], **item[1]} if _is_pair(item) else item
        if not isinstance(record, dict):
            raise fault(name, number, f"expected a JSON object, found {excerpt(item)}")
        records.append((number, record))
    return records


def dig(value: Any, path: str | None) -> Any:
    """The value under a key, or a path such as ``data.text``, which goes through each item of a list."""
    if isinstance(value, list):
        found = [dig(item, path) for item in value if isinstance(item, dict)]
        return [
            each
            for item in found
            for each in (item if isinstance(item, list) else [item])
            if each is not None
        ] or None
    if not isinstance(value, dict) or path is None:
        return None
    if path in value or "." not in path:
        return value.get(path)
    key, _, rest = path.partition(".")
    return dig(value.get(key), rest)


def _is_pair(value: object) -> bool:
    """spaCy's training examples are ``[text, {"entities": ...}]``."""
    return isinstance(value, list) and list(map(type, value)) == [str, dict]


def _parsed(name: str, line: int, text: str) -> object:
    try:
        return _decode(text)
    except json.JSONDecodeError as error:
        raise fault(
            name, line + error.lineno - 1, f"not valid JSON at column {error.colno}: {error.msg}"
        ) from None
    except (RecursionError, ValueError) as error:
        raise fault(
            name, line, "the JSON is nested too deeply" if isinstance(error, RecursionError) else str(error)
        ) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> Record:
    """JSON would drop the first value of a repeated key in silence."""
    record = dict(pairs)
    for key, value in pairs if len(record) < len(pairs) else ():
        if record[key] != value:
            raise ValueError(f"the key {excerpt(key)} has two values")
    return record


_decode = json.JSONDecoder(object_pairs_hook=_without_repeats).decode
