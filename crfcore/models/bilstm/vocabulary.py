"""From tokens to the ids and vectors that the network reads.

A character is read with the two bigrams that it is part of, and a word with its spelling. Saved models
depend on the constants here.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, offsets_of
from crfcore._state import Arrays, Values, checked_array
from crfcore._unicode import fold, lower
from crfcore.features.columns import Columns
from crfcore.features.inputs import Input, Tokens
from crfcore.features.knowledge.cells import number_cells
from crfcore.features.knowledge.knowledge import Knowledge, Reading
from crfcore.features.knowledge.words import checked_table
from crfcore.features.strings import StringTable
from crfcore.models.bilstm.batches import Rectangle

UNKNOWN, BOUNDARY, PADDING = range(3)
N_RESERVED = 3
AFFIX = 10  # a long word is spelled by this many characters from each end
MAX_ENTRIES = 50_000  # in each table; every training step updates the whole of it
VECTOR_SCALE = 0.3  # about the size that learned embeddings reach
WIDE = 300  # a dense block with more columns is scaled down, so that its rows are no longer
SAMPLE = 10_000  # rows of a dense block that show its size


class Text(NamedTuple):
    """Sequences laid end to end. A token has a type and a place, which are its rows in the other arrays."""

    offsets: Ints
    types: Ints
    places: Ints
    ids: Ints  # by type
    spellings: Ints | None  # by type, for words
    cells: Ints | None  # by place, from outside knowledge
    dense: Floats | None  # likewise


class Inputs(NamedTuple):
    """What the network reads for one rectangle. Arrays are (sequence, position, ...) unless noted."""

    ids: Ints
    mirror: Ints  # flat
    bigrams: Ints | None = None  # the one that ends here, and the one that starts here
    spellings: Ints | None = None  # (distinct word, character)
    spelling_rows: Ints | None = None
    cells: Ints | None = None
    dense: Floats | None = None


@dataclass
class Vocabulary:
    """Each list gives ids from N_RESERVED on."""

    input: Tokens
    tokens: list[str]  # words are in lower case
    letters: list[str]  # the characters of words
    bigrams: Ints  # ascending keys
    cells: list[StringTable]  # for each column that outside knowledge adds; their ids run on
    dense_width: int
    dense_gain: float

    @classmethod
    def learn(cls, input: Tokens, sequences: list[Any], reading: Reading) -> Self:
        counts = Counter(_tokens(sequences, input))
        spelled = not input.characters
        tokens, letters = Counter[str](), Counter[str]()
        for token, count in counts.items():
            tokens[lower(token) if spelled else token] += count
            letters.update(token if spelled else "")
        columns, dense = reading
        cells = [_frequent_cells(columns, column) for column in range(1, columns.n_columns)]
        width, gain = 0, 1.0
        if dense is not None:
            squares = np.square(dense[:: 1 + len(dense) // SAMPLE], dtype=np.float64)
            width = dense.shape[1]
            gain = VECTOR_SCALE / float(np.sqrt(squares.mean() * max(1, width / WIDE)) or 1)
        self = cls(input, _frequent(tokens), _frequent(letters), np.empty(0, np.int64), cells, width, gain)
        if not spelled:
            text = self.encode(sequences, reading)
            ids = np.append(np.insert(text.ids[text.types], text.offsets[:-1], BOUNDARY), BOUNDARY)
            keys, frequencies = np.unique(self._bigram_keys(ids), return_counts=True)
            common = np.argsort(-frequencies, kind="stable")[: min(MAX_ENTRIES, (frequencies > 1).sum())]
            self.bigrams = keys[np.sort(common)]
        return self

    @property
    def spelled(self) -> bool:
        return not self.input.characters

    @cached_property
    def _tables(self) -> list[dict[str, int]]:
        lists = self.tokens, self.letters
        return [{name: number for number, name in enumerate(names, N_RESERVED)} for names in lists]

    def encode(self, sequences: list[Any], reading: Reading) -> Text:
        distinct: dict[str, int] = {}
        types = np.array(
            [distinct.setdefault(token, len(distinct)) for token in _tokens(sequences, self.input)], np.int64
        )
        tokens = self._tables[0]
        ids = [tokens.get(lower(token) if self.spelled else token, UNKNOWN) for token in distinct]
        spellings = self._spell(list(distinct)) if self.spelled else None
        offsets = reading.columns.sequence_offsets()
        cells = self._cell_ids(reading.columns) if self.cells else None
        return Text(
            offsets, types, np.arange(len(types)), np.array(ids, np.int64), spellings, cells, reading.dense
        )

    def _cell_ids(self, columns: Columns) -> Ints:
        numbers = np.column_stack(
            [number_cells(columns, column, table, False) for column, table in enumerate(self.cells, 1)]
        )
        return np.where(numbers < 0, UNKNOWN, N_RESERVED + offsets_of(map(len, self.cells))[:-1] + numbers)

    def _spell(self, words: list[str]) -> Ints:
        letters = self._tables[1]
        spellings = np.full((len(words), 2 * AFFIX + 2), PADDING, np.int32)
        for row, word in zip(spellings, words, strict=True):
            short = word if len(word) <= 2 * AFFIX else word[:AFFIX] + word[-AFFIX:]
            row[: len(short) + 2] = [BOUNDARY, *[letters.get(letter, UNKNOWN) for letter in short], BOUNDARY]
        return spellings

    def inputs(self, text: Text, rectangle: Rectangle) -> Inputs:
        types = text.types[rectangle.tokens]
        places = text.places[rectangle.tokens]
        cells = None if text.cells is None else text.cells[places]
        dense = (
            None if text.dense is None else np.multiply(text.dense[places], self.dense_gain, dtype=np.float32)
        )
        inputs = Inputs(text.ids[types], rectangle.mirror(), cells=cells, dense=dense)
        if text.spellings is None:
            return inputs._replace(bigrams=self._bigram_ids(inputs.ids, rectangle.mask))
        words, rows = np.unique(types.ravel(), return_inverse=True)
        spellings = text.spellings[words]
        width = np.count_nonzero((spellings != PADDING).any(axis=0))
        return inputs._replace(
            spellings=spellings[:, : max(3, width)], spelling_rows=rows.reshape(types.shape)
        )

    def _bigram_keys(self, ids: Ints) -> Ints:
        return ids[..., :-1] * (N_RESERVED + len(self.tokens)) + ids[..., 1:]

    def _bigram_ids(self, ids: Ints, mask: Bools) -> Ints:
        bounded = np.full((len(ids), ids.shape[1] + 2), BOUNDARY, np.int64)
        np.copyto(bounded[:, 1:-1], ids, where=mask)
        keys = self._bigram_keys(bounded)
        places = self.bigrams.searchsorted(keys)
        known = self.bigrams.take(places, mode="clip") == keys if len(self.bigrams) else False
        found = np.where(known, N_RESERVED + places, UNKNOWN)
        return np.stack([found[:, :-1], found[:, 1:]], axis=2)

    def state(self) -> tuple[Values, Arrays]:
        values = {
            "input": self.input.state(),
            "tokens": self.tokens,
            "letters": self.letters,
            "dense_gain": self.dense_gain,
        }
        cells = {f"cells.{column}": table.pack() for column, table in enumerate(self.cells)}
        return values, {"bigrams": self.bigrams, **cells}

    @classmethod
    def from_state(cls, values: Values, arrays: Arrays, knowledge: Knowledge) -> Self:
        input = Input.from_state(values["input"])
        tokens, letters = list(values["tokens"]), list(values["letters"])
        types = set(map(type, tokens + letters))
        if not isinstance(input, Tokens) or input.n_columns or types != {str}:
            raise ValueError("the vocabulary is not one of tokens")
        bigrams = checked_array(arrays, "bigrams", np.int64, None)
        cells = [checked_table(arrays, f"cells.{column}") for column in range(knowledge.n_columns)]
        return cls(input, tokens, letters, bigrams, cells, knowledge.width, float(values["dense_gain"]))


def _tokens(sequences: Iterable[Any], input: Tokens) -> list[str]:
    tokens = [
        token if isinstance(token, str) else str(int(token)) for token in chain.from_iterable(sequences)
    ]
    return list(map(fold, tokens)) if input.fold else tokens


def _frequent(counts: Counter[str]) -> list[str]:
    return [name for name, _ in counts.most_common(MAX_ENTRIES)]


def _frequent_cells(columns: Columns, column: int) -> StringTable:
    table = StringTable()
    counts = np.bincount(number_cells(columns, column, table, True))
    least = max(1, np.sort(counts)[-MAX_ENTRIES] if len(counts) > MAX_ENTRIES else 0)
    return StringTable(table.pack((counts > least).view(np.uint8)))
