"""The columns of a table by name or number, and the corpus that the chosen ones make."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from crfcore.features.inputs import Row
from crfcore.io.corpus import Corpus, Options
from crfcore.io.dialect import NONE, Column
from crfcore.io.numbers import numbers
from crfcore.io.table import Table
from crfcore.io.text import excerpt, fault

# Names in a header, as `_plain` spells them, the likeliest first.
TOKEN_NAMES = ["token", "word", "form", "char", "character", "text", "字", "字符", "词", "词语"]
LABEL_NAMES = ["label", "tag", "nertag", "ner", "nerlabel", "entity", "标签", "标注", "upos", "postag", "pos"]
SENTENCE_NAMES = ["sentenceid", "sentid", "sentenceidx", "sentencenumber", "sentenceno", "sequenceid"]
SENTENCE_NAMES += ["seqid", "sid", "句子编号", "句子id", "sentence", "sent", "sequence", "句子"]
SENTENCE_NAMES += ["seq", "seriesid"]
DOCUMENT_NAMES = ["documentid", "docid", "document", "doc"]


def select(table: Table, options: Options) -> Corpus:
    if not len(table):  # comments after the last sequence
        return Corpus(table=table)
    assert options.token_column is not None
    inputs = [index_of(table, column) for column in [options.token_column, *(options.feature_columns or ())]]
    numeric = [index_of(table, column) for column in options.numeric_columns or ()]
    columns: list[list[Any]] = [
        numbers(table, index) if index in numeric else table.column(index) for index in inputs
    ]
    if "" in columns[0]:
        raise fault(table.name, table.line(columns[0].index("")), "the token is missing")
    items = columns[0]
    if len(columns) > 1 or numeric:  # tuples are lighter, and a model knows what it takes
        rows = zip(*columns, strict=True)
        items = list(rows if options.n_columns and not options.labelled else map(Row, rows))
    corpus = Corpus(table.grouped(items), [], list(map(table.line, table.offsets[:-1])), table=table)
    if table.header:
        corpus.input_names = tuple(table.header[index] for index in inputs)
    texts = [index for index in inputs if index not in numeric]
    roles = {"tokens": texts[:1], "features": texts[1:], "numbers": numeric}
    if options.labelled and options.label_column not in (None, NONE):
        corpus.label_column = index_of(table, options.label_column)
        corpus.y = table.grouped(table.column(corpus.label_column))
        roles["labels"] = [corpus.label_column]
    corpus.taken = "; ".join(f"{role} from {_listed(table, each)}" for role, each in roles.items() if each)
    return corpus


def _listed(table: Table, indices: list[int]) -> str:
    shown = " and ".join(describe(table, index) for index in indices[:4])
    return shown if len(indices) <= 4 else f"{shown} and {len(indices) - 4} more"


def find_named(header: Sequence[str] | None, names: Iterable[str]) -> int | None:
    """The column of the first of these names that the header has."""
    plain = list(map(_plain, header or ()))
    for name in names:
        if header and _plain(name) in plain:
            return header.index(name) if name in header else plain.index(_plain(name))
    return None


def index_of(table: Table, column: Column) -> int:
    if isinstance(column, str):
        index = find_named(table.header, [column])
        if index is None:
            have = f"has {', '.join(table.header)}" if table.header else "has no header, so give a number"
            raise ValueError(f"{table.name}: no column is named {column!r}; the file {have}")
        return index
    if not -table.width <= column < table.width:
        raise ValueError(f"{table.name}: there is no {_ordinal(column)} column, only {table.width}")
    return column % table.width


def describe(table: Table, index: int) -> str:
    """A column by its ordinal, which reads the same to those who count from 0 and from 1."""
    sample = ", ".join(excerpt(value, 20) for value in list(dict.fromkeys(table.column(index, 200)))[:3])
    title = f"{excerpt(table.header[index], 20)}: " if table.header else ""
    return f"the {_ordinal(index)} column ({title}{sample})"


def _plain(name: str) -> str:
    """A column's name with no case, punctuation or plural."""
    return re.sub(r"[\W_]+", "", name.lower()).removesuffix("s")


def _ordinal(index: int) -> str:
    n = index + 1 if index >= 0 else -index
    suffix = "th" if n % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(n % 10, "th")
    return f"{n}{suffix}" if index >= 0 else f"{n}{suffix}-last"
