"""The records of a JSON or JSON Lines file, and the values in them."""

import json
import re
from collections.abc import Iterator
from typing import Any

from crfcore.io.corpus import Blocks, Options
from crfcore.io.text import RecordNumber, excerpt, fault, numbered_lines

Record = dict[str, Any]
Records = list[tuple[int, Record]]

_VALUE = re.compile(r"[^\s\ufeff]")


def batches(name: str, blocks: Blocks, options: Options) -> Iterator[Records]:
    """The records of each block. A file whose first line leaves a value open is parsed whole."""
    blocks = iter(blocks)
    records: Records = []
    started = False
    for first, text in blocks:
        lines = [(number, line) for number, line in numbered_lines(first, text) if _VALUE.search(line)]
        if lines and not started and _is_open(lines[0][1]):
            lines = [(first, text + "".join(rest for _, rest in blocks))]
        started = started or bool(lines)
        for number, line in lines:
            for start, value in _values(name, number, line):
                records += as_records(name, start, value, len(records))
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
        found = []
        for each in (dig(item, path) for item in value if isinstance(item, dict)):
            found += each if isinstance(each, list) else [each]
        return [each for each in found if each is not None] or None
    if not isinstance(value, dict) or path is None:
        return None
    if path in value or "." not in path:
        return value.get(path)
    key, _, rest = path.partition(".")
    return dig(value.get(key), rest)


def _is_pair(value: object) -> bool:
    """spaCy's training examples are ``[text, {"entities": ...}]``."""
    return isinstance(value, list) and list(map(type, value)) == [str, dict]


def _is_open(line: str) -> bool:
    return line.rstrip().endswith(("[", "{", ",", ":")) or line.lstrip().startswith("[{")


def _values(name: str, line: int, text: str) -> Iterator[tuple[int, object]]:
    """The values that follow one another in a text, each with the line on which it starts."""
    first, start, end = line, 0, 0
    while following := _VALUE.search(text, end):
        line += text.count("\n", start, following.start())
        start = following.start()
        try:
            value, end = _decode(text, start)
        except json.JSONDecodeError as error:
            problem = f"not valid JSON at column {error.colno}: {error.msg}"
            raise fault(name, first + error.lineno - 1, problem) from None
        except RecursionError:
            raise fault(name, line, "the JSON is nested too deeply") from None
        except ValueError as error:
            raise fault(name, line, str(error)) from None
        yield line, value


def _without_repeats(pairs: list[tuple[str, Any]]) -> Record:
    """JSON would drop the first value of a repeated key in silence."""
    record = dict(pairs)
    for key, value in pairs if len(record) < len(pairs) else ():
        if record[key] != value:
            raise ValueError(f"the key {excerpt(key)} has two values")
    return record


_decode = json.JSONDecoder(object_pairs_hook=_without_repeats).raw_decode
