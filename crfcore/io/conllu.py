"""CoNLL-U, the ten-column format of Universal Dependencies."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from crfcore.io.columns import best_match, corpora, index_of
from crfcore.io.corpus import Blocks, Column, Corpus, Options, Sequences, whole
from crfcore.io.table import Table, fill
from crfcore.io.text import Block, StrPath, excerpt, fault, name_of, numbered_lines, write_text
from crfcore.io.writable import line_rows

FIELDS = ["id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc"]
_FORM, _UPOS, _XPOS, _DEPREL = map(FIELDS.index, ["form", "upos", "xpos", "deprel"])
_UNIVERSAL_TAG = re.compile("ADJ|ADP|ADV|AUX|[CS]CONJ|DET|INTJ|NOUN|NUM|PART|PRON|PROPN|PUNCT|SYM|VERB|X|_")
NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # a range of words, or an empty node


def read_conllu(
    path: StrPath,
    *,
    encoding: str = "utf-8",
    token_column: Column = "form",
    label_column: Column | None = None,
    feature_columns: Sequence[Column] = (),
) -> tuple[Sequences, Sequences]:
    """Read the words and one annotation: by default ``"upos"``, or ``"xpos"`` if that alone is filled in.

    Range lines and empty nodes are skipped. Other annotations are features only if ``feature_columns``
    names them; an item of ``X`` is then ``[token, *features]``.
    """
    options = Options(encoding, token_column, label_column, feature_columns)
    corpus = whole(path, scan(name_of(path), options.blocks(path), options))
    return corpus.X, corpus.y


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
    places = [index_of(fields, column) for column in [_FORM, *feature_columns, label_column]]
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


def scan(name: str, blocks: Blocks, options: Options) -> Iterator[Corpus]:
    tables = fill(Table(name, len(FIELDS), FIELDS), blocks, _add_block, options.stream_limit)
    first = next(tables, None)
    if first is None:
        return
    token = _FORM if options.token_column is None else options.token_column
    label = options.label_column
    if label is None and options.labelled:
        label = _default_labels(first, options)
    features = options.feature_columns or ()
    options = replace(options, token_column=token, label_column=label, feature_columns=features)
    yield from corpora(chain([first], tables), options)


def _default_labels(table: Table, options: Options) -> int:
    match = best_match(table, [_DEPREL, _XPOS, _UPOS], options.known_labels)
    if match is not None:
        return match
    for index in (_UPOS, _XPOS):
        if set(table.column(index)) != {"_"}:
            return index
    raise ValueError(f"{table.name}: UPOS and XPOS are empty; choose the labels with --label-column")


def column_for(table: Table, labels: Collection[str]) -> int:
    """Where a model's labels go: the column that holds such labels, or else an empty one that suits them."""
    match = best_match(table, [_DEPREL, _XPOS, _UPOS], labels)
    if match is not None:
        return match
    index = _UPOS if all(map(_UNIVERSAL_TAG.fullmatch, labels)) else _XPOS
    if set(table.column(index)) != {"_"}:
        raise ValueError(f"{table.name} has no column for the model's labels; add one with --to columns")
    return index


def _add_block(table: Table, block: Block) -> None:
    for number, line in numbered_lines(*block):
        line = line.strip(" \t\ufeff")
        if not line.strip():
            table.end_sequence()
        elif line[0] == "#":
            table.note(line)
        else:
            _add_row(table, number, line)


def _add_row(table: Table, number: int, line: str) -> None:
    row = [cell.strip(" ") or cell for cell in line.split("\t")] if "\t" in line else line.split()
    if NOT_A_WORD.fullmatch(row[0]):
        table.note(line)
        return
    if len(row) != len(FIELDS):
        raise fault(table.name, number, f"{len(row)} columns where CoNLL-U has 10: {excerpt(line)}")
    if row[0] == "1":
        table.end_sequence()  # even if the blank line was lost
    elif row[0] != str(table.unfinished + 1):
        raise fault(table.name, number, f"expected word number {table.unfinished + 1}, not {excerpt(row[0])}")
    table.add(row, number)
