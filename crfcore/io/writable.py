"""The checks that the writers share: what a format cannot hold is refused by sequence and position."""

import re
from collections.abc import Iterable, Iterator
from numbers import Integral
from typing import Any

from crfcore.features.inputs import Row
from crfcore.io.corpus import Sequences
from crfcore.io.text import excerpt

# What a spreadsheet would run. Signed numbers and bare punctuation are harmless.
_FORMULA = re.compile(r"""'*+"?[\t\r ]*+(?![+-][\d.,]+(?:e[+-]?\d+)?\Z)[=+\-@].*\w""", re.DOTALL)


def as_text(cell: str) -> str:
    """A cell, after an apostrophe if a spreadsheet would take it for a formula."""
    return "'" + cell if _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def paired(X: Iterable[Any], y: Iterable[Any]) -> Iterator[tuple[int, Any, list[Any]]]:
    """Each sequence with its number and its labels, checked for length."""
    X, y = list(X), list(y)
    if len(X) != len(y):
        raise ValueError(f"X has {len(X)} sequences but y has {len(y)}")
    for number, (items, labels) in enumerate(zip(X, y, strict=True)):
        if isinstance(labels, str) or not hasattr(labels, "__len__"):
            raise ValueError(f"y[{number}] is {excerpt(labels)}, not a list: a level of nesting is missing")
        if len(items) != len(labels):
            raise ValueError(f"sequence {number} has {len(items)} tokens but {len(labels)} labels")
        plain = [int(label) if isinstance(label, Integral) else label for label in labels]
        for position, label in enumerate(plain):
            if not isinstance(label, str | int):
                raise unwritable(number, position, f"a label is a string or an integer, not {label!r}")
        yield number, items, plain


def rows_of(X: Iterable[Any], y: Iterable[Any]) -> Iterator[tuple[int, Sequences]]:
    """Each sequence as rows of equal width: the token, any features, then the label."""
    width = None
    for number, items, labels in paired(X, y):
        rows = []
        for position, (item, label) in enumerate(zip(items, labels, strict=True)):
            cells = [item] if isinstance(item, str | dict) or not isinstance(item, Iterable) else list(item)
            allowed = (str, float) if isinstance(item, Row) else str
            if not cells or not all(isinstance(cell, allowed) for cell in cells):
                raise unwritable(number, position, f"{excerpt(item)} is not a token or a row of strings")
            width = width or len(cells)
            if len(cells) != width:
                raise unwritable(number, position, f"{len(cells)} columns where earlier rows have {width}")
            rows.append([*cells, label])
        yield number, rows


def line_rows(X: Iterable[Any], y: Iterable[Any]) -> Iterator[tuple[int, list[list[str]]]]:
    """As `rows_of`, for formats with one token a line: refuses what would not read back the same."""
    for number, rows in rows_of(X, y):
        if not rows:
            raise ValueError(f"sequence {number} is empty, which only JSON Lines can hold")
        for position, row in enumerate(rows):
            row[:] = map(str, row)
            for cell in row:
                if not cell or any(c in cell for c in "\t\n\r\0") or cell.strip(" ") not in (cell, ""):
                    raise unwritable(
                        number, position, f"a column cannot hold {excerpt(cell)}; use JSON Lines"
                    )
            if row[-1].isspace():
                raise unwritable(number, position, "the label is blank")
        yield number, rows


def unwritable(sequence: int, position: int, problem: str) -> ValueError:
    return ValueError(f"sequence {sequence}, position {position}: {problem}")
