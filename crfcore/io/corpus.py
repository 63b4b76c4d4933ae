"""What the readers are asked and what they give back."""

from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from crfcore.io.table import Table
from crfcore.io.text import Block, StrPath, name_of, read_blocks
from crfcore.io.tokens import joined, starts_in

Column = int | str
Sequences = list[list[Any]]
Blocks = Iterable[Block]

#: The longest line, in characters, and the longest sequence, in tokens, of a file that is streamed.
MAX_STREAMED = 2_000_000


@dataclass(frozen=True)
class Options:
    """How to read a file. Each format looks at the options that concern it."""

    encoding: str = "utf-8"
    token_column: Column | None = None
    label_column: Column | None = None
    feature_columns: Sequence[Column] | None = None
    sentence_column: Column | None = None
    #: The labels that the numbers 0, 1, ... stand for.
    label_names: Sequence[str] | None = None
    #: How running text is split: a key of `tokens.SPLITTERS`, or None to go by its script.
    tokens: str | None = None
    #: With labels a file is one corpus. Without, it is streamed as many small ones.
    labelled: bool = True
    #: The labels and the number of input columns of the model that the data is for.
    known_labels: Collection[str] = ()
    n_columns: int | None = None
    #: Predictions, unlike gold labels, may well be all alike.
    predictions: bool = False
    #: How much of a streamed file makes one corpus.
    block_bytes: int | None = None

    def __post_init__(self) -> None:
        for name in ("feature_columns", "label_names"):
            if isinstance(value := getattr(self, name), str | Mapping | Set):
                raise ValueError(f"{name} must be a list, in order, not a {type(value).__name__}")

    @property
    def stream_limit(self) -> int | None:
        return None if self.labelled else MAX_STREAMED

    def blocks(self, path: StrPath) -> Blocks:
        return read_blocks(path, self.encoding, self.stream_limit, self.block_bytes)


@dataclass
class Corpus:
    """Sequences, and what their file says about them."""

    X: list[Any] = field(default_factory=list)
    y: Sequences = field(default_factory=list)
    #: The line on which each sequence starts.
    lines: list[int] = field(default_factory=list)
    #: Which columns or keys were taken, in words.
    taken: str = ""
    #: The running text of each sequence, where the file has it.
    texts: list[str] | None = None
    #: All columns, where the file has columns.
    table: Table | None = None
    label_column: int | None = None
    #: Each sequence's JSON record, and the key of its tags or spans.
    records: list[dict[str, Any]] | None = None
    label_key: str | None = None
    weights: list[float] | None = None


def whole(path: StrPath, corpora: Iterable[Corpus]) -> Corpus:
    """The one corpus of a labelled file."""
    for corpus in corpora:
        if any(corpus.X):
            return corpus
    raise ValueError(f"{name_of(path)}: no labelled tokens in this file")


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
    return [row[0] for row in sequence] if len(sequence) and not isinstance(sequence[0], str) else sequence
