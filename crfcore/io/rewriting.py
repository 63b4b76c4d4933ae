"""A table written again in its own format, with its other columns and its comments in their places."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from crfcore.io.dialect import NONE, Dialect
from crfcore.io.table import DOCUMENT_START, Table
from crfcore.io.writable import as_text

Label = str | int


def on_one_line(cells: Sequence[str]) -> Sequence[str]:
    """Cells that cannot break a row."""
    text = cells if isinstance(cells, str) else "".join(cells)
    if "\t" in text or "\n" in text or "\r" in text:
        return [cell.replace("\t", " ").replace("\n", " ").replace("\r", " ") for cell in cells]
    return cells


def relabelled(table: Table, column: int, y: Iterable[Sequence[Label]]) -> Table:
    """The table with these labels in a column."""
    table.cells[column :: table.width] = [str(label) for labels in y for label in labels]
    return table


def rows_as_text(table: Table, separator: str = "\t") -> list[list[str]]:
    """The rows of each sequence."""
    columns = [on_one_line(table.column(index)) for index in range(table.width)]
    rows = columns[0] if table.width == 1 else map(separator.join, zip(*columns, strict=True))
    return table.grouped(list(rows))


def with_notes(lines: list[str], notes: Sequence[tuple[int, str]]) -> str:
    """One sequence: its rows, the lines that lay among them, and the blank line that ends it."""
    if not notes:
        return "\n".join(lines) + "\n\n" if lines else ""
    pieces, done = [], 0
    for position, note in notes:
        pieces += lines[done:position]
        pieces.append(note + "\n" if note.startswith(DOCUMENT_START) else note)
        done = position
    return "\n".join(pieces + lines[done:]) + ("\n\n" if lines else "\n")


def as_columns(table: Table) -> Iterator[str]:
    """CoNLL columns or CoNLL-U."""
    spaced = table.separator == " " and not any(" " in cell for cell in table.cells)
    for number, lines in enumerate([*rows_as_text(table, " " if spaced else "\t"), []]):
        yield with_notes(lines, table.notes.get(number, ()))


def as_csv(
    table: Table, dialect: Dialect, with_header: bool = True, added: Iterable[Sequence[Label]] | None = None
) -> str:
    """CSV, and with `added` one more column."""
    columns = [list(map(as_text, table.column(index))) for index in range(table.width)]
    header = table.header
    if added is not None:
        columns.append([as_text(str(label)) for labels in added for label in labels])
        header = header and [*header, "predicted"]
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=table.separator)
    if with_header:
        buffer.writelines(f"{note}\r\n" for _, note in table.notes.get(0, ()))
        writer.writerows([map(as_text, header)] if header else [])
    for number, rows in enumerate(table.grouped(list(zip(*columns, strict=True)))):
        if dialect.sentence_column == NONE and (number or not with_header):
            writer.writerow([])
        writer.writerows(rows)
    return buffer.getvalue()
