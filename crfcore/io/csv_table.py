"""CSV: one token a row, with a column that says which sentence it belongs to."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

from crfcore.io.columns import SENTENCE_NAMES, TOKEN_NAMES, corpora, find_named, index_of
from crfcore.io.corpus import Blocks, Column, Corpus, Options, Sequences, whole
from crfcore.io.table import Table, fill
from crfcore.io.text import StrPath, excerpt, fault, name_of, numbered_lines, write_text
from crfcore.io.writable import as_text, from_text, rows_of, unwritable

_DELIMITERS = ",;\t|"
_DOCUMENT_NAMES = ["documentid", "docid", "document", "doc"]
_HEADER_WITHIN = 20
_BATCH_ROWS = 1 << 15


def read_csv(
    path: StrPath,
    *,
    encoding: str = "utf-8",
    sentence_column: Column | None = None,
    token_column: Column | None = None,
    label_column: Column | None = None,
    feature_columns: Sequence[Column] | None = None,
    label_names: Sequence[str] | None = None,
) -> tuple[Sequences, Sequences]:
    """Read a table that commas, semicolons, tabs or bars divide.

    Columns go by name, or count from 0; usual names such as ``sentence_id``, ``word`` and ``tag`` are found
    without. An empty sentence id repeats the one above. ``X`` is as `read_conll` gives it.
    """
    options = Options(encoding, token_column, label_column, feature_columns, sentence_column, label_names)
    corpus = whole(path, scan(name_of(path), options.blocks(path), options))
    return corpus.X, corpus.y


def write_csv(path: StrPath, X: Iterable[Any], y: Iterable[Any], *, encoding: str = "utf-8-sig") -> None:
    """Write the columns ``sentence_id``, ``token``, any features and ``label``.

    The default encoding is UTF-8 with the byte-order mark that Excel needs.
    """

    def pieces() -> Iterator[str]:
        for number, rows in rows_of(X, y):
            if not rows:
                raise ValueError(f"sequence {number} is empty, which only JSON Lines can hold")
            buffer = io.StringIO()
            writer = csv.writer(buffer)
            if number == 0:
                features = [f"feature_{n}" for n in range(1, len(rows[0]) - 1)]
                writer.writerow(["sentence_id", "token", *features, "label"])
            for position, row in enumerate(rows):
                cells = list(map(str, row))
                for cell in cells:
                    if cell.strip(" ") not in (cell, "") or "\r" in cell or "\0" in cell:
                        raise unwritable(number, position, f"CSV cannot hold {excerpt(cell)}; use JSON Lines")
                if not cells[0] or not cells[-1].strip():
                    raise unwritable(number, position, "the token or the label is empty")
                writer.writerow([number + 1, *map(as_text, cells)])
            yield buffer.getvalue()

    write_text(path, pieces(), encoding)


def scan(name: str, blocks: Blocks, options: Options) -> Iterator[Corpus]:
    lines = (line + "\n" for block in blocks for _, line in numbered_lines(*block))
    head = list(islice(lines, _HEADER_WITHIN))
    if not "".join(head).strip():
        return
    delimiter, skip, first = _find_first_row(name, head, options)
    is_data = isinstance(options.sentence_column, int) and not _names_columns(first)
    table = Table(name, len(first), None if is_data else first, delimiter)
    for title in head[:skip]:
        table.note(title[:-1])
    keys = [find_named(table.header, _DOCUMENT_NAMES), _sentence_index(table, options)]
    ids = [index for index in keys if index is not None]
    skip += not is_data
    rows = _rows(name, chain(head[skip:], lines), delimiter, skip)
    batches = (chain([row], islice(rows, _BATCH_ROWS - 1)) for row in rows)
    tables = fill(table, batches, _Sentences(ids, options.labelled).add, options.stream_limit)
    yield from corpora(tables, options, skipped=ids)


def has_header(text: str) -> bool:
    """Whether a text starts as a table with a sentence-id column does."""
    rows = (_cells(text.lstrip().partition("\n")[0], delimiter) for delimiter in _DELIMITERS)
    return any(find_named(row, SENTENCE_NAMES) is not None and _names_columns(row) for row in rows)


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])]
    except csv.Error:
        return []
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _names_columns(row: list[str]) -> bool:
    """A row of data holds its sentence's number; a header holds none."""
    if not any(re.search(r"\d", cell) for cell in row):
        return len(row) > 1
    return find_named(row, SENTENCE_NAMES) is not None and find_named(row, TOKEN_NAMES) is not None


def _find_first_row(name: str, head: list[str], options: Options) -> tuple[str, int, list[str]]:
    """The delimiter, the number of title lines above the table, and the table's first row."""
    wanted = options.sentence_column
    narrowest = 3 if options.labelled else 2
    for skip, line in enumerate(head):
        for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
            row = _cells(line, delimiter)
            if isinstance(wanted, int):
                found = len(row) >= narrowest
            else:
                found = find_named(row, SENTENCE_NAMES if wanted is None else [wanted]) is not None
            if found and len(row) > 1:
                return delimiter, skip, row
    shown = excerpt(next(line for line in head if line.strip()).strip())
    raise ValueError(
        f"{name}: found no header with a {wanted or 'sentence_id'!r} column; the file starts with {shown}. "
        "Give the name or number of the sentence ids with --sentence-column (sentence_column= in Python)"
    )


def _sentence_index(table: Table, options: Options) -> int | None:
    column = options.sentence_column
    return find_named(table.header, SENTENCE_NAMES) if column is None else index_of(table, column)


def _rows(name: str, lines: Iterable[str], delimiter: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line it starts on."""
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    number = skipped + 1
    hint = 'a quotation mark as a token is written """"'
    try:
        for row in reader:
            if any("\n" in cell and cell.count(delimiter) > 1 for cell in row):
                raise fault(name, number, f"a quoted cell runs on over the next rows; {hint}")
            yield number, row
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        raise fault(name, number, f"bad quoting ({error}); {hint}") from None


class _Sentences:
    """Adds rows to a table, and ends a sequence wherever the columns `ids` change."""

    def __init__(self, ids: list[int], check_together: bool) -> None:
        self.ids, self.check_together = ids, check_together
        self.current = ("",) * len(ids)
        self.first_lines: dict[tuple[str, ...], int] = {}

    def add(self, table: Table, rows: Iterable[tuple[int, list[str]]]) -> None:
        for number, row in rows:
            row = [from_text(cell.strip(" ") or cell) for cell in row]
            while len(row) > table.width and not row[-1].strip():
                row.pop()
            if not "".join(row).strip() or row == table.header:
                continue
            if len(row) != table.width:
                problem = f"{len(row)} cell{'s' * (len(row) != 1)} where the table has {table.width}"
                raise fault(table.name, number, f"{problem}: {excerpt(row)}")
            for index, above in zip(self.ids, self.current, strict=True):
                row[index] = row[index].strip() or above
            key = tuple(row[index] for index in self.ids)
            if not key[-1]:
                raise fault(table.name, number, "the sentence id is missing")
            if key != self.current:
                self._start(table, key, number)
            table.add(row, number)

    def _start(self, table: Table, key: tuple[str, ...], number: int) -> None:
        if self.check_together and self.first_lines.setdefault(key, number) != number:
            problem = f"sentence {excerpt(key[-1])} began on line {self.first_lines[key]} and has ended"
            raise fault(table.name, number, f"{problem}; keep its rows together, under an id of its own")
        self.current = key
        table.end_sequence()
