"""Tokens and labels written as columns, CSV or running text."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from crfcore.io.columns import index_of
from crfcore.io.conllu import FIELDS
from crfcore.io.corpus import tokens_of
from crfcore.io.dialect import Column
from crfcore.io.segmented import is_segmentation
from crfcore.io.table import DOCUMENT_START, Table
from crfcore.io.text import StrPath, excerpt, name_of, write_text
from crfcore.io.writable import as_text, line_rows, paired, rows_of, unwritable
from crfcore.schemes import to_spans


def write_conll(path: StrPath, X: Iterable[Any], y: Iterable[Any], *, encoding: str = "utf-8") -> None:
    """Write tokens or column rows with their labels, tab-separated."""

    def pieces() -> Iterator[str]:
        for number, rows in line_rows(X, y):
            for position, row in enumerate(rows):
                marked = row[0][0] == "\ufeff" and (len(row[0]) > 1 or number == position == 0)
                if marked or row[0].split()[:1] == [DOCUMENT_START]:
                    raise unwritable(number, position, f"{excerpt(row[0])} would be read as a marker")
            yield "".join("\t".join(row) + "\n" for row in rows) + "\n"

    write_text(path, pieces(), encoding)


def write_conllu(
    path: StrPath,
    X: Iterable[Any],
    y: Iterable[Any],
    *,
    encoding: str = "utf-8",
    label_column: Column = "upos",
    feature_columns: Sequence[Column] = (),
) -> None:
    """Write words with their labels. Column rows need ``feature_columns``, to say where the features go."""
    fields = Table(name_of(path), len(FIELDS), FIELDS)
    places = [index_of(fields, column) for column in ["form", *feature_columns, label_column]]
    if len({0, *places}) <= len(places):
        raise ValueError("the id, the form, each feature and the label need a column of their own")

    def pieces() -> Iterator[str]:
        for _, rows in line_rows(X, y):
            for number, row in enumerate(rows, 1):
                if len(row) != len(places):
                    raise ValueError(
                        f"{len(row) - 2} feature column(s) have no place in CoNLL-U: leave them out with "
                        "--feature-columns none, or place them with feature_columns= in Python"
                    )
                cells = {0: str(number), **dict(zip(places, row, strict=True))}
                yield "\t".join(cells.get(index, "_") for index in range(len(FIELDS))) + "\n"
            yield "\n"

    write_text(path, pieces(), encoding)


def write_csv(path: StrPath, X: Iterable[Any], y: Iterable[Any], *, encoding: str = "utf-8-sig") -> None:
    """Write the columns ``sentence_id``, ``token``, any features and ``label``.

    The default encoding is UTF-8 with the byte-order mark that Excel needs. A cell that a spreadsheet would
    run, such as ``=A1``, gets a ``'`` in front. `read_csv` takes both off.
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


def write_segmented(path: StrPath, X: Iterable[Any], y: Iterable[Any], *, encoding: str = "utf-8") -> None:
    """Write characters as the words that their untyped tags mark."""

    def pieces() -> Iterator[str]:
        for number, items, tags in paired(X, y):
            characters = tokens_of(items)
            if not tags:
                raise ValueError(f"sequence {number} is empty, which only JSON Lines can hold")
            for position, (character, tag) in enumerate(zip(characters, tags, strict=True)):
                if not is_segmentation([tag]):
                    raise unwritable(number, position, f"{excerpt(tag)} is not a tag such as B, M, E or S")
                if character.split() != [character]:
                    raise unwritable(number, position, f"a word cannot hold {excerpt(character)}")
            yield " ".join("".join(characters[span.start : span.end]) for span in to_spans(tags)) + "\n"

    write_text(path, pieces(), encoding)


def write_tagged(
    path: StrPath, X: Iterable[Any], y: Iterable[Any], *, encoding: str = "utf-8", separator: str = "/"
) -> None:
    """Write a sentence a line, as items such as ``word/tag``."""

    def pieces() -> Iterator[str]:
        for number, rows in line_rows(X, y):
            for position, row in enumerate(rows):
                item = separator.join(row)
                if item.split() != [item] or separator in row[-1] or (len(row) > 2 and separator != "|"):
                    raise unwritable(number, position, f"an item cannot hold {excerpt(row)}; use JSON Lines")
            yield " ".join(map(separator.join, rows)) + "\n"

    write_text(path, pieces(), encoding)
