"""CSV: one token a row, with a column that says which sentence it belongs to."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from crfcore.io.columns import DOCUMENT_NAMES, find_named, index_of
from crfcore.io.corpus import Blocks, Options
from crfcore.io.dialect import NONE
from crfcore.io.table import Table, fill
from crfcore.io.text import excerpt, fault, numbered_lines
from crfcore.io.writable import from_text

_BATCH_ROWS = 1 << 15


def tables(name: str, blocks: Blocks, options: Options) -> Iterator[Table]:
    table = Table(name, options.width or 1, separator=options.delimiter)
    lines = (line + "\n" for block in blocks for _, line in numbered_lines(*block))
    for title in islice(lines, options.skip_lines or 0):
        table.note(title[:-1])
    rows = _rows(name, lines, table.separator, options.skip_lines or 0)
    for _, header in islice(rows, bool(options.header)):
        table.header = [from_text(cell.strip()) for cell in header[: table.width]]
    ids = [] if options.sentence_column in (None, NONE) else [index_of(table, options.sentence_column)]
    if ids and (document := find_named(table.header, DOCUMENT_NAMES)) is not None:
        ids.insert(0, document)
    sentences = _Sentences(ids, options)
    batches = (chain([row], islice(rows, _BATCH_ROWS - 1)) for row in rows)
    return fill(table, batches, sentences.add, options.stream_limit)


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
    """Adds rows to a table. A sequence ends where the columns `ids` change or, with none, at a blank line."""

    def __init__(self, ids: list[int], options: Options) -> None:
        self.ids, self.check_together = ids, options.labelled
        # Among numbers with no labels, a row of empty cells is a missing reading.
        may_lack_labels = options.label_column == NONE or options.labels_optional or not options.labelled
        self.keeps_gaps = may_lack_labels and not ids
        self.current = ("",) * len(ids)
        self.first_lines: dict[tuple[str, ...], int] = {}

    def add(self, table: Table, rows: Iterable[tuple[int, list[str]]]) -> None:
        for number, row in rows:
            row = [from_text(cell.strip(" ") or cell) for cell in row]
            while len(row) > table.width and not row[-1].strip():
                row.pop()
            is_gap = self.keeps_gaps and len(row) == table.width
            if not ("".join(row).strip() or is_gap) or row == table.header:
                if not self.ids:
                    table.end_sequence()
                continue
            if len(row) != table.width:
                problem = f"{len(row)} cell{'s' * (len(row) != 1)} where the table has {table.width}"
                raise fault(table.name, number, f"{problem}: {excerpt(row)}")
            for index, above in zip(self.ids, self.current, strict=True):
                row[index] = row[index].strip() or above
            key = tuple(row[index] for index in self.ids)
            if key and not key[-1]:
                raise fault(table.name, number, "the sentence id is missing")
            if key != self.current:
                if self.check_together and self.first_lines.setdefault(key, number) != number:
                    problem = f"sentence {excerpt(key[-1])} began on line {self.first_lines[key]}"
                    remedy = "keep its rows together, under an id of its own"
                    raise fault(table.name, number, f"{problem} and has ended; {remedy}")
                self.current = key
                table.end_sequence()
            table.add(row, number)
