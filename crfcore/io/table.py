"""Rows of equal width, grouped into sequences: what every column format is read into."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

from crfcore.io.text import fault

T = TypeVar("T")

DOCUMENT_START = "-DOCSTART-"


@dataclass
class Table:
    """Cells lie in one flat list, row after row, so that a column is a slice."""

    name: str
    width: int
    header: list[str] | None = None
    separator: str = "\t"
    #: The lines that are not rows, such as comments, by sequence: each after so many of its rows.
    notes: dict[int, list[tuple[int, str]]] = field(default_factory=dict)
    #: Where a line is a whole sequence: each line as it was, by its number.
    sources: dict[int, str] = field(default_factory=dict)
    cells: list[str] = field(default_factory=list)
    #: The row at which each sequence starts, then the number of rows in finished sequences.
    offsets: list[int] = field(default_factory=lambda: [0])
    # The first row of each run of rows on consecutive lines, and its line.
    _run_rows: list[int] = field(default_factory=list)
    _run_lines: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.cells) // self.width

    def add(self, cells: list[str], line: int) -> None:
        """Append rows that lie on consecutive lines."""
        self._run_rows.append(len(self.cells) // self.width)
        self._run_lines.append(line)
        self.cells += cells

    def note(self, line: str) -> None:
        self.notes.setdefault(len(self.offsets) - 1, []).append((self.unfinished, line))

    def end_sequence(self) -> None:
        rows = len(self.cells) // self.width
        if rows > self.offsets[-1]:
            self.offsets.append(rows)

    @property
    def unfinished(self) -> int:
        """The number of rows since the last sequence ended."""
        return len(self) - self.offsets[-1]

    def split_off_unfinished(self) -> "Table":
        """Move the unfinished rows to a new table."""
        rest, done = Table(self.name, self.width, self.header, self.separator), self.offsets[-1]
        if notes := self.notes.pop(len(self.offsets) - 1, None):
            rest.notes[0] = notes
        run = bisect_right(self._run_rows, done - 1)
        rest.cells = self.cells[done * self.width :]
        rest._run_rows = [row - done for row in self._run_rows[run:]]
        rest._run_lines = self._run_lines[run:]
        del self.cells[done * self.width :], self._run_rows[run:], self._run_lines[run:]
        return rest

    def column(self, index: int, rows: int | None = None) -> list[str]:
        return self.cells[index : rows and rows * self.width : self.width]

    def grouped(self, values: list[T]) -> list[list[T]]:
        """One value a row, cut into sequences."""
        return [values[start:end] for start, end in pairwise(self.offsets)]

    def line(self, row: int) -> int:
        run = bisect_right(self._run_rows, row) - 1
        return self._run_lines[run] + row - self._run_rows[run]


def fill(
    table: Table, parts: Iterable[T], add: Callable[[Table, T], None], stream_limit: int | None
) -> Iterator[Table]:
    """Add the parts of a file to an empty table, and yield it at the end.

    With `stream_limit`, the most rows that a sequence may have, yield the finished sequences after each part.
    """
    started = False
    for part in parts:
        add(table, part)
        if stream_limit is None:
            continue
        if table.unfinished > stream_limit:
            problem = f"a sequence of more than {stream_limit:,} tokens starts here; divide it into sentences"
            raise fault(table.name, table.line(table.offsets[-1]), problem)
        if len(table.offsets) > 1:
            finished, table = table, table.split_off_unfinished()
            started = True
            yield finished
    table.end_sequence()
    if len(table) or (started and table.notes):
        yield table
