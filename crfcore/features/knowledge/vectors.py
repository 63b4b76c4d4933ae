"""Pretrained word vectors, and what is left of them once a linear model has been trained."""

from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from crfcore._arrays import Floats, Ints, firsts, lasts
from crfcore._state import Arrays, Values, checked_array
from crfcore._unicode import fold, lower
from crfcore.features.columns import Columns
from crfcore.features.knowledge.cells import find_words, number_cells
from crfcore.features.knowledge.projection import STEP, Projection, add_neighbours
from crfcore.features.knowledge.source import Source
from crfcore.features.knowledge.tables import WordVectors
from crfcore.features.knowledge.words import checked_numbers, checked_table, first_places, numbered
from crfcore.features.strings import StringTable

COMPONENTS = 300  # of a token's own vector
SIDE = 100  # of each neighbour's

# Given a test for the words whose vectors are wanted, it returns at least those.
VectorReader = Callable[[Callable[[str], bool]], WordVectors]


class Vectors(Source):
    """Word i has table[rows[i]]. The last of `rows` is for words that are not listed.

    The block holds a token's vector, and the first `side` components of each neighbour's. With `products`,
    the table has three rows of scores in place of a vector: for the word itself, for the token after it, and
    for the token before it. The block then holds each token's sum.
    """

    kind = "vectors"

    def __init__(
        self, words: StringTable, rows: Ints, table: Floats, side: int, products: bool, origin: str
    ) -> None:
        self.words = words
        self.rows = rows
        self.table = table
        self.side = side
        self.products = products
        self.origin = origin
        self.width = table.shape[1] // 3 if products else table.shape[1] + 2 * side

    @classmethod
    def learn(cls, read: VectorReader, tokens: Columns, characters: bool, n_others: int) -> Self:
        """The vectors of the training tokens, and the first `n_others`: files list frequent words first."""
        distinct = StringTable()
        number_cells(tokens, 0, distinct, True)
        seen = {distinct[number] for number in range(len(distinct))}
        seen |= set(map(lower, seen))

        def wanted(word: str) -> bool:
            nonlocal n_others
            if fold(word) in seen:
                return True
            if characters and len(word) > 1:
                return False
            n_others -= 1
            return n_others >= 0

        given = read(wanted)
        words, numbers = numbered(map(fold, given.words))
        if (find_words(tokens, words) < 0).all() or not given.matrix.any():
            raise ValueError(
                f"vectors has no vector for any of the {'characters' if characters else 'words'} in X"
            )
        matrix = given.matrix / np.abs(given.matrix).max()
        projected = Projection.learn(matrix, COMPONENTS)(matrix)
        table = np.pad(projected, [(0, 1), (0, 0)]).astype(np.float16)
        rows = np.append(given.rows[first_places(numbers)], len(matrix)).astype(np.int32)
        return cls(words, rows, table, min(SIDE, table.shape[1]), False, given.origin)

    def times(self, weights: Floats) -> "Vectors":
        """Only each word's product with `weights`, which has a row for each column of the block."""
        n_own = self.table.shape[1]
        own, before, after = np.split(weights.astype(np.float32), [n_own, n_own + self.side])
        table = self.table.astype(np.float32)
        products = np.hstack([table @ own, table[:, : self.side] @ before, table[:, : self.side] @ after])
        return Vectors(self.words, self.rows, products.astype(np.float16), 0, True, self.origin)

    @cached_property
    def _addends(self) -> list[Floats]:
        return [part.astype(np.float32) for part in np.split(self.table, 3, axis=1)]

    def fill(self, tokens: Columns, block: np.ndarray, training: bool) -> None:
        rows = self.rows.take(find_words(tokens, self.words))
        offsets = tokens.sequence_offsets()
        if not self.products:
            for start in range(0, len(rows), STEP):
                block[start : start + STEP, : self.table.shape[1]] = self.table[rows[start : start + STEP]]
            add_neighbours(block, block[:, : self.side], offsets)
            return
        nothing = self.rows[-1]
        before = np.append(nothing, rows)[:-1]
        before[firsts(offsets)] = nothing
        after = np.append(rows, nothing)[1:]
        after[lasts(offsets)] = nothing
        scores = self._addends[0].take(rows, axis=0)
        scores += self._addends[1].take(before, axis=0)
        scores += self._addends[2].take(after, axis=0)
        block[:] = scores

    def state(self) -> tuple[Values, Arrays]:
        values = {"side": self.side, "products": self.products, "origin": self.origin}
        return values, {"words": self.words.pack(), "rows": self.rows, "table": self.table}

    @classmethod
    def from_state(cls, values: Values, arrays: Arrays) -> Self:
        words = checked_table(arrays, "words")
        is_half = arrays["table"].dtype == np.float16  # the first format has single precision
        table = checked_array(arrays, "table", np.float16 if is_half else np.float32, None, None)
        rows = checked_numbers(arrays, "rows", len(table), len(words) + 1)
        side, products, size = values["side"], bool(values["products"]), table.shape[1]
        if type(side) is not int or not 0 <= side <= size or not size or (products and size % 3):
            raise ValueError("the vectors' table has the wrong width")
        return cls(words, rows, table, side, products, str(values["origin"]))
