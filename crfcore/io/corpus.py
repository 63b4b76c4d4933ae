"""What the readers are asked and what they give back."""

import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import accumulate, chain
from typing import Any

from crfcore.features.inputs import Attributes, Input, Lengths, Tokens
from crfcore.features.number_extractor import Measurements, numeric_cells
from crfcore.io.dialect import Dialect
from crfcore.io.table import Table
from crfcore.io.text import Block
from crfcore.io.tokens import joined, starts_in
from crfcore.text import Tokenizer

Sequences = list[list[Any]]
Blocks = Iterable[Block]

#: The longest line, in characters, and the longest sequence, in tokens, of a file without labels.
MAX_STREAMED = 2_000_000


@dataclass(frozen=True, kw_only=True)
class Options(Dialect):
    """A dialect, and what the data is for."""

    labelled: bool = True
    #: A file with labels is one corpus unless it is streamed, as many smaller ones.
    streamed: bool = False
    block_bytes: int | None = None
    #: Whether a table of nothing but numbers is taken to have no labels.
    labels_optional: bool = False
    #: The model's labels, its number of input columns, which of those hold numbers, and their names.
    known_labels: Collection[str] = ()
    n_columns: int | None = None
    numeric_inputs: Collection[int] = ()
    input_names: Sequence[str] = ()
    #: The model's way to split text, where it is not the plain one for `tokens`.
    tokenizer: Tokenizer | None = None
    #: A template counts the columns as CRF++ does, and takes them all as text.
    for_template: bool = False
    #: Predictions, unlike gold labels, may well be all alike.
    predictions: bool = False

    @property
    def stream_limit(self) -> int | None:
        if self.labelled:  # whatever can be read whole can be streamed
            return sys.maxsize if self.streamed else None
        return MAX_STREAMED


@dataclass
class Corpus:
    """Sequences, and what their file says about them."""

    X: list[Any] = field(default_factory=list)
    y: Sequences = field(default_factory=list)
    #: The line on which each sequence starts.
    lines: list[int] = field(default_factory=list)
    #: The dialect that it was read by, and which columns or keys were taken, in words.
    dialect: Dialect = field(default_factory=Dialect)
    taken: str = ""
    #: The running text of each sequence, where the file has it.
    texts: list[str] | None = None
    #: Whether X holds those texts, not yet split, as it does where they have no labels and no tokens.
    raw: bool = False
    #: All columns, where the file has columns.
    table: Table | None = None
    label_column: int | None = None
    input_names: tuple[str, ...] = ()
    #: Each sequence's JSON record, those and the ones that were left out, and the key of the tags or spans.
    records: list[dict[str, Any]] | None = None
    all_records: list[dict[str, Any]] = field(default_factory=list)
    label_key: str | None = None
    weights: list[float] | None = None

    @property
    def pair(self) -> tuple[Sequences, Sequences]:
        return self.X, self.y

    def line_of(self, token: int) -> int:
        """The line of a labelled token, counted through all sequences."""
        if self.table is not None:
            return self.table.line(token)
        return self.lines[bisect_right(list(accumulate(map(len, self.y))), token)]


def input_of(corpus: Corpus) -> Input:
    """What a model of this data takes."""
    item = next(sequence[0] for sequence in corpus.X if sequence)
    if isinstance(item, list) and numeric_cells(item):
        return Measurements(len(item), numeric_cells(item))
    if not isinstance(item, str):
        return Attributes() if isinstance(item, dict) else Tokens(n_columns=len(item))
    lengths = Counter(map(len, chain.from_iterable(corpus.X)))
    return Tokens().suited_to(
        Lengths(lengths.total(), lengths.total() - lengths[0] - lengths[1], max(lengths))
    )


def texts_of(corpus: Corpus) -> list[str]:
    """The text of each sequence: the file's own, or else its tokens joined."""
    if corpus.texts:
        return corpus.texts
    records = corpus.records or [{}] * len(corpus.X)
    return [
        _text(tokens_of(items), record.get("text")) for items, record in zip(corpus.X, records, strict=True)
    ]


def _text(tokens: Sequence[str], stored: object) -> str:
    if isinstance(stored, str):
        with suppress(ValueError):
            starts_in(stored, tokens)
            return stored
    return joined(tokens)


def tokens_of(sequence: Sequence[Any]) -> Sequence[str]:
    """The tokens of a sequence of tokens or of column rows."""
    return (
        [str(row[0]) for row in sequence] if len(sequence) and not isinstance(sequence[0], str) else sequence
    )
