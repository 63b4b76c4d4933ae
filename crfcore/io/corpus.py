"""What the readers are asked and what they give back, and the checks that all writers share."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from crfcore.io.table import Table
from crfcore.io.text import Block, Path, excerpt, name_of, read_blocks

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

    @property
    def stream_limit(self) -> int | None:
        return None if self.labelled else MAX_STREAMED

    def blocks(self, path: Path) -> Blocks:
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
    weights: list[float] | None = None


def whole(path: Path, corpora: Iterable[Corpus]) -> Corpus:
    """The one corpus of a labelled file."""
    for corpus in corpora:
        if any(corpus.X):
            return corpus
    raise ValueError(f"{name_of(path)}: no labelled tokens in this file")


def tokens_of(sequence: Sequence[Any]) -> Sequence[str]:
    """The tokens of a sequence of tokens or of column rows."""
    return [row[0] for row in sequence] if sequence and not isinstance(sequence[0], str) else sequence


def paired(X: Iterable[Any], y: Iterable[Any]) -> Iterator[tuple[int, Any, list[Any]]]:
    """Each sequence with its number and its labels, checked for length."""
    X, y = list(X), list(y)
    if len(X) != len(y):
        raise ValueError(f"X has {len(X)} sequences but y has {len(y)}")
    for number, (items, labels) in enumerate(zip(X, y, strict=True)):
        if isinstance(labels, str) or not hasattr(labels, "__len__"):
            raise ValueError(f"y[{number}] is {excerpt(labels)}, not a list: a level of nesting is missing")
        if len(items) != len(labels):
            raise ValueError(f"sequence {number} has {len(items)} tokens but {len(labels)} labels")
        plain = [int(label) if isinstance(label, Integral) else label for label in labels]
        for position, label in enumerate(plain):
            if not isinstance(label, str | int):
                raise unwritable(number, position, f"a label is a string or an integer, not {label!r}")
        yield number, items, plain


def rows_of(X: Iterable[Any], y: Iterable[Any]) -> Iterator[tuple[int, Sequences]]:
    """Each sequence as rows of equal width: the token, any features, then the label."""
    width = None
    for number, items, labels in paired(X, y):
        rows = []
        for position, (item, label) in enumerate(zip(items, labels, strict=True)):
            cells = [item] if isinstance(item, str | dict) or not isinstance(item, Iterable) else list(item)
            if not cells or not all(isinstance(cell, str) for cell in cells):
                raise unwritable(number, position, f"{excerpt(item)} is not a token or a row of strings")
            width = width or len(cells)
            if len(cells) != width:
                raise unwritable(number, position, f"{len(cells)} columns where earlier rows have {width}")
            rows.append([*cells, label])
        yield number, rows


def line_rows(X: Iterable[Any], y: Iterable[Any]) -> Iterator[tuple[int, list[list[str]]]]:
    """As `rows_of`, for formats with one token a line: refuses what would not read back the same."""
    for number, rows in rows_of(X, y):
        if not rows:
            raise ValueError(f"sequence {number} is empty, which only JSON Lines can hold")
        for position, row in enumerate(rows):
            row[-1] = str(row[-1])
            for cell in row:
                if not cell or any(c in cell for c in "\t\n\r\0") or cell.strip(" ") not in (cell, ""):
                    raise unwritable(
                        number, position, f"a column cannot hold {excerpt(cell)}; use JSON Lines"
                    )
            if row[-1].isspace():
                raise unwritable(number, position, "the label is blank")
        yield number, rows


def unwritable(sequence: int, position: int, problem: str) -> ValueError:
    return ValueError(f"sequence {sequence}, position {position}: {problem}")
