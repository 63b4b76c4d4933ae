"""From tokens to the ids and vectors that the network reads.

A character is read with the two bigrams that it is part of, and a word with its spelling. Saved models
depend on the constants here.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from crfcore._arrays import Bools, Floats, Ints, offsets_of
from crfcore._state import Arrays, Values, checked_array
from crfcore._unicode import fold, lower
from crfcore.features.inputs import Input, Tokens
from crfcore.models.bilstm.batches import Rectangle

UNKNOWN, BOUNDARY, PADDING = range(3)
N_RESERVED = 3
AFFIX = 10  # a long word is spelled by this many characters from each end
MAX_ENTRIES = 50_000  # in each table; every training step updates the whole of it
VECTOR_SCALE = 0.3  # about the size that learned embeddings reach

# Given a test for the tokens to keep, it returns them and their vectors.
VectorSource = Callable[[Callable[[str], bool]], tuple[list[str], Floats]]


class Text(NamedTuple):
    """Sequences laid end to end. Each token has a type, which is its row in the other arrays."""

    offsets: Ints
    types: Ints
    ids: Ints
    spellings: Ints | None  # for words
    vector_rows: Ints | None


class Inputs(NamedTuple):
    """What the network reads for one rectangle. Arrays are (sequence, position, ...) unless noted."""

    ids: Ints
    mirror: Ints  # flat
    bigrams: Ints | None = None  # the one that ends here, and the one that starts here
    spellings: Ints | None = None  # (distinct word, character)
    spelling_rows: Ints | None = None
    vectors: Floats | None = None


@dataclass
class Vocabulary:
    """Each list gives ids from N_RESERVED on."""

    input: Tokens
    tokens: list[str]  # words are in lower case
    letters: list[str]  # the characters of words
    bigrams: Ints  # ascending keys
    vector_tokens: list[str]
    vectors: Floats  # with N_RESERVED rows of zeros first

    @classmethod
    def learn(cls, input: Tokens, sequences: list[Any], vectors: VectorSource | None) -> Self:
        counts = Counter(_tokens(sequences, input))
        spelled = not input.characters
        tokens, letters = Counter[str](), Counter[str]()
        for token, count in counts.items():
            tokens[lower(token) if spelled else token] += count
            letters.update(token if spelled else "")
        pretrained = _pretrained(vectors, {*counts, *map(lower, counts)}, input)
        self = cls(input, _frequent(tokens), _frequent(letters), np.empty(0, np.int64), *pretrained)
        if not spelled:
            text = self.encode(sequences)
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
        lists = self.tokens, self.letters, self.vector_tokens
        return [{name: number for number, name in enumerate(names, N_RESERVED)} for names in lists]

    def encode(self, sequences: list[Any], first: int = 0) -> Text:
        """Errors number the sequences from `first`."""
        self.input.read(sequences, first)  # only to check the tokens
        distinct: dict[str, int] = {}
        types = np.array(
            [distinct.setdefault(token, len(distinct)) for token in _tokens(sequences, self.input)], np.int64
        )
        tokens, _, rows = self._tables
        ids = [tokens.get(lower(token) if self.spelled else token, UNKNOWN) for token in distinct]
        vector_rows = None
        if rows:
            vector_rows = np.array([rows.get(t) or rows.get(lower(t), UNKNOWN) for t in distinct], np.int64)
        spellings = self._spell(list(distinct)) if self.spelled else None
        return Text(offsets_of(map(len, sequences)), types, np.array(ids, np.int64), spellings, vector_rows)

    def _spell(self, words: list[str]) -> Ints:
        letters = self._tables[1]
        spellings = np.full((len(words), 2 * AFFIX + 2), PADDING, np.int32)
        for row, word in zip(spellings, words, strict=True):
            short = word if len(word) <= 2 * AFFIX else word[:AFFIX] + word[-AFFIX:]
            row[: len(short) + 2] = [BOUNDARY, *[letters.get(letter, UNKNOWN) for letter in short], BOUNDARY]
        return spellings

    def inputs(self, text: Text, rectangle: Rectangle) -> Inputs:
        types = text.types[rectangle.tokens]
        vectors = None if text.vector_rows is None else self.vectors[text.vector_rows[types]]
        inputs = Inputs(text.ids[types], rectangle.mirror(), vectors=vectors)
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
            "vector_tokens": self.vector_tokens,
        }
        return values, {"bigrams": self.bigrams, "vectors": self.vectors}

    @classmethod
    def from_state(cls, values: Values, arrays: Arrays) -> Self:
        input = Input.from_state(values["input"])
        tokens, letters, vector_tokens = (
            list(values[name]) for name in ("tokens", "letters", "vector_tokens")
        )
        types = set(map(type, tokens + letters + vector_tokens))
        if not isinstance(input, Tokens) or input.n_columns or types != {str}:
            raise ValueError("the vocabulary is not one of tokens")
        bigrams = checked_array(arrays, "bigrams", np.int64, None)
        shape = N_RESERVED + len(vector_tokens), None if vector_tokens else 0
        vectors = checked_array(arrays, "vectors", np.float32, *shape)
        return cls(input, tokens, letters, bigrams, vector_tokens, vectors)


def _tokens(sequences: Iterable[Any], input: Tokens) -> list[str]:
    tokens = [
        token if isinstance(token, str) else str(int(token)) for token in chain.from_iterable(sequences)
    ]
    return list(map(fold, tokens)) if input.fold else tokens


def _frequent(counts: Counter[str]) -> list[str]:
    return [name for name, _ in counts.most_common(MAX_ENTRIES)]


def _pretrained(source: VectorSource | None, seen: set[str], input: Tokens) -> tuple[list[str], Floats]:
    """The vectors of the training tokens, and of the first others: files list frequent tokens first."""
    if source is None:
        return [], np.zeros((N_RESERVED, 0), np.float32)
    n_others = 0

    def keep(token: str) -> bool:
        nonlocal n_others
        if token in seen:
            return True
        fits = not input.characters or len(token) == 1
        n_others += fits
        return fits and n_others <= MAX_ENTRIES

    tokens, matrix = source(keep)
    if seen.isdisjoint(tokens) or not matrix.any():
        raise ValueError(f"vectors has no vector for any of the {input.name} in X")
    scaled = matrix * (VECTOR_SCALE / np.sqrt(np.square(matrix, dtype=np.float64).mean()))
    return tokens, np.pad(scaled.astype(np.float32), [(N_RESERVED, 0), (0, 0)])
