"""The records of a JSON or JSON Lines file, each with its line."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from crfcore.io.corpus import Blocks
from crfcore.io.text import excerpt, fault, numbered_lines

Record = dict[str, Any]
Records = list[tuple[int, Record]]

_SPACE = re.compile(r"[\s\ufeff]*")


def records_in(name: str, blocks: Blocks) -> Iterator[Records]:
    """The records of each block. A file laid out over lines in another way is parsed whole."""
    blocks, started = iter(blocks), False
    for block in blocks:
        records: Records = []
        for number, line in numbered_lines(*block):
            if line := line.lstrip("\ufeff").strip():
                if not started and (line[-1] in "[{," or line.startswith("[{")):
                    yield list(_document(name, block[0], "".join(text for _, text in chain([block], blocks))))
                    return
                started = True
                records += _document(name, number, line)
        yield records


def _document(name: str, number: int, text: str) -> Iterator[tuple[int, Record]]:
    """The records among the JSON values of a text, and in an array of them, with their lines."""
    position = counted = 0
    in_array = False
    line = number
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", counted, position)
        counted = position
        if in_array and text[position] in ",]":
            in_array = text[position] == ","
            position += 1
        elif not in_array and re.match(r"\[\s*[{\[\]]", text[position : position + 200]):
            in_array = True
            position += 1
        else:
            try:
                value, position = _decode(text, position)
            except json.JSONDecodeError as error:
                problem = f"not valid JSON at column {error.colno}: {error.msg}"
                raise fault(name, number + error.lineno - 1, problem) from None
            except (RecursionError, ValueError):
                raise fault(name, line, "the JSON is nested too deeply, or holds a huge number") from None
            if isinstance(value, list) and len(value) == 2 and isinstance(value[1], dict):
                value = {"text": value[0], **value[1]}  # spaCy's training pairs
            if not isinstance(value, dict):
                raise fault(name, line, f"expected a JSON object, found {excerpt(value)}")
            yield line, value
    if in_array:
        raise fault(name, line, "the array that holds the records does not end")


def _without_repeats(pairs: list[tuple[str, Any]]) -> Record:
    record = dict(pairs)
    return record if len(record) == len(pairs) else _merged(pairs)


def _merged(pairs: list[tuple[str, Any]]) -> Record:
    """A key that is given twice keeps both its lists, where JSON would drop the first in silence."""
    record: Record = {}
    for key, value in pairs:
        earlier = record.get(key)
        if isinstance(earlier, list) and isinstance(value, list) and earlier != value:
            value = earlier + value
        elif isinstance(earlier, dict) and isinstance(value, dict):
            value = _merged([*earlier.items(), *value.items()])
        record[key] = value
    return record


_decode = json.JSONDecoder(object_pairs_hook=_without_repeats).raw_decode
