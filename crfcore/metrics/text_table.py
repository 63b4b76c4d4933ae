"""Tables as aligned text, for a terminal."""

import unicodedata
from collections.abc import Sequence


def aligned_lines(rows: Sequence[Sequence[str]], align: str) -> list[str]:
    """A line for each row. ``align`` has ``<`` or ``>`` for each column."""
    widths = [max(map(display_width, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        padding = " " * (width - display_width(cell))
        return cell + padding if side == "<" else padding + cell

    return ["  ".join(map(padded, row, widths, align)).rstrip() + "\n" for row in rows]


def display_width(text: str) -> int:
    """The terminal columns that a text takes: two for a Chinese character, none for an accent."""
    visible = (c for c in text if unicodedata.category(c) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(c) in ("W", "F") else 1 for c in visible)
