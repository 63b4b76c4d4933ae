"""Which columns of a table are the token, its features and its label."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from crfcore.features.inputs import Row
from crfcore.io.corpus import Column, Corpus, Options
from crfcore.io.labels import CHOOSE_LABELS, check_label_column, named
from crfcore.io.table import Table
from crfcore.io.text import excerpt, fault
from crfcore.schemes import marks_entities
from crfcore.schemes.grammar import split_tag

# Names in a header, as `_plain` spells them, the likeliest first.
TOKEN_NAMES = ["token", "word", "form", "char", "character", "text", "字", "字符", "词", "词语"]
LABEL_NAMES = ["label", "tag", "nertag", "ner", "nerlabel", "entity", "标签", "标注", "upos", "postag", "pos"]
SENTENCE_NAMES = ["sentenceid", "sentid", "sentenceidx", "sentencenumber", "sentenceno", "sequenceid"]
SENTENCE_NAMES += ["seqid", "sid", "句子编号", "句子id", "sentence", "sent", "sequence", "句子"]

_MAX_GUESSED = 3  # with more columns than this, plain labels are not assumed to be the last


class Choice(NamedTuple):
    token: int
    features: list[int]
    label: int | None


def _plain(name: str) -> str:
    """A column's name with no case, punctuation or plural."""
    return re.sub(r"[\W_]+", "", name.lower()).removesuffix("s")


def find_named(header: Sequence[str] | None, names: Iterable[str]) -> int | None:
    """The column of the first of these names that the header has."""
    have = [_plain(name) for name in header or ()]
    return next((have.index(_plain(name)) for name in names if _plain(name) in have), None)


def corpora(tables: Iterable[Table], options: Options, skipped: Collection[int] = ()) -> Iterator[Corpus]:
    """The chosen columns of each table. The first table settles the choice."""
    choice = None
    for table in tables:
        if not len(table):  # comments after the last sequence
            yield Corpus(table=table)
            continue
        choice = choice or choose(table, options, skipped)
        inputs = [table.column(index) for index in [choice.token, *choice.features]]
        items: list[Any] = inputs[0]
        if choice.features:  # readers give lists; tuples are lighter, for a stream
            rows = zip(*inputs, strict=True)
            items = list(map(Row, rows)) if options.labelled else list(rows)
        corpus = Corpus(table.grouped(items), [], list(map(table.line, table.offsets[:-1])), table=table)
        if "" in inputs[0]:
            raise fault(table.name, table.line(inputs[0].index("")), "the token is missing")
        corpus.taken = f"tokens from {describe(table, choice.token)}"
        if choice.features:
            corpus.taken += f"; features from {' and '.join(describe(table, i) for i in choice.features)}"
        if choice.label is not None:
            labels, where = table.column(choice.label), describe(table, choice.label)
            check_label_column(table, labels, inputs[0], where, options)
            corpus.y = table.grouped(named(labels, options.label_names, table.name, table.line))
            corpus.taken += f"; labels from {where}"
            corpus.label_column = choice.label
        yield corpus


def choose(table: Table, options: Options, skipped: Collection[int] = ()) -> Choice:
    """Follow the options, then the header, then the content."""
    token = _given(table, options.token_column, TOKEN_NAMES)
    free = [index for index in range(table.width) if index not in skipped and any(table.column(index))]
    if not free:
        raise fault(table.name, table.line(0), "the token is missing")
    if len(free) > 1 + options.labelled and free[0] != token and _counts_rows(table, free[0]):
        del free[0]

    label = None
    if options.labelled:
        label = _given(table, options.label_column, () if options.known_labels else LABEL_NAMES)
        if label is None:
            label = _find_labels(table, free, token, options.known_labels)
        if label == token:
            raise ValueError(f"{table.name}: {describe(table, label)} cannot be both tokens and labels")
    if token is None:
        rest = [index for index in free if index != label]
        if not rest:
            raise ValueError(f"{table.name}: expected a token and a label on each line, found one column")
        label_first = not options.labelled and len(rest) > 1 and _holds(table, rest[0], options.known_labels)
        token = rest[label_first]

    if options.feature_columns is not None:
        features = [index_of(table, column) for column in options.feature_columns]
        if label in features:
            raise ValueError(f"{table.name}: {describe(table, label)} cannot be both features and labels")
    elif options.n_columns == 1:
        features = []
    elif label is not None:
        features = [index for index in free if token < index < label]
    else:
        following = [i for i in free if i > token and not _holds(table, i, options.known_labels)]
        features = following[: (options.n_columns or 1) - 1]
    if options.n_columns not in (None, len(features) + 1):
        raise ValueError(
            f"{table.name}: the model takes {options.n_columns} input column(s), but this gives "
            f"{len(features) + 1}; choose them with --token-column and --feature-columns"
        )
    return Choice(token, features, label)


def index_of(table: Table, column: Column) -> int:
    if isinstance(column, str):
        index = find_named(table.header, [column])
        if index is None:
            have = f"has {', '.join(table.header)}" if table.header else "has no header, so give a number"
            raise ValueError(f"{table.name}: no column is named {column!r}; the file {have}")
        return table.header.index(column) if table.header and column in table.header else index
    if not -table.width <= column < table.width:
        raise ValueError(f"{table.name}: there is no {_ordinal(column)} column, only {table.width}")
    return column % table.width


def describe(table: Table, index: int) -> str:
    """A column by its ordinal, which reads the same to those who count from 0 and from 1."""
    values = dict.fromkeys(table.cells[index : 200 * table.width : table.width])
    sample = ", ".join(excerpt(value, 20) for value in list(values)[:3])
    title = f"{excerpt(table.header[index], 20)}: " if table.header else ""
    return f"the {_ordinal(index)} column ({title}{sample})"


def best_match(
    table: Table, candidates: Iterable[int], labels: Collection[str], share: float = 0.5
) -> int | None:
    """The last column with most of these labels, among those where they fill over a share of the rows."""
    known = set(labels)
    types = {tag[1] for tag in map(split_tag, known) if tag and tag[1]}
    shared = {}
    for index in candidates:
        counts = Counter(table.column(index))
        found = [v for v in counts if v in known or (v[1:2] == "-" and v[2:] in types)]
        if sum(counts[value] for value in found) > share * len(table):
            shared[index] = len(found)
    return max(shared, key=lambda index: (shared[index], index), default=None)


def _given(table: Table, column: Column | None, names: Iterable[str]) -> int | None:
    return find_named(table.header, names) if column is None else index_of(table, column)


def _find_labels(table: Table, free: list[int], token: int | None, known: Collection[str]) -> int:
    candidates = [index for index in free if index != token]
    if len(free) < 2:
        raise ValueError(
            f"{table.name}: expected a token and a label on each line, divided by a tab or a space, but "
            f"line {table.line(0)} is {excerpt(table.cells[free[0]])}; for another layout use --format"
        )
    match = best_match(table, candidates, known) if known else None
    if match is None:
        match = find_named(table.header, LABEL_NAMES)
    if match is not None:
        return match
    tagged = [index for index in candidates if _is_scheme(table.column(index))]
    if len(tagged) == 1:
        return tagged[0]
    if len(free) <= _MAX_GUESSED:
        return candidates[-1]
    offered = " or ".join(describe(table, index) for index in (tagged or candidates[-3:]))
    likely = (tagged or candidates)[-1]
    raise ValueError(
        f"{table.name}: which of the {table.width} columns holds the labels, {offered}? {CHOOSE_LABELS}, "
        f"as in --label-column {likely + 1} (label_column={likely})"
    )


def _is_scheme(values: list[str]) -> bool:
    """Whether these are tags. A few typing errors are let through, for the label check to point out."""
    counts = Counter(values)
    tags = [value for value in counts if split_tag(value)]
    return 10 * sum(counts[tag] for tag in tags) >= 9 * len(values) and marks_entities(tags)


def _counts_rows(table: Table, index: int) -> bool:
    """Whether a column goes up by one within sequences."""
    values = table.column(index)
    if not all(value.isdecimal() and len(value) < 19 for value in values):
        return False
    steps = [int(b) - int(a) for numbers in table.grouped(values) for a, b in pairwise(numbers)]
    return 10 * steps.count(1) >= 9 * len(steps) if steps else values[0] in ("0", "1")


def _holds(table: Table, index: int, labels: Collection[str]) -> bool:
    return set(table.column(index)).issubset(labels)


def _ordinal(index: int) -> str:
    n = index + 1 if index >= 0 else -index
    suffix = "th" if n % 100 in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(n % 10, "th")
    return f"{n}{suffix}" if index >= 0 else f"{n}{suffix}-last"
